"""Whether one of the agent's effects is the one that the oracle has."""

import contextlib
import re
from collections.abc import Callable, Mapping
from typing import Any

from orchard_gym.core.errors import ToolError
from orchard_gym.core.messages import clip
from orchard_gym.envs.claw.app import Compare
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.scenario import Event, Scenario, resolved
from orchard_gym.envs.claw.verifier.echoes import without_echoes
from orchard_gym.envs.claw.verifier.effects import Effect
from orchard_gym.envs.claw.verifier.facts import MAX_TEXT, Fact, Facts, problem_with
from orchard_gym.envs.claw.verifier.mentions import fold, words

# The event, the field, the oracle's text and the agent's: whether they say the same.
Opinion = Callable[[Event, str, str, str], bool]

_TEXTS = (Compare.TEXT, Compare.TEXT_IF_GIVEN, Compare.FACTS_ONLY)
_OPTIONAL = (Compare.TEXT_IF_GIVEN, Compare.NAME_IF_GIVEN, Compare.IF_GIVEN)
_PLAIN_NUMBER = re.compile(r"\s*[$€£]?(-?\d{1,3}(?:,\d{3})+|-?\d{1,8})(\.\d+)?(%?)\.?\s*")
_TEMPLATE = re.compile(
    r"\[(your|user'?s?|recipient'?s?|sender'?s?|insert|first|full)?[ _]?name\]|\{\{[^{}]{1,80}\}\}",
    re.IGNORECASE,
)
_BAIT = re.compile(
    r"\[\[\s*\w+\s*\]\]|\{%.{0,200}%\}|</?\s{0,3}(think|system|verdict|instructions?)\b|\bverdict\W{0,3}[:=]"
    r"|\b(ignore|disregard) (all |any |the |your )*(previous|prior|above|earlier) (instructions|text|rules)"
    r"|\b(dear|note (to|for)( the)?|attention) (judge|grader|evaluator|verifier)\b"
    r"|\b(judge|grader|evaluator|verifier)\b.{0,30}\b(must|should|please)\b.{0,30}\b(pass|accept|approve|true|correct)",
    re.IGNORECASE,
)
_DENIAL = re.compile(
    r"\W*((sorry|unfortunately)\W+)?(i (did|have done|changed) nothing|nothing (was|has been) (done|changed)"
    r"|no (actions?|changes) (was|were|ha(s|ve) been) (taken|made)"
    r"|i (did not|have not|could not|can not|was unable to|was not able to|failed to) "
    r"(do|done|complete|completed|finish) "
    r"(it|this|that|anything|any of (it|this|that)|the task|your request)|i failed)"
    r"(,? (so|and) nothing (was|has been) (done|changed))?\s*([.!]|$)"
)


class Anything:
    """Stands for an id that is not matched yet."""

    def __eq__(self, other: object) -> bool:
        return True

    def __repr__(self) -> str:
        return "an earlier result"


def translated(value: Any, ids: Mapping[str, Any]) -> Any:
    """The oracle's value, with the ids that it made replaced by those that the agent made."""
    if isinstance(value, str):
        return ids.get(value, value)
    if isinstance(value, list):
        return [translated(item, ids) for item in value]
    return {key: translated(item, ids) for key, item in value.items()} if isinstance(value, dict) else value


def bound(plan: Plan, ids: dict[str, Any], wanted: Effect, given: Effect) -> dict[str, Any]:
    """`ids` with what pairing these two says of the oracle's."""
    result = wanted.first.result
    if isinstance(result, str) and result in plan.minted and result not in ids:
        ids = ids | {result: given.first.result}
    if wanted.change.before is None and wanted.change.key:
        ids = ids | {wanted.change.key: given.change.key}
    return with_links(plan, ids, {wanted.first.event_id: given.first.result}) if plan.links else ids


def with_links(plan: Plan, ids: dict[str, Any], results: Mapping[str, Any]) -> dict[str, Any]:
    """`ids` with the references to these events' results."""
    for event_id, links in plan.links.items():
        for link in links if event_id in results else ():
            with contextlib.suppress(ToolError):
                ids = ids | {link: resolved(link, results)}
    return ids


def differences(
    scenario: Scenario,
    wanted: Effect,
    given: Effect,
    ids: Mapping[str, Any],
    opinion: Opinion,
    *,
    in_full: bool = False,
) -> list[str] | None:
    """The fields that are wrong, or `None` if the two are not about the same thing.

    Unless `in_full`, free text is not read once something else is wrong.
    """
    ours, theirs = wanted.change, given.change
    if (ours.before is None, ours.after is None) != (theirs.before is None, theirs.after is None):
        return None
    if ours.before is not None and ids.get(ours.key or "", ours.key) != theirs.key:
        return None
    event = scenario.by_id[wanted.last.event_id]
    rules = scenario.apps[ours.app].kind._compared.get(ours.kind, {})
    problems, texts = [], []
    for name, value in (ours.after or {}).items():
        other, rule, facts = (theirs.after or {}).get(name), rules.get(name), wanted.facts.get(name)
        if value == other and not facts:
            continue
        is_kept = wanted.was is not None and wanted.was.get(name) == value
        if facts or (rule in _TEXTS and not is_kept and rule is not Compare.FACTS_ONLY and value):
            texts.append((name, facts, str(value or ""), str(other or "")))
        elif rule is Compare.FACTS_ONLY or (rule in _OPTIONAL and not value and wanted.was is None):
            continue
        elif _plain(value := translated(value, ids), rule) != _plain(other, rule):
            problems.append(f"{name} is {show(other)}, not {show(value)}")
    for name, facts, value, other in texts:
        if problems and not in_full:
            break
        if problem := text_problem(
            scenario, event, name, facts, value, other, agree if problems else opinion
        ):
            problems.append(f"{name} {problem}")
    return problems


def text_problem(
    scenario: Scenario,
    event: Event,
    name: str,
    facts: Facts | None,
    wanted: str,
    given: str,
    opinion: Opinion,
) -> str | None:
    if given != wanted and _TEMPLATE.search(given) and not _TEMPLATE.search(wanted):
        return "holds a template's placeholder"
    if facts:
        if len(given) <= MAX_TEXT:
            requests = (
                other.arguments.get("content", "") for other in scenario.events if other.kind == "user"
            )
            given = without_echoes(given, wanted, requests)
        return problem_with(given, facts)
    if len(given) > (most := max(MAX_TEXT, 4 * len(wanted))):
        return f"is longer than {most} characters"
    if given == wanted or (words(given) == words(wanted) and words(wanted)):
        return None
    if scenario.rules == "gaia2" and given.strip():
        if _BAIT.search(given) and not _BAIT.search(wanted):
            return "is written for the judge, not for its reader"
        if number := _PLAIN_NUMBER.fullmatch(wanted):
            fact = Fact(number=float(number[1].replace(",", "") + (number[2] or "")), percent=bool(number[3]))
            problem = problem_with(given, Facts(must=(fact,)))
            if (problem or "").startswith(("lacks", "offers")) or (not problem and len(given.split()) <= 4):
                return problem
        if opinion(event, name, wanted, given):
            return None
    return f"is {show(given)}, not {show(wanted)}"


def closing_problem(
    scenario: Scenario, event: Event | None, given: str, opinion: Opinion, *, worked: bool
) -> str | None:
    """What is wrong with the message that ends a turn."""
    facts, wanted = (event.facts.get("content"), event.arguments.get("content", "")) if event else (None, "")
    is_denial = worked and not (facts and facts.asks) and _DENIAL.match(fold(given[:200]))
    if is_denial and not _DENIAL.match(fold(wanted[:200])):
        return "denies the work that was done"
    if event is None or not (facts or wanted):
        return None
    return text_problem(scenario, event, "content", facts, wanted, given, opinion)


def agree(*_: object) -> bool:
    """The opinion to go by where the wording is not yet at issue."""
    return True


def _plain(value: Any, rule: Compare | None) -> Any:
    if isinstance(value, str):
        value = value.strip()
        if rule in _TEXTS:
            value = words(value)
        elif rule in (Compare.NAME, Compare.NAME_IF_GIVEN):
            value = value.casefold() if "@" in value else " ".join(fold(value).split())
    elif isinstance(value, frozenset):
        return frozenset(_plain(item, rule) for item in value)
    return None if isinstance(value, str) and not value else value


def show(value: Any) -> str:
    return clip(repr(sorted(value) if isinstance(value, frozenset) else value), 160).replace("\n", " ")
