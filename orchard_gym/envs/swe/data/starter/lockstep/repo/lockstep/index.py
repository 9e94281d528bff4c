"""The catalogue of published releases."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from .errors import LockstepError, UnknownReleaseError
from .requirements import Requirement, canonical_name, parse_requirements
from .versions import Version


@dataclass(frozen=True)
class Release:
    """One version of one package."""

    name: str
    version: Version
    requires: tuple[Requirement, ...] = ()
    conflicts: tuple[Requirement, ...] = ()
    yanked: bool = False

    def excludes(self, other: Release) -> bool:
        """Tell whether this release declares a conflict with ``other``."""
        return any(rule.name == other.name and rule.range.allows(other.version) for rule in self.conflicts)

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


class Index:
    def __init__(self) -> None:
        self._packages: dict[str, dict[Version, Release]] = {}
        # The resolver asks for the same listings over and over.
        self._listings: dict[str, tuple[Release, ...]] = {}

    def add(
        self,
        name: str,
        version: str,
        requires: Iterable[str] = (),
        conflicts: Iterable[str] = (),
    ) -> Release:
        """Publish a release. A version can be published only once."""
        release = Release(
            canonical_name(name),
            Version.parse(version),
            parse_requirements(requires),
            parse_requirements(conflicts),
        )
        if release.version in self._packages.get(release.name, {}):
            raise LockstepError(f"{release} is already in the index")
        self._store(release)
        return release

    def yank(self, name: str, version: Version | str) -> None:
        """Withdraw a release from new resolutions."""
        self._store(replace(self.get(name, version), yanked=True))

    def _store(self, release: Release) -> None:
        self._packages.setdefault(release.name, {})[release.version] = release
        self._listings.pop(release.name, None)

    def get(self, name: str, version: Version | str) -> Release:
        if isinstance(version, str):
            version = Version.parse(version)
        try:
            return self._packages[canonical_name(name)][version]
        except KeyError:
            raise UnknownReleaseError(f"{name} {version} is not in the index") from None

    def releases(self, name: str) -> tuple[Release, ...]:
        """List the releases of a package, yanked ones included, newest first."""
        name = canonical_name(name)
        if name not in self._listings:
            known = self._packages.get(name, {})
            self._listings[name] = tuple(known[version] for version in sorted(known, reverse=True))
        return self._listings[name]

    def names(self) -> list[str]:
        return sorted(self._packages)
