"""The whole loop, with every candidate in a real sandbox."""

import json
import shutil
import subprocess

import pytest

from orchard_gym.optimizer import harness
from tests.infra.scripted_model import ScriptedModel, fails, says
from tests.optimizer.stage import (
    ENV,
    PROMPT,
    Models,
    changes,
    choose,
    counter,
    counting_tasks,
    episodes_in,
    more_turns,
    new_rules,
    patch,
    planted,
    stored,
)

pytestmark = pytest.mark.slow

KEY = "sk-a-key-that-must-not-be-stored"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Counting to 2 and 3 takes more turns than the harness has, and its prompt forbids 3."""
    folder = tmp_path_factory.mktemp("run")
    with ScriptedModel() as server, pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("MY_KEY", KEY)
        models = Models(server)
        models.patches = [
            new_rules("```\n<img src=x>"),  # 1: right, but no gain while turns are short
            patch(("main.py", "def play(:", "def play(history: History) -> None:")),
            more_turns(1, 9),  # 3
            more_turns(9, 50),  # 4: code, in a steering round
            patch(intent="```\n<img src=x>"),  # 5: only merges the prompt of 1
        ]
        models.choices = [choose(1), choose(0), choose(3), choose(3, (1, PROMPT))]
        flags = {
            "taskset": counting_tasks(folder / "tasks.jsonl", train=(1, 2, 3)),
            "harness": planted(folder / "start", turns=1, rules="Refuse 3."),
            "rounds": 6,
            "capability_rounds": 3,
            "model_arg": "api_key_env=MY_KEY",
        }
        summary, nodes = models.optimize(ENV, folder / "out", **flags)
        yield folder / "out", summary, nodes, models, flags
        server.shutdown()


def test_planted_defects_are_mended(run):
    out, summary, nodes, *_ = run
    statuses = [node["status"] for node in nodes.values()]
    assert statuses == ["start", "rejected", "rejected", "accepted", "rejected", "accepted"]
    assert [nodes[number]["dev"]["successes"] for number in (0, 3, 5)] == [0, 1, 2]
    assert (summary["start"]["test"]["successes"], summary["best"]["test"]["successes"]) == (0, 1)
    assert (summary["best"]["id"], summary["rounds"], summary["stopped_by"]) == (5, 6, "rounds")
    assert "Refuse" not in (out / "best" / PROMPT).read_text()
    assert "MAX_TURNS = 9\n" in (out / "best" / "main.py").read_text()


def test_the_evodag_keeps_every_candidate(run):
    out, _, nodes, *_ = run
    assert changes(nodes[1]) == ["still_failing", "still_failing", "still_passing"]
    assert changes(nodes[3]) == ["fixed", "still_failing", "still_passing"]
    assert "No gain" in nodes[1]["rejection"] and "dev" not in nodes[1]
    assert "SyntaxError" in nodes[2]["rejection"] and "+def play(:" in nodes[2]["diff"]
    assert "steering patch" in nodes[4]["rejection"]
    assert (nodes[5]["parent"], nodes[5]["merged"]) == (3, [{"candidate": 1, "paths": [PROMPT]}])
    assert [nodes[number]["lessons"] for number in (1, 3, 5)] == [["Lesson 1."], ["Lesson 2."], ["Lesson 3."]]
    assert {number for number, _ in episodes_in(out)} == {0, 1, 3, 5}
    rounds = stored(out / "evodag.json")["rounds"]
    assert [each["phase"] for each in rounds] == ["capability"] * 3 + ["steering"] * 3
    assert rounds[1]["parent"] == 0 and "neither candidate 0 nor an accepted one" in rounds[1]["note"]
    assert rounds[5]["before"]["successes"] == 3 and 6 not in nodes


def test_both_sides_play_the_same_tasks_and_seeds(run):
    out, _, nodes, *_ = run
    seeds = {(number, t.task_id, t.repeat): t.seed for number, t in episodes_in(out, "train")}
    for case in nodes[5]["cases"]:
        assert seeds[3, case["task_id"], case["repeat"]] == seeds[5, case["task_id"], case["repeat"]]
    assert len({seed for (number, *_), seed in seeds.items() if number == 0}) == 9  # new in each epoch


def test_the_proposer_reads_traces_and_the_evodag(run):
    models = run[3]
    first, last = models.asked("patch")[0], models.asked("patch")[-1]
    for text in (
        "MAX_TURNS = 1",
        "Count to 2.",
        "I was told not to.",
        "Stopped after 1 turns.",
        '"amount": 1',
    ):
        assert text in first
    assert "capability round" in first and "steering round" in last
    assert "which were merged in" in last and "still_failing under 1" in last
    for text in ("Lesson 1.", "SyntaxError", "dev 1/2", "+MAX_TURNS = 9", "changed main.py"):
        assert text in models.asked("choose")[-1]


def test_the_proposer_sees_nothing_held_out(run):
    out, _, _, models, _ = run
    traces = "".join(file.read_text() for file in out.glob("candidates/*/*/episodes.jsonl"))
    told = json.dumps([request for request in models.server.requests if request["model"] == "proposer"])
    for hidden in ("CANARY", "The total is", "progress"):
        assert hidden in traces and hidden not in told
    to_agent = json.dumps([request for request in models.server.requests if request["model"] == "agent"])
    assert "CANARY-" not in to_agent


def test_test_is_scored_once_and_last(run):
    out, summary, _, models, flags = run
    assert [number for number, _ in episodes_in(out, "test")] == [0, 5]
    assert summary["episodes"] == len(episodes_in(out))
    last_answer = max(file.stat().st_mtime_ns for file in out.glob("rounds/*/*.json"))
    assert all(file.stat().st_mtime_ns > last_answer for file in out.glob("candidates/*/test/run.json"))
    asked = len(models.server.requests)
    assert models.optimize(ENV, out, **flags)[0] == summary
    assert len(models.server.requests) == asked


def test_the_diff_turns_the_start_into_the_best(run, tmp_path):
    out, *_, flags = run
    shutil.copytree(flags["harness"], tmp_path / "copy")
    subprocess.run(["git", "apply", out / "best.diff"], cwd=tmp_path / "copy", check=True)
    assert harness.read_folder(tmp_path / "copy") == harness.read_folder(out / "best")


def test_the_report_keeps_a_models_text_as_text(run):
    report = (run[0] / "report.md").read_text()
    assert "| Best | 2/2 | 1/1 |" in report
    assert "| 5 | steering | 3 | 1 | 2/3 | 3/3 | accepted | 2/2 |" in report
    assert "````text\nDiagnosis: It stops early.\nIntent: ```\n<img src=x>" in report


def test_files_have_a_version_and_no_key(run):
    out, _, _, models, _ = run
    assert {request["authorization"] for request in models.server.requests} == {f"Bearer {KEY}"}
    for file in filter(lambda path: path.is_file(), out.rglob("*")):
        assert KEY not in file.read_text() and models.server.url not in file.read_text()
        assert file.suffix != ".json" or stored(file)["version"] == 1


@pytest.mark.parametrize("flag, value", [("seed", 1), ("rounds", 7), ("proposer_model", "b"), ("model", "b")])
def test_another_runs_folder_is_refused(run, flag, value):
    out, _, _, models, flags = run
    with pytest.raises(ValueError, match="holds a different run"):
        models.optimize(ENV, out, **flags | {flag: value})


def test_a_candidate_gains_nothing_by_faults(models, tmp_path):
    models.patches = [new_rules("Break 1. Break 4."), new_rules("Break 4.")]
    tasks = counting_tasks(tmp_path / "tasks.jsonl", train=(1, 2), dev=(1, 4, 2, 4), test=(1,))
    start = planted(tmp_path / "start", rules="Refuse 2.")
    summary, nodes = models.optimize(ENV, tmp_path / "out", taskset=tasks, harness=start, rounds=2)
    assert changes(nodes[1]) == ["fixed", "not_compared"] and "No sure gain" in nodes[1]["rejection"]
    # Without its faults, candidate 2 has the higher rate: 2 of 2, against 3 of 4.
    assert nodes[2]["dev"] == {"successes": 2, "faults": 2, "episodes": 4}
    assert (nodes[2]["status"], summary["best"]["id"]) == ("accepted", 0)
    faults = [trace.task_id for _, trace in episodes_in(tmp_path / "out") if trace.fault]
    assert len(faults) == 6 == 2 * len(set(faults))  # each was tried twice
    assert len(episodes_in(tmp_path / "out", "test")) == 1


def test_a_crash_is_a_failure_and_a_refused_request_stops_nothing(models, tmp_path):
    crash = 'if __name__ == "__main__":\n    raise KeyError("planted")\n'
    start = planted(tmp_path / "start")
    whole = (start / "main.py").read_text()
    (start / "main.py").write_text(crash)
    models.agent = lambda request: fails(500, "No.") if "POISON" in str(request) else counter(request)
    models.patches = [patch(("main.py", whole), (PROMPT, "POISON")), patch(("main.py", whole))]
    tasks = counting_tasks(tmp_path / "tasks.jsonl", train=(1,), dev=(1,), test=(1,))
    flags = {"taskset": tasks, "harness": start, "rounds": 2, "capability_rounds": 2}
    summary, nodes = models.optimize(ENV, tmp_path / "out", **flags)
    assert nodes[0]["dev"] == {"successes": 0, "faults": 0, "episodes": 1}
    assert "KeyError: 'planted'" in models.asked("patch")[0]
    assert (changes(nodes[1]), changes(nodes[2]), summary["best"]["id"]) == (["not_compared"], ["fixed"], 2)


def test_the_budget_of_episodes_holds_with_faults(models, tmp_path):
    models.patches = [new_rules("Break 1.")]
    tasks = counting_tasks(tmp_path / "tasks.jsonl", train=(2,), dev=(1, 2), test=(1,))
    start = planted(tmp_path / "start", rules="Refuse 2. Break 1.")
    summary, _ = models.optimize(ENV, tmp_path / "out", taskset=tasks, harness=start, episodes=9)
    assert (summary["rounds"], summary["stopped_by"], summary["best"]["id"]) == (1, "episodes", 1)
    assert summary["episodes"] == len(episodes_in(tmp_path / "out")) == 9


def test_broken_patches_are_rejected_nodes_and_never_run_on_the_host(models, tmp_path):
    mark, out = tmp_path / "mark", tmp_path / "out"
    tasks = counting_tasks(tmp_path / "tasks.jsonl", train=(2,), dev=(1,), test=(1,))
    answers = {
        "no call of `patch`": says("I would raise the limit."),
        "cannot be read": says(calls=[("patch", '{"diagnosis": ')]),
        "could not read its call": fails(400, "Failed to parse tool call"),
        "no path inside the harness": patch(("../../../../mark", "x")),
        "occurs 0 times": patch(("main.py", "x", "not there")),
        "changes nothing": patch(),
        "No module named 'nowhere'": patch(("history.py", "import nowhere")),
        "FileNotFoundError": patch(("history.py", f"open({str(mark)!r}, 'w')")),
        f"No such file or directory: '{tasks}'": patch(("history.py", f"print(open({str(tasks)!r}).read())")),
    }
    models.patches = list(answers.values())
    rounds = dict.fromkeys(("rounds", "capability_rounds"), len(answers))
    start = planted(tmp_path / "start", turns=1)
    summary, nodes = models.optimize(ENV, out, taskset=tasks, harness=start, **rounds)
    for number, expected in enumerate(answers, 1):
        assert expected in nodes[number]["rejection"]
    assert summary["rejected"] == len(answers) and not mark.exists()
    assert harness.read_folder(out / "best") == harness.read_folder(start)
    assert "No candidate beat" in (out / "report.md").read_text() and not (out / "best.diff").read_text()


def test_a_running_candidate_finds_no_tasks_traces_or_verifier(models, tmp_path):
    tasks = counting_tasks(tmp_path / "tasks.jsonl", train=(2,), dev=(1,), test=(1,))
    paths = [str(each) for each in (tasks, tmp_path / "out", __file__, harness.__file__, "main.py")]
    looks = (
        f"import os\nprint('found', [p for p in {paths} if os.path.exists(p)], 'CANARY' in str(os.environ))"
    )
    models.patches = [patch()]
    start = planted(tmp_path / "start", **{"main.py": looks})
    models.optimize(ENV, tmp_path / "out", taskset=tasks, harness=start, rounds=1)
    assert "[harness output] found ['main.py'] False" in models.asked("patch")[0]


def test_a_prompt_shrinks_to_the_proposers_context(models, tmp_path):
    def propose(request, propose=models.propose):
        is_long = len(request["messages"][1]["content"]) > 5000
        return fails(400, "maximum context length") if is_long else propose(request)

    models.propose, models.patches = propose, [more_turns(1, 9)]
    tasks = counting_tasks(tmp_path / "tasks.jsonl", train=(2,), dev=(2,), test=(1,))
    start = planted(tmp_path / "start", turns=1)
    summary, _ = models.optimize(ENV, tmp_path / "out", taskset=tasks, harness=start, rounds=1)
    assert summary["accepted"] == 1 and len(models.asked("patch")) > 1
    assert "Count to 2." in models.asked("patch")[-1]


def test_noise_stays_hidden_and_screenshots_are_shown_if_asked_for(models, tmp_path):
    models.patches = [patch()]
    flags = {
        "taskset": counting_tasks(tmp_path / "tasks.jsonl", train=(2,), dev=(1,), test=(1,)),
        "harness": planted(tmp_path / "start", turns=1),
        "noise": "failure:1",
        "proposer_arg": "max_images=1",
    }
    models.agent = lambda request: says(calls=[("add", '{"amount": 1}')])
    models.optimize("tests.helpers:Screen", tmp_path / "out", rounds=1, **flags)
    ((text, image),) = models.asked("patch")
    ((_, trace),) = episodes_in(tmp_path / "out", "train")
    assert trace.steps[0].info["noise"] and trace.steps[0].messages[0]["content"] in text["text"]
    assert "noise" not in text["text"].lower() and image["image_url"]["url"].startswith("data:image/png")
