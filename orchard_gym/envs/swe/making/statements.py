"""An injected bug's statement: what goes wrong, and neither where nor why."""

import random
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from orchard_gym.envs.swe.making.mutations import Mutation
from orchard_gym.envs.swe.making.trials import Test

MASK = "…"
_MOST_CHARACTERS = 200
_OPENINGS = (
    "Something in {project} has broken.",
    "{project} has a regression.",
    "{project} no longer behaves as it should.",
    "Some behaviour of {project} that used to work is now wrong.",
)
_CLOSINGS = (
    "Find what causes this, and fix it in the source.",
    "Please track it down and mend the code. The tests are right.",
    "The tests describe the intended behaviour, so fix the code.",
)
_SAYS_NOTHING = ("False", "None", "not True", "0")
_EVERYWHERE = ("__init__", "__new__", "__call__", "__main__")
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}|(?<=\.\.\.)[0-9a-fx]*[08](?=>)|/tmp/[^\s'\"]+")
_PLACE = re.compile(r"[\w./-]+\.py\b(?:[\"',:]* ?(?:line )?\d+)?")
_INNER_NAME = re.compile(r"(?<=variable ')\w+|(?<=name ')\w+(?=' is not defined)")
_NOT_RAISED = re.compile(r"DID NOT (?:RAISE|WARN)(?: (?:<class ')?([\w.]+)(?:'>)?$)?.*|(\w+) not raised.*")
_SHORTENED_ALIKE = re.compile(r"(.+) (==|is) \1")  # pytest cut out the part that differs


class Secrets:
    """The names that would lead a reader to a bug: its files', classes' and functions'."""

    def __init__(self, project: str, bugs: Sequence[Mutation]) -> None:
        names = {name for bug in bugs for name in (*bug.scope, PurePosixPath(bug.edit.path).stem)}
        own = re.findall(r"[a-z0-9]+", project.lower())
        words = {name.strip("_") for name in names if name not in _EVERYWHERE} - {"", *own}
        # `parse_date` is also in `test_parse_date_fails` and in `TestParseDate`.
        patterns = (
            re.sub(r"_|(?<=[a-z])(?=[A-Z])", "_?", re.escape(word))
            for word in sorted(words, key=lambda w: (-len(w), w))
        )
        before, after = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))", r"(?![a-z])"
        self._pattern = re.compile("|".join(f"{before}(?i:{each})s?{after}" for each in patterns) or "(?!)")

    def are_in(self, text: str) -> bool:
        return bool(self._pattern.search(text))

    def count(self, text: str) -> int:
        return len(self._pattern.findall(text))


def symptom(test: Test, secrets: Secrets) -> str:
    """One failure, in a line. No traceback, file or local name."""
    message = test.message.strip().partition("\n")[0]
    for pattern in (_ADDRESS, _PLACE, _INNER_NAME):
        message = pattern.sub(MASK, message)
    message = "".join(filter(str.isprintable, message)).replace("`", "'")
    if missed := _NOT_RAISED.fullmatch(message):
        name = missed[1] or missed[2]
        expected = f"`{name}`" if name and not secrets.are_in(name) else "error or warning"
        return f"the expected {expected} does not come"
    # All of it goes: beside pytest's own output, a mask would point at the very name.
    message = "" if secrets.are_in(message) else message
    quoted = message if len(message) <= _MOST_CHARACTERS else message[:_MOST_CHARACTERS] + MASK
    if test.error != "AssertionError":
        if secrets.are_in(test.error):
            return "an error is raised"
        return f"`{test.error}{': ' * bool(quoted)}{quoted}` is raised"
    if message.startswith("Regex pattern"):
        return "an error comes with the wrong message"
    check = message.removeprefix("assert ")
    if not check or check in _SAYS_NOTHING or _SHORTENED_ALIKE.fullmatch(check):
        return "a check on the result fails"
    if check == message:
        return f"the result is wrong: `{quoted}`"
    return f"`{quoted.removeprefix('assert ')}` should hold, but does not"


def write(
    project: str, shown: dict[str, Test], secrets: Secrets, key: str, *, has_hidden: bool, causes: int
) -> str:
    dice = random.Random(key)
    lines = []
    for test_id, test in shown.items():
        name = test_id.partition("[")[0].rpartition("::")[2]
        where = "In one test" if secrets.are_in(name) or not name.isidentifier() else f"In `{name}`"
        lines.append(f"- {where}, {symptom(test, secrets)}.")
    more = ["More cases are affected than these, and not all have a test in the repository."] * has_hidden
    more += ["There may be more than one cause."] * (causes > 1)
    opening = dice.choice(_OPENINGS).format(project=f"`{project}`")
    return "\n\n".join(
        [
            f"{opening} Running its tests with pytest shows it:",
            "\n".join(dict.fromkeys(lines)),
            " ".join([*more, dice.choice(_CLOSINGS)]),
        ]
    )
