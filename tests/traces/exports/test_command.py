import json
import tracemalloc

import pytest

import orchard_gym as og
from tests.helpers import Counter, add, cli, read_rows
from tests.traces.exports.runs import export, faulted, lost, save, won
from tests.training.plays import SUBMIT, play


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_says_what_it_wrote_and_what_it_left_out(tmp_path):
    run, out = save(tmp_path / "run", won(), lost(), faulted(), lost()), tmp_path / "new" / "sft.jsonl"
    done = cli("export", run, "--format", "sft", "--out", out)
    assert done.stdout.splitlines()[:2] == [
        f"Wrote {out}. Episodes: 1. Samples: 1.",
        "Episodes left out: 2 did not succeed, 1 had a fault.",
    ]
    done = cli("export", run / "episodes.jsonl", "--format=sft", "--episodes=all", "--out", out, "--json")
    report = json.loads(done.stdout)
    assert (report["episodes"], report["samples"], report["left_out"]) == (3, 3, {"fault": 1})
    assert [row["reward"] for row in read_rows(out)] == [1, 0, 0]


@pytest.mark.parametrize(
    "name", ["episodes.jsonl", "run.json", "summary.json", "shard.json", "images/a.jsonl", "clean"]
)
def test_no_run_is_overwritten(tmp_path, name):
    for run in ("one", "other"):
        og.evaluate(Counter, "oracle", limit=1, out=tmp_path / run)
    (tmp_path / "link.jsonl").symlink_to(tmp_path / "one" / name)
    before = contents(tmp_path)
    for out in (tmp_path / "one" / name, tmp_path / "other" / name, tmp_path / "link.jsonl"):
        with pytest.raises(og.InputError, match="belongs to a run"):
            export(tmp_path / "one", "sft", out)
    with pytest.raises(og.InputError, match="new or empty folder"):
        export(tmp_path / "one", "atif", tmp_path / "one")
    assert contents(tmp_path) == before
    assert export(tmp_path / "one", "sft", tmp_path / "one" / "sft.jsonl")["samples"] == 1


@pytest.mark.parametrize(("format", "name"), [("sft", "old.jsonl"), ("atif", "new")])
def test_a_failed_export_leaves_things_as_they_were(tmp_path, format, name):
    run = save(tmp_path / "run", won())
    with (run / "episodes.jsonl").open("a") as file:
        file.write("{broken\n")
    (tmp_path / "old.jsonl").write_text("kept")
    before = contents(tmp_path)
    with pytest.raises(og.InputError, match="line 2 is not valid JSON"):
        export(run, format, tmp_path / name)
    assert contents(tmp_path) == before and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("format", "name", "flags", "error"),
    [
        ("sft", "a.jsonl", [], "1 did not succeed, 1 had a fault. --episodes all"),
        ("tokens", "a.jsonl", [], "return_token_ids=true --model-arg logprobs=true"),
        ("swebench", "a.jsonl", [], "Only SWE episodes"),
        ("swebench", "a.txt", [], "ends in .jsonl or .json"),
        ("atif", "a", ["--repeat", 3], "2 of another repeat"),
        ("atif", "a", ["--max-images", 0], "--max-images is for --format sft"),
        ("tokens", "a.jsonl", ["--temperature", 0], "above 0"),
        ("sft", ".", [], "is not a file"),
        ("sft", "run/episodes.jsonl/a", [], "belongs to a run"),
    ],
)
def test_a_mistake_is_named(tmp_path, format, name, flags, error):
    with pytest.raises(og.InputError, match=error):
        export(save(tmp_path / "run", lost(), faulted()), format, tmp_path / name, *flags)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_nothing_for_people_is_exported(tmp_path):
    trace = won(reason="FOR PEOPLE", harness={"output": "FOR PEOPLE"})
    for step in trace.steps:
        step.info |= {"reason": "FOR PEOPLE", "noise": [{"detail": "FOR PEOPLE"}]}
        step.model = {"prompt_token_ids": [1], "token_ids": [2], "logprobs": [-1.0]}
    run = save(tmp_path / "run", trace)
    for format in ("sft", "tokens", "atif"):
        export(run, format, tmp_path / "out" / format)
    written = contents(tmp_path / "out").values()
    assert len(written) == 3 and not any(b"FOR PEOPLE" in each for each in written)


@pytest.mark.parametrize("format", ["sft", "atif"])
def test_a_run_is_not_held_in_memory(tmp_path, format):
    trace = play(Counter(), [og.call("echo", text="x" * 1000, times=100), add(2), SUBMIT])
    peaks = []
    for count in (3, 43):
        run = save(tmp_path / "run", *(trace.model_copy(update={"repeat": n}) for n in range(count)))
        tracemalloc.start()
        assert export(run, format, tmp_path / str(count))["episodes"] == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 10 * len(trace.to_line())


def test_a_copied_line_is_exported_once_but_another_run_of_its_task_is_kept(tmp_path):
    first, other = won(seconds=1.0), won(seconds=2.0)
    report = export(save(tmp_path / "run", first, other, first, other), "sft", tmp_path / "sft.jsonl")
    assert (report["episodes"], report["left_out"]) == (2, {"copy": 2})
