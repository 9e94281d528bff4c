import contextlib
import json
import subprocess
import sys
import time

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.rollouts.episodes import episode_seed
from tests.helpers import Counter, read_rows, wait_until, write_rows
from tests.rollouts.broken_envs import NeverStarts


def rolls(obs, info):
    return og.call("roll" if obs["text"].startswith("Count") else "submit")


def dawdles(obs, info):
    time.sleep(0.005)
    return og.call("echo", text="long line ", times=3000) if "Count" in obs["text"] else og.call("submit")


def episodes(folder):
    return [(trace["task_id"], trace["repeat"]) for trace in read_rows(folder / "episodes.jsonl")]


def task_file(path, **splits):
    data = {"target": 0, "log": []}
    return write_rows(path, [{"id": id, "prompt": id, "data": data, "split": s} for id, s in splits.items()])


def test_the_summary_is_returned_and_stored(tmp_path):
    summary = og.evaluate(Counter, "oracle", repeats=2, max_steps=3, out=tmp_path)
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    assert (summary["episodes"], summary["tasks"], summary["success_rate"]) == (8, 4, 0.5)
    assert summary["pass_at_k"] == summary["pass_hat_k"] == {"1": 0.5, "2": 0.5}
    assert {tag: rates["successes"] for tag, rates in summary["by_tag"].items()} == {"even": 2, "odd": 2}


def test_an_episodes_seed_never_changes():
    assert episode_seed(0, "count/1", 0) == 0x60C7ABE2529C


def test_episodes_do_not_depend_on_order_shard_or_concurrency(tmp_path):
    def play(name, **options):
        og.evaluate(Counter, rolls, repeats=2, out=tmp_path / name, **options)
        traces = read_rows(tmp_path / name / "episodes.jsonl")
        return {(t["task_id"], t["repeat"]): t["steps"][0]["messages"][0]["content"] for t in traces}

    whole = play("whole")
    assert len(set(whole.values())) == 8
    assert play("threads", concurrency=3) == whole
    shards = [play(f"shard{index}", shard=f"{index}/3") for index in range(3)]
    assert ([len(shard) for shard in shards], shards[0] | shards[1] | shards[2]) == ([4, 2, 2], whole)
    assert play("one", task_id="count/3").items() < whole.items()
    assert not set(play("other", seed=1).values()) & set(whole.values())


def test_the_split_is_test_unless_given(tmp_path):
    file = task_file(tmp_path / "tasks.jsonl", a="train", b="train", c="train", d="dev", e="dev", f="test")
    assert og.evaluate(Counter, "noop", taskset=file)["tasks"] == 1
    assert og.evaluate(Counter, "noop", taskset=file, split="train")["tasks"] == 3
    assert og.evaluate(Counter(taskset=file, split="dev"), "noop")["tasks"] == 2


class Plain(Counter):
    def __init__(self):
        super().__init__()


def test_a_registered_env_keeps_its_own_arguments(tmp_path, monkeypatch):
    file = task_file(tmp_path / "tasks.jsonl", d="dev", e="dev", f="test")
    specs = [
        gym.envs.registration.EnvSpec("Plain-v0", f"{__name__}:Plain"),
        gym.envs.registration.EnvSpec("Dev-v0", Counter, kwargs={"taskset": file, "split": "dev"}),
    ]
    for spec in specs:
        monkeypatch.setitem(gym.registry, spec.id, spec)
    assert [og.evaluate(spec.id, "noop")["tasks"] for spec in specs] == [4, 2]


def test_an_envs_wrappers_are_made_again():
    summary = og.evaluate(gym.wrappers.TimeLimit(Counter(), 2), "oracle", concurrency=2)
    assert (summary["successes"], summary["faults"], summary["mean_steps"]) == (1, 0, 2)


@pytest.mark.slow
def test_a_run_that_is_killed_again_and_again_loses_and_doubles_nothing(tmp_path):
    file, kept = tmp_path / "episodes.jsonl", b""
    command = [sys.executable, "-m", "orchard_gym", "eval", "tests.helpers:Screen", "--out", tmp_path]
    command += ["--agent", f"{__name__}:dawdles", "--repeats", "50", "--concurrency", "3"]

    def has_lines(count):
        return lambda: file.exists() and file.read_bytes().count(b"\n") >= count

    for moment in ((tmp_path / ".lock").exists, has_lines(1), has_lines(60)):
        with subprocess.Popen(command) as process:
            try:
                wait_until(moment, 60)
            finally:
                process.kill()
        assert process.returncode == -9
        content = file.read_bytes() if file.exists() else b""
        assert content.startswith(kept)
        kept = content[: content.rfind(b"\n") + 1]
    subprocess.run(command, check=True, capture_output=True)
    assert file.read_bytes().startswith(kept)
    assert sorted(episodes(tmp_path)) == [(f"count/{n}", r) for n in range(1, 5) for r in range(50)]
    assert json.loads((tmp_path / "summary.json").read_text())["episodes"] == 200


@pytest.mark.parametrize("missing", [1, 2, 500])
def test_a_torn_last_line_is_mended(tmp_path, missing):
    og.evaluate(Counter, "oracle", out=tmp_path)
    file = tmp_path / "episodes.jsonl"
    first, second, *_ = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(first + second[:-missing])
    assert og.evaluate(Counter, "oracle", out=tmp_path)["successes"] == 4
    assert episodes(tmp_path) == [(f"count/{number}", 0) for number in range(1, 5)]
    assert file.read_bytes().startswith(first + second if missing == 1 else first)


def test_a_killed_runs_half_written_files_are_cleared(tmp_path):
    og.evaluate(Counter, "oracle", out=tmp_path)
    (tmp_path / "images").mkdir()
    for name in (".episodes.jsonl.1.part", "images/.a.png.2.part", ".mine.part"):
        (tmp_path / name).touch()
    og.evaluate(Counter, "oracle", out=tmp_path)
    assert [file.name for file in tmp_path.rglob("*.part")] == [".mine.part"]


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"agent": "noop"}, "agent"),
        ({"seed": 1}, "seed"),
        ({"repeats": 2}, "repeats"),
        ({"limit": 2}, "limit"),
        ({"shard": "0/2"}, "shard"),
        ({"max_steps": 9}, "env"),
    ],
)
def test_another_runs_folder_is_refused_and_left_alone(tmp_path, change, name):
    og.evaluate(Counter, "oracle", out=tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.glob("*.json*")}
    with pytest.raises(og.InputError, match=f"holds a different run: its {name} is"):
        og.evaluate(Counter, **{"agent": "oracle", "out": tmp_path} | change)
    assert {file: file.read_bytes() for file in tmp_path.glob("*.json*")} == before


def test_a_changed_task_is_a_different_run(tmp_path):
    file = task_file(tmp_path / "tasks.jsonl", a="test")
    og.evaluate(Counter, "noop", taskset=file, out=tmp_path / "run")
    file.write_text(file.read_text().replace('"target": 0', '"target": 1'))
    with pytest.raises(og.InputError, match="the task a has changed"):
        og.evaluate(Counter, "noop", taskset=file, out=tmp_path / "run")


@pytest.mark.parametrize("name", ["episodes.jsonl", "summary.json", "run.json"])
def test_another_programs_files_are_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(og.InputError, match=name):
        og.evaluate(Counter, "noop", out=tmp_path)
    assert (tmp_path / name).read_text() == "{}"


def test_a_folder_in_use_is_refused(tmp_path):
    def starts_another(obs, info):
        return og.evaluate(Counter, starts_another, out=tmp_path)

    with pytest.raises(og.InputError, match="Another evaluation is writing to"):
        og.evaluate(Counter, starts_another, out=tmp_path)


def test_faults_are_run_again_only_on_request(tmp_path):
    broken, played = {"count/2", "count/3"}, []

    def agent(obs, info):
        played.append(info["task_id"])
        return og.call("fail", how="fault") if info["task_id"] in broken else og.call("submit")

    assert og.evaluate(Counter, agent, out=tmp_path)["faults"] == 2
    broken.remove("count/2")
    assert (og.evaluate(Counter, agent, out=tmp_path)["faults"], len(played)) == (2, 4)
    summary = og.evaluate(Counter, agent, out=tmp_path, retry_faults=True)
    assert (summary["episodes"], summary["faults"], played[4:]) == (4, 1, ["count/2", "count/3"])
    assert episodes(tmp_path) == [(f"count/{number}", 0) for number in (1, 4, 2, 3)]


def test_a_run_of_nothing_but_faults_stops(tmp_path):
    with pytest.raises(og.Fault, match=r"Stopped after 25 faults in a row.*No disk"):
        og.evaluate(NeverStarts, "noop", repeats=50, out=tmp_path)
    assert len(episodes(tmp_path)) == 25


@pytest.mark.parametrize("agent", ["oracle", lambda obs, info: 7])
def test_every_episode_is_torn_down(agent):
    running = []

    class Tracked(Counter):
        def setup(self, task):
            super().setup(task)
            running.append(1)

        def teardown(self):
            running.append(-1)

    with contextlib.suppress(og.InputError):
        og.evaluate(Tracked, agent, concurrency=2)
    assert running.count(1) == running.count(-1) > 0


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        *(({name: 0}, f"{name} must be a whole number") for name in ("limit", "repeats", "concurrency")),
        *(({"shard": shard}, "shard must be I/N") for shard in ("2/2", "0/0", "1", "-1/2")),
        ({"seed": 1.5}, "seed must be a whole number"),
        ({"colour": "red"}, "unexpected keyword argument 'colour'"),
        ({"env": "Nope-v0"}, "There is no env 'Nope-v0'"),
        ({"env": "no_such_module:Nope-v0"}, "no_such_module"),
        ({"env": "CartPole-v1"}, "og.ToolEnv"),
        ({"env": "tests.helpers:ROOT"}, "og.ToolEnv"),
        ({"env": dict}, "og.ToolEnv"),
        ({"env": None}, "og.ToolEnv"),
        ({"env": gym.Wrapper(Counter())}, "The wrapper Wrapper cannot be made again"),
    ],
)
def test_bad_arguments_are_named(tmp_path, options, problem):
    with pytest.raises(og.InputError, match=problem):
        og.evaluate(**{"env": Counter, "agent": "noop", "out": tmp_path / "run"} | options)
    assert not (tmp_path / "run").exists()
