"""One task folder, read and checked."""

import contextlib
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pydantic

from orchard_gym.core import storage
from orchard_gym.core.errors import InputError
from orchard_gym.core.text_files import MAX_TEXT_FILE, encoding_of, read_text
from orchard_gym.core.tools import explain
from orchard_gym.envs.swe.harbor import dockerfile, files
from orchard_gym.envs.swe.harbor.files import Listing
from orchard_gym.envs.swe.harbor.settings import Settings, is_root

SETTINGS_FILE = "task.toml"

# Benchmarks mark their files so that they can be found in training data. Harbor shows no agent the mark.
_CANARY = re.compile(
    r"\A(?:[ \t]*+(?:<!--(?>.*?canary).*-->[ \t]*+|#(?>.*?canary).*+)\n)*+(?:[ \t]*+\n)*+", re.IGNORECASE
)


class Unsupported(InputError):
    """A sound task that asks for something that this package cannot give it."""

    def __init__(self, task: object, features: list[str] | None = None) -> None:
        self.features = features or []
        super().__init__(
            f"{task} uses what is not supported: {'; '.join(features)}. See docs/swe/harbor.md."
            if features
            else str(task)
        )


@dataclass(frozen=True)
class Folder:
    path: Path
    settings: Settings
    instruction: str
    dockerfile: list[dockerfile.Instruction]
    tests: Listing
    solution: Listing

    @functools.cached_property
    def environment(self) -> Listing:
        """Not listed on loading, since most of a taskset's files are here."""
        with _as_input_errors(self.path):
            return files.listing(self.path, "environment")

    @property
    def has_solution(self) -> bool:
        return "solve.sh" in self.solution

    def digest(self) -> str:
        parts = map(files.digest, (self.environment, self.tests, self.solution))
        said = self.settings.model_dump_json(exclude_unset=True)
        with _as_input_errors(self.path):
            return storage.digest_of(said, self.instruction, *parts)

    def build_context(self) -> Listing:
        if ".dockerignore" not in self.environment:
            return self.environment
        from docker.utils.build import exclude_paths

        lines = map(str.strip, read_text(self.environment[".dockerignore"].path).split("\n"))
        kept = exclude_paths(  # type: ignore[no-untyped-call,unused-ignore]
            str(self.path / "environment"), [line for line in lines if line and line[0] != "#"]
        )
        return {name: entry for name, entry in self.environment.items() if name in kept}

    def check_user(self, of_image: str) -> None:
        if not is_root(of_image) and None in (self.settings.agent.user, self.settings.verifier.user):
            raise Unsupported(self.path, [f"the image's USER {of_image}"])

    def __deepcopy__(self, memo: object) -> "Folder":
        return self


def read_folder(path: Path) -> Folder:
    with _as_input_errors(path):
        return _read(path.resolve())


@contextlib.contextmanager
def _as_input_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{error.filename or path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(str(error)) from None


def _own_text(folder: Path, name: str) -> str:
    if not (file := files.inside(folder / name, folder)).is_file():
        raise InputError(f"{folder} has no {name}.")
    return read_text(file)


def _read(path: Path) -> Folder:
    text = _own_text(path, SETTINGS_FILE)
    try:
        settings = Settings.parse(text)
    except pydantic.ValidationError as error:
        raise InputError(f"{path / SETTINGS_FILE}: {explain(error)}.") from None
    except ValueError as error:
        raise InputError(f"{path / SETTINGS_FILE}: {error}") from None
    tests, solution = files.listing(path, "tests"), files.listing(path, "solution")
    if features := [*settings.unsupported(), *_unsupported_files(path, tests | solution)]:
        raise Unsupported(path, features)

    instruction = _CANARY.sub("", _own_text(path, "instruction.md"))
    if not instruction.strip():
        raise InputError(f"{path / 'instruction.md'} is empty.")
    if "test.sh" not in tests or not tests["test.sh"].is_file:
        raise InputError(f"{path} has no tests/test.sh.")
    recipe = []
    if (file := files.inside(path / "environment" / "Dockerfile", path)).is_file():
        recipe = _read_dockerfile(file, is_built=not settings.environment.docker_image)
    if not settings.environment.docker_image and all(each.name != "FROM" for each in recipe):
        raise InputError(f"{path} needs environment.docker_image, or an environment/Dockerfile with a FROM.")
    folder = Folder(path, settings, instruction, recipe, tests, solution)
    if "$" not in (user := dockerfile.facts_of(recipe).user):
        folder.check_user(user)
    return folder


def _read_dockerfile(file: Path, *, is_built: bool) -> list[dockerfile.Instruction]:
    if file.stat().st_size > MAX_TEXT_FILE:
        raise InputError(f"{file} is longer than the limit of {MAX_TEXT_FILE:,} bytes.")
    data = file.read_bytes()
    # An engine gets the file as it is, and a task must not load for one runtime and fail on another.
    if is_built and (not encoding_of(data).startswith("utf-8") or files.has_lone_returns(data.rstrip(b"\r"))):
        raise InputError(f"{file}: Docker reads only UTF-8 with LF or CRLF line ends. Save it so.")
    # Docker takes any bytes, and only a few instructions matter here.
    return dockerfile.parse(files.as_on_unix(data).decode(errors="replace").replace("\r\n", "\n"))


def _unsupported_files(path: Path, others: Listing) -> Iterator[str]:
    if (path / "environment" / "docker-compose.yaml").exists():
        yield "environment/docker-compose.yaml"
    if any(name.rpartition("/")[2] == ".harborignore" for name in others):
        yield ".harborignore"
