"""deploy/ applied to the test cluster, in namespaces of its own."""

import contextlib
import json
import os
import re
import secrets
import subprocess
from pathlib import Path

import urllib3

from tests.helpers import ROOT, wait_until
from tests.infra import deploy_readme
from tests.infra.cluster import API_SERVER
from tests.infra.forwarder import Forwarder

SERVICE, SANDBOXES = "orchard-gym-service", "orchard-gym-sandboxes"


class Replica:
    """Reached at its pod's address, since the cluster routes no Services."""

    def __init__(self, pod, netns, key):
        self.key = key
        self.name = pod["metadata"]["name"]
        self.forwarder = Forwarder((pod["status"]["podIP"], 8000), netns)
        self.url = f"http://127.0.0.1:{self.forwarder.port}"

    def ask(self, method, path, json=None, *, key=None):
        headers = {"X-API-Key": key or self.key}
        return urllib3.request(
            method, self.url + path, json=json, headers=headers, retries=False, timeout=120
        )

    def ok(self, method, path, json=None):
        response = self.ask(method, path, json)
        assert response.status == 200, response.data
        return response.json()


class Deployment:
    def __init__(self, cluster):
        self.cluster = cluster
        mark = secrets.token_hex(4)
        self.service, self.sandboxes = f"test-service-{mark}", f"test-sandboxes-{mark}"
        self.key = None
        self._held = contextlib.ExitStack()

    def apply(self, image, work):
        """As the README says, in a `deploy` folder that lays this cluster's needs over the real one."""
        (base := work / "deploy" / "base").mkdir(parents=True)
        for file in (ROOT / "deploy").glob("*.yaml"):
            (base / file.name).write_text(self._renamed(file.read_text()))
        (base.parent / "kustomization.yaml").write_text(json.dumps(self._overlay(image)))
        self._held.callback(
            self.cluster.kubectl,
            "delete",
            "namespace",
            self.service,
            self.sandboxes,
            "--wait=false",
            check=False,
        )
        code = self._renamed(deploy_readme.START) + "printenv ORCHARD_API_KEY"
        done = deploy_readme.run(code, work, self._variables())
        assert "Warning" not in done.stderr, done.stderr
        self.key = done.stdout.splitlines()[-1]

    @contextlib.contextmanager
    def forwarded(self):
        """The address that the README's `port-forward` gives, on a free port."""
        code = self._renamed(deploy_readme.FORWARD).replace(" 8000", " :8000")
        command = [*deploy_readme.SHELL, f"exec {code}"]
        with subprocess.Popen(command, env=self._variables(), stdout=subprocess.PIPE, text=True) as process:
            try:
                yield "http://" + re.search(r"127\.0\.0\.1:\d+", process.stdout.readline())[0]
            finally:
                process.terminate()

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl("-n", self.service, *arguments, **options)

    def replicas(self):
        """Both, once they are ready."""
        self.kubectl("rollout", "status", "deployment/orchard-gym", "--timeout=180s")
        wait_until(lambda: len(self._ready_pods()) == 2, 180)
        replicas = [Replica(pod, self.cluster.netns, self.key) for pod in self._ready_pods()]
        for replica in replicas:
            self._held.callback(replica.forwarder.close)
        return replicas

    def close(self):
        self._held.close()

    def _renamed(self, text):
        return text.replace(SERVICE, self.service).replace(SANDBOXES, self.sandboxes)

    def _variables(self):
        return os.environ | {
            "PATH": f"{Path(self.cluster.own['KUBECTL']).parent}:{os.environ['PATH']}",
            "KUBECONFIG": str(self.cluster.kubeconfig),
            "KUBECACHEDIR": str(self.cluster.kubeconfig.parent),
        }

    def _ready_pods(self):
        return [
            pod
            for pod in self.cluster.get("pods", "-n", self.service)["items"]
            if "deletionTimestamp" not in pod["metadata"]
            and any(container["ready"] for container in pod["status"].get("containerStatuses", ()))
        ]

    def _overlay(self, image):
        """What this cluster needs: its own images, and the API server's real address."""
        variables = {
            name: value
            for name, value in self.cluster.variables.items()
            if name not in ("KUBECONFIG", "ORCHARD_K8S_NAMESPACE")
        } | {"KUBERNETES_SERVICE_HOST": API_SERVER[0], "KUBERNETES_SERVICE_PORT": str(API_SERVER[1])}
        path = "/spec/template/spec/containers/0/env/-"
        patch = [{"op": "add", "path": path, "value": {"name": n, "value": v}} for n, v in variables.items()]
        return {
            "resources": ["base"],
            "images": [{"name": "orchard-gym", "newName": image}],
            "patches": [{"target": {"kind": "Deployment"}, "patch": json.dumps(patch)}],
        }
