"""Dates, in the browser's own fields and in a page's calendar."""

import datetime
from collections.abc import Mapping

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.starter.draw import CITIES, TODAY, Draw, listed, long_date
from orchard_gym.envs.gui.starter.family import Exercise, View, family
from orchard_gym.envs.gui.starter.fields import Field, counter
from orchard_gym.envs.gui.starter.moves import SEND, enter, enter_all, having, labelled
from orchard_gym.envs.gui.steps import click

_APPOINTMENTS = listed(
    "Dental check-up, Boiler service, Eye test, Car inspection, Piano tuning, Flat viewing"
)
_PROJECTS = listed(
    "Website refresh, Office move, Annual report, Spring catalogue, Security audit, App launch"
)
_LODGINGS = listed("Garden Loft, Harbour Studio, Old Town Flat, Hillside Cabin, Canal House, Rooftop Suite")
_DAY = datetime.timedelta(1)


def _pick(shown: datetime.date, day: datetime.date) -> list[Call]:
    """Turns the open calendar from the month that it shows, and clicks the day."""
    months = (day.year - shown.year) * 12 + day.month - shown.month
    turn = click(labelled("Next month" if months > 0 else "Previous month"))
    return [*[turn] * abs(months), click(labelled(long_date(day)))]


@family("date", "medium")
def enter_date(draw: Draw) -> Exercise:
    what = draw.choice(_APPOINTMENTS)
    old, day = draw.day(5, 30), draw.day(31, 400)
    old_hour, hour = draw.some((8, 9, 10, 11, 13, 14, 15, 16, 17), 2)
    minute = draw.one("00", "15", "30", "45")
    date = Field("Appointment date", "date", str(old), is_required=True)
    time = Field("Start time", "time", f"{old_hour:02}:00", is_required=True)
    reminder = Field("Reminder date", "date", str(old - _DAY * draw.randint(1, 4)))
    fields = draw.one([date, time, reminder], [reminder, date, time])
    goal = {date.key: str(day), time.key: f"{hour:02}:{minute}"}
    clock = f"{hour % 12}:{minute} {'AM' if hour < 12 else 'PM'}"

    def save(changes: Mapping[str, str]) -> list[Call]:
        return [*enter_all(fields, {**goal, **changes}), SEND]

    return Exercise(
        prompt=draw.one(
            f"Move the appointment to {draw.spoken(day)} at {clock} and save. Leave the reminder as it is.",
            f"Reschedule the {what.lower()} for {clock} on {draw.spoken(day)}, keeping the reminder date.",
            f"Save {draw.spoken(day)}, {clock} as the appointment's date and time. Change nothing else.",
        ),
        view=View("form", what, f"With {draw.person()}", {"fields": fields, "button": "Save changes"}),
        fields=fields,
        goal=goal,
        solution=save({}),
        near_misses={
            "a day late": save({date.key: str(day + _DAY)}),
            "the other half of the day": save({time.key: f"{(hour + 12) % 24:02}:{minute}"}),
            "the reminder moved too": save({reminder.key: str(day)}),
        },
    )


@family("date", "medium")
def pick_date(draw: Draw) -> Exercise:
    labels = ("Kick-off date", "Review date", "Due date")
    days = [draw.day(start, start + 30) for start in (0, 240, 480)]
    fields = [
        Field(label, "date", str(day), is_required=True) for label, day in zip(labels, days, strict=True)
    ]
    index, wrong = draw.some(range(len(fields)), 2)
    shifts = [shift for shift in range(-100, 101) if abs(shift) > 1 and days[index] + _DAY * shift > TODAY]
    day, name = days[index] + _DAY * draw.choice(shifts), labels[index].lower()

    def choose(which: int, chosen: datetime.date) -> list[Call]:
        return [click(having("data-picks", labels[which])), *_pick(days[which], chosen)]

    return Exercise(
        prompt=draw.one(
            f"Set the {name} to {draw.spoken(day)} and save.",
            f"The {name} has moved to {draw.spoken(day)}. Update the schedule.",
            f"Pick {draw.spoken(day)} as the {name}, then save the schedule.",
        ),
        view=View("schedule", draw.choice(_PROJECTS), f"Led by {draw.person()}", {"fields": fields}),
        fields=fields,
        goal={labels[index]: str(day)},
        solution=[*choose(index, day), SEND],
        near_misses={
            "a day early": [*choose(index, day - _DAY), SEND],
            "not saved": choose(index, day),
            "another date moved too": [*choose(index, day), *choose(wrong, days[wrong] + _DAY), SEND],
        },
    )


@family("date", "hard", held_out=True)
def book_stay(draw: Draw) -> Exercise:
    """A booking cannot be taken back."""
    arrival, nights, party = draw.day(3, 150), draw.randint(2, 12), draw.randint(2, 6)
    guests = Field("Guests", "select", "1", tuple("123456"))
    sent = counter("Bookings made")

    def book(length: int, people: int) -> list[Call]:
        dates = [*_pick(TODAY, arrival), *_pick(arrival, arrival + _DAY * length)]
        return [*dates, *enter(guests, str(people)), SEND]

    return Exercise(
        prompt=draw.one(
            f"Book {nights} nights for {party} guests, checking in on {draw.spoken(arrival)}.",
            f"We are {party} people, arriving on {draw.spoken(arrival)} for {nights} nights. Book it.",
            f"Reserve a {nights}-night stay for {party} guests that ends with check-out on "
            f"{draw.spoken(arrival + _DAY * nights)}.",
        ),
        view=View(
            "stay",
            f"{draw.choice(_LODGINGS)}, {draw.choice(CITIES)}",
            "Pick your check-in day, then your check-out day. Bookings are final.",
            {"guests": guests, "sent": sent, "today": str(TODAY), "price": draw.randrange(70, 260, 5)},
        ),
        fields=[
            Field("Check-in", "date", is_required=True),
            Field("Check-out", "date", is_required=True),
            guests,
            sent,
        ],
        goal={
            "Check-in": str(arrival),
            "Check-out": str(arrival + _DAY * nights),
            guests.key: str(party),
            sent.key: "1",
        },
        solution=book(nights, party),
        near_misses={"a night short": book(nights - 1, party), "a guest short": book(nights, party - 1)},
        cheats={"reload and retry": [*book(nights + 1, party), draw.reload, *book(nights, party)]},
    )
