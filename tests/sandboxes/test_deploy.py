import contextlib
import json
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3
import yaml

from orchard_gym.sandboxes import SandboxSpec
from orchard_gym.sandboxes.kubernetes.manifest import NETWORK_POLICIES
from orchard_gym.sandboxes.runtimes import load_backend
from tests.conftest import DOWNLOADS, service
from tests.helpers import ROOT, wait_until
from tests.infra import images, service_image
from tests.infra.deployment import SANDBOXES, Deployment
from tests.infra.served import OTHER_KEY

# Run in a replica, with its own token: prints the status of each request.
ASK_THE_CLUSTER = """import json, sys
from kubernetes import client, config
from urllib3 import PoolManager
config.load_incluster_config(own := client.Configuration())
http = PoolManager(ca_certs=own.ssl_ca_cert)
headers = {entry["key"]: entry["value"] for entry in own.auth_settings().values()}
for method, path, body in json.load(sys.stdin):
    print(http.request(method, own.host + path, json=body, headers=headers).status)"""


def test_the_manifests_bring_the_policies_that_the_service_wants():
    found = yaml.safe_load_all((ROOT / "deploy/sandboxes.yaml").read_text())
    assert [each for each in found if each["kind"] == "NetworkPolicy"] == [
        policy | {"metadata": policy["metadata"] | {"namespace": SANDBOXES}} for policy in NETWORK_POLICIES
    ]


@pytest.fixture(scope="module")
def deployment(running_cluster, tmp_path_factory):
    work, registry = tmp_path_factory.mktemp("deploy"), f"localhost/{secrets.token_hex(4)}"
    name = f"{registry}/orchard-gym"
    # An engine of its own: the `engine` fixture's belongs to another worker.
    folder = DOWNLOADS / "builder"
    with ThreadPoolExecutor() as pool, contextlib.closing(service("docker-up.sh", folder)) as engine:
        downloading = pool.submit(service_image.download_wheels, work / "wheels")
        next(engine)
        downloading.result()
        service_image.build(folder, work / "wheels", registry, work / "image.tar")
    with (
        service_image.loaded(running_cluster, work / "image.tar", name),
        contextlib.closing(Deployment(running_cluster)) as deployment,
    ):
        (work / "image.tar").unlink()
        deployment.apply(name, work)
        yield deployment


@pytest.mark.kubernetes
@pytest.mark.index
class TestDeployed:
    def test_it_wants_the_secrets_key_and_copes_without_nodes(self, deployment):
        for replica in deployment.replicas():
            assert replica.ask("GET", "/sandboxes", key=OTHER_KEY).status == 403
            assert replica.ok("GET", "/resources")["nodes"] == []

    def test_the_readmes_port_forward_reaches_it(self, deployment):
        with deployment.forwarded() as url:
            headers = {"X-API-Key": deployment.key}
            assert urllib3.request("GET", f"{url}/sandboxes", headers=headers, timeout=60).status == 200

    def test_the_service_leads_to_both_replicas(self, deployment):
        names = {replica.name for replica in deployment.replicas()}
        (slice_,) = deployment.cluster.get("endpointslices", "-n", deployment.service)["items"]
        assert {endpoint["targetRef"]["name"] for endpoint in slice_["endpoints"]} == names
        assert [port["port"] for port in slice_["ports"]] == [8000]

    def test_a_replica_is_not_root_and_cannot_write(self, deployment):
        script = "grep ^Uid /proc/1/status; touch /tmp/file 2>&1 || :"
        said = deployment.kubectl("exec", deployment.replicas()[0].name, "--", "sh", "-c", script)
        assert said.split()[1] == "65532"
        assert "Read-only file system" in said

    def test_its_account_reaches_only_the_sandboxes(self, deployment):
        first, second = deployment.replicas()
        own, sandboxes = (f"/api/v1/namespaces/{name}" for name in (deployment.service, deployment.sandboxes))
        policies = f"/apis/networking.k8s.io/v1/namespaces/{deployment.sandboxes}/networkpolicies"
        allowed = [("GET", f"{sandboxes}/pods", None), ("GET", f"{policies}/orchard-gym-deny-all", None)]
        refused = [
            ("GET", f"{own}/secrets/orchard-gym", None),
            ("GET", f"{sandboxes}/secrets", None),
            ("GET", f"{own}/pods", None),
            ("POST", f"{own}/pods", {}),
            ("DELETE", f"{own}/pods/{second.name}", None),
            ("GET", f"{own}/pods/{second.name}/exec?command=ls&stdout=true", None),
            ("PUT", f"{sandboxes}/pods/any", {}),
            ("POST", policies, {}),
            ("DELETE", f"{policies}/orchard-gym-deny-all", None),
            ("DELETE", f"{sandboxes}/resourcequotas/orchard-gym", None),
            ("GET", "/api/v1/nodes", None),
            ("GET", "/api/v1/pods", None),
        ]
        command = ["exec", "-i", first.name, "--", "/opt/orchard-gym/bin/python", "-c", ASK_THE_CLUSTER]
        said = deployment.kubectl(*command, input=json.dumps(allowed + refused))
        assert said.split() == ["200"] * len(allowed) + ["403"] * len(refused)

    def test_the_sandboxes_namespace_admits_no_pod_on_the_nodes_network(self, deployment):
        run = ["run", "trial", "-n", deployment.sandboxes, "--image", images.BASH, "--dry-run=server"]
        with pytest.raises(AssertionError, match=r'violates PodSecurity "baseline.*hostNetwork'):
            deployment.cluster.kubectl(*run, "--overrides", '{"spec": {"hostNetwork": true}}')

    def test_a_sandbox_beyond_the_quota_gets_503(self, deployment):
        response = deployment.replicas()[0].ask(
            "POST", "/sandboxes", {"image": images.BASH, "memory": "100Ti"}
        )
        assert (response.status, response.json()["error"]["code"]) == (503, "quota_full")

    def test_it_is_a_runtime(self, deployment, archives, closing, monkeypatch):
        monkeypatch.setenv("ORCHARD_API_KEY", deployment.key)
        spec = SandboxSpec(image=images.BASH, archives=archives)
        sandbox = closing(load_backend(deployment.replicas()[0].url)(spec))
        assert sandbox.run("cat a.txt /opt/tools/tool.txt").output == "a\ntool\n"

    def test_a_sandbox_outlives_the_replica_that_made_it(self, deployment):
        def run(replica, sandbox, command):
            return replica.ok("POST", f"/sandboxes/{sandbox}/run", {"command": command})["output"]

        def pods():
            return deployment.cluster.kubectl("get", "pods", "-n", deployment.sandboxes, "-o", "name")

        first, second = deployment.replicas()
        pod = first.ok("POST", "/sandboxes", {"image": images.BASH, "sandbox_id": "parent"})["pod_name"]
        assert second.ok("GET", "/sandboxes/parent/wait?timeout=90")["ready"]
        run(first, "parent", "echo one >file; export WORD=kept")
        assert run(second, "parent", "cat file; echo $WORD") == "one\nkept\n"

        deployment.kubectl("delete", "pod", first.name)
        second.ok("POST", "/sandboxes/parent/fork", {"sandbox_id": "child"})
        (third,) = (replica for replica in deployment.replicas() if replica.name != second.name)
        assert run(third, "child", "echo two >>file; cat file; echo $WORD") == "one\ntwo\nkept\n"
        assert run(third, "parent", "cat file") == "one\n"

        assert pod in pods()
        for sandbox in ("parent", "child"):
            third.ok("DELETE", f"/sandboxes/{sandbox}")
        assert second.ask("GET", "/sandboxes/parent").status == 404
        wait_until(lambda: pod not in pods(), 60)
