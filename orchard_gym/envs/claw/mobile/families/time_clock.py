"""Things to do when the clock says so."""

import re

from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import DAY, HOUR
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, need
from orchard_gym.envs.claw.mobile.values import Clock, time_in

_TEXTS = (
    *(
        "The doors are open",
        "You can start the oven",
        "Time to leave for the station",
        "The call is starting",
    ),
    *("Your parking is about to run out", "Take the bread out", "Tickets are on sale", "The room is free"),
    *("Please switch the heating off", "The courier is due", "Check-in has opened", "Your turn to present"),
)
_CHORES = (
    *("Flush the boiler", "Restart the router", "Calibrate the scales", "Drain the water butt"),
    *("Test the smoke alarms", "Bleed the radiators", "Reset the door codes", "Stamp the envelopes"),
    *("Count the petty cash", "Label the cables", "Wipe the old tablet", "Sharpen the shears"),
    *("Oil the hinges", "Rinse the filters", "Reindex the wiki", "Rotate the passwords"),
)


def clock_in(now: float, minutes: int) -> Clock:
    """Requests are made on a whole minute."""
    return Clock.of(now + 60 * minutes)


def seconds_to(now: float, time: Clock) -> float:
    return (3600 * time.hour + 60 * time.minute - now) % DAY


def add_chores(s: Stage, count: int) -> list[str]:
    """Open cards that belong to nobody."""
    titles = s.sample(_CHORES, count)
    need(not any(card["title"] in titles for card in s.table("Todo", "cards")))
    for title in titles:
        s.add_card(title, "todo")
    return titles


def card_id(a: Solver, title: str) -> str:
    return str(next(c["card_id"] for c in a.read("Todo__search_cards", query=title) if c["title"] == title))


@family("time", "easy", "Messages", "Chats")
def text_after_a_delay(s: Stage) -> None:
    s.request(
        'In {minutes} minutes, send {name} exactly this on {app}: "{text}"',
        'Wait {minutes} minutes, then use {app} to message {name} "{text}", word for word.',
        '{name} should get the message "{text}" from me, in just those words, {minutes} minutes from now and '
        "no sooner. Use the {app} app.",
        minutes=s.rng.randint(2, 45),
        name=full_name(s.pick(s.people)),
        app=s.pick(["Messages", "Chats"]),
        text=s.pick(_TEXTS),
    )


@text_after_a_delay.solver
def _(a: Solver, minutes: int, name: str, app: str, text: str) -> None:
    """Let the time pass with wait_for_notification, and then send it."""
    user_id = a.read(f"{app}__get_user_id", user_name=name)
    a.sleep_until(60 * minutes)
    a.write(f"{app}__send_message", user_id=user_id, content=text)
    a.answer()


@family("time", "easy", "Todo")
def card_on_a_timer(s: Stage) -> None:
    s.request(
        'At {start} move my card "{title}" to doing, and {minutes} minutes after that to done.',
        'I\'ll begin "{title}" at {start:12}, and it takes {minutes} minutes. Set its card to doing when I '
        "begin and to done when the time is up.",
        'The card "{title}" should be in the doing column for exactly {minutes} minutes, starting at '
        "{start}. Then it goes to done. Please make both moves on time.",
        title=add_chores(s, 3)[0],
        start=clock_in(s.now, s.rng.randint(2, 30)),
        minutes=s.rng.randint(3, 40),
    )


@card_on_a_timer.solver
def _(a: Solver, title: str, start: Clock, minutes: int) -> None:
    """Work out each wait from the current time."""
    card = card_id(a, title)
    for status, later in (("doing", 0), ("done", minutes)):
        a.sleep_until(seconds_to(a.now, start) + 60 * later)
        a.write("Todo__update_card", card_id=card, status=status)
    a.answer()


_MOVES = (
    "Please do step {step} at {time} instead.",
    "Step {step} has a new time: {time:12}. The others stay as they are.",
    "Can't be helped, step {step} moves to {time}.",
)
_DROPS = ("Skip step {step}, it's not needed.", "Please leave out step {step}.", "Step {step} is scrapped.")


def _plant_steps(s: Stage, occasion: str, folder: str, crew: list[str]) -> list[str]:
    """Nine steps, of which none depends on another."""
    group = f"{occasion.capitalize()} crew"
    newcomer, supplier, *members = map(s.person, crew)
    s.conversation("Chats", *members, title=group)
    texts = s.sample(_TEXTS[:1] + _TEXTS[3:4] + _TEXTS[6:8] + _TEXTS[9:], 4)
    steps = [f'Post "{text}" in the Chats group "{group}".' for text in texts[:2]]
    steps += [f'Send "{text}" to {s.pick(crew)} in Messages.' for text in texts[2:]]
    steps += [f'Move the card "{title}" to {s.pick(["doing", "done"])}.' for title in add_chores(s, 2)]
    steps.append(f'Add {full_name(newcomer)} to the Chats group "{group}".')
    s.add_file(f"{folder}/Public", None)
    for name in s.sample(["programme", "price-list", "welcome", "floor-plan"], 2):
        s.add_file(f"{folder}/{name}.txt", f"The {name.replace('-', ' ')} for the {occasion}.")
        steps.append(f"Move the file {folder}/{name}.txt into {folder}/Public.")
    for paper in s.sample(["Delivery note", "Access details", "Insurance cover", "Seating"], 2):
        subject = f"{paper} for the {occasion}"
        s.add_email(supplier["email"], subject, "All in order on our side.", ago=s.rng.randint(20, 90) * HOUR)
        steps.append(f'Forward the email "{subject}" to {s.pick(crew[2:])}.')
    return s.sample(steps, 9)


@family("time", "hard")
def amended_run_sheet(s: Stage) -> None:
    lead, bystander, *crew = s.sample(s.people, 7)
    occasion = s.pick(["open day", "pop-up shop", "webinar", "charity auction", "book launch", "craft fair"])
    folder = f"/Documents/{occasion.title().replace(' ', '')}"
    steps = _plant_steps(s, occasion, folder, list(map(full_name, crew)))
    minutes = s.sample(range(3, 32), 12)
    planned, spare = sorted(minutes[:9]), minutes[9:]
    versions = zip(s.sample("abc", 2), ("final", "draft, replaced"), (steps, s.sample(steps, 9)), strict=True)
    for letter, status, order in versions:
        lines = [f"{n + 1}. {clock_in(s.now, planned[n])} {step}" for n, step in enumerate(order)]
        head = f"Run sheet for the {occasion}, {s.today}\nStatus: {status}"
        s.add_file(f"{folder}/run-sheet-{letter}.txt", "\n".join([head, *lines]))

    known, *live = s.sample(range(9), 4)
    subject = f"Run sheet for the {occasion}"
    change = s.pick(_MOVES).format(step=known + 1, time=clock_in(s.now, spare[0]))
    s.add_email(lead["email"], subject, change, ago=s.rng.randint(1, 5) * HOUR)
    arrivals = set()
    for step, sender, new in zip(live, (lead, lead, bystander), (None, *spare[1:]), strict=True):
        seconds = 60 * s.rng.randrange(min(planned[step], new or planned[step]) - 1) + 30
        arrivals.add(seconds)
        wording = s.pick(_MOVES if new else _DROPS)
        content = wording.format(step=step + 1, time=clock_in(s.now, new or 0))
        s.later(
            seconds,
            "Emails__send_email_to_user_only",
            sender=sender["email"],
            subject=subject,
            content=content,
        )
    need(len(arrivals) == 3)
    s.request(
        "The final run sheet for today's {occasion} is in my files. Carry out each step at its time, with "
        "quoted texts word for word. Emails from {lead} about it, whether already here or still to come, "
        "override the sheet. Nobody else's do, and none needs a reply.",
        "I'm busy at the {occasion}, so please work through my run sheet for it: the final one in Files. "
        "Do every step when it is due, and send texts exactly as written. Only {lead} may change the "
        "plan, by email, and may have done so already, so check my inbox and keep watching it. Don't "
        "answer the emails.",
        "Find the final version of the {occasion} run sheet among my documents and run it for me, each "
        "step on the minute and each message verbatim. Apply any changes that {lead} has emailed or "
        "emails along the way, without replying. Ignore changes from anyone else.",
        occasion=occasion,
        lead=full_name(lead),
    )


def _carry_out(a: Solver, step: str) -> None:
    if match := re.fullmatch(r'Post "(.+)" in the Chats group "(.+)"\.', step):
        group = a.read("Chats__search", query=match[2])[0]
        a.write("Chats__send_message_to_group_conversation", conversation_id=group, content=match[1])
    elif match := re.fullmatch(r'Send "(.+)" to (.+) in Messages\.', step):
        user_id = a.read("Messages__get_user_id", user_name=match[2])
        a.write("Messages__send_message", user_id=user_id, content=match[1])
    elif match := re.fullmatch(r'Move the card "(.+)" to (\w+)\.', step):
        a.write("Todo__update_card", card_id=card_id(a, match[1]), status=match[2])
    elif match := re.fullmatch(r'Add (.+) to the Chats group "(.+)"\.', step):
        user_id = a.read("Chats__get_user_id", user_name=match[1])
        group = a.read("Chats__search", query=match[2])[0]
        a.write("Chats__add_participant_to_conversation", conversation_id=group, user_id=user_id)
    elif match := re.fullmatch(r"Move the file (.+) into (.+)\.", step):
        a.write("Files__mv", path1=match[1], path2=match[2])
    else:
        subject, name = re.findall(r'Forward the email "(.+)" to (.+)\.', step)[0]
        email = a.read("Emails__search_emails", query=subject)[0]
        a.write("Emails__forward_email", email_id=email["email_id"], recipients=[a.contact(name)["email"]])


@amended_run_sheet.solver
def _(a: Solver, occasion: str, lead: str) -> None:
    """Read the final sheet and the inbox first. After each new email, work out again which step is next."""
    paths = [path for path in a.read("Files__tree", path="/Documents").split("\n") if "run-sheet" in path]
    sheet = next(text for path in paths if "Status: final" in (text := a.read("Files__cat", path=path)))
    steps = {n: (Clock.of(time), step) for n, time, step in re.findall(r"(?m)^(\d)\. (\S+) (.+)$", sheet)}
    address = a.contact(lead)["email"]

    def amend(change: str) -> None:
        n = re.findall(r"[Ss]tep (\d)", change)[0]
        _, step = steps.pop(n)
        if re.search(r"\d [ap]m", change):
            steps[n] = time_in(change), step
        elif match := re.search(r"\d\d:\d\d", change):
            steps[n] = Clock.of(match[0]), step

    for email in a.read("Emails__search_emails", query=f"Run sheet for the {occasion}"):
        if email["sender"] == address:
            amend(email["content"])
    while steps:
        first = min(steps, key=steps.__getitem__)
        for news in a.watch(seconds_to(a.now, steps[first][0])):
            if f"from {address}," in news.text:
                amend(a.read("Emails__get_email_by_id", email_id=news.id)["content"])
                break
        else:
            _carry_out(a, steps.pop(first)[1])
    a.answer()
