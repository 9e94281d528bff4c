"""Questions that lead from one app to the next."""

import re

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import parse_time
from orchard_gym.envs.claw.mobile.families.search_correspondence import CHANNELS, look_alike, said, tell
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, need
from orchard_gym.envs.claw.mobile.values import Clock, Day, number, on, says

_LOANS = ("sewing machine", "telescope", "pressure washer", "stepladder", "accordion", "metal detector")
_HANDOVERS = (
    "I'm done with your {item}, so I passed it on to {whom}.",
    "Just so you know, I handed your {item} over to {whom}.",
    "I no longer have your {item}: it went home with {whom}.",
)
_REFUSALS = (
    "I was going to pass your {item} on to {whom}, but that fell through.",
    "I had a request for your {item} from {whom}, and said no.",
)


def _role(person: Record, people: list[Record]) -> str | None:
    """Such as `your sister`, if that fits nobody else."""
    match = re.match(r"My ([a-z ]+)\.", person["description"])
    if match and sum(match[1] in other["description"] for other in people) == 1:
        return f"your {match[1]}"
    return None


@family("search", "hard")
def trail_of_a_loan(s: Stage) -> None:
    item, other_item = s.sample(_LOANS, 2)
    *chain, refused, stranger = s.sample(s.people, s.rng.randint(6, 7))
    for thing, person in ((item, chain[0]), (other_item, stranger)):
        about = s.pick(["Lent to {}.", "{} borrowed it.", "I left it with {}."]).format(full_name(person))
        s.add_card(f"Get the {thing} back", "todo", about=about)

    def write(app: str, sender: Record, wordings: tuple[str, ...], thing: str, to: Record, days: int) -> None:
        by_phone = f"someone you know, whose number is {to['phone']}"
        whom = _role(to, s.people) or s.pick([full_name(to), by_phone])
        text = s.pick(wordings).format(item=thing, whom=whom)
        tell(s, app, sender, text, days=days, subject=f"Your {thing}")

    times = sorted(s.sample(range(5, 30), len(chain) - 1), reverse=True)
    apps = [*s.sample(CHANNELS, 3), s.pick(CHANNELS)]
    for app, giver, taker, days in zip(apps, chain, chain[1:], times, strict=False):
        write(app, giver, _HANDOVERS, item, taker, days)
    write(s.pick(CHANNELS), chain[-1], _REFUSALS, item, refused, s.rng.randint(1, 4))
    write(s.pick(CHANNELS), stranger, _HANDOVERS, other_item, s.pick(chain[:-1]), s.rng.randint(1, 9))
    people = [chain[-1], *chain, refused]
    for person, ahead in zip(people, s.sample(range(2, 25), len(people)), strict=True):
        title = s.pick(["Catch-up", "Coffee", "Walk", "Quick bite", "Gallery visit"])
        s.add_event(title, s.today.plus(ahead), Clock(s.rng.randint(9, 19)), attendees=[full_name(person)])
    events = s.events_on(s.today, 30)
    answer, *wrong = (
        next(Day.of(event["start_datetime"]) for event in events if full_name(person) in event["attendees"])
        for person in (chain[-1], *chain[:-1], refused)
    )
    need(answer > s.today and answer not in wrong)
    s.request(
        "My to-do board says who borrowed my {item}, but my mail and messages say it has changed hands "
        "since. On what date is my next calendar event with whoever has it now? Just the date.",
        "I want my {item} back. Start from its to-do card, follow who passed it to whom in my email, Chats "
        "and Messages, and tell me only the date of the next event that its current holder attends.",
        "Work out who has my {item} today: there's a card about the loan, and people wrote to me in various "
        "apps as it moved on. When does my calendar next have me seeing that person? Give the date alone.",
        item=item,
    )


@trail_of_a_loan.solver
def _(a: Solver, item: str) -> None:
    """Follow the handovers in order, in all three apps. Not every mention is a handover."""
    (card,), people = a.read("Todo__search_cards", query=item), a.contacts()

    def meant(text: str) -> str:
        (name,) = (
            full_name(person)
            for person in people
            for label in (full_name(person), person["phone"], _role(person, people))
            if label and re.search(rf"(?<!\w){re.escape(label)}(?!\w)", text)
        )
        return name

    holder = meant(card["description"])
    handovers = tuple(wording.partition("{whom}")[0].format(item=item) for wording in _HANDOVERS)
    for line in said(a, item, *CHANNELS):
        if line.sender == holder and line.text.startswith(handovers):
            holder = meant(line.text)
    events = a.read("Calendar__search_events", query=holder)
    days = (Day.of(event["start_datetime"]) for event in events if holder in event["attendees"])
    day = min(day for day in days if day >= a.today)
    a.answer(f"{day}", says(on(day, a.now)))


_PARTIES = ("Reunion supper", "Gift swap", "Thank-you tea", "Housewarming brunch", "Farewell picnic")
_WISHES: tuple[str, ...] = (
    'You asked about a present for the {party}. I\'d love the "{product}", in {color}.',
    'My wish for the {party} is the "{product}" from the shop, in {color}.',
    'For the {party}, could my present be the "{product}", in {color}?',
)
_NEW_WISHES = (
    'I\'ve changed my mind about my {party} present. Please make it the "{product}" instead, in {color}.',
    'Forget my first wish for the {party}. I\'d rather have the "{product}", in {color}.',
)


@family("search", "hard", held_out=True)
def cost_of_the_wishes(s: Stage) -> None:
    party, guests = s.pick(_PARTIES), s.sample(s.people, s.rng.randint(3, 5))
    day = s.today.plus(s.rng.randint(2, 9))
    names = [full_name(guest) for guest in guests]
    s.add_event(party, day.plus(s.rng.randint(5, 10)), Clock(s.rng.randint(11, 18)), 120, attendees=names)
    about = f"One for each attendee of '{party}' in my calendar, as they last asked by email or message."
    due = parse_time(day.at(Clock(s.rng.randint(9, 19))))
    s.add("Reminders", "reminders", "reminder_id", title="Buy presents", due_datetime=due, description=about)
    wishes = [(guest, _WISHES, s.rng.randint(8, 16)) for guest in guests]
    wishes += [(guest, _NEW_WISHES, s.rng.randint(1, 6)) for guest in s.sample(guests, s.rng.randint(1, 2))]
    wishes.append((look_alike(s, guests[0], avoid=guests), _WISHES, s.rng.randint(1, 16)))
    products = s.sample(s.table("Shopping", "products"), len(wishes))
    apps = s.sample(CHANNELS, 3) + [s.pick(CHANNELS) for _ in wishes]
    for (sender, wordings, days), product, app in zip(wishes, products, apps, strict=False):
        item = s.pick([item for item in product["variants"].values() if item["available"]])
        words = {"party": party.lower(), "product": product["name"], "color": item["options"]["color"]}
        tell(s, app, sender, s.pick(wordings).format(**words), days=days, subject="My present")
    s.request(
        "I have a reminder about presents on {day}. What will they cost in all, if for each I take the "
        "cheapest variant in stock in the colour asked for, with no discount codes? Don't buy anything; just "
        "give the exact total.",
        "Price up the presents that my reminder for {day:us} is about: each person's current wish, in their "
        "colour, as the cheapest such variant that's available, before any discount. Reply with only the "
        "sum, to the cent, and order nothing.",
        "How much should I set aside for my present-buying reminder due on {day}? Assume full price, and for "
        "each wish the least expensive in-stock variant of the right colour. I only want the exact total, "
        "not an order.",
        day=day,
    )


@cost_of_the_wishes.solver
def _(a: Solver, day: Day) -> None:
    """The reminder names an event, whose attendees wrote in three apps. Some changed their minds."""
    reminders = a.read("Reminders__list_reminders")
    (about,) = (
        r["description"] for r in reminders if Day.of(r["due_datetime"]) == day and "presents" in r["title"]
    )
    party = about.split("'")[1]
    wishes = {line.sender: line.text for line in said(a, party, *CHANNELS)}
    prices = []
    for guest in a.upcoming(party)["attendees"]:
        name, color = re.findall(r'"(.+)".* in (.+)[.?]$', wishes[guest])[0]
        found = a.read("Shopping__search_product", product_name=name)["products"]
        need(len(found) == 1)
        items = found[0]["variants"].values()
        prices.append(min(i["price"] for i in items if i["available"] and i["options"]["color"] == color))
    total = round(sum(prices), 2)
    a.answer(f"${total:.2f}", says(number(total), may=map(number, [*prices, len(prices)])))
