"""The two messaging apps."""

from collections.abc import Iterator
from itertools import cycle
from operator import itemgetter

from orchard_gym.envs.claw.mobile.universe.dice import SLOT, Dice, Record
from orchard_gym.envs.claw.mobile.universe.people import Cast, Circle, Person
from orchard_gym.envs.claw.mobile.universe.schedule import Event
from orchard_gym.envs.claw.mobile.universe.sizes import Counts
from orchard_gym.envs.claw.mobile.universe.stale import Statement
from orchard_gym.envs.claw.mobile.universe.words import TALK

_GROUP_TITLES = {
    "Messages": {"family": "{last} family", "project": "{circle} updates", "club": "{circle} news"},
    "Chats": {"family": "Family chat", "project": "{circle} team", "club": "{circle} regulars"},
}
_LONGEST_PAUSE = SLOT // 4  # a script of three lines stays within its slot


class _Thread:
    def __init__(
        self,
        dice: Dice,
        title: str,
        user: Person,
        others: list[Person],
        events: list[Event],
        ids: dict[str, str],
    ) -> None:
        self._dice, self._title, self._user, self._others, self._ids = dice, title, user, others, ids
        self._everyone = [user, *others]
        self._unmentioned = dice.shuffled(events)
        self._scripts: Iterator[list[str]] = dice.deck(TALK[others[0].talk])
        self._slots: set[float] = set()
        self._messages: list[Record] = []

    def state(self, statement: Statement) -> None:
        self._say(statement.time, [statement.text], {}, (statement.sender,))

    def chat(self) -> int:
        """Add an exchange, and count its messages: none if its time is taken."""
        dice = self._dice
        if self._unmentioned and dice.random() < 0.55:
            event = self._unmentioned.pop()
            if event.is_well_past(dice) and dice.random() < 0.4:
                time, script = event.time_after(dice), dice.pick(TALK["after"])
            else:
                time, script = event.time_before(dice), dice.pick(TALK["before"])
            words = dice.fillers() | event.words
            speakers = [self._user, *(person for person in event.attendees if person in self._others)]
        else:
            time, script, speakers = dice.past(), next(self._scripts), self._everyone
            words = dice.fillers() | {"circle": self._others[0].circle}
        if time in self._slots:
            return 0
        # A tradesperson opens their own lines; anybody may open the rest.
        first = 1 if self._others[0].talk == "service" else dice.pick(range(len(speakers)))
        self._say(
            time, script, words, (speakers[first], speakers[first - dice.pick(range(1, len(speakers)))])
        )
        return len(script)

    def _say(
        self, time: float, script: list[str], words: dict[str, str], speakers: tuple[Person, ...]
    ) -> None:
        self._slots.add(time)
        for line, speaker in zip(script, cycle(speakers)):
            time += 10 + int(self._dice.random() * _LONGEST_PAUSE)
            self._messages.append(
                {
                    "message_id": self._dice.new_id(),
                    "sender_id": self._ids[speaker.name],
                    "timestamp": time,
                    "content": line.format_map(words),
                }
            )

    def record(self) -> Record:
        messages = sorted(self._messages, key=itemgetter("timestamp"))
        return {
            "conversation_id": self._dice.new_id(),
            "title": self._title,
            "participant_ids": [self._ids[person.name] for person in self._everyone],
            "last_updated": messages[-1]["timestamp"],
            "messages": messages,
        }


def messaging(
    app: str, dice: Dice, counts: Counts, cast: Cast, events: list[Event], statements: list[Statement]
) -> Record:
    """The state of `Messages` or of `Chats`."""
    by_phone, user = app == "Messages", cast.user
    ids = {
        person.name: person.record["phone"] if by_phone else dice.new_id() for person in (user, *cast.people)
    }
    attended: dict[Person | Circle | None, list[Event]] = {}
    for event in events:
        for party in (event.circle, *event.attendees):
            attended.setdefault(party, []).append(event)

    partners = list(dict.fromkeys([*(s.sender for s in statements), *dice.shuffled(cast.people)]))
    direct = {
        person: _Thread(dice, person.name, user, [person], attended.get(person, []), ids)
        for person in partners[: counts.direct]
    }
    for statement in statements:
        direct[statement.sender].state(statement)
    groups = []
    for circle in (cast.family, *cast.projects[by_phone::2], *(cast.clubs[by_phone::2] or cast.clubs)):
        title = _GROUP_TITLES[app][circle.kind].format(circle=circle.name, last=user.record["last_name"])
        groups.append(_Thread(dice, title, user, circle.members, attended.get(circle, []), ids))

    threads = [*direct.values(), *groups]
    left = counts.messages // 2 - len(statements) - sum(thread.chat() for thread in threads)
    # Groups are the busiest, and tradespeople have had their say.
    busy = [t for person, t in direct.items() if person.talk != "service" for _ in range(dice.randint(1, 3))]
    busy += groups * 4
    while left > 0:
        left -= dice.pick(busy).chat()
    conversations = sorted(
        (thread.record() for thread in threads), key=itemgetter("last_updated"), reverse=True
    )
    return {
        "mode": "PHONE_NUMBER" if by_phone else "NAME",
        "current_user_id": ids[user.name],
        "current_user_name": user.name,
        "id_to_name": {key: name for name, key in ids.items()},
        "name_to_id": ids,
        "messages_view_limit": 10,
        "conversation_view_limit": 5,
        "conversations": {conversation["conversation_id"]: conversation for conversation in conversations},
    }
