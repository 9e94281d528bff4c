"""Jobs of filing: mail, attachments, cards and minutes."""

import re

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import DAY, HOUR
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, need
from orchard_gym.envs.claw.mobile.values import Clock, Day, amount_in, day_in, number, says

_FIRMS = ["Ashgrove", "Bellweather", "Copperfield", "Drumlin", "Elderflower", "Foxglove", "Greyling"]
_FIRMS += ["Hartwell", "Inglenook", "Jackdaw", "Kittiwake", "Longacre", "Moorhen", "Nettlebed"]
_ADVERTS = ["Our sale starts now", "New in store", "Picked for you", "Last chance", "Members' preview"]
_ADVERTS += ["Free delivery for a while", "Back in stock", "A thank-you from us", "Tell us what you think"]


@family("execution", "easy", "Emails")
def keep_the_newest_mailshot(s: Stage) -> None:
    firm, other = (name.lower() for name in s.sample(_FIRMS, 2))
    box, other_box = s.sample(["news", "offers", "hello", "deals", "club"], 2)
    address = f"{box}@{firm}.example.com"
    senders = [address] * s.rng.randint(2, 4)
    senders += [f"{other_box}@{firm}.example.com", f"{box}@{other}.example.com"]
    subjects, ages = s.sample(_ADVERTS, len(senders)), s.sample(range(1, 45), len(senders))
    for sender, subject, days in zip(senders, subjects, ages, strict=True):
        s.add_email(sender, subject, f"{subject}. See our website for more.", ago=days * DAY)
    s.request(
        "Delete the emails from {address} in my inbox, but keep the newest one.",
        "I only need the most recent email from {address}. Move the rest of them from my inbox to the trash.",
        "My inbox has several emails from {address}. Leave the latest where it is and bin the older ones.",
        address=address,
    )


@keep_the_newest_mailshot.solver
def _(a: Solver, address: str) -> None:
    """Search for the whole address: other senders look alike."""
    emails = a.read("Emails__search_emails", query=address)
    for email in sorted(emails, key=lambda email: email["timestamp"])[:-1]:
        a.write("Emails__delete_email", email_id=email["email_id"])
    a.answer()


_ACTIONS = ["Order the name badges", "Draft the press release", "Get three catering quotes", "Hire a van"]
_ACTIONS += ["Proofread the brochure", "Renew the insurance", "Test the projector", "Print the floor plan"]
_ACTIONS += ["Brief the volunteers", "Chase the sponsors", "Design the poster", "Apply for the permit"]
_ACTIONS += ["Count the spare chairs", "Write the welcome speech", "Find a photographer", "Label the boxes"]


@family("execution", "easy", "Todo")
def hand_over_open_cards(s: Stage) -> None:
    leaver, heir, other = map(full_name, s.sample(s.people, 3))
    need(sum(card["assignee"] == leaver for card in s.table("Todo", "cards")) <= 2)
    cards = [(leaver, s.pick(["todo", "doing"])) for _ in range(s.rng.randint(1, 3))]
    cards += [(leaver, "done"), (other, "todo"), (heir, "doing")]
    for title, (name, status) in zip(s.sample(_ACTIONS, len(cards)), cards, strict=True):
        due = s.today.plus(s.rng.randint(2, 20) * (-1 if status == "done" else 1)).isoformat()
        s.add_card(title, status, due, name)
    s.request(
        "{leaver} is going on leave. Reassign all their cards that aren't done to {heir}.",
        "On my to-do board, give {heir} every unfinished card that is assigned to {leaver}.",
        "{heir} is taking over from {leaver}. Change the assignee on the cards accordingly, apart from those "
        "that are already done.",
        leaver=leaver,
        heir=heir,
    )


@hand_over_open_cards.solver
def _(a: Solver, leaver: str, heir: str) -> None:
    """Cards in both `todo` and `doing` are unfinished."""
    for card in a.read("Todo__search_cards", query=leaver):
        if card["assignee"] == leaver and card["status"] != "done":
            a.write("Todo__update_card", card_id=card["card_id"], assignee=heir)
    a.answer()


_OCCASIONS = ("Open day", "Charity auction", "Street fair", "Trade show", "Alumni reunion", "Awards night")
_MINUTED = (
    '- "{task}": {who}, by {day}',
    '- {who}: "{task}", due {day}',
    '- By {day}: "{task}" ({who})',
)
_NEW_DATE = ('the deadline for "{task}" is now {day}.', '"{task}" should be ready by {day} instead.')
_NEW_OWNER = ('{who} takes over "{task}", with the same deadline.', '"{task}" goes to {who} instead.')
_DROPPED = ('we have dropped "{task}".', '"{task}" is dropped, as nobody needs it any more.')


@family("execution", "hard")
def minutes_into_cards(s: Stage) -> None:
    topic, (chair, heir, *team) = s.pick(_OCCASIONS), s.sample(s.people, 7)
    tasks, count = s.sample(_ACTIONS, 14), s.rng.randint(9, 11)
    days = [s.today.plus(ahead) for ahead in s.sample(range(3, 40), 16)]
    for ago, chosen in ((s.rng.randint(5, 8), tasks[:count]), (s.rng.randint(15, 25), tasks[count - 1 :])):
        owners = ["Me"] * s.rng.randint(2, 3) + [full_name(s.pick(team)) for _ in chosen]
        lines = [
            s.pick(_MINUTED).format(task=task, who=who, day=day if ago < 10 else day.plus(-2))
            for task, who, day in zip(chosen, owners, days, strict=False)
        ]
        text = "\n".join([f"Chaired by {full_name(chair)}.", "Actions:", *s.sample(lines, len(lines))])
        title = f"{topic} meeting, {s.today.plus(-ago):iso}"
        s.add("Notes", "notes", "note_id", title=title, content=text, folder="Work")
    moved, passed, dropped = s.sample(tasks[:count], 3)
    changes = [
        s.pick(_NEW_DATE).format(task=moved, day=days[-1]),
        s.pick(_NEW_DATE).format(task=moved, day=days[-2]),
        s.pick(_NEW_OWNER).format(task=passed, who=full_name(heir)),
        s.pick(_DROPPED).format(task=dropped),
    ]
    for change, hours in zip(changes, s.sample(range(3, 90, 6), 4), strict=True):
        text = s.pick(["About the {} meeting: ", "A change to the {} actions: "]).format(topic) + change
        if s.rng.random() < 0.5:
            s.add_email(chair["email"], f"{topic} actions", text, ago=hours * HOUR)
        else:
            s.add_message("Chats", s.conversation("Chats", chair), chair, text, ago=hours * HOUR)
    s.request(
        "Go through the actions in my note of the latest {topic} meeting, allowing for the changes that its "
        "chair has sent me since by email or on Chats. Each action of someone else's gets a card in the todo "
        "column, with its assignee and due date. Each of mine gets no card, but a reminder at {time} on the "
        "day before it is due. Use the quoted wording of the action as the title.",
        "I took notes at the most recent {topic} meeting, and whoever chaired it has amended some actions "
        "since, in emails or Chats. For the list as it now stands: add to-do cards for other people's "
        "actions, assigned to them and due on the deadline, and for my own just set reminders, at {time:12} "
        "one day before the deadline. Titles are exactly the words in quotes. Leave the note as it is.",
        "Please set up the follow-ups from the last {topic} meeting; the minutes are in Notes. Check my mail "
        "and Chats first, because the chair's latest word overrides them. What falls to me becomes only a "
        "reminder, for {time} on the eve of its due date. Everything else becomes a new card with status "
        "todo, its owner as assignee and its due date. Name each one as the minutes quote it.",
        topic=topic,
        time=Clock(s.rng.randint(8, 18), s.pick([0, 15, 30, 45])),
    )


@minutes_into_cards.solver
def _(a: Solver, topic: str, time: Clock) -> None:
    """Apply the chair's changes in the order they were sent, before adding anything."""
    note = max(a.read("Notes__search_notes", query=f"{topic} meeting"), key=lambda note: note["title"])
    actions: dict[str, Record] = {}
    for line in note["content"].split("\n")[2:]:
        who = next(filter(None, re.findall(r'": (.+), by |^- (?!By )(.+): "|\((.+)\)$', line)[0]))
        actions[line.split('"')[1]] = {"who": who, "day": day_in(line, a.now)}
    changes = a.read("Emails__search_emails", query=topic)
    for key in a.read("Chats__search", query=topic):
        since = Day.of(note["title"][-10:]).at()
        changes += a.read("Chats__read_conversation", conversation_id=key, min_date=since, limit=100)[
            "messages"
        ]
    for change in sorted(changes, key=lambda change: change["timestamp"]):
        if topic not in (text := change["content"]):
            continue
        task = text.split('"')[1]
        if "dropped" in text:
            del actions[task]
        elif owner := re.search(r": (.+) takes over|goes to (.+) instead", text):
            actions[task]["who"] = owner[1] or owner[2]
        else:
            actions[task]["day"] = day_in(text, a.now)
    for task, action in actions.items():
        if action["who"] == "Me":
            a.write("Reminders__add_reminder", title=task, due_datetime=action["day"].plus(-1).at(time))
        else:
            a.write("Todo__add_card", title=task, assignee=action["who"], due_date=action["day"].isoformat())
    a.answer()


_WORKS = ["attic conversion", "bathroom refit", "garage rebuild", "roof repair", "cellar renovation"]
_WORKS += ["porch extension", "conservatory build", "shed restoration"]
_COVERS = ("Please find attached invoice {code} for the {job}.", "Here is our invoice {code}, for the {job}.")
_REPLACES = (" It replaces invoice {old}, which had a mistake.", " This one replaces invoice {old}.")
_SETTLED = ("Paid in full, with thanks.", "Payment received. Nothing is owed.", "Settled by bank transfer.")
_OWED = ("Payment is outstanding.", "Not yet paid.", "Please pay this amount by bank transfer.")


@family("execution", "hard")
def file_the_invoices(s: Stage) -> None:
    job, other_job = s.sample(_WORKS, 2)
    count = s.rng.randint(4, 6)
    firms, amounts = s.sample(_FIRMS, count + 2), s.sample(range(110, 1900), count + 3)
    codes = [f"{s.pick(['KT', 'RM', 'PL', 'GW'])}{n}" for n in s.sample(range(1000, 9999), count + 3)]

    def send(firm: str, cover: str, status: str, days: int, kind: str = "Invoice", work: str = job) -> str:
        code = codes.pop()
        text = f"{firm} Ltd\n{kind} {code}\nFor: {work}\nAmount: ${amounts.pop()}\n{status}"
        s.add_email(
            f"accounts@{firm.lower()}.example.com",
            f"{kind} {code}",
            cover.format(code=code, job=work),
            ago=days * DAY + s.rng.randint(0, 8) * HOUR,
            attachments={f"{firm.lower()}-{code}.txt": text},
        )
        return code

    paid = s.sample(range(count), s.rng.randint(1, count - 2))
    old = send(firms[0], s.pick(_COVERS), s.pick(_OWED), s.rng.randint(26, 40))
    for place, firm in enumerate(firms[:count]):
        cover = s.pick(_COVERS) + ("" if place else s.pick(_REPLACES).format(old=old))
        send(firm, cover, s.pick(_SETTLED if place in paid else _OWED), s.rng.randint(1, 25))
    quote = "Attached is our estimate {code} for more work on the {job}."
    send(firms[-1], quote, "This is an estimate only.", s.rng.randint(1, 40), kind="Estimate")
    send(firms[-2], s.pick(_COVERS), s.pick(_OWED), s.rng.randint(1, 40), work=other_job)
    s.request(
        "My inbox has invoices for the {job}. Delete any email whose invoice was replaced by a later one, "
        "without saving it. Save the other invoices to a new folder, {folder}, and move those that say they "
        "are paid into a subfolder of it called Paid. Then send {name} one email with the unpaid ones "
        "attached, stating their total.",
        "Sort out the {job} invoices that I was emailed. Under their own file names, the settled ones should "
        "end up in {folder}/Paid and those still owed directly in {folder}; each file says which it is. A "
        "superseded invoice isn't to be kept: just put its email in the trash. Finally, write a single email "
        "to {name} that gives the total owed and has the owed invoices attached.",
        "{name} needs one email from me with every unpaid invoice for the {job} attached, and their sum in "
        "the text. The invoices are in my inbox. Download them to {folder} (create it) to see which are "
        "paid, and move the paid ones on to {folder}/Paid. Skip any invoice that has been replaced, and "
        "trash the email it came in. The other emails stay put.",
        job=job,
        folder=f"/Documents/{s.pick(['Invoices', 'Bills', 'Builders', 'House', job.split()[0].title()])}",
        name=full_name(s.pick(s.people)),
    )


@file_the_invoices.solver
def _(a: Solver, job: str, folder: str, name: str) -> None:
    """An email says which invoice it replaces; only the file says whether it is paid."""
    emails = [e for e in a.read("Emails__search_emails", query=job) if e["subject"].startswith("Invoice")]
    replaced = re.findall(r"replaces invoice (\w+)", " ".join(email["content"] for email in emails))
    a.write("Files__mkdir", path=f"{folder}/Paid")
    owed: dict[str, float] = {}
    harmless: list[float] = [a.today.year]
    for email in emails:
        code = email["subject"].split()[1]
        harmless.append(int(code[2:]))
        if code in replaced:
            a.write("Emails__delete_email", email_id=email["email_id"])
            continue
        (path,) = a.write("Emails__download_attachments", email_id=email["email_id"], path_to_save=folder)
        text = a.read("Files__cat", path=path)
        harmless.append(amount_in(text))
        if text.endswith(_SETTLED):
            a.write("Files__mv", path1=path, path2=f"{folder}/Paid")
        else:
            owed[path] = amount_in(text)
    need((total := sum(owed.values())) not in harmless)
    a.write(
        "Emails__send_email",
        recipients=[a.contact(name)["email"]],
        subject="Unpaid invoices",
        content=f"The attached invoices for the {job} come to ${total:g}.",
        attachment_paths=list(owed),
        facts={"content": says(number(total), may=map(number, harmless))},
    )
    a.answer()
