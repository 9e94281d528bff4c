"""A sandbox that is a child of this process: its limits, and who is to blame when it ends."""

import contextlib
import platform
import re
from collections.abc import Iterator
from pathlib import Path

from orchard_gym.core.errors import Fault
from orchard_gym.sandboxes.local.cgroup import MemoryGroup
from orchard_gym.sandboxes.local.process import Process
from orchard_gym.sandboxes.local.steps import PRIVATE_STORE
from orchard_gym.sandboxes.shell import ShellSandbox

KILLED_FROM_OUTSIDE = "it was killed from outside"
_SUPERVISOR_PROCESSES = 16  # kept back from commands, so that the supervisor can always start one more


class LaunchedSandbox(ShellSandbox):
    """All that it writes is in `state` in its store, and a fork's command starts there to copy it."""

    _splits_output = False

    @contextlib.contextmanager
    def _starting(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise Fault(f"The sandbox did not start: {error}", code="sandbox_unavailable") from error
            raise

    def _make_memory_group(self) -> Path | None:
        """The file by which the child joins it."""
        self.memory = MemoryGroup.create(self.spec.limits.memory_bytes)
        self._kills_survived = 0
        if not self.memory:
            return None
        self._held.callback(self.memory.remove)
        return self.memory.join_file

    def _launch(
        self, command: list[str], store: Path, parent: "LaunchedSandbox | None", *, setup: str
    ) -> None:
        limits = self.spec.limits
        self._process = Process(
            command, cwd=parent._state_folder if parent else None, splits_output=self._splits_output
        )
        self._held.callback(self._process.stop)
        seen_from = f"/proc/{self._process.child.pid}/root" if store == PRIVATE_STORE else ""
        self._state_folder: Path = Path(f"{seen_from}{store}/state")

        # Other shells count a file's size in blocks half as large, and dash names the process limit -p.
        setup += '; ulimit -c 0; [ -n "${BASH_VERSION-}" ] && __og_block=1024 || __og_block=512'
        setup += f"; ulimit -f $(({limits.disk_bytes} / __og_block))"
        if self._splits_output:
            setup += '; eval "exec 5>&$__og_errors $__og_errors>&-"; unset __og_errors'
        command_setup = ":" if self.memory else f"ulimit -d {limits.memory_bytes // 1024}"
        if limits_processes():
            setup += "; ulimit -u >/dev/null && __og_flag=-u || __og_flag=-p"
            command_setup += "; ulimit $__og_flag $__og_most"
        self._attach(
            self._process, setup=setup, command_setup=command_setup, state=parent._state if parent else b""
        )
        most = limits.processes + self._find_helpers()
        if limits_processes():
            self._send(b"__og_most=%d; ulimit $__og_flag %d" % (most, most + _SUPERVISOR_PROCESSES))

    def _find_helpers(self) -> int:
        """How many threads outside the sandbox the kernel counts against its process limit."""
        return 0

    def _check_alive(self) -> None:
        self._check_usable()
        if self._process.child.poll() is not None:
            self._fail("was killed")

    def _on_command_ended(self, exit_code: int) -> None:
        if exit_code and self.memory:
            self._kills_survived = self.memory.kills()

    def _ran_out_of_memory(self) -> bool:
        return self.memory is not None and self.memory.kills() > self._kills_survived


def limits_processes() -> bool:
    """Before Linux 5.14 the limit counts all the processes of a user."""
    return [int(number) for number in re.findall(r"\d+", platform.release())[:2]] >= [5, 14]
