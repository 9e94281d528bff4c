"""The figures and lists of whole runs."""

import json

import pytest

import orchard_gym as og
from orchard_gym.viewer import runs
from tests.viewer.stage import Plays, Refused, counting_run, edit_traces, lines_of

MIXED = ["success", "failure", "success", "fault", "success", "failure"]


def tasks(answer):
    return [int(row["task"].split("/")[1]) for row in answer["rows"]]


def test_the_figures_are_the_summarys(viewer):
    summary = counting_run(viewer.folder / "run", MIXED, repeats=2)
    assert viewer.run("run")["summary"] == summary
    noisy = og.evaluate("claw", "oracle", limit=3, noise="heavy", out=viewer.folder / "noisy")
    assert viewer.run("noisy/clean")["summary"] == noisy["noise"]["clean"]
    assert sum(row["noise"] for row in viewer.run("noisy")["rows"]) == sum(
        noisy["noise"]["injections"].values()
    )


def test_curves_give_the_share_won_within_a_budget_and_leave_faults_out(viewer):
    counting_run(viewer.folder / "run", MIXED)
    curves = viewer.run("run")["curves"]
    assert curves["steps"] == [[2, 0.2], [4, 0.4], [6, 0.6], [7, 0.6]]
    assert [round(cost, 2) for cost, _ in curves["cost"]] == [0.02, 0.04, 0.06, 0.07]


def test_filters_search_and_order(viewer, monkeypatch):
    counting_run(viewer.folder / "run", MIXED)
    assert tasks(viewer.run("run", outcome="failure")) == [1, 5]
    assert tasks(viewer.run("run", outcome="fault")) == [3]
    assert tasks(viewer.run("run", tag="even", sort="steps", descending=True)) == [4, 2, 0]
    assert tasks(viewer.run("run", search='"AMOUNT": -7')) == [1, 5]
    assert tasks(viewer.run("run", search="count to 3")) == [2]
    assert tasks(viewer.run("run", search="agent_seconds")) == []  # a key of the file, and nobody's words
    monkeypatch.setattr(runs, "PAGE", 4)
    assert tasks(viewer.run("run", page=1)) == tasks(viewer.run("run", page=9)) == [4, 5]


def test_any_text_is_found(viewer):
    agent = Plays(og.call("echo", text="Straße ÉTÉ \udc80 \\n"))
    og.evaluate("tests.helpers:Counter", agent, limit=1, out=viewer.folder / "run")
    assert [viewer.run("run", search=words)["matches"] for words in ("été", "straße", "\\n", "ete")] == [
        1,
        1,
        1,
        0,
    ]


def test_a_growing_file_is_followed_and_a_torn_line_is_a_notice(viewer):
    counting_run(run := viewer.folder / "run", MIXED)
    lines, file = lines_of(run), run / "episodes.jsonl"
    (run / "summary.json").unlink()
    file.write_bytes(lines[0] + lines[1][:99])
    torn = viewer.run("run")
    assert (tasks(torn), torn["state"], "last line is incomplete" in torn["notices"][0]) == (
        [0],
        "running",
        True,
    )
    assert "rows" not in viewer.ask("run", run="run", filter={}, revision=torn["revision"])
    with file.open("ab") as growing:
        growing.write(lines[1][99:] + lines[2].rstrip())
    assert (tasks(whole := viewer.run("run")), whole["notices"]) == ([0, 1, 2], [])
    with file.open("ab") as growing:
        growing.write(b"\n" + lines[3])
    assert tasks(viewer.run("run")) == [0, 1, 2, 3]
    file.write_bytes(b"".join(reversed(lines)))  # in place, and longer
    assert tasks(viewer.run("run")) == [5, 4, 3, 2, 1, 0]
    assert viewer.ask("episode", at={"run": "run", "task": "count/1"})["next"]["task"] == "count/0"


def test_lines_that_cannot_be_read_cost_only_themselves(viewer):
    counting_run(run := viewer.folder / "run", MIXED)
    lines = lines_of(run)
    newer = lines[1].replace(b'"version": 1', b'"version": 2')
    wrong = lines[2].replace(b'"cost": 0.01', b'"cost": "free"')
    rest = [
        b"\xef\xbb\xbf" + lines[0],
        b"junk\n",
        b"\r\n",
        newer,
        wrong,
        lines[4].replace(b"\n", b"\r\n"),
        lines[4],
    ]
    (run / "episodes.jsonl").write_bytes(b"".join(rest))
    shown = viewer.run("run")
    assert [(row["task"], row["copy"]) for row in shown["rows"]] == [
        ("count/0", 0),
        ("count/4", 0),
        ("count/4", 1),
    ]
    assert [notice.split()[:4] for notice in shown["notices"]] == [
        ["Line", "2", "is", "not"],
        ["Line", "4", "has", "version"],
        ["Line", "5", "has", "tokens"],
    ]


def test_a_file_that_another_program_wrote_again_reads_the_same(viewer):
    summary = counting_run(run := viewer.folder / "run", MIXED)
    lines = [json.dumps(json.loads(line), sort_keys=True, separators=",:") for line in lines_of(run)]
    (run / "episodes.jsonl").write_text("\n".join(lines))
    assert viewer.run("run")["summary"] == summary


def test_a_long_file_is_shown_as_it_is_read(viewer, monkeypatch):
    counting_run(viewer.folder / "run", MIXED)
    monkeypatch.setattr(runs, "_READING_SECONDS", 0)
    assert (tasks(first := viewer.run("run")), 0.5 < first["unread"] < 1) == ([0], True)
    assert viewer.ask("episode", at={"run": "run", "task": "count/5"})["outcome"] == "failure"
    with pytest.raises(Refused, match="no episode of count/9"):
        viewer.ask("episode", at={"run": "run", "task": "count/9"})


def test_a_fault_or_a_changed_task_is_no_flip(viewer):
    counting_run(viewer.folder / "a", ["success", "failure", "success", "success", "success", "failure"])
    counting_run(
        viewer.folder / "b", ["failure", "success", "fault", "failure", "success", "success", "success"]
    )
    edit_traces(
        viewer.folder / "b", lambda t: t.update(task_digest="new") if t["task_id"] == "count/3" else None
    )
    shown = viewer.ask("compare", first="a", second="b")
    assert [(flip["task"][-1], flip["change"]) for flip in shown["flips"]] == [("0", -1), ("1", 1), ("5", 1)]
    assert shown["left_out"] == {"in_one_run": 1, "changed": 1, "only_faults": 1}
    assert ([run["summary"]["success_rate"] for run in shown["runs"]], shown["gain"]) == ([0.5, 0.75], 0.25)


@pytest.mark.parametrize(
    "edit", [lambda trace: trace.update(version="1"), lambda trace: trace["steps"][0].update(reward=None)]
)
def test_a_line_that_would_not_open_is_not_counted(viewer, edit):
    counting_run(run := viewer.folder / "run", ["success"])
    edit_traces(run, edit)
    shown = viewer.run("run")
    assert (shown["summary"]["episodes"], len(shown["notices"])) == (0, 1)
