"""Try bugs on a repository, and keep those that its tests catch, every time."""

import ast
import contextlib
import functools
import itertools
import random
import threading
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from orchard_gym.core import storage
from orchard_gym.envs.swe.edits import Edit, Tree, edited
from orchard_gym.envs.swe.making import statements, trials
from orchard_gym.envs.swe.making.journal import Journal, in_order
from orchard_gym.envs.swe.making.mutations import Mutation, mutations
from orchard_gym.envs.swe.making.source import Source, parse
from orchard_gym.envs.swe.making.suite import Suite, TestCode
from orchard_gym.envs.swe.making.trials import Result, Test, Trial
from orchard_gym.sandboxes.protocol import Sandbox, SandboxWrecked

Candidate = tuple[Mutation, ...]
Outcome = dict[str, Any]  # `rejected` with why; or `fail_to_pass`, `shown` and `hidden`

_BATCH = 12
_MOST_FAILING, _MOST_SHOWN, _MOST_HIDDEN = 100, 3, 6
_SINGLES_A_ROUND, _COMBINED_SIZES = 9, (2, 2, 3)
_SHORTEST_COPY = 60  # bytes


@dataclass(frozen=True)
class Bug:
    key: str
    mutations: Candidate
    fail_to_pass: list[str]
    hidden: list[Edit]  # that take tests out of the repository, for the grader to put back
    statement: str
    difficulty: str

    @property
    def edits(self) -> list[Edit]:
        return [mutation.edit for mutation in self.mutations]

    @property
    def tags(self) -> list[str]:
        kinds = dict.fromkeys(mutation.kind for mutation in self.mutations)
        return [self.difficulty, *["combined"] * (len(self.mutations) > 1), *kinds]


@dataclass
class Injector:
    """Attributes:
    warm: A sandbox in which the tests have run, so that each fork of it has them compiled.
    """

    project: str
    tree: Tree
    sources: Sequence[str]
    suite: Suite
    warm: Sandbox
    journal: Journal
    repeats: int
    seed: int
    _forking: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self._code = TestCode(self.tree)
        self._dump = functools.cache(lambda path: ast.dump(ast.parse(self.tree[path][0])))
        self._texts = {path: b"".join(content.split()) for path, (content, _) in self.tree.items()}

    def outcomes(self, concurrency: int) -> Generator[Bug | str, None, None]:
        """Each candidate's bug, or why it is none. A longer run begins as a shorter one does."""
        seen: set[object] = set()
        singles: list[Bug] = []
        candidates = self._candidates()
        batches = iter(lambda: list(itertools.islice(candidates, _BATCH)), [])
        with contextlib.closing(in_order(self._judge, batches, concurrency)) as judged:  # type: ignore[type-var]
            for found in itertools.chain.from_iterable(judged):
                yield (bug := self._unless_seen(found, seen))
                singles += [bug] if isinstance(bug, Bug) else []
                if len(singles) == _SINGLES_A_ROUND:
                    yield from (self._unless_seen(each, seen) for each in self._judge(_combinations(singles)))
                    singles = []
        yield from (self._unless_seen(each, seen) for each in self._judge(_combinations(singles)))

    def _candidates(self) -> Iterator[Candidate]:
        """The kinds take turns, so that the common ones do not crowd out the rest."""
        by_kind: dict[str, list[Mutation]] = defaultdict(list)
        for path in sorted(self.sources):
            if module := parse(self.tree[path][0]):
                for mutation in mutations(
                    Source(path, self.tree[path][0], module), {*self.suite.lines.get(path, ())}
                ):
                    by_kind[mutation.kind].append(mutation)
        dice = random.Random(self.seed)
        lists = [dice.sample(found, len(found)) for _, found in sorted(by_kind.items())]
        for turn in itertools.zip_longest(*lists):
            yield from ((mutation,) for mutation in dice.sample(turn, len(turn)) if mutation)

    def _unless_seen(self, bug: Bug | str, seen: set[object]) -> Bug | str:
        if isinstance(bug, str):
            return bug
        places = frozenset((mutation.edit.path, mutation.scope) for mutation in bug.mutations)
        files = edited(self.tree, bug.edits)
        marks = {(places, frozenset(bug.fail_to_pass)), storage.digest_of(sorted(files.items()))}
        if marks & seen:
            return "a duplicate: the same tests fail, for the same function"
        seen |= marks
        return bug

    def _judge(self, candidates: list[Candidate]) -> list[Bug | str]:
        keys = [storage.digest_of([tuple(mutation.edit) for mutation in each])[:10] for each in candidates]
        left = {key: each for key, each in zip(keys, candidates, strict=True) if not self.journal.get(key)}
        for key, candidate in list(left.items()):
            if why := self._unfit(candidate):
                self.journal.put(key, {"rejected": why})
                del left[key]
        for key, outcome in self._try(left).items():
            self.journal.put(key, outcome)
        return [self._bug(key, each) for key, each in zip(keys, candidates, strict=True)]

    def _unfit(self, candidate: Candidate) -> str | None:
        for path, (content, _) in self._files(candidate).items():
            if (module := parse(content)) is None:
                return "it does not compile"
            if ast.dump(module) == self._dump(path):
                return "it changes nothing"
        for _, (path, start, end, _), _ in candidate:
            old = self.tree[path][0]
            lines = b"".join(
                old[
                    old.rfind(b"\n", 0, max(old.rfind(b"\n", 0, start), 0)) + 1 : old.find(b"\n", end)
                ].split()
            )
            if len(lines) >= _SHORTEST_COPY and any(
                lines in text for name, text in self._texts.items() if name != path
            ):
                return "another file holds the original lines"
        return None

    def _files(self, candidate: Candidate, *more: Edit) -> Tree:
        return edited(self.tree, [*(mutation.edit for mutation in candidate), *more])

    def _try(self, candidates: dict[str, Candidate]) -> dict[str, Outcome]:
        if not candidates:
            return {}
        with self._forking:
            sandbox = self.warm.fork()
        try:
            with contextlib.closing(sandbox):
                return self._validate(sandbox, candidates)
        except SandboxWrecked:
            if len(candidates) == 1:
                return dict.fromkeys(candidates, {"rejected": "it wrecks the sandbox"})  # noqa: RUF024
        return {key: self._try({key: candidate})[key] for key, candidate in candidates.items()}

    def _validate(self, sandbox: Sandbox, candidates: dict[str, Candidate]) -> dict[str, Outcome]:
        everything = list(self.suite.tests)
        whole = [
            replace(self._trial(each, everything), repeats=self.repeats - 1) for each in candidates.values()
        ]
        outcomes: dict[str, Outcome] = {
            key: {"rejected": why}
            if (why := self._problem(result))
            else self._case(key, candidates[key], result)
            for key, result in zip(candidates, trials.run(sandbox, whole), strict=True)
        }
        # The repository as the agent gets it.
        thinned = {key: outcome for key, outcome in outcomes.items() if outcome.get("hidden")}
        as_given = [
            self._trial(candidates[key], list(each["shown"]), *each["hidden"])
            for key, each in thinned.items()
        ]
        for key, result in zip(thinned, trials.run(sandbox, as_given), strict=True):
            if set(result.having("failed")) != set(thinned[key]["shown"]):
                outcomes[key] = {"rejected": "its failures do not repeat"}
        return outcomes

    def _trial(self, candidate: Candidate, tests: list[str], *hidden: Edit) -> Trial:
        return Trial(
            trials.files_of(tests),
            self._files(candidate, *hidden),
            only=tests,
            most_failures=self._most_failing,
            cpu_seconds=0.5 + 5 * self.suite.slowest,
            wall_seconds=int(120 + 30 * self.suite.seconds),
        )

    @property
    def _most_failing(self) -> int:
        return min(_MOST_FAILING, max(len(self.suite.tests) // 2, 5))

    def _problem(self, result: Result) -> str | None:
        failed = result.having("failed")
        if result.hung:
            return "the tests hang"
        if len(failed) > self._most_failing:
            return "it breaks too many tests"
        if len(failed) + len(result.having("passed")) != len(self.suite.tests):
            return "the tests can no longer be imported or run"
        if any(again.having("failed") != failed for again in result.again):
            return "its failures do not repeat"
        return None if failed else "no test notices it"

    def _case(self, key: str, candidate: Candidate, result: Result) -> Outcome:
        """Some failing tests are shown, and some hidden, so that special cases for the first do not pass."""
        secrets = statements.Secrets(self.project, candidate)
        failing = {name: result.tests[name] for name in result.having("failed")}
        by_function = {self.suite.tests[name] or name: name for name in reversed(failing)}
        ranked = sorted(
            by_function.values(), key=lambda name: (secrets.are_in(f"{name} {failing[name].message}"), name)
        )
        shown = ranked[: min(_MOST_SHOWN, max(len(ranked) // 2, 1))]
        # Each part of a combined bug has to show in some test that the agent can run.
        for part in candidate if len(candidate) > 1 else ():
            own = self.journal.get(storage.digest_of([tuple(part.edit)])[:10])["shown"]
            shown += [name for name in list(own)[:1] if name in failing]
        kept = {self.suite.tests[name] for name in shown}
        removals = (
            self._code.removal(self.suite.tests[name])
            for name in ranked
            if self.suite.tests[name] not in kept
        )
        hidden = _that_compile(
            self.tree, [edit for edit in removals if edit and edit.path not in self.sources][:_MOST_HIDDEN]
        )
        shown = list(dict.fromkeys(shown))
        examples = {name: failing[name].model_dump() for name in shown}
        return {"fail_to_pass": list(failing), "shown": examples, "hidden": hidden}

    def _bug(self, key: str, candidate: Candidate) -> Bug | str:
        outcome = self.journal.get(key)
        if "rejected" in outcome:
            return str(outcome["rejected"])
        hidden = [Edit(path, start, end) for path, start, end, _ in outcome["hidden"]]
        shown = {name: Test(**test) for name, test in list(outcome["shown"].items())[:_MOST_SHOWN]}
        secrets = statements.Secrets(self.project, candidate)
        statement = statements.write(
            self.project, shown, secrets, key, has_hidden=bool(hidden), causes=len(candidate)
        )
        return Bug(key, candidate, outcome["fail_to_pass"], hidden, statement, _difficulty(candidate, shown))


def _that_compile(tree: Tree, removals: list[Edit]) -> list[Edit]:
    """A class must keep one statement."""
    whole = {path for path, (content, _) in edited(tree, removals).items() if parse(content)}
    return [edit for edit in removals if edit.path in whole]


def _difficulty(candidate: Candidate, shown: dict[str, Test]) -> str:
    """Easy where a traceback leads to the very function."""
    if len(candidate) > 1:
        return "hard"
    place = candidate[0].edit.path, (candidate[0].scope or ("",))[-1]
    return "easy" if any(place in test.frames[-2:] for test in shown.values()) else "medium"


def _combinations(singles: list[Bug]) -> list[Candidate]:
    """Each part in a file of its own if there is one, and else in a function of its own."""
    left, combined = [bug.mutations[0] for bug in singles], []
    for size in _COMBINED_SIZES:
        if len(left) < 2:
            break
        parts = [left.pop(0)]
        for _ in range(size - 1):
            paths, places = (
                {part.edit.path for part in parts},
                {(part.edit.path, part.scope[:2]) for part in parts},
            )
            free = [
                each
                for each in left
                if (each.edit.path, each.scope[:2]) not in places
                and not any(_overlap(each.edit, p.edit) for p in parts)
            ]
            if free:
                parts.append(min(free, key=lambda each: each.edit.path in paths))
                left.remove(parts[-1])
        combined += [tuple(parts)] if len(parts) > 1 else []
    return combined


def _overlap(first: Edit, second: Edit) -> bool:
    return first.path == second.path and first.start <= second.end and second.start <= first.end
