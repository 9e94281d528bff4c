"""A backtracking search for one version of each required package."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from .errors import ResolutionError
from .index import Index, Release
from .lockfile import Lock
from .requirements import Requirement, canonical_name, parse_requirements
from .versions import Version


class _Demand(NamedTuple):
    origin: str
    requirement: Requirement


@dataclass(frozen=True)
class _State:
    """A partial solution. Packages appear in ``demands`` in the order they were first required."""

    chosen: dict[str, Release]
    demands: dict[str, list[_Demand]]

    def requiring(self, origin: str, requirements: Iterable[Requirement]) -> _State:
        demands = {name: list(known) for name, known in self.demands.items()}
        for requirement in requirements:
            demands.setdefault(requirement.name, []).append(_Demand(origin, requirement))
        return _State(self.chosen, demands)

    def choosing(self, release: Release) -> _State:
        state = _State({**self.chosen, release.name: release}, self.demands)
        return state.requiring(str(release), release.requires)

    def accepts(self, release: Release) -> bool:
        return all(demand.requirement.range.allows(release.version) for demand in self.demands[release.name])

    def undecided(self) -> str | None:
        return next((name for name in self.demands if name not in self.chosen), None)


class _Search:
    def __init__(self, index: Index, preferred: dict[str, Version]) -> None:
        self._index = index
        self._preferred = preferred
        self._furthest = -1
        self._failure: tuple[str, list[str]] = ("", [])

    def run(self, start: _State) -> dict[str, Release]:
        # An explicit stack, because real dependency graphs outgrow the recursion limit.
        stack = [start]
        while stack:
            state = stack.pop()
            name = state.undecided()
            if name is None:
                return state.chosen
            stack.extend(reversed(self._successors(state, name)))
        raise ResolutionError(*self._failure)

    def _successors(self, state: _State, name: str) -> list[_State]:
        candidates = [release for release in self._candidates(name) if state.accepts(release)]
        if not candidates:
            self._dead_end(state, name)
        following = (state.choosing(release) for release in candidates)
        return [successor for successor in following if self._consistent(successor, name)]

    def _candidates(self, name: str) -> list[Release]:
        """List the releases worth trying, the best first."""
        locked = self._preferred.get(name)
        usable = [each for each in self._index.releases(name) if not each.yanked or each.version == locked]
        return sorted(usable, key=lambda release: release.version != locked)

    def _consistent(self, state: _State, name: str) -> bool:
        """Check the release just chosen for ``name`` against the other choices."""
        release = state.chosen[name]
        for requirement in release.requires:
            earlier = state.chosen.get(requirement.name)
            if earlier and not state.accepts(earlier):
                self._dead_end(state, earlier.name)
                return False
        for other in state.chosen.values():
            if other is not release and (release.excludes(other) or other.excludes(release)):
                self._dead_end(state, name, f"{release} cannot be used with {other}")
                return False
        return True

    def _dead_end(self, state: _State, name: str, *notes: str) -> None:
        if len(state.chosen) > self._furthest:
            self._furthest = len(state.chosen)
            reasons = [f"{origin} requires {requirement}" for origin, requirement in state.demands[name]]
            self._failure = (name, [*reasons, *notes])


def resolve(
    index: Index, requirements: Iterable[str], *, lock: Lock | None = None, upgrade: Iterable[str] = ()
) -> Lock:
    """Choose a version of every needed package, or raise ``ResolutionError``.

    Versions in ``lock`` are kept where possible, except for the packages in ``upgrade``.
    """
    pins = lock.pins() if lock else {}
    released = {canonical_name(name) for name in upgrade}
    preferred = {name: Version.parse(version) for name, version in pins.items() if name not in released}
    start = _State({}, {}).requiring("the project", parse_requirements(requirements))
    chosen = _Search(index, preferred).run(start)
    return Lock({name: release.version for name, release in chosen.items()})
