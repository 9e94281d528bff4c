"""Install a harness for a sandbox's Python, once, as an archive that sandboxes share."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import importlib.util
import posixpath
import subprocess
import sys
import tarfile
from pathlib import Path

from orchard_gym.core import progress, storage
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.sandboxes import runtimes
from orchard_gym.sandboxes.protocol import OWN_PATH, SandboxSpec, SandboxWrecked

FOLDER = "/opt/harness"  # a virtual environment
BIN, SCRIPTS = f"{FOLDER}/bin", f"{FOLDER}/scripts"  # apart, so that a task keeps its own `python`
PYTHON = f"{BIN}/python"

_DESCRIBE = (
    "import os, platform, sys; "
    'print("%d.%d" % sys.version_info[:2], platform.machine(), platform.libc_ver()[1] or "musl", '
    "os.path.realpath(sys.executable))"
)


def with_harness(runtime: str, spec: SandboxSpec, requirements: tuple[str, ...]) -> SandboxSpec:
    if not requirements:
        return spec
    python = _python_in(runtime, spec.image, spec.image_required, spec.python)
    key = storage.digest_of(requirements, python)
    folder = storage.cached("harnesses", key, functools.partial(_build, requirements, *python))
    return dataclasses.replace(spec, archives={**spec.archives, FOLDER: folder / "harness.tar"})


@functools.cache
def _python_in(
    runtime: str, image: str, image_required: bool, python: str | None
) -> tuple[str, str, str, str]:
    """The image's own, and not the task's, which may be too old."""
    spec = SandboxSpec(image=image, image_required=image_required, python=python)
    _, sandbox = runtimes.start_first(runtime, spec)
    with contextlib.closing(sandbox), contextlib.suppress(SandboxWrecked, ValueError):
        result = sandbox.run(f"{OWN_PATH}; python3 -I -c '{_DESCRIBE}'")
        version, machine, libc, executable = result.output.strip().split(maxsplit=3)
        if not result.exit_code:
            return version, machine, libc, executable
    raise Fault(f"A harness needs python3 in its sandbox, and {image} has none.", code="setup_failed")


def _platforms(machine: str, libc: str) -> list[str]:
    if libc == "musl":
        return [f"musllinux_1_{minor}_{machine}" for minor in (2, 1)]
    newest = int(libc.split(".")[1])
    return [*(f"manylinux_2_{minor}_{machine}" for minor in range(newest, 4, -1)), f"manylinux2014_{machine}"]


def _build(
    requirements: tuple[str, ...], version: str, machine: str, libc: str, executable: str, folder: Path
) -> None:
    names = " ".join(requirements)
    if storage.is_offline():
        raise Fault(f"{names} is not in the cache, and ORCHARD_OFFLINE is set.", code="download_failed")
    if not importlib.util.find_spec("pip"):
        raise InputError("install needs pip. Run `python -m ensurepip`.")
    root = folder / "root"
    packages = root / f"lib/python{version}/site-packages"
    # Only wheels, so that no package's code runs outside a sandbox.
    command = [sys.executable, "-m", "pip", "install", "-q", "--disable-pip-version-check", "--no-input"]
    command += ["--only-binary=:all:", "--no-compile", f"--python-version={version}", f"--target={packages}"]
    command += [f"--platform={platform}" for platform in _platforms(machine, libc)]
    with progress.activity(f"Installing {names}"):
        done = subprocess.run([*command, "--", *requirements], capture_output=True, text=True, umask=0o022)
        if not done.returncode and version == f"{sys.version_info.major}.{sys.version_info.minor}":
            # On all cores, as pip does not. A sandbox cannot keep what it compiles in a read-only folder.
            subprocess.run([sys.executable, "-I", "-m", "compileall", "-qqj0", packages], capture_output=True)
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if line.startswith("ERROR")] or [
            done.stderr[-500:]
        ]
        raise InputError(f"{names} cannot be installed for Python {version}: {errors[-1].strip()[:500]}")
    _make_environment(root, packages, executable)
    with tarfile.open(folder / "harness.tar", "w") as archive:
        archive.add(root, ".", filter=_readable)
    storage.remove_tree(root)


def _readable(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Whatever the umask."""
    member.mode |= 0o555 if member.isdir() else 0o444
    return member


def _make_environment(root: Path, packages: Path, executable: str) -> None:
    (root / "pyvenv.cfg").write_text(
        f"home = {posixpath.dirname(executable)}\ninclude-system-site-packages = false\n"
    )
    for name in ("bin", "scripts"):
        (root / name).mkdir()
    for name in ("python", "python3"):
        (root / "bin" / name).symlink_to(executable)
    for distribution in importlib.metadata.distributions(path=[str(packages)]):
        for entry in distribution.entry_points.select(group="console_scripts"):
            script = root / "scripts" / Path(entry.name).name
            first = entry.attr.partition(".")[0]
            script.write_text(
                f"#!{PYTHON} -E\nfrom {entry.module} import {first}\nraise SystemExit({entry.attr}())\n"
            )
            script.chmod(0o755)
