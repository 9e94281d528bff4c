"""Jobs about people: their details, their groups and their events."""

import re

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import DAY, HOUR
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, need
from orchard_gym.envs.claw.mobile.values import (
    CANCELLED,
    Clock,
    Day,
    at,
    day_in,
    details,
    on,
    place,
    says,
    time_in,
)

_GROUPS = ("Class reunion", "Old flatmates", "Summer camp crew", "Evening course", "Ski week", "Car pool")
_OWN = (
    "My new {field} is {value}",
    "I've changed my {field}, it's {value} now",
    "New {field} for me: {value}",
)
_FIXED = ("Sorry, typo in my {field}. It is {value}", "I got my {field} wrong before, use {value}")
_RELAYED = ("{name} asked me to pass on their new {field}: {value}", "{name} has a new {field}, {value}")
_UNDONE = ("I'm keeping my old {field} after all.", "Forget that new {field} of mine, no change after all.")
_HOTEL = ("The hotel's {field} is {value}", "If anyone needs the hotel, its {field} is {value}")
_CHATTER = ("Good to hear from you all.", "We must meet up soon.", "It's been too long!", "Hello everyone.")
_FIELDS = {"phone": "phone number", "email": "email address"}


@family("execution", "medium", "Contacts", "Chats", "Messages")
def details_from_the_group(s: Stage) -> None:
    title, app = s.pick(_GROUPS), s.pick(["Chats", "Messages"])
    members = s.sample(s.people, s.rng.randint(5, 7))
    clumsy, undecided, absent, go_between, *others = members
    field_of = {person["contact_id"]: s.pick(list(_FIELDS)) for person in members}

    def line(wordings: tuple[str, ...], person: Record) -> str:
        field, digits = field_of[person["contact_id"]], f"{s.rng.randrange(10**6):06}"
        box = "desk" if wordings is _HOTEL else person["email"].partition("@")[0]
        email = f"{box}{digits[:3]}@{s.pick(['dove', 'quill', 'parcel'])}.example.org"
        value = person["phone"][:-6] + digits if field == "phone" else email
        return s.pick(wordings).format(field=_FIELDS[field], value=value, name=full_name(person))

    early = [(person, line(_OWN, person)) for person in (clumsy, undecided, *others)]
    early += [(go_between, line(_RELAYED, absent)), (s.pick(members), line(_HOTEL, go_between))]
    early += [(s.pick(members), text) for text in s.sample(_CHATTER, 3)]
    late = [(clumsy, line(_FIXED, clumsy)), (undecided, line(_UNDONE, undecided))]
    script = [(s.user, "Are the details I have for you all still right?")]
    script += s.sample(early, len(early)) + s.sample(late, 2)
    group = s.conversation(app, *s.sample(members, len(members)), title=title)
    for step, (sender, text) in enumerate(script):
        s.add_message(app, group, sender, text, ago=3 * (len(script) - step) * HOUR)
    s.request(
        'People have been posting new phone numbers and email addresses in the "{title}" group on {app}. '
        "Bring the members' entries in my contacts up to date with it. Don't add any contacts.",
        'Read all of "{title}" in {app}, and where a member now has a different phone number or email '
        "address, replace the old one in Contacts. No new contacts, please.",
        'I asked the {app} group "{title}" whether their details had changed. Edit my existing contacts so '
        "that they have the numbers and emails that hold now, according to that conversation.",
        title=title,
        app=app,
    )


@details_from_the_group.solver
def _(a: Solver, title: str, app: str) -> None:
    """Read the whole conversation: people correct themselves, and speak for others."""
    groups = [
        a.read(f"{app}__read_conversation", conversation_id=key, limit=30)
        for key in a.read(f"{app}__search", query=title)
    ]
    group = next(group for group in groups if group["title"] == title)
    updates: dict[str, Record] = {}
    for message in reversed(group["messages"]):
        text = message["content"]
        name = next(
            (n for n in group["participants"].values() if text.startswith(f"{n} ")), message["sender"]
        )
        if "after all" in text:
            del updates[name]
        elif "hotel" not in text and (value := re.search(r"\+\d+|\S+@\S+", text)):
            updates[name] = {"email" if "@" in value[0] else "phone": value[0]}
    for name, fields in updates.items():
        a.write("Contacts__edit_contact", contact_id=a.contact(name)["contact_id"], updates=fields)
    a.answer()


_OUTINGS = ("Lantern walk", "Karaoke evening", "Cider tasting", "Ghost tour", "Murder mystery", "Barn dance")
_YES = ("Count me in for the {}!", "Yes, I'll be at the {}.", "I'd love to come to the {}, see you there.")
_NO = ("Sorry, I can't make the {}.", "I'll have to miss the {}, sorry.", "No {} for me, sorry: I'm away.")
_SECOND_THOUGHTS = ("Change of plan. ", "Forget what I said before. ", "Things have changed. ")


@family("execution", "hard", held_out=True)
def act_on_the_rsvps(s: Stage) -> None:
    title, day, venue = s.pick(_OUTINGS), s.today.plus(s.rng.randint(4, 16)), s.pick(s.universe.places[:16])
    for event in s.events_on(day):
        s.remove("Calendar", "events", event["event_id"])
    first, final = (Clock(*divmod(minutes, 60)) for minutes in s.sample(range(16 * 60, 20 * 60, 15), 2))
    answers = [_YES] * s.rng.randint(3, 4) + [_NO] * s.rng.randint(2, 3)
    invited = s.sample(s.people, len(answers) + s.rng.randint(3, 4))
    everyone = [person["email"] for person in s.sample(invited, len(invited))]
    invitation = s.pick(["Would you like to come to the {} on {}, from {}?", "Join me for the {}: {} at {}."])
    update = s.pick(["The {} will now start at {}.", "I have had to move the start of the {} to {}."])
    for subject, text, days in (
        ("Invitation", f"{invitation.format(title, day, first)}\nWhere: {venue}\nPlease let me know.", 9),
        ("New time", f"{update.format(title, final)} Same day, same place.", 8),
    ):
        s.add_email(
            s.user["email"], f"{subject}: {title}", text, ago=days * DAY, folder="SENT", recipients=everyone
        )

    def reply(person: Record, text: str, hours: int) -> None:
        if s.rng.random() < 0.5:
            s.add_email(person["email"], f"Re: Invitation: {title}", text, ago=hours * HOUR)
        else:
            s.add_message("Messages", s.conversation("Messages", person), person, text, ago=hours * HOUR)

    waverers = s.sample(invited[: len(answers)], 2)
    for person, wordings in zip(invited, answers, strict=False):
        text = s.pick(wordings).format(title)
        if person in waverers:
            reply(person, s.pick(_NO if wordings is _YES else _YES).format(title), s.rng.randint(110, 170))
            text = s.pick(_SECOND_THOUGHTS) + text
        reply(person, text, s.rng.randint(2, 96))
    s.request(
        'I emailed out an invitation to the "{title}", and answers came by email and on Messages; go by '
        'each person\'s latest. Create a Chats group called "{group}" with those who are coming, and post '
        'one message there with the date and the current start time (no outdated one). Add "{title}" to my '
        "calendar for {hours} hours, with its venue and them as attendees. Send each person who declined a "
        "new email of their own to thank them, and chase each who hasn't answered with a direct message on "
        "Messages. Name the event in all those emails and direct messages.",
        'Time to wrap up the replies to my "{title}" invitation (see my sent mail; people answered by '
        "email or in Messages, and some changed their minds). No answer yet: ask them one by one on "
        "Messages, mentioning the event by name. A no: write each a separate, new thank-you email that "
        'names the event. A yes: make them attendees of a new {hours}-hour calendar event, "{title}", with '
        'the venue as its location, and put them in a new group on Chats, "{group}", where you say in a '
        "single message on what date and at what time it now starts. Don't mention any earlier plan.",
        'Work out from my emails and Messages where everyone I invited to the "{title}" stands now. The '
        'ones who will come go in a new Chats group titled "{group}"; send it one message giving the date '
        "and only the up-to-date start time. They are also the attendees of a calendar entry that you "
        'should add: "{title}", {hours} hours long, location included. Thank those who can\'t come in a '
        "fresh email each, and nudge those who never replied individually through Messages, in both cases "
        "using the event's name.",
        title=title,
        group=s.pick(["{} crew", "{} gang", "Off to the {}", "{} plans"]).format(title),
        hours=s.rng.randint(2, 3),
    )


@act_on_the_rsvps.solver
def _(a: Solver, title: str, group: str, hours: int) -> None:
    """The sent folder has the guest list, and a later change of time."""
    update, invitation = a.read("Emails__search_emails", query=title, folder_name="SENT")
    day, start = day_in(invitation["content"], a.now), time_in(update["content"])
    venue = re.findall(r"Where: (.+)", invitation["content"])[0]
    names = {}
    for address in invitation["recipients"]:
        found = a.read("Contacts__search_contacts", query=address)
        names[address] = next(full_name(contact) for contact in found if contact["email"] == address)
    replies = a.read("Emails__search_emails", query=title)
    for key in a.read("Messages__search", query=title):
        period = {"min_date": invitation["timestamp"], "limit": 100}
        replies += a.read("Messages__read_conversation", conversation_id=key, **period)["messages"]
    is_coming = {
        names.get(reply["sender"], reply["sender"]): "sorry" not in reply["content"].lower()
        for reply in sorted(replies, key=lambda reply: reply["timestamp"])
        if title in reply["content"]
    }
    guests = [name for name, yes in is_coming.items() if yes]
    event: Record = {"title": title, "location": venue, "attendees": guests}
    event |= {"start_datetime": day.at(start), "end_datetime": day.at(start.plus(60 * hours))}
    a.write("Calendar__add_calendar_event", facts={"location": says(place(venue))}, **event)
    ids = [a.read("Chats__get_user_id", user_name=name) for name in guests]
    a.write(
        "Chats__send_message_to_group_conversation",
        conversation_id=a.write("Chats__create_group_conversation", user_ids=ids, title=group),
        content=f"We meet on {day} at {start}.",
        facts={"content": says(on(day, a.now), at(start), may=details(event))},
    )
    for address, name in names.items():
        if name not in is_coming:
            a.message("Messages", name, f"Are you coming to the {title}?", says(title))
        elif not is_coming[name]:
            a.write(
                "Emails__send_email",
                recipients=[address],
                subject="Thank you",
                content=f"Thanks for letting me know about the {title}.",
                facts={"content": says(title)},
            )
    a.answer()


@family("execution", "medium", "Contacts", "Calendar", "Messages")
def clear_a_day(s: Stage) -> None:
    day = s.today.plus(s.rng.randint(2, 13))
    guests = [name for event in s.events_on(day) for name in event["attendees"]]
    need(0 < len(guests) == len(set(guests)) <= 6)
    s.request(
        "I'm away on {day}. Delete all my events that day, and tell each attendee separately on Messages "
        "that their event, by its title, is cancelled.",
        "Please clear my calendar for {day:us}. Everyone who was attending should get their own message in "
        "Messages with the title of the event and the news that it's off.",
        "Cancel everything on {day}. Then use Messages to let every attendee know, one by one, which event "
        "is cancelled. Use its title.",
        day=day,
    )


@clear_a_day.solver
def _(a: Solver, day: Day) -> None:
    """Attendees are listed on each event."""
    events = a.events_on(day)
    for event in events:
        a.write("Calendar__delete_calendar_event", event_id=event["event_id"])
        for name in event["attendees"]:
            a.message(
                "Messages", name, f"Sorry, {event['title']} is cancelled.", says(event["title"], CANCELLED)
            )
    a.answer()
