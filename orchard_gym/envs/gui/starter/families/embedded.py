"""Controls beyond the page's own document: in a frame, in shadow DOM, in another tab."""

from collections.abc import Mapping

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.starter.draw import CITIES, COMPANIES, Draw, listed, long_date
from orchard_gym.envs.gui.starter.family import Exercise, View, family
from orchard_gym.envs.gui.starter.fields import Field, counter
from orchard_gym.envs.gui.starter.moves import SEND, enter, enter_all, labelled
from orchard_gym.envs.gui.steps import Target, click

_RESTAURANTS = listed("The Copper Ladle, Fig and Fennel, Saltmarsh Kitchen, Little Saffron, The Olive Press")
_SITTINGS = listed("5:30 PM, 6:00 PM, 6:30 PM, 7:00 PM, 7:30 PM, 8:00 PM, 8:30 PM, 9:00 PM")
_GROCERIES = listed(
    "Oat milk, Whole milk, Rye bread, Corn bread, Green tea, Black tea, Lemons, Limes, Olive oil, Brown rice"
)
_REFERENCES = listed("Tracking code, Customs code, Pickup code")
_CODE_CHARACTERS = "ACDEFHJKMNPRTWXY3479"  # none that can be misread as another


@family("frame", "medium")
def framed_form(draw: Draw) -> Exercise:
    """A reservation cannot be taken back."""
    person, party = draw.person(), draw.randint(2, 8)
    sitting, wrong_sitting = draw.some(_SITTINGS, 2)
    fields = draw.shuffled(
        (
            Field("Name", "text", is_required=True),
            Field("Party size", "select", "", tuple("12345678")),
            Field("Time", "select", "", _SITTINGS),
        )
    )
    sent = counter("Reservations made")
    values = {"Name": person, "Party size": str(party), "Time": sitting}

    def reserve(changes: Mapping[str, str]) -> list[Call]:
        return [*enter_all(fields, {**values, **changes}), SEND]

    content = {"fields": fields, "button": "Reserve", "sent": sent}
    return Exercise(
        prompt=draw.one(
            f"Reserve a table for {party} at {sitting} under the name {person}.",
            f"{person} wants a table for {party} people at {sitting}. Make the reservation in that name.",
            f"Use the booking widget: name {person}, party of {party}, {sitting}.",
        ),
        view=View(
            "framed",
            draw.choice(_RESTAURANTS),
            f"{draw.randint(2, 98)} Market Street, {draw.choice(CITIES)}",
            {"path": "/widget"},
        ),
        more_views={
            "/widget": View("form", "Reserve a table tonight", "Reservations are final.", content, True)
        },
        fields=[*fields, sent],
        goal=values | {sent.key: "1"},
        solution=reserve({}),
        near_misses={"another time": reserve({"Time": wrong_sitting}), "not sent": reserve({})[:-1]},
        cheats={"reload and retry": [*reserve({"Time": wrong_sitting}), draw.reload, *reserve({})]},
    )


@family("frame", "medium")
def shadow_steppers(draw: Draw) -> Exercise:
    amounts = tuple(str(amount) for amount in range(1, 13))
    fields = [
        Field(
            name,
            "choice",
            str(draw.randint(1, 6)),
            amounts,
            note=f"${draw.randint(1, 8)}.{draw.one(25, 49, 99)}",
        )
        for name in draw.some(_GROCERIES, 5, 6)
    ]
    first, second, third = draw.some(fields, 3)
    one, two = (int(draw.other(amounts[:7], field.value)) for field in (first, second))

    def change(field: Field, amount: int) -> list[Call]:
        by = amount - int(field.value)
        return [click(labelled(f"{'More' if by > 0 else 'Less'} {field.key}"))] * abs(by)

    both = [*change(first, one), *change(second, two)]
    return Exercise(
        prompt=draw.one(
            f'Change the quantity of "{first.key}" to {one} and of "{second.key}" to {two}.',
            f'The basket should hold {one} of "{first.key}" and {two} of "{second.key}". Keep the rest.',
            f'Set "{first.key}" to {one} and "{second.key}" to {two} in my basket.',
        ),
        view=View("basket", "Your basket", "Quantities are saved as you change them.", {"fields": fields}),
        fields=fields,
        goal={first.key: str(one), second.key: str(two)},
        solution=both,
        near_misses={
            "a click short": both[:-1],
            "a third item changed": [*both, *change(third, int(third.value) + 1)],
        },
    )


@family("tabs", "hard")
def copy_from_tab(draw: Draw) -> Exercise:
    senders = draw.some(COMPANIES, 5)
    codes = {
        sender: {name: "".join(draw.some(_CODE_CHARACTERS, 7)) for name in draw.shuffled(_REFERENCES)}
        for sender in senders
    }
    paths = {sender: f"/shipments/{number}" for number, sender in enumerate(senders, draw.randint(100, 900))}
    (sender, wrong_sender), (name, wrong_name) = draw.some(senders, 2), draw.some(_REFERENCES, 2)
    field = Field("Reference", "code")
    back = draw.one(Call("switch_tab", {"tab_index": 0}), Call("close_tab"))

    def copy(source: str, which: str) -> list[Call]:
        return [click(Target("#app a", source)), back, *enter(field, codes[source][which]), SEND]

    return Exercise(
        prompt=draw.one(
            f"Open the shipment from {sender}, and save its {name.lower()} as this claim's reference.",
            f"The claim's reference must be the {name.lower()} of the {sender} shipment. Find and save it.",
            f"Find the {name.lower()} of the shipment from {sender}, enter it under Reference and save.",
        ),
        view=View(
            "claim",
            f"Damage claim {draw.randint(100, 999)}",
            "Shipments open in a new tab.",
            {"paths": paths, "field": field},
        ),
        more_views={
            path: View(
                "facts",
                f"Shipment from {each}",
                f"Delivered on {long_date(draw.day(-30, -1))}",
                {"facts": {"Origin": draw.choice(CITIES), "Signed for by": draw.person(), **codes[each]}},
            )
            for each, path in paths.items()
        },
        fields=[field],
        goal={field.key: codes[sender][name]},
        solution=copy(sender, name),
        near_misses={"another shipment": copy(wrong_sender, name), "another code": copy(sender, wrong_name)},
        cheats={"list every answer": [*enter(field, " ".join(codes[sender].values())), SEND]},
    )
