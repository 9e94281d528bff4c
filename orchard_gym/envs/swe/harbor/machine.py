"""Start a task's machine from its image, and copy it."""

import contextlib
import dataclasses
import io
import secrets
import shlex
import time
from dataclasses import dataclass

from orchard_gym.core.errors import Fault
from orchard_gym.envs.swe.harbor import files
from orchard_gym.envs.swe.harbor.dockerfile import ImageFacts
from orchard_gym.envs.swe.harbor.folder import Folder
from orchard_gym.envs.swe.harbor.layer import Layer
from orchard_gym.envs.swe.harbor.settings import Healthcheck
from orchard_gym.envs.swe.harbor.shell import Shell
from orchard_gym.envs.swe.harbor.taskset import warn_once
from orchard_gym.sandboxes import runtimes
from orchard_gym.sandboxes.protocol import MiB, Sandbox, SandboxSpec, SandboxWrecked

_KEEP_ALIVE = ("sh", "-c", "sleep 2147483647")  # an entry point ends by running its arguments
_LOGS = "/logs/agent /logs/verifier /logs/artifacts"
# Many tasks have the agent work in /solution, so only one that holds a reference is emptied.
_HIDE_SOLUTION = "[ ! -e /solution/solve.sh ] || rm -rf /solution/* /solution/.[!.]* /solution/..?* || exit"
_COUNT_PROCESSES = """
count=0
for file in /proc/[0-9]*/stat; do
    read -r line <"$file" && case ${line##*) } in Z*) ;; *) count=$((count + 1));; esac
done 2>/dev/null
"""


@dataclass
class Machine:
    """A sandbox that is ready for the agent, or that the agent has worked in.

    Attributes:
        own_tests: What the image had in /tests, as a tar file, which the agent must not see.
        idle_processes: How many run in a sandbox that does nothing.
    """

    shell: Shell
    own_tests: bytes
    idle_processes: int

    @property
    def sandbox(self) -> Sandbox:
        return self.shell.sandbox

    def has_processes(self) -> bool:
        return self.shell.run(f"{_COUNT_PROCESSES}[ $count -le {self.idle_processes} ]").exit_code != 0

    def close(self) -> None:
        self.sandbox.close()


@dataclass(frozen=True)
class Image:
    """How to start a task's machine.

    Attributes:
        facts: With the task's own working directory, if it names one.
        identity: Changes when the image does, as far as the runtime tells.
        layer: What the Dockerfile adds to `spec.image`, where the runtime builds no images.
    """

    folder: Folder
    runtime: str
    spec: SandboxSpec
    facts: ImageFacts
    identity: str
    layer: Layer | None

    def start(self, spec: SandboxSpec | None = None) -> Machine:
        with contextlib.ExitStack() as stack:
            sandbox = runtimes.load_backend(self.runtime)(spec or self.spec)
            stack.callback(sandbox.close)
            try:
                machine = self._furnish(self._limited(sandbox))
            except (OSError, SandboxWrecked) as error:  # no agent has acted yet
                raise Fault(
                    f"Starting {self.folder.path.name} failed: {error}", code="setup_failed"
                ) from None
            stack.pop_all()
            return machine

    def copy(self, machine: Machine) -> Machine:
        """Its files, without its processes."""
        with contextlib.ExitStack() as stack:
            sandbox = stack.enter_context(contextlib.closing(machine.sandbox.fork()))
            shell = dataclasses.replace(machine.shell, sandbox=self._limited(sandbox))
            stack.pop_all()
            return dataclasses.replace(machine, shell=shell)

    def _limited(self, sandbox: Sandbox) -> Sandbox:
        if cpus := self.folder.settings.environment.cpus:
            from orchard_gym.sandboxes import docker_build  # Docker's client is slow to import

            if not docker_build.limit_processors(sandbox, cpus):
                warn_once(f"environment.cpus holds only on Docker. On {self.runtime}, the runtime decides.")
        return sandbox

    def _furnish(self, sandbox: Sandbox) -> Machine:
        folder, shell = self.folder, Shell.of(sandbox, self.facts.workdir)
        if self.layer:
            self.layer.apply(shell)
        if folder.environment and not folder.dockerfile:
            files.write_tar(folder.environment, buffer := io.BytesIO())
            shell.unpack(buffer.getvalue(), self.facts.workdir)
        stash, own_tests = f"/tmp/{secrets.token_hex(8)}", b""
        said = shell.check(
            f"if [ -d /tests ]; then tar -cf {stash} -C /tests . && echo stashed || exit; fi; "
            f"{_HIDE_SOLUTION}; rm -rf /tests && mkdir -p {_LOGS} && chmod 777 {_LOGS}"
        )
        if "stashed" in said:
            own_tests = sandbox.read(stash, max_bytes=1024 * MiB)
            shell.check(f"rm {stash}")
        machine = Machine(shell, own_tests, int(shell.check(f"{_COUNT_PROCESSES}echo $count").split()[-1]))
        if self.facts.entrypoint:
            shell.check(f"{shlex.join(self.facts.entrypoint + _KEEP_ALIVE)} >/dev/null 2>&1 &")
        if healthcheck := folder.settings.environment.healthcheck:
            _await_health(shell, healthcheck)
        return machine

    def __deepcopy__(self, memo: object) -> "Image":
        return self


def _await_health(shell: Shell, check: Healthcheck) -> None:
    starting_until, failures = time.monotonic() + check.start_period_sec, 0
    while True:
        is_starting = time.monotonic() < starting_until
        if not (result := shell.run(check.command, timeout=check.timeout_sec)).exit_code:
            return
        failures += not is_starting
        if failures >= max(check.retries, 1):
            raise OSError(f"its healthcheck failed {failures} times. {result.output[-500:].strip()}")
        time.sleep(check.start_interval_sec if is_starting else check.interval_sec)
