"""Locks: one exact version for each package."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import permutations

from .errors import ParseError, UnknownReleaseError
from .index import Index
from .requirements import canonical_name, parse_requirements
from .versions import Version

HEADER = "lockstep-lock 1"


class Lock:
    def __init__(self, versions: Mapping[str, Version]) -> None:
        self._versions = dict(sorted((canonical_name(name), version) for name, version in versions.items()))

    def get(self, name: str) -> Version | None:
        """Return the locked version of a package, if it has one."""
        return self._versions.get(canonical_name(name))

    def pins(self) -> dict[str, str]:
        """Return the locked versions as text, sorted by name."""
        return {name: str(version) for name, version in self._versions.items()}

    def changes(self, newer: Lock) -> dict[str, tuple[Version | None, Version | None]]:
        """Map each package that differs to its old and new version; None means absent."""
        names = sorted(self._versions.keys() | newer._versions.keys())
        return {
            name: (self.get(name), newer.get(name)) for name in names if self.get(name) != newer.get(name)
        }

    def dumps(self) -> str:
        lines = [HEADER, *(f"{name} {version}" for name, version in self._versions.items())]
        return "\n".join(lines) + "\n"

    @classmethod
    def loads(cls, text: str) -> Lock:
        stripped = (line.partition("#")[0].strip() for line in text.splitlines())
        lines = [(number, line) for number, line in enumerate(stripped, 1) if line]
        if not lines or lines[0][1] != HEADER:
            raise ParseError(f"a lock file must start with {HEADER!r}")
        versions: dict[str, Version] = {}
        for number, line in lines[1:]:
            words = line.split()
            if len(words) != 2:
                raise ParseError(f"line {number}: expected a name and a version, got {line!r}")
            name = canonical_name(words[0])
            if name in versions:
                raise ParseError(f"line {number}: {name} is listed twice")
            versions[name] = Version.parse(words[1])
        return cls(versions)

    def problems(self, index: Index, requirements: Iterable[str]) -> list[str]:
        """List the reasons why this lock cannot be installed for ``requirements``."""
        problems = []
        releases = []
        for name, version in self._versions.items():
            try:
                releases.append(index.get(name, version))
            except UnknownReleaseError as error:
                problems.append(str(error))

        wanted = [("the project", requirement) for requirement in parse_requirements(requirements)]
        wanted += [(str(release), requirement) for release in releases for requirement in release.requires]
        for origin, requirement in wanted:
            locked = self.get(requirement.name)
            if locked is None:
                problems.append(f"{origin} requires {requirement}, which is not locked")
            elif not requirement.range.allows(locked):
                problems.append(f"{origin} requires {requirement}, but {locked} is locked")

        for one, other in permutations(releases, 2):
            if one.excludes(other):
                problems.append(f"{one} conflicts with {other}")
        return problems
