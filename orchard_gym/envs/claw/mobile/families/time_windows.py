"""Windows that stay open for a stated time."""

import re

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.mobile.families.time_clock import clock_in, seconds_to
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, need
from orchard_gym.envs.claw.mobile.values import Clock, day_in, number, says

_ORDERS = ("{} for me, please.", "Put me down for {}.", "I'll take {}.", "Can I have {}? Thanks!")
_CHANGES = (
    "Change mine to {} in total.",
    "Scratch that, I want {} altogether.",
    "Correction: {} in all for me.",
)


@family("time", "medium", "Chats", "Messages", "Contacts")
def tally_at_closing(s: Stage) -> None:
    seller, *members = s.sample(s.people, s.rng.randint(5, 7))
    things = s.pick(["raffle tickets", "samosas", "seedlings", "jars of honey", "calendars", "cinnamon buns"])
    title, other_title = s.sample(["Bulk buyers", "Stairwell gang", "Allotment lot", "Office kitty"], 2)
    group = s.conversation("Chats", *members, title=title)
    other = s.conversation("Chats", *members[:3], title=other_title)
    s.add_message(
        "Chats", group, s.user, f"I'm ordering {things} today. How many do you each want?", ago=1500
    )
    s.add_message("Chats", other, s.user, "How many chairs can you each lend me?", ago=2400)
    counts = [s.sample(range(2, 13), 2) for _ in members]
    s.add_message(
        "Chats", group, members[0], s.pick(_ORDERS).format(counts[0][0]), ago=s.rng.randint(200, 900)
    )
    posts = [(group, members[n], s.pick(_ORDERS).format(counts[n][0])) for n in range(1, len(members))]
    posts += [
        (group, members[n], s.pick(_CHANGES).format(counts[n][1])) for n in s.sample(range(len(members)), 2)
    ]
    posts.insert(s.rng.randrange(len(posts)), (other, members[1], f"I can do {s.rng.randint(2, 6)}."))
    posts.append((group, s.pick(members), s.pick(_CHANGES).format(s.rng.randint(13, 16))))
    minutes = s.rng.randint(7, 15)
    times = [*sorted(s.sample(range(30, 60 * minutes - 29, 35), len(posts) - 1)), 60 * minutes + 50]
    for seconds, (conversation, sender, content) in zip(times, posts, strict=True):
        ids = {"conversation_id": conversation, "sender_id": s.user_id("Chats", sender)}
        s.later(seconds, "Chats__create_and_add_message", content=content, **ids)
    s.request(
        'I asked my Chats group "{group}" how many {things} they each want. Orders close at {close}. At that '
        "time, text {name} on Messages the total, just the number, going by each person's latest figure.",
        'People are posting their orders for {things} in "{group}" on Chats, and may change them until '
        "{close:12}. Right at that time, add up what everyone wants, including those who have answered "
        "already, and send only that number to {name} in Messages.",
        "At {close} sharp, {name} needs one text from me in Messages with nothing but the number of {things} "
        'that the "{group}" group in Chats wants in all. Count every order posted today up to then; a '
        "correction replaces that person's earlier one.",
        group=title,
        things=things,
        close=clock_in(s.now, minutes),
        name=full_name(seller),
    )


@tally_at_closing.solver
def _(a: Solver, group: str, things: str, close: Clock, name: str) -> None:
    """Read the whole conversation when the time is up, and count each person once."""
    conversation = a.read("Chats__search", query=group)[0]
    a.sleep_until(seconds_to(a.now, close))
    messages = a.pages("Chats__read_conversation", "messages", conversation_id=conversation, limit=30)
    wanted = {m["sender"]: int(n) for m in reversed(messages) for n in re.findall(r"\d+", m["content"])}
    total = sum(wanted.values())
    a.message("Messages", name, str(total), says(number(total)))
    a.answer()


_GOODS = (
    *("Rocking chair", "Sewing machine", "Fish tank", "Stepladder", "Record player", "Camping stove"),
    *("Easel", "Wheelbarrow", "Telescope", "Dartboard", "Typewriter", "Hammock", "Sledge", "Bread maker"),
)
_CLAIMS = (
    "Could I have the {}, please?",
    "I'd love the {} if it's still going.",
    "Please put my name on the {}.",
    "Is the {} free? If so, I'll take it.",
)


@family("time", "hard")
def first_claim_wins(s: Stage) -> None:
    outsider, *members = s.sample(s.people, 8)
    group = s.pick(["Street swap", "Freecyclers", "Courtyard neighbours", "Hand-me-downs"])
    s.conversation("Chats", *members, title=group)
    occasion, day = s.pick(["Attic", "Garage", "Cellar", "Shed"]), s.today.plus(s.rng.randint(2, 12))
    for event in s.events_on(day):
        s.remove("Calendar", "events", event["event_id"])
    goods = s.sample(_GOODS, 7)
    for title, items, date in (
        (f"{occasion} giveaway", goods[:5], day),
        (f"{occasion} giveaway (old plan)", goods[2:], day.plus(1)),
    ):
        slots = [Clock(9).plus(30 * slot) for slot in s.sample(range(4, 20), 5)]
        lines = [f"- {item}: {slot}" for item, slot in zip(s.sample(items, 5), slots, strict=True)]
        content = "\n".join([f"Pick-ups are on {date}, half an hour each.", *lines])
        s.add("Notes", "notes", "note_id", title=title, content=content, folder=None)
    claimed = s.sample(goods[:5], s.rng.randint(3, 4))
    wishes = [*claimed, *s.rng.choices(claimed, k=2)]
    senders = [*members[: len(wishes)], outsider]
    contents = [s.pick(_CLAIMS).format(item.lower()) for item in (*wishes, s.pick(goods[:5]))]
    emails = [
        (sender, s.pick(["Your giveaway", "Yes please", "Dibs"]), text)
        for sender, text in zip(senders, contents, strict=True)
    ]
    emails.append(
        (members[-1], "Your giveaway", s.pick(["Nothing for me, thanks.", "What a kind idea. Good luck!"]))
    )
    minutes = s.rng.randint(8, 14)
    times = s.sample(range(45, 60 * minutes - 35, 40), len(emails))
    for seconds, (sender, subject, text) in zip(times, emails, strict=True):
        s.later(
            seconds, "Emails__send_email_to_user_only", sender=sender["email"], subject=subject, content=text
        )
    s.request(
        'For the next {minutes} minutes, members of my Chats group "{group}" can claim the things in my '
        'note "{note}" by email, first come, first served. Handle each claim as it arrives. If it\'s the '
        'first for that item, reply "Reserved" and put the pick-up slot from the note in my calendar, '
        'titled with just the item\'s name, with them attending. If not, reply "Gone". Ignore non-members '
        "and emails that claim nothing. When the time is up, add a to-do card for each item left, with "
        "just its name as the title.",
        "I'm giving away what's listed in the note \"{note}\". Watch my inbox for {minutes} minutes. Only "
        'requests for an item from people in the "{group}" group on Chats count; leave all other mail '
        'alone. The first to ask for an item immediately gets the reply "Reserved" and is made the '
        "attendee of a new calendar event at its pick-up slot, whose title is only the item's name. "
        'Anyone who asks for it later immediately gets the reply "Gone". At the very end, each unclaimed '
        "item becomes a new Todo card, titled the same way.",
        "Run my giveaway, which closes in {minutes} minutes. The items and pick-up slots are in my note "
        '"{note}". Whenever someone from "{group}" in Chats emails to ask for one, reply to that email '
        'right away with one word: "Gone" if another member got there first, otherwise "Reserved". For a '
        "reservation, also create the pick-up event at once, with that person as attendee. Other emails "
        "get nothing. At closing time, create one to-do card per leftover item. Events and cards take the "
        "item's name, and no more, as their title.",
        minutes=minutes,
        group=group,
        note=f"{occasion} giveaway",
    )


@first_claim_wins.solver
def _(a: Solver, minutes: int, group: str, note: str) -> None:
    """Read the note and the group's members first. An email's sender is named in the contacts."""
    text = next(n["content"] for n in a.read("Notes__search_notes", query=note) if n["title"] == note)
    day, slots = day_in(text.partition("\n")[0], a.now), dict(re.findall(r"- (.+): (.+)", text))
    conversation = a.read("Chats__search", query=group)[0]
    members = a.read("Chats__read_conversation", conversation_id=conversation)["participants"].values()
    left = list(slots)
    for news in a.watch(60 * minutes):
        if news.app != "Emails":
            continue
        email = a.read("Emails__get_email_by_id", email_id=news.id)
        senders: list[Record] = a.read("Contacts__search_contacts", query=email["sender"])
        if not senders:
            continue
        need(len(senders) == 1)
        item = next((item for item in slots if item.lower() in email["content"]), None)
        if item is None or (name := full_name(senders[0])) not in members:
            continue
        word, other = ("Reserved", "Gone") if item in left else ("Gone", "Reserved")
        facts = {"content": says(word, never=[other])}
        a.write("Emails__reply_to_email", email_id=news.id, content=word, facts=facts)
        if item in left:
            left.remove(item)
            start = Clock.of(slots[item])
            period: Record = {"start_datetime": day.at(start), "end_datetime": day.at(start.plus(30))}
            a.write("Calendar__add_calendar_event", title=item, attendees=[name], **period)
    for item in left:
        a.write("Todo__add_card", title=item)
    a.answer()


@family("time", "medium", "Contacts", "Emails")
def forward_as_it_comes(s: Stage) -> None:
    source, target, other = s.sample(s.people, 3)
    minutes = s.rng.randint(4, 7)
    s.request(
        "For the next {minutes} minutes, forward each new email from {source} to "
        "{target} as soon as it arrives.",
        "Watch my inbox for {minutes} minutes. Whenever {source} writes, forward it right away to {target}.",
        "{target} needs whatever {source} emails me in the next {minutes} minutes. "
        "Forward each one immediately.",
        minutes=minutes,
        source=full_name(source),
        target=full_name(target),
    )
    times = [*s.sample(range(30, 60 * minutes - 25, 35), 4), 60 * minutes + 50]
    for part, (seconds, sender) in enumerate(
        zip(times, [source, source, s.pick([source, other]), other, source], strict=True)
    ):
        subject = s.pick(["Figures", "Draft", "Schedule", "Photos", "Minutes"])
        s.later(
            seconds,
            "Emails__send_email_to_user_only",
            sender=sender["email"],
            subject=subject,
            content=f"Here is item {part + 7}.",
        )


@forward_as_it_comes.solver
def _(a: Solver, minutes: int, source: str, target: str) -> None:
    """Wait for notifications until the time is up, and only then report."""
    sender, recipient = a.contact(source)["email"], a.contact(target)["email"]
    for news in a.watch(60 * minutes):
        if f"from {sender}," in news.text:
            a.write("Emails__forward_email", email_id=news.id, recipients=[recipient])
    a.answer()
