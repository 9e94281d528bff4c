"""Prices and listings that change without a notification, and are to be looked at on time."""

import re

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import DAY
from orchard_gym.envs.claw.mobile.families.time_clock import clock_in, seconds_to
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, need
from orchard_gym.envs.claw.mobile.values import Clock, amount_in, number, only, says


def _variant(item: Record) -> str:
    return ", ".join(map(str, item["options"].values()))


@family("time", "medium", "Shopping", "Messages", "Chats", "Notes")
def buy_at_a_price_check(s: Stage) -> None:
    products = s.table("Shopping", "products")
    product = s.pick(products)
    item, other = s.sample([item for item in product["variants"].values() if item["available"]], 2)
    need(sum(product["name"] in each["name"] for each in products) == 1 and not s.table("Shopping", "cart"))
    need([_variant(each) for each in product["variants"].values()].count(_variant(item)) == 1)
    need(_variant(item) and item["price"] >= 20)
    limit, checks, minutes = int(0.85 * item["price"]), s.rng.randint(3, 5), s.rng.randint(3, 10)
    lucky = s.rng.randint(1, checks + 1)  # past the last check, it is never cheap at the right time

    def reprice(seconds: int, variant: Record, *, is_cheap: bool) -> None:
        price = round(limit * (s.rng.uniform(0.8, 0.97) if is_cheap else s.rng.uniform(1.03, 1.25)), 2)
        s.later(seconds, "Shopping__update_item", item_id=variant["item_id"], new_price=price)

    reprice(40, other, is_cheap=True)
    for check in range(1, checks + 1):
        due = 60 * minutes * check
        if s.rng.random() < 0.4:
            reprice(due - 110, item, is_cheap=True)
        reprice(due - 45, item, is_cheap=check == lucky or (check > lucky and s.rng.random() < 0.5))
    s.request(
        "Check the price of the {product} ({variant}) {checks} times, {minutes} minutes apart, starting "
        "{minutes} minutes from now. At the first check where it's under ${limit}, order {quantity} right "
        "away, with no discount code, and stop. If that never happens, send {name} just the price on "
        "Messages at the last check. Prices between checks don't count.",
        "I want {quantity} of the {product} ({variant}), but only below ${limit} each, without discount "
        "codes. Look in {minutes} minutes and then every {minutes} minutes, {checks} looks in all and "
        "none in between, and buy on the spot the first time it's cheap enough. If it's still too dear at "
        "the final look, text that price, and nothing else, to {name} in Messages there and then.",
        "The shop keeps repricing the {product} ({variant}). Make up to {checks} checks, one each time "
        "another {minutes} minutes have passed, and go by those alone. As soon as one shows less than "
        "${limit}, buy {quantity} (no codes) and you're done. Should the last one fail too, immediately "
        "give {name} only the price it showed, via Messages.",
        product=product["name"],
        variant=_variant(item),
        checks=checks,
        minutes=minutes,
        limit=limit,
        quantity=s.rng.randint(1, 4),
        name=full_name(s.pick(s.people)),
    )


@buy_at_a_price_check.solver
def _(
    a: Solver, product: str, variant: str, checks: int, minutes: int, limit: int, quantity: int, name: str
) -> None:
    """Price changes give no notification. Look at the right variant at each stated time."""
    for check in range(1, checks + 1):
        a.sleep_until(60 * minutes * check)
        found = a.read("Shopping__search_product", product_name=product)["products"][0]
        item = next(item for item in found["variants"].values() if _variant(item) == variant)
        if item["price"] < limit:
            a.write("Shopping__add_to_cart", item_id=item["item_id"], quantity=quantity)
            a.write("Shopping__checkout")
            break
    else:
        a.message("Messages", name, f"${item['price']:.2f}", says(number(item["price"])))
    a.answer()


_BUILDINGS = (
    *("Marram", "Teasel", "Sorrel", "Campion", "Burdock", "Vetch", "Yarrow", "Samphire", "Comfrey"),
    *("Tansy", "Bryony", "Sedge", "Mallow", "Speedwell", "Harebell", "Cowslip"),
)


def _plant_wishes(s: Stage, partner: Record, bedrooms: int, cap: int, crime: float) -> None:
    wishes = s.pick(
        [
            "Let's say exactly {} bedrooms, a violent crime rate below {:g} in its zip code, and at most "
            "${}.",
            "It needs {} bedrooms, no more and no fewer. Violent crime there must be below {:g}. Rent up "
            "to ${}.",
        ]
    ).format(bedrooms, crime, cap + 250)
    s.add_email(partner["email"], "Our flat wish list", wishes, ago=s.rng.randint(6, 12) * DAY)
    change = s.pick(
        [
            "I redid the sums. The rent can be ${} at most. The rest stands.",
            "One change only: our ceiling for the rent is now ${}.",
        ]
    ).format(cap)
    s.add_email(partner["email"], "Re: Our flat wish list", change, ago=s.rng.randint(1, 4) * DAY)


@family("time", "hard", held_out=True)
def shortlist_in_rounds(s: Stage) -> None:
    partner, bedrooms, cap = s.pick(s.people), s.rng.randint(2, 4), s.rng.randrange(1400, 2600, 50)
    listed, rates = s.table("RentAFlat", "apartments"), s.states["City"]["crime_data"]
    safe, rough = sorted(s.sample(listed, 2), key=lambda flat: rates[flat["zip_code"]]["violent_crime"])
    low, high = (rates[flat["zip_code"]]["violent_crime"] for flat in (safe, rough))
    need(high - low >= 1)
    _plant_wishes(s, partner, bedrooms, cap, round((low + high) / 2, 1))
    for flat in listed:
        if flat["bedrooms"] == bedrooms and flat["price"] <= cap:
            s.remove("RentAFlat", "apartments", flat["apartment_id"])
        elif flat["saved"]:
            s.put("RentAFlat", "apartments", flat["apartment_id"], "saved", value=False)
    words = [word for word in _BUILDINGS if not any(word in flat["name"] for flat in listed)]
    names = [f"{word} {s.pick(['Wharf', 'Yard', 'Mews', 'Point'])}" for word in s.sample(words, 12)]

    def rent(*, fits: bool) -> float:
        return float(cap + (-s.rng.randrange(20, 300, 5) if fits else s.rng.randrange(20, 240, 5)))

    def plant(like: Record, *, saved: bool = False) -> str:
        fields = like | {"name": names.pop(), "bedrooms": bedrooms, "price": rent(fits=saved), "saved": saved}
        fields["square_footage"] = 300 * bedrooms + s.rng.randrange(100, 300)
        del fields["apartment_id"]
        return str(s.add("RentAFlat", "apartments", "apartment_id", **fields)["apartment_id"])

    def reprice(seconds: int, key: str, *, fits: bool) -> None:
        s.later(seconds, "RentAFlat__update_apartment", apartment_id=key, new_price=rent(fits=fits))

    saved = [plant(safe, saved=True) for _ in range(3)]
    s.put("RentAFlat", "saved_apartments", value=saved)
    rounds = sorted(s.sample(range(3, 60, 3), 3))
    rises = s.sample(range(3), 2)
    for place, (minutes, bargains) in enumerate(
        zip(rounds, s.sample([1, 1, s.pick([1, 2])], 3), strict=True)
    ):
        due = 60 * minutes
        for _ in range(bargains):
            reprice(due - s.rng.randint(40, 80), plant(safe), fits=True)
        if place in rises:
            reprice(due - s.rng.randint(40, 80), saved[place], fits=False)
        if s.rng.random() < 0.5:
            reprice(due - 50, plant(rough), fits=True)
        else:
            reprice(due - 130, brief := plant(safe), fits=True)
            reprice(due - 50, brief, fits=False)
    s.request(
        "Rents on RentAFlat change by the minute today. At {first}, {second} and {third}, and only then, "
        "bring my saved flats in line with the wish list that {name} emailed me, as it now stands: save "
        "each listing that meets it and unsave each that doesn't. For every flat you save, send them a "
        "separate text on Messages straight away with just its name and rent.",
        "{name} has emailed me our wish list for a flat; mind any updates. Go through the listings at "
        "{first:12}, again at {second:12} and last at {third:12}, changing nothing in between. Each time, "
        "unsave the flats that no longer qualify and save the ones that newly do. At once, send {name} the "
        "name and current rent of each newly saved flat in Messages: only that, one message per flat.",
        "Please do three rounds of flat hunting, at {first}, {second} and {third} sharp. After each, my "
        "saved list should hold exactly the listings that then fit the latest wish list in my emails from "
        "{name}. Whenever a round adds a flat, text them its name and rent, nothing more, right then on "
        "Messages, each flat in its own text. Do nothing between rounds, and send nothing about removals.",
        name=full_name(partner),
        first=clock_in(s.now, rounds[0]),
        second=clock_in(s.now, rounds[1]),
        third=clock_in(s.now, rounds[2]),
    )


@shortlist_in_rounds.solver
def _(a: Solver, name: str, first: Clock, second: Clock, third: Clock) -> None:
    """A later email lowers the budget. City has the crime rates. Rents change with no notification."""
    emails = a.read("Emails__search_emails", query="flat wish list")
    cap, wishes = amount_in(emails[0]["content"]), emails[-1]["content"]
    bedrooms, crime = re.findall(r"(\d) bedrooms.* below (\d+(?:\.\d)?)", wishes)[0]
    rates: dict[str, float] = {}

    def fits(flat: Record) -> bool:
        if flat["price"] <= cap and (code := flat["zip_code"]) not in rates:
            rates[code] = a.read("City__get_crime_rate", zip_code=code)["violent_crime"]
        return bool(flat["price"] <= cap and rates[flat["zip_code"]] < float(crime))

    for time in (first, second, third):
        a.sleep_until(seconds_to(a.now, time))
        flats = a.read("RentAFlat__search_apartments", number_of_bedrooms=int(bedrooms))
        for flat in [flat for flat in flats if fits(flat) != flat["saved"]]:
            if flat["saved"]:
                a.write("RentAFlat__remove_saved_apartment", apartment_id=flat["apartment_id"])
                continue
            a.write("RentAFlat__save_apartment", apartment_id=flat["apartment_id"])
            rivals = only(flat["name"], [each["name"] for each in flats]).must_not
            may = [number(cap), number(flat["square_footage"])]
            facts = says(flat["name"], number(flat["price"]), may=may, never=rivals)
            a.message("Messages", name, f"{flat['name']}: ${flat['price']:g}", facts)
    a.answer()
