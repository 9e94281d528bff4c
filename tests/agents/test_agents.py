import threading
from typing import Literal

import pydantic
import pytest

import orchard_gym as og
from orchard_gym.agents.protocol import start_agent
from tests.helpers import Counter, add, read_rows


class Planner:
    def __init__(self):
        self.plans = {"next": [og.call("submit"), add(1)]}
        self.model = threading.Lock()  # cannot be deep-copied

    def start(self, env):
        self.plans["next"].append(og.call("roll"))

    def __call__(self, obs, info):
        return self.plans["next"].pop()


async def counts_at_once(obs, info):
    return add(int(obs["text"][-2])) if obs["text"].startswith("Count") else og.call("submit")


@pytest.mark.parametrize(
    ("agent", "successes", "steps"),
    [
        ("oracle", 4, 3.5),
        ("noop", 0, 0),
        (Planner(), 1, 3),
        (f"{__name__}:Planner", 1, 3),
        (counts_at_once, 4, 2),
        (f"{__name__}:counts_at_once", 4, 2),
    ],
)
def test_each_kind_of_agent_plays(agent, successes, steps):
    summary = og.evaluate(Counter, agent, concurrency=2)
    assert (summary["faults"], summary["successes"], summary["mean_steps"]) == (0, successes, steps)


def test_an_episodes_agent_has_its_own_lists_and_shares_the_model():
    agent = Planner()
    fresh = start_agent(agent, Counter())
    assert (len(agent.plans["next"]), len(fresh.plans["next"])) == (2, 3)
    assert fresh.model is agent.model


class Point(pydantic.BaseModel):
    x: int = pydantic.Field(ge=5, le=7)
    side: Literal["left", "right"]


class Typed(Counter):
    @og.tool
    def draw(self, point: Point, size: tuple[int, float], name: str | None, bold: bool, rest: list[str]):
        """Take many types."""


def test_the_random_agent_writes_valid_calls_that_its_seed_fixes(tmp_path):
    def play(name, seed):
        og.evaluate(Typed, "random", seed=seed, repeats=3, out=tmp_path / name)
        return [step for trace in read_rows(tmp_path / name / "episodes.jsonl") for step in trace["steps"]]

    steps = play("a", 0)
    assert {step["messages"][0]["name"] for step in steps} == {
        "add",
        "echo",
        "roll",
        "fail",
        "draw",
        "submit",
    }
    assert not any("format_error" in step["info"] for step in steps)
    same, other = ([step["action"] for step in play(*run)] for run in (("b", 0), ("c", 1)))
    assert [step["action"] for step in steps] == same != other


def test_an_agent_that_raises_is_a_fault_that_says_where():
    summary = og.evaluate(Counter, lambda obs, info: obs["typo"], limit=1)
    assert (summary["faults"], summary["success_rate"]) == (1, None)
    reason = summary["by_fault"]["agent_failed"]["example"]
    assert reason.startswith(f"The agent raised KeyError: 'typo' ({__file__}, line ")


@pytest.mark.parametrize(
    ("agent", "options", "problem"),
    [
        ("orakel", {}, "must be oracle, noop, random, react, cmd:COMMAND or module:callable, not 'orakel'"),
        ("no_such_module:act", {}, "cannot be imported"),
        ("tests.helpers:ROOT", {}, "An agent is a callable"),
        ("react", {}, "needs a model"),
        ("react", {"model": "m"}, "Set OPENAI_API_KEY"),
        ("oracle", {"model": "m"}, "for the react agent and cmd: only"),
        (lambda obs, info: None, {}, "The agent returned NoneType"),
    ],
)
def test_a_bad_agent_is_named(agent, options, problem):
    with pytest.raises(og.InputError, match=problem):
        og.evaluate(Counter, agent, **options)
