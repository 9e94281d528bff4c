import contextlib
import functools
import io
import os
import tarfile

import pytest

from orchard_gym.sandboxes import SandboxSpec
from orchard_gym.sandboxes.apptainer.sandbox import ApptainerSandbox
from orchard_gym.sandboxes.docker import DockerSandbox
from orchard_gym.sandboxes.kubernetes.sandbox import KubernetesSandbox
from orchard_gym.sandboxes.local.launch import Storage
from orchard_gym.sandboxes.local.sandbox import LocalSandbox
from orchard_gym.sandboxes.protocol import DEFAULT_IMAGE
from orchard_gym.sandboxes.remote.connection import connect
from orchard_gym.sandboxes.remote.plain import PlainSandbox
from orchard_gym.sandboxes.runtimes import load_backend
from tests.infra import apptainers, images
from tests.infra.served import KEY, Served


def served(spec):
    return load_backend(os.environ["ORCHARD_TEST_URL"])(spec)


def plain(spec):
    """Our service, used as if it were an Orchard Env."""
    return PlainSandbox(connect(os.environ["ORCHARD_TEST_URL"]), spec)


BACKENDS = {
    "local": (LocalSandbox, DEFAULT_IMAGE),
    "local-copy-in-memory": (functools.partial(LocalSandbox, _storage=Storage.MEMORY), DEFAULT_IMAGE),
    "local-copy-on-disk": (functools.partial(LocalSandbox, _storage=Storage.DISK), DEFAULT_IMAGE),
    "docker-bash": (DockerSandbox, images.BASH),
    "docker-busybox": (DockerSandbox, images.BUSYBOX),
    # test_apptainer.py runs the suite again with bash and copy-on-write, as a user who is not root.
    "apptainer-dash-copy": (functools.partial(ApptainerSandbox, _overlays=False), apptainers.DASH),
    "kubernetes": (KubernetesSandbox, images.BASH),
    "service-local": (served, DEFAULT_IMAGE),
    "service-kubernetes": (served, images.BUSYBOX),
    "plain-service-docker": (plain, images.BASH),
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


def marked(names):
    """Parameters, marked for the engine or cluster that their names mention."""
    needs = ("docker", "kubernetes", "apptainer")
    return [pytest.param(name, marks=[getattr(pytest.mark, n) for n in needs if n in name]) for name in names]


@pytest.fixture(scope="session")
def services():
    """By runtime, a service that all tests share."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda runtime: stack.enter_context(contextlib.closing(Served(runtime))))


@pytest.fixture
def prepare(request, monkeypatch):
    """Start what a backend's name mentions."""

    def prepare(name):
        for word, fixture in (("docker", "engine"), ("kubernetes", "cluster"), ("apptainer", "apptainer")):
            if word in name:
                request.getfixturevalue(fixture)
        if "service-" in name:
            service = request.getfixturevalue("services")(name.partition("service-")[2])
            monkeypatch.setenv("ORCHARD_TEST_URL", service.url)
            monkeypatch.setenv("ORCHARD_API_KEY", KEY)
            return service
        return None

    return prepare


@pytest.fixture(params=marked(BACKENDS))
def backend(request, prepare):
    prepare(request.param)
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
