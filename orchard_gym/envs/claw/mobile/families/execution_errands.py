"""Jobs out in the world: shopping, flats and cabs."""

import re

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, need
from orchard_gym.envs.claw.mobile.values import Clock, Day

_LISTS = ("cabin", "spare room", "new office", "holiday", "raffle", "housewarming", "allotment", "studio")
_LINES = (
    "- {count} x {name} in {color}",
    "- {name}, {color}: {count} of them",
    "- {name} ({color}) x {count}",
)
_CODES = ("MAGPIE", "TULIP", "COMET", "PEBBLE", "WALRUS", "NUTMEG", "BREEZE", "OTTER", "CANOPY", "FLINT")


@family("execution", "medium", "Shopping", "Notes", "Todo")
def order_the_list_with_a_code(s: Stage) -> None:
    purpose, other = s.sample(_LISTS, 2)
    ordered = {key for order in s.table("Shopping", "orders") for key in order["order_items"]}
    fresh = [
        product for product in s.table("Shopping", "products") if not ordered & product["variants"].keys()
    ]
    *products, bought, unwanted = s.sample(fresh, s.rng.randint(4, 6))
    style = s.pick(_LINES)

    def line(product: Record) -> str:
        colors = [item["options"]["color"] for item in product["variants"].values() if item["available"]]
        return style.format(count=s.rng.randint(1, 4), name=product["name"], color=s.pick(colors))

    lines = [*map(line, products), line(bought) + s.pick([" - bought", " [already bought]", " (bought it)"])]
    for about, rows in ((purpose, s.sample(lines, len(lines))), (other, [line(unwanted), line(products[0])])):
        s.add(
            "Notes", "notes", "note_id", title=f"To buy for the {about}", content="\n".join(rows), folder=None
        )
    # The biggest discount misses one product, so checkout refuses it.
    percents = sorted(s.sample(range(5, 41), 4))
    offers = list(zip(s.sample(_CODES, 4), percents, [products] * 3 + [products[1:]], strict=True))
    for code, percent, covered in s.sample(offers, 4):
        for key in (key for product in covered for key in product["variants"]):
            codes = s.states["Shopping"]["discount_codes"].get(key, {})
            s.put("Shopping", "discount_codes", key, value=codes | {code: float(percent)})
    s.request(
        "Order what is still to buy on my note for the {purpose}, all in one order. For each product take "
        "the cheapest variant in stock in the listed colour, and use the discount code that saves the most "
        "among those valid for the whole order. Don't edit the note.",
        "There's a shopping list for the {purpose} in Notes; leave it unchanged. Buy the things I haven't "
        "bought yet, in the colours and quantities given, picking the lowest-priced available variant where "
        "there is a choice. Check out just once, with the best code that works for all of it.",
        "Please place a single order for the outstanding items on my list for the {purpose} (see Notes, and "
        "don't change it). Stick to the colours, and otherwise go for the cheapest variant that's in stock. "
        "Apply whichever discount code the shop accepts for that cart and takes the most off.",
        purpose=purpose,
    )


@order_the_list_with_a_code.solver
def _(a: Solver, purpose: str) -> None:
    """A code must be valid for every item in the cart, and its name does not say how much it saves."""
    (note,) = a.read("Notes__search_notes", query=f"To buy for the {purpose}")
    cart: dict[str, float] = {}
    for line in note["content"].split("\n"):
        if "bought" in line:
            continue
        name, count = re.findall(r"[A-Z][\w-]*(?: [A-Z][\w-]*)+", line)[0], int(re.findall(r"\d+", line)[0])
        found = a.pages("Shopping__search_product", "products", product_name=name)
        need(len(found) == 1)
        words = re.findall(r"\w+", line)
        items = [
            v for v in found[0]["variants"].values() if v["available"] and v["options"]["color"] in words
        ]
        item = min(items, key=lambda item: item["price"])
        a.write("Shopping__add_to_cart", item_id=item["item_id"], quantity=count)
        cart[item["item_id"]] = count * item["price"]
    savings = {}
    for code, valid in a.read("Shopping__get_all_discount_codes").items():
        if cart.keys() <= set(valid):
            percents = a.read("Shopping__get_discount_code_info", discount_code=code)
            savings[code] = sum(cost * percents[key] for key, cost in cart.items())
    need(len(set(savings.values())) == len(savings))
    a.write("Shopping__checkout", discount_code=max(savings, key=savings.__getitem__))
    a.answer()


@family("execution", "medium", "RentAFlat", "City", "Notes")
def shortlist_by_crime(s: Stage) -> None:
    kind, bedrooms = s.pick(["violent", "property"]), s.rng.randint(2, 3)
    flats = s.table("RentAFlat", "apartments")
    rates = {key: both[f"{kind}_crime"] for key, both in s.states["City"]["crime_data"].items()}
    limit = round(s.pick(list(rates.values()))) + s.pick([0, 1])
    rent = round(s.pick([flat["price"] for flat in flats if flat["bedrooms"] >= bedrooms]) / 50 + 1) * 50
    need(limit not in rates.values() and all(flat["price"] != rent for flat in flats))
    fitting = [f for f in flats if f["bedrooms"] >= bedrooms and f["price"] < rent and not f["saved"]]
    need(1 <= sum(rates[flat["zip_code"]] < limit for flat in fitting) <= min(7, len(fitting) - 1))
    need({rates[flat["zip_code"]] < limit for flat in flats if flat["saved"]} == {True, False})
    s.request(
        "Save every flat with at least {bedrooms} bedrooms and a rent under {rent} whose zip code has a "
        "{kind} crime rate below {limit}. Of the flats I saved before, remove only those where that rate is "
        "above {limit}.",
        "I won't live where the {kind} crime rate is over {limit}. Unsave any flats in such zip codes and "
        "keep my other saved ones. Then, from the remaining zip codes, save all listings that cost less than "
        "{rent} and have {bedrooms} or more bedrooms.",
        "Update my saved flats in two ways, and no others. Out: anything in a zip code whose {kind} crime "
        "rate exceeds {limit}. In: each listing with {bedrooms}+ bedrooms for up to {rent} where that rate "
        "is lower than {limit}.",
        bedrooms=bedrooms,
        rent=rent,
        kind=kind,
        limit=limit,
    )


@shortlist_by_crime.solver
def _(a: Solver, bedrooms: int, rent: int, kind: str, limit: int) -> None:
    """The search takes an exact number of bedrooms. Look up each zip code once."""
    saved = a.read("RentAFlat__list_saved_apartments")
    found = a.read("RentAFlat__search_apartments", max_price=rent)
    new = [flat for flat in found if flat["bedrooms"] >= bedrooms and not flat["saved"]]
    zips = dict.fromkeys(flat["zip_code"] for flat in saved + new)
    is_safe = {key: a.read("City__get_crime_rate", zip_code=key)[f"{kind}_crime"] < limit for key in zips}
    for flat in saved:
        if not is_safe[flat["zip_code"]]:
            a.write("RentAFlat__remove_saved_apartment", apartment_id=flat["apartment_id"])
    for flat in new:
        if is_safe[flat["zip_code"]]:
            a.write("RentAFlat__save_apartment", apartment_id=flat["apartment_id"])
    a.answer()


_PARTIES = ("Leaving do", "Engagement drinks", "Prize-giving", "Anniversary party", "Graduation do")
_BEFORE = ("Pick up the present", "Photo session", "Rehearsal", "Meet the organiser", "Fitting")


@family("execution", "medium", "Calendar", "Cabs", "Contacts", "Reminders", "Messages", held_out=True)
def cab_for_the_whole_party(s: Stage) -> None:
    title, day = s.pick(_PARTIES), s.today.plus(s.rng.randint(2, 12))
    for event in s.events_on(day):
        s.remove("Calendar", "events", event["event_id"])
    start, lead = Clock(s.rng.randint(15, 18), s.pick([0, 15, 30, 45])), s.pick([30, 35, 40, 45, 50, 55])
    venues = s.sample(s.universe.places[:16], 4)  # the rest are gyms, clinics and offices
    guests = [full_name(person) for person in s.sample(s.people, s.rng.randint(2, 5))]
    s.add_event(title, day, start, 90, location=venues[0], attendees=guests)
    for errand, venue, minutes in zip(s.sample(_BEFORE, 2), venues[1:], (-120, -330), strict=False):
        if s.rng.random() < 0.5:
            s.add_event(errand, day, start.plus(minutes), location=venue)
    s.add_event("Late supper", day, start.plus(150), location=venues[3], attendees=guests[:1])
    s.request(
        'Book the cheapest cab with seats for me and all the attendees of "{title}" on {day}, to take us '
        "there. Pick-up is {lead} minutes before it starts, at the place of the event just before it in my "
        'calendar that day, or at my home if there is none. Also set a reminder titled "{label}" for '
        "{notice} minutes before the pick-up.",
        'Everyone attending "{title}" on {day:us} is riding there with me in one cab. Order the least '
        "expensive service that fits us all, for {lead} minutes ahead of the start. We leave from my home "
        "if it's my first event of the day, and otherwise from where my previous event is. And add a "
        'reminder, "{label}", due {notice} minutes before we leave.',
        'I need a ride to "{title}" on {day}, leaving {lead} minutes before it begins, plus a reminder '
        'called "{label}" {notice} minutes before that departure. Start from the location of my last earlier '
        "event that day (from home, if I have none). All who attend {title} are coming with me, so take the "
        "cheapest kind of cab that has a seat for each of them and one for me.",
        title=title,
        day=day,
        lead=lead,
        label=s.pick(["Cab is coming", "Get ready to leave", "Gather everyone", "Coats on"]),
        notice=s.pick([5, 10, 15, 20]),
    )


@cab_for_the_whole_party.solver
def _(a: Solver, title: str, day: Day, lead: int, label: str, notice: int) -> None:
    """A quotation says how many seats a service has. The user needs one too."""
    events = a.events_on(day)
    place = [event["title"] for event in events].index(title)
    party, origin = events[place], events[place - 1]["location"] if place else "home"
    time = Clock.of(party["start_datetime"]).plus(-lead)
    address = origin if place else a.read("Contacts__get_current_user_details")["address"]
    rides = a.read("Cabs__list_rides", start_location=address, end_location=party["location"])
    ride = min((r for r in rides if r["seats"] > len(party["attendees"])), key=lambda ride: ride["price"])
    a.ride(origin, party["location"], ride["service_type"], day.at(time))
    a.write("Reminders__add_reminder", title=label, due_datetime=day.at(time.plus(-notice)))
    a.answer()
