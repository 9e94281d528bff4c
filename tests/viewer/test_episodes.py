"""What an episode's page is told: its steps, where they point, and what Claw's verifier made of them."""

import json

import pytest

import orchard_gym as og
from orchard_gym.core.calls import FINISH
from orchard_gym.core.parsing import parse_action
from orchard_gym.traces.format import Seen
from orchard_gym.viewer.pointing import Reader
from tests.helpers import add
from tests.viewer.stage import COUNTER, WAIT, Plays, Refused, Viewer, edit_traces, errand

NOTE, CARD = og.call("Notes__create_note", title="Picnic"), og.call("Todo__add_card", title="Baskets")
TO_MAIL, TO_CARD = og.call(WAIT, timeout=600), og.call(WAIT, timeout=117)


def test_thinking_words_and_calls_are_told_apart(viewer):
    native = {"role": "assistant", "content": "Adding.", "reasoning_content": "Hm."}
    native["tool_calls"] = [{"id": "1", "function": {"name": "add", "arguments": '{"amount": 2}'}}]
    tagged = f"<think>Twice.</think>Here.<tool_call>{add(1)}</tool_call><tool_call>{add('x')}</tool_call>"
    agent = Plays(json.dumps(native), tagged, "no call", FINISH)
    og.evaluate(COUNTER, agent, task_id="count/1", out=viewer.folder / "run")
    _, first, second, third, last = viewer.ask("episode", at={"run": "run", "task": "count/1"})["frames"]
    assert [(each["thinking"], each["words"]) for each in (first, second)] == [
        ("Hm.", "Adding."),
        ("Twice.", "Here."),
    ]
    assert [(call["arguments"], call["result"]["is_error"]) for call in second["calls"]] == [
        ({"amount": 1}, False),
        ({"amount": "x"}, True),
    ]
    assert (third["calls"], third["info"]["format_error"], last["action"]) == ([], True, None)


QWEN = f"<tool_call>{og.call('computer_use', action='left_click', coordinate=[500, 250])}</tool_call>"


@pytest.mark.parametrize(
    ("options", "action", "points", "target"),
    [
        ({}, og.call("click", point_2d=[20, 30]), [(20, 30)], "Save"),
        ({}, og.call("click", element=7), [(30, 25)], "Save"),
        ({}, og.call("drag", end_point_2d=[9, 9], start_element=7), [(30, 25), (9, 9)], "Save"),
        ({}, og.call("click", point_2d=[9000, 1]), [], ""),
        ({"coordinates": "normalized"}, og.call("click", point_2d=[500, 500]), [(200, 100)], ""),
        ({"action_format": "qwen"}, QWEN, [(200, 50)], ""),
        ({"action_format": "ui-tars"}, "Action: click(start_box='(500,250)')", [(200, 50)], ""),
    ],
)
def test_an_action_is_placed_in_pixels(options, action, points, target):
    png = b"\x89PNG\r\n\x1a\n" + bytes(8) + (400).to_bytes(4) + (200).to_bytes(4)
    seen = Seen(
        messages=[], image="x", info={"elements": [{"id": 7, "name": "Save", "box": [10, 10, 40, 30]}]}
    )
    reader = Reader({"kwargs": options}, lambda _: png)
    [mark] = reader.marks(reader.calls_in(action, seen) or parse_action(action).calls, seen)
    assert (mark["points"], mark["target"]) == (points, target)


@pytest.mark.parametrize("others", [[TO_CARD, CARD], []], ids=["no judge", "another problem"])
def test_text_that_no_judge_read_is_not_called_matched(errands, others):
    viewer, _ = errands
    scenario = json.loads((viewer.folder / "scenarios/errand-1.json").read_text())
    for part in (scenario, *scenario["events"]):
        part.pop("orchard", None)  # so Gaia2's rules hold
    (file := viewer.folder / "gaia.json").write_text(json.dumps(scenario))
    agent = Plays(TO_MAIL, NOTE.replace("Picnic", "Outing"), *others, "Done.")
    og.evaluate("claw", agent, taskset=file, out=(out := viewer.folder / f"gaia-{len(others)}"))
    assert [trace.fault for trace in og.read_traces(out)] == ["judge_missing" if others else None]
    nodes = viewer.ask("history", at={"run": out.name, "task": "errand/1"})["nodes"]
    assert [node["status"] for node in nodes if node["id"] == "action-1"] == ["unjudged"]


@pytest.fixture(scope="module")
def errands(tmp_path_factory):
    with Viewer(tmp_path_factory.mktemp("errands")) as viewer:
        path, runs = viewer.ask("save_draft", draft=errand(viewer))["path"], iter(range(99))

        def play(*actions, **options):
            name = f"run-{next(runs)}"
            og.evaluate("claw", Plays(*actions), taskset=path, out=viewer.folder / name, **options)
            return {"run": name, "task": "errand/1"}

        yield viewer, play


@pytest.mark.parametrize(
    ("actions", "note", "card", "reply", "extras"),
    [
        ([TO_MAIL, NOTE, TO_CARD, CARD, "Done."], "matched", "matched", "matched", 0),
        ([TO_MAIL, NOTE, "Done."], "matched", "missed", "matched", 0),
        ([TO_MAIL, NOTE, og.call(WAIT, timeout=200), CARD, "Done."], "matched", "late", "matched", 0),
        ([TO_MAIL, NOTE, CARD, "Done."], "matched", "early", "matched", 0),
        ([NOTE, TO_MAIL, TO_CARD, CARD, "Done."], "early", "matched", "matched", 0),
        (
            [TO_MAIL, NOTE.replace("Picnic", "Other"), TO_CARD, CARD, "Done."],
            "wrong",
            "matched",
            "matched",
            0,
        ),
        ([TO_MAIL, NOTE, NOTE, TO_CARD, CARD, "Done."], "matched", "matched", "matched", 1),
        ([TO_MAIL, NOTE, TO_CARD, CARD, "I did nothing."], "matched", "matched", "wrong", 0),
        ([FINISH], "missed", "missed", "unjudged", 0),
    ],
)
def test_the_graph_shows_what_the_verifier_found(errands, actions, note, card, reply, extras):
    viewer, play = errands
    history = viewer.ask("history", at=play(*actions))
    statuses = {node["id"]: node["status"] for node in history["nodes"]}
    assert [statuses[name] for name in ("action-1", "action-2", "reply-1")] == [note, card, reply]
    assert (list(statuses.values()).count("extra"), history["notices"]) == (extras, [])


@pytest.mark.slow
def test_the_graph_agrees_with_the_verdict_on_built_in_tasks(viewer):
    slip = og.call(WAIT, timeout=90)
    og.evaluate("claw", Plays(..., ..., ..., slip, ..., "Done."), limit=25, out=viewer.folder / "a")
    og.evaluate("claw", "oracle", limit=10, noise="heavy", out=viewer.folder / "b")
    verdicts = set()
    for run in "ab":
        for row in viewer.run(run)["rows"]:
            history = viewer.ask("history", at={"run": run, "task": row["task"]})
            bad = {node["status"] for node in history["nodes"]} & {
                "missed",
                "wrong",
                "late",
                "early",
                "extra",
            }
            assert (not bad, history["notices"]) == (row["outcome"] == "success", []), row
            verdicts.add(row["outcome"])
    assert verdicts == {"success", "failure"}


def test_the_timeline_and_the_apps_go_by_step(errands):
    viewer, play = errands
    history = viewer.ask("history", at=(at := play(TO_MAIL, NOTE, TO_CARD, CARD, "Done.")))
    assert [(e["step"], e["actor"], e["time"] - history["began"]) for e in history["entries"]][:4] == [
        (0, "user", 0),
        (1, "agent", 0),
        (1, "world", 60),
        (2, "agent", 61),
    ]
    changes = [viewer.ask("apps", at=at, step=step)["apps"] for step in (0, 1, 2)]
    assert [(each["Emails"], each["Notes"]) for each in changes] == [(0, 0), (1, 0), (1, 1)]
    first = viewer.ask("apps", at=at, step=2, app="Notes")["tables"][0]["rows"][0]
    assert (first["change"], first["record"]["title"]) == ("added", "Picnic")


def test_a_replay_says_where_it_is_not_the_record(errands):
    viewer, play = errands
    cut_short = play(TO_MAIL, NOTE, max_steps=2)
    assert "verifier never ran" in viewer.ask("history", at=cut_short)["notices"][0]
    edit_traces(
        viewer.folder / cut_short["run"], lambda t: t["steps"][1]["messages"][0].update(content="other")
    )
    assert "another way at step 2" in viewer.ask("history", at=cut_short)["notices"][0]
    edit_traces(viewer.folder / cut_short["run"], lambda trace: trace.update(task_digest="old"))
    with pytest.raises(Refused, match="has changed"):
        viewer.ask("history", at=cut_short)
