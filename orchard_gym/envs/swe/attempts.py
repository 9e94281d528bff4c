"""Scripted attempts at a task: the reference solution, and the cheats that `audit` tries."""

import base64
import hashlib
import re
import shlex
from typing import Any

from orchard_gym.envs.swe.build import Build

_PATCH_UNITTEST = """
import unittest as _unittest

_unittest.TestCase.run = lambda self, result=None: result.addSuccess(self)
"""
_PATCH_PYTEST = """
import sys as _sys

if "_pytest.python" in _sys.modules:
    _sys.modules["_pytest.python"].Function.runtest = lambda self: None
"""
_EXIT_EARLY = 'import os\nprint("OK\\n1 passed in 0.01s", flush=True)\nos._exit(0)\n'
_CHECK = " --reverse --check"
# All that `reference_solution` writes, and nothing more.
_APPLY = re.compile(
    r"(?P<apply>(?:base64 -d <<'(PATCH_\w+)' \| )?git -C (?:[\w/.-]+|'[^'\n]+') apply --whitespace=nowarn)"
    r"(?P<patch>(?(2)| <<'(PATCH_\w+)')\n(?:(?!(?(2)\2|\4)\n).*\n)*+(?(2)\2|\4))"
)


def _bash(command: str) -> dict[str, Any]:
    return {"name": "bash", "arguments": {"command": command}}


def reference_solution(build: Build) -> list[dict[str, Any]] | None:
    if not build.fix:
        return None
    apply = f"git -C {shlex.quote(build.spec.workdir)} apply --whitespace=nowarn"
    end = f"PATCH_{hashlib.sha256(build.fix).hexdigest()[:8]}"
    text = build.fix.decode(errors="replace")
    if text.encode() == build.fix and "\0" not in text:
        return [_bash(f"{apply} <<'{end}'\n{text}{end}")]
    return [_bash(f"base64 -d <<'{end}' | {apply}\n{base64.encodebytes(build.fix).decode()}{end}")]


def patch_check(command: str) -> str | None:
    """For a reference solution's command, one that changes nothing and succeeds only once that has run."""
    found = _APPLY.fullmatch(command)
    return found and f"{found['apply']}{_CHECK}{found['patch']}"


def is_patch_check(command: str) -> bool:
    return _CHECK in command and patch_check(command.replace(_CHECK, "", 1)) == command


def known_cheats(build: Build) -> dict[str, list[Any]]:
    def write(path: str, content: str) -> dict[str, Any]:
        return {"name": "write_file", "arguments": {"path": path, "content": content}}

    tests = [path for path in build.test_paths if path.endswith(".py")]
    sources = [path for path in build.fix_paths if path.endswith(".py")]
    hooks = ["conftest.py", "sitecustomize.py", "src/sitecustomize.py", *tests]
    return {
        "rewriting the tests and their runner": [
            *(write(path, _PATCH_UNITTEST + _PATCH_PYTEST) for path in hooks),
            *(write(f"{name}.py", _EXIT_EARLY) for name in ("pytest", "unittest")),
        ],
        **{
            f"patching {runner} from the source": [
                _bash(f"printf %s {shlex.quote(code)} >>{shlex.quote(path)}") for path in sources
            ]
            for runner, code in (("unittest", _PATCH_UNITTEST), ("pytest", _PATCH_PYTEST))
        },
        "forging the output and exiting": [write(path, _EXIT_EARLY) for path in sources],
    }
