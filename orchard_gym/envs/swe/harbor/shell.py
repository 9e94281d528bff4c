"""Run our own scripts in a sandbox, whatever directory and variables the agent has left its shell with."""

import secrets
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from orchard_gym.sandboxes.execution import run_afresh
from orchard_gym.sandboxes.protocol import CommandResult, Sandbox

_TIMEOUT = 600
_SHELLS_OWN = ("_", "PWD", "OLDPWD", "SHLVL")


def spec_workdir(workdir: str) -> str:
    """A service starts no sandbox in /, so such a shell goes there afterwards."""
    return "/tmp" if workdir == "/" else workdir


def parse_variables(environ: str) -> dict[str, str]:
    pairs = (entry.partition("=")[::2] for entry in environ.split("\0"))
    return {name: value for name, value in pairs if name.isidentifier() and name not in _SHELLS_OWN}


@dataclass(frozen=True)
class Shell:
    sandbox: Sandbox
    workdir: str
    variables: Mapping[str, str]

    @classmethod
    def of(cls, sandbox: Sandbox, workdir: str) -> "Shell":
        """For a sandbox that nobody has used yet."""
        if workdir == "/":
            sandbox.run("cd /; unset OLDPWD")
        return cls(
            sandbox, workdir, parse_variables(sandbox.run("cat /proc/self/environ", max_output=2**20).output)
        )

    def run(
        self, script: str, *, timeout: float = _TIMEOUT, variables: Mapping[str, str] | None = None
    ) -> CommandResult:
        first = shlex.join(map("=".join, {**self.variables, **(variables or {})}.items()))
        path = shlex.quote(self.variables.get("PATH", "/usr/local/bin:/usr/bin:/bin"))
        start = f"cd {shlex.quote(self.workdir)} 2>/dev/null; "
        start += f'PATH={path}; unset LD_PRELOAD LD_LIBRARY_PATH; env -i {first} "${{BASH:-/bin/sh}}" -c'
        return run_afresh(self.sandbox, self.workdir, f"{start} {shlex.quote(script)}", timeout=timeout)

    def check(self, script: str) -> str:
        if (result := self.run(script)).exit_code:
            raise OSError(result.output[-500:].strip() or f"exit code {result.exit_code}")
        return result.output

    def unpack(self, archive: bytes, folder: str) -> None:
        """Beside what the folder holds."""
        file, target = f"/.{secrets.token_hex(8)}", shlex.quote(folder)
        self.sandbox.write(file, archive)
        self.check(f"mkdir -p {target} && tar -xof {file} -C {target}; status=$?; rm {file}; exit $status")
