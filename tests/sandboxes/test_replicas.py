"""Services that stop, and that share their pods with other replicas, releases and machines."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import orchard_gym as og
from orchard_gym.core import storage
from orchard_gym.sandboxes import SandboxSpec
from orchard_gym.sandboxes.copying import copy_files
from orchard_gym.sandboxes.kubernetes.cluster import connect
from orchard_gym.sandboxes.kubernetes.manifest import Order, pod_manifest
from orchard_gym.sandboxes.kubernetes.pod import Pod
from orchard_gym.sandboxes.kubernetes.sandbox import KubernetesSandbox
from orchard_gym.sandboxes.requests import Request
from orchard_gym.sandboxes.runtimes import load_backend
from orchard_gym.sandboxes.service import pod_fleet
from orchard_gym.sandboxes.service.guard import owner_of
from tests.helpers import pids_running, unique_sleep, wait_until
from tests.infra import images
from tests.infra.served import KEY, Served
from tests.sandboxes.test_service import Box

pytestmark = pytest.mark.kubernetes
MiB = 2**20
ORDER = "orchard-gym/order"

TAKE_EVERY_SLOT = """
import os, sys, threading, time
threading.stack_size(65536)
while True:
    try:
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    except RuntimeError:
        with open("/proc/self/comm", "w") as name:
            name.write("full")
        time.sleep(0.01)
"""


@pytest.fixture
def replicas(prepare, closing):
    return prepare("service-kubernetes"), closing(Served("kubernetes"))


@pytest.fixture
def pod(cluster, closing):
    return lambda image=images.BASH: closing(KubernetesSandbox(SandboxSpec(image=image)))


def test_a_sandbox_that_holds_every_process_slot_is_still_reached(replicas, closing):
    first, second = replicas
    box, word = closing(Box(first)), unique_sleep()
    job = box.ok("POST", "/exec", {"command": ["python3", "-c", TAKE_EVERY_SLOT, word]})

    def is_full(process):
        with contextlib.suppress(OSError):
            has_word = word.encode() in (process / "cmdline").read_bytes()
            return has_word and (process / "comm").read_text() == "full\n"

    wait_until(lambda: any(map(is_full, Path("/proc").glob("[0-9]*"))))
    assert second.ok("GET", f"/jobs/{job['job_id']}")["status"] == "running"


def test_a_new_sandbox_is_not_blamed_for_the_last_one_of_its_name(replicas, closing):
    first, second = replicas
    box = Box(first)
    wreck = {"command": 'echo ": $__og_key; exit 0" >/.orchard/in; sleep 100'}
    assert second.ask("POST", f"{box.path}/run", wreck).json()["error"]["kind"] == "wrecked"
    box.close()
    closing(Box(first, sandbox_id=box.id))
    assert second.ok("POST", f"{box.path}/run", {"command": "echo new"})["output"] == "new\n"


def test_a_service_that_is_told_to_stop_loses_no_request(cluster, closing, monkeypatch):
    monkeypatch.setenv("ORCHARD_API_KEY", KEY)
    service, word = closing(Served("kubernetes")), unique_sleep()
    sandbox = closing(load_backend(service.url)(SandboxSpec(image=images.BASH)))
    path = f"/sandboxes/{sandbox.sandbox_id}"
    with ThreadPoolExecutor() as pool:
        body = {"command": f"sleep {word}; echo ran >>log", "wait": True}
        waiting = pool.submit(service.ask, "POST", f"{path}/exec", body)
        wait_until(lambda: pids_running(word))
        reading = pool.submit(sandbox.read, "log")
        service.close()
        assert (waiting.result().status, waiting.result().headers["Retry-After"]) == (503, "2")
        os.kill(pids_running(word)[0], signal.SIGKILL)
        service.start()
        assert reading.result() == b"ran\n"


def test_a_fork_that_was_refused_succeeds_once_there_is_room(cluster, closing):
    wait_until(lambda: not cluster.get("pods", "-n", cluster.namespace)["items"])
    service = closing(Served("kubernetes", "--max-sandboxes", 2))
    with ThreadPoolExecutor() as pool:
        parent, other = pool.map(lambda _: closing(Box(service, image=images.BUSYBOX)), range(2))
    headers = {"Idempotency-Key": "same"}
    assert parent.ask("POST", "/fork", headers=headers).status == 503
    other.close()
    service.ok("DELETE", f"/sandboxes/{parent.ok('POST', '/fork', headers=headers)['sandbox_id']}")


def test_waiting_uploads_cannot_take_the_agents_memory(prepare, closing):
    box, word = closing(Box(prepare("service-kubernetes"), image=images.BASH)), unique_sleep()
    box.ok("POST", "/exec", {"command": f"sleep {word}"})

    def upload(number):
        headers = {"Idempotency-Key": str(number), "Prefer": "wait=1"}
        return box.ask("PUT", f"/content?path={number}", body=bytes(8 * MiB), headers=headers).status

    numbers = itertools.count()
    wait_until(lambda: upload(next(numbers)) == 503)
    assert next(numbers) < 16
    os.kill(pids_running(word)[0], signal.SIGKILL)
    wait_until(lambda: upload(0) == 200)


def test_polls_for_one_request_share_one_answer(pod):
    link = pod()._link
    request = Request("run", {"command": "sleep 1; echo done", "timeout": 60, "max_output": 100}, id="one")
    given_up, first, second = (link.submit(request) for _ in range(3))
    given_up.cancel()
    assert first.result().data == b"done\n" and first.result() is second.result()


def test_a_replica_that_copies_late_spoils_no_fork(pod):
    parent, child = pod(), pod()
    child.run("mkdir was-folder; touch was-file; ln -s /etc was-link")
    parent.run("mkdir was-file was-link; echo 1 >was-folder; echo 2 >was-file/a; echo 3 >was-link/a")
    source = Pod(parent._link)

    class Overtaken(Pod):
        """Another replica does the whole copy once this one has looked, and this one ends after removing."""

        has_waited = False

        def execute(self, script, *, timeout):
            if "xargs" in script and not self.has_waited:
                self.has_waited = True
                copy_files(source, Pod(child._link), since=2**40)
            if " tar " in script or "\ntar " in script:
                raise InterruptedError
            return super().execute(script, timeout=timeout)

    with pytest.raises(og.ForkError):
        copy_files(source, Overtaken(child._link), since=2**40)
    assert child.run("cat was-folder was-file/a was-link/a").output == "1\n2\n3\n"


def test_a_fork_holds_no_whole_file_in_memory(pod, closing):
    parent = pod(images.BUSYBOX)
    parent.run(f"truncate -s {120 * MiB} large; echo end >>large")
    tracemalloc.start()
    try:
        child = closing(parent.fork())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert child.run("wc -c <large; tail -c 4 large").output == f"{120 * MiB + 4}\nend\n"
    assert peak < 80 * MiB


@pytest.fixture
def plant(cluster):
    """Makes a pod that gets no node, as some other program or release would."""
    client, names = connect(), []

    def plant(sandbox_id, change, owner=None):
        names.append(name := pod_fleet._name(owner_of(KEY), sandbox_id))
        notes = {"sandbox_id": sandbox_id, "token": ""}
        order = Order(spec=SandboxSpec(), cpu=1, idle_seconds=600, is_served=True, notes=notes)
        manifest = pod_manifest(name, owner or owner_of(KEY), order, client.settings)
        manifest["spec"]["nodeSelector"] = {"no": "node"}
        annotations = manifest["metadata"]["annotations"]
        fields = json.loads(annotations[ORDER])
        change(manifest, fields)
        if ORDER in annotations:
            annotations[ORDER] = json.dumps(fields)
        client.create(manifest)
        return name

    yield plant
    for name in names:
        client.delete(name)


def test_pods_of_other_releases_and_programs_break_nothing(plant, closing):
    def foreign(manifest, fields):
        manifest["metadata"]["annotations"].clear()
        del manifest["spec"]["activeDeadlineSeconds"]

    def extended(manifest, fields):
        fields["new"] = fields["spec"]["new"] = fields["spec"]["limits"]["new"] = 1

    plant("foreign", foreign)
    plant("extended", extended)
    plant("later", lambda manifest, fields: fields.update(version=2, spec=[]))
    plant("empty", lambda manifest, fields: fields.clear())
    service = closing(Served("kubernetes"))
    assert [each["sandbox_id"] for each in service.ok("GET", "/sandboxes")["sandboxes"]] == ["extended"]
    assert len(service.ok("GET", "/resources")["sandbox_pods"]) == 1
    refused = service.ask("POST", "/sandboxes/later/run", {"command": "true"})
    assert refused.status == 503 and "Another release" in refused.json()["detail"]
    service.ok("DELETE", "/sandboxes/later")


def test_a_name_that_comes_free_while_it_is_asked_for_is_taken(plant, monkeypatch):
    client, manifests = connect(), []
    name = plant("again", lambda manifest, fields: manifests.append(manifest))
    get, earlier = client.get, client.get(name)

    def get_once_gone(name):
        client.delete(name)
        wait_until(lambda: not get(name))

    monkeypatch.setattr(client, "get", get_once_gone)
    assert client.create(manifests[0])["metadata"]["uid"] != earlier["metadata"]["uid"]


def test_a_sweep_takes_only_what_nobody_waits_for(plant):
    with subprocess.Popen(["true"]) as ended:
        owner = f"{storage.owner().rpartition('-')[0]}-{ended.pid}"

    def elsewhere(manifest, fields):
        manifest["metadata"]["annotations"]["orchard-gym/boot"] = "a machine of the same name"

    kept = {plant("elsewhere", elsewhere, owner), plant("starting", lambda *_: None)}
    gone = {
        plant("here", lambda *_: None, owner),
        plant("given-up", lambda manifest, fields: fields.update(start_seconds=0, idle_seconds=0)),
    }
    names = [{each["metadata"]["name"] for each in pods} for pods in connect().sweep()]
    assert kept <= names[0] and not gone & names[0]
