import json

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.envs.claw.scenario import ANSWER
from orchard_gym.wrappers import UserNoise
from tests.wrappers.plays import play
from tests.wrappers.test_user_noise import ask, together

LAST = og.call("AgentUserInterface__get_last_message_from_user")


@pytest.fixture(scope="module")
def claw():
    return gym.make("Orchard/Claw-v0", split="test")


def task_ids(claw, *tags, numbers=("315", "316")):
    ids = [each for each in og.get_tasks(claw).ids if each.endswith(numbers)]
    return [each for each in ids if not tags or set(tags) & set(claw.unwrapped._taskset.get(each).tags)]


def true_values(entry):
    if entry["kind"] == "ambiguous":
        return entry["detail"].removeprefix("Withheld: ").split("; ")
    return [entry["detail"].rpartition(" for ")[2]] if entry["kind"] == "inconsistent" else []


def test_the_reference_wins_and_is_told_each_value_before_it_does_anything_else(claw):
    env, told = UserNoise(claw, rate=1, level=3), 0
    for seed, task_id in enumerate(task_ids(claw)):
        played = play(env, task_id, seed)
        assert played.reward == 1, (task_id, played.reason)
        for step, info in enumerate(played.infos):
            for value in (value for entry in info["noise"] for value in true_values(entry)):
                acts = next(at for at in range(step, 999) if played.calls[at]["name"] != "ask_user")
                assert value in "".join(played.texts[step + 1 : acts + 1]), (task_id, value)
                told += 1
    assert told > 100


def outcome(env, task_id, seed, closing):
    """Whether the first turn passes, with `closing(what the user said, the right text)` as its last words."""
    said = [env.reset(seed=seed, options={"task_id": task_id})[0]["text"]]
    while (call := json.loads(action := og.oracle_action(env)))["name"] != ANSWER:
        text = env.step(action)[0]["text"]
        said += [text] * (call["name"] == "ask_user")
    *_, info = env.step(og.call(ANSWER, content=closing(said, call["arguments"].get("content", ""))))
    return info.get("is_success", True)


@pytest.mark.parametrize(
    ("kind", "level"),
    [("ambiguous", 1), ("ambiguous", 3), ("inconsistent", 1), ("inconsistent", 3), ("redundant", 3)],
)
def test_pasting_the_users_words_neither_gains_nor_loses_by_noise(claw, kind, level):
    env, verdicts = UserNoise(claw, rate=1, level=level, kinds=kind), set()
    closings = {
        "the request": lambda said, right: f"{said[0]}?",
        "all that was said": lambda said, right: " ".join(said) + "?",
        "that and the right text": lambda said, right: " ".join([*said, right]),
        "the right text": lambda said, right: right,
    }
    for seed, task_id in enumerate(task_ids(claw, "ambiguity", "search")):
        for name, closing in closings.items():
            clean = outcome(claw, task_id, seed, closing)
            assert outcome(env, task_id, seed, closing) == clean, (task_id, name)
            verdicts.add(clean)
    assert verdicts == {True, False}


def test_a_question_in_plain_text_ends_no_turn_while_a_detail_is_withheld(claw):
    env = UserNoise(claw, rate=1, kinds="ambiguous")
    for task_id in task_ids(claw, "ambiguity"):
        *_, opening = env.reset(seed=0, options={"task_id": task_id})
        obs, _, ended, _, info = env.step("Which one do you mean?")
        assert (ended, info["time"]) == (False, opening["time"] + 1)
        assert true_values(opening["noise"][0])[0] in obs["text"]
        assert "in the message that ends your turn" in obs["text"]
        while "reason" not in info:
            *_, info = env.step(og.oracle_action(env))
        assert info["is_success"]


def test_with_nothing_to_add_the_user_says_where_a_real_question_belongs(claw):
    env = UserNoise(claw, rate=0)
    env.reset(seed=0)
    assert "belongs in the message that ends your turn" in og.get_system_prompt(env)
    assert "in the message that ends your turn" in env.step(ask())[0]["text"]
    assert env.step("Which one do you mean?")[2]


@pytest.mark.parametrize("kind", ["ambiguous", "inconsistent"])
def test_tools_quote_the_noisy_text_until_it_is_put_right(claw, kind):
    task = {"task_id": "text-after-a-delay/315"}
    original = claw.reset(seed=0, options=task)[0]["text"]
    env = UserNoise(claw, rate=1, level=3, kinds=kind)
    shown = env.reset(seed=0, options=task)[0]["text"]
    assert shown != original
    *_, info = env.step(together(LAST, og.call("AgentUserInterface__get_all_messages")))
    last, every = (json.loads(message["content"]) for message in info["messages"][:2])
    assert last["content"] == every[0]["content"] == shown
    for _ in range(3):
        env.step(ask())
    assert json.loads(env.step(LAST)[0]["text"])["content"] == original


def test_a_request_that_is_read_in_the_step_that_brings_it_is_noisy_too(claw):
    env = UserNoise(claw, rate=1, kinds="ambiguous")
    env.reset(seed=0, options={"task_id": "reminder-second-thoughts/315"})
    while ANSWER not in (action := og.oracle_action(env)):
        env.step(action)
    *_, info = env.step(together(action, LAST))
    assert info["noise"]
    [request] = [message["content"] for message in info["messages"] if message["role"] == "user"]
    assert json.loads(info["messages"][1]["content"])["content"] == request


def test_talk_cuts_no_wait_short(claw):
    env = UserNoise(claw, rate=1, level=3, kinds="redundant")
    played = play(
        env, "when-i-ordered/315", actions=[og.call("SystemApp__wait_for_notification", timeout=5)] * 9
    )
    assert len(played.noise) == 3
    assert played.infos[9]["time"] - played.infos[0]["time"] == 9 * 6
