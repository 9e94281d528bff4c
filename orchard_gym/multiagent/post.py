"""What each role has yet to be told, and so which of them have something to do."""

from collections.abc import Sequence

from orchard_gym.core.messages import Message


class Post:
    """A role works until it writes to another or passes. It then rests until it has an answer.

    Attributes:
        last_sender: By role: who last wrote to it.
    """

    def __init__(self, roles: Sequence[str]) -> None:
        self.roles = list(roles)
        self.last_sender: dict[str, str] = {}
        self._inboxes: dict[str, list[Message]] = {role: [] for role in roles}
        self._awaited: dict[str, set[str]] = {role: set() for role in roles}
        self._working = {roles[0]}
        self._called: set[str] = set()  # those with a message that wakes them

    def is_idle(self, role: str) -> bool:
        return role not in self._working

    def deliver(self, role: str, message: Message, *, wakes: bool = False) -> None:
        # A screen is described after every role's step, whether or not it has changed.
        if message["role"] == "notification" and message in self._inboxes[role]:
            self._inboxes[role].remove(message)
        self._inboxes[role].append(dict(message))
        if wakes:
            self._called.add(role)

    def take(self, role: str) -> list[Message]:
        self._called.discard(role)
        messages, self._inboxes[role] = self._inboxes[role], []
        return messages

    def begin(self, role: str) -> None:
        self._working.add(role)
        self._awaited[role].clear()

    def send(self, sender: str, recipient: str, message: Message) -> None:
        self.deliver(recipient, message, wakes=True)
        self.last_sender[recipient] = sender
        if sender in self._awaited[recipient]:  # an answer, which calls for none
            self._awaited[recipient].remove(sender)
            self.rest(sender)
        else:
            self.rest(sender, awaiting=recipient)

    def rest(self, role: str, awaiting: str | None = None) -> None:
        self._working.discard(role)
        self._awaited[role].update([awaiting] if awaiting else ())

    def settle(self) -> None:
        """Wake each role whose answers are all in. One always works, so that no team is stuck."""
        busy = self._working | self._called
        self._working |= {role for role in self._called if not self._awaited[role] & busy}
        self._working = self._working or set(self._called)
        if not self._working:
            for role in [role for role in self.roles if self._awaited[role]] or self.roles[:1]:
                self.deliver(role, {"role": "notification", "content": "There is no reply."})
                self._working.add(role)

    def next_after(self, role: str) -> str:
        place = self.roles.index(role) + 1
        return next(each for each in self.roles[place:] + self.roles[:place] if each in self._working)
