"""The plumbing between the react agent and a real server. The model is too small for its skill to count."""

import json
import os
import subprocess
import sys

import pytest

import orchard_gym as og
from tests.helpers import ROOT, read_rows

pytestmark = pytest.mark.model

SHORT = "The tide is low."
# Overfills 16,384 tokens, and is quick to read once its middle is cut.
OVERFULL = " " * 9000 + "ꙮ" * 12_000 + " " * 9000


class Almanac(og.ToolEnv):
    def __init__(self, *, answer=SHORT, prompt="Call the tool get_tide for the port of Dover.", **options):
        super().__init__(taskset=og.Taskset([og.Task(id="tide/1", prompt=prompt)]), **options)
        self.answer = answer

    @og.tool
    def get_tide(self, port: str) -> str:
        """Get the tide in a port."""
        return self.answer

    def verify(self, task):
        return og.Verdict(False)


@pytest.fixture
def react(real_model, tmp_path):
    def run(env, **model_args):
        summary = og.evaluate(
            env,
            "react",
            model=real_model["TEST_MODEL"],
            base_url=real_model["OPENAI_BASE_URL"],
            model_args={"temperature": 0, "max_tokens": 40} | model_args,
            max_steps=2,
            out=tmp_path,
        )
        return summary, read_rows(tmp_path / "episodes.jsonl")[0]

    return run


def test_native_calls_are_run_and_answered(react):
    summary, trace = react(Almanac())
    first, second = trace["steps"]
    [call], [answer] = json.loads(first["action"])["tool_calls"], first["messages"]
    assert (answer["name"], answer["tool_call_id"], answer["content"]) == ("get_tide", call["id"], SHORT)
    assert 0 < first["model"]["prompt_tokens"] < second["model"]["prompt_tokens"]
    assert summary["prompt_tokens"] == first["model"]["prompt_tokens"] + second["model"]["prompt_tokens"]
    assert summary["faults"] == 0


def test_text_calls_are_run_and_come_with_token_ids_and_logprobs(react):
    call = f"<tool_call>{og.call('get_tide', port='Dover')}</tool_call>"
    only_the_call = f"root ::= {json.dumps(call)}"  # left to itself, the model chats
    summary, trace = react(Almanac(), tool_calls="text", grammar=only_the_call, logprobs=True, top_logprobs=1)
    [answer] = trace["steps"][0]["messages"]
    assert (summary["faults"], answer["tool_call_id"], answer["content"]) == (0, "og_1_0", SHORT)
    for turn in (step["model"] for step in trace["steps"]):
        assert len(turn["token_ids"]) == len(turn["logprobs"]) == turn["completion_tokens"] > 0
        assert all(type(token) is int for token in turn["token_ids"])
        assert max(turn["logprobs"]) <= 0


def test_a_call_that_is_cut_short_is_no_fault(react):
    summary, trace = react(Almanac(), max_tokens=14)
    assert (summary["faults"], len(trace["steps"])) == (0, 2)
    assert trace["steps"][0]["info"]["format_error"]


def test_a_result_that_overfills_the_context_is_cut(react):
    summary, trace = react(Almanac(answer=OVERFULL))
    first, second = trace["steps"]
    assert (summary["faults"], first["messages"][0]["content"]) == (0, OVERFULL)
    assert first["model"]["prompt_tokens"] < second["model"]["prompt_tokens"] < 2000


def test_a_task_that_overfills_the_context_is_a_fault(react):
    _, trace = react(Almanac(prompt=OVERFULL))
    assert trace["fault"] == "model_failed"
    assert trace["reason"].startswith("The task alone overfills the model's context. HTTP 400")


def test_the_example_agent_loop_runs(real_model):
    command = [sys.executable, ROOT / "examples" / "agent_loop.py", real_model["TEST_MODEL"], "2"]
    done = subprocess.run(command, env=os.environ | real_model, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("Reward 0.0: ")
