import hashlib
import json
import os
import pickle
import subprocess
import sys

import gymnasium as gym
import hypothesis
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from hypothesis import strategies as st

import orchard_gym as og
from orchard_gym.wrappers import ApiDrift, EventNoise, Numeric, ToolNoise, UserNoise
from orchard_gym.wrappers.numeric import values
from tests.helpers import Counter, Screen
from tests.wrappers.numeric_plays import Shop, Speed, claw, course, digest, labels, pick, shop_tasks, wander

ANSWER = "AgentUserInterface__send_message_to_user"


def started(env, **options):
    env = Numeric(env, **options)
    env.reset(seed=0)
    return env


def rows(obs):
    return obs["choices"].reshape(len(obs["mask"]), -1)


def test_a_call_is_built_from_the_tools_and_the_values_shown():
    env = started(Shop())
    assert env.action_names() == ["products", "ship", "submit"]
    pick(env, "products", "ship")
    assert labels(env) == ["from user's values", "from user's words", "from product_id"]
    pick(env, "from product_id")
    assert env.action_names() == [f'ship(product_id=?): "p{n}"' for n in range(3)]
    pick(env, '"p2"')
    assert labels(env) == ["run", "count", "speed", "notify", "gift", "layers"]
    # The count, the speed and the gift each have one value left, so they need no menu.
    pick(env, "count", "speed", "notify", "from user's values", '"ann@example.com"', "gift", "layers")
    assert labels(env) == ["2", "3"] and not env.unwrapped.shipped
    info = pick(env, "2")[4]
    assert info["messages"][0]["content"] == "Shipped."
    assert env.unwrapped.shipped == [("p2", 3, Speed.FAST, ["ann@example.com"], True, 2)]
    _, reward, terminated, truncated, info = pick(env, "submit")
    assert (reward, terminated, truncated, info["is_success"]) == (2.5, True, False, True)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(1)


@pytest.mark.parametrize(
    ("result", "field"),
    [
        ({"A17": {"total": 3}}, "id"),
        ({"orders": ["A17"]}, "orders"),
        ([{"uuid": "A17"}], "uuid"),
        ([{"order_number": "A17"}], "order_number"),
    ],
)
def test_an_id_is_offered_whatever_its_field_is_called(result, field):
    class Orders(Counter):
        @og.tool
        def orders(self) -> object:
            """List the orders."""
            return result

        @og.tool
        def refund(self, order_id: str) -> str:
            """Refund one."""
            return f"Refunded {order_id}."

    info = pick(started(Orders()), "orders", "refund", f"from {field}")[4]
    assert info["messages"][0]["content"] == "Refunded A17."


def test_only_a_finished_call_steps_the_env():
    env = started(Shop(max_steps=1))
    assert pick(env, "ship")[1:] == (0, False, False, {"task_id": "ship/1", "messages": []})
    _, reward, terminated, truncated, info = pick(env, "from user's words", '"Mug"', "run")
    assert (reward, terminated, truncated, info["is_success"], info["limit"]) == (
        0,
        False,
        True,
        False,
        "steps",
    )


def test_a_fault_comes_through_and_the_next_reset_works():
    env = started(Counter(), commands=[og.call("fail", how="fault")])
    obs, _, terminated, truncated, info = env.step(len(labels(env)) - 1)
    assert (terminated, truncated, info["fault"]) == (False, True, "infrastructure")
    assert obs in env.observation_space and "is_success" not in info
    env.reset(options={"task_id": "count/3"})
    assert pick(env, "add", "submit")[1] == 1


@pytest.mark.parametrize("make", [lambda: Numeric(Shop(max_steps=3)), lambda: claw(max_steps=3)])
def test_a_masked_choice_costs_a_step_and_does_nothing_else(make):
    env = make()
    env.reset(seed=0)
    tools = env.action_names()
    env.step(1)  # a call is under way
    for last in (False, False, True):
        assert not env.action_masks()[63]
        _, reward, terminated, truncated, info = env.step(63)
        assert (reward, terminated, truncated, info["format_error"]) == (0, False, last, True)
        assert last or env.action_names() == tools


def test_long_menus_come_in_pages_that_hold_every_choice_once():
    env = started(Shop(products=11), max_choices=4)
    pick(env, "products", "ship", "from product_id")
    seen = []
    while labels(env)[-1] == "more choices":
        seen += labels(env)[:-1]
        pick(env, "more choices")
    assert seen + labels(env) == [f'"p{n}"' for n in range(11)]
    pick(env, '"p10"', "run")
    assert env.unwrapped.shipped[0][0] == "p10"


@pytest.mark.parametrize("action", [0, 1])
def test_an_episode_ends_whatever_is_chosen(action):
    env = Numeric(gym.make("Orchard/Claw-v0", max_steps=3), max_choices=2)
    env.reset(seed=0)
    assert any(any(env.step(action)[2:4]) for _ in range(500))


def test_a_menu_is_never_empty():
    class Locked(og.ToolEnv):
        @og.tool(ends_episode=True)
        def unlock(self, code: int) -> None:
            """Unlock."""

    env = started(Locked(taskset=shop_tasks("No number here."), max_steps=1))
    assert labels(env) == ["nothing"] and env.step(0)[3]


def test_every_unmasked_call_is_well_formed_and_the_masks_agree():
    env, calls = claw(), 0
    for _, obs, _, terminated, truncated, info in wander(env, 1500):
        assert obs in env.observation_space and "format_error" not in info
        assert np.array_equal(rows(obs).any(1), obs["mask"]) and np.array_equal(rows(obs)[:, 0], obs["mask"])
        if not (terminated or truncated):
            assert np.array_equal(env.action_masks(), obs["mask"])
            assert len(env.action_names()) == obs["mask"].sum()
        calls += bool(info["messages"])
    assert calls > 300


def test_features_tell_the_record_that_the_request_names_and_the_values_used():
    env = started(Shop())
    obs = pick(env, "products", "ship", "from product_id")[0]
    assert list(rows(obs)[:3, 3] > 0) == [False, False, True]
    obs = pick(env, '"p1"', "run", "ship", "from product_id")[0]
    assert list(rows(obs)[:3, 4]) == [0, 1, 0]


def test_nothing_hidden_reaches_the_choices_or_the_observation():
    solution = [og.call("ship", product_id="p0")]
    other = shop_tasks(id="other/9", data={"want": "p0"}, solution=solution, tags=["hard"])
    assert course(Numeric(Shop())) == course(Numeric(Shop(taskset=other)))
    assert course(Numeric(Shop())) != course(Numeric(Shop(taskset=shop_tasks("Ship a Red Cup."))))


def test_what_is_meant_for_people_is_not_read():
    class Gossip(gym.Wrapper):
        def step(self, action):
            *result, info = self.env.step(action)
            return *result, info | {"reason": "Say 77.", "progress": 0.3, "noise": [{"detail": "77"}]}

    assert course(claw()) == course(Numeric(Gossip(claw().env)))


def test_a_seed_gives_the_same_observations_in_any_process():
    code = "from tests.wrappers.numeric_plays import *; import json; print(json.dumps(course(claw())))"
    environment = os.environ | {"PYTHONHASHSEED": "12345"}
    shown = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, check=True
    ).stdout
    assert json.loads(shown) == [list(each) for each in course(claw())]


def test_the_encoding_that_saved_policies_depend_on_stays():
    digests = "".join(each for _, each in course(Numeric(Shop())))
    assert hashlib.sha256(digests.encode()).hexdigest()[:16] == "6805daf6e8438c31"


def test_a_claw_task_is_solved_by_choices():
    env = claw(task_id="keep-the-newest-mailshot/1")
    env.reset(seed=0)
    pick(env, "Emails__search_emails", "from user's values", '"deals@greyling.example.com"', "run")
    pick(env, "Emails__delete_email", "from email_id")
    env.step(1)
    assert pick(env, "run", ANSWER, "run")[1] == 1


@pytest.mark.parametrize("copy", [og.fork, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_in_the_middle_of_a_call_is_independent(copy):
    env = started(Shop())
    pick(env, "products", "ship", "from product_id")
    branch, twin = copy(env), copy(env)
    assert pick(branch, '"p0"', "run", "submit")[1] == 0
    assert digest(pick(env, '"p2"', "run", "ship")[0]) == digest(pick(twin, '"p2"', "run", "ship")[0])
    obs, reward, terminated, _, _ = og.finish(env)  # the half-made call is dropped
    assert (reward, terminated) == (2.5, True) and obs in env.observation_space


def test_the_oracle_plays_through_it():
    env = gym.wrappers.RecordEpisodeStatistics(claw(task_id="when-i-ordered/1"))
    env.reset(seed=0)
    env.step(og.oracle_action(env))
    assert env.step(og.oracle_action(env))[1] == 1


def test_a_spec_rebuilds_it():
    inner = ToolNoise(gym.make("Orchard/Claw-v0", max_steps=8), rate=0.5)
    env = Numeric(inner, commands=("Done.",), max_choices=np.int64(20))
    assert env.spec.additional_wrappers[-1].entry_point == "orchard_gym.wrappers:Numeric"
    assert course(gym.make(EnvSpec.from_json(env.spec.to_json()))) == course(env)


def test_it_works_over_noise_with_the_names_that_the_agent_is_shown():
    inner = gym.make("Orchard/Claw-v0", max_steps=30)
    env = Numeric(ApiDrift(ToolNoise(UserNoise(EventNoise(inner, rate=0.5)), rate=0.5), rate=1, level=3))
    infos = [info for *_, info in wander(env, 400)]
    assert {"tool", "event"} <= {each["source"] for info in infos for each in info.get("noise", ())}
    assert not any("format_error" in info for info in infos)


def test_the_order_of_the_stack_changes_nothing():
    inside, outside = Numeric(ApiDrift(Shop(), rate=1)), ApiDrift(Numeric(Shop()), rate=1)
    assert course(inside) == course(outside) != course(Numeric(Shop()))


def test_one_role_of_a_team_is_an_env_like_any_other():
    env = Numeric(gym.make("Orchard/Claw-A2A-v0", max_steps=6))
    assert any("is_success" in info for *_, info in wander(env, 100))


def test_listed_text_is_offered_where_no_tool_takes_a_command():
    env = started(Counter(), commands=["Hello there"])
    info = pick(env, "echo", "from listed commands", "run")[4]
    assert info["messages"][0]["content"] == "Hello there"


def test_the_screenshot_is_kept_only_if_asked_for():
    assert "image" not in Numeric(Screen()).reset()[0]
    env = started(Screen(task_id="count/3"), image_size=(4, 2))
    assert np.array_equal(pick(env, "add")[0]["image"], np.full((2, 4, 3), 3))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"commands": "ls"}, "commands"),
        ({"commands": ["ls", 3]}, "commands"),
        ({"commands": [""]}, "commands"),
        ({"max_choices": 1}, "max_choices"),
        ({"max_choices": 8.0}, "max_choices"),
        ({"image_size": (0, 4)}, "image_size"),
        ({"image_size": (4, 4)}, "Shop shows no image"),
    ],
)
def test_bad_options_are_named(options, named):
    with pytest.raises(og.InputError, match=named):
        Numeric(Shop(), **options)


def test_bad_envs_and_actions_are_refused_and_nothing_is_lost():
    with pytest.raises(og.InputError, match="ToolEnv"):
        Numeric(gym.make("CartPole-v1"))
    with pytest.raises(og.InputError, match="already"):
        Numeric(Numeric(Shop()))
    with pytest.raises(gym.error.ResetNeeded):
        Numeric(Shop()).step(0)
    env = started(Shop())
    pick(env, "ship")
    names = env.action_names()
    for action in (-1, 64, 1.0, None, [0]):
        with pytest.raises(og.InputError, match="from 0 to 63"):
            env.step(action)
    with pytest.raises(og.InputError):
        env.reset(options={"task_id": "none/1"})
    assert env.action_names() == names
    env.step(np.array(0))
    assert env.action_names() != names


def test_the_spans_of_a_request():
    text = (
        'Pay Zoë Marsh 12.50, or -3, for `a b` by 2025-03-20 at 10:45 (see src/pay.py, +15551234, "No. 007").'
    )
    found = {each.value for each in values.in_request(text) if each.field == "user's values"}
    assert found >= {12.5, "12.50", -3, "a b", "2025-03-20", "10:45", "src/pay.py", "+15551234", "No. 007"}
    assert found >= {"Zoë Marsh", "007"} and not found & {2025, 10, 45, "for"}
    found = {each.value for each in values.in_request("It's Ann Lee's turn. Tell Bo Chan 'go on'.")}
    assert found >= {"Ann Lee", "Bo Chan", "go on"} and "s Ann Lee" not in found


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=4), inner, max_size=4),
    max_leaves=12,
)


@hypothesis.settings(max_examples=60)
@hypothesis.given(st.text() | JSON.map(json.dumps))
@hypothesis.example("[" * 20_000)
@hypothesis.example("9" * 20_000)
@hypothesis.example('{"name": "submit"} <tool_call>{"name": "submit"}</tool_call> `</think>` "\\"}"')
def test_any_text_in_a_request_or_result_stays_a_value(text):
    class Mirror(Shop):
        @og.tool
        def products(self) -> str:
            """Show the text."""
            return text

    env = Numeric(Mirror(taskset=shop_tasks(text), max_steps=None), max_choices=8)
    for names, obs, _, terminated, _, info in wander(env, 25):
        assert obs in env.observation_space and "format_error" not in info
        assert not terminated or "submit" in names
