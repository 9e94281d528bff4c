"""The test cluster, made reachable from outside its network namespace, with images and a namespace."""

import io
import json
import secrets
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from orchard_gym.sandboxes.protocol import DEFAULT_IMAGE
from tests.helpers import wait_until
from tests.infra import images
from tests.infra.forwarder import Forwarder

SCRIPT = Path(__file__).with_name("k8s-up.sh")
API_SERVER = ("10.88.0.1", 6443)
POD_PIDS_LIMIT = 200  # as k8s-up.sh sets it
AGENT_IMAGE = "localhost/agent:test"  # Python and busybox
SHELL_ONLY = "localhost/shell:test"  # dash, and no other program
NO_SHELL = "localhost/empty:test"


class Cluster:
    """`variables` point the kubernetes runtime at it."""

    def __init__(self, folder, work):
        self.folder = Path(folder)
        self.own = self.variables_in(folder)
        self.netns = self.own["K8S_NETNS"]
        self.forwarder = Forwarder(API_SERVER, self.netns)
        self.kubeconfig = work / "kubeconfig"
        self.kubeconfig.write_text(self.kubeconfig_for(self.forwarder))
        self._import_images()
        self.namespace = self.new_namespace()
        self.variables = {
            "KUBECONFIG": str(self.kubeconfig),
            "ORCHARD_K8S_NAMESPACE": self.namespace,
            "ORCHARD_K8S_AGENT_IMAGE": AGENT_IMAGE,
            "ORCHARD_K8S_PULL_POLICY": "Never",
            "ORCHARD_K8S_OVERCOMMIT": "200",
        }

    @staticmethod
    def variables_in(folder):
        return dict(word.split("=", 1) for word in Path(folder, "k8s.env").read_text().split()[1:])

    def kubeconfig_for(self, forwarder):
        text = Path(self.own["KUBECONFIG"]).read_text()
        return text.replace("{}:{}".format(*API_SERVER), f"127.0.0.1:{forwarder.port}")

    def kubectl(self, *arguments, input=None, check=True):
        command = [
            self.own["KUBECTL"],
            "--kubeconfig",
            self.kubeconfig,
            "--cache-dir",
            self.kubeconfig.parent,
        ]
        done = subprocess.run([*command, *arguments], input=input, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stderr
        return done.stdout

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "-o", "json"))

    def new_namespace(self):
        name = f"test-{secrets.token_hex(4)}"
        self.kubectl("create", "namespace", name)
        wait_until(lambda: self.get("serviceaccounts", "-n", name)["items"])
        return name

    def import_image(self, root, name):
        subprocess.run(["bash", SCRIPT, "import", self.folder, root, name], check=True)

    def close(self):
        self.kubectl("delete", "namespace", self.namespace, "--wait=false")
        self.forwarder.close()

    def _import_images(self):
        state = self.folder / "k8s-state"
        if (state / "images-imported").exists():
            return
        with tempfile.TemporaryDirectory() as work:
            python, busybox, shell, empty = (
                Path(work, name) for name in ("python", "busybox", "shell", "empty")
            )
            with tarfile.open(fileobj=io.BytesIO(images.python_files())) as archive:
                archive.extractall(python, filter="fully_trusted")
            self.import_image(python, f"docker.io/library/{DEFAULT_IMAGE}")
            shutil.copy(state / "rootfs/bin/busybox", python / "bin")
            self.import_image(python, AGENT_IMAGE)
            shutil.copytree(state / "rootfs", busybox, symlinks=True)
            (busybox / "bin/bash").unlink()
            self.import_image(busybox, images.BUSYBOX)
            for name in ("lib", "lib64"):
                shutil.copytree(python / name, shell / name)
            (shell / "bin").mkdir()
            shutil.copy("/bin/sh", shell / "bin")
            self.import_image(shell, SHELL_ONLY)
            (empty / "etc").mkdir(parents=True)
            self.import_image(empty, NO_SHELL)
        (state / "images-imported").touch()
