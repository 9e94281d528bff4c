import asyncio
import json
import pickle
import signal
import sys

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.core.acting import MAX_ACTION, MAX_CALLS
from orchard_gym.core.errors import EpisodeFailed
from tests.helpers import Counter, Screen, add

SUBMIT, ROLL = og.call("submit"), og.call("roll")


def started(kind=Counter, **options):
    env = kind(task_id="count/2", **options)
    env.reset(seed=0)
    return env


def several(*calls):
    return f"[{', '.join(calls)}]"


def raising(error):
    def method(*arguments):
        raise error

    return method


def in_a_task_group(*errors):
    async def fail(error):
        raise error

    async def method(*arguments, **named):
        async with asyncio.TaskGroup() as group:
            for error in errors:
                group.create_task(fail(error))

    return method


def tool_message(content, name, id, is_error=False):
    return {"role": "tool", "content": content, "name": name, "tool_call_id": id, "is_error": is_error}


def test_a_whole_episode():
    env = Counter(task_id="count/2")
    task = {"task_id": "count/2"}
    prompt = {"role": "user", "content": "Count to 2."}
    assert env.reset() == ({"text": "Count to 2."}, {**task, "messages": [prompt]})
    messages = [tool_message("1", "add", "og_1_0"), tool_message("2", "add", "og_1_1")]
    step = env.step(several(add(1), add(1)))
    assert step == ({"text": "[add]\n1\n\n[add]\n2"}, 0.0, False, False, {**task, "messages": messages})
    obs, *flags, info = env.step(several(SUBMIT, add(1)))
    assert repr(flags) == "[1.0, True, False]"
    assert info.pop("messages") == [
        tool_message("Submitted.", "submit", "og_2_0"),
        tool_message("Error: Skipped: the episode had ended.", "add", "og_2_1", True),
    ]
    assert repr(info) == repr({**task, "is_success": True, "progress": 1.0, "reason": "The total is 2."})
    assert "total" not in obs["text"]


@pytest.mark.parametrize("ask", [lambda env: env.step(SUBMIT), og.finish, og.oracle_action])
def test_reset_is_needed_before_and_after(ask):
    ended = started()
    ended.step(SUBMIT)
    for env in (Counter(), ended):
        with pytest.raises(gym.error.ResetNeeded):
            ask(env)


@pytest.mark.parametrize(
    ("action", "text", "format_error"),
    [
        ("Hello.", "Error: No tool call found. Write one like this:\n<tool_call>", True),
        (add(1)[:-1], "Error: The call is not valid JSON", True),
        (og.call("verify"), "Error: There is no tool 'verify'. The tools are: add, echo,", True),
        (add(True), "Error: Bad arguments for add: amount: Input should be a valid integer.", True),
        (several(*[add(1)] * 513), "Error: Nothing was run: a step runs at most 128 calls.", True),
        (" " * MAX_ACTION + add(1), "Error: The action is longer than", True),
        (og.call("fail", how="refuse"), "Error: No.", False),
        (og.call("fail", how="crash"), "Error: fail failed with KeyError.", False),
    ],
    ids=range(8),
)
def test_the_agents_mistakes_are_observations(action, text, format_error):
    env = started()
    obs, *flags, info = env.step(action)
    assert obs["text"].startswith(text) and "secret" not in str(info)
    assert (flags, env.total, "format_error" in info) == ([0, False, False], 0, format_error)
    assert "format_error" not in env.step(add(1))[4]


def test_calls_past_the_limit_are_answered_but_not_run():
    env = started()
    messages = env.step(several(*[add(1)] * (MAX_CALLS + 2)))[4]["messages"]
    assert [message["is_error"] for message in messages] == [False] * MAX_CALLS + [True] * 2
    assert env.total == MAX_CALLS


@pytest.mark.parametrize(
    ("score", "last", "flags", "success"),
    [
        (False, add(0), [0, False, True], False),
        (False, "nonsense", [0, False, True], False),
        (False, SUBMIT, [1, True, False], True),
        (True, add(0), [1, True, True], True),
        (True, add(1), [0, True, True], False),
    ],
)
def test_the_step_limit(score, last, flags, success):
    env = started(max_steps=2, score_at_limit=score)
    env.step(add(2))
    step = env.step(last)
    assert (list(step[1:4]), step[4]["is_success"]) == (flags, success)


def test_no_step_limit():
    env = started(max_steps=None)
    assert not any(env.step(add(0))[3] for _ in range(200))


def test_a_verdicts_own_figures_become_floats():
    env = started()
    env.verify = lambda task: og.Verdict(0, reward=-2, progress=1)
    _, reward, _, _, info = env.step(SUBMIT)
    assert repr((reward, info["is_success"], info["progress"])) == "(-2.0, False, 1.0)"


@pytest.mark.parametrize("fields", [{"success": "no"}, {"reward": float("nan")}, {"progress": 50}])
def test_bad_verdicts(fields):
    with pytest.raises(ValueError, match=f"{next(iter(fields))} must be"):
        og.Verdict(**{"success": True, **fields})


@pytest.mark.parametrize(
    ("method", "broken", "code"),
    [
        ("add", lambda amount: raising(og.Fault("Gone."))(), "infrastructure"),
        ("verify", raising(og.Fault("Gone.", code="sandbox_lost")), "sandbox_lost"),
        ("add", in_a_task_group(KeyError("a"), og.ToolError("No."), og.Fault("Gone.")), "infrastructure"),
        ("verify", in_a_task_group(og.Fault("Gone.", code="sandbox_lost")), "sandbox_lost"),
        ("verify", raising(KeyError("a")), "verifier_failed"),
        ("verify", raising(SystemExit(0)), "verifier_failed"),
        ("verify", lambda task: True, "verifier_failed"),
        ("_observe", raising(og.Fault("Gone.", code="sandbox_lost")), "sandbox_lost"),
    ],
)
def test_a_fault_truncates_and_the_next_reset_works(method, broken, code):
    env = started(Screen)
    setattr(env, method, broken)
    obs, *flags, info = env.step(several(add(2), SUBMIT))
    assert (flags, info["fault"], len(info["messages"])) == ([0, False, True], code, 2)
    assert info.keys() == {"task_id", "messages", "fault", "reason"}
    assert obs in env.observation_space
    delattr(env, method)
    env.reset()
    assert env.step(several(add(2), SUBMIT))[1] == 1


@pytest.mark.parametrize(
    ("broken", "told"),
    [
        (in_a_task_group(og.ToolError("No dice.")), "No dice."),
        (raising(SystemExit(2)), "failed with SystemExit."),
    ],
)
def test_a_tools_error_is_told_however_it_is_raised(broken, told):
    env = started()
    env.roll = broken
    assert env.step(ROLL)[0]["text"].endswith(told)
    assert env.step(several(add(2), SUBMIT))[1] == 1


@pytest.mark.parametrize("method", ["roll", "verify", "teardown", "setup"])
@pytest.mark.parametrize("handler", [lambda number, frame: sys.exit(1), lambda *_: sys.exit(1)])
def test_a_signal_still_ends_the_program(method, handler):
    env = started()
    setattr(env, method, lambda *arguments: signal.raise_signal(signal.SIGINT))
    before = signal.signal(signal.SIGINT, handler)
    try:
        with pytest.raises(SystemExit):
            env.step(several(ROLL, SUBMIT))
            env.reset()
    finally:
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("options", [{"taskid": "a"}, {"task": "a"}, {"task-id": "a"}, {"task_ids": []}, "a"])
def test_a_slip_in_the_options_does_not_play_another_task(options):
    for env in (Counter(), og.make_vec(Counter, 2)):
        with pytest.raises(og.InputError, match="'task_id'"):
            env.reset(options=options)
        env.close()


@pytest.mark.parametrize("raise_it", [raising, in_a_task_group])
@pytest.mark.parametrize("method", ["roll", "verify"])
def test_a_world_that_the_agent_wrecked_is_a_failure(method, raise_it):
    env = started()
    setattr(env, method, raise_it(EpisodeFailed("Out of memory.")))
    _, *flags, info = env.step(several(add(2), ROLL, SUBMIT))
    assert (flags, info["is_success"], info["reason"]) == ([0, True, False], False, "Out of memory.")


def test_a_failed_setup_raises_a_picklable_fault_and_is_torn_down():
    env = Counter(task_id="count/1")
    env.setup = raising(OSError("Full."))
    with pytest.raises(og.Fault) as caught:
        env.reset()
    fault = pickle.loads(pickle.dumps(caught.value))
    assert (fault.code, str(fault)) == ("setup_failed", "Setting up count/1 failed: OSError: Full.")
    del env.setup
    env.reset()
    env.close()
    env.close()
    assert env.teardowns == 2


def test_a_failed_teardown_does_not_stop_the_next_episode():
    env = started()
    env.teardown = raising(OSError())
    assert env.reset()[0]["text"] == "Count to 2."


def play(env, **how):
    return env.reset(**how)[1]["task_id"], env.step(ROLL)[0]["text"]


def test_seeds_fix_episodes_whatever_came_before():
    env, other = Counter(), Counter()
    episodes = [play(env, seed=seed) for seed in range(30)]
    assert len({task for task, _ in episodes}) == 4 and len(set(episodes)) == 30
    assert play(other, seed=29, options={"task_id": episodes[29][0]}) == episodes[29]
    other.step(ROLL)
    assert play(env) == play(other) != episodes[29]


def test_picking_a_task():
    tasks = og.Taskset(og.Task(id=s, prompt="", split=s, data={"log": []}) for s in ("train", "test"))
    env = Counter(taskset=tasks)
    assert [task.id for task in og.get_tasks(env)] == ["train"]
    assert [task.id for task in og.get_tasks(Counter(taskset=tasks, split="all"))[::-1]] == ["test", "train"]
    assert [play(env, options={"task_id": "test"})[0], play(env)[0]] == ["test", "train"]
    assert play(Counter(taskset=tasks, task_id="test"), options={"task_id": None})[0] == "test"
    with pytest.raises(og.InputError, match=r"no dev tasks\. Its splits: train, test"):
        Counter(taskset=tasks, split="dev").reset()


def test_a_wrong_task_id_leaves_the_running_episode_alone():
    env = started()
    with pytest.raises(og.InputError, match=r"no task 'count/11'\. Did you mean count/1"):
        env.reset(seed=5, options={"task_id": "count/11"})
    assert env.step(ROLL) == started().step(ROLL)


def test_an_episode_cannot_change_its_task():
    env = started()
    env.step(add(1))
    env.reset()
    assert env.log == og.get_tasks(env)[0].data["log"] == []


@pytest.mark.parametrize(
    ("name", "value"),
    [("taskset", []), ("split", "val"), ("max_steps", 0), ("score_at_limit", "no"), ("render_mode", "human")],
)
def test_bad_arguments(name, value):
    with pytest.raises(og.InputError, match=f"^{name} must be"):
        Counter(**{name: value})


def test_an_action_is_a_string():
    with pytest.raises(TypeError, match="not dict"):
        started().step(json.loads(add(1)))


@pytest.mark.parametrize(("amount", "reward"), [(2, 1), (1, 0)])
def test_finish_scores_through_wrappers(amount, reward):
    env = gym.wrappers.RecordEpisodeStatistics(Counter(task_id="count/2", max_steps=2))
    env.reset()
    env.step(add(amount))
    obs, *flags, info = og.finish(env)
    assert (obs, flags, info["messages"]) == ({"text": ""}, [reward, True, False], [])
    assert info["episode"]["r"] == reward
    env.reset()
    assert env.step(add(1))[0]["text"] == "1"


def test_the_oracle_moves_on_only_when_its_action_ran():
    env = started()
    offered = []
    for action in (ROLL, add(1), "nonsense", add(1)):
        env.step(action)
        offered.append(og.oracle_action(env))
    assert offered == [add(1), add(1), add(1), SUBMIT]


@pytest.mark.parametrize(
    ("solution", "message"),
    [
        (None, "Task a has no reference solution"),
        (["Just do it."], "task a's solution is not a call: Just do it"),
        ([{"name": "Add", "arguments": {}}], "task a calls 'Add', but the tools are: add,"),
    ],
)
def test_unusable_solutions(solution, message):
    env = Counter(taskset=og.Taskset([og.Task(id="a", prompt="", data={"log": []}, solution=solution)]))
    with pytest.raises(og.InputError, match=message):
        env.reset()
        og.oracle_action(env)


def test_functions_name_an_env_that_is_not_ours():
    with pytest.raises(og.InputError, match="not CartPoleEnv"):
        og.get_tools(gym.make("CartPole-v1"))
