"""Tell from a shell command's text that it changes nothing. In doubt, it is taken to write."""

import re
import shlex
from collections.abc import Callable

Words = list[str]

_MAX_LENGTH = 4096
# No redirection, substitution, variable, subshell, comment or background job gets through.
_PIECE = re.compile(
    r"""(?P<link>&&|\|\|?|;)|'[^']*'|"(?:[^"\\$`]|\\[^\n]|\$(?=["|\\]))*"|\\[^\n]"""
    r"""|(?P<merge>(?<= )2>&1(?![^ |&;]))|[^'"\\$`<>(){}&|;#\n\r\0]"""
)
_ADDRESS = r"(?:\d+|\$|/[^/\\\[\n]*/)"
_PRINT = re.compile(rf"(?:{_ADDRESS}(?:,(?:{_ADDRESS}|\+\d+))?)?p")
_FIND_ACTION = re.compile(r"-(delete|exec|ok|fprint|fls)")
_GIT_READS = frozenset({"log", "diff", "status", "show", "blame", "grep", "ls-files"})
_TEST_FLAG = re.compile(
    r"-[qvxsbfl]+|-r\w+|-[kmpt]|--(tb|maxfail|color|pattern|start-directory|settings|parallel)(=.*)?"
    r"|--(quiet|verbose|exitfirst|failfast|buffer|no-header|disable-warnings|co|collect-only)"
)


def _without(pattern: str) -> Callable[[Words], bool]:
    return lambda arguments: not any(re.match(pattern, word) for word in arguments)


def _git_reads(arguments: Words) -> bool:
    action, *rest = arguments[arguments[:1] == ["--no-pager"] :] or [""]
    return action in _GIT_READS and _without(r"--(ou|op|ext|textc)|-\w*O")(rest)


def _sed_prints(arguments: Words) -> bool:
    if len(arguments) < 2 or arguments[0] != "-n" or not _without("-")(arguments[2:]):
        return False
    return all(_PRINT.fullmatch(part.strip()) for part in arguments[1].split(";"))


_READS: dict[str, Callable[[Words], bool]] = {
    **dict.fromkeys(
        ("ls", "cat", "head", "wc", "nl", "cut", "pwd", "echo", "diff", "grep", "egrep", "fgrep"),
        lambda _: True,
    ),
    "tail": _without(r"--f|-\w*[fF]"),
    "rg": _without(r"--(pre|hostname-bin)"),
    "sort": _without(r"--(o|co|ra)|-\w*[oR]"),
    "uniq": _without(r"[^-]|--?$"),
    "find": lambda arguments: not any(map(_FIND_ACTION.match, arguments)),
    "git": _git_reads,
    "sed": _sed_prints,
}


def parts_of(command: str) -> list[Words] | None:
    """The simple commands of a pipeline or chain, if that is all there is. `2>&1` counts as a word."""
    if len(command := command.strip()) > _MAX_LENGTH:
        return None
    parts, start, position = [], 0, 0
    while piece := _PIECE.match(command, position):
        position = piece.end()
        if piece["link"]:
            parts.append(shlex.split(command[start : piece.start()]))
            start = position
    if position < len(command):
        return None
    parts.append(shlex.split(command[start:]))
    return parts if all(parts) else None


def _reads(words: Words) -> bool:
    return words[0] in _READS and "2>&1" not in words and _READS[words[0]](words[1:])


def runs_tests(words: Words) -> bool:
    program, *rest = (word for word in words if word != "2>&1" or word is words[0])
    if re.fullmatch(r"python[\d.]*", program):
        program, *rest = (rest[1:] if rest[:1] == ["-m"] else rest) or [""]
    is_runner = program.removeprefix("./") in ("pytest", "unittest", "tests/runtests.py", "bin/test")
    return is_runner and all(_TEST_FLAG.fullmatch(word) for word in rest if word.startswith("-"))


def only_reads(command: str) -> bool:
    return (parts := parts_of(command)) is not None and all(map(_reads, parts))


def can_repeat(command: str) -> bool:
    """A test run leaves caches behind, but another does no harm."""
    return (parts := parts_of(command)) is not None and all(
        _reads(part) or runs_tests(part) for part in parts
    )
