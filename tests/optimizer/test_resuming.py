import functools
import json
import signal
import subprocess
import sys
import threading
from collections import Counter

import pytest

import orchard_gym as og
from tests import helpers
from tests.helpers import ROOT, cli, read_rows, wait_until, write_rows
from tests.infra.scripted_model import HANGS_UP, ScriptedModel, fails
from tests.optimizer.stage import ENV, counter, counting_tasks, episodes_in, more_turns, planted, stored

pytestmark = pytest.mark.slow


@pytest.fixture
def flags(tmp_path):
    tasks = counting_tasks(tmp_path / "tasks.jsonl", train=(2,), dev=(3,), test=(4,))
    return {"taskset": tasks, "harness": planted(tmp_path / "start", turns=1), "rounds": 1}


def first_turns(models):
    """How often an episode was started, by its task's prompt."""
    asked = [request["messages"] for request in models.server.requests if request["model"] == "agent"]
    return Counter(messages[1]["content"][:10] for messages in asked if len(messages) == 2)


def test_a_killed_run_resumes_and_repeats_nothing(models, flags, tmp_path):
    out, reached, released = tmp_path / "out", threading.Event(), threading.Event()
    # In the candidate's batch, while the proposer reflects, and between the two harnesses' tests.
    stops = [
        lambda request: request["model"] == "agent" and models.asked("patch"),
        lambda request: models.asked("reflect"),
        lambda request: first_turns(models)["Count to 4"] == 2,
    ]

    def reply(request):
        if stops and stops[0](request):
            stops.pop(0)
            reached.set()
            released.wait(120)
            return HANGS_UP
        return models(request)

    models.server.replies, models.patches = reply, [more_turns(1, 9)]
    command = [sys.executable, "-m", "orchard_gym", *models.command(ENV, out, **flags)]
    for _ in range(3):
        released.clear()
        with subprocess.Popen(command, cwd=ROOT) as process:
            try:
                wait_until(lambda: reached.is_set() or process.poll() is not None, 120)
                with pytest.raises(og.InputError, match="Another optimisation is writing"):
                    models.optimize(ENV, out, **flags)
            finally:
                process.send_signal(signal.SIGKILL)
        reached.clear()
        released.set()
        with (out / "candidates/0/train/episodes.jsonl").open("a") as file:
            file.write('{"version": 1, "env": {"id"' * (not stops))  # as a kill tears a line

    summary = json.loads(cli(*models.command(ENV, out, **flags), "--json", cwd=ROOT).stdout)
    assert summary == stored(out / "summary.json")
    assert (summary["best"]["id"], summary["best"]["test"]["successes"], summary["episodes"]) == (1, 1, 6)
    assert len(episodes_in(out)) == 6 and stored(out / "evodag.json")["candidates"][1]["lessons"]
    # Only what was under way at a kill is done again.
    assert first_turns(models) == {"Count to 2": 3, "Count to 3": 2, "Count to 4": 3}
    assert (len(models.asked("patch")), len(models.asked("reflect"))) == (1, 2)


def test_a_server_that_is_down_stops_the_run_and_rejects_nothing(models, flags, tmp_path):
    out = tmp_path / "out"
    with ScriptedModel() as gone:
        gone.shutdown()
    with pytest.raises(og.Fault, match=r"proposer gave no answer.*the same command resumes"):
        mistyped = {"proposer_base_url": gone.url, "proposer_model": "typo", "proposer_arg": "retries=0"}
        models.optimize(ENV, out, **flags | mistyped)

    models.patches = [more_turns(1, 9)]
    models.agent = lambda request: fails(503, "Down.") if models.asked("patch") else counter(request)
    with pytest.raises(og.Fault, match=r"503.*the same command resumes"):
        models.optimize(ENV, out, **flags)
    assert [node["id"] for node in stored(out / "evodag.json")["candidates"]] == [0]

    rows = read_rows(flags["taskset"])
    write_rows(flags["taskset"], [row | {"prompt": "Changed."} for row in rows])
    with pytest.raises(og.InputError, match="has changed since"):
        models.optimize(ENV, out, **flags)
    write_rows(flags["taskset"], rows)

    models.agent = counter
    summary, _ = models.optimize(ENV, out, **flags)
    assert (summary["accepted"], summary["rejected"], summary["episodes"]) == (1, 0, 6)
    assert not any(trace.fault for _, trace in episodes_in(out))


def test_a_server_that_hangs_is_down_too(models, flags, tmp_path):
    released = threading.Event()
    models.agent = lambda request: released.wait(60) and HANGS_UP
    with pytest.raises(og.Fault, match="the same command resumes"):
        models.optimize(ENV, tmp_path / "out", **flags, model_arg=["time_limit=0.5", "timeout=1"])
    released.set()
    assert not episodes_in(tmp_path / "out")


def test_an_env_that_does_not_start_stops_the_run(models, flags, tmp_path, monkeypatch):
    out, is_broken, setup = tmp_path / "out", lambda: True, helpers.Counter.setup

    def fragile_setup(env, task):
        if is_broken():
            raise og.Fault("The mirror is down.", code="download_failed")
        setup(env, task)

    monkeypatch.setattr(helpers.Counter, "setup", fragile_setup)
    models.patches = [more_turns(1, 9)]
    with pytest.raises(og.Fault, match=r"Every episode ended in a fault.*mirror is down"):
        models.optimize(ENV, out, **flags)
    is_broken = functools.partial(models.asked, "patch")
    with pytest.raises(og.Fault, match=r"no longer starts.*mirror is down"):
        models.optimize(ENV, out, **flags)
    assert [(number, trace.fault) for number, trace in episodes_in(out)] == [(0, None), (0, None)]
