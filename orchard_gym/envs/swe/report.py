"""Read the probe's signed report, and match its tests to a task's test ids."""

import hashlib
import hmac
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

_SIGNATURE_LENGTH = 64
_PATH_PARAMETER = re.compile(r"(.*?)\[/(?!/)[^*]*(/[^/*]*)\]")


class BadReport(Exception):
    """The test run gave no results that can be believed."""


@dataclass(frozen=True)
class Report:
    outcomes: dict[str, str]  # by test name: passed, xfailed, skipped or failed
    aliases: dict[str, list[str]]  # test names, by every other id that may stand for them

    def outcomes_for(self, test_id: str) -> dict[str, str]:
        return {name: self.outcomes[name] for name in self.tests_for(test_id)}

    def tests_for(self, test_id: str) -> list[str]:
        """The tests that an id stands for. Published ids were cut out of logs, so some stand for several."""
        if test_id in self.outcomes:
            return [test_id]
        # Django's log can run one test's line into the next.
        for alias in (test_id, test_id.rpartition(" ... ")[2]):
            if alias in self.aliases:
                return self.aliases[alias]
        if test_id.count("[") > test_id.count("]"):
            return [name for name in self.outcomes if name.startswith(test_id)]
        return []


def _as_logged(name: str) -> Iterator[str]:
    """What SWE-bench's log parsers make of a pytest id."""
    for whole in {
        name,
        name.replace("::()::", "::"),
        name.replace("MouseButton.LEFT", "1").replace("MouseButton.RIGHT", "3"),
    }:
        words = whole.split()
        yield from (whole, " ".join(words), *words[:1])
        if words and (shortened := _PATH_PARAMETER.fullmatch(words[0])):
            yield f"{shortened[1]}[{shortened[2]}]"


def read_report(data: bytes, *, key: str, canary: str) -> Report:
    signature, body = data[:_SIGNATURE_LENGTH], data[_SIGNATURE_LENGTH:]
    expected = hashlib.sha256(key.encode() + hashlib.sha256(body).digest()).hexdigest()
    if not hmac.compare_digest(signature, expected.encode()):
        raise BadReport("The test report was tampered with.")
    outcomes: dict[str, str] = {}
    aliases: dict[str, list[str]] = defaultdict(list)
    try:
        content = json.loads(body)
        for name, test in content["tests"].items():
            outcomes[name] = str(test["outcome"])
            for alias in {*test["aliases"], *_as_logged(name)}:
                aliases[alias].append(name)
        canary_expected = content["canary_expected"]
    except Exception:
        # Patched code can get at the key, and must not earn a fault with a malformed report.
        raise BadReport("The test report was tampered with.") from None
    canaries = [outcome for name, outcome in outcomes.items() if canary in name]
    if "passed" in canaries:
        raise BadReport("A test that must fail passed, so the test runner was tampered with.")
    if canary_expected and not canaries:
        raise BadReport("The test run stopped early.")
    return Report(outcomes, dict(aliases))
