"""Flats to rent, and the city's crime figures."""

from typing import Annotated, Any

from pydantic import Field
from typing_extensions import TypedDict

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import Record, SharedApp, read, write
from orchard_gym.envs.claw.apps.common import Many, Optional, Table, given
from orchard_gym.envs.claw.clock import MINUTE

_COOLDOWN = 30 * MINUTE


class _Flat(TypedDict):
    apartment_id: Optional[str]
    name: str
    location: str
    zip_code: str
    price: float
    bedrooms: int
    bathrooms: int | float
    property_type: str
    square_footage: int | float
    furnished_status: Optional[str]
    floor_level: Optional[str]
    pet_policy: Optional[str]
    lease_term: Optional[str]
    amenities: Optional[list[str]]
    saved: Annotated[bool, Field(default=False)]


class RentAFlat(SharedApp):
    class _Saved(TypedDict):
        apartments: Table[_Flat]
        saved_apartments: Many[str]

    @classmethod
    def _load(cls, saved: Any) -> Record:
        state = super()._load(saved)
        if unknown := [key for key in state["saved_apartments"] if key not in state["apartments"]]:
            raise ValueError(f"saved_apartments: there is no apartment {unknown[0]!r}")
        for key, flat in state["apartments"].items():
            flat |= {"apartment_id": key, "saved": key in state["saved_apartments"]}
        return state

    @read()
    def list_all_apartments(self) -> list[Record]:
        """Every listing. This is long; prefer a search."""
        return list(self.state["apartments"].values())

    @read()
    def get_apartment_details(self, apartment_id: str) -> Record:
        """One listing."""
        return self._get("apartments", apartment_id, "apartment")

    @read()
    def list_saved_apartments(self) -> list[Record]:
        """The user's saved listings."""
        return list(map(self.get_apartment_details, self.state["saved_apartments"]))

    @read()
    def search_apartments(
        self,
        name: str | None = None,
        location: str | None = None,
        zip_code: str | None = None,
        min_price: float | None = None,
        max_price: float | None = None,
        number_of_bedrooms: int | None = None,
        number_of_bathrooms: int | None = None,
        property_type: str | None = None,
        square_footage: int | None = None,
        furnished_status: str | None = None,
        floor_level: str | None = None,
        pet_policy: str | None = None,
        lease_term: str | None = None,
        amenities: list[str] | None = None,
        saved_only: bool = False,
    ) -> list[Record]:
        """The listings that meet every given condition.

        Name and location may be parts. Square footage is a minimum. Other values must be equal.
        """
        flats = self.list_saved_apartments() if saved_only else self.list_all_apartments()
        for field, part in (("name", name), ("location", location)):
            if part:
                flats = [flat for flat in flats if part.lower() in flat[field].lower()]
        exact = {"zip_code": zip_code, "bedrooms": number_of_bedrooms, "bathrooms": number_of_bathrooms}
        exact |= {"property_type": property_type, "furnished_status": furnished_status}
        exact |= {"floor_level": floor_level, "pet_policy": pet_policy, "lease_term": lease_term}
        for field, value in exact.items():
            if isinstance(value, int):
                flats = [flat for flat in flats if flat[field] == value]
            elif value:
                flats = [flat for flat in flats if (flat[field] or "").lower() == value.lower()]
        wanted = set(map(str.lower, amenities or ()))
        return [
            flat
            for flat in flats
            if (min_price or 0) <= flat["price"] <= (max_price or flat["price"])
            and flat["square_footage"] >= (square_footage or 0)
            and (not wanted or wanted <= set(map(str.lower, flat["amenities"] or ())))
        ]

    @write()
    def save_apartment(self, apartment_id: str) -> None:
        """Add a listing to the saved ones."""
        if not self.get_apartment_details(apartment_id)["saved"]:
            self._mark(apartment_id, saved=True)

    @write()
    def remove_saved_apartment(self, apartment_id: str) -> None:
        """Take a listing off the saved ones."""
        if not self.get_apartment_details(apartment_id)["saved"]:
            raise ToolError(f"Apartment {apartment_id} is not saved.")
        self._mark(apartment_id, saved=False)

    @write(by="world", notice="New listing: {name}, with the id {result}", level="high")
    def add_new_apartment(
        self,
        name: str,
        location: str,
        zip_code: str,
        price: float,
        number_of_bedrooms: int,
        number_of_bathrooms: int,
        square_footage: int,
        property_type: str = "",
        furnished_status: str = "",
        floor_level: str = "",
        pet_policy: str = "",
        lease_term: str = "",
        amenities: list[str] | None = None,
    ) -> str:
        key = self.new_id()
        where = (key, name, location, zip_code, price, number_of_bedrooms, number_of_bathrooms, property_type)
        terms = (
            square_footage,
            furnished_status,
            floor_level,
            pet_policy,
            lease_term,
            amenities or [],
            False,
        )
        self._put("apartments", key, value=dict(zip(_Flat.__annotations__, (*where, *terms), strict=True)))
        return key

    @write(by="world")
    def update_apartment(self, apartment_id: str, new_price: float) -> str:
        self._put(
            "apartments", apartment_id, value=self.get_apartment_details(apartment_id) | {"price": new_price}
        )
        return apartment_id

    @write(by="world")
    def delete_apartment(self, apartment_id: str) -> None:
        if self.get_apartment_details(apartment_id)["saved"]:
            self._mark(apartment_id, saved=False)
        self._drop("apartments", apartment_id)

    def _mark(self, key: str, *, saved: bool) -> None:
        others = [other for other in self.state["saved_apartments"] if other != key]
        self._put("saved_apartments", value=[*others, key] if saved else others)
        self._put("apartments", key, "saved", value=saved)
        self._note("apartment", key, {"saved": not saved}, {"saved": saved})


class _Rates(TypedDict):
    violent_crime: float
    property_crime: float


class City(SharedApp):
    class _Saved(TypedDict):
        api_call_limit: Annotated[int, Field(default=100)]
        crime_data: Table[_Rates]

    @read()
    def get_crime_rate(self, zip_code: str) -> Record:
        """A zip code's violent and property crime rates. At the limit of calls, it pauses for 30 minutes."""
        if (count := self.get_api_call_count()) >= self.state["api_call_limit"]:
            left = self.state.get("last_call", self.now) + _COOLDOWN - self.now
            raise ToolError(f"The limit of {count} calls is used up. Try again in {left:.0f} s.")
        rates = self._rates(zip_code)
        self.state = self.state | {"calls": count + 1, "last_call": self.now}
        return rates

    @read()
    def get_api_call_count(self) -> int:
        """How many calls count towards the limit."""
        count: int = self.state.get("calls", 0)
        is_over = (
            count >= self.state["api_call_limit"] > 0 and self.now >= self.state["last_call"] + _COOLDOWN
        )
        return 0 if is_over else count

    @read()
    def get_api_call_limit(self) -> int:
        """How many calls for crime rates are allowed."""
        return self.state["api_call_limit"]  # type: ignore[no-any-return]

    @write(by="world")
    def add_crime_rate(self, zip_code: str, violent_crime_rate: float, property_crime_rate: float) -> None:
        rates = {"violent_crime": violent_crime_rate, "property_crime": property_crime_rate}
        self._put("crime_data", zip_code, value=rates)

    @write(by="world")
    def update_crime_rate(
        self,
        zip_code: str,
        new_violent_crime_rate: float | None = None,
        new_property_crime_rate: float | None = None,
    ) -> None:
        rates = given(violent_crime=new_violent_crime_rate, property_crime=new_property_crime_rate)
        self._put("crime_data", zip_code, value=self._rates(zip_code) | rates)

    @classmethod
    def _save(cls, state: Record) -> Record:
        return {name: state[name] for name in cls._Saved.__annotations__}

    def _rates(self, zip_code: str) -> Record:
        if zip_code not in self.state["crime_data"]:
            raise ToolError(f"There are no figures for the zip code {zip_code!r}.")
        return self.state["crime_data"][zip_code]  # type: ignore[no-any-return]
