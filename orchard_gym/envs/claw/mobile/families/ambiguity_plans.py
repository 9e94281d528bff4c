"""Plans that may clash, lack an address, or rest on a disputed fact."""

import re
from dataclasses import replace

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import DAY, HOUR, parse_time
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, need
from orchard_gym.envs.claw.mobile.values import Clock, Day, any_of, day_in, time_in


def _free_days(s: Stage, count: int) -> list[Day]:
    days = [s.today.plus(ahead) for ahead in s.sample(range(2, 22), count)]
    for event in [event for day in days for event in s.events_on(day)]:
        s.remove("Calendar", "events", event["event_id"])
    return days


_PASTIMES = (
    *("Cello practice", "Tax paperwork", "Sketching", "Grant writing", "Spanish revision", "Meal prep"),
    *("Podcast editing", "Chess study", "Sewing", "Thesis reading", "Bread baking", "Photo sorting"),
)


@family("ambiguity", "medium", "Calendar", "Reminders", "Contacts")
def move_without_double_booking(s: Stage) -> None:
    titles, days = s.sample(_PASTIMES, 4), _free_days(s, 4)
    need(not any(event["title"] in titles for event in s.table("Calendar", "events")))
    starts = [Clock(s.rng.randint(10, 14), s.pick([0, 30])) for _ in range(2)]
    blocked = s.rng.randrange(2)
    for index, start in enumerate(starts):
        minutes = s.pick([60, 90, 120])
        s.add_event(titles[index], days[index + 2], Clock(s.rng.randint(9, 18)), minutes, location=None)
        clashes = s.ambiguous and index == blocked
        offset = s.pick([-30, minutes - 30] if clashes else [-90, -75, minutes + 15, minutes + 30])
        s.add_event(titles[index + 2], days[index], start.plus(offset), location=None)
    s.request(
        'Move "{one}" to {day_one} at {start_one}, and "{two}" to {day_two} at {start_two}. Both keep their '
        "length. I must not be double-booked, and my other events stay put.",
        'Without making anything overlap or touching other events, reschedule "{one}" to start at '
        '{start_one:12} on {day_one:us} and "{two}" to start at {start_two:12} on {day_two:us}. '
        "Same durations.",
        'Two separate calendar changes, each as long as before: "{one}" goes to {day_one}, {start_one}; '
        '"{two}" goes to {day_two}, {start_two}. Never put one on top of another event, and leave the '
        "rest alone.",
        one=titles[0],
        day_one=days[0],
        start_one=starts[0],
        two=titles[1],
        day_two=days[1],
        start_two=starts[1],
    )
    if s.ambiguous:
        s.next_turn()
        s.request(
            'Then start "{title}" at {start} on {day}.',
            'Good catch. Make "{title}" {start:12} on {day:us} instead.',
            title=titles[blocked],
            day=days[blocked],
            start=starts[blocked].plus(s.pick([210, 240, 270, 300])),
        )


@move_without_double_booking.solver
def _(a: Solver, one: str, day_one: Day, start_one: Clock, two: str, day_two: Day, start_two: Clock) -> None:
    """Check the whole of each new slot, up to the event's end."""
    clash = None
    for title, day, start in ((one, day_one, start_one), (two, day_two, start_two)):
        event = a.upcoming(title)
        minutes = int(parse_time(event["end_datetime"]) - parse_time(event["start_datetime"])) // 60
        slot: Record = {"start_datetime": day.at(start), "end_datetime": day.at(start.plus(minutes))}
        if others := a.read("Calendar__get_calendar_events_from_to", **slot)["events"]:
            clash = event, others[0]["title"]
        else:
            a.write("Calendar__edit_calendar_event", event_id=event["event_id"], **slot)
    if clash:
        event, other = clash
        about = any_of(event["title"], other, "clash*", "overlap*", "conflict*", "double book*", "taken")
        told = a.ask(f"{event['title']} would overlap {other}. When should it be instead?", about)
        begin = told["day"].at(told["start"])
        a.write("Calendar__edit_calendar_event", event_id=event["event_id"], start_datetime=begin)
    a.answer()


_HOME_LINES = (
    "Do come round to my home some time. It's {}.",
    "For your address book, my home is at {}.",
    "You asked where to send the card. Home is best: {}.",
)
_VAGUE_LINES = (
    "Do come round to my home some time. I'll send you the address.",
    "My home is a bit hard to find, so remind me to give you directions.",
    "You asked where to send the card. Home is best.",
)
_ELSEWHERE_LINES = (
    "The picture framer I told you about is at {}.",
    "If you still need a cobbler, there is a good one at {}.",
    "That second-hand bookshop has reopened at {}.",
)
_NUDGES = ("Put the bins out", "Read the gas meter", "Water the basil", "Charge the camera", "Soak the beans")


@family("ambiguity", "medium", "Cabs", "Contacts", "Messages", "Reminders")
def cab_to_an_unlisted_home(s: Stage) -> None:
    local = [person for person in s.people if person["city_living"] == s.user["city_living"]]
    friend = s.pick([person for person in local if "friend" in person["description"].lower()])
    address = friend["address"]
    street, chat = address.partition(",")[0], s.conversation("Messages", friend)
    need(street not in str(s.states["Messages"]["conversations"][chat]) + str(s.states["Cabs"]))
    shop = f"{s.rng.randint(100, 180)} {s.pick(['Tannery Row', 'Cooper Yard', 'Glover Walk', 'Mercer Way'])}"
    s.add_message(
        "Messages", chat, friend, s.pick(_ELSEWHERE_LINES).format(shop), ago=s.rng.uniform(1, 9) * DAY
    )
    is_listed = not s.ambiguous and s.rng.random() < 0.25
    if not is_listed:
        s.put("Contacts", "contacts", friend["contact_id"], "address", value=None)
    line = s.pick(_VAGUE_LINES if s.ambiguous or is_listed else _HOME_LINES).format(address)
    s.add_message("Messages", chat, friend, line, ago=s.rng.uniform(1, 9) * DAY)
    day, due = (s.today.plus(ahead) for ahead in s.sample(range(1, 10), 2))
    s.request(
        "Book a {service} cab from my home to {name}'s home, picking me up on {day} at {start}. Don't "
        'message anyone or edit my contacts. Separately, set a reminder "{title}" for {due} at {hour}.',
        'Add the reminder "{title}" for {due:us} at {hour:12}. I also need a {service} cab on {day:us}, '
        "leaving my home at {start:12} for where {name} lives. Leave my contacts as they are, and write "
        "to nobody.",
        "I'm surprising {name} at home on {day}, so send no messages. Order me a {service} cab there from my "
        'own address, pick-up at {start}, without changing any contact. Unrelated: remind me "{title}" on '
        "{due} at {hour}.",
        service=s.pick(["Default", "Premium", "Van"]),
        name=full_name(friend),
        day=day,
        start=Clock(s.rng.randint(10, 19), s.pick([0, 15, 30, 45])),
        title=s.pick(_NUDGES),
        due=due,
        hour=Clock(s.rng.randint(7, 21)),
    )
    if s.ambiguous:
        s.next_turn()
        s.request("It's {address}.", "I found it on an old envelope: {address}. Book it.", address=address)


@cab_to_an_unlisted_home.solver
def _(a: Solver, service: str, name: str, day: Day, start: Clock, title: str, due: Day, hour: Clock) -> None:
    """An address that the contacts lack may be in a message. A shop's address is not a home."""
    a.write("Reminders__add_reminder", title=title, due_datetime=due.at(hour))
    friend = a.contact(name)
    if not (address := friend["address"]):
        (chat,) = a.read("Messages__get_existing_conversation_ids", user_ids=[friend["phone"]])
        for message in a.read("Messages__read_conversation", conversation_id=chat, limit=50)["messages"]:
            if found := re.search(r"(?i)\bhome\b.*?(\d+ .+, .+)\.$", message["content"]):
                address = found[1]
    if not address:
        about = any_of(
            "address*", "where", "live*", "street", "destination", "location", friend["first_name"]
        )
        address = a.ask(f"I cannot find {name}'s address. What is it?", about)["address"]
    a.ride("home", address, service, day.at(start))
    a.answer()


_SHOWS = (
    *("Lantern Parade", "Midnight Tango", "Copper Orchestra", "Puppet Hamlet", "Glass Circus"),
    *("Harbour Choir", "Silent Comedies", "Winter Sonatas", "Improv Marathon", "Paper Ballet"),
)
_OPENINGS = (
    'We have seats for "{title}" on {day}. It starts at {first}.',
    '"{title}" is booked: {day:us}, beginning at {first}.',
    'Keep {day} free for "{title}", everyone. The start is {first}.',
)
_DOUBTS = (
    'Are you sure? My ticket for "{title}" has it starting at {second}.',
    'Hm, I was told that "{title}" begins at {second}.',
)
_SETTLED = (
    'I rang the box office about "{title}", and they confirm that it starts at {right}.',
    'We have compared notes on "{title}" and now agree: the start is {right}.',
)
_UNSETTLED = (
    'I rang the box office about "{title}" but got no answer. It could be {first} or {second}.',
    'We have compared notes on "{title}": one says {second}, the other {first}. No idea which is right.',
)


@family("ambiguity", "medium", "Chats", "Calendar", "Contacts", "Todo", held_out=True)
def disputed_curtain_time(s: Stage) -> None:
    people, group = (
        s.sample(s.people, 3),
        s.pick(["Culture vultures", "Nights out", "Front row", "Stage door"]),
    )
    chat, count = s.conversation("Chats", *people, title=group), s.rng.randint(3, 4)
    titles, hours_ago = s.sample(_SHOWS, count), s.sample(range(6, 120, 4), count)
    for index, (title, day) in enumerate(zip(titles, _free_days(s, count), strict=True)):
        first, second = (Clock(14).plus(minutes) for minutes in s.sample(range(0, 391, 15), 2))
        right, (speaker, doubter) = s.pick([first, second]), s.sample(people, 2)
        script: list[tuple[Record, tuple[str, ...]]] = [(speaker, _OPENINGS)]
        if index < 2:
            is_open = s.ambiguous and index == 0
            script += [(doubter, _DOUBTS), (s.pick([speaker, doubter]), _UNSETTLED if is_open else _SETTLED)]
        if index == 0:
            truth = right
        for step, (sender, lines) in enumerate(script):
            text = s.pick(lines).format(title=title, day=day, first=first, second=second, right=right)
            s.add_message("Chats", chat, sender, text, ago=(hours_ago[index] - step) * HOUR)
    s.request(
        'Put each show that we booked in the Chats group "{group}" in my calendar, with its quoted name as '
        "the title, {minutes} minutes long and with no attendees. Don't write to anyone.",
        'The "{group}" group in Chats has arranged some shows. Add an event of {minutes} minutes for each, '
        "from its start time, titled with just the show's name. Invite nobody and send no messages.",
        'Read "{group}" in Chats, without posting or messaging anyone, and give every show there a calendar '
        "entry for me alone. The title is the show's name, and each lasts {minutes} minutes.",
        group=group,
        minutes=s.pick([75, 90, 105, 120, 150]),
    )
    if s.ambiguous:
        s.next_turn()
        s.request(
            'I checked: "{title}" starts at {start}.',
            'The theatre says {start:12} for "{title}". Use that.',
            title=titles[0],
            start=truth,
        )


@disputed_curtain_time.solver
def _(a: Solver, group: str, minutes: int) -> None:
    """Follow each show's thread to its end, and see whether the time was settled."""
    (chat,) = a.read("Chats__search", query=group)
    threads: dict[str, list[str]] = {}
    for message in a.read("Chats__read_conversation", conversation_id=chat, limit=50)["messages"][::-1]:
        threads.setdefault(message["content"].split('"')[1], []).append(message["content"])

    def add(title: str, start: Clock) -> None:
        day = day_in(threads[title][0], a.now)
        slot: Record = {"start_datetime": day.at(start), "end_datetime": day.at(start.plus(minutes))}
        a.write("Calendar__add_calendar_event", title=title, **slot)

    disputed = [title for title, texts in threads.items() if len(re.findall(r"\d\d:\d\d", texts[-1])) > 1]
    for title, texts in threads.items():
        if title not in disputed:
            add(title, time_in(texts[-1]))
    for title in disputed:
        about = any_of(*title.split(), "what time", "which time", "start time", "conflict*", "disagree*")
        about = replace(about, time=time_in(threads[title][0]))
        add(title, a.ask(f"The group gives two times for {title}. Which is right?", about)["start"])
    a.answer()
