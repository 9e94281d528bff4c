import json

import gymnasium as gym
import pettingzoo
import pytest

import orchard_gym as og
from orchard_gym.multiagent import Role, Team
from tests.helpers import Counter, cli, read_rows
from tests.infra.scripted_model import fails, says

ROLES = [Role("boss"), Role("adder", tools=["add"], prompt="You add.")]


def two_models(request):
    last = request["messages"][-1]
    if request["model"] == "big":
        is_first = "Count to" in last["content"]
        return says(calls=[("message_adder", '{"content": "Add one."}') if is_first else ("submit", "{}")])
    return says("Added.") if last["role"] == "tool" else says(calls=[("add", '{"amount": 1}')])


def test_each_role_has_its_own_model_and_the_trace_replays_without_them(tmp_path, scripted_model):
    scripted_model.replies = two_models
    small = {"model": "small", "base_url": scripted_model.url, "temperature": 0.5}
    summary = og.evaluate(
        Team(Counter(tasks=1), ROLES),
        "react",
        model="big",
        base_url=scripted_model.url,
        roles={"adder": small},
        out=tmp_path,
    )
    assert summary["success_rate"] == 1
    assert summary["by_role"]["adder"] == {
        "steps": 2,
        "prompt_tokens": 200,
        "completion_tokens": 20,
        "cost": 0,
    }
    assert [request["model"] for request in scripted_model.requests] == ["big", "small", "small", "big"]
    assert "Count to" not in json.dumps(scripted_model.requests[1:3])
    (trace,) = read_rows(tmp_path / "episodes.jsonl")
    assert [step["role"] for step in trace["steps"]] == ["boss", "adder", "adder", "boss"]
    assert trace["agent"]["roles"] == {
        "adder": {"name": "react", "model": "small", "model_args": {"temperature": 0.5}}
    }
    assert trace["roles"]["adder"]["system_prompt"] == scripted_model.requests[1]["messages"][0]["content"]
    assert trace["roles"]["adder"]["tools"] == scripted_model.requests[1]["tools"]
    assert json.loads(cli("replay", tmp_path, "--json").stdout)["same"] == 1
    assert len(scripted_model.requests) == 4


def test_a_model_plays_a_partner_in_a_single_agent_env_and_its_outage_is_a_fault(scripted_model):
    scripted_model.replies = two_models
    partner = {"model": "small", "base_url": scripted_model.url, "retries": 0}
    env = Team(Counter(tasks=1), ROLES).single_agent(partners={"adder": partner})
    env.reset()
    branch = og.fork(env)
    assert env.step(og.call("message_adder", content="Add one."))[0]["text"].endswith("From adder: Added.")
    assert og.finish(env)[1] == 1
    scripted_model.replies = lambda request: (500, {})
    assert branch.step(og.call("message_adder", content="Add one."))[4]["fault"] == "model_failed"


def test_a_long_message_to_a_model_is_cut_and_is_no_fault(scripted_model):
    def reply(request):
        is_long = len(request["messages"][-1]["content"]) > 5000
        return fails(400, "context_length_exceeded") if is_long else says("Read.")

    scripted_model.replies = reply
    env = Team(Counter(), ROLES).single_agent(
        partners={"adder": {"model": "m", "base_url": scripted_model.url}}
    )
    env.reset()
    assert env.step(og.call("message_adder", content="word " * 15_000))[0]["text"].endswith("Read.")


def test_a_wrapper_that_would_count_the_partners_steps_is_refused():
    with pytest.raises(og.InputError, match="TimeLimit would get every role's steps"):
        og.evaluate(gym.make("Orchard/Claw-A2A-v0", max_episode_steps=8), "oracle")


def test_rules_can_be_the_agent():
    assert og.evaluate(Team(Counter(), ROLES), "rules", roles={"boss": "oracle"})["success_rate"] == 1


@pytest.mark.slow
def test_the_command_takes_a_policy_for_each_role(tmp_path, scripted_model):
    scripted_model.replies = lambda request: says("I won't.")
    team = ("eval", "Orchard/Claw-A2A-v0", "--agent", "oracle", "--limit", 2, "--env-arg", "max_messages=200")
    assert json.loads(cli(*team, "--role", "emails=rules", "--json").stdout)["success_rate"] == 1
    done = cli(*team, "--role", "*=model:small", "--role", "main=oracle", "--base-url", scripted_model.url)
    assert "0.0%" in done.stdout and "Role main: 200 steps" in done.stdout, done.stderr
    assert {request["model"] for request in scripted_model.requests} == {"small"}
    assert "no role 'chef'" in cli(*team, "--role", "chef=rules").stderr
    assert "roles are for a team" in cli("eval", "claw", "--agent", "noop", "--role", "a=rules").stderr


def test_any_form_of_a_team_is_evaluated_and_noise_applies_to_its_world():
    team = "Orchard/Claw-User-v0"
    for env in (team, gym.make(team), *(pettingzoo.make(api, team) for api in ("parallel", "aec"))):
        summary = og.evaluate(env, "oracle", limit=3, noise="heavy")
        assert (summary["success_rate"], summary["noise"]["gap"]) == (1, 0)
        assert list(summary["by_role"]) == ["user", "assistant"] and summary["noise"]["injections"]


def test_a_partner_that_gives_up_passes_and_does_not_end_the_episode():
    summary = og.evaluate(Team(Counter(tasks=1), ROLES, max_messages=6), "oracle", roles={"adder": "noop"})
    assert (summary["success_rate"], summary["mean_steps"]) == (0, 6)


@pytest.mark.model
def test_a_real_model_plays_a_partner(real_model, tmp_path):
    model = {
        "model": "granite",
        "base_url": real_model["OPENAI_BASE_URL"],
        "temperature": 0,
        "max_tokens": 60,
    }
    team = Team(Counter(tasks=1, max_steps=6), ROLES, max_messages=6)
    summary = og.evaluate(team, "oracle", roles={"adder": model}, out=tmp_path)
    assert summary["success_rate"] == 1 and summary["by_role"]["adder"]["completion_tokens"]
