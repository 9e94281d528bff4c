"""Whom the viewer answers, and what it lets a run's files make it do."""

import functools
import json
import os
import re
import signal
import socket
import subprocess
import sys
import urllib.request

import psutil
import pytest

import orchard_gym as og
from tests.helpers import cli
from tests.viewer.stage import Refused, Viewer, counting_run, edit_traces, errand

PNG = f"images/{'a' * 64}.png"


def test_it_listens_on_loopback_alone(viewer):
    listening = [each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"]
    assert [ip for ip, port in listening if port == viewer.port] == ["127.0.0.1"]


@pytest.mark.parametrize("token", [None, "", "Bearer ", "Bearer wrong", "Bearer é"])
def test_every_route_needs_the_token(viewer, token):
    statuses = {
        viewer.send(f"/api/{name}", "{}", Authorization=token)[0] for name in viewer.server.api.routes
    }
    assert statuses == {401}


def test_the_page_itself_holds_no_token(viewer):
    for path in viewer.server.files:
        status, body, headers = viewer.send(path, Authorization=None)
        assert status == 200
        assert viewer.server.token.encode() not in body
        assert "default-src 'none'" in headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.example:80"}, 403),
        ({"Host": "rebound.example:80", "Origin": "http://rebound.example:80"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),  # as through a tunnel
        ({"Host": "[::1]:9000"}, 200),
    ],
)
def test_other_hosts_and_origins_are_refused(viewer, headers, status):
    assert viewer.send("/api/shelf", "{}", **headers)[0] == viewer.send("/", **headers)[0] == status


@pytest.mark.parametrize(
    ("body", "words"),
    [("{", "not valid JSON"), ("[]", "JSON object"), ("{}", "run"), ("[" * 100_000, "not valid JSON")],
    ids=["torn", "list", "empty", "deep"],
)
def test_a_bad_request_is_told_why(viewer, body, words):
    status, answer, _ = viewer.send("/api/run", body)
    assert status == 400
    assert words in json.loads(answer)["error"]


def test_a_huge_request_is_refused_unread(viewer):
    assert viewer.send("/api/shelf", "", **{"Content-Length": str(2**40)})[0] == 413


def test_nothing_outside_the_folder_is_served(viewer, tmp_path):
    counting_run(outside := tmp_path / "outside", ["success"])
    counting_run(run := viewer.folder / "run", ["success"])
    (secret := tmp_path / "secret.json").write_text('{"version": 1}')
    for name, target in {
        "linked": outside,
        "borrowed/episodes.jsonl": outside / "episodes.jsonl",
        f"run/{PNG}": secret,
        "search/optimize.json": secret,
        "scenarios/secret.json": secret,
    }.items():
        (viewer.folder / name).parent.mkdir(exist_ok=True)
        (viewer.folder / name).symlink_to(target)
    requests = [
        ("run", {"run": n, "filter": {}}) for n in ("../outside", str(outside), "linked", "borrowed", "\0")
    ]
    requests += [("image", {"at": {"run": "run"}, "name": n}) for n in (PNG, "../../secret.json", "run.json")]
    requests += [("open_draft", {"name": n}) for n in ("secret.json", "../../secret.json", str(secret))]
    for route, request in [*requests, ("optimisation", {"name": "search"})]:
        with pytest.raises(Refused) as refusal:
            viewer.ask(route, **request)
        assert refusal.value.status == 404, request
    for path in ("/../server.py", "/js/../../server.py", "/%2e%2e/server.py", f"/{secret}"):
        assert viewer.send(path)[0] == 404
    shelf = viewer.ask("shelf")
    assert [each["name"] for each in shelf["runs"]] == [run.name]
    assert any("linked is a link" in notice for notice in shelf["notices"])


def test_nothing_is_saved_through_a_link(viewer, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (viewer.folder / "scenarios").symlink_to(elsewhere)
    with pytest.raises(Refused, match="is a link"):
        viewer.ask("save_draft", draft=errand(viewer))
    assert not list(elsewhere.iterdir())


@pytest.mark.parametrize(
    "change",
    [
        {"id": "planted:Env"},
        {"id": "planted:Orchard/Claw-v0"},
        {"kwargs": {"apps": ["planted:App"]}},
        {"kwargs": {"taskset": "/nonexistent/scenarios"}},
        {"kwargs": {"taskset": "hf:some/name"}},
        {"id": "Orchard/SWE-v0", "kwargs": {"runtime": "planted:Sandbox"}},
        {"wrappers": [{"entry_point": "planted:Wrapper", "kwargs": {}}]},
        {
            "wrappers": [
                {"entry_point": "orchard_gym.wrappers:UserNoise", "kwargs": {"model": {"model": "m"}}}
            ]
        },
        {"wrappers": "junk"},
    ],
)
def test_a_trace_runs_nothing_of_its_own_without_consent(viewer, tmp_path, monkeypatch, change):
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    og.evaluate("claw", "oracle", task_id="cab-plan-b/315", out=viewer.folder / "run")
    edit_traces(viewer.folder / "run", lambda trace: trace["env"].update(change))
    at = {"run": "run", "task": "cab-plan-b/315"}
    assert viewer.ask("episode", at=at)["outcome"] == "success"
    for route, more in (("history", {}), ("apps", {"step": 0}), ("fork", {"steps": 1})):
        with pytest.raises(Refused) as refusal:
            viewer.ask(route, at=at, **more)
        assert (refusal.value.status, refusal.value.answer["env"].items() >= change.items()) == (428, True)
    assert not (tmp_path / "ran").exists()


def test_one_file_can_be_viewed(tmp_path):
    counting_run(tmp_path / "run", ["success", "failure"])
    (tmp_path / "run" / "episodes.jsonl").rename(file := tmp_path / "joined.jsonl")
    with Viewer(file) as viewer:
        assert [(run["title"], run["episodes"]) for run in viewer.ask("shelf")["runs"]] == [
            ("joined.jsonl", 2)
        ]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_the_command_serves_and_closes_its_sandboxes_when_stopped(tmp_path, number):
    command = [sys.executable, "-m", "orchard_gym", "view", tmp_path, "--port", "0"]
    heeds = functools.partial(signal.signal, number, signal.SIG_DFL)  # also under nohup
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heeds) as process:
        try:
            address, token = re.search(
                r"(http://127.0.0.1:\d+)/#token=(\S+)", process.stdout.readline()
            ).groups()
            body = json.dumps({"choice": {"env": "swe"}, "task": "gridcalc/1"}).encode()
            request = urllib.request.Request(
                f"{address}/api/play", body, {"Authorization": f"Bearer {token}"}
            )
            assert "game" in json.load(
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
            )
            assert (children := psutil.Process(process.pid).children(recursive=True))
        finally:
            os.kill(process.pid, number)
    assert process.returncode == 0
    assert all(child.status() == "zombie" for child in psutil.wait_procs(children, timeout=5)[1])
    assert not list(tmp_path.iterdir())


def test_the_command_names_what_is_wrong(tmp_path):
    assert "does not exist" in cli("view", tmp_path / "typo").stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("view", tmp_path, "--port", taken.getsockname()[1])
    assert (result.returncode, "Choose another with --port" in result.stderr) == (2, True)
