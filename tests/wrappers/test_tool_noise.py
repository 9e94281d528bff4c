"""On a user's own env. Each domain's trouble has its own file."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

import orchard_gym as og
from orchard_gym.wrappers import ToolNoise
from tests.helpers import Counter, add
from tests.wrappers.envs import Ledger
from tests.wrappers.plays import play

READ = og.call("entries")


def reading_tasks(length):
    solution = [action for _ in range(length) for action in (add(1), READ)]
    task = og.Task(id="count", prompt="Count.", data={"target": length, "log": []}, solution=solution)
    return og.Taskset([task])


@given(
    seed=st.integers(0, 10**6),
    length=st.integers(1, 8),
    spare=st.integers(0, 40),
    dials=st.lists(st.tuples(st.sampled_from([0.3, 1]), st.integers(1, 3)), min_size=1, max_size=2),
)
def test_the_reference_wins_within_any_step_limit_that_it_wins_in_without_noise(seed, length, spare, dials):
    env = Ledger(taskset=reading_tasks(length), max_steps=2 * length + 1 + spare)
    for rate, level in dials:
        env = ToolNoise(env, rate=rate, level=level)
    assert play(env, seed=seed).reward == 1
    assert env.unwrapped.log == [1] * length


@given(seed=st.integers(0, 10**6), level=st.integers(1, 3), wrappers=st.integers(1, 2))
def test_two_answers_in_a_row_that_agree_are_true_and_failures_stop(seed, level, wrappers):
    env = base = Ledger(max_steps=None)
    for _ in range(wrappers):
        env = ToolNoise(env, rate=1, level=level)
    env.reset(seed=seed)
    base.step(add(12))
    truth = base.step(READ)[0]["text"]
    messages = [env.step(READ)[4]["messages"][0] for _ in range(20)]
    answers = [message["content"] for message in messages if not message["is_error"]]
    assert {first for first, second in itertools.pairwise(answers) if first == second} == {truth}
    runs = itertools.groupby(message["is_error"] for message in messages)
    assert all(len(list(run)) <= level for is_error, run in runs if is_error)


def test_the_rate_is_the_share_of_calls_and_info_lists_exactly_those():
    env = ToolNoise(Counter(max_steps=None), rate=0.3)
    env.reset(seed=0)
    struck = 0
    for number in range(2000):
        obs, _, _, _, info = env.step(og.call("echo", text=f"n{number}"))
        assert len(info["noise"]) == (obs["text"] != f"n{number}")
        struck += len(info["noise"])
    assert 540 < struck < 660


def test_a_failed_write_has_not_run_and_costs_a_step():
    env = ToolNoise(Counter(tasks=1), rate=1, kinds=["failure"])
    env.reset(seed=0)
    obs, _, _, _, info = env.step(add(1))
    assert info["noise"] == [
        {"source": "tool", "kind": "failure", "detail": "It did not run.", "tool": "add"}
    ]
    assert (
        info["messages"][0]["is_error"] and "format_error" not in info and "noise" not in obs["text"].lower()
    )
    assert (env.unwrapped.total, env.unwrapped._episode.steps, og.oracle_action(env)) == (0, 1, add(1))


def test_noise_takes_at_most_half_of_the_spare_steps():
    env = ToolNoise(Counter(tasks=1, max_steps=42), rate=1, kinds=["failure"])
    done = play(env, actions=[og.call("echo", text=str(number)) for number in range(42)])
    assert len(done.noise) == (42 - 2) // 2


def test_a_step_of_many_calls_does_not_use_up_the_noise():
    env = ToolNoise(Counter(tasks=1, max_steps=42), rate=1, kinds=["failure"])
    flood = f"[{', '.join(og.call('echo', text='x', times=number) for number in range(128))}]"
    done = play(env, actions=[flood, *(og.call("echo", text=str(number)) for number in range(41))])
    assert [len(info["noise"]) for info in done.infos[1:21]] == [128] + [1] * 19


def test_items_without_an_id_are_never_repeated():
    env = ToolNoise(Ledger(max_steps=None), rate=1, kinds=["redundant"], level=3)
    for seed in range(20):
        assert play(env, seed=seed, actions=[add(7), READ]).texts[2].count('"amount":7') == 1


def test_the_clean_actions_fail_when_replayed_blindly():
    actions = play(Counter(), "count/4").actions
    env = ToolNoise(Counter(), rate=0.5, kinds=["failure"])
    assert sum(play(env, "count/4", seed, actions).reward for seed in range(50)) < 15


def test_garbling_needs_a_tool_that_is_safe_to_call_again():
    assert ToolNoise(Counter()).kinds == ("failure", "redundant")
    assert len(ToolNoise(Ledger()).kinds) == 4
    with pytest.raises(og.InputError, match=r"makes no sense for Counter.*read_only=True"):
        ToolNoise(Counter(), kinds=["misleading"])
