"""The mailbox."""

from base64 import b64encode
from collections.abc import Sequence
from datetime import datetime
from operator import itemgetter

from orchard_gym.envs.claw.clock import DAY, HOUR
from orchard_gym.envs.claw.mobile.universe.dates import iso_date
from orchard_gym.envs.claw.mobile.universe.dice import SLOT, Dice, Record
from orchard_gym.envs.claw.mobile.universe.names import slug
from orchard_gym.envs.claw.mobile.universe.people import Cast, Person
from orchard_gym.envs.claw.mobile.universe.schedule import Event
from orchard_gym.envs.claw.mobile.universe.shop import Shop
from orchard_gym.envs.claw.mobile.universe.sizes import Counts
from orchard_gym.envs.claw.mobile.universe.stale import Statement
from orchard_gym.envs.claw.mobile.universe.words import LETTERS

_SHOP, _MAGAZINE = "orders@shop.example.com", "letters@digest.example.org"


def mailbox(
    dice: Dice, counts: Counts, cast: Cast, events: list[Event], shop: Shop, statements: list[Statement]
) -> Record:
    box = _Mailbox(dice, cast)
    for statement in statements:
        box.letter(statement.sender, [cast.user], statement.subject, statement.text, statement.time)
    for order in shop.state["orders"].values():
        time = datetime.fromisoformat(order["order_date"]).timestamp()
        text = (
            f"Thank you for your order.\n\n{shop.receipt(order)}\nDelivery to: {cast.user.record['address']}"
        )
        box.bulk("INBOX", _SHOP, f"Order confirmation {order['order_id']}", text, time)
    for _ in range(1 + counts.emails // 45):
        box.draft()
        box.newsletter("TRASH")

    # As many letters look ahead as look back, though the past has more events.
    meetings = [event for event in events if event.attendees]
    upcoming = dice.deck([event for event in meetings if event.start > dice.now])
    past = dice.deck([event for event in meetings if event.start < dice.now] or meetings)
    for _ in range(2 + counts.emails // 30):
        box.outline(next(upcoming))
    box.answer(box.project_news(), always=True)
    while box.count < counts.emails:
        if (roll := dice.random()) < 0.1:
            box.newsletter("INBOX")
            continue
        if roll < 0.6:
            email = box.about(next(upcoming if roll < 0.35 else past))
        else:
            email = box.project_news() if roll < 0.8 else box.personal_news()
        if box.count < counts.emails:
            box.answer(email)
    return box.state()


class _Mailbox:
    def __init__(self, dice: Dice, cast: Cast) -> None:
        self._dice, self._cast, self._user = dice, cast, cast.user
        self._folders: dict[str, list[Record]] = {"INBOX": [], "SENT": [], "DRAFT": [], "TRASH": []}
        self._times: set[float] = set()
        self._by_address = {person.record["email"]: person for person in (cast.user, *cast.people)}
        self._friends = dice.deck([person for person in cast.people if person.talk == "social"])

    @property
    def count(self) -> int:
        return len(self._times)

    def state(self) -> Record:
        for emails in self._folders.values():
            emails.sort(key=itemgetter("timestamp"), reverse=True)
        answered = {email["parent_id"] for email in self._folders["SENT"]}
        unanswered = [email for email in self._folders["INBOX"] if email["email_id"] not in answered]
        for email in self._dice.sample(unanswered[: 5 + self.count // 10], 3 + self.count // 30):
            email["is_read"] = False
        folders = {name: {"folder_name": name, "emails": emails} for name, emails in self._folders.items()}
        return {"user_email": self._user.record["email"], "view_limit": 5, "folders": folders}

    def bulk(self, folder: str, sender: str, subject: str, content: str, time: float) -> None:
        self._add(folder, sender, [self._user], subject, content, time)

    def letter(
        self, sender: Person, readers: Sequence[Person], subject: str, body: str, time: float
    ) -> Record:
        """From one person to the first reader, with the others in copy."""
        greeting = self._dice.pick(LETTERS["greetings"]).format(to=readers[0].record["first_name"])
        content = (
            f"{greeting}\n\n{body}\n\n{self._dice.pick(LETTERS['closings'])}\n{sender.record['first_name']}"
        )
        folder = "SENT" if sender is self._user else "INBOX"
        return self._add(folder, sender.record["email"], readers, subject, content, time)

    def about(self, event: Event) -> Record:
        dice = self._dice
        if event.is_well_past(dice) and dice.random() < 0.5:
            return self._among(event.attendees, "after", event.words, event.time_after(dice))
        return self._among(event.attendees, "before", event.words, event.time_before(dice))

    def outline(self, event: Event) -> None:
        subject, body = self._fill("agenda", event.words)
        sender, *others = event.attendees
        email = self.letter(sender, [self._user, *others], subject, body, event.time_before(self._dice))
        text = (
            "{title}\n{day}, {time} to {end}\n{place}\n\n".format_map(event.words)
            + event.record["description"]
        )
        name = f"{slug(event.record['title'])}-{iso_date(event.start)}.txt"
        email["attachments"] = {name: b64encode(text.encode()).decode()}

    def project_news(self) -> Record:
        project = self._dice.pick(self._cast.projects)
        people = self._dice.sample(project.members, self._dice.randint(1, 3))
        return self._among(people, "work", {"circle": project.name}, self._dice.days_ago(60, 2))

    def personal_news(self) -> Record:
        return self._among([next(self._friends)], "social", {}, self._dice.past())

    def newsletter(self, folder: str) -> None:
        self.bulk(folder, _MAGAZINE, *self._fill("newsletters", {}), self._dice.past())

    def draft(self) -> None:
        subject, body = self._fill("drafts", {})
        self._add(
            "DRAFT", self._user.record["email"], [next(self._friends)], subject, body, self._dice.past()
        )

    def answer(self, email: Record, *, always: bool = False) -> None:
        dice, sent = self._dice, email["timestamp"]
        if always or (sent < dice.now - 2 * DAY and dice.random() < 0.4):
            sender, reader = self._by_address[email["recipients"][0]], self._by_address[email["sender"]]
            subject, time = f"Re: {email['subject']}", dice.past(sent + SLOT, sent + 12 * HOUR)
            reply = self.letter(sender, [reader], subject, dice.pick(LETTERS["replies"]), time)
            reply["parent_id"] = email["email_id"]

    def _among(self, people: list[Person], kind: str, words: dict[str, str], time: float) -> Record:
        first, *others = self._dice.shuffled(people)
        from_user = first.talk != "service" and self._dice.random() < 0.25
        sender, reader = (self._user, first) if from_user else (first, self._user)
        return self.letter(sender, [reader, *others], *self._fill(kind, words), time)

    def _fill(self, kind: str, words: dict[str, str]) -> tuple[str, str]:
        words = self._dice.fillers() | words
        subject, body = self._dice.pick(LETTERS[kind])
        return subject.format_map(words), body.format_map(words)

    def _add(
        self, folder: str, sender: str, readers: Sequence[Person], subject: str, content: str, slot: float
    ) -> Record:
        while (time := slot + self._dice.randrange(1, SLOT)) in self._times:
            pass
        self._times.add(time)
        email: Record = {
            "email_id": self._dice.new_id(),
            "sender": sender,
            "recipients": [readers[0].record["email"]],
            "cc": [person.record["email"] for person in readers[1:]],
            "subject": subject,
            "content": content,
            "parent_id": None,
            "attachments": {},
            "timestamp": time,
            "is_read": True,
        }
        self._folders[folder].append(email)
        return email
