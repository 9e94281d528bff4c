"""Planted defects on the built-in envs. The agent knows each solution, if its harness lets it play it."""

import json

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.rollouts.episodes import episode_seed
from tests.infra.scripted_model import says
from tests.optimizer.stage import PROMPT, changes, episodes_in, more_turns, patch, planted, results

pytestmark = pytest.mark.slow

ONE_OF_EACH = {"train_limit": 1, "dev_limit": 1, "test_limit": 1}


def solutions(env_id, task_ids):
    found = {}
    with gym.make(env_id) as env:
        for task_id in task_ids:
            obs, _ = env.reset(seed=episode_seed(0, task_id, 0), options={"task_id": task_id})
            calls = found[obs["text"]] = []
            is_over = False
            while not is_over:
                call = json.loads(action := og.oracle_action(env))
                calls.append((call["name"], json.dumps(call["arguments"])))
                _, reward, is_over, _, _ = env.step(action)
            assert reward == 1
    return found


def first_tasks(env_id, tests=1):
    for split in ("train", "dev", "test"):
        with gym.make(env_id, split=split) as env:
            yield from og.get_tasks(env).ids[: tests if split == "test" else 1]


def solver(found, at_once):
    def reply(request):
        rules, task = (message["content"] for message in request["messages"][:2])
        offered = {tool["function"]["name"] for tool in request["tools"]}
        calls = found[task][len(results(request)) :][:at_once]
        if any(name not in offered or f"Never call {name}." in rules for name, _ in calls):
            return says("I cannot do that.")
        return says(calls=calls)

    return reply


def test_claw(models, tmp_path):
    models.agent = solver(solutions("Orchard/Claw-v0", first_tasks("Orchard/Claw-v0", 2)), at_once=50)
    start = planted(tmp_path / "start", rules="Never call Todo__add_card.")
    hidden = 'HIDDEN = {"Notes__search_notes"}'
    (start / "tools.py").write_text(
        (start / "tools.py").read_text().replace("HIDDEN: set[str] = set()", hidden)
    )
    models.patches = [
        patch(("tools.py", "HIDDEN = set()", hidden)),
        patch(("tools.py", "HIDDEN = set()", hidden), (PROMPT, "{rules}")),
    ]
    flags = {"harness": start, "rounds": 2, "capability_rounds": 2, **ONE_OF_EACH, "test_limit": 2}
    summary, nodes = models.optimize("claw", tmp_path / "out", **flags)
    assert (changes(nodes[1]), changes(nodes[2])) == (["still_failing"], ["fixed"])
    for split, scores in {"dev": (0, 1), "test": (1, 2)}.items():  # one test task needs neither tool
        assert (summary["start"][split]["successes"], summary["best"][split]["successes"]) == scores

    told = "".join(models.asked())
    for _, trace in episodes_in(tmp_path / "out", "train"):
        assert trace.start.messages[0]["content"] in told and trace.task_id not in told
        assert trace.is_success or trace.reason not in told
    for _, trace in episodes_in(tmp_path / "out", "dev") + episodes_in(tmp_path / "out", "test"):
        assert trace.start.messages[0]["content"] not in told


def test_swe(models, tmp_path):
    found = solutions("Orchard/SWE-v0", first_tasks("Orchard/SWE-v0"))
    look = ("bash", '{"command": "ls"}')
    models.agent = solver({task: [look, *calls] for task, calls in found.items()}, at_once=1)
    models.patches = [more_turns(1, 9)]
    flags = {"harness": planted(tmp_path / "start", turns=1), "rounds": 1, "runtime": "local", **ONE_OF_EACH}
    summary, nodes = models.optimize("swe", tmp_path / "out", **flags)
    assert changes(nodes[1]) == ["fixed"]
    assert (summary["start"]["test"]["successes"], summary["best"]["test"]["successes"]) == (0, 1)
    assert "git -C /workspace apply" not in models.asked("patch")[0]
