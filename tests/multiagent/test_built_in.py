"""The four teams: PettingZoo's tests, their references, and their walls."""

import contextlib
import functools
import json
import re

import gymnasium as gym
import pettingzoo
import pytest
from pettingzoo import test as zoo

import orchard_gym as og
from orchard_gym import wrappers
from orchard_gym.core.team_ids import TEAMS
from orchard_gym.envs.claw.scenario import ANSWER
from orchard_gym.wrappers.base import Unsuited
from tests.helpers import pids_running, unique_sleep, wait_until
from tests.multiagent.rounds import names, play, play_alone, silent, texts

A2A, USER, GUIDE, PAIR = TEAMS
# PettingZoo advises numeric spaces that are the same for all, and that all possible agents take part.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")


def make(team, **options):
    return pettingzoo.make("parallel", team, **options)


def first_tasks(team, count):
    return og.get_tasks(team).ids[:count]


def all_noise(env):
    for kind in (
        wrappers.EventNoise,
        wrappers.ScreenNoise,
        wrappers.UserNoise,
        wrappers.ToolNoise,
        wrappers.ApiDrift,
    ):
        with contextlib.suppress(Unsuited):
            env = kind(env, rate=1, level=3)
    return env


@pytest.mark.slow
@pytest.mark.parametrize("team", TEAMS)
def test_pettingzoos_own_tests(team):
    aec, parallel = (
        functools.partial(pettingzoo.make, api, team, max_cycles=12) for api in ("aec", "parallel")
    )
    with aec() as env:
        zoo.api_test(env, num_cycles=20)
    with parallel() as env:
        zoo.parallel_api_test(env, num_cycles=20)
    zoo.seed_test(aec, num_cycles=20)
    zoo.parallel_seed_test(parallel, num_cycles=20)


@pytest.mark.slow
@pytest.mark.parametrize("noise", [[], [all_noise]], ids=["clean", "noisy"])
@pytest.mark.parametrize(
    ("team", "options", "count"),
    [
        (A2A, {}, 50),
        (A2A, {"ratio": 0.5}, 50),
        (USER, {}, 100),
        (PAIR, {}, 3),
        (GUIDE, {}, 4),
        (GUIDE, {"taskset": "office"}, 2),
    ],
)
def test_the_reference_wins(team, options, count, noise):
    with make(team, split="test", wrappers=noise, **options) as env:
        for seed, task_id in enumerate(first_tasks(env, count)):
            done = play(env, task_id, seed)
            assert done.reward == 1, (task_id, done.info["reason"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("team", "role"), [(A2A, None), (USER, None), (PAIR, None), (GUIDE, None), (GUIDE, "guide")]
)
def test_one_agent_wins_beside_the_rule_based_partners(team, role):
    with gym.make(team, role=role, split="test") as env:
        assert [play_alone(env, task_id)[0] for task_id in first_tasks(env, 3)] == [1, 1, 1]
        with gym.make(gym.envs.registration.EnvSpec.from_json(env.spec.to_json())) as again:
            assert names(again) == names(gym.make(team, role=role, split="test"))


@pytest.mark.parametrize(
    ("team", "task_id", "partner"),
    [
        (A2A, "which-namesake/316", "contacts_0"),
        (USER, "which-namesake/316", "user_0"),
        (PAIR, "cadence/1", "reviewer_0"),
        (GUIDE, "book-stay/311", "guide_0"),
        (GUIDE, "book-stay/311", "operator_0"),
    ],
)
def test_nobody_scores_alone_even_knowing_the_solution(team, task_id, partner):
    with make(team, max_steps=10) as env:
        assert play(env, task_id, **{partner: silent}).reward == 0


@pytest.mark.parametrize("team", TEAMS)
def test_no_role_can_call_a_tool_that_only_others_have(team):
    with make(team, max_steps=None) as env:
        env.reset(seed=0, options={"task_id": "clear-a-day/315"} if team == A2A else None)
        tools = {agent: names(env.view(agent)) for agent in env.agents}
        everything = {
            *names(env.view(env.agents[0]).unwrapped),
            *(name for own in tools.values() for name in own),
        }
        for agent, own in tools.items():
            foreign = sorted(everything.difference(own))
            infos = env.step({agent: f"[{', '.join(map(og.call, foreign))}]"})[4]
            answers = [each for each in infos[agent]["messages"] if each["role"] == "tool"]
            assert len(answers) == len(foreign) > 0
            assert {each["content"].partition("The tools are: ")[2] for each in answers} == {
                ", ".join(own) + "."
            }


def test_a_limit_on_the_shared_world_ends_it_for_all():
    limit = functools.partial(wrappers.SimulatedTimeLimit, seconds=2)
    done = play(make(A2A, wrappers=[limit]), "clear-a-day/315")
    assert (done.reward, done.info["limit"]) == (0, "simulated_time")


# Agent2Agent.


@pytest.mark.parametrize(("ratio", "count"), [(0, 0), (0.3, 3), (0.5, 6), (1, 13)])
def test_the_ratio_is_the_share_of_apps_that_agents_run(ratio, count):
    env, casts = make(A2A, ratio=ratio, task_id="act-on-the-rsvps/315"), set()
    for seed in range(4):
        env.reset(seed=seed)
        casts.add(tuple(env.agents))
        own = {name.partition("__")[0].lower() for name in names(env.view("main_0")) if "__" in name}
        assert len(env.agents) == 1 + count and len(own) == 15 - count
        assert not own & {agent.removesuffix("_0") for agent in env.agents}
    assert len(casts) == (4 if 0 < ratio < 1 else 1)


def test_app_agents_see_only_what_they_are_asked():
    env = make(A2A)
    done = play(env, "forward-as-it-comes/315")
    assert "Jon Sokolov needs" in done.shown["main_0"] and "New email from" in done.shown["main_0"]
    for agent in done.shown.keys() - {"main_0"}:
        assert not any(
            text in done.shown[agent] for text in ("Jon Sokolov needs", "New email from", "'time'")
        )
    assert "Contacts__" not in done.shown["emails_0"] and "forward_email" not in done.shown["contacts_0"]


def test_an_app_agents_plain_text_goes_to_the_main_agent_and_talk_takes_no_time():
    env = make(A2A, task_id="which-namesake/316")
    start = env.reset()[1]["main_0"]["time"]
    env.step({"main_0": og.call("message_contacts", content="Ready?")})
    _, _, terminations, _, infos = env.step({"contacts_0": "Done."})
    assert not terminations["main_0"] and infos["main_0"]["time"] == start
    assert texts(infos["main_0"])[-1] == "From contacts: Done."


def test_an_app_agent_can_be_the_learner():
    env = gym.make(A2A, role="contacts", partners={"main": "oracle"}, ratio=0, task_id="which-namesake/316")
    assert env.reset()[0]["text"].startswith("Please run Contacts__")
    assert play_alone(env)[0] == 1


# The coder and the reviewer.


@pytest.fixture
def pair():
    with make(PAIR, task_id="cadence/1") as env:
        env.reset(seed=0)
        yield env


def says(env, agent, action):
    return texts(env.step({agent: action})[4][agent])[0]


def test_the_reviewer_reads_the_diff_and_its_edits_stay_in_its_copy(pair):
    pair.step({"coder_0": og.oracle_action(pair.view("coder_0"))})
    pair.step({"coder_0": og.call("bash", command="echo private thought")})
    infos = pair.step({"coder_0": og.call("submit")})[4]
    assert infos["coder_0"]["idle"] and "private thought" not in str(infos["reviewer_0"])
    assert texts(infos["reviewer_0"])[0].startswith('"10/20" in the minute field')
    diff = says(pair, "reviewer_0", og.call("view_diff"))
    assert diff.startswith("diff --git")
    seconds = unique_sleep()
    assert " M " in says(pair, "reviewer_0", f"```bash\ngit status --short; sleep {seconds} &\n```")
    assert (
        says(pair, "reviewer_0", og.call("bash", command="git checkout -q .; git status -s")) == "(no output)"
    )
    assert says(pair, "reviewer_0", og.call("view_diff")) == diff
    with og.fork(pair) as branch:
        assert says(branch, "reviewer_0", og.call("bash", command="git status -s")) == "(no output)"
    assert pair.step({"reviewer_0": og.call("approve")})[1] == {"coder_0": 1, "reviewer_0": 1}
    assert not pids_running(seconds)


def test_only_the_work_that_was_submitted_can_be_approved(pair):
    refusal = "Error: The coder has not submitted the work as it now stands."
    assert says(pair, "reviewer_0", og.call("approve")) == refusal
    pair.step({"coder_0": og.call("submit")})
    infos = pair.step(
        {"coder_0": og.call("write_file", path="a", content=""), "reviewer_0": og.call("approve")}
    )[4]
    assert texts(infos["reviewer_0"]) == [refusal]
    pair.step({"coder_0": og.call("submit")})
    assert texts(pair.step({"reviewer_0": "Not yet."})[4]["coder_0"])[-1] == "From reviewer: Not yet."
    assert says(pair, "reviewer_0", og.call("approve")) == refusal


def test_approving_a_wrong_change_or_finishing_without_approval_earns_nothing(pair):
    with og.fork(pair) as branch:
        branch.step({"coder_0": og.call("submit")})
        assert branch.step({"reviewer_0": og.call("approve")})[1]["reviewer_0"] == 0
    pair.step({"coder_0": og.oracle_action(pair.view("coder_0"))})
    _, rewards, _, _, infos = og.finish(pair)
    assert rewards["coder_0"] == 0 and "had not approved" in infos["coder_0"]["reason"]


def test_the_pair_wins_on_each_runtime(runtime):
    with make(PAIR, task_id="cadence/1", runtime=runtime) as env:
        done = play(env)
    assert done.reward == 1 and "OK" in done.shown["reviewer_0"].rpartition("Ran ")[2][:40]


def test_a_limit_that_scores_needs_approval_too():
    with make(PAIR, task_id="cadence/1", max_steps=1, score_at_limit=True) as env:
        assert play(env).info["reason"] == "The reviewer had not approved the change."


def test_what_is_checked_is_what_was_submitted(pair):
    pair.step({"coder_0": og.oracle_action(pair.view("coder_0"))})
    hide = (
        "git diff >/tmp/p; git checkout -q .; (until [ -e /tmp/go ]; do sleep 0.02; done; git apply /tmp/p) &"
    )
    pair.step({"coder_0": og.call("bash", command=hide)})
    pair.step({"coder_0": og.call("submit")})
    shared = pair.view("coder_0").unwrapped._sandbox
    shared.write("/tmp/go", b"")
    wait_until(lambda: shared.run("git status -s").output)
    assert says(pair, "reviewer_0", og.call("view_diff")) == "(no changes)"
    assert pair.step({"reviewer_0": og.call("approve")})[1]["coder_0"] == 0


def test_the_rule_based_reviewer_goes_by_the_diff_and_the_tests():
    with gym.make(PAIR, task_id="cadence/1") as env:
        env.reset()
        assert "The diff is empty." in env.step(og.call("submit"))[0]["text"]
        env.step(
            og.call("bash", command="echo 'raise SystemError' >>$(git ls-files '*__init__.py' | head -1)")
        )
        assert "SystemError" in env.step(og.call("submit"))[0]["text"]
        assert env.step(og.call("submit"))[1:3] == (0, True)


# The guide and the operator.


def test_the_guide_has_the_task_and_the_operator_the_screen():
    with make(GUIDE, task_id="book-stay/311") as env:
        observations, _ = env.reset()
        assert list(observations["guide_0"]) == ["text"] and "image" in observations["operator_0"]
        assert names(env.view("guide_0")) == ["message_operator"]
        done = play(env, guide_0=lambda *_: "Begin.")
    assert "6 nights" in done.shown["guide_0"] and "Tabs:" in done.shown["operator_0"]
    assert "6 nights" not in done.shown["operator_0"].partition("Begin.")[0]
    assert not any(text in done.shown["guide_0"] for text in ("Tabs:", "'url'", "'elements'"))


def test_the_rule_based_operator_tells_what_it_sees_and_clicks_where_it_is_told():
    with gym.make(GUIDE, role="guide", task_id="choose-option/311") as env:
        assert list(env.reset()[0]) == ["text"]
        seen = env.step("What do you see?")[0]["text"]
        number = {line.partition("] ")[2]: line[1:].partition("]")[0] for line in seen.splitlines()}
        for name in ("Campus", "Save"):
            element = next(number[line] for line in number if name in line.partition('"')[2])
            assert "Clicked." in env.step(f"Please click(element={element})")[0]["text"]
        assert env.step("Now call done()")[1] == 1


def test_the_rule_based_operator_reads_the_page_out():
    with gym.make(GUIDE, role="guide", task_id="edit-cell/311", page_text="tree") as env:
        env.reset()
        assert "Catering" in env.step("What do you see?")[0]["text"]


@pytest.mark.parametrize(
    ("action_format", "question"),
    [
        ("ui-tars", "Action: message_guide(content='Which?')"),
        ("anthropic", og.call("message_guide", content="Which?")),
    ],
)
def test_the_operator_can_ask_under_an_action_format(action_format, question):
    with gym.make(GUIDE, task_id="edit-cell/311", action_format=action_format) as env:
        env.reset()
        assert "message_guide" in og.get_system_prompt(env)
        assert "All that I know" in env.step(question)[0]["text"]


def test_pages_that_show_their_task_are_refused():
    with pytest.raises(og.InputError, match="need no guide"):
        make(GUIDE, taskset="miniwob")


# The assistant and its user.


def test_the_goal_is_private_until_the_user_tells_it():
    env = make(USER, task_id="which-namesake/316")
    goal = og.get_tasks(env)[0].prompt
    done = play(env, user_0=lambda *_: "Hello.", assistant_0=lambda *_: "How can I help?")
    assert goal in done.shown["user_0"] and goal not in done.shown["assistant_0"]
    assert "get_all_messages" not in done.shown["assistant_0"] and done.info["limit"] == "messages"


def test_the_rule_based_user_gives_details_when_asked_and_talk_ends_no_turn():
    env = gym.make(USER, task_id="text-after-a-delay/315")
    obs, info = env.reset()
    details, said = ("3 minutes", "Fatima Lombardi", "Your parking is about to run out"), obs["text"]
    assert sum(detail not in said for detail in details) >= 1
    for _ in range(2):
        obs, _, terminated, _, later = env.step("Could you be more exact?")
        assert not terminated and later["time"] == info["time"]
        said += obs["text"]
    assert "Fatima Lombardi" in said and details[2] in said
    assert "the call that ends your turn" in env.step("Done.")[0]["text"]
    assert env.step(og.call(ANSWER, content="Done."))[1:3] == (0, True)


def test_a_detail_that_stood_in_several_places_is_given_for_all():
    env = gym.make(USER, task_id="buy-at-a-price-check/315")
    said = env.reset()[0]["text"] + "".join(env.step("How many, and how much?")[0]["text"] for _ in range(2))
    assert re.search(r'Each time, by "[^"]+" I mean 3', said)


def test_a_later_goal_waits_for_the_turn_and_reaches_the_assistant_through_the_user():
    done = play(make(USER), "which-namesake/315")
    speakers = [agent for agent, action in done.actions if action]
    closing = next(n for n, (_, action) in enumerate(done.actions) if json.loads(action)["name"] == ANSWER)
    assert done.reward == 1 and speakers[closing + 1] == "user_0"


def test_pasting_the_users_words_back_is_no_question():
    env = gym.make(USER, task_id="which-namesake/315")
    said = env.reset()[0]["text"] + " " + env.step("Who, and what?")[0]["text"]
    _, reward, terminated, _, _ = env.step(og.call(ANSWER, content=f"{said} Which one?"))
    assert (reward, terminated) == (0, True)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_single_agent_env_runs_in_vector_envs(mode):
    with contextlib.closing(gym.make_vec(A2A, 2, mode, task_id="which-namesake/316")) as envs:
        envs.reset(seed=0)
        asks = [
            og.call("message_contacts", content=text) for text in ("Hello.", "get_current_user_details()")
        ]
        menu, details = envs.step(asks)[0]["text"]
    assert "Tell me which call" in menu and '"is_user":true' in details
