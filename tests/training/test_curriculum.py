import json
import random

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orchard_gym as og
from orchard_gym.training import NoiseAssignment, NoiseCurriculum, hybrid_advantages
from tests.helpers import Counter
from tests.training.plays import play


def curriculum(**options):
    return NoiseCurriculum(Counter(), **{"kinds": ["tool.failure"], "min_samples": 20} | options)


def feed(curriculum, clean, noisy, size=80):
    """One group, in which these shares of the clean and of the noisy rollouts succeed."""
    plan = curriculum.assign(size)
    wins = {
        side: round(share * sum(each.is_noisy == side for each in plan))
        for side, share in enumerate((clean, noisy))
    }
    rewards = []
    for each in plan:
        rewards.append(float(wins[each.is_noisy] > 0))
        wins[each.is_noisy] -= 1
    return curriculum.update(plan, rewards)


@pytest.mark.parametrize(
    ("clean", "noisy", "below", "above"),
    [
        (0.8, 0.8, True, False),
        (0.5, 0.9, True, False),
        (0.8, 0.7, False, True),
        (0.15, 0.10, False, False),  # the threshold itself
        (0.0, 0.0, False, False),
        (5 / 60, 0.0, False, False),
    ],
)
def test_the_gap_decides(clean, noisy, below, above):
    assert bool(feed(curriculum(), clean, noisy)) is below
    assert bool(feed(curriculum(raise_when="above"), clean, noisy)) is above


def test_rate_level_and_share_rise_to_their_caps():
    course, seen = curriculum(min_samples=1), []
    for _ in range(6):
        plan = course.assign(16)
        seen.append((plan[-1].noise, sum(each.is_noisy for each in plan)))
        course.update(plan, [1] * 16)
    assert seen == [
        ("tool.failure:0.1:1", 4),
        ("tool.failure:0.15:2", 5),
        ("tool.failure:0.2:2", 6),
        ("tool.failure:0.25:3", 7),
        ("tool.failure:0.3:3", 8),
        ("tool.failure:0.3:3", 8),
    ]
    assert course.status() == {"tool.failure": {"stage": 4, "rate": 0.3, "level": 3, "share": 0.5, "gap": 0}}


@given(st.integers(1, 40), st.integers(0, 5), st.sampled_from([0.1, 0.3, 0.5]))
def test_no_start_of_a_group_is_more_than_half_noisy(size, raises, max_share):
    course = curriculum(max_share=max_share, min_samples=1)
    for _ in range(raises):
        feed(course, 1, 1)
    flags = [each.is_noisy for each in course.assign(size)]
    assert len(flags) == size and sum(flags) >= min(2, int(size * max_share))
    assert all(sum(flags[:count]) <= count * max_share + 1e-9 for count in range(size + 1))


def test_few_samples_faults_and_outdated_rollouts_decide_nothing():
    course = curriculum(min_samples=4)
    plan = course.assign(8)
    assert course.update(plan, [1] * 8) == []
    assert course.update(plan, [None if each.is_noisy else 1 for each in plan]) == []
    assert course.update(plan, [1 if each.is_noisy else None for each in plan]) == []
    assert course.update(plan, [1] * 8) == ["tool.failure"]
    assert [course.update(plan, [1] * 8) for _ in range(4)] == [[]] * 4


def test_traces_out_of_order_or_without_their_noise_are_refused():
    course = curriculum(min_samples=1)
    plan = course.assign(np.int64(4))
    traces, before = [play(Counter(), "oracle", noise=each.noise) for each in plan], course.state()
    for wrong in ([traces[1], traces[0], *traces[2:]], [traces[0]] * 4):
        with pytest.raises(og.InputError, match="assigned different noise, but had the same"):
            course.update(plan, wrong)
    assert course.state() == before
    assert course.update(plan, iter(traces)) == ["tool.failure"]


def test_an_old_gap_is_forgotten():
    course = curriculum()
    assert [feed(course, 1, 0), feed(course, 1, 1)] == [[], ["tool.failure"]]


def test_a_kind_is_set_against_its_own_tasks():
    course = curriculum(kinds=["tool.failure", "user.redundant"], min_samples=4)
    for _ in range(4):
        plan = course.assign(8)
        on_hard_tasks = plan[-1].kind == "tool.failure"
        course.update(plan, [1, 0, 1, 0, 0, 1, 0, 1] if on_hard_tasks else [1] * 8)
    assert [kind["stage"] for kind in course.status().values()] == [1, 1]


def test_a_saved_state_goes_on_exactly():
    def run(is_saved):
        course, draw, log = NoiseCurriculum("claw", min_samples=5, seed=3), random.Random(0), []
        for _ in range(150):
            plan = course.assign(7)
            if is_saved:
                course = NoiseCurriculum.from_state(json.loads(json.dumps(course.state(), sort_keys=True)))
            log.append((plan, course.update(plan, [draw.choice([1, 1, 0, None]) for _ in plan])))
        return log, course.state()

    assert run(True) == run(False)
    assert len({tuple(raised) for _, raised in run(True)[0]}) == 8


def test_only_kinds_that_suit_the_env_are_used():
    assert list(curriculum(kinds="tool").status()) == ["tool.failure", "tool.redundant"]
    assert len(NoiseCurriculum("claw").status()) == len(NoiseCurriculum("Orchard/Claw-A2A-v0").status()) == 7
    course = NoiseCurriculum(gym.make("Orchard/GUI-v0"), kinds=["popup"], rates={"screen": (0.2, 0.9)})
    assert course.assign(2) == [NoiseAssignment(None), NoiseAssignment("screen.popup:0.2:1", "screen.popup")]
    with pytest.raises(og.InputError, match="makes no sense for SWEEnv"):
        NoiseCurriculum("swe", kinds=["event"])


def test_every_rollout_has_the_same_prompt_and_tools():
    course = NoiseCurriculum("claw")
    noises = {each.noise for _ in range(7) for each in course.assign(2)}
    traces = [play("claw", "oracle", "clear-a-day/1", noise) for noise in noises]
    assert len(traces) == 8 and all(trace.is_success for trace in traces)
    assert len({json.dumps([trace.system_prompt, trace.tools]) for trace in traces}) == 1


class Trusting:
    """Plays the reference solution, but gives up at the first error."""

    def start(self, env):
        self.env = env

    def __call__(self, obs, info):
        is_stuck = any(message.get("is_error") for message in info["messages"])
        return "I give up." if is_stuck else og.oracle_action(self.env)


def test_on_claw_only_the_noise_that_the_agent_copes_with_rises():
    course = NoiseCurriculum(
        "claw", kinds=["tool.failure", "user.redundant"], min_samples=8, rates={"tool": (0.3, 0.6)}
    )
    advantages = []
    for number in range(1, 25):
        plan = course.assign(8)
        episodes = [{"task_id": f"clear-a-day/{number}", "noise": each.noise} for each in plan]
        group = sorted(
            og.collect("claw", Trusting(), episodes, concurrency=2), key=lambda trace: trace.repeat
        )
        for each, trace in zip(plan, group, strict=True):
            struck = [noise for seen in (trace.start, *trace.steps) for noise in seen.info["noise"]]
            assert {f"{noise['source']}.{noise['kind']}" for noise in struck} <= {each.kind}
        course.update(plan, group)
        advantages += zip(plan, hybrid_advantages(group, [each.is_noisy for each in plan]), strict=True)
    failure, redundant = course.status().values()
    assert failure["stage"] == 0 and failure["gap"] > 0.3
    assert redundant["stage"] == 3 and redundant["gap"] == 0
    assert {each.kind for each, advantage in advantages if advantage} == {"tool.failure"}


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: curriculum(max_share=0.6), "max_share"),
        (lambda: curriculum(raise_when="under"), "raise_when"),
        (lambda: curriculum(threshold=float("nan")), "threshold"),
        (lambda: curriculum(kinds=["static"]), "no noise 'static'"),
        (lambda: curriculum(kinds=["tool:0.2"]), "with no rate"),
        (lambda: curriculum(rates={"user": (0.1, 0.2)}), "rates names 'user'"),
        (lambda: curriculum(rates={"tool": (0.5, 0.2)}), "not fall"),
        (lambda: curriculum().assign(0), "group_size"),
        (lambda: curriculum().update([NoiseAssignment(None)], [1, 0]), "1 assignments, but 2"),
        (lambda: curriculum().update(["tool.failure:0.1:1"], [1]), "not from this curriculum"),
        (lambda: NoiseCurriculum.from_state(json.dumps(curriculum().state())), "dict from state"),
        (lambda: NoiseCurriculum.from_state({}), "has no version"),
        (lambda: NoiseCurriculum.from_state(curriculum().state() | {"version": 2}), "Upgrade"),
        (lambda: NoiseCurriculum.from_state(curriculum().state() | {"groups": -1}), "groups"),
    ],
)
def test_bad_input_is_named(make, error):
    with pytest.raises(og.InputError, match=error):
        make()
