"""deploy/ applied to the test cluster, in namespaces of its own."""

import contextlib
import json
import secrets

import urllib3

from tests.helpers import ROOT, wait_until
from tests.infra.cluster import API_SERVER
from tests.infra.forwarder import Forwarder
from tests.infra.served import KEY

SERVICE, SANDBOXES = "orchard-gym-service", "orchard-gym-sandboxes"


class Replica:
    """Reached at its pod's address, since the cluster routes no Services."""

    def __init__(self, pod, netns):
        self.name = pod["metadata"]["name"]
        self.forwarder = Forwarder((pod["status"]["podIP"], 8000), netns)
        self.url = f"http://127.0.0.1:{self.forwarder.port}"

    def ask(self, method, path, json=None, *, key=KEY):
        headers = {"X-API-Key": key}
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
        self._held = contextlib.ExitStack()

    def apply(self, image, work):
        """The steps of deploy/README.md."""
        (work / "deploy").mkdir()
        for file in (ROOT / "deploy").glob("*.yaml"):
            text = file.read_text().replace(SERVICE, self.service).replace(SANDBOXES, self.sandboxes)
            (work / "deploy" / file.name).write_text(text)
        (work / "kustomization.yaml").write_text(json.dumps(self._overlay(image)))
        self._held.callback(
            self.cluster.kubectl,
            "delete",
            "namespace",
            self.service,
            self.sandboxes,
            "--wait=false",
            check=False,
        )
        self.cluster.kubectl("apply", "-k", work, "--warnings-as-errors")
        self.kubectl(
            "create", "secret", "generic", "orchard-gym", "--from-file=api-key=/dev/stdin", input=KEY
        )

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl("-n", self.service, *arguments, **options)

    def replicas(self):
        """Both, once they are ready."""
        self.kubectl("rollout", "status", "deployment/orchard-gym", "--timeout=180s")
        wait_until(lambda: len(self._ready_pods()) == 2, 180)
        replicas = [Replica(pod, self.cluster.netns) for pod in self._ready_pods()]
        for replica in replicas:
            self._held.callback(replica.forwarder.close)
        return replicas

    def close(self):
        self._held.close()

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
        name, tag = image.split(":")
        return {
            "resources": ["deploy"],
            "images": [{"name": "orchard-gym", "newName": name, "newTag": tag}],
            "patches": [{"target": {"kind": "Deployment"}, "patch": json.dumps(patch)}],
        }
