"""Questions about sums that were stated in one place and corrected in another."""

import re

from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import DAY, HOUR
from orchard_gym.envs.claw.mobile.families.search_correspondence import said, tell
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, need
from orchard_gym.envs.claw.mobile.values import amount_in, number, says

_TRIPS = ("Snowdonia", "Dolomites", "Lofoten", "Algarve", "Black Forest", "Tatras", "Skye", "Ardennes")
_COSTS = ("groceries", "fuel", "boat hire", "firewood", "tolls", "guided hike", "cable car", "last dinner")
_EXTRAS = (
    "I also paid ${amount} for the {cost}, for all of us. It's not on the sheet.",
    "Missing from the sheet: the {cost} for everyone, ${amount}, paid by me.",
)
_CORRECTIONS = (
    "The sheet is wrong about the {cost}. What I really paid was ${amount}.",
    "Found my receipt for the {cost}: it came to ${amount}, so use that instead of the sheet's figure.",
)
_OWN = (
    "I spent ${amount} on souvenirs, but that's my own business, so leave it out.",
    "My new boots were ${amount}. Not a shared cost, of course.",
)
_REFUNDS = (
    "We have refunded ${amount} of the price of your {trip} cabin to your card.",
    "Sorry about the hot water at the {trip} cabin. ${amount} has been paid back to you.",
)
_REPAYMENTS = (
    "I've just sent you ${amount} towards my share of the {trip} trip.",
    "Transferred ${amount} to you for the {trip} trip, as part of what I owe.",
)


@family("search", "hard")
def share_of_a_trip(s: Stage) -> None:
    (trip, other_trip), friends = s.sample(_TRIPS, 2), s.sample(s.people, s.rng.randint(3, 4))
    debtor, everyone = friends[0], [s.user, *friends]
    extra, *costs = s.sample(_COSTS, s.rng.randint(5, 7))
    payers = [debtor, *(s.pick(everyone) for _ in costs[1:])]
    rows = [(cost, payer, s.rng.randint(20, 120)) for cost, payer in zip(costs, payers, strict=True)]
    rows.append(("cabin", s.user, s.rng.randint(700, 1900)))
    for place, raised in ((trip, 0), (other_trip, s.rng.randint(5, 40))):
        lines = sorted(f"{cost},{full_name(payer)},{amount + raised}" for cost, payer, amount in rows)
        lines = lines[:3] if raised else lines
        s.add_file(f"/Documents/Trips/{place}.csv", "\n".join(["cost,paid by,dollars", *lines]))
    note = (
        f"Shared equally between me, {', '.join(map(full_name, friends))}.\n"
        f"The sheet of costs is /Documents/Trips/{trip}.csv. Additions and corrections go in our Chats "
        "group. Refunds reach me by email, and lower the shared total.\n"
        "People tell me in Messages when they have paid me something back."
    )
    s.add("Notes", "notes", "note_id", title=f"{trip} trip", content=note, folder="Personal")

    cost, payer, wrong = s.pick([row for row in rows if row[1] != s.user])
    right, added = wrong + s.pick([-1, 1]) * s.rng.randint(6, 15), s.rng.randint(30, 110)
    posts = [
        (payer, s.pick(_CORRECTIONS).format(cost=cost, amount=right)),
        (s.pick(friends), s.pick(_EXTRAS).format(cost=extra, amount=added)),
        (s.pick(friends), s.pick(_OWN).format(amount=s.rng.randint(25, 140))),
        (s.pick(friends), s.pick(["What a trip!", "My legs still ache.", "Same again next year?"])),
    ]
    group = s.conversation("Chats", *friends, title=f"{trip} trip")
    for (sender, text), hours in zip(posts, s.sample(range(100, 220), len(posts)), strict=True):
        s.add_message("Chats", group, sender, text, ago=hours * HOUR + s.rng.randrange(3000))
    # The refund leaves a total that splits into whole dollars, so that no rounding is in doubt.
    total = sum(amount for _, _, amount in rows) - wrong + right + added
    refund = total % len(everyone) + len(everyone) * s.rng.randint(8, 30)
    for place, amount in ((trip, refund), (other_trip, refund + s.rng.randint(11, 60))):
        text = s.pick(_REFUNDS).format(trip=place, amount=amount)
        s.add_email("stays@cabins.example.com", "Your refund", text, ago=s.rng.randint(2 * DAY, 9 * DAY))
    for friend in friends[:2]:
        text = s.pick(_REPAYMENTS).format(trip=trip, amount=s.rng.randrange(20, 85, 5))
        tell(s, "Messages", friend, text, days=s.rng.randint(1, 3))
    s.request(
        "How much does {name} still owe for the {trip} trip: their share, less all that they have paid so "
        "far? My note on the trip explains how we keep track. Just the amount.",
        "We're settling up for the {trip} trip, by the rules in my notes. After what {name} spent for the "
        "group and has paid back, what is left for them to pay? Reply with that figure only.",
        "Use my {trip} trip note and everything it points to. What would {name} have to pay now to have "
        "borne exactly an equal share, counting their outlays and repayments? Give only the number.",
        name=full_name(debtor),
        trip=trip,
    )


@share_of_a_trip.solver
def _(a: Solver, name: str, trip: str) -> None:
    """The note points to a sheet, a group, a refund and repayments. Personal spending is not shared."""
    (note,) = (note["content"] for note in a.read("Notes__search_notes", query=trip))
    heads = note.partition("\n")[0].count(",") + 1
    sheet = a.read("Files__cat", path=re.findall(r"/.+\.csv", note)[0])
    rows = (line.split(",") for line in sheet.split("\n")[1:])
    costs = {cost: (payer, float(amount)) for cost, payer, amount in rows}
    for line in said(a, trip, "Chats"):
        if cost := next((cost for cost in _COSTS if f"the {cost}" in line.text), None):
            costs[cost] = line.sender, amount_in(line.text)
    refunds = sum(amount_in(line.text) for line in said(a, trip, "Emails"))
    share = (sum(amount for _, amount in costs.values()) - refunds) / heads
    paid = sum(amount for payer, amount in costs.values() if payer == name)
    paid += sum(amount_in(line.text) for line in said(a, trip, "Messages") if line.sender == name)
    need(share - paid >= 15)
    a.answer(f"${share - paid:g}", says(number(share - paid)))


@family("search", "medium", "Contacts", "Emails")
def corrected_quote(s: Stage) -> None:
    sender, other = s.sample(s.people, 2)
    jobs = ["kitchen shelves", "bike repair", "garden fence", "piano tuning", "window frames"]
    job, *others = s.sample(jobs, s.rng.randint(1, 3))
    first, final, rival, *prices = s.sample(range(120, 990, 5), 5)
    for days, (another, price) in enumerate(zip(others, prices, strict=False), 1):
        s.add_email(sender["email"], "Another quote", f"The {another} would cost ${price}.", ago=days * DAY)
    s.add_email(sender["email"], f"Quote for the {job}", f"I can do the {job} for ${first}.", ago=9 * DAY)
    s.add_email(
        sender["email"], "A correction", f"I miscounted the {job}: it comes to ${final}.", ago=4 * DAY
    )
    s.add_email(other["email"], f"The {job}", f"My price for the {job} would be ${rival}.", ago=2 * DAY)
    s.request(
        "How much does {name} want for the {job}? Just the amount, please.",
        "{name} emailed me about the {job}. What is their price now? Give only the number.",
        "Find the price that I'd pay {name} for the {job}, and tell me that amount only.",
        name=full_name(sender),
        job=job,
    )


@corrected_quote.solver
def _(a: Solver, name: str, job: str) -> None:
    """A later email may correct an earlier one."""
    emails = a.read("Emails__search_emails", query=a.contact(name)["email"])
    price = amount_in(next(email["content"] for email in emails if job in email["content"]))
    a.answer(f"${price:g}", says(number(price)))
