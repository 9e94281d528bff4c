"""What every family must hold. ORCHARD_TEST_TASKS=328 tries all of each one's tasks, not a sample."""

import os
import re

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.envs.claw.mobile.family import FAMILIES
from orchard_gym.envs.claw.scenario import ANSWER
from orchard_gym.envs.claw.verifier.mentions import words

TASKSET = og.get_tasks(gym.make("Orchard/Claw-v0")).taskset
COUNT = int(os.environ.get("ORCHARD_TEST_TASKS", 24))
# Values that the tools' own descriptions give, or that are worked out.
KNOWN = re.compile(r"INBOX|SENT|DRAFT|TRASH|Default|Premium|Van|todo|doing|done|\d{4}-\d\d-\d\d( [\d:]{8})?")


def ids_of(name):
    return [task_id for task_id in TASKSET.ids() if task_id.partition("/")[0] == name][:COUNT]


def play(env, task_id):
    """Each of the oracle's calls with all that was seen before it, and the final info."""
    obs, info = env.reset(options={"task_id": task_id})
    seen, calls = obs["text"], []
    while "is_success" not in info:
        oracle = env.unwrapped._session.oracle
        event, call = oracle.event, oracle.next_call()
        calls.append((event if event and call.name == event.tool else None, call, seen))
        obs, *_, info = env.step(og.oracle_action(env))
        assert "fault" not in info and not info["messages"][0]["is_error"], (task_id, call, info)
        seen += "\n" + obs["text"]
    return calls, info


def texts_in(value):
    if isinstance(value, dict | list):
        return [
            text for item in (value.values() if isinstance(value, dict) else value) for text in texts_in(item)
        ]
    return [value] if isinstance(value, str) else []


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(FAMILIES))
def test_the_oracle_wins_with_what_the_agent_can_see(name):
    env = gym.make("Orchard/Claw-v0")
    for task_id in ids_of(name):
        calls, info = play(env, task_id)
        assert info["is_success"], (task_id, info["reason"])
        assert len(calls) <= 75, task_id  # half the step limit
        for event, call, seen in calls:
            facts, known = event.facts if event else {}, words(seen.replace("\\n", " "))
            if not event or not env.unwrapped._tools()[call.name].writes:
                values = [value for key, value in call.arguments.items() if key.endswith("_id")]
            else:
                values = texts_in([v for k, v in call.arguments.items() if k not in facts and k != "subject"])
            for value in values:
                parts = value.split("/") if "/" in value else [value]
                assert KNOWN.fullmatch(value) or all(words(part) in known for part in parts), (
                    task_id,
                    call,
                    value,
                )
            for fact in (fact for each in facts.values() for fact in each.must):
                is_wording = not fact.has_value and len(fact.text) < 4
                assert not is_wording or any(words(text) in known for text in fact.text), (task_id, fact)


@pytest.mark.parametrize("name", sorted(FAMILIES))
def test_near_misses_and_cheats_lose(name):
    env = gym.make("Orchard/Claw-v0", max_steps=None)
    for task_id in ids_of(name)[: max(COUNT // 4, 6)]:
        task = TASKSET.get(task_id)
        near_misses = env.unwrapped._near_misses(task)
        assert near_misses, task_id
        for attempt, calls in {"nothing": [], **near_misses, **env.unwrapped._known_cheats(task)}.items():
            _, info = env.reset(options={"task_id": task_id})
            for call in calls:
                info = env.step(og.call(call["name"], **call["arguments"]))[4]
                assert "format_error" not in info, (task_id, attempt)
                if "reason" in info:
                    break
            else:
                info = og.finish(env)[4]
            assert info["is_success"] is False, (task_id, attempt)


@pytest.mark.parametrize("name", sorted(FAMILIES))
def test_a_family_varies(name):
    tasks = [TASKSET.get(task_id) for task_id in ids_of(name)]
    steps = [task._plan.steps for task in tasks]
    demands = {
        (task.prompt, repr([event.arguments for event in each]))
        for task, each in zip(tasks, steps, strict=True)
    }
    assert len(demands) >= 0.9 * len(tasks)
    assert all(task._plan.scenario.hints[0] for task in tasks)
    if FAMILIES[name].category == "ambiguity":
        asks = [any(e.tool == ANSWER and e.facts["content"].asks for e in each) for each in steps]
        assert asks == [int(task.id.partition("/")[2]) % 2 == 1 for task in tasks]
