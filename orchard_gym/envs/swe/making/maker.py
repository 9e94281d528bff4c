"""What the two methods share: their settings, and how a commit becomes a build and a row."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchard_gym.core import storage
from orchard_gym.core.errors import Fault
from orchard_gym.envs.swe import swebench
from orchard_gym.envs.swe.build import Build, prepare_source
from orchard_gym.envs.swe.making import trials
from orchard_gym.envs.swe.making.journal import Journal
from orchard_gym.envs.swe.making.repository import Repo, usual_install
from orchard_gym.envs.swe.problem import Repository

Row = dict[str, Any]

_OUTAGE = re.compile(
    r"(NewConnection|ConnectTimeout|ReadTimeout|Proxy|Protocol|Response|SSL|NameResolution)Error"
    r"|No space left|Disk quota exceeded"
)


def is_the_repositorys(fault: Fault) -> bool:
    """An index that cannot be reached, or a sandbox that is lost, says nothing about it."""
    return fault.code in ("setup_failed", "verifier_failed") and not _OUTAGE.search(str(fault))


def has_installed_copy(build: Build, path: str) -> bool:
    """Such as a library that pytest needs. An agent could read the fix there."""
    return path.endswith(".py") and re.sub(r"^(src|lib)/|/.*|\.py$", "", path) in build.modules


@dataclass(frozen=True, kw_only=True)
class Maker:
    """Attributes:
    head: The commit at which the run began, which a resumed one keeps to.
    install: pip's arguments, or none to work them out.
    """

    repo: Repo
    head: str
    journal: Journal
    out: Path
    runtime: str
    install: list[str] | None
    python: str | None
    tests: list[str]
    repeats: int
    seed: int
    concurrency: int

    def source(self, commit: str, install: list[str], patch: str = "", test_patch: str = "") -> Repository:
        version = self.repo.version_at(commit)
        arguments = swebench.pip_arguments(install)
        return Repository(
            url=self.repo.folder,
            commit=commit,
            version=version,
            install=arguments,
            python=self.python,
            patch=patch,
            test_patch=test_patch,
        )

    def build(self, source: Repository) -> Build:
        return prepare_source(f"{self.repo.name} at {source.commit[:8]}", source, "pytest", self.runtime)

    def install_at(self, commit: str) -> list[str]:
        """Nothing if the newest commit's tests need nothing: such tasks set up with no network."""
        if self.install is not None:
            return self.install
        return (
            usual_install(self.repo.tree(commit))
            if self.journal.once("needs install", self._needs_install)
            else []
        )

    def _needs_install(self) -> bool:
        bare = self._passing([])
        if bare.having("passed") and not (bare.broken or bare.having("failed")):
            return False
        try:
            installed = self._passing(usual_install(self.repo.tree(self.head)))
        except Fault as fault:
            if not bare.having("passed"):
                raise
            if not (is_the_repositorys(fault) or (storage.is_offline() and fault.code == "download_failed")):
                hint = "With ORCHARD_OFFLINE=1, only the tests that need nothing installed are used."
                raise Fault(f"{fault}\n{hint}", code=fault.code) from None
            return False
        return len(installed.having("passed")) > len(bare.having("passed"))

    def _passing(self, install: list[str]) -> trials.Result:
        with contextlib.closing(trials.start(self.build(self.source(self.head, install)))) as sandbox:
            return trials.run_or_fault(sandbox, [trials.Trial(self.tests)])[0]

    def row(self, source: Repository, instance_id: str, statement: str, tags: list[str]) -> Row:
        """All but its tests."""
        optional = {"version": source.version, "python": source.python}
        return {
            "instance_id": instance_id,
            "repo": self.repo.url,
            "base_commit": source.commit,
            "problem_statement": statement,
            "patch": source.patch,
            "test_patch": source.test_patch,
            "install": source.install,
            "test_command": trials.PYTEST,
            "tags": tags,
            **{name: value for name, value in optional.items() if value},
        }
