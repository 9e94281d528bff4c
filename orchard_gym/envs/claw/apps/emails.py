"""The mailbox."""

from typing import Annotated, Any

from pydantic import Field
from typing_extensions import TypedDict

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import Compare, Record, SharedApp, read, write
from orchard_gym.envs.claw.apps.common import Count, Epoch, Many, Offset, Optional, Table, Text, one_of, page
from orchard_gym.envs.claw.apps.files import files_of
from orchard_gym.envs.claw.clock import stamp

_FOLDERS = ("INBOX", "SENT", "DRAFT", "TRASH")
Folder = Annotated[str, Field(description="INBOX, SENT, DRAFT or TRASH")]
_ARRIVED = "New email from {sender}, with the id {result}"


class _Email(TypedDict):
    email_id: str
    sender: str
    recipients: Many[str]
    cc: Optional[list[str]]
    subject: Text
    content: Text
    parent_id: Optional[str]
    attachments: Optional[dict[str, str]]
    timestamp: Epoch
    is_read: Annotated[bool, Field(default=False)]


class _Folder(TypedDict):
    folder_name: str
    emails: Many[_Email]


def _shown(email: Record) -> Record:
    return email | {"timestamp": stamp(email["timestamp"]), "attachments": list(email["attachments"] or ())}


class Emails(SharedApp):
    class _Saved(TypedDict):
        user_email: str
        view_limit: Annotated[int, Field(default=5)]
        folders: Table[_Folder]

    _compared = {  # noqa: RUF012
        "email sent": dict.fromkeys(("recipients", "cc"), Compare.NAME)
        | {"content": Compare.TEXT_IF_GIVEN, "subject": Compare.FACTS_ONLY, "reply_to": Compare.IF_GIVEN}
    }

    @classmethod
    def _load(cls, saved: Any) -> Record:
        state = super()._load(saved)
        if unknown := sorted(state["folders"].keys() - set(_FOLDERS)):
            raise ValueError(f"folders: {unknown[0]!r} is not one of {', '.join(_FOLDERS)}")
        return state | {
            "folders": {name: {"folder_name": name, "emails": []} for name in _FOLDERS} | state["folders"]
        }

    @read()
    def list_emails(self, folder_name: Folder = "INBOX", offset: Offset = 0, limit: Count = 10) -> Record:
        """A page of a folder, newest first."""
        return page("emails", self._emails(folder_name), offset, limit, _shown)

    @read()
    def get_email_by_id(self, email_id: str, folder_name: Folder = "INBOX") -> Record:
        """Open an email, which marks it as read."""
        return self.get_email_by_index(self._find(email_id, folder_name), folder_name)

    @read()
    def get_email_by_index(self, idx: Offset, folder_name: Folder = "INBOX") -> Record:
        """Open the email at a position in a folder, from 0, which marks it as read."""
        emails = self._emails(folder_name)
        if idx >= len(emails):
            raise ToolError(f"There is no email {idx}: the folder has {len(emails)}.")
        if not (email := emails[idx])["is_read"]:
            self._put(
                "folders", _folder(folder_name), "emails", idx, value=(email := email | {"is_read": True})
            )
        return _shown(email)

    @read()
    def search_emails(self, query: str, folder_name: Folder = "INBOX") -> list[Record]:
        """The emails in a folder whose sender's or recipients' address, subject or text holds the query."""
        query = query.lower()
        return [
            _shown(e)
            for e in self._emails(folder_name)
            if query in "\0".join([e["sender"], *e["recipients"], e["subject"], e["content"]]).lower()
        ]

    @write()
    def send_email(
        self,
        recipients: list[str] | None = None,
        subject: str = "",
        content: str = "",
        cc: list[str] | None = None,
        attachment_paths: list[str] | None = None,
    ) -> str:
        """Send an email to some addresses, and get its id."""
        fields = {"subject": subject, "content": content, "cc": cc or [], **self._attached(attachment_paths)}
        return self._send(recipients, fields, content=f"{subject}\n{content}".strip(), subject=subject)

    @write()
    def reply_to_email(
        self,
        email_id: str,
        folder_name: Folder = "INBOX",
        content: str = "",
        attachment_paths: list[str] | None = None,
    ) -> str:
        """Reply to an email's sender, and get the reply's id."""
        origin = email = self._email(email_id, folder_name)
        if email["sender"] == self.state["user_email"]:  # the reply goes to whoever the user was answering
            others = {e["email_id"]: e for name in _FOLDERS for e in self._emails(name)}
            while origin["sender"] == self.state["user_email"] and origin["parent_id"] in others:
                origin = others.pop(origin["parent_id"])
        fields = self._answer(email, content, attachment_paths)
        return self._send([origin["sender"]], fields, content=content, reply_to=email_id)

    @write()
    def forward_email(
        self, email_id: str, recipients: list[str] | None = None, folder_name: Folder = "INBOX"
    ) -> str:
        """Forward an email with its attachments, and get the new email's id."""
        email = self._email(email_id, folder_name)
        self.get_email_by_id(email_id, folder_name)
        fields = {"subject": f"FWD: {email['subject']}", "content": f"> {email['content']}"}
        rest = {"parent_id": email_id, "attachments": email["attachments"] or {}}
        return self._send(recipients, fields | rest, forward_of=email_id)

    @write()
    def move_email(
        self, email_id: str, source_folder_name: Folder = "INBOX", dest_folder_name: Folder = "DRAFT"
    ) -> str:
        """Move an email to another folder."""
        email = self._email(email_id, source_folder_name)
        source, target = _folder(source_folder_name), _folder(dest_folder_name)
        self._put("folders", source, "emails", value=[e for e in self._emails(source) if e is not email])
        self._file(email, target)
        self._note("email", email_id, {"folder": source}, {"folder": target})
        return email_id

    @write()
    def delete_email(self, email_id: str, folder_name: Folder = "INBOX") -> str:
        """Move an email to TRASH."""
        return self.move_email(email_id, folder_name, "TRASH")

    @write()
    def download_attachments(
        self, email_id: str, folder_name: Folder = "INBOX", path_to_save: str = "Downloads/"
    ) -> list[str]:
        """Save an email's attachments in a folder of the Files app, and get their paths."""
        return files_of(self).download(path_to_save, self._email(email_id, folder_name)["attachments"] or {})

    @write(by="world", notice=_ARRIVED)
    def create_and_add_email(
        self,
        sender: str,
        recipients: list[str] | None = None,
        subject: str = "",
        content: str = "",
        folder_name: str = "INBOX",
    ) -> str:
        email = self._new(sender, recipients or [], {"subject": subject, "content": content})
        return self._file(email, _folder(folder_name))

    @write(by="world", notice=_ARRIVED)
    def send_email_to_user_only(self, sender: str, subject: str = "", content: str = "") -> str:
        return self.create_and_add_email(sender, [self.state["user_email"]], subject, content)

    @write(by="world", notice=_ARRIVED)
    def reply_to_email_from_user(
        self, sender: str, email_id: str, content: str = "", attachment_paths: list[str] | None = None
    ) -> str:
        email = self._email(email_id, "SENT")
        if sender.lower() not in map(str.lower, email["recipients"]):
            raise ToolError(f"{sender} did not receive email {email_id}.")
        fields = self._answer(email, content, attachment_paths)
        return self._file(self._new(sender, [self.state["user_email"]], fields), "INBOX")

    def _emails(self, folder_name: str) -> list[Record]:
        return self.state["folders"][_folder(folder_name)]["emails"]  # type: ignore[no-any-return]

    def _find(self, email_id: str, folder_name: str) -> int:
        for folder in (_folder(folder_name), *_FOLDERS):
            for index, email in enumerate(self._emails(folder)):
                if email["email_id"] == email_id:
                    if folder != _folder(folder_name):
                        raise ToolError(f"Email {email_id} is in {folder}, not in {_folder(folder_name)}.")
                    return index
        raise ToolError(f"There is no email with the id {email_id!r}.")

    def _email(self, email_id: str, folder_name: str) -> Record:
        return self._emails(folder_name)[self._find(email_id, folder_name)]

    def _attached(self, paths: list[str] | None) -> Record:
        return {"attachments": dict(map(files_of(self).attach, paths)) if paths else {}}

    def _answer(self, email: Record, content: str, paths: list[str] | None) -> Record:
        fields = {"subject": f"Re: {email['subject']}", "content": content, "parent_id": email["email_id"]}
        return fields | self._attached(paths)

    def _new(self, sender: str, recipients: list[str], fields: Record) -> Record:
        for address in (sender, *recipients, *fields.get("cc", ())):
            if "@" not in address:
                raise ToolError(f"{address!r} is not an email address. Look it up in the contacts.")
        head = {"email_id": self.new_id(), "sender": sender, "recipients": recipients, "cc": []}
        return head | {
            "parent_id": None,
            "attachments": {},
            **fields,
            "timestamp": self.now,
            "is_read": False,
        }

    def _file(self, email: Record, folder: str) -> str:
        emails = sorted([*self._emails(folder), email], key=lambda e: e["timestamp"], reverse=True)
        self._put("folders", folder, "emails", value=emails)
        return email["email_id"]  # type: ignore[no-any-return]

    def _send(self, recipients: list[str] | None, fields: Record, **noted: str) -> str:
        if not recipients:
            raise ToolError("An email needs at least one recipient.")
        email = self._new(self.state["user_email"], recipients, fields)
        effect = {
            "recipients": frozenset(recipients),
            "cc": frozenset(email["cc"]),
            "attachments": frozenset(email["attachments"].items()),
            **dict.fromkeys(("content", "subject", "reply_to", "forward_of")),
        }
        self._note("email sent", email["email_id"], None, effect | noted, seen=True)
        return self._file(email, "SENT")


def _folder(name: str) -> str:
    return name if name in _FOLDERS else one_of(name, _FOLDERS, "folder")
