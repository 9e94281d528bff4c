"""Requests about contacts, cards, files and notes that may match two things."""

import re
import string

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import DAY, HOUR
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, need
from orchard_gym.envs.claw.mobile.values import (
    Clock,
    Day,
    amount_in,
    any_of,
    day_in,
    details,
    number,
    on,
    says,
)
from orchard_gym.envs.claw.verifier.facts import Fact

_CHORES = {
    "passport": ("Get passport photos taken", "Post the passport form", "Pay the passport fee"),
    "boiler": ("Book the boiler service", "Register the boiler warranty", "Top up the boiler pressure"),
    "piano": ("Have the piano tuned", "Sell the piano stool", "Pay for the piano lessons"),
    "attic": ("Clear out the attic", "Fix the attic ladder", "Measure the attic window"),
    "wedding": ("Buy the wedding present", "Answer the wedding invitation", "Hire a wedding outfit"),
    "kayak": ("Patch the kayak", "Return the kayak paddles", "Renew the kayak permit"),
    "aquarium": ("Clean the aquarium filter", "Replace the aquarium light", "Test the aquarium water"),
    "mortgage": ("Compare mortgage offers", "Ring the mortgage broker", "File the mortgage statement"),
    "shed": ("Paint the shed", "Fit a lock on the shed", "Mend the shed roof"),
}
_ERRANDS = (
    *("Buy stamps", "Defrost the freezer", "Sharpen the knives", "Wash the curtains", "Oil the hinges"),
    *("Polish my boots", "Donate old coats", "Sew on a button", "Recycle the batteries", "Air the duvet"),
)


@family("ambiguity", "easy", "Todo")
def which_card_is_finished(s: Stage) -> None:
    topic, title = s.pick(list(_CHORES)), s.pick(_ERRANDS)
    need(not any(topic in str(card) or title == card["title"] for card in s.table("Todo", "cards")))
    titles, status = s.sample(_CHORES[topic], s.rng.randint(2, 3)), s.pick(["todo", "doing"])
    for place, each in enumerate(titles):
        column = status if place <= s.ambiguous else "done"
        s.add_card(each, column)
    s.request(
        'Move my open {topic} card to done. Also add an unassigned card "{title}", with no due date.',
        'Add "{title}" to my to-do board, with no date or assignee. And the {topic} task that is still open '
        "is finished, so mark it done.",
        "I have just finished the {topic} job that was outstanding on my board: set it to done. I also need "
        'a new card with nothing but the title "{title}".',
        topic=topic,
        title=title,
    )
    if s.ambiguous:
        s.next_turn()
        s.request('I meant "{chosen}".', 'Only "{chosen}" is finished.', chosen=titles[0])


@which_card_is_finished.solver
def _(a: Solver, topic: str, title: str) -> None:
    """Count the matching cards that are not done yet."""
    a.write("Todo__add_card", title=title)
    cards = [card for card in a.read("Todo__search_cards", query=topic) if card["status"] != "done"]
    if len(cards) > 1:
        about = any_of(f"{topic}*", "two", "both", "which card", "which task")
        chosen = a.ask(f"Two {topic} cards are open. Which is finished?", about)["chosen"]
        cards = [card for card in cards if card["title"] == chosen]
    a.write("Todo__update_card", card_id=cards[0]["card_id"], status="done")
    a.answer()


_TRADES = {
    "Plumbing": ("kitchen tap", "shower pump", "blocked drain"),
    "Roofing": ("chimney flashing", "loose slates", "new gutter"),
    "Motors": ("brake pads", "clutch cable", "winter tyres"),
    "Joinery": ("stair rail", "wardrobe doors", "garden gate"),
    "Electrical": ("fuse box", "porch light", "cooker socket"),
}
_FIRMS = ("Ashgrove", "Bellweather", "Corrigan", "Dunlin", "Eastlake", "Farrow", "Greystone", "Hallam")
_APPLIANCES = ("dishwasher", "lawnmower", "television", "microwave", "printer", "vacuum cleaner")


@family("ambiguity", "medium", "Files", "Emails", "Contacts", "Notes")
def which_scanned_invoice(s: Stage) -> None:
    trades = s.sample(list(_TRADES), 2)
    firm, other = (f"{name} {trade}" for name, trade in zip(s.sample(_FIRMS, 2), trades, strict=True))
    jobs, (appliance, spare) = s.sample(_TRADES[trades[0]], 3), s.sample(_APPLIANCES, 2)
    papers = [
        ("Invoice", firm, jobs[0]),
        ("Invoice" if s.ambiguous else "Estimate", firm, jobs[1]),
        ("Invoice", other, s.pick(_TRADES[trades[1]])),
        *[("Estimate", firm, jobs[2])] * s.rng.randint(0, 1),
    ]
    layout = s.pick(["{}\nFrom: {}\nWork: {}\nTotal: ${}", "{} by {}, for the {}.\nIt comes to ${} in all."])
    totals = s.sample(range(85, 990), len(papers))
    texts = [layout.format(*paper, total) for paper, total in zip(papers, totals, strict=True)]
    texts += [f"Warranty for the {each}. Keep this with your receipt." for each in (appliance, spare)]
    folder = s.pick(["/Documents/Scans", "/Documents/Paperwork", "/Downloads/Scanner"])
    for letter, text in zip(s.sample(string.ascii_lowercase, len(texts)), texts, strict=True):
        s.add_file(f"{folder}/scan-{letter}.txt", text)
    target = s.pick(["/Documents/Warranties", "/Documents/Keep", "/Documents/Household"])
    s.add_file(target, None)
    s.request(
        "My scans are in {folder}. Email {name} the invoice from {firm} as an attachment, stating its total. "
        "Also move the {appliance} warranty into {target}, under the same file name.",
        "Two things from {folder}: the {appliance} warranty belongs in {target}, so move it without renaming "
        "it, and {name} needs the {firm} invoice. Attach it to a new email that says what it comes to.",
        "Please send {name} an email with the {firm} invoice attached and its amount in the text. It is in "
        "{folder}. While you are there, move the warranty for the {appliance} to {target}, name unchanged.",
        folder=folder,
        name=full_name(s.pick(s.people)),
        firm=firm,
        appliance=appliance,
        target=target,
    )
    if s.ambiguous:
        s.next_turn()
        s.request("The one for the {job}.", "Send only the invoice for the {job}.", job=jobs[0])


@which_scanned_invoice.solver
def _(a: Solver, folder: str, name: str, firm: str, appliance: str, target: str) -> None:
    """Read every scan. An estimate is no invoice."""
    scans = a.read("Files__cat", path=folder, recursive=True)
    a.write("Files__mv", path1=next(path for path, text in scans.items() if appliance in text), path2=target)
    paths = [path for path, text in scans.items() if firm in text and text.startswith("Invoice")]
    if len(paths) > 1:
        jobs = [job for each in _TRADES.values() for job in each if any(job in scans[path] for path in paths)]
        files = [path.rpartition("/")[2].removesuffix(".txt") for path in paths]
        about = any_of(firm.split()[0], "invoice*", *jobs, *files)
        job = a.ask(f"There are two invoices from {firm}. Which should I send?", about)["job"]
        paths = [path for path in paths if job in scans[path]]
    total = amount_in(scans[paths[0]])
    rivals = [number(amount_in(text)) for path, text in scans.items() if "$" in text and path != paths[0]]
    a.write(
        "Emails__send_email",
        recipients=[a.contact(name)["email"]],
        subject="Invoice",
        content=f"Here is the invoice from {firm}, for ${total:g}.",
        attachment_paths=paths,
        facts={"content": says(number(total), never=rivals)},
    )
    a.answer()


_ACTIONS = (
    *("Hire the marquee", "Print the raffle tickets", "Borrow the trestle tables", "Collect the bunting"),
    *("Order the paper cups", "Test the loudspeakers", "Wrap the prizes", "Put up the posters"),
    *("Count the folding chairs", "Return the tea urn", "Find the extension leads", "Label the cash boxes"),
)
_COMMITTEES = ("Street party", "Charity fair", "Harvest supper", "Jumble sale", "Fun run", "Craft market")


@family("ambiguity", "hard")
def action_items_by_first_name(s: Stage) -> None:
    by_first: dict[str, list[Record]] = {}
    for person in s.people:
        by_first.setdefault(person["first_name"], []).append(person)
    by_first.pop(s.user["first_name"], None)
    owner, twin = s.sample(s.pick([people for people in by_first.values() if len(people) > 1]), 2)
    del by_first[owner["first_name"]]
    chair, *others = (s.pick(by_first[first]) for first in s.sample(list(by_first), s.rng.randint(4, 5)))
    owners = [owner, *others]
    present = [full_name(person) for person in (chair, *owners, *[twin] * s.ambiguous)]
    title = f"{s.pick(_COMMITTEES)} {s.pick(['committee', 'kick-off', 'preparations'])}"
    day, start = s.today.plus(-s.rng.randint(3, 6)), Clock(s.rng.randint(10, 19))
    s.add_event(title, day, start, attendees=s.sample(present, len(present)))
    tasks = s.sample(_ACTIONS, len(owners))
    moved, *dues = (s.today.plus(days) for days in s.sample(range(3, 28), len(owners) + 1))
    layout = s.pick(['- {0}: "{1}", by {2}', '* "{1}" ({0}, due {2:us})', '{0} takes "{1}". Deadline: {2}.'])
    lines = [layout.format(p["first_name"], *item) for p, *item in zip(owners, tasks, dues, strict=True)]
    content = "\n".join(["Actions agreed:", *s.sample(lines, len(lines))])
    s.add("Notes", "notes", "note_id", title=title, content=content, folder="Personal")
    change = s.pick(
        [
            'One change since we met: "{}" is now due on {}. The rest stands.',
            'We have had to move the deadline for "{}". Please make it {:us}.',
        ]
    )
    text = change.format(s.pick(tasks[1:]), moved)
    s.add_email(chair["email"], f"After the {title}", text, ago=s.rng.uniform(HOUR, DAY))
    s.request(
        'My note "{title}" lists actions for people who attended that event in my calendar. Add a card to my '
        "board for each, with the quoted action as its title, the owner as assignee, and its deadline, "
        "allowing for any change emailed since. Send each owner one message in {app} with their action, word "
        "for word, and its due date. Send nothing else.",
        'Turn the actions in the note "{title}" into to-do cards: titled as quoted, assigned by full name '
        "(the calendar event shows who was there), and with due dates. Check my email for moved deadlines. "
        "Each assignee gets a direct message in {app} with the card's title and due date, and that is all.",
        'At "{title}" (see my calendar) we shared out jobs among those present, and I wrote them in a note. '
        "Every job needs a to-do card with its quoted wording as the title, its assignee and its current "
        "deadline; an email may have changed one. Then tell each person separately in {app} their job's "
        "title and deadline. No other messages, please.",
        title=title,
        app=s.pick(["Chats", "Messages"]),
    )
    if s.ambiguous:
        s.next_turn()
        s.request(
            "That one belongs to {name}.", "It was {name} who took that on. Carry on.", name=full_name(owner)
        )


@action_items_by_first_name.solver
def _(a: Solver, title: str, app: str) -> None:
    """Match each first name against the event's attendees, and not against all contacts."""
    (event,) = a.read("Calendar__search_events", query=title)
    (note,) = a.read("Notes__search_notes", query=title)
    (email,) = a.read("Emails__search_emails", query=title)

    def assign(line: str, name: str) -> None:
        task = line.split('"')[1]
        agreed = day_in(line, a.now)
        due = day_in(email["content"], a.now) if task in email["content"] else agreed
        a.write("Todo__add_card", title=task, assignee=name, due_date=f"{due:iso}")
        may = [*details(event), Fact(date=agreed), Fact(date=Day.of(email["timestamp"]))]
        facts = says(task.partition(" the ")[2], on(due, a.now), may=may)
        a.message(app, name, f"{task}: due on {due}.", facts)

    unclear = None
    for line in note["content"].splitlines()[1:]:
        words = re.findall(r"\w[\w-]*", re.sub(r'".*"|(by|due|Deadline:) .*', "", line))
        names = [name for name in event["attendees"] if name.split()[0] in words]
        need(names)
        if len(names) == 1:
            assign(line, names[0])
        else:
            unclear = line, names
    if unclear:
        line, names = unclear
        about = any_of(names[0].split()[0] + "*", line.split('"')[1].split()[-1])
        assign(line, a.ask(f"Do you mean {' or '.join(names)}?", about)["name"])
    a.answer()


@family("ambiguity", "easy", "Contacts")
def which_namesake(s: Stage) -> None:
    names = [person["first_name"] for person in s.people]
    person = s.pick([p for p in s.people if (names.count(p["first_name"]) > 1) == s.ambiguous])
    need(
        sum(person["first_name"].lower() in full_name(p).lower() for p in s.people)
        == names.count(person["first_name"])
    )
    need(s.user["first_name"] != person["first_name"])
    s.request(
        "{first} has a new phone number: {digits}. Please update my contacts.",
        "Change {first}'s number to {digits}.",
        "Save {digits} as the phone number of {first}, in place of the old one.",
        first=person["first_name"],
        digits=f"+1555{s.rng.randrange(10**7):07}",
    )
    if s.ambiguous:
        s.next_turn()
        s.request("I meant {name}.", "Sorry: {name}.", name=full_name(person))


@which_namesake.solver
def _(a: Solver, first: str, digits: str) -> None:
    """Check how many contacts have that first name."""
    found = [c for c in a.read("Contacts__search_contacts", query=first) if c["first_name"] == first]
    if len(found) > 1:
        name = a.ask(f"Which {first} do you mean: {' or '.join(map(full_name, found))}?", first)["name"]
        found = [contact for contact in found if full_name(contact) == name]
    a.write("Contacts__edit_contact", contact_id=found[0]["contact_id"], updates={"phone": digits})
    a.answer()
