import json
import os
import subprocess

import pytest

import orchard_gym as og
from orchard_gym.cli import app
from orchard_gym.optimizer import evidence, harness, patches, proposer
from orchard_gym.optimizer.dag import compare, why_no_gain
from orchard_gym.optimizer.folder import Folder
from orchard_gym.optimizer.harness import Unfit
from orchard_gym.optimizer.splits import Case, Splits
from orchard_gym.traces.format import Trace
from tests.optimizer.stage import ENV, counting_tasks, planted

FILES = {"main.py": "a = 1\nb = 1\n", "prompts/system.md": "Be good."}


def edited(path, new="x", old=None, **more):
    edits = [{"path": path, "old": old, "new": new}]
    return patches.apply(FILES, patches.Patch(diagnosis="", intent="", edits=edits, **more))


def test_an_edit_of_several_lines_fits_a_file_saved_on_windows():
    patch = patches.Patch(diagnosis="", intent="", edits=[{"path": "main.py", "old": "1\nb", "new": "2\nc"}])
    assert patches.apply({"main.py": "a = 1\r\nb = 1\r\n"}, patch) == {"main.py": "a = 2\r\nc = 1\r\n"}


@pytest.mark.parametrize(
    "path",
    ["../x", "/etc/x", "a/../../x", "a//b", "a\\b", "", ".", ".env", "-x", "x\n", "é", "a/__pycache__/b.pyc"],
)
def test_a_path_stays_inside(path):
    with pytest.raises(Unfit, match="no path inside"):
        edited(path)


@pytest.mark.parametrize(
    "edit, problem",
    [
        ({"path": "main.py/x"}, "clashes"),
        ({"path": "prompts"}, "clashes"),
        ({"path": "MAIN.py"}, "clashes"),
        ({"path": "x.md", "new": "é" * 50_001}, "over 100,000 bytes"),
        ({"path": "x.md", "new": "\0"}, "not UTF-8 text"),
        ({"path": "main.py", "old": "= 1"}, "occurs 2 times"),
        ({"path": "x.py", "old": "a"}, "no x.py to edit"),
        ({"path": "x.py", "delete": ["main.py"]}, "entry point"),
        ({"path": "x.py", "delete": ["y.py"]}, "no y.py to delete"),
    ],
)
def test_a_bad_edit_is_named(edit, problem):
    with pytest.raises(Unfit, match=problem):
        edited(**edit)


@pytest.mark.parametrize("count, size, problem", [(200, 1, "over 200 files"), (6, 90_000, "in all")])
def test_a_harness_is_capped(count, size, problem):
    with pytest.raises(Unfit, match=problem):
        harness.check_files(FILES | {f"{number}.md": "x" * size for number in range(count)})


def test_steering_changes_text_only():
    patches.check_change(FILES, edited("prompts/tools/add.md"), "steering")
    without_code = {name: text for name, text in FILES.items() if name != "main.py"}
    for files in (edited("main.py"), edited("json.py"), edited("tools.json"), without_code):
        patches.check_change(FILES, files, "capability")
        with pytest.raises(Unfit, match="steering"):
            patches.check_change(FILES, files, "steering")


def test_a_diff_applies(tmp_path):
    old = FILES | {"gone.md": "x\n", "was-empty.md": "", "odd.md": "a\r\nb\x0cc\u2028d\n"}
    new = {"main.py": "a = 2\nb = 1", "prompts/system.md": "Be good.\n", "a/b.md": "é", "empty.py": ""}
    new["odd.md"] = "a\r\nb\x0cc\u2028e\n"
    harness.write_folder(old, tmp_path / "folder")
    subprocess.run(
        ["git", "apply"], input=harness.diff(old, new).encode(), cwd=tmp_path / "folder", check=True
    )
    assert harness.read_folder(tmp_path / "folder") == new


def test_hidden_files_are_left_out_and_links_refused(tmp_path):
    harness.write_folder(FILES, folder := tmp_path / "folder")
    (folder / ".env").write_text("KEY=secret")
    assert harness.read_folder(folder) == FILES
    os.symlink(folder / ".env", folder / "link.md")
    with pytest.raises(og.InputError, match=r"link\.md is a link"):
        harness.read_folder(folder)


ARGUMENTS = '{"diagnosis": "d", "intent": "i", "edits": [{"path": "a.md", "new": "```\\n</think>"}]}'


@pytest.mark.parametrize(
    "content",
    [
        ARGUMENTS,
        f"```json\n{ARGUMENTS}\n```",
        f'<think>Hm.</think><tool_call>{{"name": "patch", "arguments": {ARGUMENTS}}}</tool_call>',
    ],
)
def test_a_patch_may_come_as_text(content):
    patch = proposer._read(patches.Patch, {"reply": {"role": "assistant", "content": content}})
    assert patch.edits[0].new == "```\n</think>"


@pytest.mark.parametrize(
    "content",
    [None, "[]", ARGUMENTS.replace('"new"', '"before": "x", "new"'), ARGUMENTS.replace('"d"', '"\\ud800"')],
)
def test_an_unreadable_patch_is_unfit(content):
    with pytest.raises(Unfit, match="cannot be read"):
        proposer._read(patches.Patch, {"reply": {"role": "assistant", "content": content}})


@pytest.mark.parametrize(
    "before, after, is_gain",
    [
        ("fail fail pass", "pass pass fail", True),
        ("fail pass", "pass fail", False),
        ("fault pass", "pass pass", False),
        ("fail pass", "pass fault", False),
        ("fail fail", "pass fault", True),
        ("fail fault", "pass fail", True),
    ],
)
def test_only_a_strict_gain_counts(before, after, is_gain):
    sides = [{Case(str(n), 0): word for n, word in enumerate(side.split())} for side in (before, after)]
    assert (why_no_gain(compare(*sides)) is None) == is_gain


def splits_of(*splits):
    tasks = og.Taskset(og.Task(id=str(n), prompt="", split=split) for n, split in enumerate(splits))
    return Splits.of(tasks, train=None, dev=100, test=100)


def test_a_taskset_is_never_used_whole():
    made = splits_of(*[None] * 12)
    assert [len(ids) for ids in (made.train, made.dev, made.test)] == [6, 3, 3]
    assert len({*made.train, *made.dev, *made.test}) == 12
    made = splits_of("train", "train", "test")
    assert (sorted(made.train + made.dev), made.test, made.made_here) == (["0", "1"], ["2"], ["dev"])
    for splits, problem in [
        ([None] * 2, "too few"),
        (["test"] * 9, "no train"),
        (["train", "dev"], "no test"),
    ]:
        with pytest.raises(og.InputError, match=problem):
            splits_of(*splits)

    class Overlapping(og.Taskset):
        def ids(self, split="all"):
            return ["a", split]

    with pytest.raises(og.InputError, match="a in both train and dev"):
        Splits.of(Overlapping(), train=None, dev=1, test=1)


def test_an_epoch_has_every_task():
    splits = splits_of(*["train"] * 7, "dev", "test")
    batches = [splits.batch(number, 3, 2, seed=0) for number in range(1, 7)]
    assert all(len(set(batch)) == 6 for batch in batches)
    assert set().union(*batches[:3]) == {(task, repeat) for task in splits.train for repeat in (0, 1)}
    assert {case.repeat for batch in batches[3:] for case in batch} == {2, 3}
    assert [case.task_id for case in batches[0]] != [case.task_id for case in batches[3]]


def test_a_transcript_holds_only_what_a_policy_may_see(tmp_path):
    og.evaluate(ENV, "oracle", limit=1, out=tmp_path)
    content = json.loads((tmp_path / "episodes.jsonl").read_text())
    content |= dict.fromkeys(("reason", "fault", "task_id", "new_field"), "CANARY")
    for seen in (content["start"], *content["steps"]):
        seen["info"] = dict.fromkeys(("noise", "reason", "progress"), "CANARY")
        for message in seen["messages"]:
            message["noise"] = "CANARY"
    trace = Trace.model_validate(content)
    told = evidence.transcript(trace, 10_000) + evidence.env_of([trace], 10_000)
    assert "Count to 1." in told and '"amount": 1' in told and "CANARY" not in told


@pytest.mark.parametrize(
    "flags, problem",
    [
        ({"episodes": 5}, "may take 12 episodes"),
        ({"rounds": 0}, "--rounds must be"),
        ({"capability_rounds": 99}, "--capability-rounds must be"),
        ({"model_arg": "where=host"}, "sets `where` itself"),
        ({"proposer_arg": "api_key=x"}, "Keys are not arguments"),
        ({"env_arg": "split=test"}, "picks the tasks itself"),
        ({"harness": "/nonexistent"}, "is not a folder"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(models, tmp_path, flags, problem):
    with pytest.raises(og.InputError, match=problem):
        models.optimize(ENV, tmp_path / "out", taskset=counting_tasks(tmp_path / "tasks.jsonl"), **flags)
    assert not (tmp_path / "out").exists()


def test_folders_that_would_leak_or_be_overwritten_are_refused(models, tmp_path):
    start = planted(tmp_path / "start")
    with pytest.raises(og.InputError, match="holds --out"):
        models.optimize(ENV, start / "out", harness=start)
    with pytest.raises(og.InputError, match="holds the taskset"):
        models.optimize(ENV, tmp_path / "out", harness=start, taskset=counting_tasks(start / "tasks.jsonl"))
    with pytest.raises(og.InputError, match="is no optimisation's"):
        models.optimize(ENV, start)
    with pytest.raises(og.InputError, match="is not empty"):
        app(["optimize", "--write-harness", str(start)], standalone_mode=False)


def test_what_a_kill_left_half_written_is_cleared(tmp_path):
    Folder(tmp_path, {"harness": ""}).close()
    names = [".evodag.json.140.part", "rounds/1/.patch.json.141.part", "candidates/0/harness/.own.1.part"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("{")
    Folder(tmp_path, {"harness": ""}).close()
    assert [(tmp_path / name).exists() for name in names] == [False, False, True]


def test_a_starting_harness_must_import(models, tmp_path):
    start = planted(tmp_path / "start", **{"unused.py": "def ("})
    with pytest.raises(og.InputError, match=r"(?s)`import main` must work.*unused\.py"):
        models.optimize(ENV, tmp_path / "out", harness=start)
