"""Run a repository's tests in a sandbox, as they are or with some files changed."""

import base64
import contextlib
import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pydantic

from orchard_gym.core.errors import Fault
from orchard_gym.envs.swe.build import PROBE_FOLDER, Build, check
from orchard_gym.envs.swe.edits import Tree
from orchard_gym.sandboxes.protocol import Limits, Sandbox, SandboxWrecked

# A project's own options may ask for plugins that are not there, for doctests, or for a random order.
PYTEST = "python -m pytest -p no:cacheprovider -p no:randomly -o addopts= --continue-on-collection-errors"
_FOLDER = "/tmp/trial"


class Test(pydantic.BaseModel):
    """`place` is the file and first line of its function. `frames` are the last of an error's traceback."""

    outcome: str
    seconds: float
    place: tuple[str | None, int] | None = None
    error: str = ""
    message: str = ""
    frames: list[tuple[str | None, str]] = []


class Result(pydantic.BaseModel):
    """`broken` has the files that could not be collected, and `lines` what was run of each file."""

    tests: dict[str, Test] = {}
    broken: dict[str, str] = {}
    lines: dict[str, list[int]] = {}
    again: list["Result"] = []
    hung: bool = False
    output: str = ""  # if no test ran

    def having(self, outcome: str) -> list[str]:
        return [name for name, test in self.tests.items() if test.outcome == outcome]


@dataclass(frozen=True)
class Trial:
    """Attributes:
    paths: Where pytest looks. With `only`, it runs just the tests with those ids.
    repeats: How often those that fail are run again.
    cpu_seconds: For each test.
    """

    paths: Sequence[str]
    files: Tree = field(default_factory=dict)
    only: Sequence[str] | None = None
    covers: bool = False
    repeats: int = 0
    most_failures: int = 10**9
    cpu_seconds: float = 120
    wall_seconds: int = 1800


def files_of(test_ids: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(test_id.partition("::")[0] for test_id in test_ids))


def start(build: Build, *patches: bytes) -> Sandbox:
    sandbox = build.start(Limits())
    try:
        sandbox.write(f"{_FOLDER}/trial.py", (PROBE_FOLDER / "trial.py").read_bytes())
        for patch in filter(None, patches):
            sandbox.write(f"{_FOLDER}/patch", patch)
            check(sandbox, f"git apply --whitespace=nowarn {_FOLDER}/patch", "Applying the commit")
    except BaseException:
        sandbox.close()
        raise
    return sandbox


def run(sandbox: Sandbox, trials: Sequence[Trial]) -> list[Result]:
    """Raises `SandboxWrecked` if the code under test left the sandbox unfit for the next."""
    if not trials:
        return []
    sandbox.write(f"{_FOLDER}/job.json", json.dumps([_job(trial) for trial in trials]).encode())
    # Compiling the tests, with pytest's rewritten assertions, would otherwise be most of each run.
    variables = f"PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX={_FOLDER}/compiled"
    command = f"{variables} python {_FOLDER}/trial.py {_FOLDER}/job.json {_FOLDER}/out.json"
    ran = sandbox.run(command, timeout=sum(trial.wall_seconds for trial in trials) + 60)
    if not ran.exit_code:
        with contextlib.suppress(OSError, ValueError):
            return pydantic.TypeAdapter(list[Result]).validate_python(
                json.loads(sandbox.read(f"{_FOLDER}/out.json"))
            )
    raise SandboxWrecked(ran.output[-1500:].strip() or "The tests left no result.")


def run_or_fault(sandbox: Sandbox, trials: Sequence[Trial]) -> list[Result]:
    """For code that nobody has changed."""
    try:
        return run(sandbox, trials)
    except SandboxWrecked as error:
        raise Fault(f"The repository's tests cannot be run: {error}", code="setup_failed") from None


def _job(trial: Trial) -> dict[str, Any]:
    files = {path: base64.b64encode(content).decode() for path, (content, _) in trial.files.items()}
    paths = [f"./{path}" if path.startswith("-") else path for path in trial.paths]
    return vars(trial) | {
        "files": files,
        "arguments": [*shlex.split(PYTEST)[3:], "-qq", "--tb=line", "-p", "no:xdist", *paths],
    }
