import importlib
import sys
import types

import pytest

import orchard_gym as og
from tests.envs.swe.projects import calc_row, git, make_calc
from tests.helpers import write_rows
from tests.traces.exports.runs import export, exported, faulted, installed, lost, save, won
from tests.training.plays import SUBMIT, play


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    with installed("swebench==5.0.2", tmp_path_factory.mktemp("swebench")) as package:
        # The harness's `__init__` imports a cloud's client, which the loader does not use.
        sys.modules["swebench.harness"] = harness = types.ModuleType("swebench.harness")
        harness.__path__ = [str(package / "harness")]
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHON_DOTENV_DISABLED", "1")
            loader = importlib.import_module("swebench.harness.utils").get_predictions_from_file
        yield lambda path: loader(str(path), "", "test")


def patched(trace, patch):
    trace.steps[-1].info["patch"] = patch
    return trace


@pytest.mark.index
def test_swebench_loads_them_and_git_applies_them(tmp_path, load):
    (repository := tmp_path / "calc").mkdir()
    row = calc_row(make_calc(repository)) | {"instance_id": "owner__calc-12"}
    taskset = str(write_rows(tmp_path / "rows.jsonl", [row]))
    files = {"text": "é\r\nno end".encode(), "binary": b"\0\xff"}
    write = og.call("bash", command=r"printf '\303\251\r\nno end' > text; printf '\0\377' > binary")
    trace = play("swe", [write, SUBMIT], "owner__calc-12", taskset=taskset, runtime="local")
    other = patched(won(task_id="owner__calc-13"), "")
    for name in ("out.jsonl", "out.json"):
        export(save(tmp_path / "run", trace, other), "swebench", tmp_path / name)
    first, second = load(tmp_path / "out.jsonl")
    assert load(tmp_path / "out.json") == [first, second]
    assert (first["instance_id"], second["model_patch"]) == ("owner__calc-12", "")
    (tmp_path / "patch.diff").write_text(first["model_patch"])
    git(repository, "checkout", "-q", row["base_commit"])
    git(repository, "apply", str(tmp_path / "patch.diff"))
    assert {name: (repository / name).read_bytes() for name in files} == files


def test_an_instance_has_one_prediction_whatever_its_reward(tmp_path):
    traces = [
        patched(won(repeat=1), "second try"),
        patched(lost(agent={"name": "cmd:run 'it'"}), "first try"),
        patched(won(), "again"),
        patched(faulted(task_id="b"), "fault"),
        patched(won(task_id="c"), b"caf\xe9".decode(errors="surrogateescape")),
    ]
    [row], report = exported(tmp_path, "swebench", traces)
    assert row == {"instance_id": "count/2", "model_name_or_path": "cmd-run-it-", "model_patch": "first try"}
    assert report["left_out"] == {"other_repeat": 1, "duplicate": 1, "fault": 1, "not_utf8": 1}
    assert exported(tmp_path, "swebench", traces, "--repeat", 1)[0][0]["model_patch"] == "second try"
