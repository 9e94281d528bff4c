"""The harness that we ship, under plain `eval`."""

import json

import orchard_gym as og
from orchard_gym.optimizer import evidence, harness
from tests.helpers import cli
from tests.infra.scripted_model import fails, says
from tests.optimizer.stage import planted, results


def play(server, folder, out, env="tests.helpers:Counter", where="host"):
    arguments = {"model": "m", "base_url": server.url, "model_args": {"where": where, "files": str(folder)}}
    og.evaluate(env, "cmd:python3 main.py", task_id="count/4", out=out, **arguments)
    return next(og.read_traces(out))


def test_it_is_written_out_and_handles_screenshots_and_parallel_calls(scripted_model, tmp_path):
    assert cli("optimize", "--write-harness", tmp_path / "mine").returncode == 0
    add = ("add", '{"amount": 1}')
    scripted_model.replies = [says(calls=[add, add]), *[says(calls=[add])] * 2, says(calls=[("submit", "")])]
    trace = play(scripted_model, tmp_path / "mine", tmp_path / "out", "tests.helpers:Screen", "sandbox")
    assert trace.is_success and trace.harness["exit_code"] == 0
    first, last = scripted_model.requests[0], scripted_model.requests[-1]
    assert first["messages"][0]["content"] == trace.system_prompt and first["tools"] == trace.tools
    assert results(last) == ["1", "2", "3", "4"]
    assert [json.dumps(each).count("data:image/png") for each in scripted_model.requests] == [1, 2, 3, 3]
    assert evidence.last_screenshots([trace])[0].startswith("data:image/png;base64,iVBOR")


def test_tools_are_redescribed_and_added(scripted_model, tmp_path):
    own = """
HIDDEN.add("roll")

@tool(times={"type": "integer"})
def add_ones(times):
    "Add 1 many times."
    return [call_env("add", {"amount": 1}) for _ in range(times)][-1]
"""
    files = {
        "tools.py": harness.read_folder(harness.REACT)["tools.py"] + own,
        "prompts/tools/add.md": "{description} Be careful.",
        "prompts/reminders/submit.md": "Is the total right?",
    }
    calls = [("submit", "{}"), ("add_ones", '{"count": 4}'), ("add_ones", '{"times": 4}'), ("submit", "{}")]
    scripted_model.replies = [says(calls=[call]) for call in calls]
    trace = play(scripted_model, planted(tmp_path / "mine", **files), tmp_path / "out")
    assert trace.is_success and len(trace.steps) == 5
    offered = {tool["function"]["name"]: tool["function"] for tool in scripted_model.requests[0]["tools"]}
    assert offered["add"]["description"] == "Add to the total. Be careful." and "roll" not in offered
    assert offered["add_ones"]["parameters"]["required"] == ["times"]
    reminder, mistake, total = results(scripted_model.requests[-1])
    assert reminder.startswith("Is the total right?") and "TypeError" in mistake and total == "4"
    assert "[harness to model, tool] Is the total right?" in evidence.transcript(trace, 10_000)


def test_it_outlasts_broken_calls_errors_and_a_full_context(scripted_model, tmp_path):
    scripted_model.replies = [
        says(calls=[("add", '{"amount": '), ("no such tool", "{}")]),
        fails(500, "Failed to parse tool call"),
        fails(503, "Busy."),
        says(calls=[("add", '{"amount": 4}')]),
        fails(400, "maximum context length"),
        says("Done."),
    ]
    trace = play(scripted_model, harness.REACT, tmp_path / "out")
    assert trace.is_success and not scripted_model.replies
    assert len(results(scripted_model.requests[-2])) == 3 and results(scripted_model.requests[-1]) == ["4"]
