"""From an image's name to a SIF file: one file, since clusters ration the number of them."""

import contextlib
import gzip
import os
import re
import shutil
import signal
import subprocess
import tarfile
import tempfile
import time
import zlib
from pathlib import Path
from typing import Any, NoReturn

from orchard_gym.core import progress, storage
from orchard_gym.core.errors import Fault
from orchard_gym.core.stopping import check_not_stopped
from orchard_gym.sandboxes.apptainer import program, sif
from orchard_gym.sandboxes.local import files
from orchard_gym.sandboxes.protocol import archive_identity

KIND, FILE = "images", "image.sif"

_SAVED = "saved"
_BUILD_SECONDS = 3600.0  # Apptainer itself waits for ever on a registry that has gone silent
_NAME = re.compile(r"[A-Za-z0-9][\w.:/@-]*", re.ASCII)
_PACKING = ["--mksquashfs-args", "-comp zstd -Xcompression-level 3"]  # from Apptainer 1.4


def is_path(image: str) -> bool:
    return image.startswith(("/", ".", "~")) or image.endswith((".sif", ".tar", ".tar.gz", ".tgz"))


def key_of(name: str) -> str:
    has_version = ":" in name.rpartition("/")[2]
    return storage.digest_of(name if has_version else f"{name}:latest")


def is_cached(name: str) -> bool:
    return (storage.cache_root() / KIND / key_of(name) / FILE).is_file()


def sif_of(image: str, apptainer: Path) -> Path:
    """A name as Docker takes it, a SIF file, or a saved image."""
    if is_path(image):
        return _from_file(Path(os.path.expanduser(image)).absolute(), apptainer)
    if "://" in image or not _NAME.fullmatch(image):
        _refuse(f"{image!r} is no image. Give a name as Docker takes it, or the path of a .sif or .tar file.")

    def pull(folder: Path) -> None:
        if storage.is_offline():
            _refuse(
                f"The cache lacks the image {image}, and ORCHARD_OFFLINE is set. "
                "Run `orchard-gym tasks fetch --runtime apptainer` where there is a network."
            )
        with progress.activity(f"Pulling {image}"):
            _build(apptainer, f"docker://{image}", folder, f"The image {image} cannot be pulled")

    return storage.cached(KIND, key_of(image), pull) / FILE


def _from_file(path: Path, apptainer: Path) -> Path:
    # Never a folder or a definition file: by those, a task could show the host or run commands on it.
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        _refuse(f"The image {path} is not a file that can be read.")
    if sif.is_sif(path) and sif.is_all_roots(path):
        return path

    def convert(folder: Path) -> None:
        with progress.activity(f"Converting {path.name}"):
            source = _stage(path, folder / _SAVED, apptainer)
            _build(apptainer, source, folder, f"The image {path} cannot be converted")
        (folder / _SAVED).unlink()

    return storage.cached(KIND, storage.digest_of(archive_identity(path)), convert) / FILE


def _stage(path: Path, staged: Path, apptainer: Path) -> str:
    """What to build from. It goes by another name, since Apptainer would read a colon as a tag."""
    if sif.is_sif(path):
        staged.symlink_to(path)
        # What Apptainer cannot open as an image, it would run as a definition file.
        if reason := program.trouble_with([str(apptainer), "inspect", str(path)]):
            _refuse(f"The image {path} cannot be opened: {reason}")
        return staged.name
    try:
        if path.name.endswith("gz"):
            with gzip.open(path) as packed, staged.open("wb") as plain:
                shutil.copyfileobj(packed, plain)
        else:
            staged.symlink_to(path)
        with tarfile.open(staged) as archive:
            names = {name.removeprefix("./") for name in archive.getnames()}
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError):
        names = set()
    if not names & {"manifest.json", "oci-layout"}:
        _refuse(f"The image {path} is neither a SIF file, nor from `docker save`, nor an OCI archive.")
    return f"{'docker' if 'manifest.json' in names else 'oci'}-archive:{staged.name}"


def _build(apptainer: Path, source: str, folder: Path, failure: str) -> None:
    """With the user's own variables and home folder, for their proxy and their registries' passwords."""
    command = [str(apptainer), "--silent", "build", "--disable-cache", "--fix-perms"]
    if files.is_root():  # as any other user, Apptainer gives every file to root and needs no capability
        command = ["unshare", "--map-user=65534", "--map-group=65534", *command]
    if _PACKING[0] in program.ask(apptainer, "build", "--help"):
        command += _PACKING
    temporary = tempfile.mkdtemp(prefix="image-", dir=storage.scratch())
    variables = {"APPTAINER_TMPDIR": temporary, "APPTAINER_CACHEDIR": temporary, **os.environ}
    variables["PATH"] = program.search_path(apptainer, os.environ.get("PATH", os.defpath))
    try:
        problem = _trouble_building([*command, FILE, source], folder, variables)
    finally:
        storage.remove_tree(Path(temporary))
    if problem:
        _refuse(f"{failure}: {problem}")
    if not sif.is_all_roots(folder / FILE):
        _refuse(f"{failure}: Apptainer did not give all its files to root.")
    (folder / FILE).chmod(0o644)


def _trouble_building(command: list[str], folder: Path, variables: dict[str, str]) -> str:
    deadline = time.monotonic() + _BUILD_SECONDS
    streams: dict[str, Any] = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.PIPE,
    }
    with subprocess.Popen(command, cwd=folder, env=variables, process_group=0, **streams) as process:
        try:
            while time.monotonic() < deadline:
                check_not_stopped()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    said: str = process.communicate(timeout=0.5)[1].decode(errors="replace").strip()
                    return (said[-1000:] or "Apptainer failed.") if process.returncode else ""
            return f"it took more than {_BUILD_SECONDS:g} seconds. Make a SIF file of it, and give that path."
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)  # with its mksquashfs


def _refuse(message: str) -> NoReturn:
    raise Fault(message, code="image_unavailable")
