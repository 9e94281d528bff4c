"""Where each episode of a run is in its file, and its score. It reads on as the file grows."""

import json
import os
import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, NamedTuple, cast

import pydantic
from typing_extensions import TypedDict

from orchard_gym.core.errors import InputError
from orchard_gym.core.text_files import is_blank, is_torn, split_lines
from orchard_gym.rollouts.metrics import Score
from orchard_gym.traces.format import VERSION, Trace, parse_trace

_BULK_BEGINS, _BULK_ENDS = b', "system_prompt": ', b', "start": {"messages": ['
_MAX_NOTICES, _MAX_SEARCHES, _TAIL = 5, 8, 256


class _Info(TypedDict, total=False):
    noise: Any


class _Step(pydantic.BaseModel):
    action: str | None = None
    reward: float = 0.0
    agent_seconds: float = 0.0
    model: dict[str, Any] | None = None
    info: _Info = pydantic.Field(default_factory=lambda: _Info())


class _Outline(pydantic.BaseModel):
    """What `Score.of` reads of a trace. Leaving the rest unbuilt is most of the speed."""

    version: int = pydantic.Field(le=VERSION, strict=True)
    env: dict[str, Any]
    agent: dict[str, Any]
    taskset: str
    task_id: str
    task_digest: str
    tags: list[str]
    repeat: int
    roles: ClassVar[None] = None
    start: _Step | None = None
    steps: list[_Step] = []
    requests: list[_Step] | None = None
    reward: float = 0.0
    is_success: bool | None = None
    reason: str | None = None
    fault: str | None = None
    seconds: float = 0.0


class Key(NamedTuple):
    """An episode's address, which outlasts a rewrite of the file. `copy` is 0 unless files were joined."""

    task: str
    repeat: int
    copy: int


@dataclass(frozen=True, slots=True)
class Row:
    key: Key
    score: Score
    digest: str
    reason: str
    line: int
    offset: int
    size: int

    @property
    def outcome(self) -> str:
        return "fault" if self.score.fault else "success" if self.score.is_success else "failure"


class RunIndex:
    """Attributes:
    about: The first episode's `env`, `agent` and `taskset`.
    unread: The share of the file that `refresh` has had no time for.
    """

    def __init__(self, file: Path) -> None:
        self.file = file
        self._lock = threading.RLock()
        self._forget(None)

    def _forget(self, inode: int | None) -> None:
        self.rows: list[Row] = []
        self.about: dict[str, Any] = {}
        self.unread = self.modified = 0.0
        self._by_key: dict[Key, Row] = {}
        self._copies: Counter[tuple[str, int]] = Counter()
        self._inode, self._offset, self._lines, self._tail = inode, 0, 0, b""
        self._unreadable: list[str] = []
        self._is_torn = False
        self._searches: dict[str, list[bool]] = {}

    @property
    def revision(self) -> str:
        return f"{self._inode}.{self._offset}.{self._is_torn}"

    @property
    def notices(self) -> list[str]:
        notices = self._unreadable[:_MAX_NOTICES]
        if more := len(self._unreadable) - len(notices):
            notices.append(f"{more:,} more lines could not be read.")
        if self._is_torn:
            notices.append(
                "The last line is incomplete, and is left out. Its run was killed or is writing it."
            )
        return notices

    def refresh(self, seconds: float) -> None:
        """Read what is new, for about this long at most."""
        deadline = time.monotonic() + seconds
        with self._lock, self.file.open("rb", buffering=2**20) as file:
            status = os.fstat(file.fileno())
            file.seek(self._offset - len(self._tail))
            if status.st_ino != self._inode or file.read(len(self._tail)) != self._tail:
                self._forget(status.st_ino)
                file.seek(0)
            self.modified, self.unread, self._is_torn = status.st_mtime, 0.0, False
            for line in split_lines(file):
                if not self._add(line):
                    break
                if time.monotonic() > deadline:
                    self.unread = max(1 - self._offset / max(status.st_size, 1), 0.0)
                    break

    def _add(self, line: bytes) -> bool:
        """False for a last line that may yet be finished."""
        is_whole, number = line.endswith((b"\n", b"\r")), self._lines + 1
        try:
            if not is_blank(line):
                self._note(_outline(line, f"Line {number}"), number, len(line))
        except InputError as error:
            if is_torn(line):
                self._is_torn = True
                return False
            self._unreadable.append(f"{error} It is left out.")
        self._offset, self._lines, self._tail = (
            self._offset + len(line),
            self._lines + is_whole,
            line[-_TAIL:],
        )
        return True

    def _note(self, trace: Trace, number: int, size: int) -> None:
        try:
            score = Score.of(trace)
        except InputError:
            raise InputError(f"Line {number} has tokens or a cost that are no numbers.") from None
        key = Key(trace.task_id, trace.repeat, self._copies[trace.task_id, trace.repeat])
        self._copies[key[:2]] += 1
        row = Row(key, score, trace.task_digest, (trace.reason or "")[:300], number, self._offset, size)
        self.rows.append(row)
        self._by_key[key] = row
        self.about = self.about or {"env": trace.env, "agent": trace.agent, "taskset": trace.taskset}

    def trace(self, key: Key) -> Trace | None:
        with self._lock:
            self.refresh(0)
            while key not in self._by_key and self.unread:
                self.refresh(0.2)
            if (row := self._by_key.get(key)) is None:
                return None
            with self.file.open("rb") as file:
                return parse_trace(_line(file, row), f"Line {row.line}")

    def search(self, words: str) -> list[Row]:
        """The episodes whose task id, tags, actions, messages or reason hold this text, in any case."""
        words = words.lower()
        # Most lines lack even the bytes, and need no parsing.
        escaped = json.dumps(words)[1:-1].encode() if words.isascii() else b""
        with self._lock, self.file.open("rb") as file:
            found = self._searches[words] = self._searches.pop(words, [])
            if len(self._searches) > _MAX_SEARCHES:
                del self._searches[next(iter(self._searches))]
            for row in self.rows[len(found) :]:
                line = _without_bulk(_line(file, row))
                found.append(escaped in line.lower() and any(words in text.lower() for text in _texts(line)))
            return [row for row, holds in zip(self.rows, found, strict=True) if holds]


def _line(file: BinaryIO, row: Row) -> bytes:
    file.seek(row.offset)
    return file.read(row.size)


def _without_bulk(line: bytes) -> bytes:
    """The system prompt and the tools are most of a line. Bare quotes occur in no JSON string."""
    line = line.removeprefix(b"\xef\xbb\xbf")
    if (first := line.find(_BULK_BEGINS)) < 0 or (last := line.find(_BULK_ENDS, first)) < 0:
        return line
    is_at_top = (
        b', "agent": {' in line[:first] and line.count(b"{", 0, first) == line.count(b"}", 0, first) + 1
    )
    return line[:first] + line[last:] if is_at_top else line


def _outline(line: bytes, place: str) -> Trace:
    try:
        return cast(Trace, _Outline.model_validate_json(_without_bulk(line)))
    except pydantic.ValidationError:
        return parse_trace(line, place)  # takes lone surrogates too, and words the error


def _texts(line: bytes) -> Iterator[str]:
    try:
        trace = json.loads(line)
        yield from (trace["task_id"], *trace["tags"], trace.get("reason") or "", trace.get("fault") or "")
        for seen in filter(None, (trace.get("start"), *trace.get("steps", ()))):
            yield seen.get("action") or ""
            yield from (str(message.get("content")) for message in seen["messages"])
    except (ValueError, KeyError, TypeError, AttributeError):
        return
