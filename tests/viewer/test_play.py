"""Playing by hand, through the viewer's routes and in a terminal."""

import json
import threading

import pytest

import orchard_gym as og
from orchard_gym.core.errors import InputError
from orchard_gym.viewer import games
from orchard_gym.viewer.typed import action_for
from tests.helpers import add, cli
from tests.viewer.stage import COUNTER, Plays, Refused, counting_run

pytestmark = pytest.mark.slow

TASK = "cab-plan-b/315"


def follow_hints(viewer, game):
    shown = viewer.ask("episode", at={"game": game})
    while shown["outcome"] == "open":
        action = viewer.ask("hint", game=game)["action"]
        shown = viewer.ask("act", game=game, steps=len(shown["frames"]) - 1, action=action)
    return shown


@pytest.mark.parametrize("choice", [{"env": "claw", "noise": ["heavy"]}, {"env": "Orchard/Claw-A2A-v0"}])
def test_a_played_episode_is_a_trace_that_replays(viewer, choice):
    game = viewer.ask("play", choice=choice, task=TASK, seed=3)["game"]
    assert viewer.ask("history", at={"game": game})["nodes"] is None  # the solution
    with pytest.raises(Refused, match="Finish it first"):
        viewer.ask("save", game=game)
    assert follow_hints(viewer, game)["outcome"] == "success"
    assert viewer.ask("history", at={"game": game})["nodes"]
    assert viewer.ask("save", game=game) == viewer.ask("save", game=game)
    [trace] = og.read_traces(viewer.folder / "played")
    assert (trace.agent, trace.reward) == ({"name": "human"}, 1)
    assert json.loads(cli("replay", viewer.folder / "played", "--json").stdout)["same"] == 1


def test_an_episode_forks_at_every_step(viewer):
    og.evaluate("claw", Plays(..., ..., "I give up."), task_id=TASK, noise="light", out=viewer.folder / "run")
    at = {"run": "run", "task": TASK}
    recorded = viewer.ask("episode", at=at)
    assert recorded["outcome"] == "failure"
    for steps in range(3):
        game = viewer.ask("fork", at=at, steps=steps)["game"]
        shown = follow_hints(viewer, game)
        assert (shown["outcome"], shown["notices"]) == ("success", [])
        for old, new in zip(recorded["frames"][: steps + 1], shown["frames"], strict=False):
            assert (old["messages"], old["calls"]) == (new["messages"], new["calls"])
    with pytest.raises(Refused, match="forks after 0 to"):
        viewer.ask("fork", at=at, steps=len(recorded["frames"]) - 1)


def test_a_fault_is_shown_as_one_and_a_stale_tab_acts_on_nothing(viewer):
    game = viewer.ask("play", choice={"env": COUNTER}, task="count/1")["game"]
    viewer.ask("act", game=game, steps=0, action=add(1))
    with pytest.raises(Refused, match="another tab"):
        viewer.ask("act", game=game, steps=0, action=add(1))
    shown = viewer.ask("act", game=game, steps=1, action=og.call("fail", how="fault"))
    assert (shown["outcome"], shown["is_success"], shown["reward"]) == ("fault", None, 0)
    with pytest.raises(Refused, match="Fork it"):
        viewer.ask("act", game=game, steps=2, action=None)


def test_an_env_that_was_closed_to_make_room_loses_no_step(viewer, monkeypatch):
    monkeypatch.setattr(games, "MAX_OPEN", 1)
    first = viewer.ask("play", choice={"env": COUNTER}, task="count/2")["game"]
    viewer.ask("act", game=first, steps=0, action=add(2))
    viewer.ask("play", choice={"env": COUNTER}, task="count/1")
    assert viewer.ask("episode", at={"game": first})["is_closed"]
    again = viewer.ask("fork", at={"game": first}, steps=1)["game"]
    assert viewer.ask("act", game=again, steps=1, action=None)["outcome"] == "success"


TOOLS = {
    "click": {"point": {"anyOf": [{"type": "array", "items": {"type": "number"}}, {"type": "null"}]}},
    "Mail__send": {"to": {"type": "array", "items": {"type": "string"}}, "body": {"type": "string"}},
    "Mail__list": {"limit": {"type": "integer"}},
    "Chat__list": {},
    "write": {"message": {"type": "string"}},
}
TOOLS = {name: {"name": name, "parameters": {"properties": own}} for name, own in TOOLS.items()}


@pytest.mark.parametrize(
    ("line", "action"),
    [
        ("click 10,20", og.call("click", point=[10, 20])),
        ("click point=[10,20]", og.call("click", point=[10, 20])),
        ("send a@b.c,007 body='1 + 1 = 2'", og.call("Mail__send", to=["a@b.c", "007"], body="1 + 1 = 2")),
        ("send body=42 to=me", og.call("Mail__send", body="42", to=["me"])),
        ("write it's 5 o'clock", og.call("write", message="it's 5 o'clock")),
        ("Mail__list 5", og.call("Mail__list", limit=5)),
        ("All done.", "All done."),
    ],
)
def test_a_typed_line(line, action):
    assert action_for(line, TOOLS) == action


@pytest.mark.parametrize(
    ("line", "words"), [("list", "Which one"), ("send bdy=x", "Write it as"), ("send a 'b", "quotation")]
)
def test_a_slip_in_a_typed_line_costs_no_step(line, words):
    with pytest.raises(InputError, match=words):
        action_for(line, TOOLS)


def test_swe_in_a_terminal(tmp_path):
    typed = ["printf 'a\\033[2Jb'; echo $((6 * 7))", "rm -r gridcalc", "/back", "/nope", "/oracle", "submit"]
    result = cli("play", "swe", "--task-id", "gridcalc/1", "--out", tmp_path, input="\n".join(typed))
    assert "a\\x1b[2Jb42" in result.stdout
    assert "There is no command /nope" in result.stdout
    assert "Success, reward 1" in result.stdout
    assert [len(trace.steps) for trace in og.read_traces(tmp_path)] == [3]


def test_the_gui_in_a_terminal():
    result = cli("play", "gui", "--task-id", "choose-option/311", input="/tools click\n" + "/oracle\n" * 9)
    assert all(words in result.stdout for words in ("element=", "screen.png", "click [point_2d]", "Success"))


def test_a_fork_in_a_terminal(tmp_path):
    counting_run(tmp_path / "run", ["failure"] * 3)
    flags = ("play", "--fork", tmp_path / "run", "--task-id", "count/2", "--step")
    assert "Success" in cli(*flags, 2, "--out", tmp_path / "mine", input="add 1").stdout
    [trace] = og.read_traces(tmp_path / "mine")
    assert (trace.agent["forked_from"]["steps"], [step.action for step in trace.steps]) == (
        2,
        [*[add(1)] * 3, None],
    )
    assert "forks after 0 to 3 steps" in cli(*flags, 9, input="").stderr
    assert "not of Orchard/SWE-v0" in cli(*flags, 1, "swe", input="").stderr
    assert "different run" in cli("play", "claw", "--out", tmp_path / "run", input="").stderr


def test_an_env_that_is_closed_in_a_step_says_so(viewer):
    name = viewer.ask("play", choice={"env": "swe"}, task="gridcalc/1")["game"]
    closing = threading.Timer(0.5, viewer.server.api.games.get(name).close)
    closing.start()
    with pytest.raises(Refused, match="closed"):
        viewer.ask("act", game=name, steps=0, action=og.call("bash", command="sleep 100"))
    closing.join()
