from dataclasses import replace

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.core.calls import Result
from orchard_gym.core.seam import Limit, ToolWrapper
from tests.helpers import Counter, add


class Mark(ToolWrapper):
    def __init__(self, env, mark):
        super().__init__(env)
        self.mark = mark

    def _on_call(self, call, proceed):
        result = proceed(replace(call, arguments={"text": call.arguments["text"] + self.mark}))
        return Result(f"{result.content} {self.mark}")

    def _on_messages(self, messages):
        return [{**message, "content": f"{self.mark}({message['content']})"} for message in messages]

    def _on_system_prompt(self, prompt):
        return prompt + self.mark

    def _on_tools(self, schemas):
        return [*schemas, self.mark]


class Other(ToolWrapper):
    pass


def test_hooks_nest_across_gymnasiums_wrappers_and_leave_the_inner_env_alone():
    base = Counter(tasks=1)
    inner = Mark(base, "i")
    outer = Mark(gym.wrappers.TimeLimit(inner, 9), "o")
    assert outer.reset()[0]["text"] == "o(i(Count to 1.))"
    for env, text, marks in [(outer, "o(i(-oi i o))", "io"), (inner, "i(-i i)", "i"), (base, "-", "")]:
        obs, _, _, _, info = env.step(og.call("echo", text="-"))
        assert obs["text"] == info["messages"][0]["content"] == text
        assert og.get_system_prompt(env) == base.system_prompt + marks
        assert og.get_tools(env)[5:] == list(marks)


def test_hooks_do_not_reach_an_env_inside_a_tool():
    base = Counter()
    base.echo = lambda text, times: Counter(tasks=1).reset()[0]["text"]
    env = Mark(base, "o")
    env.reset()
    assert env.step(og.call("echo", text=""))[0]["text"] == "o(Count to 1. o)"


def test_each_wrapper_has_its_own_random_stream():
    def draws(env, *wrappers, seed=0):
        env.reset(seed=seed)
        return [wrapper._rng.random() for wrapper in wrappers], env.step(og.call("roll"))[0]["text"]

    alone = ToolWrapper(Counter())
    other = Other(Counter())
    first = ToolWrapper(other)
    second = ToolWrapper(first)
    stacked, roll = draws(second, first, second, other)
    assert len(set(stacked)) == 3
    assert draws(alone, alone) == (stacked[:1], roll)
    assert draws(Counter()) == ([], roll)
    assert draws(alone, alone, seed=1)[0] != stacked[:1]


class Refusing(ToolWrapper):
    def _on_call(self, call, proceed):
        raise og.ToolError("Busy.")


def test_a_call_that_a_wrapper_refuses_costs_a_step_and_is_offered_again():
    env = Refusing(Counter(tasks=1, max_steps=2))
    env.reset()
    assert env.step(add(1))[0]["text"] == "Error: Busy."
    assert (og.oracle_action(env), env.unwrapped.total) == (add(1), 0)
    assert env.step(add(1))[1:4] == (0, False, True)


@pytest.mark.parametrize(("score", "flags"), [(False, (0, False, True)), (True, (1, True, True))])
def test_a_wrappers_limit(score, flags):
    class AtOne(ToolWrapper):
        def _limit_reached(self):
            return Limit("count", "It got to one.", score) if self.unwrapped.total else None

    env = AtOne(Counter(tasks=1))
    env.reset()
    assert env.step(add(1))[1:4] == flags
