"""A cluster's way: fetch on a login node, run shards with no network and a read-only cache, then merge."""

import subprocess

import pytest

import orchard_gym as og
from tests.envs.swe.projects import FIX, calc_row, git, make_calc
from tests.helpers import read_rows, write_rows
from tests.infra import apptainers, registry

pytestmark = pytest.mark.slow


def agent(obs, info):
    fix = [] if info["task_id"] == "fails" else [og.call("bash", command=FIX)]
    return f"[{', '.join([*fix, og.call('submit')])}]"


def contents(folder):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("runtime", "protection"),
    [("local", "chmod"), ("local", "mount"), pytest.param("apptainer", "mount", marks=pytest.mark.apptainer)],
)
def test_shards_run_offline_from_a_read_only_cache(request, nobody, tmp_path, runtime, protection):
    taskset = nobody.home / "rows.jsonl"
    flags = ["swe", "--taskset", taskset, "--runtime", runtime]
    with registry.serving(tmp_path) as served:
        (repository := tmp_path / "calc").mkdir()
        row = calc_row(make_calc(repository))
        if runtime == "apptainer":
            request.getfixturevalue("apptainer")
            row |= apptainers.image_fields(served, repository)
        else:
            git(repository, "update-server-info")
            row["repo"] = f"http://{served.address}/calc/.git"
        write_rows(taskset, [row | {"instance_id": name} for name in ("first", "fails", "last")])
        assert nobody.cli("tasks", "fetch", *flags)["failures"] == {}
        assert served.requests

    if protection == "chmod":
        subprocess.run(["chmod", "-R", "a-w", nobody.cache], check=True)
    node = {"network": False, "read_only": [nobody.cache] * (protection == "mount"), "ORCHARD_OFFLINE": "1"}
    fetched, shards = contents(nobody.cache), [nobody.home / f"shard{index}" for index in range(2)]
    for index, out in enumerate(shards):
        nobody.cli(
            "eval", *flags, "--agent", f"{__name__}:agent", "--shard", f"{index}/2", "--out", out, **node
        )
    summary = nobody.cli("merge", *shards, "--out", nobody.home / "all", **node)

    assert [summary[name] for name in ("tasks", "episodes", "successes", "faults")] == [3, 3, 2, 0]
    episodes = read_rows(nobody.home / "all" / "episodes.jsonl")
    assert {each["task_id"]: each["reward"] for each in episodes} == {"first": 1, "fails": 0, "last": 1}
    assert contents(nobody.cache) == fetched
    assert not (nobody.cache / "references").exists()  # so the failing episode had to grade the reference
