import json
import pickle

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.wrappers import UserNoise
from tests.helpers import Counter, add, tool_names
from tests.wrappers.plays import play

REQUEST = 'Add "Budget talk" on Sunday 25 May at 13:00, and invite Nadia Mbeki.'
VALUES = ['"Budget talk"', "Sunday 25 May", "13:00", "Nadia Mbeki"]
LOOK = og.call("look")


class Desk(Counter):
    def __init__(self, prompt=REQUEST, **options):
        task = og.Task(id="desk/1", prompt=prompt, data={"target": 1, "log": []}, solution=[add(1)])
        super().__init__(taskset=og.Taskset([task]), **options)

    @og.tool(read_only=True)
    def look(self) -> int:
        """Read the total."""
        return self.total


def ask(question="What did you mean?"):
    return og.call("ask_user", question=question)


def together(*actions):
    return f"[{', '.join(actions)}]"


def missing(text):
    return [value for value in VALUES if value not in text]


def test_the_way_to_ask_is_the_same_at_any_rate_and_in_any_stack():
    quiet = UserNoise(Desk(), rate=0)
    stacked = UserNoise(gym.wrappers.TimeLimit(UserNoise(Desk(), rate=1, kinds="ambiguous"), 9), rate=0)
    assert tool_names(quiet) == [*tool_names(Desk()), "ask_user"]
    assert og.get_tools(stacked) == og.get_tools(quiet)
    assert og.get_system_prompt(stacked) == og.get_system_prompt(quiet)
    assert og.get_system_prompt(quiet).count("ask_user") == 1
    assert quiet.reset(seed=0)[0]["text"] == REQUEST
    assert "nothing to add" in quiet.step(ask())[0]["text"]
    [value] = missing(stacked.reset(seed=0)[0]["text"])
    assert value in stacked.step(ask())[0]["text"]


def test_an_envs_own_ask_user_is_left_alone():
    class Helpline(Desk):
        @og.tool
        def ask_user(self) -> str:
            """Ring a customer."""
            return "No answer."

    env = UserNoise(Helpline(), rate=1, kinds="ambiguous")
    assert "ask_the_user(" in og.get_system_prompt(env)
    assert [call["name"] for call in play(env).calls] == ["ask_the_user", "add", "submit"]
    env.reset(seed=0)
    assert env.step(og.call("ask_user"))[0]["text"] == "No answer."


@pytest.mark.parametrize("arguments", [{}, {"question": 5}, {"question": "Hm?", "urgent": True}])
def test_a_bad_question_is_a_format_error_and_gets_nothing(arguments):
    env = UserNoise(Desk(), rate=1, kinds="ambiguous")
    [value] = missing(env.reset(seed=0)[0]["text"])
    obs, *_, info = env.step(og.call("ask_user", **arguments))
    assert info["format_error"]
    assert "question" in obs["text"]
    assert value not in obs["text"]


def test_higher_up_a_question_gets_what_it_is_about_and_always_something():
    env = UserNoise(Desk("Ring Ann Lee or Bo on 25 May about $40."), rate=1, kinds="ambiguous", level=3)
    env.reset(seed=0)
    for question, value in [("How much?", "$40"), ("Who?", "Ann Lee"), ("Eh?", "25 May")]:
        answer = env.step(ask(question))[0]["text"]
        assert [each for each in ("Ann Lee", "25 May", "$40") if each in answer] == [value]
    assert "nothing to add" in env.step(ask())[0]["text"]


@pytest.mark.parametrize("seed", range(8))
def test_at_level_1_a_mistake_is_corrected_in_the_same_message(seed):
    env = UserNoise(Desk(), rate=1, kinds="inconsistent")
    request, correction = env.reset(seed=seed)[0]["text"].split("\n\n")
    [value] = missing(request)
    assert value in correction
    assert env.step(add(1))[0]["text"] == "1"


@pytest.mark.parametrize("first", [LOOK, ask()])
def test_a_write_and_all_after_it_wait_for_the_correction(first):
    env = UserNoise(Desk(), rate=1, kinds="inconsistent", level=3)
    [value] = missing(env.reset(seed=0)[0]["text"])
    obs, _, ended, _, info = env.step(together(first, add(5), LOOK, og.call("submit")))
    errors = [message["is_error"] for message in info["messages"] if message["role"] == "tool"]
    assert (errors, ended, env.unwrapped.total) == ([False, True, True, True], False, 0)
    assert obs["text"].count(value) == 1
    assert env.step(add(1))[0]["text"] == "1"


def test_a_late_correction_comes_by_itself_within_a_few_steps():
    env, delays = UserNoise(Desk(), rate=1, kinds="inconsistent", level=3), set()
    for seed in range(30):
        played = play(env, seed=seed, actions=[LOOK] * 6)
        [value] = missing(played.texts[0])
        [step] = [step for step, text in enumerate(played.texts[:7]) if value in text]
        assert played.infos[step]["messages"][-1]["role"] == "user"
        delays.add(step)
    assert delays == {1, 2, 3, 4}


@pytest.mark.parametrize(("level", "messages"), [(2, 0), (3, 2)])
def test_talk_leaves_the_request_whole_and_at_level_3_goes_on(level, messages):
    played = play(UserNoise(Desk(), rate=1, kinds="redundant", level=level), actions=[LOOK] * 10)
    assert f"\n\n{REQUEST}\n\n" in played.texts[0]
    later = [each for info in played.infos[1:] for each in info["messages"] if each["role"] == "user"]
    assert len(later) == messages == len(played.noise) - 1


def test_rate_is_the_chance_for_a_message_among_the_kinds_that_it_allows():
    env = UserNoise(Desk("Tidy up."), rate=0.3)
    kinds = [entry["kind"] for seed in range(400) for entry in env.reset(seed=seed)[1]["noise"]]
    assert set(kinds) == {"redundant"}
    assert 95 < len(kinds) < 145


@pytest.mark.parametrize("max_steps", [2, 3, 4, 6, None])
def test_the_reference_wins_however_few_steps_are_spare(max_steps):
    env = UserNoise(Desk(max_steps=max_steps), rate=1, level=3)
    assert all(play(env, seed=seed).reward == 1 for seed in range(30))


def test_the_reference_confirms_even_where_nothing_was_wrong():
    played = play(UserNoise(Desk(), rate=1e-9, level=2))
    assert (played.noise, played.calls[0]["name"]) == ([], "ask_user")
    assert play(UserNoise(Desk(), rate=1e-9, level=1)).calls[0]["name"] == "add"


@pytest.mark.parametrize("kind", ["ambiguous", "inconsistent", "redundant"])
def test_a_fork_and_a_pickle_go_on_alike(kind):
    env = UserNoise(Desk(), rate=1, level=3, kinds=kind)
    env.reset(seed=3)
    twins = [og.fork(env), pickle.loads(pickle.dumps(env))]
    actions = [LOOK, ask("When?"), *[LOOK] * 7, ask("Who?"), add(1)]
    expected = [json.dumps(env.step(action)) for action in actions]
    for twin in twins:
        assert [json.dumps(twin.step(action)) for action in actions] == expected


def test_the_audit_passes_on_a_users_own_env():
    report = og.audit(UserNoise(Counter(), rate=1, level=3))
    assert report["passed"], report["failures"]


@pytest.mark.parametrize(
    ("action_format", "action"),
    [
        (None, ask()),
        ("qwen", f"<tool_call>{ask()}</tool_call>"),
        ("ui-tars", "Thought: It is vague.\nAction: ask_user(question='Which one?')"),
        ("ui-tars-1.5", "Action: call_user(content='Which one?')"),
        ("anthropic", '{"type": "tool_use", "id": "a", "name": "ask_user", "input": {"question": "Hm?"}}'),
        ("openai", "Which one do you mean?"),
        (
            "openai",
            '{"type": "function_call", "call_id": "a", "name": "ask_user", "arguments": {"question": "Hm?"}}',
        ),
    ],
)
def test_each_gui_format_can_ask(action_format, action):
    gui = gym.make("Orchard/GUI-v0", task_id="press-button/1", action_format=action_format)
    with UserNoise(gui, rate=1, kinds="ambiguous") as env:
        obs, info = env.reset(seed=0)
        value = info["noise"][0]["detail"].removeprefix("Withheld: ")
        assert value not in info["messages"][0]["content"]
        assert "ask_user" in tool_names(env)
        obs, _, ended, _, info = env.step(action)
        assert value in obs["text"]
        assert not ended
