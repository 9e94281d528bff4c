"""View and edit files in a sandbox. Bytes that an edit does not touch stay as they were."""

import contextlib
import re
from collections.abc import Iterator

from orchard_gym.core.errors import ToolError
from orchard_gym.core.messages import clip
from orchard_gym.sandboxes.protocol import DEFAULT_MAX_OUTPUT, MiB, Sandbox

_MAX_FILE = 16 * MiB
_MAX_LINE = 2000
_CONTEXT = 3
# A file's own lines start with a number, so none can pass for this.
GO_ON = re.compile(
    r"^(?P<before>\[\.{3} lines \d+ to \d+ cut; go on with )(?P<argument>start_line)(?==\d+ \.{3}\]$)",
    re.MULTILINE,
)


@contextlib.contextmanager
def _file_errors(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolError(f"{path}: {error.strerror or error}.") from None
    except ValueError as error:  # a NUL in the path, or a lone surrogate in the text
        raise ToolError(str(error)) from None


def read(sandbox: Sandbox, path: str) -> bytes:
    with _file_errors(path):
        data = sandbox.read(path, max_bytes=_MAX_FILE)
    if b"\0" in data:
        raise ToolError(f"{path} is a binary file.")
    return data


def _numbered(data: bytes, first: int, last: int | None) -> str:
    lines = data.decode(errors="replace").removesuffix("\n").split("\n")
    last = len(lines) if last is None else min(last, len(lines))
    rows, room = [], DEFAULT_MAX_OUTPUT
    for number in range(first, last + 1):
        line = lines[number - 1].removesuffix("\r")
        rows.append(f"{number:6}\t{clip(line, _MAX_LINE)}")
        room -= len(rows[-1]) + 1
        if room < 0 and number < last:
            rows.append(f"[... lines {number + 1} to {last} cut; go on with start_line={number + 1} ...]")
            break
    if not rows:
        raise ToolError(f"There are no such lines: the file has {len(lines)}.")
    return "\n".join(rows)


def shown(data: bytes, first: int = 1, last: int | None = None) -> str:
    return _numbered(data, first, last) if data else "(empty file)"


def text_in(view: str) -> str:
    """A view's numbered lines, each once."""
    return "".join(f"{line}\n" for line in dict(re.findall(r"(?m)^ *(\d+)\t(.*)$", view)).values())


def view(sandbox: Sandbox, path: str, first: int, last: int | None) -> str:
    return shown(read(sandbox, path), first, last)


def write(sandbox: Sandbox, path: str, content: str) -> str:
    with _file_errors(path):
        sandbox.write(path, content.encode())
    return f"Wrote {path}."


def edit(sandbox: Sandbox, path: str, old: str, new: str) -> str:
    if not old:
        raise ToolError("`old` is empty. Use write_file to create a file.")
    data = read(sandbox, path)
    with _file_errors(path):
        before, after = old.encode(), new.encode()
    if 0 < data.count(b"\r\n") == data.count(b"\n"):  # the viewer does not show carriage returns
        before, after = (text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for text in (before, after))
    start = data.find(before)
    if start < 0:
        raise ToolError(f"`old` does not occur in {path}. It must match exactly, indentation included.")
    line = data.count(b"\n", 0, start) + 1
    if (again := data.find(before, start + 1)) >= 0:
        other = data.count(b"\n", 0, again) + 1
        raise ToolError(
            f"`old` occurs more than once in {path} (lines {line} and {other}). Include more around it."
        )
    edited = data[:start] + after + data[start + len(before) :]
    with _file_errors(path):
        try:
            sandbox.write(path, edited)
        except OSError:
            sandbox.write(path, data)  # on a full disk the file would be left cut short
            raise
    return f"Edited {path}:\n" + _numbered(
        edited, max(line - _CONTEXT, 1), line + after.count(b"\n") + _CONTEXT
    )
