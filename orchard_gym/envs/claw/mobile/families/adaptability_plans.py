"""Plans that change after they are made: by the user, a driver or colleagues."""

from typing import Any

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.mobile.families.adaptability_kit import (
    DRIVER_EXCUSES,
    TOGETHER,
    free_day,
    latest_text,
    noise,
    replace_event,
    text_arrives,
)
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, need
from orchard_gym.envs.claw.mobile.values import Clock, Day, time_in

_ERRANDS = (
    *("Defrost the freezer", "Collect the dry cleaning", "Ring the vet", "Post the parcel"),
    *("Read the gas meter", "Charge the camera", "Feed the starter", "Return the drill"),
    *("Buy stamps", "Descale the kettle", "Print the tickets", "Pump up the tyres"),
)


@family("adaptability", "easy", "Reminders", "Todo")
def reminder_second_thoughts(s: Stage) -> None:
    first, second, chore = s.sample(_ERRANDS, 3)
    day = s.today.plus(s.rng.randint(1, 12))
    one, two, time = (Clock(hour, s.pick([0, 15, 30, 45])) for hour in s.sample(range(8, 21), 3))
    s.request(
        'Set two reminders for {day}: "{first}" at {one} and "{second}" at {two}. Tell me when they are in.',
        'On {day:us} I need a reminder called "{first}" at {one:12}, and one called "{second}" at {two:12}. '
        "Confirm once both are set.",
        'Add the reminders "{first}" ({one}) and "{second}" ({two}), both on {day}, then let me know.',
        first=first,
        second=second,
        day=day,
        one=one,
        two=two,
    )
    s.next_turn()
    title = s.pick([first, second])
    match s.rng.randrange(6):
        case 0:
            s.request(
                'Actually, "{change}" should be at {time} instead, on the same day.',
                'Change of plan: move "{change}" to {time:12} that day.',
                change=title,
                time=time,
            )
        case 1:
            s.request(
                'On second thoughts, make "{change}" {minutes} minutes later.',
                '"{change}" is too early. Move it so that it goes off {minutes} minutes later.',
                change=title,
                minutes=s.pick([20, 30, 45, 90]),
            )
        case 2:
            s.request(
                'I won\'t get to "{change}" that day. Move it to {day}, same time.',
                'Sorry, "{change}" belongs on {day:us} instead. The time is right.',
                change=title,
                day=day.plus(s.rng.randint(1, 6)),
            )
        case 3:
            s.request(
                'I no longer need "{drop}". Delete that reminder.',
                'Remove "{drop}" again, please; it has been taken care of.',
                drop=title,
            )
        case 4:
            s.request(
                'I mixed them up. Swap the times of "{swap}" and "{other}".',
                '"{swap}" should have the time of "{other}", and the other way round. Please fix that.',
                swap=first,
                other=second,
            )
        case _:
            s.request(
                'I thought about moving "{keep}" to {time}, but no, leave it where it is.',
                'Someone suggested {time:12} for "{keep}". I prefer what we have, so keep it.',
                keep=title,
                time=time,
            )
    if s.rng.random() < 0.4:
        s.later(TOGETHER, "Todo__add_card", title=chore)


@reminder_second_thoughts.solver
def _(a: Solver, first: str, second: str, day: Day, one: Clock, two: Clock) -> None:
    """A reminder is moved by deleting it and adding it anew."""
    times = {first: one, second: two}
    ids = {t: a.write("Reminders__add_reminder", title=t, due_datetime=day.at(times[t])) for t in times}
    told = a.answer()
    moves = {first: day.at(two), second: day.at(one)} if "swap" in told else {}
    if title := told.get("change"):
        moves[title] = told.get("day", day).at(told.get("time", times[title].plus(told.get("minutes", 0))))
    if "drop" in told:
        a.write("Reminders__delete_reminder", reminder_id=ids[told["drop"]])
    for title, due in moves.items():
        a.write("Reminders__delete_reminder", reminder_id=ids[title])
        a.write("Reminders__add_reminder", title=title, due_datetime=due)
    a.answer()


@family("adaptability", "easy", "Cabs", "Messages")
def cab_plan_b(s: Stage) -> None:
    friend, other = s.sample(s.people, 2)
    start, end = s.sample(s.universe.places, 2)
    service, fallback = s.sample(["Default", "Premium", "Van"], 2)
    time = Clock(s.rng.randint(9, 20), s.pick([0, 15, 30, 45]))
    s.request(
        "Book a {service} cab from {start} to {end} for {day} at {time}, and tell me when it's booked. If "
        "the driver cancels later, book the same trip as {fallback}. If {name} texts me another pick-up "
        "time, rebook the {service} for then. Don't send any texts.",
        "I need a {service} ride on {day:us} at {time:12}. Pick-up: {start}. Drop-off: {end}. Confirm it to "
        "me. Should {name} ask on Messages for a different time, move the booking to it, with no reply; "
        "should the driver drop out, get a {fallback} for the same trip and time.",
        "Order a cab ({service}) for {day}, {time}, from {start} to {end}, and report back. Afterwards: a "
        "cancellation by the driver means rebooking it as {fallback}, and a new pick-up time from {name} "
        "means the same cab at that time instead. Texts need no answer.",
        service=service,
        fallback=fallback,
        start=start,
        end=end,
        day=s.today.plus(s.rng.randint(1, 9)),
        time=time,
        name=full_name(friend),
    )
    s.next_turn()
    new = time.plus(s.pick([-60, -45, -30, 20, 30, 45, 75]))
    branch = s.pick(["driver", "driver", "time", "time", "nothing"])
    if branch == "driver":
        s.later(TOGETHER, "Cabs__cancel_ride", message=s.pick(DRIVER_EXCUSES))
    elif branch == "time":
        wordings = [
            f"Could the cab pick us up at {new} instead?",
            f"{time:12} is awkward for the cab. Please make it {new:12}.",
            f"Same day, but let's have the pick-up at {new:12}.",
        ]
        text_arrives(s, friend, s.pick(wordings))
    else:
        wordings = [f"The cab at {time:12} suits me.", f"Pick-up at {time} still works for me."]
        text_arrives(s, friend, s.pick(wordings))
    if s.rng.random() < 0.5:
        text_arrives(s, other, f"My own cab tomorrow is now at {new.plus(100)}. Busy week!")


@cab_plan_b.solver
def _(a: Solver, service: str, fallback: str, start: str, end: str, day: Day, time: Clock, name: str) -> None:
    """Only one ride can be booked at a time, so moving it means cancelling it first."""
    a.ride(start, end, service, day.at(time))
    a.answer()
    for news in a.listen():
        if news.app == "Cabs":
            a.ride(start, end, fallback, day.at(time))
        elif (text := latest_text(a, news))["sender"] == name and (new := time_in(text["content"])) != time:
            a.write("Cabs__user_cancel_ride")
            a.ride(start, end, service, day.at(new), ordered=True)
    a.answer()


@family("adaptability", "medium", "Calendar", "Contacts", "Messages", "Emails")
def displaced_focus_time(s: Stage) -> None:
    day, people = free_day(s), s.sample(s.people, 3)
    host = full_name(people[0])
    minutes = s.pick([45, 60, 90])
    start, *slots = (Clock(hour, s.pick([0, 15])) for hour in s.sample([8, 11, 14, 17], 3))
    names = s.sample(["Supplier call", "Hiring sync", "Audit prep", "Pricing chat", "Launch rehearsal"], 4)
    meetings = [
        s.add_event(title, day, slot, 90, attendees=[host], tag="Work")
        for title, slot in zip(names, slots, strict=False)
    ]
    s.request(
        'Block {minutes} minutes for "{title}" on {day} at {start}, just for me, and tell me. After that, '
        "whenever someone adds an event that overlaps it, move it to begin when their event ends. And if "
        '"{meeting}" gets deleted, move my block to the time that was to start. Report each time.',
        'Add "{title}" to my calendar on {day:us} at {start:12}: {minutes} minutes, no attendees. '
        'Confirm, then keep it up to date and me posted: if that day\'s "{meeting}" is called off, my '
        "block takes over that start time; if a new event clashes with my block, the block starts right "
        "at the end of the new event.",
        'I want {minutes} minutes alone on {day} from {start}, in the calendar as "{title}". Let me know '
        "when it's in, and again after any news. Two standing rules, neither changing its length: if "
        'anyone books over it, shift it to the moment their booking finishes; if "{meeting}" is removed, '
        "shift it to that meeting's start.",
        title=s.pick(["Deep work", "Writing time", "Tax paperwork", "Reading hour", "Slide polishing"]),
        minutes=minutes,
        day=day,
        start=start,
        meeting=names[0],
    )
    busy = {e["title"]: (slot, slot.plus(90)) for e, slot in zip(meetings, slots, strict=True)}
    branches = s.sample(["clash", "clash", "beside", "freed", "other"], 2)
    for branch, person, title in zip(branches, people[1:], names[2:], strict=True):
        s.next_turn()
        noise(s, "Emails", "Messages", involved=people)
        if branch in ("clash", "beside"):
            begin = start.plus(s.pick([-15, 0, 15, 30] if branch == "clash" else [-60, minutes + 15]))
            end = begin.plus(s.pick([30, 45]))
            times: Record = {"start_datetime": day.at(begin), "end_datetime": day.at(end)}
            tool = "Calendar__add_calendar_event_by_attendee"
            s.later(TOGETHER, tool, who_add=full_name(person), title=title, **times)
            busy[title] = begin, end
            start = end if branch == "clash" else start
        else:
            gone = meetings[branch == "other"]
            tool = "Calendar__delete_calendar_event_by_attendee"
            s.later(TOGETHER, tool, event_id=gone["event_id"], who_delete=host)
            freed = busy.pop(gone["title"])[0]
            start = start if branch == "other" else freed
        need(all(end <= start or start.plus(minutes) <= begin for begin, end in busy.values()))


@displaced_focus_time.solver
def _(a: Solver, title: str, minutes: int, day: Day, start: Clock, meeting: str) -> None:
    """Note the meeting's time before it can be deleted. An event that is merely near is no clash."""

    def block(begin: Clock) -> dict[str, Any]:
        return {"title": title, "start_datetime": day.at(begin), "end_datetime": day.at(begin.plus(minutes))}

    watched = next(event for event in a.events_on(day) if event["title"] == meeting)
    event_id = a.write("Calendar__add_calendar_event", **block(start))
    a.answer()
    for _ in range(2):
        for news in a.listen():
            if news.id == watched["event_id"]:
                start = Clock.of(watched["start_datetime"])
                event_id = replace_event(a, event_id, **block(start))
            elif "added an event" in news.text:
                new = a.read("Calendar__get_calendar_event", event_id=news.id)
                end = Clock.of(new["end_datetime"])
                if start < end and Clock.of(new["start_datetime"]) < start.plus(minutes):
                    start = end
                    event_id = replace_event(a, event_id, **block(start))
        a.answer()
