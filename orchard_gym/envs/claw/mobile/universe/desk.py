"""What the user keeps for themselves: reminders, the to-do board, notes and files."""

from orchard_gym.envs.claw.clock import DAY, HOUR
from orchard_gym.envs.claw.mobile.universe.dates import iso_date
from orchard_gym.envs.claw.mobile.universe.dice import Dice, Record
from orchard_gym.envs.claw.mobile.universe.names import slug
from orchard_gym.envs.claw.mobile.universe.people import Cast
from orchard_gym.envs.claw.mobile.universe.schedule import Event
from orchard_gym.envs.claw.mobile.universe.shop import Shop
from orchard_gym.envs.claw.mobile.universe.words import LETTERS, TALK

_DESK = LETTERS["desk"]


def reminders(dice: Dice, count: int, events: list[Event]) -> Record:
    """Each falls on the evening before an event."""
    rows = []
    for event in dice.sample([event for event in events if event.start >= dice.today + 2 * DAY], count):
        due = event.start // DAY * DAY - DAY + dice.randint(17, 20) * HOUR
        about = "{title} is on {day} at {time}, at {venue}.".format_map(event.words)
        rows.append(
            {"title": f"Get ready for {event.record['title']}", "due_datetime": due, "description": about}
        )
    return {"reminders": _table(dice, "reminder_id", rows)}


def board(dice: Dice, count: int, cast: Cast) -> Record:
    chores = dice.sample(_DESK["chores"], 2 + count // 10)
    rows = [{"title": title, "assignee": None, "description": about} for title, about in chores]
    projects, papers = (
        dice.deck(cast.projects),
        {p: dice.deck(TALK["fillers"]["paper"]) for p in cast.projects},
    )
    while len(rows) < count:
        project = next(projects)
        title = f"{dice.pick(_DESK['tasks'])} the {project.name} {next(papers[project])}"
        assignee = dice.pick(project.members).name if len(rows) % 4 else None
        about = dice.pick(_DESK["task_notes"]).format(circle=project.name)
        rows.append({"title": title, "assignee": assignee, "description": about})
    statuses = dice.deck(("todo", "todo", "doing", "done"))
    for row in rows:
        row["status"] = next(statuses)
        days = dice.randint(-30, -1) if row["status"] == "done" else dice.randint(2, 28)
        row["due_date"] = iso_date(dice.today + days * DAY) if dice.random() < 0.8 else None
    return {"cards": _table(dice, "card_id", dice.shuffled(rows))}


def notes(dice: Dice, count: int, cast: Cast, events: list[Event]) -> Record:
    rows = []
    for project in cast.projects:
        team = "\n".join(f"- {person.name}, {person.record['job'].lower()}" for person in project.members)
        rows.append((f"{project.name} team", f"Who works on {project.name} with me:\n{team}", "Work"))
    for club in cast.clubs:
        members = ", ".join(person.name for person in club.members)
        rows.append((club.name, f"Meets at {club.venue}.\nPeople I know there: {members}.", "Personal"))
    meetings = [event for event in events if event.end < dice.now and event.circle in cast.projects]
    for event in dice.shuffled(meetings)[: (count - len(rows)) // 2]:
        rows.append((f"{event.record['title']}, {iso_date(event.start)}", _summary(dice, event), "Work"))
    friends = [person for person in cast.people if person.talk == "social"]
    for person in dice.sample(friends, count - len(rows)):
        ideas = "Something to do with {hobby}, or a copy of {book}.".format_map(dice.fillers())
        rows.append((f"Gift ideas for {person.name}", ideas, "Gifts"))
    records = [{"title": title, "content": content, "folder": folder} for title, content, folder in rows]
    return {"notes": _table(dice, "note_id", dice.shuffled(records))}


def files(dice: Dice, count: int, cast: Cast, events: list[Event], shop: Shop) -> Record:
    texts = {"/Documents/notes.txt": "To read: {book}.\nTo cook: {dish}.".format_map(dice.fillers())}
    for order in shop.state["orders"].values():
        texts[f"/Documents/Receipts/order-{order['order_id']}.txt"] = shop.receipt(order)
    for project in cast.projects:
        rows = [
            f"{person.name},{person.record['job']},{person.record['email']}" for person in project.members
        ]
        texts[f"/Documents/Projects/{project.name}/team.csv"] = "\n".join(["name,job,email", *rows])
    past = dice.shuffled([event for event in events if event.end < dice.now])
    share = (count - len(texts)) // 3
    for event in [event for event in past if event.circle in cast.projects][:share]:
        name = f"{iso_date(event.start)}-{slug(event.record['title'])}.txt"
        texts[f"/Documents/Projects/{event.attendees[0].circle}/{name}"] = _summary(dice, event)
    for index, event in enumerate(
        [event for event in past if event.record["tag"] not in ("Work", "Health")][:share]
    ):
        caption = "Photo taken at {venue} on {day}: {title}.".format_map(event.words)
        texts[f"/Pictures/{iso_date(event.start)}-photo-{index + 1}.jpg"] = caption
    while len(texts) < count:
        words, (name, text) = dice.fillers(), dice.pick(_DESK["downloads"])
        stem, copy = f"/Downloads/{slug(name.format_map(words))}", 1
        path = f"{stem}.txt"
        while path in texts:
            copy += 1
            path = f"{stem}-{copy}.txt"
        texts[path] = text.format_map(words)

    tree: dict[str, str | None] = {"/Documents": None, "/Downloads": None, "/Pictures": None, **texts}
    for path in texts:
        while (path := path.rpartition("/")[0]) not in tree:
            tree[path] = None
    return {"files": dict(sorted(tree.items()))}


def _summary(dice: Dice, event: Event) -> str:
    outcome: str = dice.pick(_DESK["outcomes"]).format_map(dice.fillers())
    return "{title}, {day}, at {venue}.\nWith: {attendees}.\n".format_map(event.words) + outcome


def _table(dice: Dice, id_field: str, rows: list[Record]) -> dict[str, Record]:
    return {(key := dice.new_id()): {id_field: key, **row} for row in rows}
