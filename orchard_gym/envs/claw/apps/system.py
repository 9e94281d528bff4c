"""The apps that every scenario has: the conversation with the user, and the clock."""

from typing import Annotated, Any

from pydantic import Field
from typing_extensions import TypedDict

from orchard_gym.envs.claw.app import Record, SharedApp, read, write
from orchard_gym.envs.claw.apps.common import Epoch, Many, Optional, Text
from orchard_gym.envs.claw.clock import DAY, stamp, weekday


class _Message(TypedDict):
    sender: str
    content: Text
    attachments: Many[str]
    timestamp: Epoch
    time_read: Optional[float]
    id: Optional[str]


class UserInterface(SharedApp):
    class _Saved(TypedDict):
        messages: Many[_Message]

    @write()
    def send_message_to_user(self, content: str = "") -> str:
        """Give the user your result, or ask a question. This ends your turn, so finish your work first."""
        self._add("Agent", content, [])
        return "Sent."

    @read()
    def report_progress(self, content: str) -> str:
        """Tell the user how it is going. Your turn goes on, and this does not count as an answer."""
        return "Sent."

    @read()
    def get_last_message_from_user(self) -> Record | str:
        """The user's latest message."""
        return self._last("User")

    @read()
    def get_last_message_from_agent(self) -> Record | str:
        """Your latest message to the user."""
        return self._last("Agent")

    @read()
    def get_last_unread_messages(self) -> list[Record]:
        """The user's messages that you have not yet read with this tool."""
        unread = [message for message in self.state["messages"] if message["time_read"] is None]
        self._put(
            "messages", value=[m | {"time_read": m["time_read"] or self.now} for m in self.state["messages"]]
        )
        return unread

    @read()
    def get_all_messages(self) -> list[Record]:
        """Your whole conversation with the user, newest first."""
        return list(reversed(self.state["messages"]))

    @write(by="user")
    def send_message_to_agent(
        self,
        content: str = "",
        attachments: list[str] | None = None,
        base64_utf8_encoded_attachment_contents: list[dict[str, Any]] | None = None,
    ) -> str:
        self._world.news.append({"role": "user", "content": "\n".join([content, *(attachments or ())])})
        return self._add("User", content, attachments or [])

    def _add(self, sender: str, content: str, attachments: list[str]) -> str:
        message_id = self.new_id()
        message = {"sender": sender, "content": content, "attachments": attachments, "timestamp": self.now}
        rest = {"time_read": self.now if sender == "Agent" else None, "id": message_id}
        self._put("messages", value=[*self.state["messages"], message | rest])
        return message_id

    def _last(self, sender: str) -> Record | str:
        return next((m for m in reversed(self.state["messages"]) if m["sender"] == sender), "There is none.")


class System(SharedApp):
    @read()
    def get_current_time(self) -> Record:
        """The date and time now."""
        now = self.now
        return {"current_timestamp": now, "current_datetime": stamp(now), "current_weekday": weekday(now)}

    @read()
    def wait_for_notification(self, timeout: Annotated[int, Field(ge=0, le=366 * DAY)] = 0) -> str:
        """Let time pass until the next notification or message from the user.

        Args:
            timeout: The most seconds to wait.
        """
        began = self.now
        self._world.wait(timeout)
        return f"Waited {self.now - began:.0f} s. It is {stamp(self.now)}."


class Hidden(SharedApp):
    """Part of an imported universe that the agent has no tools for."""
