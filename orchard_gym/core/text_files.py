"""The one place where a user's file becomes text or JSON. docs/formats.md says what it tolerates."""

import codecs
import contextlib
import io
import json
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from orchard_gym.core.errors import InputError
from orchard_gym.core.json_calls import STORED_DECODER

MAX_TEXT_FILE = 2**24  # characters
MAX_VALUE = 2**27  # characters in one row, or in a file that is one JSON value

_CHUNK = 2**18
_AHEAD = 2**23  # a row of up to this many characters is parsed only once
_SPACE = re.compile(r"[\s\ufeff]*")  # joined files carry a byte-order mark in the middle
_PART_OF_A_TOKEN = re.compile(r"[\w.+\\-]{0,12}\Z")

encoding_of = json.detect_encoding  # from the first four bytes: UTF-8, or UTF-16 as PowerShell writes it


def _chunks(file: Path) -> Generator[str, None, None]:
    """The text, with every kind of line end as a line feed."""
    line = 1
    try:
        with file.open("rb") as stream:
            data = stream.read(_CHUNK)
            encoding = encoding_of(data)
            decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
            while data:
                yield (text := decoder.decode(data))
                line, data = line + text.count("\n"), stream.read(_CHUNK)
            yield decoder.decode(b"", final=True)
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror or error}.") from None
    except UnicodeDecodeError as error:
        line += max(error.object.count(end, 0, error.start) for end in b"\r\n")
        name = encoding.removesuffix("-sig").upper()
        raise InputError(f"{file}, line {line}: not {name} text. Save it as UTF-8.") from None


def _take(chunks: Iterator[str], size: int) -> list[str]:
    """At least `size` characters, if there are that many."""
    taken = []
    while size > 0 and (chunk := next(chunks, None)) is not None:
        taken.append(chunk)
        size -= len(chunk)
    return taken


def read_text(file: Path) -> str:
    with contextlib.closing(_chunks(file)) as chunks:
        text = "".join(_take(chunks, MAX_TEXT_FILE + 1))
    if len(text) > MAX_TEXT_FILE:
        raise InputError(f"{file} is longer than the limit of {MAX_TEXT_FILE:,} characters.")
    return text


def read_json(file: Path) -> Any:
    """A file that is one value. An error quotes none of it, since it may hold a key."""
    with contextlib.closing(_chunks(file)) as chunks:
        reader = _Reader(file, chunks, quotes=False)
        if not reader.peek():
            raise InputError(f"{file} is empty.")
        value = reader.value()
        if reader.peek():
            raise reader.syntax_error("Expecting the end of the file")
        return value


def json_rows(file: Path) -> Iterator[tuple[str, Any]]:
    """Each row and its place, from lines, an array, or indented objects one after another."""
    with contextlib.closing(_chunks(file)) as chunks:
        reader = _Reader(file, chunks, quotes=True)
        while reader.peek():
            if not reader.skip("["):
                yield f"line {reader.line()}", reader.value()
                continue
            number = 0
            while not reader.skip("]"):
                if number and not reader.skip(","):
                    raise reader.syntax_error("Expecting ',' delimiter")
                yield f"row {(number := number + 1)}", reader.value()


class _Reader:
    """A window that moves over the text, so that a file of any size takes the memory of a few rows."""

    def __init__(self, file: Path, chunks: Iterator[str], *, quotes: bool) -> None:
        self._file, self._chunks, self._quotes = file, chunks, quotes
        self._text, self._at = "", 0
        self._line, self._line_start, self._counted = 1, 0, 0

    def line(self) -> int:
        if breaks := self._text.count("\n", self._counted, self._at):
            self._line += breaks
            self._line_start = self._text.rindex("\n", self._counted, self._at) + 1
        self._counted = self._at
        return self._line

    def _read(self, size: int) -> bool:
        """False at the end of the file."""
        if taken := _take(self._chunks, size):
            self.line()
            self._text = "".join([self._text[self._at :], *taken])
            self._line_start -= self._at
            self._at = self._counted = 0
        return bool(taken)

    def peek(self) -> str:
        """Move to the next character that is no space, and return it."""
        while space := _SPACE.match(self._text, self._at):
            self._at = space.end()
            if len(self._text) - self._at >= _AHEAD or not self._read(_AHEAD):
                break
        return self._text[self._at : self._at + 1]

    def skip(self, mark: str) -> bool:
        is_next = self.peek() == mark
        self._at += is_next
        return is_next

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = STORED_DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if _is_cut_short(error):
                    self._check_size(size := len(self._text) - self._at)
                    if self._read(min(7 * size, MAX_VALUE - size) + 1):
                        continue
                self._at = error.pos
                raise self.syntax_error(error.msg.removesuffix(" at")) from None
            except ValueError as error:
                raise InputError(f"{self._file}, line {self.line()}: not readable: {error}.") from None
            self._check_size(end - self._at)
            self._at = end
            return value

    def _check_size(self, size: int) -> None:
        if size > MAX_VALUE:
            raise InputError(
                f"{self._file}, line {self.line()}: the value that starts here is longer than "
                f"the limit of {MAX_VALUE:,} characters."
            )

    def syntax_error(self, problem: str) -> InputError:
        place = f"line {self.line()}, column {self._at - self._line_start + 1}"
        if self._quotes:
            found = self._text[self._at : self._at + 30].partition("\n")[0]
            problem += f"; found {found!r}"
        return InputError(f"{self._file}, {place}: not valid JSON ({problem}).")


def _is_cut_short(error: json.JSONDecodeError) -> bool:
    """Whether more text could make it valid."""
    if error.msg.startswith("Unterminated string"):
        return True
    return error.msg != "Extra data" and bool(_PART_OF_A_TOKEN.match(error.doc, error.pos))


def split_lines(stream: BinaryIO) -> Iterator[bytes]:
    """Of a file that grows by a line at a time, each with whatever line end it has."""
    for line in stream:
        yield from line.splitlines(keepends=True) if b"\r" in line else (line,)


def is_blank(line: bytes) -> bool:
    return not line.removeprefix(codecs.BOM_UTF8).strip()


def is_torn(line: bytes) -> bool:
    """Whether it is the start of an object, as a kill leaves it. A power cut adds zeros."""
    if line.endswith((b"\n", b"\r")):
        return False
    text = line.rstrip(b"\0").decode("utf-8-sig", "replace").lstrip()
    try:
        json.loads(text)
    except (ValueError, RecursionError) as error:
        return text[:1] in "{" and isinstance(error, json.JSONDecodeError) and _is_cut_short(error)
    return line.endswith(b"\0")


def whole_lines(file: Path) -> Iterator[tuple[int, bytes]]:
    """The numbered lines, but for blank ones and a torn last one. Each ends with a line feed."""
    with file.open("rb") as stream:
        for number, line in enumerate(split_lines(stream), 1):
            if not (is_blank(line) or is_torn(line)):
                yield number, line if line.endswith(b"\n") else line.removesuffix(b"\r") + b"\n"
