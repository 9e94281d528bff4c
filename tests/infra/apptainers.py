"""Apptainer from conda-forge, and images for it made from this machine's own programs."""

import functools
import hashlib
import io
import json
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import filelock

from orchard_gym.core import storage
from orchard_gym.sandboxes.apptainer import images as sifs
from orchard_gym.sandboxes.protocol import DEFAULT_IMAGE
from tests.infra import DOWNLOADS, images

FOLDER = DOWNLOADS / "apptainer"
PROGRAM = FOLDER / "env" / "bin" / "apptainer"
DASH = "localhost/dash:test"  # no bash and no Python

_TOOLS = f"{images.PROGRAMS} seq yes setsid hostname date stat readlink mkfifo wc sort rmdir id umount"
_VERSION = storage.digest_of(_TOOLS, Path(images.__file__).read_bytes(), Path(__file__).read_bytes())


def digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def to_tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            if name.endswith("/"):
                member.type, member.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@functools.cache
def python_layer():
    return images.python_files(_TOOLS)


@functools.cache
def dash_layer():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=io.BytesIO(python_layer())) as whole, tarfile.open(None, "w", buffer) as part:
        for member in whole:
            if "python" not in member.name and not member.name.endswith("/bash"):
                part.addfile(member, whole.extractfile(member) if member.isfile() else None)
    return buffer.getvalue()


def config_of(layers):
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[subprocess.getoutput("uname -m")]
    settings = {"Env": ["PATH=/usr/bin:/bin", "FROM_IMAGE=yes"], "Entrypoint": ["/absent"], "User": "1234"}
    rootfs = {"type": "layers", "diff_ids": [digest(layer) for layer in layers]}
    return json.dumps(
        {"architecture": architecture, "os": "linux", "config": settings, "rootfs": rootfs}
    ).encode()


def docker_archive(*layers):
    """As `docker save` writes it."""
    files = {f"{number}/layer.tar": layer for number, layer in enumerate(layers)}
    manifest = [{"Config": "config.json", "Layers": list(files), "RepoTags": ["saved:test"]}]
    return to_tar(files | {"config.json": config_of(layers), "manifest.json": json.dumps(manifest).encode()})


def sif(name):
    return FOLDER / f"{sifs.key_of(name)}-{_VERSION}.sif"


def install():
    wanted = {DEFAULT_IMAGE: python_layer, DASH: dash_layer}
    if all(sif(name).exists() for name in wanted):
        return
    FOLDER.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(FOLDER / "lock"), tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        if not PROGRAM.exists():
            create = ["micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge"]
            subprocess.run([*create, "-p", FOLDER / "env", "apptainer"], check=True, umask=0o022)
        for name, layer in wanted.items():
            if not sif(name).exists():
                (saved := Path(folder, "saved.tar")).write_bytes(docker_archive(layer()))
                Path(shutil.copy(sifs.sif_of(str(saved), PROGRAM), folder)).rename(sif(name))


def fill_cache():
    """As if the images had been pulled, which no test may try with these names."""
    for name in (DEFAULT_IMAGE, DASH):
        storage.cached(
            sifs.KIND, sifs.key_of(name), lambda to, name=name: shutil.copy(sif(name), to / sifs.FILE)
        )


def image_fields(registry, repository):
    """For a row: an image laid out as SWE-bench's are, with the whole history, and owned by another user."""

    def disown(member):
        member.uid = member.gid = 1234
        return member

    buffer = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, tarfile.open(None, "w", buffer) as layer:
        shutil.copytree(repository, copy := f"{folder}/copy")
        subprocess.run(["git", "-C", copy, "reset", "-q", "--hard", "HEAD~"], check=True)
        layer.add(copy, "testbed", filter=disown)
    activate = b"conda() { export PATH=/opt/env/bin:$PATH; }\n"
    env = io.BytesIO()
    with tarfile.open(None, "w", env) as layer:
        link = tarfile.TarInfo("opt/env/bin/python")
        link.type, link.linkname = tarfile.SYMTYPE, "/usr/bin/python3"
        layer.addfile(link)
    layers = (
        python_layer(),
        buffer.getvalue(),
        env.getvalue(),
        to_tar({"opt/miniconda3/bin/activate": activate}),
    )
    return {"repo": "acme/calc", "image": registry.push("acme/calc", *layers)}
