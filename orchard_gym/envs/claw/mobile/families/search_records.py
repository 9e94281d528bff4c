"""Questions that the calendar, the shop and the cab history answer."""

import re

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import DAY, MINUTE, moment
from orchard_gym.envs.claw.mobile.families.search_correspondence import look_alike, said, tell
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, need
from orchard_gym.envs.claw.mobile.values import Clock, Day, at, number, on, phone, says

Span = tuple[Clock, Clock]


@family("search", "easy", "Contacts", "Calendar")
def phone_of_my_guest(s: Stage) -> None:
    day, start = s.today.plus(s.rng.randint(1, 13)), Clock(s.rng.randint(8, 18), s.pick([0, 15, 30, 45]))
    title = s.pick(["Catch-up", "Quick chat", "Key handover", "Coffee", "Walk and talk", "Paperwork"])
    s.add_event(title, day, start, s.pick([30, 45, 60]), attendees=[full_name(s.pick(s.people))])
    s.request(
        "What's the phone number of the person I'm meeting on {day} at {start}? Just the number, in full.",
        "I may be late for my {start:12} on {day:us}. Give me only the attendee's full phone number.",
        "Someone is down for my calendar event at {start} on {day}. Reply with their phone number, "
        "country code included, and nothing else.",
        day=day,
        start=start,
    )


@phone_of_my_guest.solver
def _(a: Solver, day: Day, start: Clock) -> None:
    """The event names its attendee in full, and Contacts has the number."""
    (event,) = (event for event in a.events_on(day) if event["start_datetime"] == day.at(start))
    digits = a.contact(event["attendees"][0])["phone"]
    a.answer(digits, says(phone(digits)))


@family("search", "easy", "Shopping")
def when_i_ordered(s: Stage) -> None:
    orders, products = s.table("Shopping", "orders"), s.table("Shopping", "products")
    ordered = {key for order in orders for key in order["order_items"]}
    product = s.pick([product for product in products if not ordered & product["variants"].keys()])
    need(sum(product["name"] in other["name"] for other in products) == 1)
    statuses = ["delivered", *["cancelled"] * s.rng.randint(0, 2)]
    for status, days in zip(statuses, s.sample(range(8, 70), len(statuses)), strict=True):
        item = s.pick(list(product["variants"].values()))
        s.add(
            "Shopping",
            "orders",
            "order_id",
            order_status=status,
            order_date=moment(s.now - days * DAY).isoformat(),
            order_total=item["price"],
            order_items={item["item_id"]: item | {"quantity": 1}},
        )
    s.request(
        "On what date did I order the {product} that was delivered? Just the date.",
        "I need the order date of my {product} for the warranty. Ignore cancelled orders, and give only "
        "that date.",
        "When did I place the order for the {product}, the one that wasn't cancelled? Reply with the date "
        "alone.",
        product=product["name"],
    )


@when_i_ordered.solver
def _(a: Solver, product: str) -> None:
    """The list of orders names each item. Cancelled orders do not count."""
    (day,) = (
        Day.of(order["order_date"])
        for order in a.read("Shopping__list_orders")
        if order["order_status"] == "delivered" and product in [line["name"] for line in order["order_items"]]
    )
    a.answer(f"{day}", says(on(day, a.now)))


@family("search", "medium", "Calendar", "Cabs", "Shopping")
def cab_fares_by_tag(s: Stage) -> None:
    cabs = s.states["Cabs"]
    rides = list(cabs["ride_history"])
    taken = {Day.of(ride["time_stamp"]) for ride in rides}
    firsts = {Day.of(e["start_datetime"]): e for e in reversed(s.events_on(s.today.plus(-60), 60))}
    spare = [event for day, event in firsts.items() if day not in taken]
    tag = s.pick(spare)["tag"]
    tagged = [event for event in spare if event["tag"] == tag]
    need(len(tagged) >= 2)
    chosen = s.sample(tagged, min(len(tagged), s.rng.randint(2, 5)))
    chosen += s.sample([event for event in spare if event["tag"] != tag], 2)
    distances = {ride["end_location"]: ride["distance_km"] for ride in rides}
    for index, event in enumerate(chosen):
        service = s.pick(list(cabs["d_service_config"]))
        distance = distances.setdefault(event["location"], s.rng.randint(50, 200) / 10)
        fields = {
            "ride_id": s.new_id(),
            "status": "CANCELLED" if index == 2 else "COMPLETED",
            "service_type": service,
            "end_location": event["location"],
            "price": round(distance * cabs["d_service_config"][service]["price_per_km"], 2),
            "duration": float(round(1.2 * distance + 5)),
            "time_stamp": event["start_datetime"] - s.rng.randint(40, 50) * MINUTE,
            "distance_km": distance,
        }
        rides.append(rides[0] | fields)
    s.put("Cabs", "ride_history", value=sorted(rides, key=lambda ride: ride["time_stamp"]))
    s.request(
        'How much have I spent in all on completed cab rides to calendar events tagged "{tag}"? A ride '
        "belongs to the first event that day at its destination. Just the total, to the cent.",
        "Match each ride in my cab history to the first event at its destination on the same day. Leaving "
        'out cancelled rides, what do the fares for events with the tag "{tag}" add up to? The exact sum '
        "only.",
        'I\'m budgeting for "{tag}". Total the fares of all my completed cab rides that took me to an event '
        "with that calendar tag (the day's first event at the drop-off), and reply with only the exact "
        "amount.",
        tag=tag,
    )


@cab_fares_by_tag.solver
def _(a: Solver, tag: str) -> None:
    """A venue can host events of several tags, so match by day as well. Skip cancelled rides."""
    rides = a.pages("Cabs__get_ride_history", "rides", limit=50)
    first = Day.of(rides[0]["time_stamp"])
    events = a.events_on(first, (a.today - first).days + 1)
    tags = {(Day.of(event["start_datetime"]), event["location"]): event["tag"] for event in reversed(events)}
    fares = [
        ride["price"]
        for ride in rides
        if ride["status"] == "COMPLETED" and tags[Day.of(ride["time_stamp"]), ride["end_location"]] == tag
    ]
    total = round(sum(fares), 2)
    a.answer(f"${total:.2f}", says(number(total), may=map(number, [*fares, len(fares)])))


def _earliest(free: list[Span], busy: list[Span], minutes: int) -> Clock | None:
    for start in sorted([*(begin for begin, _ in free), *(end for _, end in busy)]):
        end = start.plus(minutes)
        is_offered = any(begin <= start < end <= until for begin, until in free)
        if is_offered and not any(begin < end and start < until for begin, until in busy):
            return start
    return None


def _spans_of(events: list[Record]) -> list[Span]:
    return [(Clock.of(event["start_datetime"]), Clock.of(event["end_datetime"])) for event in events]


def _spans_in(text: str) -> list[Span]:
    times = [Clock.of(time) for time in re.findall(r"\d\d:\d\d", text)]
    return list(zip(times[::2], times[1::2], strict=True))


@family("search", "medium", "Contacts", "Calendar", "Emails", "Reminders", held_out=True)
def earliest_shared_gap(s: Stage) -> None:
    person, day = s.pick(s.people), s.today.plus(s.rng.randint(2, 13))
    need(not any(full_name(person) in event["attendees"] for event in s.events_on(day)))
    minutes = s.pick([30, 45, 60, 90])

    def offer(sender: Record, days: int) -> list[Span]:
        one = Clock(8).plus(15 * s.rng.randint(0, 10))
        two = one.plus(15 * s.rng.randint(6, 12))
        three = two.plus(15 * s.rng.randint(3, 6))
        four = three.plus(15 * s.rng.randint(12, 18))
        wordings = [
            f"On {day} I'm free from {one} to {two} and from {three} to {four}.",
            f"My only gaps on {day} are {one} to {two} and {three} to {four}.",
            f"For {day}: I can meet between {one} and {two}, or between {three} and {four}.",
        ]
        subject = s.pick(["When I'm free", "Finding a time", "My availability"])
        tell(s, "Emails", sender, s.pick(wordings), days=days, subject=subject)
        return [(one, two), (three, four)]

    free = offer(person, s.rng.randint(4, 7))
    offer(look_alike(s, person), s.rng.randint(1, 7))
    errand = s.pick(free)[0].plus(s.pick([-15, 0, 15]))
    s.add_event(s.pick(["Errands", "Focus time", "Parcel pick-up"]), day, errand, s.pick([45, 60, 75, 90]))
    mine = _spans_of(s.events_on(day))
    stale = _earliest(free, mine, minutes)
    begin = (stale or free[0][0]).plus(s.pick([-15, 0, 15]))
    end = begin.plus(s.pick([30, 45, 60, 75]))
    updates = [
        f"Something has come up on {day} from {begin} to {end}. The rest of what I sent still stands.",
        f"One change for {day}: I'm now busy between {begin} and {end}. My other times are as before.",
        f"Please take {begin} to {end} out of the times I gave you for {day}. The others are still fine.",
    ]
    tell(s, "Emails", person, s.pick(updates), days=s.rng.randint(1, 3), subject="A small change")
    answer = _earliest(free, [*mine, (begin, end)], minutes)
    need(answer and answer not in (stale, _earliest(free, [(begin, end)], minutes)))
    s.request(
        "Going by {name}'s emails and my calendar, what's the earliest that the two of us could start a "
        "{minutes}-minute meeting on {day}? Back to back is fine. Don't book it: just give the start time.",
        "{name} emailed me about being free on {day:us}. Find the first {minutes} minutes in a row that suit "
        "both them and my calendar, with no buffer or travel time, and tell me only when that slot starts.",
        "I need {minutes} unbroken minutes with {name} on {day}, as early as their emailed availability and "
        "my calendar allow; no gap is needed around other things. What time would we start? Reply with that "
        "time only, and book nothing.",
        name=full_name(person),
        day=day,
        minutes=minutes,
    )


@earliest_shared_gap.solver
def _(a: Solver, name: str, day: Day, minutes: int) -> None:
    """A later email takes some of the offered time back."""
    offer, update = (each.text for each in said(a, f"{day}", "Emails") if each.sender == name)
    start = _earliest(_spans_in(offer), _spans_in(update) + _spans_of(a.events_on(day)), minutes)
    assert start is not None
    a.answer(f"{start}", says(at(start), may=[at(start.plus(minutes))]))
