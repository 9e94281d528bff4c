"""What is special about an Orchard Env. Our own service stands in, with only the routes that both have."""

import json
import re
import threading

import pytest

import orchard_gym as og
from orchard_gym.core import stopping
from orchard_gym.sandboxes import CommandResult, SandboxSpec, remote
from orchard_gym.sandboxes.protocol import SandboxWrecked
from orchard_gym.sandboxes.remote import plain_pod
from orchard_gym.sandboxes.remote.connection import Connection
from orchard_gym.sandboxes.remote.wire import Response
from tests.helpers import pids_running, unique_sleep, wait_until
from tests.infra import images
from tests.infra.forwarder import Forwarder
from tests.infra.served import KEY

pytestmark = pytest.mark.docker

ROUTES = r"/|/sandboxes(/\w+(/(wait|exec|files|heartbeat))?)?|/jobs/[^/]+/wait"


class AsOrchardEnv(Connection):
    """No idempotency key gets through. `replies` answers in the service's place, by pattern."""

    def __init__(self, url, patience):
        self.replies, self.commands = {}, []
        super().__init__(url, KEY, patience)
        self.about = {"service": "sandbox-orchestrator"}

    def _send(self, method, path, body, headers, timeout):
        assert re.fullmatch(ROUTES, path.partition("?")[0])
        if path.endswith("/exec"):
            self.commands.append(json.loads(body))
        for pattern, replies in self.replies.items():
            if re.search(pattern, path) and (reply := replies.pop(0) if replies[1:] else replies[0]):
                return Response(reply[0], json.dumps(reply[1]).encode(), "")
        headers = {
            name: value for name, value in headers.items() if name not in ("Idempotency-Key", "Prefer")
        }
        return super()._send(method, path, body, headers, timeout)


@pytest.fixture
def service(prepare):
    return prepare("service-docker")


@pytest.fixture
def wire(service, closing):
    return closing(Forwarder(("127.0.0.1", service.port)))


@pytest.fixture
def connection(wire, monkeypatch):
    connection = AsOrchardEnv(f"http://127.0.0.1:{wire.port}", 20)
    monkeypatch.setattr(remote, "connect", lambda url: connection)
    return connection


@pytest.fixture
def start(connection, closing):
    return lambda image=images.BASH: closing(remote.start(connection.url, SandboxSpec(image=image)))


def test_a_lost_response_repeats_nothing(service, wire, connection, start):
    before = len(service.ok("GET", "/sandboxes")["sandboxes"])
    wire.cut_at = b'"sandbox_id"'
    sandbox = start()
    assert (wire.cut_at, len(service.ok("GET", "/sandboxes")["sandboxes"])) == (None, before + 1)
    for count, first in enumerate((":", "rm -r /tmp/.orchard-*", ": " + "x" * 200_000), 1):
        wire.cut_at = b'"job_id"'
        result = sandbox.run(f"{first}; echo >>log; export A=$A.; wc -l <log; exit 3")
        assert connection.commands[-1] == connection.commands[-2]
        assert result == CommandResult(output=f"{count}\n", exit_code=3)
    assert sandbox.run("wc -l <log; echo $A").output == "3\n...\n"


def test_a_part_is_appended_once(connection, start):
    sandbox = start()
    forgotten = (404, {"detail": "Job not found"})  # as after a restart
    connection.replies["^/jobs/"] = [None, forgotten, None]
    sandbox.write("large", bytes(8 * 2**20 + 5))
    assert connection.commands[-1] == connection.commands[-2]
    assert sandbox.run("wc -c <large").output == f"{8 * 2**20 + 5}\n"


def test_a_request_that_comes_late_or_meanwhile_does_nothing(service, connection, start):
    sandbox = start()
    sandbox.run("echo once >>log")
    first = connection.commands[-1]
    sandbox.run(":")
    service.ok("POST", f"/sandboxes/{sandbox.sandbox_id}/exec", first | {"wait": True})
    assert sandbox.read("log") == b"once\n"

    # Two replicas of an Orchard Env may run a sandbox's jobs side by side.
    twice = {"__og_number": "99", "__og_command": "sleep 0.3; echo twin >>log"}
    command = (
        f"({first['command']}) >one & ({first['command']}) >two; wait; cmp one two && grep -c status:0 one"
    )
    body = {"command": command, "env": first["env"] | twice, "wait": True}
    assert service.ok("POST", f"/sandboxes/{sandbox.sandbox_id}/exec", body)["stdout"] == "1\n"
    assert sandbox.read("log") == b"once\ntwin\n"


def test_the_services_own_timeout_is_never_reached(connection, start):
    assert start().run("sleep 100", timeout=0.2).timed_out
    assert all(body["timeout_seconds"] > 86_400 for body in connection.commands)


def test_background_jobs_neither_block_nor_die(start):
    sandbox = start()
    job = "(until [ -e go ]; do sleep 0.05; done; seq 100000 && touch printed) &"
    result = sandbox.run(f"{job} seq 100000", max_output=14)
    assert result.output == "1\n2\n3\n4\n[... 588881 bytes cut ...]\n100000\n"
    assert not sandbox.run("touch go; until [ -e printed ]; do sleep 0.05; done", timeout=30).timed_out


def test_killing_by_name_spares_the_sandbox(start):
    sandbox = start()
    assert sandbox.run("grep -ls 'needl[e]' /proc/[0-9]*/cmdline # needle").output == ""
    assert sandbox.run("kill $PPID; sleep 0.1; echo spared") == CommandResult(output="spared\n", exit_code=0)
    assert sandbox.run("killall -KILL bash; sleep 5").exit_code == 137
    assert sandbox.run("echo alive").output == "alive\n"


@pytest.mark.parametrize("trouble", ["is_stalled", "is_refusing"])
def test_a_dropped_connection_times_out(wire, connection, start, trouble):
    sandbox = start()
    connection.patience = 0.3
    setattr(wire, trouble, True)
    wire.cut()
    with pytest.raises(og.Fault, match="does not answer") as raised:
        sandbox.run("true", timeout=10**6)
    assert raised.value.code == "sandbox_lost"
    setattr(wire, trouble, False)


def test_a_stop_is_heeded(start):
    sandbox, stop, word = start(), stopping.Stop(), unique_sleep()
    threading.Thread(target=lambda: (wait_until(lambda: pids_running(word)), stop.set())).start()
    with stopping.heeding(stop), pytest.raises(stopping.Stopped):
        sandbox.run(f"sleep {word}", timeout=10**6)


@pytest.mark.parametrize("command", ["rm /bin/bash", "rm /bin/base64 /bin/wc", "rm /bin/ln"])
def test_what_a_command_breaks_is_no_fault(start, command):
    sandbox = start()
    with pytest.raises(SandboxWrecked):
        sandbox.run(command)
        sandbox.run("true")
    with pytest.raises(SandboxWrecked):
        sandbox.read("file")


def test_a_deleted_sandbox_is_a_fault(service, start):
    sandbox = start()
    service.ok("DELETE", f"/sandboxes/{sandbox.sandbox_id}")
    for use in (lambda: sandbox.run("true"), lambda: sandbox.write("file", bytes(10**6)), sandbox.fork):
        with pytest.raises(og.Fault) as raised:
            use()
        assert raised.value.code == "sandbox_lost"


def test_an_image_without_bash_is_named(start):
    with pytest.raises(og.Fault, match=r"did not start.*bash") as raised:
        start(images.BUSYBOX)
    assert raised.value.code == "sandbox_unavailable"


def pod(status, message=""):
    return 200, {"ready": status == "ready", "status": status, "status_message": message}


@pytest.mark.parametrize(
    ("states", "blamed"),
    [
        ([*[pod("ready")] * 3, (408, {})], SandboxWrecked),  # the agent was killed, which takes time to show
        ([pod("failed", "Error")], SandboxWrecked),  # and so was what keeps the container alive
        ([pod("failed", "OOMKilled")], SandboxWrecked),
        ([pod("failed", "Error"), pod("not_found")], og.Fault),  # deleted
        ([pod("failed", "ContainerStatusUnknown")], og.Fault),
        ([pod("ready")], og.Fault),  # the service cannot reach its node
    ],
)
def test_who_is_blamed_when_the_agent_does_not_answer(connection, start, monkeypatch, states, blamed):
    sandbox = start()
    monkeypatch.setattr(plain_pod, "_DELETION_SECONDS", 1)
    monkeypatch.setattr(plain_pod, "_PROBE_SECONDS", 1.5)
    connection.replies = {
        "^/jobs/": [(200, {"status": "failed", "exit_code": None, "error": "Agent connection error"})],
        "/wait": list(states),
        "/files": [(500, {"detail": "Cannot connect to host"})],
    }
    with pytest.raises(blamed):
        sandbox.run("true")
