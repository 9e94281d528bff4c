import json
import shutil

import pytest

import orchard_gym as og
from orchard_gym.core.errors import InputError
from orchard_gym.rollouts.merging import merge
from orchard_gym.traces.folder import read_traces
from tests.helpers import Counter, Screen, add, cli, counter_tasks, read_rows, write_rows


def patchy(obs, info):
    """Solves the first task, has a fault in the third, and fails the rest."""
    if info["task_id"] == "count/3":
        return og.call("fail", how="fault")
    return f"[{add(1)}, {og.call('submit')}]"


def run(out, shard=None, env=Screen, agent=patchy, **options):
    og.evaluate(env, agent, out=out, shard=shard, **{"tasks": 5, "repeats": 2, "max_steps": 5} | options)
    return out


def timeless(content):
    if not isinstance(content, dict):
        return content
    return {name: timeless(value) for name, value in content.items() if "seconds" not in name}


def stored(folder, name):
    return json.loads((folder / name).read_text())


@pytest.fixture
def shards(tmp_path):
    return [run(tmp_path / f"shard{index}", f"{index}/3") for index in range(3)]


def refused(folders, problem):
    parent = folders[0].parent
    before = set(parent.iterdir())
    with pytest.raises(InputError, match=problem):
        merge(folders, parent / "all")
    assert set(parent.iterdir()) == before


@pytest.mark.parametrize(
    ("count", "options"),
    [(1, {}), (3, {"concurrency": 3}), (7, {"limit": 4}), (2, {"noise": "failure:0.5", "agent": "oracle"})],
)
def test_merged_shards_are_the_unsharded_run(tmp_path, count, options):
    whole, merged = run(tmp_path / "whole", **options), tmp_path / "new" / "merged"
    folders = [run(tmp_path / str(index), f"{index}/{count}", **options) for index in range(count)]
    summary = merge(folders[::-1], merged)

    assert summary == stored(merged, "summary.json")
    assert summary["faults" if "noise" not in options else "noise"]
    assert {path.relative_to(merged) for path in merged.rglob("[!.]*")} == {
        path.relative_to(whole) for path in whole.rglob("[!.]*")
    }
    for part in ("", "clean") if "noise" in options else ("",):
        for name in ("summary.json", "run.json"):
            assert timeless(stored(merged / part, name)) == timeless(stored(whole / part, name))
        lines = [line for folder in folders for line in read_rows(folder / part / "episodes.jsonl")]
        assert read_rows(merged / part / "episodes.jsonl") == lines
    assert all(trace.png(trace.start.image) for trace in read_traces(merged))
    # The unsharded command takes it as its own, and finds nothing left to play.
    assert stored(run(merged, **options), "summary.json") == summary


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"seed": 1}, "seed is 0 in one and 1 in the other"),
        ({"repeats": 1}, "repeats"),
        ({"agent": "oracle"}, "agent"),
        ({"env": Counter}, "env"),
        ({"limit": 5}, "limit"),
        ({"noise": "failure"}, "use of noise"),
        ({"shard": "2/4"}, "number of shards"),
    ],
)
def test_a_shard_of_another_run_is_named(shards, tmp_path, change, name):
    other = run(tmp_path / "other", **{"shard": "2/3"} | change)
    refused([*shards[:2], other], rf"shard0 \(shard 0/3\) and .*other .* different runs: the {name}")


def test_shards_of_a_taskset_that_changed_between_them(tmp_path):
    folders = []
    for index, count in enumerate((4, 5)):
        rows = [
            {"id": task.id, "prompt": task.prompt, "data": dict(task.data)} for task in counter_tasks(count)
        ]
        taskset = str(write_rows(tmp_path / "rows.jsonl", rows))
        folders.append(run(tmp_path / str(index), f"{index}/2", taskset=taskset))
    refused(folders, "different runs: the list of tasks")


def test_missing_and_doubled_shards_are_named(shards, tmp_path):
    refused(shards[1:2], "2 of 3 shards are missing: 0/3, 2/3")
    refused([*shards, shards[1]], "Shard 1/3 is given twice")
    refused(
        [*shards, shutil.copytree(shards[1], tmp_path / "copy")], "1/3 is given twice: .*shard1 and .*copy"
    )


def test_an_unfinished_shard_is_named_and_merges_once_resumed(shards, tmp_path):
    episodes = shards[1] / "episodes.jsonl"
    episodes.write_bytes(episodes.read_bytes()[:-20])  # as a kill leaves it
    (shards[2] / "episodes.jsonl").write_text("")
    refused(shards, r"shard1 \(shard 1/3\) has 3 of 4 episodes, .*shard2 \(shard 2/3\) has 0 of 2")
    for index in (1, 2):
        run(shards[index], f"{index}/3")
    assert merge(shards, tmp_path / "all")["episodes"] == 10


def test_an_unfinished_clean_half_is_named(tmp_path):
    folder = run(tmp_path / "shard", "0/1", noise="failure")
    (folder / "clean" / "episodes.jsonl").write_text("")
    refused([folder], "has 0 of 10 clean episodes")
    shutil.rmtree(folder / "clean")
    refused([folder], "is unfinished: it lacks .*clean")


def test_a_shard_from_an_earlier_release_merges_once_its_command_has_run_again(shards, tmp_path):
    (shards[0] / "shard.json").unlink()
    episodes = (shards[0] / "episodes.jsonl").read_bytes()
    refused(shards, "has no shard.json. Run its `eval` command again")
    assert (run(shards[0], "0/3") / "episodes.jsonl").read_bytes() == episodes
    assert merge(shards, tmp_path / "all")["episodes"] == 10


def test_damaged_folders_are_named(shards, tmp_path):
    refused([*shards, tmp_path / "absent"], "absent is not a run's folder")
    refused([*shards, run(tmp_path / "whole")], "whole is not a shard")
    first, second = (shard / "episodes.jsonl" for shard in shards[:2])
    own = read_rows(first)
    write_rows(first, [*own, own[0]])
    refused(shards, r"holds count/1 \(repeat 0\), which is there already")
    write_rows(first, [*own, read_rows(second)[0]])
    refused(shards, "holds count/2 .* not one of its own")
    write_rows(first, own)
    (shards[0] / own[0]["start"]["image"]).write_bytes(b"torn")
    refused(shards, "png, of count/1, is missing or damaged")
    shutil.copy(shards[1] / "shard.json", shards[0])
    refused(shards, "does not fit the run beside it")
    (shards[0] / "shard.json").write_text('{"version": 99}')
    refused(shards, "Upgrade orchard-gym")


def test_the_command(shards, tmp_path):
    (out := tmp_path / "all").mkdir()
    result = cli("merge", *shards, "--out", out, "--json")
    assert (result.returncode, json.loads(result.stdout)) == (0, stored(out, "summary.json"))
    result = cli("merge", *shards, "--out", shards[0])
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "is not an empty folder" in result.stderr
