"""The image of deploy/Dockerfile, built by an engine that has no network, for the test cluster."""

import contextlib
import io
import os
import re
import shlex
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

from tests.helpers import ROOT
from tests.infra import deploy_readme, images

# What a manylinux wheel may take for granted, and Python itself does not load.
_LIBRARIES = r"lib(?:stdc\+\+|gcc_s|pthread|dl|rt|util)\.so\.\d+"


def download_wheels(folder):
    """All that the Dockerfile's pip will ask for, and pip itself."""
    pip = [sys.executable, "-m", "pip", "--python", "/usr/bin/python3"]
    wanted = [f"{ROOT}[k8s,serve]", "hatchling", "pip"]
    _run([*pip, "download", "--constraint", ROOT / "constraints.txt", "--dest", folder, *wanted])


def build(engine_folder, wheels, registry, saved):
    """As the README says, with the engine in `engine_folder`. The push becomes a save to a tar file."""
    state = engine_folder / "docker-state"
    variables = os.environ | {
        "PATH": f"{engine_folder}/docker-pkg/deb/usr/bin:{os.environ['PATH']}",
        "DOCKER_HOST": f"unix://{state}/docker.sock",
        "DOCKER_CONFIG": str(state / "client"),
        "DOCKER_BUILDKIT": "0",
        "REGISTRY": registry,
    }
    variables.pop("DOCKER_CONTEXT", None)  # it would win over DOCKER_HOST
    base = re.search(r"ARG BASE_IMAGE=(\S+)", (ROOT / "deploy/Dockerfile").read_text())[1]
    offline = (
        "ENV PATH=/usr/bin:/bin PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels PIP_COMPILE=0"  # the last saves time
    )
    _run(["docker", "import", "--change", offline, "-", base], input=_base_files(wheels), env=variables)
    code = deploy_readme.BUILD.replace("docker push", f"docker save --output {shlex.quote(str(saved))}")
    deploy_readme.run(code, ROOT, variables)


@contextlib.contextmanager
def loaded(cluster, saved, name):
    """Unlike `import_image`, this keeps the image's user and entry point."""
    ctr = [cluster.folder / "k8s-pkg/deb/usr/bin/ctr", "--namespace", "k8s.io"]
    ctr += ["--address", cluster.folder / "k8s-state/containerd.sock", "images"]
    _run([*ctr, "import", saved])
    try:
        yield
    finally:
        listed = _run([*ctr, "list", "--quiet"]).decode().split()
        _run([*ctr, "remove", *(each for each in listed if each.startswith(f"{name}:"))])


def _base_files(wheels):
    """This machine's Python with pip, in place of the slim image, and the wheels in place of an index."""
    buffer = io.BytesIO(images.python_files())
    known = _run(["/sbin/ldconfig", "--print-cache"]).decode()
    with zipfile.ZipFile(next(wheels.glob("pip-*.whl"))) as wheel:
        wheel.extractall(pip := wheels.with_name("pip"))
    with tarfile.open(fileobj=buffer, mode="a", dereference=True) as archive:
        for library in re.findall(rf"=> (\S+/{_LIBRARIES})\n", known):
            archive.add(Path(library))
        archive.add(pip, "usr/lib/python3/dist-packages")
        archive.add(wheels, "wheels")
    return buffer.getvalue()


def _run(command, **options):
    done = subprocess.run(command, capture_output=True, **options)
    assert done.returncode == 0, (done.stdout[-3000:] + done.stderr[-3000:]).decode(errors="replace")
    return done.stdout
