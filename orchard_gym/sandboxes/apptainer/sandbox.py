"""`ApptainerSandbox`: one container for each sandbox, with the supervisor as its first process."""

import shlex
import signal

from orchard_gym.core.errors import Fault, ForkError
from orchard_gym.sandboxes.apptainer import images, program
from orchard_gym.sandboxes.apptainer.helpers import Helpers
from orchard_gym.sandboxes.apptainer.launch import can_overlay, launch_command
from orchard_gym.sandboxes.local.launched import KILLED_FROM_OUTSIDE, LaunchedSandbox
from orchard_gym.sandboxes.local.steps import PRIVATE_STORE
from orchard_gym.sandboxes.protocol import DEFAULT_MAX_READ, SandboxSpec


class ApptainerSandbox(LaunchedSandbox):
    """A sandbox on any image that has a shell."""

    def __init__(
        self, spec: SandboxSpec, *, _overlays: bool | None = None, _parent: "ApptainerSandbox | None" = None
    ) -> None:
        super().__init__(spec)
        with self._starting():
            apptainer = program.find_apptainer()
            image = images.sif_of(spec.image, apptainer)
            self._overlays = can_overlay() if _overlays is None else _overlays
            command = launch_command(
                spec,
                apptainer,
                image,
                overlays=self._overlays,
                join_file=self._make_memory_group(),
                is_fork=_parent is not None,
            )
            self._helpers = Helpers()
            self._held.callback(
                self._helpers.close
            )  # after Apptainer has ended, before the memory group goes
            setup = 'export LANG="${LANG:-C.UTF-8}" TZ=UTC'
            if spec.writable:
                setup += f"; mkdir -p {shlex.join(spec.writable)}"
            self._launch(command, PRIVATE_STORE, _parent, setup=setup)

    def fork(self) -> "ApptainerSandbox":
        self._check_alive()
        self._check_helpers()
        try:
            return ApptainerSandbox(self.spec, _overlays=self._overlays, _parent=self)
        except Fault as fault:
            # If a fresh one starts, the files are to blame: the agent may have removed the shell.
            ApptainerSandbox(self.spec, _overlays=self._overlays).close()
            raise ForkError(f"A copy of the sandbox's files does not start. {fault}") from None

    def read(self, path: str, *, max_bytes: int = DEFAULT_MAX_READ) -> bytes:
        try:
            return super().read(path, max_bytes=max_bytes)
        except OSError:
            self._check_helpers()
            raise

    def write(self, path: str, data: bytes) -> None:
        try:
            super().write(path, data)
        except OSError:
            self._check_helpers()
            raise

    def _on_command_ended(self, exit_code: int) -> None:
        self._check_helpers()
        super()._on_command_ended(exit_code)

    def _check_helpers(self) -> None:
        """Apptainer runs on without the image's files, and every command would seem to fail by itself."""
        if self._helpers.has_lost_one():
            self._fail("lost its files")

    def _find_helpers(self) -> int:
        return self._helpers.watch(self._process.child.pid)

    def _outside_cause(self) -> str | None:
        # Apptainer ends as PID 1 did, which commands can crash but cannot send SIGKILL.
        status = self._process.wait(1)
        is_killed = self._helpers.has_lost_one() if status is None else status == -signal.SIGKILL
        return KILLED_FROM_OUTSIDE if is_killed and not self._ran_out_of_memory() else None
