"""The values that an application stores, and what it accepts for each."""

import datetime
import re
import unicodedata
from dataclasses import KW_ONLY, dataclass
from typing import Literal

Kind = Literal[
    "text",
    "email",
    "code",
    "number",
    "date",
    "time",
    "select",
    "radio",
    "range",
    "switch",
    "checkbox",
    "choice",  # one of the options, set by a control of the page's own
    "count",  # of how often a form was sent; it only goes up
]
ON, OFF = "on", "off"
_LONGEST = 200


class Refused(Exception):
    """The application turns a value down, and tells its user why."""


@dataclass(frozen=True)
class Field:
    """Attributes:
    key: Its name in the state, in a form and in a verdict.
    value: What it holds at first. If that is not among the options, there is no way back to it.
    label: What the page calls it, if not its key.
    """

    key: str
    kind: Kind
    value: str = ""
    options: tuple[str, ...] = ()
    _: KW_ONLY
    label: str = ""
    note: str = ""
    is_required: bool = False

    @property
    def title(self) -> str:
        return self.label or self.key

    def accept(self, sent: str, stored: str) -> str:
        """What to store in place of `stored`. Raises `Refused`."""
        text = " ".join(unicodedata.normalize("NFC", sent).split())
        if self.kind == "count":
            return str(int(stored) + 1)
        if not text and (self.is_required or self.options):
            raise Refused(f"{self.title} is required.")
        if len(text) > _LONGEST:
            raise Refused(f"{self.title} is too long.")
        if self.kind in ("switch", "checkbox"):
            return flipped(stored) if text == "toggle" else ON if text == ON else OFF
        text = self._standard(text) if text else text
        if self.options and text not in self.options:
            raise Refused(f"{self.title} must be chosen from the list.")
        return text

    def _standard(self, text: str) -> str:
        match self.kind:
            case "email":
                if not re.fullmatch(r"[^@ ]+@[^@ ]+\.[^@ ]+", text):
                    raise Refused(f"{self.title} must be an email address.")
                return text.lower()
            case "code":
                return re.sub("[ -]", "", text).upper()
            case "number":
                if not re.fullmatch(r"([0-9]+|[0-9]{1,3}(,[0-9]{3})+)(\.0+)?", text):
                    raise Refused(f"{self.title} must be a whole number.")
                return str(int(text.replace(",", "").partition(".")[0]))
            case "date":
                try:
                    return datetime.date.fromisoformat(text).isoformat()
                except ValueError:
                    raise Refused(f"{self.title} must be a date.") from None
        return text


def flipped(value: str) -> str:
    return OFF if value == ON else ON


def counter(key: str) -> Field:
    return Field(key, "count", "0")
