"""The REST API, as a client of Orchard Env uses it."""

import base64
import contextlib
import hashlib
import json
import os
import random
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.helpers import cli, pids_running, unique_sleep, wait_until
from tests.infra import images
from tests.infra.served import KEY, OTHER_KEY, Served
from tests.sandboxes.conftest import marked

MiB = 2**20
IMAGES = {"local": "host", "docker": images.DEFAULT_IMAGE, "kubernetes": images.DEFAULT_IMAGE}
local_only = pytest.mark.parametrize("service", ["local"], indirect=True)


class Box:
    def __init__(self, service, **fields):
        self.service = service
        body = {"image": IMAGES[service.ok("GET", "/")["runtime"]], "sandbox_id": None, "cpu": None}
        self.id = service.ok("POST", "/sandboxes", body | fields)["sandbox_id"]
        self.path = f"/sandboxes/{self.id}"
        self.info = service.ok("GET", f"{self.path}/wait")

    def ask(self, method, path="", json=None, **options):
        return self.service.ask(method, self.path + path, json, **options)

    def ok(self, method, path="", json=None, **options):
        return self.service.ok(method, self.path + path, json, **options)

    def exec(self, command, **fields):
        job = self.ok("POST", "/exec", {"command": command, "wait": True, "env": None} | fields)
        return job["stdout"], job["stderr"], job["exit_code"]

    def upload(self, path, data):
        return self.ask("POST", "/files", {"path": path, "content": base64.b64encode(data).decode()})

    def download(self, path):
        return self.ask("GET", "/files", fields={"path": path})

    def close(self):
        self.ask("DELETE")


@pytest.fixture(params=marked(IMAGES))
def service(request, prepare):
    return prepare(f"service-{request.param}")


@pytest.fixture
def box(service, closing):
    return closing(Box(service))


def test_a_sandboxs_life(service):
    name = f"run-1_a.{secrets.token_hex(4)}"
    box = Box(service, sandbox_id=name, memory="512Mi", cpu="500m")
    wanted = {"sandbox_id": name, "ready": True, "status": "ready", "memory": "512Mi", "cpu": "0.5"}
    assert box.info | wanted | {"block_network": True} == box.info == box.ok("GET")
    assert box.info in service.ok("GET", "/sandboxes")["sandboxes"]
    assert service.ask("POST", "/sandboxes", {"image": box.info["image"], "sandbox_id": name}).status == 409
    assert box.ok("POST", "/heartbeat") == {"status": "ok", "sandbox_id": name}
    resources = service.ok("GET", "/resources")
    assert (
        resources["total_capacity"]["cpu"] >= 1 and resources["total_requested"]["memory_bytes"] >= 512 * MiB
    )

    job = box.ok("POST", "/exec", {"command": f"touch old; sleep {(word := unique_sleep())}"})
    wait_until(lambda: pids_running(word))
    assert box.ok("DELETE") == {"status": "deleted", "sandbox_id": name}
    assert not pids_running(word)
    for method, path in (("GET", ""), ("DELETE", ""), ("POST", "/heartbeat"), ("GET", "/files?path=a")):
        assert box.ask(method, path).status == 404
    assert service.ask("GET", f"/jobs/{job['job_id']}").status == 404
    with contextlib.closing(Box(service, sandbox_id=name)) as again:
        assert again.exec("ls") == ("", "", 0)


def test_exec(box):
    assert box.exec("echo out; echo a >&2; printf b >/dev/stderr; exit 3") == ("out\n", "a\nb", 3)
    box.exec("cd /tmp; export A=1")
    box.ok("POST", "/run", {"command": "cd /usr; export A=2"})
    assert box.exec("echo $PWD $A") == ("/workspace\n", "", 0)
    assert box.ok("POST", "/run", {"command": "echo $PWD $A"})["output"] == "/usr 2\n"
    assert box.exec(["printf", "%s|", "a b", "$(touch x)", "'"]) == ("a b|$(touch x)|'|", "", 0)
    assert box.exec('echo "$A" $PWD', env={"A": "'$(x)\n"}, cwd="/tmp") == ("'$(x)\n /tmp\n", "", 0)
    for name in ("odd.name", "UID"):
        assert f"{name}=7\n" in box.exec("env", env={name: "7"})[0]
    assert box.exec(["echo a; echo b"])[0] == "a\nb\n"
    assert box.exec("kill -9 $$")[2] == 137
    stdout, stderr, code = box.exec("touch ran", cwd="/absent")
    assert (stdout, "/absent" in stderr, code, box.exec("ls")[0]) == ("", True, 1, "")
    box.exec("echo 'case $- in *i*) ;; *) return;; esac; export FROM=bashrc' >~/.bashrc")
    assert box.exec("echo $FROM; echo Traceback >&2", login_shell=True) == ("bashrc\n", "Traceback\n", 0)
    assert box.exec("sleep 100 & echo not held up") == ("not held up\n", "", 0)


def test_what_a_job_prints_after_its_end_is_not_the_next_ones(box):
    word = unique_sleep()
    assert box.exec(f"(sleep {word}; echo late; echo late >&2; sleep {word}0) &") == ("", "", 0)
    wait_until(lambda: pids_running(word))
    os.kill(pids_running(word)[0], 9)
    wait_until(lambda: pids_running(f"{word}0"))
    assert box.exec("echo next") == ("next\n", "", 0)


def test_a_timeout_and_a_flood(box):
    job = box.ok(
        "POST", "/exec", {"command": "echo a; echo b >&2; sleep 100", "timeout_seconds": 1, "wait": True}
    )
    wanted = {
        "status": "failed",
        "exit_code": 124,
        "stdout": "a\n",
        "stderr": "b\n",
        "error": "Command timed out",
    }
    assert job | wanted == job
    stdout, _, code = box.exec("echo first; head -c 20000000 /dev/zero; echo last")
    assert (stdout[:6], stdout[-5:], code) == ("first\n", "last\n", 0)
    assert "bytes cut" in stdout and len(stdout) < 8 * MiB + 100


def test_jobs_take_turns(service, box):
    word = unique_sleep()
    first, second = (
        box.ok("POST", "/exec", {"command": text})["job_id"] for text in (f"sleep {word}", "echo 2")
    )
    wait_until(lambda: pids_running(word))
    assert service.ok("GET", f"/jobs/{first}/wait?timeout=0.2")["status"] == "running"
    assert service.ok("GET", f"/jobs/{second}")["status"] == "queued"
    os.kill(pids_running(word)[0], 9)
    job = service.ok("GET", f"/jobs/{second}/wait")
    assert (job["status"], job["stdout"], job["command"], job["sandbox_id"]) == (
        "succeeded",
        "2\n",
        "echo 2",
        box.id,
    )
    assert job["created_at"] <= service.ok("GET", f"/jobs/{first}")["completed_at"] <= job["started_at"]
    for unknown in ("nothing", f"{box.id}.0123"):
        assert service.ask("GET", f"/jobs/{unknown}").status == 404


def test_a_retry_never_runs_twice(service, box):
    def send(path, body, key, **headers):
        return box.ask("POST", path, body, headers={"Idempotency-Key": key, **headers})

    body = {"command": "echo x >>log; sleep 1.5; cat log", "wait": True}
    assert send("/exec", body, "one", Prefer="wait=1").status == 202
    with ThreadPoolExecutor(4) as pool:
        jobs = [response.json() for response in pool.map(lambda _: send("/exec", body, "one"), range(4))]
    assert jobs == [jobs[0]] * 4 and jobs[0]["stdout"] == "x\n"
    assert send("/exec", {"command": "echo y >>log"}, "one").status == 422
    for number in range(2):  # these push the first result out
        send("/exec", {"command": "head -c 5000000 /dev/zero", "wait": True}, f"flood {number}")
    assert send("/exec", body, "one").status == 410
    assert box.exec("cat log")[0] == "x\n"

    key = secrets.token_hex(4)
    children = {send("/fork", None, key).json()["sandbox_id"] for _ in range(2)}
    headers = {"Idempotency-Key": f"make {key}"}
    made = {
        service.ok("POST", "/sandboxes", {"image": box.info["image"]}, headers=headers)["sandbox_id"]
        for _ in "12"
    }
    assert len(children) == len(made) == 1
    for name in children | made:
        service.ok("DELETE", f"/sandboxes/{name}")


def test_files_and_patches(box):
    data = random.Random(0).randbytes(9 * MiB)
    assert box.upload("a b/c\n'.bin", data).json() == {
        "success": True,
        "path": "a b/c\n'.bin",
        "size": len(data),
    }
    assert base64.b64decode(box.download("/workspace/a b/c\n'.bin").json()["content"]) == data
    box.upload("text", b"EOF\nold\n")
    patch = "--- a/text\n+++ b/text\n@@ -1,2 +1,2 @@\n EOF\n-old\n+$(new) 'x'"
    assert box.ok("POST", "/apply_patch", {"patch": patch})["success"]
    again = box.ok("POST", "/apply_patch", {"patch": patch})
    assert (again["success"], again["exit_code"], "does not apply" in again["stderr"]) == (False, 1, True)
    assert box.exec("cat text /tmp/.orchard-*")[0] == "EOF\n$(new) 'x'\n"
    assert [box.download(path).status for path in ("absent", "a b")] == [404, 400]
    box.exec("head -c 51000000 /dev/zero >huge")
    assert box.download("huge").status == 413


def test_listing(service, closing):
    image = {"local": "host"}.get(service.ok("GET", "/")["runtime"], images.BUSYBOX)
    box = closing(Box(service, image=image))
    box.exec("mkdir d; echo 123 >'f \n*'; touch -t 202001020304.05 f*; ln -s d link; ln -s no .broken")
    files = box.ok("GET", "/files/list")["files"]
    kinds = [(".broken", "file"), ("d", "directory"), ("f \n*", "file"), ("link", "directory")]
    assert [(file["name"], file["type"]) for file in files] == kinds
    assert (files[2]["size"], files[2]["modified"]) == (4, "2020-01-02T03:04:05")
    assert box.ok("GET", "/files/list?path=/workspace/link") == {"path": "/workspace/link", "files": []}
    assert [box.ask("GET", f"/files/list?path={path}").status for path in ("absent", "/bin/sh")] == [404, 400]


def test_file_routes_cannot_leave_the_sandbox(box, tmp_path):
    (tmp_path / "secret").write_text("the host's")
    box.exec(f"ln -s {tmp_path} link; ln -s / root")
    for folder in (f"../../../..{tmp_path}", "link", f"root/..{tmp_path}", f"/proc/1/root{tmp_path}"):
        assert box.download(f"{folder}/secret").status == 404
        assert box.ask("GET", "/content", fields={"path": f"{folder}/secret"}).status == 404
        assert "secret" not in box.ask("GET", "/files/list", fields={"path": folder}).data.decode()
        box.upload(f"{folder}/planted", b"x")
    assert [path.name for path in tmp_path.iterdir()] == ["secret"]


def test_a_key_sees_only_its_own_sandboxes(service, box):
    job = box.ok("POST", "/exec", {"command": "echo mine >file", "wait": True})
    body = {"command": "true", "patch": "", "path": "file", "content": ""}
    for path, operations in service.ok("GET", "/openapi.json")["paths"].items():
        url = path.format(sandbox_id=box.id, job_id=job["job_id"], digest="0" * 64) + "?path=file"
        for method in map(str.upper, operations if path not in ("/", "/health") else ()):
            assert [service.ask(method, url, body, key=key).status for key in (None, "wrong")] == [401, 403]
            if "_id}" in path:
                assert service.ask(method, url, body, key=OTHER_KEY).status == 404, (method, path)
    assert service.ok("GET", "/sandboxes", key=OTHER_KEY) == {"sandboxes": []}
    assert service.ok("GET", "/resources", key=OTHER_KEY)["sandbox_pods"] == []
    assert box.exec("cat file")[0] == "mine\n"


def test_an_image_that_cannot_be_had_is_named(service):
    response = service.ask("POST", "/sandboxes", {"image": "localhost/absent:1"})
    if service.ok("GET", "/")["runtime"] == "local":
        assert (response.status, "`host`" in response.json()["detail"]) == (400, True)
        return
    path = f"/sandboxes/{response.json()['sandbox_id']}"
    info = service.ok("GET", f"{path}/wait")
    assert (info["ready"], info["status"], info["error"]["code"]) == (False, "failed", "image_unavailable")
    assert "localhost/absent:1" in info["status_message"]
    assert service.ask("POST", f"{path}/exec", {"command": "true"}).status == 410
    service.ok("DELETE", path)


@pytest.mark.parametrize("runtime", marked(["local", "kubernetes"]))
def test_idle_sandboxes_expire_and_overload_is_refused(runtime, closing, request):
    if runtime == "kubernetes":
        cluster = request.getfixturevalue("cluster")
        wait_until(lambda: not cluster.get("pods", "-n", cluster.namespace)["items"])
    service = closing(Served(runtime, "--max-sandboxes", 3))
    seconds = 2 if runtime == "local" else 6
    working = Box(service, idle_seconds=seconds)
    working.ok("POST", "/exec", {"command": "sleep 100"})
    with ThreadPoolExecutor() as pool:
        idle, beating = pool.map(lambda _: Box(service, idle_seconds=seconds), range(2))
    refused = service.ask("POST", "/sandboxes", {"image": IMAGES[runtime]})
    assert (refused.status, refused.headers["Retry-After"]) == (503, "2")
    statuses = [working.ask("POST", "/exec", {"command": "true"}).status for _ in range(65)]
    assert statuses == [200] * 64 + [503]
    wait_until(lambda: beating.ok("POST", "/heartbeat") and idle.ask("GET").status == 404)
    assert beating.exec("echo alive")[0] == "alive\n" and working.ok("DELETE") and beating.ok("DELETE")


@local_only
@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("/exec", {"command": "a\0b"}, "NUL"),
        ("/exec", {"command": "\ud800"}, "command"),
        ("/exec", {"command": []}, "command"),
        ("/exec", {"command": "true", "env": {"A=B": "1"}}, "env"),
        ("/exec", {"command": "true", "timeout_seconds": float("nan")}, "timeout_seconds"),
        ("/exec", [], "body"),
        ("/files", {"path": "a", "content": "*"}, "base64"),
        ("/files", {"path": "", "content": ""}, "path"),
        ("/apply_patch", {"patch": "\ud800"}, "surrogate"),
        (None, {"memory": "lots"}, "16Gi"),
        (None, {"memory": "1k"}, "16Mi"),
        (None, {"sandbox_id": "../a"}, "sandbox_id"),
        (None, {"workdir": "/a/../../b"}, "absolute path"),
        (None, {"writable": ["relative"]}, "absolute path"),
        (None, {"python": "../../bin/sh"}, "python"),
        (None, {"archives": {"/a": "../../etc"}}, "archives"),
        (None, {"archives": {"/a": "0" * 64}}, "not been uploaded"),
    ],
)
def test_bad_input_is_named(service, box, path, body, words):
    url, body = (box.path + path, body) if path else ("/sandboxes", {"image": "host"} | body)
    response = service.ask("POST", url, body=json.dumps(body), headers={"Content-Type": "application/json"})
    assert response.status in (400, 422, 424) and words in response.json()["detail"]
    assert box.exec("echo alive")[0] == "alive\n"


@local_only
def test_a_sandbox_that_never_started_is_gone_and_no_error_of_the_services(service, closing):
    digest = hashlib.sha256(b"no tar file").hexdigest()
    service.ok("PUT", f"/archives/{digest}", body=b"no tar file")
    for fields in ({"archives": {"/a": digest}}, {"workdir": "/etc/passwd"}):
        response = closing(Box(service, **fields)).ask("POST", "/exec", {"command": "true"})
        assert (response.status, response.json()["error"]["kind"]) == (410, "fault")


@local_only
def test_bodies_are_capped_and_never_read_without_a_key(service, box):
    for key, status in ((KEY, b"413"), ("wrong", b"403")):
        with socket.create_connection(("127.0.0.1", service.port), timeout=30) as connection:
            head = (
                f"POST {box.path}/files HTTP/1.1\r\nHost: a\r\nX-API-Key: {key}\r\nContent-Length: {65 * MiB}"
            )
            connection.sendall(f"{head}\r\n\r\n".encode())
            assert connection.recv(100).split()[1] == status
    assert box.ask("PUT", "/content?path=a", body=(bytes(MiB) for _ in range(65))).status == 413
    assert box.download("a").status == 404
    assert service.ask("PUT", f"/archives/{'0' * 64}", body=b"other").status == 422


@local_only
def test_the_host_image_is_read_only(box):
    stdout, stderr, code = box.exec("ls /usr/bin/env; touch /usr/bin/planted")
    assert (stdout, "Read-only" in stderr, code) == ("/usr/bin/env\n", True, 1)


def test_a_service_makes_its_key_listens_on_loopback_and_cleans_up():
    with contextlib.closing(Served("auto", variables={"ORCHARD_API_KEY": ""})) as service:
        key = service.said.partition("ORCHARD_API_KEY=")[2].split()[0]
        assert len(key) >= 32 and service.ask("GET", "/sandboxes").status == 403
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", service.port))
        health = service.ask("GET", "/health", key=None, headers={"X-Request-ID": "mine"})
        assert (health.json(), health.headers["X-Request-ID"]) == ({"status": "healthy"}, "mine")
        assert b"/openapi.json" in service.ask("GET", "/docs", key=None).data

        name = service.ok("POST", "/sandboxes", {"image": "host"}, key=key)["sandbox_id"]
        service.ok(
            "POST", f"/sandboxes/{name}/exec", {"command": f"sleep {(word := unique_sleep())}"}, key=key
        )
        text = service.ask(
            "GET", "/metrics", key=None, headers={"Authorization": f"Bearer {key}"}
        ).data.decode()
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        counts = {(s.name, s.labels.get("route"), s.labels.get("status")): s.value for s in samples}
        assert counts["orchard_sandboxes", None, None] == 1
        assert counts["orchard_request_seconds_count", "/sandboxes/{sandbox_id}/exec", "200"] == 1
        wait_until(lambda: pids_running(word))

        taken = cli("serve", "--port", service.port)
        assert taken.returncode == 2 and f"port {service.port}" in taken.stderr
    assert not pids_running(word)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runtime", "words"),
    [
        ("docker", "No Docker engine"),
        ("kubernetes", "Set KUBECONFIG"),
        ("http://127.0.0.1:1", "another"),
        ("k", "must be"),
    ],
)
def test_a_service_that_cannot_work_says_so_at_once(runtime, words):
    result = cli("serve", "--runtime", runtime, "--port", 0, timeout=120)
    assert result.returncode and words in result.stderr and "Traceback" not in result.stderr


@pytest.mark.kubernetes
def test_replicas_share_their_sandboxes(cluster, prepare, closing):
    first, second = closing(Served("kubernetes")), prepare("service-kubernetes")
    box = Box(first)
    box.ok("POST", "/run", {"command": "cd /tmp; export A=1"})
    request = {"command": "echo x >>log; sleep 2; cat log"}
    job = box.ok("POST", "/exec", request, headers={"Idempotency-Key": "once"})
    first.kill()

    box.service = second
    closing(box)
    assert box.ok("POST", "/exec", request, headers={"Idempotency-Key": "once"})["job_id"] == job["job_id"]
    assert second.ok("GET", f"/jobs/{job['job_id']}/wait")["stdout"] == "x\n"
    assert box.ok("POST", "/run", {"command": "echo $PWD $A; cat /workspace/log"})["output"] == "/tmp 1\nx\n"
    assert box.info in second.ok("GET", "/sandboxes")["sandboxes"]
