"""The mechanism, on a user's own env."""

import json
import pickle

import gymnasium as gym
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pettingzoo.utils import wrappers as zoo_wrappers

import orchard_gym as og
from orchard_gym import wrappers
from orchard_gym.core.calls import Call
from orchard_gym.multiagent import Role, Team
from orchard_gym.multiagent.partners import calls_in, dictation
from tests.helpers import Counter, Screen, add
from tests.multiagent.rounds import names, play, play_alone, silent, texts
from tests.wrappers.envs import Ledger

BOSS, ADDER, ECHO = "boss_0", "adder_0", "echo_0"
ROLES = [
    Role("boss"),
    Role("adder", tools=["add"], about="It adds."),
    Role("echo", tools=["ec*"], talks_to=["boss"]),
]


def to(role, content):
    return og.call(f"message_{role}", content=content)


def started(env=None, **options):
    team = Team(env or Counter(task_id="count/2"), ROLES, **options)
    return team, team.reset(seed=0)


def active(infos):
    return [agent for agent, info in infos.items() if not info["idle"]]


def test_each_role_has_its_own_tools_and_only_the_lead_the_task():
    team, (observations, infos) = started()
    assert names(team.view(BOSS)) == ["roll", "fail", "submit", "message_adder", "message_echo"]
    assert names(team.view("adder")) == ["add", "message_boss", "message_echo"]
    assert names(team.view(ECHO)) == ["echo", "message_boss"]
    assert "It adds." in og.get_tools(team.view(BOSS))[3]["function"]["description"]
    assert [obs["text"] for obs in observations.values()] == ["Count to 2.", "", ""]
    assert active(infos) == [BOSS]
    assert Counter.system_prompt not in og.get_system_prompt(team.view(ADDER))


def test_a_role_cannot_call_anothers_tool_or_write_to_a_stranger():
    team, _ = started()
    *_, infos = team.step({BOSS: add(1), ADDER: og.call("submit"), ECHO: to("adder", "Add 2.")})
    assert texts(infos[BOSS]) == [
        "Error: There is no tool 'add'. The tools are: roll, fail, submit, message_adder, message_echo."
    ]
    assert all(info["format_error"] for info in infos.values())
    assert team.agents and team.view(BOSS).unwrapped.total == 0


def test_a_sender_rests_until_all_that_it_asked_have_answered():
    team, _ = started()
    observations, *_, infos = team.step({BOSS: f"[{to('adder', 'Add 1.')}, {to('echo', 'Hello.')}]"})
    assert active(infos) == [ADDER, ECHO] and observations[BOSS]["text"] == ""
    assert (texts(infos[ADDER]), texts(infos[ECHO])) == (["Add 1."], ["From boss: Hello."])
    assert active(team.step({ADDER: add(1), ECHO: "Hi."})[4]) == [ADDER]
    infos = team.step({ADDER: "It is 1."})[4]
    assert active(infos) == [BOSS]
    assert texts(infos[BOSS]) == ["Sent.", "Sent.", "From echo: Hi.", "From adder: It is 1."]


def test_a_native_call_is_answered_before_the_reply():
    team, _ = started()
    function = {"name": "message_adder", "arguments": '{"content": "Add."}'}
    team.step({BOSS: json.dumps({"role": "assistant", "tool_calls": [{"id": "c1", "function": function}]})})
    observations, *_, infos = team.step({ADDER: "No."})
    assert og.to_messages(observations[BOSS], infos[BOSS]) == [
        {"role": "tool", "tool_call_id": "c1", "content": "Sent."},
        {"role": "user", "content": "From adder: No."},
    ]


@pytest.mark.parametrize(("roles", "reward"), [(ROLES, 0), ([ROLES[1], ROLES[0]], 1)])
def test_simultaneous_actions_run_in_the_order_of_the_roles(roles, reward):
    team = Team(Counter(task_id="count/2"), roles)
    team.reset()
    _, rewards, terminations, _, infos = team.step({ADDER: add(2), BOSS: og.call("submit")})
    assert set(rewards.values()) == {reward} and all(terminations.values()) and not team.agents
    assert {info["is_success"] for info in infos.values()} == {reward}
    with pytest.raises(gym.error.ResetNeeded):
        team.step({})


def test_talk_takes_none_of_the_envs_steps_and_has_its_own_limit():
    team, _ = started(Counter(task_id="count/2", max_steps=3))
    assert play(team).reward == 1
    done = play(team, boss_0=lambda *_: to("adder", "Well?"), adder_0=lambda *_: "Yes?")
    assert (done.info["limit"], len(done.actions)) == ("messages", 9)


def test_a_team_that_only_passes_is_nudged_and_ends():
    team, _ = started(max_messages=4)
    team.step({BOSS: to("adder", "Add.")})
    assert texts(team.step({})[4][BOSS]) == ["Sent.", "There is no reply."]
    assert not any(team.step({BOSS: None})[3].values())
    assert all(team.step({BOSS: " "})[3].values())


def test_the_reference_wins_through_messages_and_not_without_its_partner():
    team, _ = started()
    done = play(team)
    assert done.reward == 1
    assert [call["name"] for call in done.calls(BOSS)] == ["message_adder"] * 2 + ["submit"]
    assert "Count to" not in done.shown[ADDER] + done.shown[ECHO]
    assert play(team, adder_0=silent).reward == 0


def test_only_a_role_that_sees_the_world_gets_the_image():
    _, (observations, _) = started(Screen())
    assert [list(obs) for obs in observations.values()] == [["text", "image"], ["text"], ["text"]]


def test_each_role_is_told_what_is_left_now():
    team, (_, infos) = started(wrappers.SimulatedTimeLimit(Ledger(), 9, tell=True))
    assert texts(infos[BOSS])[1] == "You have 9 simulated seconds left."
    team.view(BOSS).unwrapped.advance_time(1)
    assert texts(team.step({BOSS: to("adder", "Go.")})[4][ADDER]) == [
        "Go.",
        "You have 8 simulated seconds left.",
    ]
    team.view(BOSS).unwrapped.advance_time(1)
    assert texts(team.step({ADDER: "No."})[4][BOSS])[2:] == ["You have 7 simulated seconds left."]


def test_a_fault_ends_it_for_all():
    team, _ = started()
    _, rewards, _, truncations, infos = team.step({BOSS: og.call("fail", how="fault"), ADDER: add(1)})
    assert all(truncations.values()) and not any(rewards.values())
    assert all(info["fault"] == "infrastructure" and "is_success" not in info for info in infos.values())
    assert play(team).reward == 1


def test_it_forks_finishes_pickles_and_lists_its_tasks():
    team, _ = started()
    team.step({BOSS: to("adder", "add(amount=2)")})
    for branch in (og.fork(team), pickle.loads(pickle.dumps(team))):
        branch.step({ADDER: og.oracle_action(branch.view(ADDER))})
        assert og.finish(branch)[1][BOSS] == 1
    assert og.finish(team)[1][BOSS] == 0
    assert og.get_tasks(team).ids == ["count/2"]
    with pytest.raises(og.InputError, match=r"team\.view"):
        og.get_tools(team)


def test_as_an_aec_env_it_selects_only_those_with_something_to_do():
    env = zoo_wrappers.OrderEnforcingWrapper(Team(Counter(task_id="count/1"), ROLES).aec())
    env.reset(seed=0)
    turns = []
    for agent in env.agent_iter():
        _, reward, terminated, _, _ = env.last()
        turns.append((agent, reward))
        if len(turns) == 2:
            branch = og.fork(env.unwrapped)
        env.step(None if terminated else og.oracle_action(env.view(agent)))
    assert turns[:4] == [(BOSS, 0), (ADDER, 0), (ADDER, 0), (BOSS, 0)]
    assert sorted(turns[4:]) == [(ADDER, 1), (BOSS, 1), (ECHO, 1)]
    assert branch.agent_selection == ADDER and og.finish(branch)[1:3] == (0, True)


def test_a_pass_beside_a_message_is_not_told_that_there_is_no_reply():
    team, _ = started()
    assert texts(team.step({BOSS: "", ADDER: "Hello."})[4][BOSS]) == ["From adder: Hello."]


def test_an_idle_role_adds_nothing_to_its_history_not_even_the_screen():
    team, _ = started(Screen())
    observations, *_, infos = team.step({BOSS: to("adder", "Add.")})
    assert og.to_messages(observations[BOSS], infos[BOSS]) == []


def test_passing_ends_even_without_a_step_limit():
    team, _ = started(Counter(max_steps=None))
    assert len(play(team, boss_0=silent).actions) == 300


def test_every_steps_reward_is_passed_on():
    team = Team(gym.wrappers.TransformReward(Counter(), lambda reward: reward - 1), ROLES)
    team.reset()
    assert team.step({BOSS: og.call("roll"), ADDER: add(1)})[1][ECHO] == -2
    alone, aec = team.single_agent(), team.aec()
    alone.reset()
    assert alone.step(to("adder", "add(amount=1)"))[1] == -3
    aec.reset()
    for action in (to("adder", "Go."), "No."):
        aec.step(action)
    assert aec.last()[1] == -2


def test_gymnasiums_time_limit_ends_it_for_all():
    team, _ = started(gym.wrappers.TimeLimit(Counter(), 1))
    assert all(team.step({BOSS: og.call("roll")})[3].values())
    with pytest.raises(gym.error.ResetNeeded):
        team.step({})


def test_the_transcript_names_who_acts():
    team, _ = started(Counter(render_mode="ansi"))
    team.step({ADDER: "Hello."})
    assert "> boss: (passes)" in team.render() and "> adder: Hello." in team.render()


# As one agent's env.


def test_the_rule_based_partner_says_what_it_did_not_run():
    env = Team(Counter(max_steps=None), ROLES).single_agent()
    env.reset()
    reply = texts(env.step(to("adder", "add(2), message_boss(content='x'), add(amount=1)"))[4])[1].split(
        "\n\n"
    )
    assert ["Not run" in entry for entry in reply] == [True, True, False] and reply[2] == "add: 1"
    assert "at most 32 calls" in env.step(to("adder", "add(amount=1) " * 40))[0]["text"]


@given(
    st.lists(
        st.sampled_from([*"()[]{}'\"=,+-\\\n\0", "add(", "amount=", "1j", "9" * 400, "1e999", "null", "x"])
    )
)
def test_no_message_makes_the_rule_based_partner_a_fault(pieces):
    env = Team(Counter(), ROLES).single_agent()
    env.reset()
    assert "reason" not in env.step(to("adder", "add(amount=" + "".join(pieces) + ")"))[4]


def test_a_partner_learns_of_its_own_format_error():
    seen = []

    def partner(obs, info):
        seen.append(info.get("format_error"))
        return og.call("nothing") if len(seen) == 1 else "Oops."

    env = Team(Counter(), ROLES).single_agent(partners={"adder": partner})
    env.reset()
    assert "format_error" not in env.step(to("adder", "Go."))[4] and seen == [None, True]


def test_the_rule_based_partner_does_what_the_message_says_and_not_what_is_right():
    env = Team(Counter(task_id="count/2"), ROLES).single_agent()
    assert env.reset()[0]["text"] == "Count to 2."
    assert "add(amount): Add to the total." in env.step(to("adder", "Add what is needed."))[0]["text"]
    assert (
        texts(env.step(to("adder", "Do add(amount=5), then add(amount=2)."))[4])[1]
        == "From adder: add: 5\n\nadd: 7"
    )
    assert "no tool 'submit'" in env.step(to("adder", og.call("submit")))[0]["text"]
    assert og.finish(env)[1] == 0
    assert play_alone(env)[0] == 1


class Counting:
    """Adds one more each time that it is asked."""

    def start(self, env):
        self.view, self.asked = env, []

    async def __call__(self, obs, info):
        assert set(info) <= {"task_id", "messages", "role"} and names(self.view)[0] == "add"
        if info["messages"][-1]["role"] == "tool":
            return obs["text"]
        self.asked.append(obs["text"])
        return add(len(self.asked))


def test_a_callable_partner_starts_afresh_and_forks_with_its_history():
    env = Team(Counter(task_id="count/3"), ROLES).single_agent("boss_0", partners={"adder": Counting()})
    for _ in range(2):
        env.reset()
        env.step(to("adder", "Go."))
        for each in (og.fork(env), og.fork(env), env):
            assert texts(each.step(to("adder", "Again."))[4])[1] == "From adder: 3"
            assert og.finish(each)[1] == 1


def test_a_later_role_can_be_the_agent_even_if_the_episode_ends_before_its_turn():
    team = Team(Counter(task_id="count/2"), ROLES)
    env = team.single_agent("adder", partners={"boss": "oracle"})
    assert env.reset()[0]["text"] == "Please run add(amount=1)"
    assert play_alone(env)[0] == 1
    env = team.single_agent("echo", partners={"boss": "oracle"})
    assert "is_success" not in env.reset()[1]
    _, reward, terminated, _, info = env.step(og.oracle_action(env))
    assert (reward, terminated, info["had_no_turn"]) == (1, True, True)


def test_a_partner_that_raises_is_a_fault_and_no_failure():
    env = Team(Counter(), ROLES).single_agent(partners={"*": lambda obs, info: 1 / 0})
    env.reset()
    _, reward, _, truncated, info = env.step(to("adder", "Go."))
    assert (reward, truncated, info["fault"]) == (0, True, "agent_failed") and "is_success" not in info
    env.reset()


def test_wrappers_work_inside_the_team_and_around_its_single_agent_env():
    def noisy(env):
        return wrappers.ApiDrift(wrappers.ToolNoise(wrappers.UserNoise(env, rate=1), rate=1), rate=1)

    inside, outside = Team(noisy(Ledger()), ROLES).single_agent(), noisy(Team(Ledger(), ROLES).single_agent())
    for seed in range(20):
        assert play_alone(inside, seed=seed) == play_alone(outside, seed=seed)
        assert play_alone(inside, seed=seed)[0] == 1


@given(
    st.dictionaries(
        st.from_regex(r"[a-z_-]{1,8}", fullmatch=True),
        st.recursive(
            st.none()
            | st.booleans()
            | st.integers()
            | st.floats(allow_nan=False, allow_infinity=False)
            | st.text(),
            lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
            max_leaves=5,
        ),
        max_size=3,
    )
)
@example({"if": None})
@example({"ﬁle": 1})  # Python reads this name as `file`
def test_a_dictated_call_is_read_back_as_it_was(arguments):
    assert calls_in(dictation(Call("tool", arguments)), ["tool"]) == [Call("tool", arguments)]


@pytest.mark.parametrize(
    "message",
    [
        "add(amount=__import__('os').getpid())",
        "add(1)",
        "add(amount=1",
        "add(**{'amount': 1})",
        "f(a=" * 20_000,
    ],
    ids=range(5),
)
def test_a_message_is_never_evaluated(message):
    assert [call for call in calls_in(message, ["add"]) if not call.problem] == []


@pytest.mark.parametrize(
    ("build", "problem"),
    [
        (lambda: Team(Counter(), [Role("solo")]), "two or more"),
        (lambda: Team(Counter(), [Role("a"), Role("a")]), "Two roles are called a"),
        (lambda: Team(Counter(), [Role("a"), Role("b c")]), "a word"),
        (lambda: Team(Counter(), [Role("a"), "b"]), "A role is a Role"),
        (lambda: Team(Counter(), [Role("a"), Role("b", tools="add")]), "The role b: tools"),
        (lambda: Team(Counter(), [Role("a"), Role("b", tools=["ad"])]), "b has the tool 'ad'.* add, echo"),
        (lambda: Team(Counter(), [Role("a", talks_to=["c"]), Role("b")]), "talks to 'c'"),
        (lambda: Team(Counter(), ROLES, max_messages=0), "max_messages"),
        (lambda: Team(gym.make("CartPole-v1"), ROLES), "og.ToolEnv"),
        (lambda: Team(Team(Counter(), ROLES).single_agent(), ROLES), "already has a team"),
        (lambda: Team(Counter(), ROLES).single_agent("chef"), "no role 'chef'. The roles are: boss"),
        (lambda: Team(Counter(), ROLES).single_agent("adder"), "No rules can play boss"),
        (lambda: Team(Counter(), ROLES).single_agent(partners={"boss": "oracle"}), "no role 'boss' to give"),
        (lambda: Team(Counter(), ROLES).single_agent(partners={"adder": "clever"}), "policy of adder"),
        (
            lambda: Team(Counter(), ROLES).single_agent(partners={"adder": {"base_url": "x"}}),
            "A model is given",
        ),
        (lambda: started()[0].step({"chef_0": ""}), "no agent 'chef_0'"),
        (lambda: started()[0].view(BOSS).step(""), "Step, reset and finish the team"),
    ],
)
def test_mistakes_are_named(build, problem):
    with pytest.raises(og.InputError, match=problem):
        build()


def test_a_class_is_no_env():
    with pytest.raises(og.InputError, match=r"not its class. Write Counter\(\)"):
        Team(Counter, ROLES)
