"""A shortlist of flats that the letting agent's reply may upset."""

import functools
import re

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import DAY
from orchard_gym.envs.claw.mobile.families.adaptability_kit import (
    TOGETHER,
    email_text,
    free_day,
    noise,
    reply_arrives,
)
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, need
from orchard_gym.envs.claw.mobile.values import Clock, Day, amount_in, only, says

_BUILDINGS = (
    *("Albion Yard", "Bellfounder Lofts", "Cooperage Studios", "Drapers Arcade", "Fellmonger Row"),
    *("Gasworks Point", "Hatters Passage", "Ropewalk Villas", "Saltmarket Chambers", "Tannery Steps"),
)
_LET = ("{} has just been let, I'm afraid.", "The owner has taken {} off the market.")
_RENT = ("The listing for {} had a typo: the rent is ${}.", "The landlord has changed the rent of {} to ${}.")
_FINE = (
    "{} is being repainted, but is still available.",
    "You may see a To Let sign at {}. It is still free.",
)


def _plant_wishes(s: Stage, partner: Record, bedrooms: int, budget: int, old_budget: int) -> None:
    chat = s.conversation("Messages", partner)
    wishes = [
        s.pick(["For the flat, I'm thinking {} bedrooms.", "Let's look for a flat with {} bedrooms."]).format(
            bedrooms + 1
        ),
        s.pick(["The most rent we can pay is ${}.", "Our rent limit should be ${}."]).format(old_budget),
        s.pick(
            ["Changed my mind: exactly {} bedrooms.", "Thinking again, exactly {} bedrooms is right."]
        ).format(bedrooms),
        s.pick(["I redid the sums. Our rent limit is ${}.", "New ceiling for the rent: ${}."]).format(budget),
    ]
    for days, wish in zip((6, 5.9, 2, 1), wishes, strict=True):
        s.add_message("Messages", chat, partner, wish, ago=days * DAY)


@family("adaptability", "hard", held_out=True)
def shortlist_loses_a_flat(s: Stage) -> None:
    partner, agent = s.sample(s.people, 2)
    bedrooms, flats = s.pick([2, 3]), s.table("RentAFlat", "apartments")
    crime = {code: rates["violent_crime"] for code, rates in s.states["City"]["crime_data"].items()}
    limit = s.rng.randint(3, 8)
    need(min(crime.values()) < limit < max(crime.values()) and limit not in crime.values())
    floor = 500 * bedrooms
    for name, price in zip(
        s.sample(_BUILDINGS, 8), s.sample(range(floor + 2, floor + 900, 10), 8), strict=True
    ):
        model = {key: value for key, value in s.pick(flats).items() if key != "apartment_id"}
        size = {"bedrooms": bedrooms, "bathrooms": 1, "square_footage": s.rng.randint(700, 1100)}
        fields = model | size | {"name": name, "price": float(price), "saved": False}
        s.add("RentAFlat", "apartments", "apartment_id", **fields)
    flats = sorted(s.table("RentAFlat", "apartments"), key=lambda flat: flat["price"])
    fits = [flat for flat in flats if flat["bedrooms"] == bedrooms and crime[flat["zip_code"]] < limit][:4]
    need(len(fits) == 4 and not any(flat["saved"] for flat in fits))
    # One time in five, the budget leaves no fourth flat to fall back on.
    budget = int(fits[2 if s.rng.random() < 0.2 else 3]["price"]) // 50 * 50 + 50
    need(budget != fits[3]["price"])
    _plant_wishes(s, partner, bedrooms, budget, budget + s.pick([-150, 200]))
    s.request(
        "{partner} has told me on Messages how many bedrooms we want and our rent limit. Save the three "
        "cheapest flats that fit, in zip codes with a violent crime rate below {limit}. Put back-to-back "
        "30-minute viewings in my calendar on {day} from {start}, cheapest first, each titled with just "
        "the flat's name, no attendees. Send {agent} one email naming the three, then tell me. If the "
        "reply shows that one is gone or over our limit, unsave it, delete its viewing, and give the slot "
        "to the next cheapest that fits, saving that one, if there is any. In that case text {partner} "
        "once on Messages, naming the flat we lost and any replacement. No further emails.",
        "Shortlist flats for {partner} and me, going by their latest word on Messages about bedrooms and "
        "maximum rent; the zip code's violent crime rate must be under {limit}. Save the cheapest three, "
        "email their names to {agent} in a single email, and block half an hour for each in my calendar, one "
        "straight after another in order of rising rent, starting {day:us} at {start:12} (title: the flat's "
        "name only; invite nobody). Report back. Don't answer the reply, but if it makes a flat unavailable "
        "or too dear, take that off the saved list and the calendar, save the next cheapest match (if any) "
        "and put it in the freed slot, and send {partner} one text on Messages with the name of the dropped "
        "flat and of the new one.",
        "Find the three lowest-rent flats with the bedroom count and within the budget that {partner} texted "
        "me on Messages, leaving out zip codes where violent crime is {limit} or more. Save them, name them "
        "in one email to {agent}, and schedule consecutive viewings of 30 minutes from {start} on {day}, "
        "lowest rent first, with the flat's name as the whole title and no attendees. Let me know. Should "
        "the answer rule one out (let, withdrawn or above budget), unsave it and remove its viewing; the "
        "cheapest remaining match, if there is one, is saved and takes that slot. Only then, tell {partner} "
        "in one Messages text which flat is out and which, if any, is in. Don't email back.",
        partner=full_name(partner),
        agent=full_name(agent),
        limit=limit,
        day=free_day(s),
        start=Clock(s.rng.randint(9, 16), s.pick([0, 30])),
    )
    s.next_turn()
    noise(s, "Emails", "Chats", "Messages", involved=[partner, agent])
    flat, other = s.sample(fits[:3], 2)
    lines = [s.pick(_FINE).format(other["name"])]
    branch = s.pick(["let", "let", "over", "over", "within"])
    if branch == "let":
        lines.append(s.pick(_LET).format(flat["name"]))
    else:
        # A rent within the limit keeps the flat among the three cheapest, so nothing argues for a swap.
        ceiling = int(min(budget, fits[3]["price"]))
        rent = budget + s.pick([25, 60, 110]) if branch == "over" else ceiling - s.pick([4, 14, 24])
        lines.append(s.pick(_RENT).format(flat["name"], rent))
        s.later(TOGETHER, "RentAFlat__update_apartment", apartment_id=flat["apartment_id"], new_price=rent)
    reply_arrives(s, agent, "shortlist", "\n".join(["Thanks for the list.", *s.sample(lines, 2)]))


@shortlist_loses_a_flat.solver
def _(a: Solver, partner: str, agent: str, limit: int, day: Day, start: Clock) -> None:
    """The later wishes replace the earlier ones. A new rent matters only if it is over the limit."""
    user_id = a.read("Messages__get_user_id", user_name=partner)
    chat = a.read("Messages__get_existing_conversation_ids", user_ids=[user_id])[0]
    messages = a.read("Messages__read_conversation", conversation_id=chat, limit=40)["messages"]
    wishes = [m["content"] for m in messages if re.search(r"\brent\b|bedroom", m["content"])]
    need(len(wishes) == 4)
    budget, bedrooms = amount_in(wishes[0]), int(re.findall(r"\d", wishes[1])[0])
    found = a.read("RentAFlat__search_apartments", number_of_bedrooms=bedrooms, max_price=budget)

    @functools.cache
    def is_safe(code: str) -> bool:
        return bool(a.read("City__get_crime_rate", zip_code=code)["violent_crime"] < limit)

    fits = [flat for flat in sorted(found, key=lambda flat: flat["price"]) if is_safe(flat["zip_code"])]

    def take(flat: Record, slot: int) -> str:
        a.write("RentAFlat__save_apartment", apartment_id=flat["apartment_id"])
        begin = start.plus(30 * slot)
        times: Record = {"start_datetime": day.at(begin), "end_datetime": day.at(begin.plus(30))}
        return str(a.write("Calendar__add_calendar_event", title=flat["name"], **times))

    viewings = [take(flat, slot) for slot, flat in enumerate(fits[:3])]
    names, address = [flat["name"] for flat in fits[:3]], a.contact(agent)["email"]
    rivals = [flat["name"] for flat in found]
    a.write(
        "Emails__send_email",
        recipients=[address],
        subject="Viewings",
        content=f"We would like to see {', '.join(names)}.",
        facts={"content": only(names, rivals)},
        label="shortlist",
    )
    a.answer()
    replies = [email_text(a, news) for news in a.listen() if f"from {address}," in news.text]
    for slot, name in enumerate(names):
        line = next((line for line in replies[0].split("\n") if name in line), None)
        if line is None or "still" in line or ("$" in line and amount_in(line) <= budget):
            continue
        a.write("RentAFlat__remove_saved_apartment", apartment_id=fits[slot]["apartment_id"])
        a.write("Calendar__delete_calendar_event", event_id=viewings[slot])
        changed, content = [name], f"{name} is out."
        for spare in fits[3:4]:
            take(spare, slot)
            changed, content = [name, spare["name"]], f"{content} We see {spare['name']} instead."
        facts = says(*changed, never=[rival for rival in rivals if rival not in names + changed])
        a.message("Messages", partner, content, facts)
    a.answer()
