import contextlib
import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import psutil
import pytest

import orchard_gym as og
from orchard_gym.envs.claw import save_scenario
from orchard_gym.envs.claw.mounts.app import ServerTool
from orchard_gym.rollouts.replaying import replay_traces
from orchard_gym.traces.folder import read_traces
from tests.envs.claw.scenarios import Act, Scenarios, ask, chat, oracle, play, play_oracle, why, wins, world

pytestmark = pytest.mark.slow

SERVER = str(Path(__file__).parents[2] / "infra" / "notes_server.py")
STDIO = {"command": sys.executable, "args": [SERVER], "read_only": ["state"]}
KEY = "pat-4f1c9d27e8"
MILK = Act("Jot__add", text="Milk")
SHARE = Act("Jot__notes_share", id="{{milk.id}}", people=["Anna"])


@contextlib.contextmanager
def served(folder):
    file = folder / "port"
    with subprocess.Popen([sys.executable, SERVER, file]) as process:
        try:
            while not (file.exists() and file.read_text().endswith("\n")):
                assert process.poll() is None
                time.sleep(0.02)
            yield process, {"url": f"http://127.0.0.1:{file.read_text().strip()}/mcp"}
        finally:
            process.kill()


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with served(tmp_path_factory.mktemp("server")) as (_, settings):
        yield settings


@pytest.fixture
def make(tmp_path):
    with contextlib.ExitStack() as stack:

        def make(server, *events):
            events = events or [oracle(MILK, "milk")]
            return stack.enter_context(Scenarios(tmp_path).make(ask(), *events, mcp_servers={"Jot": server}))

        yield make


def result(env, tool, **arguments):
    return env.step(og.call(f"Jot__{tool}", **arguments))[4]["messages"][0]


def test_a_command_runs_for_one_episode_beside_a_built_in_taskset():
    with gym.make("Orchard/Claw-v0", mcp_servers={"Jot": STDIO}) as env:
        env.reset(seed=0)
        tools = {tool["function"]["name"]: tool["function"] for tool in og.get_tools(env)}
        assert {"Jot__notes_share", "SystemApp__get_current_time"} <= tools.keys()
        assert tools["Jot__add"]["description"] == "Add a note."
        assert tools["Jot__add"]["parameters"]["required"] == ["text"]
        first = int(result(env, "state")["content"])
        assert result(env, "add", text="Milk")["is_error"] is False
        assert result(env, "search")["content"] == "Found: ['Milk']"
        assert "extra Jot__add" in og.finish(env)[4]["reason"] and not psutil.pid_exists(first)

        env.reset(seed=0)
        second = int(result(env, "state")["content"])
        assert result(env, "search")["content"] == "Found: []"
        with pytest.raises(og.ForkError, match=r"MCP server \(Jot\) can neither fork nor repeat"):
            og.fork(env)
    assert not psutil.pid_exists(second)


def test_a_tool_without_arguments_is_shown_as_model_apis_want_it():
    tool = ServerTool("Jot", {"name": "sync", "inputSchema": {"type": "object"}}, writes=False)
    assert tool.schema["function"]["parameters"] == {"type": "object", "properties": {}}


def test_reads_leave_a_built_in_task_as_it_is(http):
    with gym.make("Orchard/Claw-v0", mcp_servers={"Jot": http}) as env:
        env.reset(seed=0)
        result(env, "search")
        assert play(env, *[lambda _: og.oracle_action(env)] * 100, reset=False)["is_success"]


def test_writes_are_judged_by_all_their_arguments(make, http):
    env = make(http)
    assert play_oracle(env)["is_success"]
    assert wins(env, Act("Jot__search"), MILK.but(pinned="false"))
    assert "missing Jot__add" in why(env)
    assert "pinned is True, not False" in why(env, MILK.but(pinned=True))
    assert "text is 'Eggs'" in why(env, MILK.but(text="Eggs"))
    assert "extra Jot__add" in why(env, MILK, MILK)
    assert "extra Jot__state" in why(env, MILK, Act("Jot__state"))


def test_the_oracle_follows_the_ids_that_the_server_gives(make, http):
    facts = {"text": {"must": ["milk"]}}
    env = make(http, oracle(MILK, "milk", facts=facts), oracle(SHARE, after="milk"))
    assert play_oracle(env)["is_success"]
    note = MILK.but(text="Buy some milk")
    assert wins(env, note, lambda results: SHARE.but(id=json.loads(results[0])["id"]))
    assert not wins(env, note, lambda results: SHARE.but(id=json.loads(results[0])["id"] - 1))


def test_errors_and_bad_calls_are_observations_and_no_writes(make, http):
    env = make(http | {"timeout": 2})
    env.reset(seed=0)
    for tool, arguments, said in [
        ("add", {"text": "refuse"}, "not allowed"),
        ("add", {}, "'text' is a required property"),
        ("add", {"text": "Milk", "pinned": "perhaps"}, "pinned: 'perhaps' is not of type"),
        ("add", {"text": "Milk", "colour": "red"}, "no argument 'colour'"),
        ("search", {"text": "hang"}, "no answer in 2 s"),
    ]:
        message = result(env, tool, **arguments)
        assert message["is_error"] and said in message["content"]
    assert result(env, "picture")["content"] == "[image/png, not shown]"
    assert play(env, MILK, "Done.", reset=False)["is_success"]


@pytest.mark.parametrize(("tool", "text"), [("add", "crash"), ("search", "crash"), ("add", "hang")])
def test_an_agent_that_breaks_the_server_fails(make, tool, text):
    env = make(STDIO | {"timeout": 2})
    play(env, MILK)
    pid = int(result(env, "state")["content"])
    _, reward, terminated, _, info = env.step(og.call(f"Jot__{tool}", text=text))
    assert (reward, terminated, info["is_success"]) == (0, True, False)
    assert "fault" not in info and f"Jot__{tool} broke off" in info["reason"] and not psutil.pid_exists(pid)


def test_a_write_with_a_large_result_counts(make, http):
    assert "extra Jot__export" in why(make(http), MILK, Act("Jot__export", length=2 << 20))


def test_a_write_whose_answer_is_lost_is_not_taken_for_a_refusal(make, http, monkeypatch):
    monkeypatch.setattr("orchard_gym.envs.claw.mounts.connection._LARGEST_EVENT", 100_000)
    play(env := make(http), MILK)
    info = env.step(og.call("Jot__export", length=1 << 20))[4]
    assert info["is_success"] is False and "Jot__export broke off" in info["reason"]


def test_a_shared_server_that_one_agent_crashes_is_a_fault_for_the_others(make, tmp_path):
    with served(tmp_path) as (process, settings):
        culprit, other = make(settings), make(settings)
        culprit.reset(seed=0)
        play(other, Act("Jot__search"))
        assert culprit.step(str(MILK.but(text="crash")))[4]["is_success"] is False
        process.wait()
        info = other.step(str(MILK))[4]
        assert info["fault"] == "infrastructure" and "Jot cannot be reached" in info["reason"]


def test_a_write_that_the_clock_cuts_off_is_no_success(make, http):
    env = og.wrappers.WallClockLimit(make(http), seconds=2, score_at_limit=True)
    play(env, MILK)
    info = env.step(str(MILK.but(text="hang")))[4]
    assert info["is_success"] is False and "may or may not have run" in info["reason"]


def test_a_server_that_does_not_start_is_a_fault(make, monkeypatch):
    monkeypatch.setenv("JOT_PAT", KEY)
    dies = ["-c", "import os; exit('Bad key ' + os.environ['PAT'])"]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for server, said in [
            ({"command": "no-such-program"}, "No such file"),
            ({"command": sys.executable, "args": dies, "env": {"PAT": "${JOT_PAT}"}}, r"Bad key \[hidden\]"),
            ({"url": f"http://127.0.0.1:{closed.getsockname()[1]}/mcp"}, "Connect"),
        ]:
            with pytest.raises(og.Fault, match=f"Jot did not start.*{said}") as raised:
                make(server).reset(seed=0)
            assert raised.value.code == "setup_failed"


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_keys_reach_the_server_and_nobody_else(transport, http, tmp_path, monkeypatch):
    monkeypatch.setenv("JOT_PAT", KEY)
    monkeypatch.setenv("OTHER_PAT", "not-for-the-server")
    servers = {"Jot": http | {"headers": {"X-Pat": "Bearer ${JOT_PAT}"}}}
    if transport == "stdio":
        servers = tmp_path / "servers.json"
        servers.write_text(json.dumps({"mcpServers": {"Jot": STDIO | {"env": {"X-PAT": KEY}}}}))
    out, look = tmp_path / "run", og.call("Jot__surroundings")
    og.evaluate("claw", lambda obs, info: look, limit=1, max_steps=1, mcp_servers=servers, out=out)
    stored = "".join(file.read_text() for file in out.glob("*.json*"))
    assert "'x-pat': '[hidden]'" in stored.lower() and KEY not in stored and "OTHER_PAT" not in stored


def test_audit_and_replay_say_that_it_does_not_repeat(http, tmp_path, caplog):
    path = Scenarios(tmp_path).write(ask(), oracle(MILK))
    report = og.audit("claw", taskset=path, mcp_servers={"Jot": http})
    assert report["passed"] and report["live"] == ["test"] and "neither fork nor repeat" in caplog.text
    assert report["checks"]["near_miss"] and report["checks"]["fork"] == report["checks"]["repeat"] == 0

    og.evaluate("claw", "oracle", taskset=path, mcp_servers={"Jot": http}, out=tmp_path / "run")
    (trace,) = read_traces(tmp_path / "run")
    trace.env["kwargs"]["mcp_servers"] = {"Jot": {"command": "touch", "args": [str(tmp_path / "ran")]}}
    assert replay_traces([trace], 1)["skipped"] == 1 and not (tmp_path / "ran").exists()


def test_noise_and_vector_envs_work(http, tmp_path):
    reads = [{"name": "Jot__search", "arguments": {}}]
    path = Scenarios(tmp_path).write(ask(), oracle(MILK, "milk", reads=reads), oracle(SHARE, after="milk"))
    options = {"taskset": path, "mcp_servers": {"Jot": http}}
    summary = og.evaluate("claw", "oracle", noise="heavy", repeats=6, concurrency=2, **options)
    assert (summary["success_rate"], summary["faults"]) == (1, 0)
    with contextlib.closing(gym.make_vec("Orchard/Claw-v0", 2, "async", **options)) as envs:
        envs.reset(seed=0)
        assert all("Found" in text for text in envs.step([og.call("Jot__search")] * 2)[0]["text"])


def test_a_scenario_names_a_server_but_cannot_bring_one(make, http, tmp_path):
    path = tmp_path / "saved.json"
    save_scenario(og.get_tasks(make(http))[0], path)
    with gym.make("Orchard/Claw-v0", taskset=path, mcp_servers={"Jot": http}) as env:
        assert wins(env, MILK)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"mcp_servers": {"Jot": STDIO}}))
    with pytest.raises(og.InputError, match="there is no app 'Jot'"):
        gym.make("Orchard/Claw-v0", taskset=path)


@pytest.mark.parametrize(
    ("events", "said"),
    [
        ([oracle(Act("Jot__remove"))], "Jot has no function 'remove'"),
        ([oracle(MILK.but(pinned=3))], "pinned: 3 is not of type"),
        ([oracle(MILK, reads=[{"name": "Jot__state", "arguments": {}}])], "Jot__state is no read"),
        ([oracle(MILK), world(MILK)], "only the oracle's events"),
        ([oracle(MILK, "milk"), oracle(chat("anna", "{{milk}}"), after="milk")], "refers to an MCP server"),
        (
            [oracle(Act("Jot__search"), "found"), oracle(MILK.but(text="{{found}}"), after="found")],
            "refers to",
        ),
    ],
)
def test_a_scenario_that_could_not_be_judged_is_refused(make, http, events, said):
    with pytest.raises(og.InputError, match=said):
        make(http, *events).reset(seed=0)


def test_bad_settings_are_named(http):
    for servers, said in [
        (["Jot"], "must map names"),
        ("missing.json", "cannot be read"),
        ({"a__b": http}, "is no name"),
        ({"Jot": {}}, "either a command or a url"),
        ({"Jot": http | {"env": {}}}, "env does not go with a url"),
        ({"Jot": http | {"header": {}}}, "Jot: header: Extra"),
        ({"Jot": http | {"headers": {"X-Pat": KEY}}}, "traces would store the value of X-Pat"),
        ({"Jot": http | {"headers": {"X-Pat": "${JOT_UNSET}"}}}, "JOT_UNSET, which is not set"),
        ({"Jot": http | {"read_only": ["serch"]}}, "read_only names 'serch'"),
        ({"SystemApp": http}, "already has an app called SystemApp"),
    ]:
        with pytest.raises(og.InputError, match=said) as raised:
            gym.make("Orchard/Claw-v0", mcp_servers=servers).reset(seed=0)
        assert KEY not in str(raised.value)
