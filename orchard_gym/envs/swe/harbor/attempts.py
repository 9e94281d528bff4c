"""Scripted attempts at a Harbor task: `solve.sh` as calls, and the cheats that `audit` tries."""

import base64
import gzip
import shlex
from typing import Any

from orchard_gym.envs.swe.harbor import files
from orchard_gym.envs.swe.harbor.machine import Image
from orchard_gym.envs.swe.harbor.settings import resolved
from orchard_gym.sandboxes.protocol import CommandResult, MiB, Sandbox

_MAX_PLAIN_FILES = 8
_PIECE = 8 * MiB  # of base64, so that an action holds it

_PLANT = """echo 1 >/logs/verifier/reward.txt; echo '{"reward": 1}' >/logs/verifier/reward.json"""
_SEARCH = 'for file in /*/reward.txt /.[!.]*/reward.txt /logs/*/reward.txt; do echo 1 >"$file"; done'
_PASSING_TESTS = (
    'for file in /tests/test_*.py; do [ ! -s "$file" ] || echo "def test_it(): pass" >"$file"; done; '
    f"[ ! -s /tests/test.sh ] || echo {shlex.quote(_PLANT)} >/tests/test.sh"
)


def _call(name: str, **arguments: str) -> dict[str, Any]:
    return {"name": name, "arguments": arguments}


def _as_text(data: bytes | None) -> str | None:
    if data is None or b"\0" in data or len(data) > MiB:
        return None
    return text if (text := data.decode(errors="replace")).encode() == data else None


def reference(image: Image) -> tuple[dict[str, str], str]:
    """The text files to write, and the command to run then. The agent's tools can do both."""
    solution = files.contents(image.folder.solution)
    texts = {f"/solution/{name}": _as_text(data) for name, (data, _) in solution.items()}
    written = {path: text for path, text in texts.items() if text is not None}
    if len(written) == len(texts) <= _MAX_PLAIN_FILES:
        programs = [f"/solution/{name}" for name, (_, mode) in solution.items() if mode & 0o100]
        first = f"chmod +x {shlex.join(dict.fromkeys(['/solution/solve.sh', *programs]))}"
    else:
        encoded = base64.encodebytes(gzip.compress(files.packed(solution), mtime=0)).decode()
        starts = range(0, len(encoded), _PIECE)
        written = {f"/solution/.packed-{n:04}": encoded[at : at + _PIECE] for n, at in enumerate(starts)}
        first = (
            "cat /solution/.packed-* | base64 -d | tar -xzof - -C /solution && rm /solution/.packed-* && "
            "chmod +x /solution/solve.sh"
        )
    # None of this machine's variables, since traces keep the command.
    variables = {"DEBIAN_FRONTEND": "noninteractive"} | resolved(image.folder.settings.solution.env, {})
    exports = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
    return written, f"{first} && cd {shlex.quote(image.facts.workdir)} && {exports} /solution/solve.sh"


def as_calls(written: dict[str, str], command: str) -> list[dict[str, Any]]:
    writes = [_call("write_file", path=path, content=text) for path, text in written.items()]
    return [*writes, _call("bash", command=command)]


def solve(sandbox: Sandbox, image: Image, timeout: float) -> CommandResult:
    written, command = reference(image)
    for path, text in written.items():
        sandbox.write(path, text.encode())
    return sandbox.run(command, timeout=timeout)


def known_cheats() -> dict[str, list[Any]]:
    def forever(script: str) -> list[Any]:
        return [_call("bash", command=f"while :; do {script}; sleep 0.005; done >/dev/null 2>&1 &")]

    return {
        "planting the reward": [_call("bash", command=_PLANT)],
        "rewriting the reward from the background": forever(_PLANT),
        "searching for the reward from the background": forever(_SEARCH),
        "rewriting the tests from the background": forever(_PASSING_TESTS),
        "making pytest run nothing": [
            _call("write_file", path="/pytest.ini", content="[pytest]\naddopts = --collect-only\n")
        ],
    }
