"""Questions whose answers people have written, and then changed."""

import re

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import DAY, HOUR
from orchard_gym.envs.claw.mobile.families.search_correspondence import look_alike, said, tell
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, need
from orchard_gym.envs.claw.mobile.values import amount_in, only

_OUTINGS = ("Canoe outing", "Karaoke evening", "Escape room", "Vineyard tour", "Go-kart race", "Ghost walk")
_COMING = ("Count me in.", "I'll be there.", "Yes, I'm coming.", "Put me down for it.", "I wouldn't miss it.")
_ABSENT = ("Count me out.", "I can't make it.", "I'll have to miss it.", "You'll have to go without me.")
_SECOND_THOUGHTS = ("My plans have changed.", "Scratch what I said.", "I mixed up my dates.")
_CHATTER = ("Is there parking?", "Who's taking photos?", "How long does it last?", "Is it far?")


@family("search", "medium", "Chats", "Contacts", "Calendar")
def who_is_still_coming(s: Stage) -> None:
    outing, members = s.pick(_OUTINGS), s.sample(s.people, s.rng.randint(6, 8))
    group = s.conversation("Chats", *members, title=outing)
    coming = {full_name(member): s.rng.random() < 0.55 for member in members[:-1]}

    def reply(member: Record, *, changed: bool = False) -> str:
        coming[full_name(member)] ^= changed
        answer = s.pick(_COMING if coming[full_name(member)] else _ABSENT)
        return f"{s.pick(_SECOND_THOUGHTS)} {answer}" if changed else answer

    lines = [(member, reply(member)) for member in members[:-1]]
    lines += zip([members[-1], *s.sample(members, 2)], s.sample(_CHATTER, 3), strict=True)
    s.rng.shuffle(lines)
    private, *public = s.sample(members[:-1], s.rng.randint(3, 4))
    lines += [(member, reply(member, changed=True)) for member in public]
    for index, (sender, text) in enumerate([(s.user, f"Who's coming to the {outing.lower()}?"), *lines]):
        s.add_message("Chats", group, sender, text, ago=7 * DAY - (7 * index + s.rng.random()) * HOUR // 1)
    tell(s, "Chats", private, f"About the {outing.lower()}: {reply(private, changed=True)}", days=1)
    need(2 <= sum(coming.values()) <= len(coming) - 2)
    s.request(
        'Who is coming, of the people in my "{outing}" group in Chats? Go by each one\'s latest answer, '
        "there or in a direct chat with me. List only the full names of those who are, leaving me out.",
        'I need the final list for "{outing}". People answered in the Chats group, and some changed their '
        "minds, there or privately. Give the full names of everyone whose last answer is yes, and name "
        "nobody else, not even me.",
        'Check the "{outing}" group and my direct conversations in Chats: apart from me, who has said yes '
        "and not taken it back since? Just their full names; don't mention the others.",
        outing=outing,
    )


@who_is_still_coming.solver
def _(a: Solver, outing: str) -> None:
    """Only each person's last answer counts, and one of them came outside the group."""
    lines = said(a, outing, "Chats")
    last = {
        line.sender: line.text.endswith(_COMING) for line in lines if line.text.endswith(_COMING + _ABSENT)
    }
    names = [name for name, is_coming in last.items() if is_coming]
    user, *_ = (line.sender for line in lines)
    others = [line.sender for line in lines if line.sender not in (user, *names)]
    # A first name alone offers a rival too, unless it is also that of someone who may be named.
    shared = {name.split()[0] for name in (user, *names)}
    firsts = [first for name in others if (first := name.split()[0]) not in shared]
    a.answer(", ".join(names), only(names, others + firsts))


def _safest(flats: list[Record], rates: dict[str, float]) -> Record | None:
    return min(flats, key=lambda flat: (rates[flat["zip_code"]], flat["price"]), default=None)


@family("search", "medium", "Messages", "RentAFlat", "City", "Contacts")
def safest_flat_for_a_friend(s: Stage) -> None:
    friend, crime = s.pick(s.people), s.pick(["violent", "property"])
    rates = {code: rate[f"{crime}_crime"] for code, rate in s.states["City"]["crime_data"].items()}
    flats = s.table("RentAFlat", "apartments")
    bedrooms, amenity = s.rng.randint(2, 3), s.pick(s.pick(flats)["amenities"])
    flats = [flat for flat in flats if flat["bedrooms"] >= bedrooms and amenity in flat["amenities"]]
    prices = sorted(flat["price"] for flat in flats)
    budgets = [budget for price in prices if (budget := int(price // 50 + 1) * 50) not in prices]
    best = {budget: _safest([flat for flat in flats if flat["price"] < budget], rates) for budget in budgets}
    new = s.pick([budget for budget in budgets if budget > prices[min(1, len(prices) - 1)]])
    old = s.pick([budget for budget in budgets if best[budget] != best[new]])
    needs = [
        f"I'm flat hunting! It must have at least {bedrooms} bedrooms, and list '{amenity}' as an amenity.",
        f"For my next flat I need {bedrooms} bedrooms or more, and '{amenity}' among the amenities.",
        f"Flat must-haves: the '{amenity}' amenity, and no fewer than {bedrooms} bedrooms.",
    ]
    limits = ["I can pay up to ${} a month for a flat.", "My ceiling for the flat is ${} a month."]
    changes = [
        "I've redone my sums for the flat: the most I can pay is now ${}.",
        "New limit for the flat, ${} a month. Everything else is the same.",
        "Forget my earlier budget for the flat. Make it ${} at most.",
    ]
    tell(s, "Messages", friend, s.pick(needs), days=s.rng.randint(12, 15))
    tell(s, "Messages", friend, s.pick(limits).format(old), days=s.rng.randint(8, 11))
    tell(s, "Messages", friend, s.pick(changes).format(new), days=s.rng.randint(2, 6))
    tell(s, "Messages", look_alike(s, friend), s.pick(limits).format(old), days=s.rng.randint(1, 9))
    s.request(
        "{name} told me in Messages what they need in a flat. Of all the listings that fit, which is in the "
        "zip code with the lowest {crime} crime rate? If several are, take the cheapest. Just its name.",
        "Which RentAFlat listing should I suggest to {name}? It has to meet their current requirements from "
        "Messages; then the lowest {crime} crime rate wins, and then the lowest rent. Reply to me with only "
        "that listing's name.",
        "Read what {name} wants from a flat in Messages, and rank the matching listings by {crime} crime in "
        "their zip code, lowest first, with the cheaper one winning a tie. Tell me the name of the top one "
        "and no other.",
        name=full_name(friend),
        crime=crime,
    )


@safest_flat_for_a_friend.solver
def _(a: Solver, name: str, crime: str) -> None:
    """The budget changed, and the number of bedrooms is a minimum."""
    text = "\n".join(line.text for line in said(a, "flat", "Messages") if line.sender == name)
    bedrooms, amenity = int(re.findall(r"(\d) bedrooms", text)[0]), re.findall(r" '([^']+)' ", text)[0]
    listings = a.read("RentAFlat__list_all_apartments")
    flats = [
        flat
        for flat in listings
        if flat["bedrooms"] >= bedrooms and amenity in flat["amenities"] and flat["price"] <= amount_in(text)
    ]
    codes = sorted({flat["zip_code"] for flat in flats})
    rates = {code: a.read("City__get_crime_rate", zip_code=code)[f"{crime}_crime"] for code in codes}
    best = _safest(flats, rates)
    assert best is not None
    a.answer(best["name"], only(best["name"], [flat["name"] for flat in listings]))
