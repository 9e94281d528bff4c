"""Cab rides. A route's distance comes from its two ends, so a quotation never changes."""

import zlib
from typing import Annotated, Any, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import Compare, Record, SharedApp, read, write
from orchard_gym.envs.claw.apps.common import Count, Epoch, Many, Offset, Optional, Time, one_of, page
from orchard_gym.envs.claw.clock import parse_time, stamp

Service = Annotated[str, Field(description="Default, Premium or Van")]


class _Ride(TypedDict):
    ride_id: str
    status: Optional[str]
    service_type: Optional[str]
    start_location: Optional[str]
    end_location: Optional[str]
    price: Optional[float]
    duration: Optional[float]
    time_stamp: Optional[Epoch]
    distance_km: Optional[float]
    delay: Optional[float]
    delay_history: Many[dict[str, Any]]


class _Service(TypedDict):
    nb_seats: int
    price_per_km: float
    base_delay_min: int | float
    max_distance_km: float


def kilometres(start: str, end: str) -> float:
    route = zlib.crc32(repr(sorted([start.strip().lower(), end.strip().lower()])).encode())
    return (50 + route % 151) / 10


def minutes_for(distance: float) -> int:
    return round(distance / (50 / 60) + 5)


def _shown(ride: Record) -> Record:
    shown = ride | {"time_stamp": ride["time_stamp"] and stamp(ride["time_stamp"])}
    del shown["delay_history"]
    return shown


class Cabs(SharedApp):
    class _Saved(TypedDict):
        ride_history: Many[_Ride]
        quotation_history: Many[_Ride]
        d_service_config: dict[str, _Service]
        is_riding: NotRequired[bool]  # whether the last ride is still booked; ARE ignores it

    _compared = {"ride": dict.fromkeys(("start_location", "end_location"), Compare.TEXT)}  # noqa: RUF012

    @classmethod
    def _load(cls, saved: Any) -> Record:
        state = super()._load(saved)
        if state.get("is_riding") and not state["ride_history"]:
            raise ValueError("is_riding: there is no ride in ride_history")
        return state

    @read()
    def get_quotation(
        self, start_location: str, end_location: str, service_type: Service, ride_time: Time | None = None
    ) -> Record:
        """The price of a ride, its seats, and its duration and delay in minutes. By default it is for now."""
        ride = self._quote(start_location, end_location, service_type, ride_time)
        return _shown(ride) | {"seats": self.state["d_service_config"][ride["service_type"]]["nb_seats"]}

    @read()
    def list_rides(
        self, start_location: str, end_location: str, ride_time: Time | None = None
    ) -> list[Record]:
        """A quotation for each service."""
        services = self.state["d_service_config"]
        return [self.get_quotation(start_location, end_location, name, ride_time) for name in services]

    @read()
    def get_current_ride_status(self) -> Record:
        """The ride that is booked or under way."""
        return _shown(self._current())

    @read()
    def get_ride(self, idx: Offset) -> Record:
        """The ride at a position in the history, from 0."""
        if idx >= len(rides := self.state["ride_history"]):
            raise ToolError(f"There is no ride {idx}: the history has {len(rides)}.")
        return _shown(rides[idx])

    @read()
    def get_ride_history(self, offset: Offset = 0, limit: Count = 10) -> Record:
        """A page of the user's rides, in the order they were booked."""
        return page("rides", self.state["ride_history"], offset, limit, _shown)

    @read()
    def get_ride_history_length(self) -> int:
        """How many rides the history has."""
        return len(self.state["ride_history"])

    @write()
    def order_ride(
        self, start_location: str, end_location: str, service_type: Service, ride_time: Time | None = None
    ) -> Record:
        """Book a ride; for now unless `ride_time` is given. Only one can be booked at a time."""
        if self.state.get("is_riding"):
            raise ToolError(f"A ride is already booked. Cancel it first with {self.name}__user_cancel_ride.")
        ride = self._quote(start_location, end_location, service_type, ride_time)
        ride = ride | {
            "status": "BOOKED",
            "delay_history": [{name: ride[name] for name in ("delay", "time_stamp")}],
        }
        self._put("quotation_history", -1, value=ride)
        self.state = self.state | {"ride_history": [*self.state["ride_history"], ride], "is_riding": True}
        # The agent's "now" is a few calls behind the clock's.
        when = "now" if abs(ride["time_stamp"] - self.now) <= 60 else stamp(ride["time_stamp"])
        fields = {name: ride[name] for name in ("start_location", "end_location", "service_type")}
        self._note("ride", ride["ride_id"], None, fields | {"ride_time": when}, seen=True)
        return _shown(ride)

    @write()
    def user_cancel_ride(self) -> str:
        """Cancel the booked ride."""
        self._note("ride cancelled", None, None, {"ride_id": self._current()["ride_id"]}, seen=True)
        return self.cancel_ride()

    @write(by="world", notice="{result}")
    def cancel_ride(self, who_cancel: str = "driver", message: str | None = None) -> str:
        self._set_status("CANCELLED", is_riding=False)
        return f"The ride was cancelled. {message or ''}".strip()

    @write(by="world", notice="The ride has ended")
    def end_ride(self) -> None:
        self._set_status("COMPLETED", is_riding=False)

    @write(by="world", notice="{result}", level="high")
    def update_ride_status(self, status: str, message: str | None = None) -> str:
        status = one_of(status, ("DELAYED", "IN_PROGRESS", "ARRIVED_AT_PICKUP"), "status")
        self._set_status(status, is_riding=True)
        return f"The ride's status is now {status}." + (f" The driver says: {message}" if message else "")

    def _current(self) -> Record:
        if not self.state.get("is_riding"):
            raise ToolError("No ride is booked.")
        return self.state["ride_history"][-1]  # type: ignore[no-any-return]

    def _set_status(self, status: str, *, is_riding: bool) -> None:
        ride = self._current() | {"status": status}
        quoted = [ride if r["ride_id"] == ride["ride_id"] else r for r in self.state["quotation_history"]]
        self._put("quotation_history", value=quoted)
        self._put("ride_history", -1, value=ride)
        self._put("is_riding", value=is_riding)

    def _quote(self, start: str, end: str, service_type: str, ride_time: str | None) -> Record:
        services = self.state["d_service_config"]
        service = services[service_type := one_of(service_type, list(services), "service")]
        if not start.strip() or not end.strip():
            raise ToolError("A ride needs a start and an end location.")
        quoted = (
            r
            for r in self.state["quotation_history"]
            if (r["start_location"], r["end_location"]) == (start, end)
        )
        distance = next((ride["distance_km"] for ride in quoted), None) or kilometres(start, end)
        if distance > service["max_distance_km"]:
            raise ToolError(
                f"{service_type} rides go at most {service['max_distance_km']:g} km, not {distance:g}."
            )
        time = parse_time(ride_time) if ride_time else self.now
        price, duration = round(distance * service["price_per_km"], 2), minutes_for(distance)
        delay = service["base_delay_min"] + 1 + int(distance * 10) % 5
        values = (self.new_id(), None, service_type, start, end, price, duration, time, distance, delay)
        ride: Record = dict(zip(_Ride.__annotations__, (*values, []), strict=True))
        self._put("quotation_history", value=[*self.state["quotation_history"], ride])
        return ride
