"""Read a Dockerfile, for where no Docker engine can."""

import contextlib
import json
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

_HEREDOC = re.compile(r"""(?:^|\s)\d*<<-?(["']?)([A-Za-z_]\w*)\1""")
_QUOTED = re.compile(r"""(?<!<<)(?<!<<-)(?:'[^']*'|"(?:[^"\\]|\\.)*")|(<<-?(["'])\w+\2|\\["\\])""")
_FLAG = re.compile(r"--([\w-]+)(?:=(\S*))?\s+")
_PIECE = re.compile(
    r"\$(?P<bare>[A-Za-z_]\w*)|\$\{(?P<name>\w+)(?::(?P<how>[-+])(?P<other>[^{}]*))?\}|\$\{|\\(?P<escaped>.)"
    r"|[\w/+=.-]+|.",
    re.DOTALL,
)
_BUILDKIT_FLAGS = {"mount", "network", "security", "chmod", "link", "parents", "exclude", "checksum"}


class Instruction(NamedTuple):
    name: str
    flags: dict[str, str]
    text: str
    heredocs: str  # the lines that follow it

    @property
    def words(self) -> list[str] | None:
        """If it is written as a JSON list."""
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(words := json.loads(self.text), list) and all(isinstance(w, str) for w in words):
                return words
        return None


@dataclass(frozen=True)
class ImageFacts:
    """What an image says about how to start it."""

    workdir: str = ""
    user: str = ""
    entrypoint: tuple[str, ...] = ()
    has_volumes: bool = False


def parse(text: str) -> list[Instruction]:
    instructions, lines, pending = [], iter(text.split("\n")), ""
    for line in lines:
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if line.rstrip().endswith("\\"):
            pending += line.rstrip()[:-1]
            continue
        name, rest = [*(pending + line).strip().split(None, 1), ""][:2]
        name, flags, heredocs, pending = name.upper(), {}, "", ""
        position = 0
        while flag := _FLAG.match(rest, position):
            flags[flag[1]], position = flag[2] or "", flag.end()
        rest = rest[position:]
        may_have_heredocs = name in ("RUN", "COPY", "ADD") and "<<" in rest
        unquoted = _QUOTED.sub(lambda found: found[1] or "", rest) if may_have_heredocs else ""
        for _, end in _HEREDOC.findall(unquoted):
            for inner in lines:
                heredocs += f"{inner}\n"
                if inner.lstrip("\t") == end:
                    break
        instructions.append(Instruction(name, flags, rest, heredocs))
    return instructions


def expand(text: str, variables: Mapping[str, str], *, split: bool = True) -> list[str]:
    """An instruction's words, with quotes removed and variables put in."""
    words: list[str | None] = []
    word, is_quoted, position = None, False, 0
    while position < len(text):
        piece = _PIECE.match(text, position)
        assert piece is not None
        if piece[0] == "'" and not is_quoted and (end := text.find("'", position + 1)) > 0:
            word, position = (word or "") + text[position + 1 : end], end + 1
            continue
        added, position = piece[0], piece.end()
        if added == '"':
            added, is_quoted = "", not is_quoted
        elif added == "${":
            raise NotImplementedError(text[piece.start() :].split()[0])
        elif name := piece["bare"] or piece["name"]:
            added, other = (
                variables.get(name, ""),
                "".join(expand(piece["other"] or "", variables, split=False)),
            )
            added = {"-": added or other, "+": added and other}.get(piece["how"], added)
        elif piece["escaped"] and (not is_quoted or piece["escaped"] in '"$\\'):
            added = piece["escaped"]
        elif added.isspace() and split and not is_quoted:
            words.append(word)
            word = None
            continue
        word = (word or "") + added
    return [each for each in (*words, word) if each is not None]


def needs_buildkit(instructions: list[Instruction]) -> bool:
    return any(each.heredocs or each.flags.keys() & _BUILDKIT_FLAGS for each in instructions)


def facts_of(instructions: list[Instruction]) -> ImageFacts:
    """Of the last stage, less what it takes from its base image."""
    workdir, user, entrypoint, has_volumes = "", "", list[str](), False
    for each in instructions:
        if each.name == "FROM":
            workdir, user, entrypoint, has_volumes = "", "", [], False
        elif each.name == "WORKDIR":
            workdir = posixpath.normpath(posixpath.join(workdir or "/", each.text.strip("\"'")))
        elif each.name == "USER":
            user = each.text.strip("\"'")
        elif each.name == "ENTRYPOINT":
            entrypoint = ["/bin/sh", "-c", each.text] if each.words is None else each.words
        has_volumes |= each.name == "VOLUME"
    return ImageFacts(workdir, user, tuple(entrypoint), has_volumes)
