"""`LocalSandbox`: bubblewrap, with no daemon, as root or not."""

import contextlib
import dataclasses
import io
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from orchard_gym.core import storage
from orchard_gym.core.errors import Fault, ForkError
from orchard_gym.sandboxes.local import files
from orchard_gym.sandboxes.local.launch import Storage, launch_command
from orchard_gym.sandboxes.local.launched import KILLED_FROM_OUTSIDE, LaunchedSandbox
from orchard_gym.sandboxes.local.steps import PRIVATE_STORE
from orchard_gym.sandboxes.protocol import SandboxSpec

_KILLED = 128 + 9
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_working_storage: dict[tuple[str, Path], Storage] = {}


class LocalSandbox(LaunchedSandbox):
    """A sandbox over this machine's system folders, read-only."""

    def __init__(
        self, spec: SandboxSpec, *, _storage: Storage | None = None, _parent: "LocalSandbox | None" = None
    ) -> None:
        super().__init__(spec)
        if spec.image_required:
            raise Fault(
                f"The task needs the image {spec.image}, so it needs Docker or Apptainer.",
                code="sandbox_unavailable",
            )
        self.storage = _storage or best_storage()
        with self._starting():
            store = PRIVATE_STORE
            if self.storage is Storage.DISK:
                store = Path(tempfile.mkdtemp(prefix="store-", dir=storage.scratch()))
                self._held.callback(storage.remove_tree, store)
            command = launch_command(
                spec,
                self.storage,
                bwrap=_find_bwrap(),
                store=store,
                join_file=self._make_memory_group(),
                is_fork=_parent is not None,
            )
            setup = f"export HOME={files.HOME} USER=agent LANG=C.UTF-8 TZ=UTC"
            self._launch(command, store, _parent, setup=setup)

    def root(self) -> Path:
        """Where the host finds the sandbox's `/`. A link below it may lead out of the sandbox."""
        child = self._process.child
        with contextlib.suppress(OSError, IndexError):
            supervisor = Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text().split()[0]
            if child.poll() is None:  # or its number may be another process's by now
                return Path(f"/proc/{supervisor}/root")
        raise Fault("The sandbox's shell has ended, or /proc does not list a process's children.")

    def fork(self) -> "LocalSandbox":
        self._check_alive()
        try:
            return type(self)(self.spec, _storage=self.storage, _parent=self)
        except Fault as fault:
            if "tar: " in str(fault):
                raise ForkError(f"The sandbox's files cannot be copied. {fault}") from None
            raise

    def _outside_cause(self) -> str | None:
        status = self._process.wait(1)
        if status is None or self._ran_out_of_memory():
            return None
        # Nothing inside can signal bubblewrap, or send SIGKILL to PID 1.
        return KILLED_FROM_OUTSIDE if status < 0 or status == _KILLED else None


class ServedSandbox(LocalSandbox):
    """For the service, which reports stderr apart. That takes one more descriptor for each sandbox."""

    _splits_output = True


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
        storage.scratch()  # if that fails, bubblewrap is not to blame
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
