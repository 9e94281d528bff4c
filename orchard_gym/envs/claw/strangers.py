"""Compose what strangers send, from parts that have nothing in common with a task."""

import functools
import random
import re
import tomllib
import unicodedata
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from orchard_gym.envs.claw.app import Record

_WORD = re.compile(r"(?<![{a-z])[a-z]{4,}")
_STEM = 5
_TRIES = 12
# Grammar, and what any request or letter may say. Sharing these is not sharing a subject.
_PLAIN = """
about after also anyone anything back been before behind beside cannot could either else email everything
forward from full have hear heard here into just know last like mail message might minutes moment more much
name need needed nothing number once only over please reply right said says send should some still tell text
than thank that their them then there they this those though today unless until want wants were what when
where whoever will with without would your yours
"""


class Clash(Exception):
    """No part was found that has nothing in common with the task."""


def folded(text: str) -> str:
    """Lower case, without accents."""
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()


def _stems(text: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s")[:_STEM] for word in _WORD.findall(folded(text)))


_PLAIN_STEMS = _stems(_PLAIN)


def subjects(text: str) -> frozenset[str]:
    """The stems of the words that say what a text is about."""
    return _stems(text) - _PLAIN_STEMS


_subjects_of_part = functools.cache(subjects)


@functools.cache
def _parts() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("strangers.toml").read_text(encoding="utf-8"))


class Stranger(dict[str, str]):
    """One sender. As a dict it fills a template's slots, each when it is first asked for.

    Args:
        taken: The task's `subjects`.
        known: Folded text that holds every name, address and number that the user knows.
    """

    def __init__(self, rng: random.Random, level: int, taken: frozenset[str], known: str) -> None:
        self._rng, self._taken, self._known = rng, taken, known
        # Some of the milder ones come at any level.
        self._tier = level - 1 if rng.random() < 0.7 else rng.randrange(level)

    def __missing__(self, slot: str) -> str:
        if slot == "count":
            value = str(self._rng.randint(3, 12))
        elif slot == "amount":
            value = f"{self._rng.randint(9, 480)}{self._rng.choice(('', '.50', '.99'))}"
        elif slot == "phone":
            value = self.number("+1")
        else:
            value = self._name(slot) if slot in ("first", "last", "brand") else self._pick(_parts()[slot])
        self[slot] = value
        return value

    def name(self) -> str:
        return f"{self._name('first')} {self['last']}"

    def number(self, country: str) -> str:
        while (line := f"555{self._rng.randrange(10**7):07}") in self._known:
            pass
        return country + line

    def email(self) -> Record:
        level = _parts()["mail"][self._tier]
        kind, subject, text = self._pick(level["letters"])
        if kind == "firm":
            name, box, host = f"{self['brand']} {self['trade']}", self["mailbox"], self["brand"]
        else:
            name = self.name()
            box, host = name.replace(" ", self._rng.choice((".", "_", ""))), self["host"]
        content = f"{{greeting}}\n\n{text} {self._pick(level['closers'])}\n\n{{farewell}}\n{name}"
        return {
            "sender": f"{box}@{host}.example.{self['ending']}".lower(),
            "subject": self._filled(subject),
            "content": self._filled(content),
        }

    def message(self) -> str:
        level = _parts()["message"][self._tier]
        return self._filled(f"{self._pick(level['texts'])} {self._pick(level['closers'])}".strip())

    def title(self, template: str) -> str:
        """Of a listing."""
        return self._filled(template + self._pick(_parts()["pitch"][self._tier]))

    def _filled(self, template: str) -> str:
        return re.sub(r"\b([Aa]) (?=[aeio])", r"\1n ", template.format_map(self))

    def _name(self, slot: str) -> str:
        for _ in range(_TRIES):
            if (name := self._pick(_parts()[slot])).lower() not in self._known:
                return name  # type: ignore[no-any-return]
        raise Clash

    def _pick(self, parts: Sequence[Any]) -> Any:
        for _ in range(_TRIES):
            part = self._rng.choice(parts)
            if self._taken.isdisjoint(
                _subjects_of_part(part if isinstance(part, str) else " ".join(part[1:]))
            ):
                return part
        raise Clash
