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
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}|(?<=\.\.\.)[0-9a-fx]+(?=>)|/tmp/[^\s'\"]+")
_PLACE = re.compile(r"[\w./-]+\.py\b(?:[\"',:]* ?(?:line )?\d+)?")
_INNER_NAME = re.compile(r"(?<=variable ')\w+|(?<=name ')\w+(?=' is not defined)")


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

    def mask(self, text: str) -> str:
        return self._pattern.sub(MASK, text)


def symptom(test: Test, secrets: Secrets) -> str:
    """One failure, in a line. No traceback, file or local name."""
    message = test.message.strip().partition("\n")[0]
    for pattern in (_ADDRESS, _PLACE, _INNER_NAME):
        message = pattern.sub(MASK, message)
    message = secrets.mask("".join(filter(str.isprintable, message)).replace("`", "'"))
    message = message if len(message) <= _MOST_CHARACTERS else message[:_MOST_CHARACTERS] + MASK
    if test.error == "AssertionError":
        check = message.removeprefix("assert ")
        if check != message:
            return (
                f"`{check}` should hold, but does not"
                if check not in _SAYS_NOTHING
                else "a check on the result fails"
            )
        return f"the result is wrong: `{message}`" if message else "a check on the result fails"
    if raised := re.fullmatch(r"DID NOT (?:RAISE|WARN)\W*(?:class '([\w.…]+)')?.*", message):
        return f"the expected {f'`{raised[1]}`' if raised[1] else 'error or warning'} does not come"
    return f"`{secrets.mask(test.error)}{': ' * bool(message)}{message}` is raised"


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
