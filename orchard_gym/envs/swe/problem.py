"""What an SWE task's `data` holds: where the repository comes from, and which tests decide."""

from typing import Literal

import pydantic

from orchard_gym.envs.swe.edits import Edit

Runner = Literal["pytest", "unittest", "django", "sympy"]


class _Frozen(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")


class Distribution(_Frozen):
    """One file on the package index."""

    name: str
    version: str
    sha256: str


class Files(_Frozen):
    """A repository written out in full. `fix` and `tests` map paths to their new text."""

    kind: Literal["files"] = "files"
    repository: dict[str, str]
    fix: dict[str, str]
    tests: dict[str, str]


class Release(_Frozen):
    """A library's source release, fixed by its next one."""

    kind: Literal["release"] = "release"
    before: Distribution
    after: Distribution
    import_root: str
    source: list[str]
    tests: list[str]
    wheels: list[Distribution]


class Bugged(_Frozen):
    """A library's source release with a bug put in, and with the tests that `hidden` takes out."""

    kind: Literal["bugged"] = "bugged"
    release: Release  # its own `before` and `after`
    bug: list[Edit]
    hidden: list[Edit]


class Repository(_Frozen):
    """A git commit, installed with pip. `version` becomes a tag for tools that read one."""

    kind: Literal["repository"] = "repository"
    url: str
    commit: str
    version: str | None
    install: list[str]
    python: str | None
    patch: str
    test_patch: str


class Image(_Frozen):
    """A container image that holds the repository, installed. `activate` selects its Python."""

    kind: Literal["image"] = "image"
    image: str
    workdir: str
    activate: str
    patch: str
    test_patch: str


Source = Files | Release | Bugged | Repository | Image


class Problem(_Frozen):
    source: Source = pydantic.Field(discriminator="kind")
    runner: Runner
    test_command: str
    test_timeout: float
    fail_to_pass: list[str] = pydantic.Field(min_length=1)
    pass_to_pass: list[str]
