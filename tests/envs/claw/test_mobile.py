import collections
import hashlib
import pickle

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.envs.claw.mobile.family import FAMILIES


def tasks_of(split):
    return og.get_tasks(gym.make("Orchard/Claw-v0", split=split))


def family_of(task_id):
    return task_id.partition("/")[0]


def test_the_released_taskset_never_changes():
    sample = [*tasks_of("train")[:40], *tasks_of("dev")[:40], *tasks_of("test")[:100]]
    assert tasks_of("test").taskset.name == "mobile-v1"
    assert {split: len(tasks_of(split)) for split in ("train", "dev", "test")} == {
        "train": 12_000,
        "dev": 560,
        "test": 700,
    }
    assert (
        hashlib.sha256(" ".join(task.digest for task in sample).encode()).hexdigest()[:16]
        == "4264dc531fabb1b9"
    )


def test_each_category_has_families_of_each_difficulty():
    counts = collections.Counter(tag for task in tasks_of("test")[:50] for tag in task.tags[:2])
    assert counts == dict.fromkeys(("search", "execution", "adaptability", "time", "ambiguity"), 10) | {
        "easy": 11,
        "medium": 24,
        "hard": 15,
    }


def test_splits_share_no_universe_and_test_has_families_of_its_own():
    train, dev, test = (tasks_of(split) for split in ("train", "dev", "test"))
    starts = [{task._plan.scenario.start for task in tasks[:400]} for tasks in (train, dev, test)]
    assert [len(each) for each in starts] == [72, 12, 24]
    assert len(set().union(*starts)) == 72 + 12 + 24
    assert len(set(map(family_of, test.ids)) - set(map(family_of, train.ids))) == 10


@pytest.mark.slow
def test_ten_thousand_training_tasks_differ_in_what_they_ask_and_want():
    demands = {
        (task.prompt, repr([(event.tool, event.arguments) for event in task._plan.steps]))
        for task in tasks_of("train")[:10_200]
    }
    assert len(demands) >= 10_000


def test_hard_errands_take_many_writes_in_several_apps():
    for task in tasks_of("test")[:50]:
        if "hard" in task.tags and "search" not in task.tags:
            plans = [tasks_of("test").taskset.get(f"{family_of(task.id)}/{n}")._plan for n in range(315, 329)]
            writes = [[entry.tool for turn in plan.turns for entry in turn.writes] for plan in plans]
            assert sum(len(tools) >= 8 for tools in writes) > 7, task.id
            calls = [name for e in plans[0].steps for name in (e.tool, *(read.name for read in e.reads))]
            assert len({name.partition("__")[0] for name in calls} - {"AgentUserInterface"}) >= 2, task.id


def test_training_tasks_never_run_out():
    taskset = tasks_of("train").taskset
    assert taskset.get("clear-a-day/123456789").split == "train"
    held_out = next(name for name, family in FAMILIES.items() if family.held_out)
    for task_id in (f"{held_out}/1", f"{held_out}/999", "clear-a-day/0", "clear-a-day/01", "clear-a-dai/1"):
        with pytest.raises(og.InputError, match="has no task"):
            taskset.get(task_id)


def test_an_easy_task_has_a_short_list_of_tools():
    env = gym.make("Orchard/Claw-v0", task_id="which-namesake/2")
    env.reset()
    apps = {tool["function"]["name"].partition("__")[0] for tool in og.get_tools(env)}
    assert apps == {"AgentUserInterface", "SystemApp", "Contacts"}


def test_a_taskset_crosses_to_another_process():
    taskset = tasks_of("train").taskset
    assert pickle.loads(pickle.dumps(taskset))[0].digest == taskset[0].digest


def test_pasting_the_request_says_nothing():
    env = gym.make("Orchard/Claw-v0", task_id="which-namesake/1")
    request = env.reset()[0]["text"]
    with og.fork(env) as quoting:
        first_name = env.unwrapped._session.oracle.event.facts["content"].must[0].text[0]
        assert not quoting.step(f'You said "{request}" Which {first_name} is that?')[2]
    for copies in (1, 2, 3):
        assert (
            "the message to the user lacks"
            in og.fork(env).step(f"{request} " * copies + "Which one?")[4]["reason"]
        )


def test_naming_a_bystander_spoils_an_answer():
    env = gym.make("Orchard/Claw-v0", task_id="who-is-still-coming/1")
    request = env.reset()[0]["text"]
    answer = og.get_tasks(env)[0]._plan.steps[-1].arguments["content"]
    for person in env.unwrapped._session.world.app("Contacts").state["contacts"].values():
        name = f"{person['first_name']} {person['last_name']}"
        with og.fork(env) as branch:
            is_fair = person["is_user"] or name in answer + request
            assert branch.step(f"{answer}, {name}")[1] == is_fair, name
