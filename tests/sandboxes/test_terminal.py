"""The service's terminal socket, on each runtime."""

import base64
import contextlib
import json
import re
import time
from pathlib import Path

import psutil
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from orchard_gym.sandboxes.protocol import DEFAULT_IMAGE
from orchard_gym.sandboxes.service.terminals.opening import MAX_PER_SANDBOX
from tests.helpers import wait_until
from tests.infra import images
from tests.infra.cluster import SHELL_ONLY
from tests.infra.served import KEY, OTHER_KEY, Served
from tests.sandboxes.conftest import marked

pytestmark = pytest.mark.slow

IMAGES = {"local": "host", "docker": images.BUSYBOX, "kubernetes": DEFAULT_IMAGE}
IDLE = "echo waiting; while :; do sleep 0.1; done"


class Client:
    def __init__(self, socket):
        self.socket, self.output, self.last = socket, "", None

    def send(self, kind, **fields):
        self.socket.send(json.dumps({"type": kind, **fields}))

    def type(self, text):
        self.send("stdin", data=base64.b64encode(text.encode()).decode())

    def next(self):
        self.last = json.loads(self.socket.recv(60))
        if self.last["type"] == "stdout":
            self.output += base64.b64decode(self.last["data"]).decode(errors="replace").replace("\r", "")
        return self.last

    def until(self, pattern):
        deadline = time.monotonic() + 30
        while not (found := re.search(pattern, self.output)):
            assert self.next()["type"] in ("ready", "stdout"), (self.last, self.output)
            assert time.monotonic() < deadline, self.output
        return found

    def end(self):
        """The close code, and the exit code or the error's message."""
        deadline = time.monotonic() + 30
        with contextlib.suppress(ConnectionClosed):
            while self.next():
                assert time.monotonic() < deadline, self.output[-1000:]
        return self.socket.close_code, self.last.get("code", self.last.get("message"))


class Box:
    def __init__(self, service, image, *, wait=True, **fields):
        self.service, self.stack = service, contextlib.ExitStack()
        self.path = "/sandboxes/" + service.ok("POST", "/sandboxes", {"image": image, **fields})["sandbox_id"]
        assert not wait or service.ok("GET", self.path + "/wait")["ready"]

    def connect(self, key=KEY, **options):
        url = f"ws://127.0.0.1:{self.service.port}{self.path}/exec/pty" + f"?api_key={key}" * bool(key)
        options |= {"proxy": None, "compression": None, "close_timeout": 0.5}
        return Client(self.stack.enter_context(connect(url, **options)))

    def open(self, command, key=KEY, **fields):
        client = self.connect(key)
        client.send("init", cmd=["sh", "-c", command] if isinstance(command, str) else command, **fields)
        return client

    def run(self, command, **fields):
        return self.service.ok("POST", self.path + "/exec", {"command": command, "wait": True, **fields})

    def has(self, pid):
        return self.run(f"grep -q '^State:.[^Z]' /proc/{pid}/status")["exit_code"] == 0

    def close(self):
        self.stack.close()
        self.service.ask("DELETE", self.path)


@pytest.fixture(params=marked(IMAGES))
def runtime(request):
    return request.param


@pytest.fixture
def service(runtime, prepare):
    return prepare(f"service-{runtime}")


@pytest.fixture(scope="module")
def boxes():
    made = {}
    yield made
    for box in made.values():
        box.close()


@pytest.fixture
def box(boxes, runtime, service):
    if runtime not in boxes:
        boxes[runtime] = Box(service, IMAGES[runtime], variables={"OWN": "it's $mine"}, disk="64Mi")
    with boxes[runtime].stack:
        yield boxes[runtime]


@pytest.fixture
def local(prepare, closing):
    return closing(Box(prepare("service-local"), "host"))


def test_the_command_leads_a_session_on_a_real_terminal(box):
    client = box.open(
        "[ -t 0 ] && [ -t 1 ] && [ -t 2 ] && echo $$ $TERM >/dev/tty; read a; echo got $a; exit 7"
    )
    assert client.next()["type"] == "ready", client.last
    pid = client.last["pid"]
    client.until("\n")
    client.type("héllo\n")
    assert client.end() == (1000, 7)
    assert client.output == f"{pid} xterm-256color\nhéllo\ngot héllo\n"


def test_it_starts_as_other_commands_do(box):
    facts = (
        "env | grep -vE '^(TERM|SHLVL|_|OLDPWD)='; pwd; grep -E '^(Max|Uid|Cap|NoNew|Seccomp)' "
        "/proc/self/limits /proc/self/status; cat /proc/self/oom_score_adj /proc/self/cgroup; "
        "ls /proc/self/fd/ | cat"
    )
    client = box.open(facts)
    assert client.end() == (1000, 0)
    assert "OWN=it's $mine\n" in client.output
    assert sorted(client.output.splitlines()) == sorted(box.run(facts)["stdout"].splitlines())


def test_arguments_variables_and_directory_stay_text(box):
    odd = "a 'b' \"c\" $(d) \\0101 %s \x03\x04\x7f é\n<started>" * 200
    command = ["sh", "-c", 'printf "%s|" "$1" "$ODD" "$TERM" "$PWD"', "sh", odd]
    client = box.open(command, env={"ODD": odd, "TERM": "vt100"}, cwd="/tmp")
    assert client.end() == (1000, 0)
    assert client.output == f"{odd}|{odd}|vt100|/tmp|"


def test_a_missing_program_or_directory_is_named(box):
    program, folder = box.open(["nonesuch"]), box.open("echo ran", cwd="/nowhere")
    assert program.end() == (1000, 127) and "nonesuch" in program.output
    assert folder.end()[1] in (1, 2) and "/nowhere" in folder.output and "ran" not in folder.output


def test_a_login_shell_reads_the_profile(box):
    box.run("mkdir -p ~; echo 'greet() { echo hello $1; }' >~/.profile")
    client = box.open(["greet", "you"], login_shell=True)
    assert client.end() == (1000, 0)
    assert client.output.endswith("hello you\n")


def test_the_size_is_set_and_changed(box, runtime):
    size = (
        "stty size" if runtime == "docker" else "python3 -c 'import os; print(*os.get_terminal_size()[::-1])'"
    )
    client = box.open(f'trap "{size}" WINCH; {size}; {IDLE}', rows=31, cols=101)
    client.until("^31 101\nwaiting")
    client.send("resize", rows=50, cols=132)
    client.until("50 132")


@pytest.mark.parametrize(
    ("frame", "code"),
    [
        ({"kind": "stdin", "data": "Aw=="}, -2),  # Ctrl-C
        ({"kind": "signal", "sig": "KILL"}, -9),
        ({"kind": "signal", "sig": "sigusr1"}, -10),
        ({"kind": "close"}, -15),
    ],
)
def test_a_signal_gives_a_negative_code(box, frame, code):
    client = box.open("echo waiting; exec sleep 600")
    client.until("waiting")
    client.send(**frame)
    assert client.end() == (1000, code)


def test_an_exit_code_is_not_taken_for_a_signal(box):
    assert box.open("exit 130").end() == (1000, 130)


def test_a_shell_has_job_control_and_can_be_closed(box):
    client = box.open(["sh", "-i"])
    client.type("sh -c 'echo job $$; exec sleep 600'\n")
    client.until(r"job \d+")
    client.type("\x03")
    client.until(r"\^C")
    client.type("echo status $?\n")
    client.until("status 130")
    client.send("close")
    assert client.end()[0] == 1000


def test_other_requests_go_on_and_their_timeouts_spare_it(box):
    client = box.open("echo waiting; read a; sh -c 'sleep 1.5 && echo outlived'")
    client.until("waiting")
    job = box.run("sleep 600", timeout_seconds=1, wait=False)
    client.type("\n")
    assert box.service.ok("GET", f"/jobs/{job['job_id']}/wait")["exit_code"] == 124
    assert client.end() == (1000, 0) and "outlived" in client.output


@pytest.mark.parametrize("ending", ["socket", "command"])
def test_its_processes_end_with_it(box, ending):
    bystander = box.run("sleep 600 >/dev/null 2>&1 & echo $!")["stdout"].strip()
    client = box.open("trap '' HUP TERM; set -m; sleep 600 & echo pids $$ $!; read a")
    pids = client.until(r"pids (\d+) (\d+)\n").groups()
    assert all(map(box.has, pids))
    if ending == "socket":
        client.socket.close()
    else:
        client.type("\n")
        assert client.end() == (1000, 0)
    wait_until(lambda: not any(map(box.has, pids)))
    assert box.has(bystander)


def test_all_output_comes_before_the_exit(box):
    client = box.open("head -c 3000000 /dev/zero; echo end")
    assert client.end() == (1000, 0)
    assert client.output == "\0" * 3_000_000 + "end\n"


def test_a_flood_waits_for_a_client_that_does_not_read(box):
    memory = psutil.Process(box.service.process.pid).memory_info
    before = memory().rss
    client = box.open(f"echo pid $$; while :; do echo {'x' * 10_000}; done")
    pid = client.until(r"pid (\d+)\n")[1]

    def written():
        return int(box.run(f"sleep 0.3; grep wchar /proc/{pid}/io")["stdout"].split()[1])

    wait_until(lambda: 100_000 < written() == written())
    assert memory().rss < before + 32 * 2**20
    client.socket.close()
    wait_until(lambda: not box.has(pid))


def test_a_signal_gets_past_input_that_nothing_reads(box, runtime):
    client = box.open("echo waiting; exec sleep 600")
    client.until("waiting")
    client.type(("x" * 99 + "\n") * 5000)
    client.send("signal")
    code, outcome = client.end()
    assert (code, outcome) == (1000, -15) or (runtime == "kubernetes" and "has ended" in outcome)


def test_it_keeps_its_sandbox_alive_until_that_is_deleted(service, runtime, closing):
    used = closing(Box(service, IMAGES[runtime], idle_seconds=3))
    client = used.open(IDLE)
    client.until("waiting")
    unused = closing(Box(service, IMAGES[runtime], idle_seconds=4))
    wait_until(lambda: service.ask("GET", unused.path).status == 404)
    assert service.ok("GET", used.path)["ready"]
    assert client.next() == {"type": "stdout", "data": ""}  # for clients that give up on silence
    service.ok("DELETE", used.path)
    code, message = client.end()
    assert code == 4404 and "deleted" in message


@pytest.mark.kubernetes
def test_a_shell_is_all_it_needs_and_a_killed_service_leaves_nothing(cluster, closing):
    service = closing(Served("kubernetes"))
    box = closing(Box(service, SHELL_ONLY))
    pid = box.open("trap '' HUP; echo pid $$; while :; do read a; done").until(r"pid (\d+)\n")[1]
    assert box.run(f"kill -0 {pid}")["exit_code"] == 0
    service.kill()
    service.start()
    wait_until(lambda: box.run(f"kill -0 {pid}")["exit_code"])


@pytest.mark.kubernetes
def test_a_sandbox_that_is_not_ready_is_refused(prepare, closing):
    box = closing(Box(prepare("service-kubernetes"), "localhost/absent:test", wait=False))
    assert box.open("true").end()[0] == 4409


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (["{"], "JSON"),
        ([b"\xff"], "JSON"),
        (['{"type": "close"}'], "first frame"),
        (['{"type": "init", "cmd": "ls"}'], "cmd"),
        (['{"type": "init", "cmd": []}'], "program"),
        (['{"type": "init", "cmd": ["a\\u0000"]}'], "NUL"),
        (['{"type": "init", "cmd": ["ls"], "env": {"a=b": ""}}'], "env"),
        (['{"type": "init", "cmd": ["ls"], "rows": 70000}'], "rows"),
        ([json.dumps({"type": "init", "cmd": ["x" * 200_000]})], "longer"),
        ([None, '{"type": "stdin", "data": "?"}'], "base64"),
        ([None, '{"type": "signal", "sig": "TERM; ls"}'], "must be one of"),
        ([None, '{"type": "dance"}'], "dance"),
        ([None, None], "first frame"),
    ],
)
def test_a_bad_frame_is_named(local, frames, cause):
    client = local.connect()
    for frame in frames:
        client.socket.send(frame or '{"type": "init", "cmd": ["cat"]}')
    code, message = client.end()
    assert code == 4400 and cause in message


def test_only_the_owners_key_opens_it(local):
    assert local.open("touch ran", OTHER_KEY).end()[0] == 4404
    with pytest.raises(ConnectionClosed, match="4401"):
        local.connect("wrong").next()
    assert local.run("ls")["stdout"] == ""
    client = local.connect(None, subprotocols=[f"api_key.{KEY}"])
    client.send("init", cmd=["true"], cwd=None)
    assert client.end() == (1000, 0)


def test_terminals_are_capped_and_give_back_what_they_held(local):
    def masters():
        links = Path(f"/proc/{local.service.process.pid}/fd").iterdir()
        return sum("/pts/ptmx" in str(link.resolve()) for link in links)

    wait_until(lambda: not masters())
    clients = [local.open(["cat"]) for _ in range(MAX_PER_SANDBOX)]
    assert all(client.next()["type"] == "ready" for client in clients) and masters()
    code, message = local.open("true").end()
    assert code == 4503 and "limit" in message
    for client in clients:
        client.type("\x04")
        assert client.end() == (1000, 0)
    assert not masters()
    assert local.open("true").end() == (1000, 0)


def test_a_backend_of_ones_own_has_none(closing):
    service = closing(Served("orchard_gym.sandboxes.local.sandbox:LocalSandbox"))
    code, message = closing(Box(service, "any", image_required=False)).open("true").end()
    assert code == 4500 and "has no terminals" in message
