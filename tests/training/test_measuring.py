import json
import re
import time
import types

import gymnasium as gym
import numpy as np
import pytest

import orchard_gym as og
from orchard_gym.training import measure_values
from orchard_gym.wrappers import ToolNoise, WallClockLimit
from tests.helpers import Counter, Screen, add
from tests.infra.scripted_model import says
from tests.test_examples import run
from tests.training.plays import GUI_TASK, SUBMIT, Fickle, play

pytestmark = pytest.mark.slow


class Slips:
    """Plays the reference solution, with one more action at some step."""

    def __init__(self, step, action):
        self.left, self.action = step, action

    def start(self, env):
        self.env = env

    def __call__(self, obs, info):
        self.left -= 1
        return self.action if self.left == -1 else og.oracle_action(self.env)


STRAY = og.call("Calendar__add_calendar_event", title="Stray")


@pytest.mark.parametrize("step", range(4))
def test_on_claw_the_value_falls_at_the_planted_mistake(step):
    trace = play("claw", Slips(step, STRAY), "clear-a-day/1")
    values = measure_values(trace, Fickle(0.1), rollouts=20, concurrency=2)
    assert len(values) == len(trace.steps) + 1
    assert min(values[: step + 1]) > 0.3 and set(values[step + 1 :]) == {0}


def test_the_example_finds_its_mistake(tmp_path):
    *steps, segments, weights = run("credit.py", cwd=tmp_path)
    changes = [
        float(after) - float(before) for before, after in re.findall(r"(\S+) -> (\S+)", "\n".join(steps))
    ]
    assert changes.index(min(changes)) == 4 and changes[4] < -0.5
    assert segments.endswith(", 4)]") and len(json.loads(weights.removeprefix("Weights: "))) == 4


def test_on_swe_the_value_falls_where_the_fix_is_undone():
    with gym.make("Orchard/SWE-v0", task_id="ledger/1") as env:
        env.reset(seed=0)
        actions = [og.oracle_action(env), og.call("bash", command="git checkout ."), SUBMIT]
    assert measure_values(play("swe", actions, "ledger/1"), "noop", rollouts=1) == [0, 1, 0, 0]


def test_on_the_gui_the_value_falls_where_the_switch_is_flipped_back():
    flip, done = (step.action for step in play("gui", "oracle", GUI_TASK).steps)
    assert measure_values(play("gui", [flip, flip, done], GUI_TASK), "noop", rollouts=1) == [0, 1, 0, 0]


def test_on_the_gui_the_reference_goes_on_from_where_the_trace_is():
    assert measure_values(play("gui", "oracle", GUI_TASK), "oracle", rollouts=1) == [1, 1, 1]


def test_values_are_the_agents_chances_and_repeat():
    trace = play(Counter(), "oracle")
    values = measure_values(trace, Fickle(0.5), rollouts=300, env=Counter())
    assert values == pytest.approx([0.25, 0.5, 1, 1], abs=0.08)
    assert (
        measure_values(trace, Fickle(0.5), rollouts=np.int64(300), seed=np.int64(0), concurrency=3) == values
    )
    assert measure_values(trace, Fickle(0.5), rollouts=300, seed=1) != values


def test_the_random_agent_and_the_noise_differ_between_rollouts():
    class Short(Counter):
        def verify(self, task):
            return og.Verdict(self.total > 0)

    env = Short(max_steps=3, score_at_limit=True)
    assert 0 < measure_values(play(env, [SUBMIT]), "random", rollouts=40, env=env)[0] < 1
    trace = play(ToolNoise(Counter(), rate=0.5, kinds=["failure"]), [SUBMIT])
    assert (
        0
        < measure_values(trace, lambda obs, info: add(2) if "Count" in obs["text"] else SUBMIT, rollouts=20)[
            0
        ]
        < 1
    )


def test_faults_are_left_out_of_the_mean(caplog):
    class Unlucky(Fickle):
        def __call__(self, obs, info):
            if self.random.random() < self.chance:
                return self.random.choice([og.call("fail", how="fault"), None]) or 1 / 0
            return og.oracle_action(self.env)

    trace = play(Counter(), "oracle")
    assert measure_values(trace, Unlucky(0)) == [1, 1, 1, 1] and not caplog.records
    assert measure_values(trace, Unlucky(0.3), rollouts=20) == [1, 1, 1, 1]
    assert caplog.text.count("of 60 rollouts from the trace of count/2 had a fault") == 1
    with pytest.raises(og.Fault, match="Every rollout from step 0"):
        measure_values(trace, Unlucky(1))


@pytest.mark.parametrize("form", ["native", "text"])
def test_react_goes_on_with_the_history_that_it_had(scripted_model, form):
    def reply(name, **arguments):
        if form == "text":
            return says(f"<tool_call>{og.call(name, **arguments)}</tool_call>")
        return says("Hm.", [(name, json.dumps(arguments))])

    model = {"model": "m", "base_url": scripted_model.url}
    model["model_args"] = {"tool_calls": form, "max_images": 2, "seed": 1}
    scripted_model.replies = [
        reply("add", amount=1),
        reply("add", amount=1),
        reply("add", amount=1),
        reply("submit"),
    ]
    trace = play(Screen(), "react", **model)
    played, scripted_model.requests = scripted_model.requests, []
    scripted_model.replies = lambda request: reply("submit")
    assert measure_values(trace, "react", rollouts=2, **model) == [0, 0, 1, 0, 0]
    asked = scripted_model.requests
    assert [each["messages"] for each in asked] == [each["messages"] for each in played for _ in range(2)]
    assert len({each["seed"] for each in asked}) == 8


def test_an_agent_recalls_the_traces_own_moves():
    histories = []

    class Remembers:
        def start(self, env):
            self.moves = []

        async def recall(self, obs, info, action):
            self.moves.append((obs.pop("text"), action))

        def __call__(self, obs, info):
            histories.append([*self.moves, obs.pop("text")])
            return SUBMIT

    measure_values(play(Counter(), [add(5), SUBMIT]), Remembers(), rollouts=2)
    assert histories == [["Count to 2."]] * 2 + [[("Count to 2.", add(5)), "5"]] * 2


def test_an_agent_without_recall_is_shown_the_observations(caplog):
    class Reads:
        def start(self, env):
            self.texts = []

        def __call__(self, obs, info):
            self.texts.append(obs["text"])
            missing = int(self.texts[0][-2]) - (int(self.texts[-1]) if self.texts[1:] else 0)
            return add(missing) if missing else SUBMIT

    assert measure_values(play(Counter(), [add(2), SUBMIT]), Reads()) == [1, 1, 1]
    assert not caplog.records
    assert measure_values(play(Counter(), [add(7), SUBMIT]), Reads()) == [1, 1, 0]
    assert caplog.text.count("recall(obs, info, action)") == 1


def test_a_team_is_measured_with_its_partners():
    trace = play("Orchard/Claw-A2A-v0", "oracle", "clear-a-day/1", roles={"calendar": "rules"})
    assert measure_values(trace, "oracle", rollouts=1) == [1] * (len(trace.steps) + 1)
    assert measure_values(trace, "noop", rollouts=1)[0] == 0
    trace.agent["roles"]["calendar"]["name"] = "react"
    with pytest.raises(og.InputError, match="policy that played calendar"):
        measure_values(trace, "oracle")


def test_one_rollouts_time_is_not_charged_to_the_next(monkeypatch):
    trace = play(WallClockLimit(Counter(), 60), "oracle")
    clock = types.SimpleNamespace(now=time.monotonic(), monotonic=lambda: clock.now)
    monkeypatch.setattr("orchard_gym.wrappers.limits.time", clock)

    class Slow(Fickle):
        def __call__(self, obs, info):
            clock.now += 15
            return super().__call__(obs, info)

    assert measure_values(trace, Slow(0), rollouts=3) == [1] * 4


def test_a_trace_that_cannot_be_replayed_is_an_error():
    changed = play(Counter(), "oracle")
    changed.steps[1].messages[0]["content"] = "3"
    with pytest.raises(og.InputError, match="no longer replays the same: step 2"):
        measure_values(changed, "oracle")
    with pytest.raises(og.InputError, match="wall-clock"):
        measure_values(play(WallClockLimit(Counter(), 1e-9), "oracle"), "oracle")
    with pytest.raises(og.InputError, match="ended in the fault"):
        measure_values(play(Counter(), [og.call("fail", how="fault")]), "oracle")
    env = Counter(taskset=og.Taskset([og.Task(id="count/2", prompt="", data={"target": 0, "log": []})]))
    with pytest.raises(og.InputError, match="env="):
        measure_values(play(env, [SUBMIT]), "noop")
    assert measure_values(play(env, [SUBMIT]), "noop", env=env) == [1, 1]


def test_an_env_that_does_not_fork_says_so():
    class Outside(Counter):
        forkable = False

    with pytest.raises(og.ForkError, match="does not fork"):
        measure_values(play(Outside(), "oracle"), "oracle", env=Outside())
