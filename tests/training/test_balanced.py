import asyncio
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orchard_gym as og
from orchard_gym.training import BalancedRollout, Outcome, hybrid_advantages, is_informative
from orchard_gym.wrappers import WallClockLimit
from tests.helpers import Counter, add
from tests.training.plays import SUBMIT, Fickle, play

RANKS = {"completed": 0, "truncated": 1, "timed_out": 2, "fault": 3}

outcomes = st.builds(
    Outcome,
    st.sampled_from([1, 1, 0, -1, None]),
    length=st.integers(0, 3),
    status=st.sampled_from(["completed"] * 4 + list(RANKS)),
)


def best_group(drawn, size, lowest, highest):
    """By trying every subset of the usable rollouts."""
    usable = [index for index, each in enumerate(drawn) if RANKS[each.status] < 2]
    ideal = round(size * (lowest + highest) / 2)
    candidates = []
    for group in itertools.combinations(usable, size):
        wins = sum(drawn[index].reward > 0 for index in group)
        if lowest <= Fraction(wins, size) <= highest:
            ranks = sorted((RANKS[drawn[index].status], drawn[index].length, index) for index in group)
            candidates.append((abs(wins - ideal), wins, ranks, set(group)))
    return min(candidates)[-1] if candidates else None


def as_in_the_paper(stream, size, budget, stride, lowest, highest):
    for spent in [*range(stride, budget, stride), budget]:
        if group := best_group(stream[:spent], size, lowest, highest):
            return spent, group
    if group := best_group(stream[:budget], size, Fraction(0), Fraction(1)):
        return budget, group
    order = sorted(range(budget), key=lambda index: (RANKS[stream[index].status], stream[index].length))
    return budget, set(order[:size])


@given(st.lists(outcomes, min_size=10, max_size=10), st.data())
def test_it_spends_and_picks_as_the_papers_algorithm(stream, data):
    size = data.draw(st.integers(1, 5))
    budget = data.draw(st.integers(size, 10))
    stride = data.draw(st.integers(1, budget))
    lowest = Fraction(data.draw(st.integers(0, 10)), 10)
    highest = Fraction(
        data.draw(st.integers(math.ceil(Fraction(math.ceil(lowest * size), size) * 10), 10)), 10
    )
    bar = BalancedRollout(
        group_size=size, budget=budget, stride=stride, positive_share=(float(lowest), float(highest))
    )
    spent = 0
    while more := bar.needed(stream[:spent]):
        spent += more
    picked = bar.select_indices(stream[:spent])
    assert len(picked) == size
    assert (spent, set(picked)) == as_in_the_paper(stream, size, budget, stride, lowest, highest)


def test_the_papers_setting_spends_its_whole_budget_and_a_stride_stops_early():
    assert BalancedRollout().needed([]) == 16
    bar = BalancedRollout(stride=2)
    assert bar.needed([]) == 8
    assert bar.needed([1, 0] * 4) == 0
    assert bar.needed([1] * 8) == 4
    assert bar.needed([1] * 16) == bar.needed([1] * 20) == 0


def test_faults_are_never_negatives():
    bar = BalancedRollout(group_size=4, budget=6, stride=1)
    assert bar.needed([1, 1, None, math.nan]) == 2
    assert bar.select_indices([1, None, 1, None, 1, 1]) == [0, 2, 4, 5]
    assert bar.select([None, 0, None, 1, None, None]) == [1, 0, None, None]


def test_a_share_that_floats_miss_still_counts():
    bar = BalancedRollout(group_size=25, budget=25, positive_share=(0.28, 0.28))
    assert sum(bar.select([1] * 20 + [0] * 20)) == 7


def test_traces_rank_by_status_and_then_by_length():
    env = Counter(max_steps=3)
    traces = [
        play(env, [add(0)] * 3),  # truncated
        play(env, [og.call("fail", how="fault")]),
        play(env, [add(5), add(5), SUBMIT]),
        play(env, [add(1), add(1), SUBMIT]),
        play(env, [add(2), SUBMIT]),
        play(WallClockLimit(Counter(), 1e-9), [SUBMIT]),
    ]
    assert BalancedRollout(group_size=2).select_indices(traces) == [4, 2]
    assert BalancedRollout(group_size=6).select_indices(traces) == [4, 3, 2, 0, 5, 1]
    for trace, tokens in ((traces[3], 1), (traces[4], 50)):
        for step in trace.steps:
            step.model = {"completion_tokens": tokens}
    assert BalancedRollout(group_size=2).select(traces)[0] is traces[3]


def test_a_step_with_no_token_count_does_not_make_a_trace_short():
    def counted(*tokens):
        trace = play(Counter(), [add(0)] * (len(tokens) - 2) + [add(2), SUBMIT])
        for step, count in zip(trace.steps, tokens, strict=True):
            step.model = {"unreadable": "..."} if count is None else {"completion_tokens": count}
        return trace

    traces = [counted(None, 90, 90), counted(None, None, None, None), counted(50, 50), counted(90, 90)]
    assert BalancedRollout(group_size=4).select_indices(traces) == [2, 3, 0, 1]


def test_a_time_out_that_fills_a_group_counts_with_its_reward():
    group = BalancedRollout(group_size=2).select([None, Outcome(0, status="timed_out"), 1])
    assert is_informative(group) and hybrid_advantages(group, [False] * 2) == [1, -1]


def test_it_takes_numpys_numbers_and_any_iterable():
    bar = BalancedRollout(group_size=np.int64(2), budget=np.int64(4), stride=np.int64(1))
    assert type(bar.needed([])) is int and bar.select(np.array([0, 0, 1])) == [1, 0]
    traces = bar.select(og.collect(Counter(), "oracle", ["count/2"] * 3, concurrency=1))
    assert [trace.repeat for trace in traces] == [0, 1]


def test_a_traces_verdict_counts_and_not_its_partial_reward():
    class Generous(Counter):
        def verify(self, task):
            return og.Verdict(self.total == 2, reward=1 + self.total)

    lost, won = play(Generous(), [SUBMIT]), play(Generous(), [add(2), SUBMIT])
    assert BalancedRollout(group_size=2, stride=1).needed([lost, won]) == 0


@pytest.mark.parametrize(
    ("group", "is_kept"),
    [
        ([1, 0], True),
        (np.array([1, -1]), True),
        ([1, 1], False),
        ([0, -1], False),
        ([0.1 + 0.2, 0.3], False),
        ([1, 0, None], False),
        ([1], False),
        ([], False),
    ],
)
def test_the_group_filter(group, is_kept):
    assert is_informative(group) is is_kept


def test_many_prompts_in_batches_and_in_coroutines_get_the_same_groups():
    bar, ids = BalancedRollout(group_size=4, budget=12, stride=2), [f"clear-a-day/{n}" for n in range(1, 7)]

    def episodes(id, done):
        return [{"task_id": id, "repeat": len(done) + n} for n in range(bar.needed(done))]

    tries = {id: [] for id in ids}
    while batch := [episode for id, done in tries.items() for episode in episodes(id, done)]:
        for trace in og.collect("claw", Fickle(0.15), batch, concurrency=2):
            tries[trace.task_id].append(trace)

    async def one(id):
        done = []
        while batch := episodes(id, done):
            done += [trace async for trace in og.collect("claw", Fickle(0.15), batch, concurrency=2)]
        return done

    async def all_of_them():
        return await asyncio.gather(*map(one, ids))

    def summary(done):
        return len(done), [(trace.reward, len(trace.steps)) for trace in bar.select(done)]

    assert list(map(summary, tries.values())) == list(map(summary, asyncio.run(all_of_them())))
    early = [done for done in tries.values() if len(done) < bar.budget]
    assert early and all([trace.reward for trace in bar.select(done)] == [1, 1, 0, 0] for done in early)


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: BalancedRollout(group_size=0), "group_size must be"),
        (lambda: BalancedRollout(budget=4), "cannot fill a group of 8"),
        (lambda: BalancedRollout(stride=17), "more than the budget"),
        (lambda: BalancedRollout(positive_share=(0.7, 0.2)), "lowest, highest"),
        (lambda: BalancedRollout(positive_share=0.5), "must be a list"),
        (lambda: BalancedRollout(group_size=3), "Widen positive_share"),
        (lambda: BalancedRollout().select([1, 0]), "from 2 rollouts"),
        (lambda: BalancedRollout().needed(["1"]), "finite number"),
        (lambda: Outcome(math.inf), "finite number"),
        (lambda: Outcome(1, status="aborted"), "status must be"),
        (lambda: Outcome(1, length=-1), "length must be"),
    ],
)
def test_bad_input_is_named(make, error):
    with pytest.raises(og.InputError, match=error):
        make()
