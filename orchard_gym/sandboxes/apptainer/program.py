"""Find Apptainer, and see that this machine lets it run."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

from orchard_gym.core.errors import Fault
from orchard_gym.sandboxes.local import host, steps

_FUSE = "/dev/fuse"


def find_apptainer() -> Path:
    if sys.platform != "linux":
        raise Fault("Apptainer runs on Linux only.", code="sandbox_unavailable")
    named = os.environ.get("ORCHARD_APPTAINER")
    if not (found := shutil.which(named or "apptainer")):
        raise Fault(
            (f"ORCHARD_APPTAINER names no program: {named}." if named else "Apptainer is not installed.")
            + " Run `module load apptainer`, or `conda install -c conda-forge apptainer`.",
            code="sandbox_unavailable",
        )
    if not os.access(_FUSE, os.R_OK | os.W_OK):
        raise Fault(
            f"Apptainer needs {_FUSE} to open images. Load the fuse module.", code="sandbox_unavailable"
        )
    _check_namespaces()
    return Path(found).resolve()


def search_path(apptainer: Path, rest: str = host.SYSTEM_PATH) -> str:
    """conda puts the programs that Apptainer runs beside it, and its env may not be active."""
    return f"{apptainer.parent}:{rest}"


def version(apptainer: Path) -> str:
    return ask(apptainer, "--version").strip()


@functools.cache
def ask(apptainer: Path, *arguments: str) -> str:
    try:
        return subprocess.run([apptainer, *arguments], capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        said = getattr(error, "stderr", "") or str(error)
        raise Fault(f"{apptainer} does not run: {said.strip()}", code="sandbox_unavailable") from None


def trouble_with(command: list[str]) -> str:
    """Why a command of system programs fails, or nothing."""
    try:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env={"PATH": host.SYSTEM_PATH}, cwd="/"
        )
    except OSError as error:
        return str(error)
    return (result.stderr.decode(errors="replace").strip() or "it failed") if result.returncode else ""


@functools.cache
def _check_namespaces() -> None:
    """Before any image is pulled in vain."""
    inner = steps.line(*steps.drop_root(), "unshare", "--map-root-user", "--net", "true")
    script = [*steps.begin(None), steps.mount_store(steps.PRIVATE_STORE, 4096), inner]
    if reason := trouble_with(steps.as_command(script)):
        raise Fault(
            f"The apptainer runtime needs user and network namespaces, even if it is setuid: {reason}. "
            "Check `sysctl user.max_user_namespaces user.max_net_namespaces "
            "kernel.apparmor_restrict_unprivileged_userns`.",
            code="sandbox_unavailable",
        )
