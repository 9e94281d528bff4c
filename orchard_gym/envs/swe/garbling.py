"""Make a command's output, or a view of a file, incomplete, stale or noisy."""

import posixpath
import random
import re
from collections.abc import Sequence

from orchard_gym.core.garbling import Garbled, cut_off

_SHELL_WARNINGS = (
    "bash: warning: setlocale: LC_ALL: cannot change locale (en_US.UTF-8)",
    "/bin/sh: warning: setlocale: LC_CTYPE: cannot change locale (UTF-8): No such file or directory",
    "ERROR: ld.so: object 'libjemalloc.so.2' from LD_PRELOAD cannot be preloaded: ignored.",
    "tput: No value for $TERM and no -T specified",
    "bash: no job control in this shell",
    "mesg: ttyname failed: Inappropriate ioctl for device",
)
_WARNINGS = {
    r"\b(python[\d.]*|pytest)\b": (
        "<frozen importlib._bootstrap>:241: DeprecationWarning: pkg_resources is deprecated as an API.",
        "sys:1: DeprecationWarning: the distutils package is deprecated; use setuptools instead",
        "sys:1: ResourceWarning: unclosed file <_io.TextIOWrapper name='/dev/null' mode='w'>",
    ),
    r"\b(pip[\d.]*|python[\d.]*)\b": (
        "WARNING: Ignoring invalid distribution ~etuptools",
        "WARNING: There was an error checking the latest version of pip.",
        "[notice] A new release of pip is available: 23.2.1 -> 24.3.1",
    ),
    r"\bgit\b": (
        "warning: unable to access '/etc/gitattributes': Permission denied",
        "hint: core.useBuiltinFSMonitor=true is deprecated; please set core.fsmonitor=true instead",
    ),
}
_CLIENT_WARNINGS = (
    "Warning: the sandbox's file API v1 is deprecated and will be removed in a future release.",
    "Warning: the locale en_US.UTF-8 is not installed, falling back to C.UTF-8.",
    "Warning: the sandbox's clock differs from the host's; file times may be off.",
    "Warning: could not preserve extended attributes: Operation not supported.",
)
_SWAPS = {" == ": " != ", " != ": " == ", " < ": " <= ", " <= ": " < ", " > ": " >= ", " >= ": " > "}
_SWAPS |= {" + ": " - ", " - ": " + ", " and ": " or ", " or ": " and ", "True": "False", "False": "True"}
_SWAPS |= {" is not ": " is ", "if not ": "if "}
_SWAPPED = re.compile("|".join(map(re.escape, _SWAPS)) + r"|(?<=[=\[(] )\d{1,6}\b|(?<=[=\[(])\d{1,6}\b")
_FILE = re.compile(r"\S+\.\w+$")


def shortened(text: str, level: int, rng: random.Random, *, whole_lines: bool = False) -> Garbled:
    """The higher the level, the more often the gap is in the middle, where it shows less."""
    lines = text.splitlines(keepends=True)
    if len(lines) > 2 and rng.random() < level / 4:
        count = rng.randint(1, max((len(lines) - 2) * level // 6, 1))
        start = rng.randint(1, len(lines) - 1 - count)
        return "".join(
            lines[:start] + lines[start + count :]
        ), f"{count} of {len(lines)} lines were left out."
    if not whole_lines:
        return cut_off(text, rng)
    if len(lines) < 2:
        return None
    kept = rng.randint(max(len(lines) // 4, 1), len(lines) - 1)
    return "".join(lines[:kept]).removesuffix("\n"), f"It was cut off after {kept} of {len(lines)} lines."


def older_text(text: str, level: int, rng: random.Random) -> Garbled:
    """As if it was from before a small edit."""
    places = list(_SWAPPED.finditer(text))
    changes = []
    for found in sorted(rng.sample(places, min(level, len(places))), key=lambda found: -found.start()):
        old = _SWAPS.get(found[0]) or str(int(found[0]) + 1)
        text = text[: found.start()] + old + text[found.end() :]
        changes.append(f"{found[0].strip()!r} as {old.strip()!r}")
    return (text, f"It showed {', '.join(changes)}.") if changes else None


def older_listing(text: str, level: int, rng: random.Random) -> Garbled:
    """As if it was from before some files were made or renamed."""
    lines = text.splitlines(keepends=True)
    entries = [place for place, line in enumerate(lines) if not re.search(r"^total \d|^$|(:| \.\.?)$", line)]
    changed = rng.sample(entries, min(level, len(entries) // 2 or len(entries)))
    for place in changed:
        if (found := _FILE.search(lines[place])) and rng.random() < 0.5:
            stem, ending = posixpath.splitext(found[0])
            older = stem + rng.choice(("_old", "2", "_base", "_impl")) + ending
            lines[place] = lines[place][: found.start()] + older + lines[place][found.end() :]
        else:
            lines[place] = ""
    return ("".join(lines), f"{len(changed)} of its entries were missing or misnamed.") if changed else None


def with_repeats(text: str, level: int, rng: random.Random) -> Garbled:
    """As when a stream is resumed from too early a place."""
    lines = text.splitlines(keepends=True)
    if len(lines) < 2:
        return None
    end = rng.randint(1, len(lines) - 1)
    start = max(end - rng.randint(1, 4 * level), 0)
    return "".join(lines[:end] + lines[start:]), f"{end - start} of its lines came twice."


def with_shell_warnings(text: str, command: str, level: int, rng: random.Random) -> Garbled:
    own = [
        each for programs, texts in _WARNINGS.items() if re.search(programs, command[:200]) for each in texts
    ]
    return _warnings([*_SHELL_WARNINGS, *own], level, rng) + "\n" + text, "Warnings were added."


def with_client_warnings(text: str, level: int, rng: random.Random) -> Garbled:
    return _warnings(_CLIENT_WARNINGS, level, rng) + "\n" + text, "Warnings were added."


def _warnings(choices: Sequence[str], level: int, rng: random.Random) -> str:
    return "\n".join(rng.sample(choices, rng.randint(1, level)))
