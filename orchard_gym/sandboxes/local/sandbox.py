"""`LocalSandbox`: bubblewrap, with no daemon, as root or not."""

import contextlib
import dataclasses
import io
import platform
import re
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from orchard_gym.core import storage
from orchard_gym.core.errors import Fault, ForkError
from orchard_gym.sandboxes.local import files
from orchard_gym.sandboxes.local.cgroup import MemoryGroup
from orchard_gym.sandboxes.local.launch import PRIVATE_STORE, Storage, launch_command
from orchard_gym.sandboxes.local.process import Process
from orchard_gym.sandboxes.protocol import SandboxSpec
from orchard_gym.sandboxes.shell import ShellSandbox

_KILLED = 128 + 9
_SUPERVISOR_PROCESSES = 16  # kept back from commands, so that the supervisor can always start one more
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_working_storage: dict[tuple[str, Path], Storage] = {}


class LocalSandbox(ShellSandbox):
    """A sandbox over this machine's system folders, read-only."""

    _splits_output = False

    def __init__(
        self, spec: SandboxSpec, *, _storage: Storage | None = None, _parent: "LocalSandbox | None" = None
    ) -> None:
        super().__init__(spec)
        if spec.image_required:
            raise Fault(
                f"The task needs the image {spec.image}, so it needs Docker.", code="sandbox_unavailable"
            )
        self.storage = _storage or best_storage()
        try:
            self._start(_parent)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise Fault(f"The sandbox did not start: {error}", code="sandbox_unavailable") from error
            raise

    def _start(self, parent: "LocalSandbox | None") -> None:
        limits = self.spec.limits
        store = PRIVATE_STORE
        if self.storage is Storage.DISK:
            store = Path(tempfile.mkdtemp(prefix="store-", dir=storage.scratch()))
            self._held.callback(storage.remove_tree, store)
        self.memory = MemoryGroup.create(limits.memory_bytes)
        self._kills_survived = 0
        if self.memory:
            self._held.callback(self.memory.remove)
        command = launch_command(
            self.spec,
            self.storage,
            bwrap=_find_bwrap(),
            store=store,
            join_file=self.memory.join_file if self.memory else None,
            is_fork=parent is not None,
        )
        self._process = Process(
            command, cwd=parent._state_folder if parent else None, splits_output=self._splits_output
        )
        self._held.callback(self._process.stop)
        seen_from = "" if self.storage is Storage.DISK else f"/proc/{self._process.child.pid}/root"
        self._state_folder: Path = Path(f"{seen_from}{store}/state")

        setup = f"export HOME={files.HOME} USER=agent LANG=C.UTF-8 TZ=UTC; ulimit -c 0"
        setup += f"; ulimit -f {limits.disk_bytes // 1024}"
        if self._splits_output:
            setup += '; eval "exec 5>&$__og_errors $__og_errors>&-"; unset __og_errors'
        command_setup = ":" if self.memory else f"ulimit -d {limits.memory_bytes // 1024}"
        if limits_processes():
            setup += f"; ulimit -u {limits.processes + _SUPERVISOR_PROCESSES}"
            command_setup += f"; ulimit -u {limits.processes}"
        self._attach(
            self._process, setup=setup, command_setup=command_setup, state=parent._state if parent else b""
        )

    def root(self) -> Path:
        """Where the host finds the sandbox's `/`. A link below it may lead out of the sandbox."""
        child = self._process.child
        with contextlib.suppress(OSError, IndexError):
            supervisor = Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text().split()[0]
            if child.poll() is None:  # or its number may be another process's by now
                return Path(f"/proc/{supervisor}/root")
        raise Fault("The sandbox's shell has ended, or /proc does not list a process's children.")

    def _on_command_failed(self) -> None:
        if self.memory:
            self._kills_survived = self.memory.kills()

    def fork(self) -> "LocalSandbox":
        self._check_usable()
        if self._process.child.poll() is not None:
            self._fail("was killed")
        try:
            return type(self)(self.spec, _storage=self.storage, _parent=self)
        except Fault as fault:
            if "tar: " in str(fault):
                raise ForkError(f"The sandbox's files cannot be copied. {fault}") from None
            raise

    def _outside_cause(self) -> str | None:
        status = self._process.wait(1)
        if status is None or (self.memory and self.memory.kills() > self._kills_survived):
            return None
        # Nothing inside can signal bubblewrap, or send SIGKILL to PID 1.
        return "it was killed from outside" if status < 0 or status == _KILLED else None


class ServedSandbox(LocalSandbox):
    """For the service, which reports stderr apart. That takes one more descriptor for each sandbox."""

    _splits_output = True


def limits_processes() -> bool:
    """Before Linux 5.14 the limit counts all the processes of a user."""
    return [int(number) for number in re.findall(r"\d+", platform.release())[:2]] >= [5, 14]


def _find_bwrap() -> str:
    if sys.platform != "linux":
        raise Fault("bubblewrap runs on Linux only.", code="sandbox_unavailable")
    if bwrap := shutil.which("bwrap"):
        return bwrap
    raise Fault(
        "bubblewrap is not installed. Run `sudo apt-get install bubblewrap` (or dnf, pacman); "
        "without root, `conda install -c conda-forge bubblewrap`.",
        code="sandbox_unavailable",
    )


def best_storage() -> Storage:
    """The best kind of store that works here, found once by trying each."""
    key = _find_bwrap(), storage.cache_root()
    if key not in _working_storage:
        reason = ""
        for kind in Storage:
            if not (reason := _trouble_with(kind)):
                _working_storage[key] = kind
                break
        else:
            raise Fault(f"bubblewrap does not work here: {reason} {_advice()}", code="sandbox_unavailable")
    return _working_storage[key]


def _trouble_with(kind: Storage) -> str:
    def write_archive(folder: Path) -> None:
        with tarfile.open(folder / "trial.tar", "w") as archive:
            archive.addfile(tarfile.TarInfo("folder/file"), io.BytesIO())

    archive = storage.cached("hosts", "trial", write_archive) / "trial.tar"
    spec = SandboxSpec()
    try:
        spec = dataclasses.replace(spec, archives={spec.workdir: archive})
        with contextlib.closing(LocalSandbox(spec, _storage=kind)) as sandbox:
            # Older kernels mount the overlay, but cannot replace a folder in it.
            result = sandbox.run("rm -r folder && mkdir folder && ! test -e folder/file")
    except Fault as fault:
        return str(fault)
    return (result.output or "its files are wrong.") if result.exit_code else ""


def _advice() -> str:
    with contextlib.suppress(OSError):
        if _APPARMOR_SWITCH.read_text().strip() == "1":
            return (
                "AppArmor denies it user namespaces. Give bwrap a profile, or run "
                "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`."
            )
    return (
        "It needs user namespaces: check `sysctl user.max_user_namespaces`, and run a container that holds "
        "it with --privileged."
        + (f" User {files.UNPRIVILEGED_ID} must reach ORCHARD_CACHE and ORCHARD_SCRATCH." * files.is_root())
    )
