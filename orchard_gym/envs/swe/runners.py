"""Which test runner a task's ids belong to, and the command that runs those tests."""

import re
import shlex
from collections.abc import Sequence

from orchard_gym.envs.swe.problem import Runner

_UNITTEST_ID = re.compile(r"(?P<method>\w+) \((?P<owner>[\w.]+)\)|(?P<dotted>\w+(\.\w+){2,})")
_CHANGED_FILE = re.compile(r"^\+\+\+ b/(.+\.py)[\t\r]*$", re.MULTILINE)
_COMMANDS: dict[Runner, str] = {
    "pytest": "python -m pytest",
    "unittest": "python -m unittest",
    "django": "python tests/runtests.py --settings=test_sqlite --parallel 1",
    "sympy": "python bin/test -C",
}


def unittest_module(test_id: str) -> str | None:
    """The module in `method (module.Class)`, `method (module.Class.method)` or `module.Class.method`."""
    if not (match := _UNITTEST_ID.fullmatch(test_id)):
        return None
    owner = match["dotted"].rpartition(".")[0] if match["dotted"] else match["owner"]
    return owner.removesuffix(f".{match['method']}").rpartition(".")[0] or None


def choose_runner(test_ids: Sequence[str], hints: str) -> Runner:
    """`hints` is whatever else names the project or its runner."""
    if all("::" in test_id for test_id in test_ids):
        return "pytest"
    if re.search(r"django[_/]+django\b|parse_log_django|runtests\.py", hints):
        return "django"
    if re.search(r"sympy[_/]+sympy\b|parse_log_sympy|bin/test", hints):
        return "sympy"
    if "unittest" in hints or all(map(unittest_module, test_ids)):
        return "unittest"
    odd = next(test_id for test_id in test_ids if "::" not in test_id)
    raise ValueError(
        f"FAIL_TO_PASS: {odd!r} is not a pytest, unittest, Django or SymPy test id. "
        "Only those runners give the structured report that grading needs."
    )


def command_for(
    runner: Runner, test_ids: Sequence[str], *, test_patch: str = "", command: str | None = None
) -> str:
    """The runner's command, or the task's own, followed by the files or modules that hold the tests."""
    changed = _CHANGED_FILE.findall(test_patch)
    if runner == "pytest":
        targets = [test_id.partition("::")[0] for test_id in test_ids if "::" in test_id]
    elif runner == "sympy":
        targets = changed
    else:
        targets = [module for test_id in test_ids if (module := unittest_module(test_id))]
        if runner == "django":  # ids that are docstrings name no module
            files = [path.removeprefix("tests/") for path in changed if path.startswith("tests/")]
            targets += [
                path.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for path in files
            ]
        elif command and "discover" in command:
            targets = []
    return single_process(
        runner, f"{command or _COMMANDS[runner]} {shlex.join(dict.fromkeys(targets))}".strip()
    )


def single_process(runner: Runner, command: str) -> str:
    """SymPy's runner starts itself again to pick a hash seed, and the probe would stay behind."""
    return f"{command} --no-subprocess" if runner == "sympy" and "--no-subprocess" not in command else command
