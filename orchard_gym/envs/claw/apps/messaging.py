"""Text messages and chats: one class, where people are either phone numbers or opaque ids."""

import difflib
from collections.abc import Callable
from typing import Annotated, Literal, NotRequired

from pydantic import Field
from pydantic_core import SchemaError, SchemaValidator, core_schema
from typing_extensions import TypedDict

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import Actor, Compare, Record, SharedApp, read, write
from orchard_gym.envs.claw.apps.common import (
    Count,
    Epoch,
    Many,
    Offset,
    Optional,
    Table,
    Text,
    Time,
    keyed_by,
    page,
)
from orchard_gym.envs.claw.apps.files import files_of
from orchard_gym.envs.claw.clock import parse_period, stamp

_BOTH: tuple[Actor, ...] = ("agent", "world")


class _Message(TypedDict):
    message_id: str
    sender_id: str
    timestamp: Epoch
    content: Text
    attachment: NotRequired[str | None]
    attachment_name: NotRequired[str | None]


class _Conversation(TypedDict):
    conversation_id: str
    title: Optional[str]
    participant_ids: list[str]
    last_updated: Epoch
    messages: Many[_Message]


class Messaging(SharedApp):
    class _Saved(TypedDict):
        mode: Literal["NAME", "PHONE_NUMBER"]
        current_user_id: str
        current_user_name: Optional[str]
        id_to_name: Table[str]
        name_to_id: Table[str]
        messages_view_limit: Annotated[int, Field(default=10)]
        conversation_view_limit: Annotated[int, Field(default=5)]
        conversations: Annotated[Table[_Conversation], keyed_by("conversation_id")]

    _compared = {  # noqa: RUF012
        "message sent": {"content": Compare.TEXT_IF_GIVEN},
        "group": {"title": Compare.TEXT_IF_GIVEN},
    }

    @read()
    def get_user_id(self, user_name: str) -> str:
        """A person's id in this app, from their exact full name."""
        if user_name not in self.state["name_to_id"]:
            raise ToolError(f"Nobody here is called exactly {user_name!r}. Try {self.name}__lookup_user_id.")
        return self.state["name_to_id"][user_name]  # type: ignore[no-any-return]

    @read()
    def lookup_user_id(self, user_name: str) -> dict[str, str]:
        """Ids by name, for the names that hold or resemble this one."""
        people, query = self.state["name_to_id"], user_name.strip().lower()[:200]
        if user_name in people:
            return {user_name: people[user_name]}
        if found := {name: user_id for name, user_id in people.items() if query in name.lower()}:
            return found
        close = difflib.get_close_matches(query, [name.lower() for name in people], n=10, cutoff=0.75)
        return {name: user_id for name, user_id in people.items() if name.lower() in close}

    @read()
    def get_user_name_from_id(self, user_id: str) -> str:
        """A person's name."""
        return self._get("id_to_name", user_id, "person")  # type: ignore[return-value]

    @read()
    def get_existing_conversation_ids(self, user_ids: list[str]) -> list[str]:
        """The conversations between exactly these people and the user."""
        everyone = {*user_ids, self.state["current_user_id"]}
        return [
            key for key, c in self.state["conversations"].items() if set(c["participant_ids"]) == everyone
        ]

    @read()
    def list_recent_conversations(
        self,
        offset: Offset = 0,
        limit: Count = 5,
        offset_recent_messages_per_conversation: Offset = 0,
        limit_recent_messages_per_conversation: Offset = 10,
    ) -> Record:
        """A page of up to 5 conversations with up to 10 latest messages each, most recent first."""
        recent = sorted(self.state["conversations"].values(), key=lambda c: c["last_updated"], reverse=True)
        return self._list(
            recent,
            offset,
            limit,
            offset_recent_messages_per_conversation,
            limit_recent_messages_per_conversation,
        )

    @read()
    def list_conversations_by_participant(
        self,
        user_id: str,
        offset: Offset = 0,
        limit: Count = 5,
        offset_recent_messages_per_conversation: Offset = 0,
        limit_recent_messages_per_conversation: Offset = 5,
    ) -> Record:
        """A page of up to 5 conversations that a person is in, with up to 10 latest messages each."""
        theirs = [c for c in self.state["conversations"].values() if user_id in c["participant_ids"]]
        return self._list(
            theirs,
            offset,
            limit,
            offset_recent_messages_per_conversation,
            limit_recent_messages_per_conversation,
        )

    @read()
    def read_conversation(
        self,
        conversation_id: str,
        offset: Offset = 0,
        limit: Count = 10,
        min_date: Time | None = None,
        max_date: Time | None = None,
    ) -> Record:
        """A conversation's title and participants, and a page of its messages, newest first."""
        conversation = self._conversation(conversation_id)
        return self._shown(conversation, _period(min_date, max_date)(conversation), offset, limit)

    @read()
    def search(self, query: str, min_date: Time | None = None, max_date: Time | None = None) -> list[str]:
        """The ids of conversations whose title, participants' ids or messages hold the query."""
        query = query.lower()
        return self._search(lambda text: query in text.lower(), min_date, max_date)

    @read()
    def regex_search(
        self, query: str, min_date: Time | None = None, max_date: Time | None = None
    ) -> list[str]:
        """Like `search`, with a regular expression that has no look-around or back-reference."""
        try:
            # pydantic's engine takes linear time, so no query can hang the episode as it could with `re`.
            pattern = SchemaValidator(core_schema.str_schema(pattern=f"(?i){query}"))
        except SchemaError as error:
            reason = str(error).rpartition("\n")[2].strip()
            raise ToolError(f"The query is not a supported regular expression ({reason}).") from None
        return self._search(pattern.isinstance_python, min_date, max_date)

    @write()
    def send_message(self, user_id: str, content: str = "", attachment_path: str | None = None) -> str:
        """Send a message to one person by their id, and get the conversation's id."""
        user_id = self._person(user_id)
        title, conversations = self._default_title([user_id]), self.state["conversations"]
        ids = (
            key
            for key in self.get_existing_conversation_ids([user_id])
            if conversations[key]["title"] == title
        )
        conversation_id = next(ids, None) or self._create([user_id], title)
        return self._send(conversation_id, user_id, content, attachment_path)

    @write()
    def send_message_to_group_conversation(
        self, conversation_id: str, content: str = "", attachment_path: str | None = None
    ) -> str:
        """Send a message to a conversation of three or more people."""
        if len(self._conversation(conversation_id)["participant_ids"]) < 3:
            raise ToolError(f"{conversation_id} is not a group. Use {self.name}__send_message.")
        return self._send(conversation_id, conversation_id, content, attachment_path)

    @write(by=_BOTH)
    def create_group_conversation(self, user_ids: list[str], title: str | None = None) -> str:
        """Start a group of the user and two or more others, and get its id."""
        if len(people := list(dict.fromkeys(map(self._person, user_ids)))) < 2:
            raise ToolError("A group needs at least two other people.")
        conversation_id = self._create(people, title or self._default_title(people))
        self._note("group", conversation_id, None, self._group(conversation_id))
        for person in people:
            self._note_member(conversation_id, person, "joined")
        return conversation_id

    @write(by=_BOTH)
    def add_participant_to_conversation(self, conversation_id: str, user_id: str) -> str:
        """Add a person to a conversation."""
        people = self._conversation(conversation_id)["participant_ids"]
        if (user_id := self._person(user_id)) in people:
            raise ToolError(f"{user_id} is already in the conversation.")
        self._note_member(conversation_id, user_id, "joined")
        return self._set_people(conversation_id, [*people, user_id])

    @write(by=_BOTH)
    def remove_participant_from_conversation(self, conversation_id: str, user_id: str) -> str:
        """Remove a person from a conversation."""
        people = self._conversation(conversation_id)["participant_ids"]
        if (user_id := user_id if user_id in people else self._person(user_id)) not in people:
            raise ToolError(f"{user_id} is not in the conversation.")
        self._note_member(conversation_id, user_id, "left")
        return self._set_people(conversation_id, [person for person in people if person != user_id])

    @write(by=_BOTH)
    def change_conversation_title(self, conversation_id: str, title: str) -> str:
        """Rename a conversation."""
        before = self._group(conversation_id)
        self._put("conversations", conversation_id, "title", value=title)
        self._note("group", conversation_id, before, self._group(conversation_id), seen=True)
        return conversation_id

    @write()
    def download_attachment(
        self, conversation_id: str, message_id: str, download_path: str = "Downloads/"
    ) -> str:
        """Save a message's attachment in a folder of the Files app, and get its path."""
        for message in self._conversation(conversation_id)["messages"]:
            if message["message_id"] == message_id and (name := message.get("attachment_name")):
                return files_of(self).download(download_path, {name: message.get("attachment") or ""})[0]
        raise ToolError(f"The conversation has no message {message_id!r} with an attachment.")

    @write(by="world", notice="New message in the conversation {conversation_id}")
    def create_and_add_message(self, conversation_id: str, sender_id: str, content: str) -> None:
        if sender_id not in self._conversation(conversation_id)["participant_ids"]:
            raise ToolError(f"{sender_id} is not in the conversation {conversation_id}.")
        self._append(conversation_id, sender_id, {"content": content})

    def _conversation(self, conversation_id: str) -> Record:
        return self._get("conversations", conversation_id, "conversation")

    def _person(self, user_id: str) -> str:
        if user_id in self.state["id_to_name"]:
            return user_id
        digits = "".join(filter(str.isdigit, user_id))
        # An id from another app has digits too, but they are nobody's number.
        if self.state["mode"] == "NAME" or not digits or any(map(str.isalpha, user_id)):
            raise ToolError(f"{user_id!r} is nobody's id here. Find it with {self.name}__lookup_user_id.")
        same = (known for known in self.state["id_to_name"] if "".join(filter(str.isdigit, known)) == digits)
        return next(same, "+" * user_id.startswith("+") + digits)

    def _default_title(self, people: list[str]) -> str:
        others = (person for person in people if person != self.state["current_user_id"])
        return ", ".join(sorted(self.state["id_to_name"].get(person, person) for person in others))

    def _group(self, conversation_id: str) -> Record:
        conversation = self._conversation(conversation_id)
        is_default = conversation["title"] == self._default_title(conversation["participant_ids"])
        return {"title": None if is_default else conversation["title"]}

    def _note_member(self, conversation_id: str, person: str, action: str) -> None:
        if person != self.state["current_user_id"] or action == "left":
            fields = {"conversation_id": conversation_id, "user_id": person, "action": action}
            self._note("group member", None, None, fields, seen=True)

    def _create(self, people: list[str], title: str) -> str:
        conversation_id = self.new_id()
        everyone = list(dict.fromkeys([self.state["current_user_id"], *people]))
        fields = {"conversation_id": conversation_id, "title": title, "participant_ids": everyone}
        self._put("conversations", conversation_id, value=fields | {"last_updated": self.now, "messages": []})
        return conversation_id

    def _set_people(self, conversation_id: str, people: list[str]) -> str:
        title = self._group(conversation_id)["title"] or self._default_title(people)
        conversation = self._conversation(conversation_id) | {"participant_ids": people, "title": title}
        self._put("conversations", conversation_id, value=conversation)
        return conversation_id

    def _append(self, conversation_id: str, sender_id: str, fields: Record) -> None:
        conversation = self._conversation(conversation_id)
        message = {"message_id": self.new_id(), "sender_id": sender_id, "timestamp": self.now, **fields}
        messages, updated = [*conversation["messages"], message], max(self.now, conversation["last_updated"])
        self._put(
            "conversations",
            conversation_id,
            value=conversation | {"messages": messages, "last_updated": updated},
        )

    def _send(self, conversation_id: str, to: str, content: str, path: str | None) -> str:
        attached = files_of(self).attach(path) if path else None
        extra = {"attachment_name": attached[0], "attachment": attached[1]} if attached else {}
        self._append(conversation_id, self.state["current_user_id"], {"content": content, **extra})
        self._note(
            "message sent", None, None, {"to": to, "content": content, "attachment": attached}, seen=True
        )
        return conversation_id

    def _shown(self, conversation: Record, messages: list[Record], offset: int, limit: int) -> Record:
        names = self.state["id_to_name"]

        def show(message: Record) -> Record:
            shown = message | {
                "timestamp": stamp(message["timestamp"]),
                "sender": names.get(message["sender_id"]),
            }
            shown.pop("attachment", None)
            return shown

        newest_first = sorted(messages, key=lambda message: message["timestamp"])[::-1]
        return {
            "conversation_id": conversation["conversation_id"],
            "title": conversation["title"],
            "participants": {person: names.get(person) for person in conversation["participant_ids"]},
            **page("messages", newest_first, offset, limit, show),
        }

    def _list(self, conversations: list[Record], offset: int, limit: int, skip: int, take: int) -> Record:
        for asked, what in ((limit, "conversation"), (take, "messages")):
            if asked > (most := self.state[f"{what}_view_limit"]):
                raise ToolError(f"The limit for {what.removesuffix('s')}s is {most}. Page with the offset.")
        return page(
            "conversations", conversations, offset, limit, lambda c: self._shown(c, c["messages"], skip, take)
        )

    def _search(self, matches: Callable[[str], bool], start: str | None, end: str | None) -> list[str]:
        within = _period(start, end)
        return [
            key
            for key, c in self.state["conversations"].items()
            if any(
                map(matches, [c["title"] or "", *c["participant_ids"], *[m["content"] for m in within(c)]])
            )
        ]


def _period(start: str | None, end: str | None) -> Callable[[Record], list[Record]]:
    if not start and not end:
        return lambda conversation: conversation["messages"]
    first, last = parse_period(start, end)
    return lambda conversation: [m for m in conversation["messages"] if first <= int(m["timestamp"]) <= last]
