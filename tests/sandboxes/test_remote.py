"""`runtime="http://…"`, when things go wrong on the way. The backend suite runs on it too."""

import contextlib
import http.server
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.sandboxes import Limits, SandboxSpec
from orchard_gym.sandboxes.runtimes import load_backend
from tests.helpers import pids_running, unique_sleep, wait_until
from tests.infra.forwarder import Forwarder
from tests.infra.served import KEY, Served


@pytest.fixture
def service(prepare):
    return prepare("service-local")


@pytest.fixture
def wire(service, closing):
    forwarder = closing(Forwarder(("127.0.0.1", service.port)))
    forwarder.url = f"http://127.0.0.1:{forwarder.port}"
    return forwarder


@pytest.fixture
def start(closing, monkeypatch):
    monkeypatch.setenv("ORCHARD_API_KEY", KEY)
    return lambda url, **spec: closing(load_backend(url)(SandboxSpec(**spec)))


def test_a_lost_response_repeats_nothing(service, wire, start):
    before = len(service.ok("GET", "/sandboxes")["sandboxes"])
    wire.cut_at = b'"sandbox_id"'
    sandbox = start(wire.url)
    wire.cut_at = b"marker"
    assert sandbox.run("echo marker >>log; cat log").output == "marker\n"
    assert wire.cut_at is None
    wire.cut_at = f'"size":{2**20}'.encode()  # the second part, which is appended
    sandbox.write("large", bytes(9 * 2**20))
    assert (sandbox.run("wc -c <large").output, wire.cut_at) == (f"{9 * 2**20}\n", None)
    wire.cut_at = b'"sandbox_id"'
    with contextlib.closing(sandbox.fork()):
        assert len(service.ok("GET", "/sandboxes")["sandboxes"]) == before + 2


@pytest.mark.parametrize("trouble", ["is_stalled", "is_refusing"])
def test_a_dropped_connection_times_out(wire, start, monkeypatch, trouble):
    monkeypatch.setenv("ORCHARD_SERVICE_PATIENCE", "0.5")
    sandbox = start(wire.url)
    setattr(wire, trouble, True)
    wire.cut()
    with pytest.raises(og.Fault, match="does not answer") as raised:
        sandbox.run("true", timeout=10**6)
    assert raised.value.code == "sandbox_lost"
    setattr(wire, trouble, False)


def test_a_restarted_local_service_has_lost_its_sandboxes(closing, start):
    service = closing(Served("local"))
    sandbox = start(service.url)
    service.kill()
    service.start()
    for use in (lambda: sandbox.run("true"), lambda: sandbox.read("file"), sandbox.fork):
        with pytest.raises(og.Fault, match="no sandbox") as raised:
            use()
        assert raised.value.code == "sandbox_lost"


def test_heartbeats_keep_a_sandbox_only_while_its_owner_lives(closing, start):
    service, word = closing(Served("local", "--idle-seconds", 3)), unique_sleep()
    kept = start(service.url)
    owner = f"""
import os
from orchard_gym.sandboxes import SandboxSpec, runtimes
sandbox = runtimes.load_backend({service.url!r})(SandboxSpec())
sandbox.run("sleep {word} &")
os._exit(0)"""
    subprocess.run([sys.executable, "-c", owner], check=True)
    wait_until(lambda: pids_running(word))
    wait_until(lambda: not pids_running(word))
    assert kept.run("echo alive").output == "alive\n"


def test_a_full_service_is_waited_for(closing, start, monkeypatch):
    service = closing(Served("local", "--max-sandboxes", 1))
    first = start(service.url)
    with monkeypatch.context() as briefly, pytest.raises(og.Fault, match="limit of 1") as raised:
        briefly.setenv("ORCHARD_SERVICE_PATIENCE", "0.2")
        start(service.url)
    assert raised.value.code == "sandbox_unavailable"
    threading.Timer(0.5, first.close).start()
    assert start(service.url).run("echo second").output == "second\n"


def test_an_archive_is_sent_once(closing, start, archives, tmp_path):
    service = closing(Served("local", variables={"ORCHARD_CACHE": str(tmp_path)}))
    with ThreadPoolExecutor(6) as pool:
        sandboxes = list(pool.map(lambda _: start(service.url, archives=archives), range(6)))
    assert {sandbox.read("/opt/tools/tool.txt") for sandbox in sandboxes} == {b"tool\n"}
    sent = 'orchard_request_seconds_count{method="PUT",route="/archives/{digest}",status="200"} 2.0'
    assert sent in service.ask("GET", "/metrics").data.decode()


def test_what_an_agent_may_ask_for_is_no_fault(service, start):
    sandbox = start(service.url, limits=Limits(disk_bytes=2**20))
    assert sandbox.run("echo '\ud800'", timeout=float("inf")).output == "?\n"
    assert sandbox.run(":" * 5_000_000).exit_code == 126
    with pytest.raises(ValueError, match="NUL"):
        sandbox.run("a\0b")
    for path in ("", "a" * 100_000, "日" * 2000, "\ud800/.."):
        with pytest.raises(OSError):
            sandbox.read(path)
    with pytest.raises(OSError, match="No space"):
        sandbox.write("file", bytes(20 * 2**20))


@pytest.mark.parametrize(("key", "words"), [("", "Set ORCHARD_API_KEY"), ("wrong", "refuses the key")])
def test_a_missing_or_wrong_key_is_named(service, start, monkeypatch, key, words):
    monkeypatch.setenv("ORCHARD_API_KEY", key)
    with pytest.raises(og.Fault, match=words):
        start(service.url)


def test_a_url_with_no_service_is_named(start, monkeypatch):
    monkeypatch.setenv("ORCHARD_SERVICE_PATIENCE", "0.2")
    with socket.socket() as unused, pytest.raises(og.Fault, match="does not answer") as raised:
        unused.bind(("127.0.0.1", 0))
        start(f"http://127.0.0.1:{unused.getsockname()[1]}")
    assert raised.value.code == "sandbox_unavailable"
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as other:
        threading.Thread(target=other.handle_request).start()
        with pytest.raises(og.Fault, match="is no sandbox service"):
            start(f"http://127.0.0.1:{other.server_port}")


@pytest.mark.parametrize(
    "url", ["http://", "ftp://a", "http://a:port", "http://a b", "http://me:secret@a", "http://a?k=secret"]
)
def test_a_bad_url_is_refused_when_the_env_is_made(url):
    with pytest.raises(og.InputError, match="URL") as raised:
        gym.make("Orchard/SWE-v0", runtime=url)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CPU", "lots"),
        ("DEADLINE", "0"),
        ("PULL_POLICY", "never"),
        ("NODE_SELECTOR", "gpu"),
        ("NAMESPCE", "a"),
    ],
)
def test_so_is_a_bad_kubernetes_setting(monkeypatch, name, value):
    monkeypatch.setenv(f"ORCHARD_K8S_{name}", value)
    with pytest.raises(og.InputError, match=f"ORCHARD_K8S_{name}"):
        gym.make("Orchard/SWE-v0", runtime="kubernetes")


def test_swe_scores_as_it_does_locally(service):
    for agent, rate in (("oracle", 1), ("noop", 0)):
        summary = og.evaluate("swe", agent=agent, limit=2, runtime=service.url, concurrency=2)
        assert (summary["success_rate"], summary["faults"]) == (rate, 0)


@pytest.mark.kubernetes
def test_episodes_outlive_the_service_and_only_a_deleted_pods_is_lost(cluster, closing, monkeypatch):
    monkeypatch.setenv("ORCHARD_API_KEY", KEY)
    service = closing(Served("kubernetes"))
    envs = [closing(gym.make("Orchard/SWE-v0", runtime=service.url)) for _ in range(3)]

    def finish(env):
        while True:
            _, reward, terminated, truncated, info = env.step(og.oracle_action(env))
            if terminated or truncated:
                return reward, info.get("fault")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda env: env.reset(seed=0), envs))
        name = service.ok("GET", f"/sandboxes/{envs[0].unwrapped._sandbox.sandbox_id}")["pod_name"]
        cluster.kubectl("delete", "pod", "-n", cluster.namespace, name)
        service.kill()
        results = pool.map(finish, envs)
        service.start()
        assert list(results) == [(0, "sandbox_lost"), (1, None), (1, None)]
