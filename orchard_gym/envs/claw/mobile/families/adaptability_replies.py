"""People are asked, and their answers decide what happens next."""

import csv

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import DAY, HOUR
from orchard_gym.envs.claw.mobile.families.adaptability_kit import (
    email_text,
    free_day,
    noise,
    replace_event,
    reply_arrives,
    text_arrives,
)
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
    only,
    says,
    time_in,
)

_COMING = ("Count me in!", "Yes, I'll be there.", "Wouldn't miss it.", "No problem, I'm coming.")
_NOT_COMING = ("Sorry, I can't make it.", "I'd love to, but I'm away.", "Not this time, I'm working.")
_COMING_AFTER_ALL = ("Scratch that, I'm free after all. I'm in!", "Wait, I had the wrong week. I can come!")
_DROPPING_OUT = ("Oh no, I spoke too soon. I can't come.", "Just checked my diary: count me out after all.")


@family("adaptability", "medium", "Chats", "Calendar", "Contacts", "Emails")
def quorum_in_a_group(s: Stage) -> None:
    guests = s.sample(s.people, s.rng.randint(4, 6))
    s.request(
        'Start a Chats group called "{title}" with {names}, and post one invitation there with the date '
        "and time: {day}, {start}. Add a two-hour event of the same name to my calendar, with no "
        "attendees yet, and tell me. When they answer: if at least {least} of them are coming, make those "
        "the attendees and remove the rest from the group, with no post. If not, delete the event, remove "
        "nobody, and post that it's cancelled.",
        'I\'m planning "{title}" for {day:us} at {start:12}. Put it in my calendar under that title for two '
        "hours, without attendees, create a Chats group of that name with {names}, ask them in one message "
        "giving the date and time, and report back. It needs {least} or more yeses besides me. With enough, "
        "add the yeses to the event and silently take the noes out of the group. With too few, just delete "
        "the event and tell the group it's off.",
        'Create a group in Chats, "{title}", for {names}, and send it a single message inviting them for '
        "{day} at {start}, stating both. Hold two hours from then in my calendar with the same title, "
        "nobody attending for now. Let me know. Then go by their answers. Fewer than {least} guests "
        "coming: delete the event and say in the group that it is cancelled, leaving its members be. "
        "Otherwise: those coming become attendees, those not coming are removed from the group, and "
        "nothing more is posted.",
        title=s.pick(
            ["Poker night", "Pasta making", "Five-a-side", "Murder mystery", "Mahjong", "Jam session"]
        ),
        names=", ".join(map(full_name, guests)),
        day=free_day(s),
        start=Clock(s.rng.randint(11, 19), s.pick([0, 30])),
        least=s.rng.randint(2, len(guests) - 1),
    )
    s.next_turn()
    noise(s, "Emails", "Chats", involved=guests)
    answers = [(guest, s.rng.random() < 0.65) for guest in s.sample(guests, len(guests))]
    for guest, is_coming in answers:
        text_arrives(s, guest, s.pick(_COMING if is_coming else _NOT_COMING), "Chats", "{{group}}")
    for guest, was_coming in s.sample(answers, s.rng.randint(0, 2)):
        text_arrives(
            s, guest, s.pick(_DROPPING_OUT if was_coming else _COMING_AFTER_ALL), "Chats", "{{group}}"
        )


@quorum_in_a_group.solver
def _(a: Solver, title: str, names: str, day: Day, start: Clock, least: int) -> None:
    """Each guest's last word counts."""
    ids = {name: a.read("Chats__get_user_id", user_name=name) for name in names.split(", ")}
    group = a.write("Chats__create_group_conversation", user_ids=[*ids.values()], title=title, label="group")
    event: Record = {"title": title, "start_datetime": day.at(start), "end_datetime": day.at(start.plus(120))}
    post = "Chats__send_message_to_group_conversation"
    invitation = says(on(day, a.now), at(start), may=details(event))
    a.write(
        post, conversation_id=group, content=f"Join me on {day} at {start}?", facts={"content": invitation}
    )
    event_id = a.write("Calendar__add_calendar_event", **event)
    a.answer()
    list(a.listen())
    messages = a.read("Chats__read_conversation", conversation_id=group, limit=20)["messages"]
    last = {message["sender"]: message["content"] for message in reversed(messages)}
    coming = [name for name in ids if last[name] in _COMING + _COMING_AFTER_ALL]
    if len(coming) >= least:
        replace_event(a, event_id, **event, attendees=coming)
        for user_id in (ids[name] for name in ids if name not in coming):
            a.write("Chats__remove_participant_from_conversation", conversation_id=group, user_id=user_id)
    else:
        a.write("Calendar__delete_calendar_event", event_id=event_id)
        a.write(post, conversation_id=group, content="It is cancelled.", facts={"content": says(CANCELLED)})
    a.answer()


_DUTIES = (
    *("Renew the domain", "Audit the stockroom", "Rewrite the induction pack", "Chase the late invoices"),
    *("Test the fire alarms", "Order the name badges", "Rotate the backup drives", "Brief the caterers"),
    *("Caption the launch video", "Translate the brochure", "Close the petty cash", "Label the samples"),
)
_TAKES_IT = ("No problem, leave it with me.", "Happy to take that on.", "I can't see why not. It's mine.")
_REFUSES = (
    "Sorry, I can't take this on.",
    "I wish I could say yes, but my plate is full. Please give it to someone else.",
    "Having looked at it, I have to turn this down.",
)
_NEEDS_TIME = (
    "I can do it, but I need the deadline moved to {}.",
    "Fine by me, as long as it is due on {:us} instead.",
    "I can't finish by the current date. Make it {} and I'll do it.",
)


@family("adaptability", "hard")
def handover_meets_pushback(s: Stage) -> None:
    assigned = {card["assignee"] for card in s.table("Todo", "cards")}
    leaver = s.pick([person for person in s.people if full_name(person) not in assigned])
    titles = s.sample(_DUTIES, s.rng.randint(5, 6))
    team = s.sample([person for person in s.people if person != leaver], 2 * len(titles) + 1)
    lines = {title: team[2 * n : 2 * n + 2] for n, title in enumerate(titles)}
    for title in titles:
        status = "done" if title == titles[0] else s.pick(["todo", "doing"])
        s.add_card(title, status, s.today.plus(s.rng.randint(3, 12)).isoformat(), full_name(leaver))
    rows = sorted(",".join([title, *map(full_name, people)]) for title, people in lines.items())
    folder = s.pick(["/Documents", "/Downloads", "/Documents/Projects"])
    s.add_file(f"{folder}/handover.csv", "\n".join(["card,new owner,stand-in", *rows]))
    del lines[titles[0]]
    amended = s.pick(titles[1:])
    lines[amended][0] = team[-1]
    amendments = [
        'One change to my handover sheet: the new owner of "{}" should be {}. Same stand-in.',
        'About the handover: please give "{}" to {}. The stand-in stays as on the sheet.',
    ]
    amendment = s.pick(amendments).format(amended, full_name(team[-1]))
    s.add_message("Chats", s.conversation("Chats", leaver), leaver, amendment, ago=s.rng.uniform(HOUR, DAY))
    s.request(
        "{name} is leaving. Reassign their unfinished to-do cards as the handover sheet in my files says, "
        "with any change they sent me on Chats since. Email each new owner separately with the exact "
        "title of their card, then tell me. If an owner turns a card down, give it to its stand-in and "
        "email them the same way; if the stand-in refuses too, leave it unassigned. If someone needs "
        "another due date, set it. Send no other emails, and update me after each round of replies.",
        "Hand over every card of {name}'s that isn't done. Who gets what is in a handover file, though they "
        "amended it in our Chats conversation. Each new assignee gets their own email quoting the card's "
        "title. Report back then, and whenever replies have come. Don't answer the replies, just act: a "
        "requested deadline goes on the card, a refusal passes the card to the stand-in (who gets such an "
        "email too), and a stand-in's refusal means clearing the assignee.",
        "Please sort out {name}'s open cards on my board: assign each to its new owner (see the handover "
        "sheet in Files, and their later word on Chats), send that person an email of their own with the "
        "card's title word for word, and let me know. Keep me posted as they respond. Whoever asks for a "
        "different due date gets it. A declined card goes to the stand-in, with the same kind of email, or "
        "to nobody if the stand-in has declined. Write to no one otherwise.",
        name=full_name(leaver),
    )
    waiting = s.sample(list(lines), len(lines))
    answering, waiting = waiting[1:], waiting[:1]
    for _ in range(2):
        s.next_turn()
        noise(s, "Emails", "Chats", "Messages", involved=[leaver, *team])
        for title in answering:
            owner, wordings = lines[title][0], s.pick([_TAKES_IT, _REFUSES, _NEEDS_TIME])
            content = s.pick(wordings).format(s.today.plus(s.rng.randint(14, 30)))
            reply_arrives(s, owner, f"ask-{owner['contact_id']}", content)
            if wordings is _REFUSES:
                lines[title].pop(0)
                waiting = [*waiting, title]
        answering = waiting


@handover_meets_pushback.solver
def _(a: Solver, name: str) -> None:
    """The finished card stays as it is. Someone who asks for more time keeps their card."""
    cards = {
        c["title"]: c["card_id"] for c in a.read("Todo__search_cards", query=name) if c["status"] != "done"
    }
    sheets = [path for path in a.read("Files__tree").split("\n") if "handover" in path.lower()]
    need(len(sheets) == 1)
    rows = csv.reader(a.read("Files__cat", path=sheets[0]).split("\n")[1:])
    lines = {title: people for title, *people in rows}
    need(cards.keys() <= lines.keys())
    user_id = a.read("Chats__get_user_id", user_name=name)
    chat = a.read("Chats__get_existing_conversation_ids", user_ids=[user_id])[0]
    messages = a.read("Chats__read_conversation", conversation_id=chat)["messages"]
    amendments = [m["content"] for m in messages if "handover" in m["content"].lower()]
    need(len(amendments) == 1)
    _, amended, rest = amendments[0].split('"')
    lines[amended][0] = rest.partition(".")[0].removeprefix(" should be ").removeprefix(" to ")
    holders: dict[str, str] = {}

    def pass_on(title: str) -> None:
        owner = lines[title].pop(0) if lines[title] else ""
        a.write("Todo__update_card", card_id=cards[title], assignee=owner)
        if owner:
            contact = a.contact(owner)
            holders[contact["email"]] = title
            a.write(
                "Emails__send_email",
                recipients=[contact["email"]],
                subject="A card for you",
                content=f'"{title}" is now yours.',
                facts={"content": only(title, lines)},
                label=f"ask-{contact['contact_id']}",
            )

    for title in cards:
        pass_on(title)
    a.answer()
    for _ in range(2):
        for news in a.listen():
            for title in [title for address, title in holders.items() if f"from {address}," in news.text]:
                if (reply := email_text(a, news)) in _REFUSES:
                    pass_on(title)
                elif reply not in _TAKES_IT:
                    a.write(
                        "Todo__update_card", card_id=cards[title], due_date=day_in(reply, a.now).isoformat()
                    )
        a.answer()


@family("adaptability", "medium", "Contacts", "Calendar", "Emails")
def counter_proposal(s: Stage) -> None:
    guest, other = s.sample(s.people, 2)
    day, start = s.today.plus(s.rng.randint(2, 9)), Clock(s.rng.randint(9, 14))
    for event in s.events_on(day):
        s.remove("Calendar", "events", event["event_id"])
    s.request(
        'Put "{title}" with {name} in my calendar for an hour on {day} at {start}, and '
        "email them the day and "
        "time. Tell me when that's done. If they then suggest another time, move the "
        "event, with no more emails.",
        'Book an hour called "{title}" on {day:us} at {start:12}, with {name} attending, send them an email '
        "with the date and time, and report back. Should they ask for a different time, "
        "just update the event.",
        'Schedule "{title}" for {day}, {start}, one hour, attendee {name}. Email them '
        "when it is and let me know. "
        "If they reply with a better time, change the calendar to match; no need to answer them.",
        title=s.pick(["Catch-up", "Budget talk", "Trip planning", "Portfolio review"]),
        name=full_name(guest),
        day=day,
        start=start,
    )
    s.next_turn()
    later = start.plus(s.pick([90, 120, 180, 240]))
    aside = f"Any chance of a quick call at {later.plus(45)} some day next month?"
    s.later(40, "Emails__send_email_to_user_only", sender=other["email"], subject="A call", content=aside)
    reply = s.pick(
        [f"I'm tied up then. Could we start at {later} instead?", f"Same day is fine, but {later:12}?"]
    )
    s.later(
        40, "Emails__reply_to_email_from_user", sender=guest["email"], email_id="{{invite}}", content=reply
    )


@counter_proposal.solver
def _(a: Solver, title: str, name: str, day: Day, start: Clock) -> None:
    """Only the guest's own reply changes the plan."""
    address = a.contact(name)["email"]
    event: Record = {"title": title, "start_datetime": day.at(start), "end_datetime": day.at(start.plus(60))}
    event_id = a.write("Calendar__add_calendar_event", attendees=[name], **event)
    a.write(
        "Emails__send_email",
        recipients=[address],
        subject=title,
        content=f"Let's meet on {day} at {start}.",
        facts={"content": says(on(day, a.now), at(start), may=details(event))},
        label="invite",
    )
    a.answer()
    for news in a.listen():
        if address in news.text:
            time = time_in(email_text(a, news))
            times = {"start_datetime": day.at(time), "end_datetime": day.at(time.plus(60))}
            replace_event(a, event_id, **event | times, attendees=[name])
    a.answer()
