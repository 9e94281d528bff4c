"""Flats to rent, and the crime rates of their districts."""

from orchard_gym.envs.claw.mobile.universe.dice import Dice, Record
from orchard_gym.envs.claw.mobile.universe.sizes import Counts
from orchard_gym.envs.claw.mobile.universe.words import GOODS

_BUILDINGS = [f"{name} {kind}" for name in GOODS["buildings"] for kind in GOODS["building_kinds"]]


def housing(dice: Dice, counts: Counts, city: str) -> tuple[Record, Record]:
    """The states of `RentAFlat` and `City`."""
    first_zip = dice.randrange(100, 990) * 100
    zips = [str(first_zip + offset) for offset in sorted(dice.sample(range(100), counts.zips))]
    districts = dice.deck(list(zip(zips, dice.sample(GOODS["districts"], counts.zips), strict=True)))
    saved = dice.sample(range(counts.flats), 4 + counts.flats // 20)
    flats: dict[str, Record] = {}
    prices: set[int] = set()
    for index, name in enumerate(dice.sample(_BUILDINGS, counts.flats)):
        (zip_code, district), bedrooms, key = next(districts), dice.pick((1, 1, 2, 2, 3, 4)), dice.new_id()
        area = 220 + 260 * bedrooms + dice.randrange(250)
        price = round(area * dice.uniform(1.5, 2.5) / 5) * 5
        while price in prices:
            price += 5
        prices.add(price)
        flats[key] = {
            "apartment_id": key,
            "name": name,
            "location": f"{district}, {city}",
            "zip_code": zip_code,
            "price": float(price),
            "bedrooms": bedrooms,
            "bathrooms": dice.randint(1, min(bedrooms, 3)),
            "property_type": dice.pick(GOODS["property_types"]),
            "square_footage": area,
            "furnished_status": dice.pick(("Furnished", "Unfurnished")),
            "floor_level": dice.pick(GOODS["floors"]),
            "pet_policy": dice.pick(("Pets allowed", "No pets", "Cats only")),
            "lease_term": dice.pick(GOODS["lease_terms"]),
            "amenities": dice.sample(GOODS["amenities"], dice.randint(1, 5)),
            "saved": index in saved,
        }
    violent, theft = dice.sample(range(5, 95), counts.zips), dice.sample(range(100, 480), counts.zips)
    crime = {
        zip_code: {"violent_crime": violent[index] / 10, "property_crime": theft[index] / 10}
        for index, zip_code in enumerate(zips)
    }
    listings = {
        "saved_apartments": [key for key, flat in flats.items() if flat["saved"]],
        "apartments": flats,
    }
    return listings, {"api_call_limit": 100, "crime_data": crime}
