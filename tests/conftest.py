import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import docker
import hypothesis
import pytest

from tests.helpers import ROOT
from tests.infra import DOWNLOADS, apptainers, images, unprivileged
from tests.infra.cluster import Cluster
from tests.infra.scripted_model import ScriptedModel

INFRA = ROOT / "tests" / "infra"

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=150, database=None
)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    # One fresh cache for the whole run, so that set-up is really tested; workers inherit it.
    if not hasattr(config, "workerinput"):
        folder = tempfile.mkdtemp(prefix="orchard-tests-")
        os.chmod(folder, 0o755)  # root's sandboxes run as another user
        config.add_cleanup(lambda: shutil.rmtree(folder))
        os.environ |= {"ORCHARD_CACHE": f"{folder}/cache", "ORCHARD_SCRATCH": f"{folder}/scratch"}
    # Never the machine's own engine, cluster, Apptainer or model server.
    os.environ["ORCHARD_APPTAINER"] = "/nonexistent/apptainer"
    os.environ["KUBECONFIG"] = "/nonexistent/kubeconfig"
    os.environ["DOCKER_HOST"] = "unix:///nonexistent/docker.sock"
    for name in (
        "OPENAI_BASE_URL",
        "OPENAI_API_KEY",
        "ORCHARD_OFFLINE",
        "DOCKER_TLS_VERIFY",
        "DOCKER_CERT_PATH",
        "KUBERNETES_SERVICE_HOST",
        "SANDBOX_API_KEY",
        *(name for name in os.environ if name.startswith(("ORCHARD_K8S_", "ORCHARD_SERVICE_"))),
    ):
        os.environ.pop(name, None)
    os.environ["PYTHONPATH"] = str(ROOT)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each new process compiles the package again


def service(script, folder, *arguments):
    command = ["bash", INFRA / script]
    subprocess.run([*command, "down", folder], check=True)
    try:
        started = subprocess.run([*command, "up", folder, *arguments], capture_output=True, text=True)
        assert started.returncode == 0, started.stderr
        yield dict(word.split("=", 1) for word in started.stdout.splitlines()[-1].split()[1:])
    finally:
        subprocess.run([*command, "down", folder], check=True)


def can_run_containers():
    return (
        sys.platform == "linux" and not os.geteuid() and ":memory:" in Path("/proc/self/cgroup").read_text()
    )


@pytest.fixture(scope="session")
def docker_engine():
    if not can_run_containers():
        pytest.skip("the test engine needs root on Debian with cgroup v1")
    for variables in service("docker-up.sh", DOWNLOADS / "docker"):
        images.build_all(docker.APIClient(variables["DOCKER_HOST"]))
        yield variables


@pytest.fixture
def engine(docker_engine, monkeypatch):
    """A client of the test engine, which DOCKER_HOST now names."""
    monkeypatch.setenv("DOCKER_HOST", docker_engine["DOCKER_HOST"])
    with docker.APIClient(docker_engine["DOCKER_HOST"]) as api:
        yield api


@pytest.fixture(scope="session")
def running_cluster(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        if not (folder := os.environ.get("ORCHARD_TEST_CLUSTER")):  # one that k8s-up.sh has started
            if not can_run_containers() or not shutil.which("micromamba"):
                pytest.skip("the test cluster needs micromamba, and root on Debian with cgroup v1")
            next(stack.enter_context(contextlib.closing(service("k8s-up.sh", folder := DOWNLOADS / "k8s"))))
        yield stack.enter_context(contextlib.closing(Cluster(folder, tmp_path_factory.mktemp("cluster"))))


@pytest.fixture
def cluster(running_cluster, monkeypatch):
    """The test cluster, which KUBECONFIG now names."""
    for name, value in running_cluster.variables.items():
        monkeypatch.setenv(name, value)
    return running_cluster


@pytest.fixture
def apptainer(monkeypatch):
    """Apptainer, which ORCHARD_APPTAINER now names, with the test images in the cache."""
    if sys.platform != "linux" or not (apptainers.PROGRAM.exists() or shutil.which("micromamba")):
        pytest.skip("Apptainer needs Linux, and micromamba to install it")
    apptainers.install()
    apptainers.fill_cache()
    monkeypatch.setenv("ORCHARD_APPTAINER", str(apptainers.PROGRAM))
    return apptainers.PROGRAM


@pytest.fixture
def nobody():
    """A user who is not root, with a home folder."""
    if os.geteuid() or unprivileged.PYTHON.name != "python{}.{}".format(*sys.version_info):
        pytest.skip("needs root, and a system Python of this version")
    with tempfile.TemporaryDirectory() as folder:
        yield unprivileged.User(Path(folder))


@pytest.fixture(scope="session")
def real_model():
    if folder := os.environ.get("ORCHARD_TEST_MODEL"):  # one that model-up.sh has started
        yield dict(word.split("=", 1) for word in Path(folder, "model.env").read_text().split()[1:])
        return
    if not shutil.which("micromamba"):
        pytest.skip("the test model needs micromamba")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    yield from service("model-up.sh", DOWNLOADS / "model", str(port))


@pytest.fixture
def scripted_model():
    with ScriptedModel() as server:
        yield server
        server.shutdown()


@pytest.fixture
def outside_data():
    if not os.environ.get("ORCHARD_TEST_DATA"):
        pytest.skip("ORCHARD_TEST_DATA is not set")
    return Path(os.environ["ORCHARD_TEST_DATA"])


@pytest.fixture(params=["local", pytest.param("docker", marks=pytest.mark.docker)])
def runtime(request):
    if request.param == "docker":
        request.getfixturevalue("engine")
    return request.param
