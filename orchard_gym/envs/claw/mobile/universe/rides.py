"""Cab rides from the user's home to past events."""

from orchard_gym.envs.claw.apps.cabs import kilometres, minutes_for
from orchard_gym.envs.claw.clock import MINUTE
from orchard_gym.envs.claw.mobile.universe.dice import Dice, Record
from orchard_gym.envs.claw.mobile.universe.schedule import Event

_SERVICES: dict[str, Record] = {
    "Default": {"nb_seats": 4, "price_per_km": 1.0, "base_delay_min": 5, "max_distance_km": 25},
    "Premium": {"nb_seats": 4, "price_per_km": 2.0, "base_delay_min": 3, "max_distance_km": 25},
    "Van": {"nb_seats": 6, "price_per_km": 1.5, "base_delay_min": 7, "max_distance_km": 25},
}


def cabs(dice: Dice, count: int, home: str, events: list[Event]) -> Record:
    # The first event of a day is the one that the user leaves home for.
    firsts = {event.words["day"]: event for event in reversed(events) if event.end < dice.now}
    chosen = dice.sample(list(firsts.values()), count)
    rides = [_ride(dice, home, event, cancelled=index % 6 == 0) for index, event in enumerate(chosen)]
    return {
        "ride_history": sorted(rides, key=lambda ride: ride["time_stamp"]),
        "quotation_history": [],
        "d_service_config": {name: dict(service) for name, service in _SERVICES.items()},
    }


def _ride(dice: Dice, home: str, event: Event, *, cancelled: bool) -> Record:
    service, venue = dice.pick(("Default", "Default", "Premium", "Van")), event.record["location"]
    distance = kilometres(home, venue)
    duration = minutes_for(distance)
    delay = _SERVICES[service]["base_delay_min"] + dice.randint(1, 5)
    return {
        "ride_id": dice.new_id(),
        "status": "CANCELLED" if cancelled else "COMPLETED",
        "service_type": service,
        "start_location": home,
        "end_location": venue,
        "price": round(distance * _SERVICES[service]["price_per_km"], 2),
        "duration": float(duration),
        "time_stamp": event.start - (duration + delay + dice.randint(3, 15)) * MINUTE,
        "distance_km": distance,
        "delay": float(delay),
        "delay_history": [],
    }
