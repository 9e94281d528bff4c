import contextlib
import functools
import io
import os
import tarfile

import pytest

from orchard_gym.sandboxes import SandboxSpec
from orchard_gym.sandboxes.docker import DockerSandbox
from orchard_gym.sandboxes.local.launch import Storage
from orchard_gym.sandboxes.local.sandbox import LocalSandbox
from orchard_gym.sandboxes.protocol import DEFAULT_IMAGE
from orchard_gym.sandboxes.runtimes import load_backend
from tests.infra import images

BACKENDS = {
    "local": (LocalSandbox, DEFAULT_IMAGE),
    "local-copy-in-memory": (functools.partial(LocalSandbox, _storage=Storage.MEMORY), DEFAULT_IMAGE),
    "local-copy-on-disk": (functools.partial(LocalSandbox, _storage=Storage.DISK), DEFAULT_IMAGE),
    "docker-bash": (DockerSandbox, images.BASH),
    "docker-busybox": (DockerSandbox, images.BUSYBOX),
}
if own := os.environ.get("ORCHARD_TEST_RUNTIME"):
    BACKENDS = {own: (load_backend(own), DEFAULT_IMAGE)}


def make_archive(path, files):
    with tarfile.open(path, "w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


@pytest.fixture(scope="session")
def archives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archives")
    files = {"a.txt": b"a\n", "gone.txt": b"gone\n", "lib/old.txt": b"old\n"}
    return {
        "/workspace": make_archive(folder / "workspace.tar", files),
        "/opt/tools": make_archive(folder / "tools.tar", {"tool.txt": b"tool\n"}),
    }


@pytest.fixture(
    params=[pytest.param(name, marks=[pytest.mark.docker] * name.startswith("docker")) for name in BACKENDS]
)
def backend(request):
    if request.param.startswith("docker"):
        request.getfixturevalue("engine")
    return request.param


@pytest.fixture
def closing():
    with contextlib.ExitStack() as stack:
        yield lambda sandbox: stack.enter_context(contextlib.closing(sandbox))


@pytest.fixture
def start(backend, closing):
    make, image = BACKENDS[backend]
    return lambda **spec: closing(make(SandboxSpec(image=image, **spec)))


@pytest.fixture
def sandbox(start):
    return start()
