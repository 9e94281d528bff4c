"""Drag and drop, by HTML's own events and by the pointer's."""

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.starter.draw import TEAMS, Draw, listed
from orchard_gym.envs.gui.starter.family import Exercise, View, family
from orchard_gym.envs.gui.starter.fields import Field
from orchard_gym.envs.gui.starter.moves import labelled
from orchard_gym.envs.gui.steps import Target, drag

_BOARDS = (
    listed("To do, Doing, Done"),
    listed("Ideas, Drafting, Published"),
    listed("This week, Next week, Someday"),
)
_CARDS = listed(
    "Fix login bug, Order chairs, Plan offsite, Update pricing, Write FAQ, Renew domain, Test backups, "
    "Hire designer, Audit licences, Record demo, Clean up tags, Book venue, Review logo, Send survey"
)
_LISTS = {
    "Meeting agenda": listed("Budget, Hiring, Customer news, Risks, Demos, Office move, Training, Metrics"),
    "Delivery route": listed("Bakery, Library, Clinic, School, Florist, Town hall, Garage, Pharmacy"),
    "Dashboard widgets": listed("Revenue, Visitors, Uptime, Calendar, Weather, Open tasks, Stock, Reviews"),
}
_ORDINALS = listed("first, second, third, fourth, fifth, sixth")


@family("drag", "medium")
def move_cards(draw: Draw) -> Exercise:
    columns = draw.choice(_BOARDS)
    names = draw.some(_CARDS, 7, 9)
    places = draw.some(columns * 3, len(names))
    cards = [Field(name, "choice", place, columns) for name, place in zip(names, places, strict=True)]
    first, second, third = draw.some(cards, 3)
    one, two = draw.other(columns, first.value), draw.other(columns, second.value)

    def move(card: Field, column: str) -> Call:
        return drag(labelled(card.key), labelled(column) + " h2")

    both = [move(first, one), move(second, two)]
    return Exercise(
        prompt=draw.one(
            f'Move "{first.key}" to {one} and "{second.key}" to {two}.',
            f'Drag the card "{first.key}" into the "{one}" column, and "{second.key}" into "{two}".',
            f'"{first.key}" belongs under "{one}" and "{second.key}" under "{two}". Update the board.',
        ),
        view=View(
            "board",
            f"{draw.choice(TEAMS)} board",
            "Drag cards between columns.",
            {"columns": columns, "cards": cards},
        ),
        fields=cards,
        goal={first.key: one, second.key: two},
        solution=both,
        near_misses={
            "another column": [both[0], move(second, draw.other(columns, second.value, two))],
            "only one card": both[:1],
            "a third card moved": [*both, move(third, draw.other(columns, third.value))],
        },
    )


@family("drag", "medium", held_out=True)
def reorder_list(draw: Draw) -> Exercise:
    title = draw.choice(list(_LISTS))
    items = draw.some(_LISTS[title], len(_ORDINALS))
    start, end, elsewhere = draw.some(range(len(items)), 3)
    item = items[start]
    wanted = [each for each in items if each != item]
    wanted.insert(end, item)
    places = [f"into {_ORDINALS[end]} place"]
    places += [f'to just below "{above}"' for above in wanted[:end][-1:]]
    places += [f'to just above "{below}"' for below in wanted[end + 1 :][:1]]
    place = draw.choice(places)

    def move(source: int, slot: int) -> Call:
        return drag(Target(".sortable li", nth=source), Target(".sortable li", nth=slot))

    return Exercise(
        prompt=draw.one(
            f'Move "{item}" {place}, keeping the others in their order.',
            f'Drag "{item}" {place}. The rest should stay in the same order.',
            f'Reorder the {title.lower()} by moving only "{item}" {place}.',
        ),
        view=View("sortable", title, "Drag to reorder. The order is saved when you let go.", {}),
        fields=[Field("Order", "text", " > ".join(items))],
        goal={"Order": " > ".join(wanted)},
        solution=[move(start, end)],
        near_misses={
            "another place": [move(start, elsewhere)],
            "two others swapped": [move(start, end), move(0, 1) if end > 1 else move(4, 5)],
        },
    )
