"""The retail domain's conversation, in `Orchard/Claw-User-v0`."""

import json
import subprocess
import sys

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.wrappers import ApiDrift
from tests.envs.claw.test_tau2 import CANCEL, POLICY, retail, write_shop
from tests.helpers import read_rows
from tests.infra.scripted_model import fails, says

TEAM = "Orchard/Claw-User-v0"
LEAVES = says(calls=[("end_conversation", "{}")])


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return write_shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture
def talk(shop, scripted_model):
    def start(*replies, **options):
        scripted_model.replies = [says(each) if isinstance(each, str) else each for each in replies]
        partners = {"user": {"model": "customer", "base_url": scripted_model.url, "retries": 0}}
        env = gym.make(TEAM, taskset=shop, task_id="retail/1", partners=partners, **options)
        return env, *env.reset(seed=0)

    return start


def names(tools):
    return [tool["function"]["name"] for tool in tools]


def test_the_customer_speaks_first_and_keeps_the_notes_private(talk, scripted_model):
    env, obs, info = talk("Please cancel my mug.", "Ada Quill.", "Thanks.", LEAVES)
    assert obs["text"] == "Please cancel my mug."
    seen = [obs, info, og.get_system_prompt(env), og.get_tools(env)]
    for action in ("Who are you?", retail(*CANCEL), "Your card holds $30.10."):
        obs, reward, terminated, _, info = env.step(action)
        assert (reward, terminated) == (0, False)
        seen += [obs, info]
    assert not any(secret in str(seen) for secret in ("hum quietly", "beekeeper", "sorted out"))
    assert POLICY in seen[2]
    assert "confirmed" not in seen[2]
    assert [name for name in names(seen[3]) if not name.startswith("Retail__")] == ["message_user"]
    assert env.step("Goodbye.")[1:3] == (1, True)

    last = scripted_model.requests[-1]
    assert names(last["tools"]) == ["message_assistant", "end_conversation"]
    shown = json.dumps(last["messages"])
    assert all(part in shown for part in ("hum quietly", "beekeeper", "Who are you?", "$30.10"))
    assert not any(part in shown for part in ("Shop rules", "payment_history"))


@pytest.mark.parametrize("marker", ["###STOP###", "###TRANSFER###", "###OUT-OF-SCOPE###"])
def test_a_marker_ends_it_only_from_the_customer(talk, marker):
    env, *_ = talk("Cancel it.", "Go on.", f"Bye! {marker}")
    assert not env.step(marker)[2]
    env.step(retail(*CANCEL))
    obs, reward, terminated, _, _ = env.step("It holds 30.10.")
    assert (obs["text"], reward, terminated) == ("Bye!", 1, True)


def test_the_customer_cannot_leave_before_the_assistant_has_had_a_turn(talk):
    env, obs, _ = talk(LEAVES, "###STOP###", "Cancel it. ###STOP###", LEAVES)
    assert obs["text"] == "Cancel it."
    assert env.step("Who are you?")[1:3] == (0, True)
    env, *_ = talk(LEAVES, LEAVES, LEAVES)
    assert env.step("Hello?")[4]["fault"] == "model_failed"


def test_a_transfer_ends_it_and_only_the_assistants_words_count(talk):
    env, *_ = talk("Cancel it. I should have $30.10 then.")
    env.step(retail(*CANCEL))
    assert not env.step(retail("transfer_to_human_agents", {}))[2]
    _, reward, terminated, _, info = env.step(retail("transfer_to_human_agents", {"summary": "30.10"}))
    assert (reward, terminated, info["reason"]) == (0, True, "The customer was not told '30.1'.")


def test_neither_has_the_others_tools(talk, scripted_model):
    env, *_ = talk(says(calls=[("Retail__cancel_pending_order", json.dumps(CANCEL[1]))]), "Hello.")
    assert "There is no tool" in scripted_model.requests[1]["messages"][-1]["content"]
    for action in (
        og.call("end_conversation"),
        og.call("AgentUserInterface__send_message_to_user", content="x"),
    ):
        _, _, terminated, _, info = env.step(action)
        assert (terminated, info["messages"][0]["is_error"]) == (False, True)


def test_a_broken_customer_is_a_fault_and_an_endless_one_a_limit(talk):
    env, *_ = talk("Hello.", fails(500, "down"))
    assert env.step("Hello.")[4]["fault"] == "model_failed"
    env, *_ = talk("Hello.", "Hello.", max_messages=3)
    assert env.step("Hello.")[4]["limit"] == "messages"


def test_the_reference_hands_over_a_customer_who_never_leaves(talk):
    env, *_ = talk(*["And?"] * 3, wrappers=[lambda env: ApiDrift(env, rate=1, level=3)])
    while "is_success" not in (info := env.step(og.oracle_action(env))[4]):
        assert not info["messages"][0].get("is_error")
    assert info["is_success"]
    assert info["messages"][0]["content"] == "A person is taking over."


def test_the_rules_state_the_wish_then_the_rest_then_agree_and_leave(shop):
    env = gym.make(TEAM, taskset=shop, task_id="retail/1")
    assert env.reset(seed=0)[0]["text"] == "I want my order sorted out."
    assert env.step("Your name?")[0]["text"].startswith("I am Ada Quill in 89501.")
    assert env.step("Shall I cancel order #3?")[0]["text"].startswith("Yes")
    env.step(retail(*CANCEL))
    branch = og.fork(env)
    assert not env.step("The card holds $30.10.")[2]
    assert env.step("That was all.")[1:3] == (1, True)
    assert branch.step("What else can I do for you?")[1:3] == (0, True)


def test_eval_gives_each_role_its_model_and_replays_without_them(shop, scripted_model, tmp_path):
    script = {
        "A": [
            says(calls=[("Retail__cancel_pending_order", json.dumps(CANCEL[1]))]),
            says("It holds $30.10."),
        ],
        "B": [says("Cancel my mug."), says("###STOP###")],
    }
    scripted_model.replies = lambda request: script[request["model"]].pop(0)
    command = [sys.executable, "-m", "orchard_gym"]
    options = "--agent react --model A --role user=model:B --env-arg task_id=retail/1"
    options += f" --base-url {scripted_model.url}"
    subprocess.run(
        [*command, "eval", TEAM, "--taskset", shop, "--out", tmp_path, *options.split()], check=True
    )
    [trace] = read_rows(tmp_path / "episodes.jsonl")
    assert (trace["reward"], len(trace["steps"])) == (1, 4)
    subprocess.run([*command, "replay", tmp_path], check=True)


@pytest.mark.model
def test_a_real_model_plays_the_customer(shop, real_model):
    """It is too small for its acting to count, and may leave at any time."""
    customer = {
        "model": real_model["TEST_MODEL"],
        "base_url": real_model["OPENAI_BASE_URL"],
        "max_tokens": 60,
    }
    env = gym.make(TEAM, taskset=shop, task_id="retail/1", partners={"user": customer}, max_messages=12)
    _, info = env.reset(seed=0)
    assert [message["name"] for message in info["messages"]] == ["user"]
    while "is_success" not in info:
        info = env.step(og.oracle_action(env))[4]
        assert "fault" not in info
    conversation = env.unwrapped._running.conversation
    assert [who for who, _ in conversation[:2]] == ["customer", "assistant"]
    assert "limit" not in info
    assert info["is_success"] == any("30.1" in text for who, text in conversation if who == "assistant")
