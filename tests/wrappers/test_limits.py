import itertools
import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
import tokenizers

import orchard_gym as og
from orchard_gym.envs.claw import App, read, save_scenario
from orchard_gym.envs.claw.scenario import WAIT
from orchard_gym.rollouts.replaying import replay_traces
from orchard_gym.traces.folder import read_traces
from orchard_gym.wrappers import SimulatedTimeLimit, ThinkingTime, TokenLimit, WallClockLimit
from tests.helpers import Counter, Screen, add, pids_running, read_rows, unique_sleep
from tests.infra.scripted_model import says
from tests.wrappers.envs import Ledger, Slow
from tests.wrappers.plays import play

TIME = og.call("SystemApp__get_current_time")


def several(*actions):
    return f"[{', '.join(actions)}]"


def contents(info):
    return [message["content"] for message in info["messages"]]


def claw(task_id="text-after-a-delay/315"):
    return gym.make("Orchard/Claw-v0", task_id=task_id)


@pytest.fixture
def clock(monkeypatch):
    """Real time that moves only when it is told to, as `clock[0] += 5`."""
    now = [time.monotonic()]
    fake = type("Time", (), {"monotonic": staticmethod(lambda: now[0])})
    for module in ("wrappers.limits", "wrappers.thinking_time"):
        monkeypatch.setattr(f"orchard_gym.{module}.time", fake)
    return now


@pytest.mark.parametrize(("score", "ending"), [(False, (0, False, True)), (True, (1, True, True))])
@pytest.mark.parametrize("name", ["wall_clock", "simulated_time", "tokens"])
def test_a_limit_ends_the_episode_and_the_late_action_is_not_run(name, score, ending, clock):
    base = Ledger(tasks=1)
    kind = {"wall_clock": WallClockLimit, "simulated_time": SimulatedTimeLimit, "tokens": TokenLimit}[name]
    env = kind(base, 100, score_at_limit=score)
    for _ in range(2):
        env.reset()
        assert env.step(add(1))[1:4] == (0, False, False)
        clock[0] += 100
        base.advance_time(100)
        _, *flags, info = env.step(several(add(1), og.call("submit")) + " " * 400)
        assert (tuple(flags), info["is_success"], info["limit"], base.total) == (ending, score, name, 1)
        assert contents(info) == ["Error: Skipped: the episode had ended."] * 2
        with pytest.raises(gym.error.ResetNeeded):
            env.step(add(1))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("strict", range(3))
def test_a_limit_that_gives_nothing_is_not_dodged_by_running_into_one_that_scores(order, strict, clock):
    env = base = Ledger(tasks=1)
    for place in order:
        env = (WallClockLimit, SimulatedTimeLimit, TokenLimit)[place](
            env, 100, score_at_limit=place != strict
        )
    env.reset()
    env.step(add(1))
    clock[0] += 100
    base.advance_time(100)
    _, reward, _, _, info = env.step(og.call("submit") + " " * 400)
    assert (reward, info["limit"]) == (0, ("wall_clock", "simulated_time", "tokens")[strict])


def test_thinking_until_the_world_ends_is_no_way_past_a_limit(tmp_path, clock):
    file = tmp_path / "scenario.json"
    save_scenario(og.get_tasks(claw("hand-over-open-cards/315"))[0], file)
    scenario = json.loads(file.read_text())
    scenario["metadata"]["definition"]["duration"] = 100
    file.write_text(json.dumps(scenario))
    for seconds, reward in ((1000, 1), (50, 0)):
        env = WallClockLimit(ThinkingTime(gym.make("Orchard/Claw-v0", taskset=file)), seconds)
        env.reset()
        while "send_message_to_user" not in (action := og.oracle_action(env)):
            env.step(action)
        clock[0] += 200
        assert env.step(action)[1] == reward


def test_a_wrapper_that_missed_the_reset_says_so():
    base = Counter()
    env = WallClockLimit(base, 100)
    for _ in range(2):
        base.reset()
        with pytest.raises(gym.error.ResetNeeded, match="WallClockLimit did not see this episode start"):
            env.step(add(1))
        env.reset()
        og.fork(env).step(add(1))


def test_a_users_clock_may_advance_asynchronously():
    class Later(Ledger):
        async def advance_time(self, seconds):
            self.seconds += seconds

    env = SimulatedTimeLimit(ThinkingTime(Later(), 100), 5)
    env.reset()
    assert env.step(add(1))[4]["limit"] == "simulated_time"


def test_a_users_claw_app_is_interrupted(tmp_path):
    class Sleepy(App):
        @read()
        def nap(self) -> None:
            time.sleep(3600)

    file = tmp_path / "scenario.json"
    save_scenario(og.get_tasks(claw())[0], file)
    scenario = json.loads(file.read_text())
    scenario["apps"].append({"name": "Sleepy", "class_name": "Sleepy", "app_state": {}})
    file.write_text(json.dumps(scenario))
    env = WallClockLimit(gym.make("Orchard/Claw-v0", taskset=file, apps=[Sleepy]), 0.5)
    env.reset()
    assert contents(env.step(og.call("Sleepy__nap"))[4]) == ["Error: Interrupted: the time ran out."]


def test_the_step_limit_is_named_too():
    env = WallClockLimit(Counter(max_steps=1), 1000)
    env.reset()
    assert env.step(add(1))[4]["limit"] == "steps"


def test_finish_scores_the_work_even_when_the_time_is_up(clock):
    env = WallClockLimit(Counter(tasks=1), 10)
    env.reset()
    env.step(add(1))
    clock[0] += 11
    assert og.finish(env)[1:4] == (1, True, False)


def test_the_agent_is_told_what_is_left_until_it_has_submitted(clock):
    env = SimulatedTimeLimit(WallClockLimit(Ledger(tasks=1), 60, tell=True), 30, tell=True)
    assert contents(env.reset()[1])[1:] == [
        "You have 60 seconds left.",
        "You have 30 simulated seconds left.",
    ]
    clock[0] += 59
    env.unwrapped.advance_time(2.5)
    assert contents(env.step(add(1))[4])[1:] == [
        "You have 1 second left.",
        "You have 28 simulated seconds left.",
    ]
    assert contents(env.step(og.call("submit"))[4]) == ["Submitted."]


@pytest.mark.parametrize(
    ("tool", "on_a_thread"),
    [("sleep", False), ("spin", False), ("spin", True), ("doze", False), ("doze", True)],
)
def test_a_users_running_tool_is_interrupted(tool, on_a_thread):
    def episode():
        env.reset()
        return env.step(several(add(1), og.call(tool), add(1)))

    env = WallClockLimit(Slow(tasks=1), 1, score_at_limit=True)
    with ThreadPoolExecutor(1) as pool:
        _, reward, _, truncated, info = pool.submit(episode).result() if on_a_thread else episode()
    assert (reward, truncated, info["limit"]) == (1, True, "wall_clock")
    assert contents(info)[1:] == [
        "Error: Interrupted: the time ran out.",
        "Error: Skipped: the episode had ended.",
    ]
    assert env.unwrapped.unwound


def test_the_programs_own_alarm_is_kept():
    def handler(*_):
        pass

    env = WallClockLimit(Counter(), 1000)
    env.reset()
    before = signal.signal(signal.SIGALRM, handler)
    signal.alarm(500)
    try:
        env.step(add(1))
        assert signal.getsignal(signal.SIGALRM) is handler
    finally:
        left = signal.alarm(0)
        signal.signal(signal.SIGALRM, before)
    assert 400 < left <= 500


def test_a_running_command_is_stopped_and_the_work_before_it_is_graded(runtime):
    seconds = unique_sleep()
    with WallClockLimit(gym.make("Orchard/SWE-v0", runtime=runtime), 6, score_at_limit=True) as env:
        env.reset(seed=0)
        action = several(og.oracle_action(env), og.call("bash", command=f"sleep {seconds}"))
        _, reward, _, truncated, info = env.step(action)
    assert (reward, truncated, contents(info)[1]) == (1, True, "Error: Interrupted: the time ran out.")
    assert info["patch"] and not pids_running(seconds)


@pytest.mark.parametrize("seconds", [40, 40.1])
def test_a_wait_stops_at_the_simulated_limit(seconds):
    env = SimulatedTimeLimit(claw(), seconds)
    start = env.reset()[1]["time"]
    _, _, _, truncated, info = env.step(several(og.call(WAIT, timeout=3600), TIME))
    assert truncated and info["time"] - start == pytest.approx(seconds, abs=1e-5)
    assert "Skipped" in contents(info)[1]


def test_a_simulated_limit_that_is_not_reached_changes_nothing():
    assert play(SimulatedTimeLimit(claw(), 3600)).infos == play(claw()).infos


def test_tokens_are_estimated_from_text_and_images():
    env = TokenLimit(Screen(tasks=1), 1000)
    assert env.reset()[1]["tokens"] == 4 + 1
    action = og.call("echo", text="é" * 20)
    assert env.step(action)[4]["tokens"] == 5 + -(-len(action.encode()) // 3) + 14 + 1


def test_an_observation_that_fills_the_budget_ends_the_episode_unless_only_actions_count():
    action = og.call("echo", text="word", times=500)
    for scope, is_over in (("all", True), ("actions", False)):
        env = TokenLimit(Counter(), 400, scope=scope)
        env.reset()
        assert env.step(action)[3] is is_over


def test_an_action_that_just_fits_is_run():
    action = og.call("submit").ljust(60)
    for tokens, is_truncated in ((20, False), (19, True)):
        env = TokenLimit(Counter(), tokens, scope="actions", tell=True)
        assert contents(env.reset()[1])[1] == f"You have {tokens} tokens left."
        assert env.step(action)[3] is is_truncated


def test_a_tokenizer_counts_exactly(tmp_path):
    words = {
        "version": "1.0",
        "added_tokens": [],
        "model": {"type": "WordLevel", "vocab": {"?": 0, "<s>": 1}, "unk_token": "?"},
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "post_processor": {"type": "BertProcessing", "cls": ["<s>", 1], "sep": ["<s>", 1]},
    }
    by_object = TokenLimit(Counter(tasks=1), 100, tokenizer=tokenizers.Tokenizer.from_str(json.dumps(words)))
    words["truncation"] = {"max_length": 3, "stride": 0, "strategy": "LongestFirst", "direction": "Right"}
    (tmp_path / "tokenizer.json").write_text(json.dumps(words))
    for env in (by_object, TokenLimit(Counter(tasks=1), 100, tokenizer=tmp_path)):
        assert env.reset()[1]["tokens"] == 3
        assert og.fork(env).step("one two \ud800")[4]["tokens"] == env.step("one two three")[4]["tokens"] > 6


def test_a_models_own_count_is_used_and_replayed(tmp_path, scripted_model):
    scripted_model.replies = [says(calls=[("add", '{"amount": 0}')])] * 3
    env = TokenLimit(Counter(tasks=1), 25, scope="actions")
    og.evaluate(env, "react", model="m", base_url=scripted_model.url, out=tmp_path)
    (trace,) = read_rows(tmp_path / "episodes.jsonl")
    assert [step["info"]["action_tokens"] for step in trace["steps"]] == [10, 20, 30]
    assert replay_traces(read_traces(tmp_path), 1)["same"] == 1


def test_thinking_takes_a_fixed_time_or_the_measured_one(clock):
    for options, expected in (({"seconds": 5}, 5), ({}, 2), ({"scale": 10}, 20)):
        env = ThinkingTime(claw(), **options)
        clock[0] += 1000  # before the episode
        start = env.reset()[1]["time"]
        clock[0] += 2.00001
        info = env.step(TIME)[4]
        assert json.loads(contents(info)[0])["current_timestamp"] - start == expected
        assert info["time"] - start == expected + 1
        assert info.get("thinking_seconds") == (None if "seconds" in options else expected)


def test_what_happens_during_thinking_is_told_and_ends_a_wait():
    env = ThinkingTime(claw("forward-as-it-comes/315"), seconds=400)
    env.reset()
    info = env.step(og.call(WAIT, timeout=1000))[4]
    assert contents(info)[0].startswith("Waited 0 s") and "New email" in contents(info)[1]


def test_the_reference_keeps_every_deadline_at_a_second_a_step_and_not_at_thirty():
    base = gym.make("Orchard/Claw-v0", split="test")
    timed = [task.id for task in og.get_tasks(base)[:150] if "time" in task.tags]
    assert len(timed) == 30
    assert {play(ThinkingTime(base, seconds=1), task_id).reward for task_id in timed} == {1}
    assert {play(ThinkingTime(base, seconds=30), task_id).reward for task_id in timed} == {0}


class Dawdler:
    def start(self, env):
        self.env = env

    def __call__(self, obs, info):
        time.sleep(0.002)
        return og.oracle_action(self.env)


def test_measured_times_are_in_the_trace_so_it_replays_and_audits(tmp_path):
    env = WallClockLimit(ThinkingTime(claw("forward-as-it-comes/315"), scale=10_000), 500, tell=True)
    summary = og.evaluate(env, Dawdler(), out=tmp_path, repeats=2)
    steps = [step for trace in read_rows(tmp_path / "episodes.jsonl") for step in trace["steps"]]
    assert summary["successes"] == 0 and all(step["info"]["thinking_seconds"] >= 20 for step in steps)
    assert replay_traces(read_traces(tmp_path), 1)["same"] == 2
    report = og.audit(ThinkingTime(claw("clear-a-day/315")))
    assert report["passed"] and report["checks"]["fork"] and report["repeated_in_new_process"]


def test_a_replay_skips_what_the_wall_clock_ended(tmp_path):
    og.evaluate(WallClockLimit(Counter(tasks=1), 1e-6), Dawdler(), out=tmp_path)
    assert replay_traces(read_traces(tmp_path), 1)["skipped"] == 1


@pytest.mark.parametrize(
    ("build", "problem"),
    [
        (lambda: WallClockLimit(Counter(), 0), "WallClockLimit: seconds"),
        (lambda: WallClockLimit(Counter(), float("nan")), "seconds"),
        (lambda: WallClockLimit(Counter(), "60"), "seconds"),
        (lambda: WallClockLimit(Counter(), 5, score_at_limit="no"), "score_at_limit"),
        (lambda: WallClockLimit(gym.make("CartPole-v1"), 5), "og.ToolEnv"),
        (lambda: TokenLimit(Counter(), 1.5), "tokens"),
        (lambda: TokenLimit(Counter(), 5, scope="mine"), "scope"),
        (lambda: TokenLimit(Counter(), 5, tokenizer=len), "encode"),
        (lambda: TokenLimit(Counter(), 5, tokenizer="absent"), "absent is no tokenizer"),
        (lambda: SimulatedTimeLimit(gym.make("Orchard/SWE-v0"), 5), "makes no sense for SWEEnv"),
        (lambda: ThinkingTime(Counter()), "no simulated time"),
        (lambda: ThinkingTime(Ledger(), -1), "seconds"),
        (lambda: ThinkingTime(Ledger(), 1, scale=2), "scale"),
    ],
)
def test_bad_arguments_are_named(build, problem):
    with pytest.raises(og.InputError, match=problem):
        build()


def test_numpys_numbers_are_taken():
    env = TokenLimit(WallClockLimit(claw(), np.float32(60)), np.int64(500))
    first, second = json.loads(env.spec.to_json())["additional_wrappers"]
    assert (first["kwargs"]["seconds"], second["kwargs"]["tokens"]) == (60, 500)
