"""Two harnesses from PyPI, unchanged, each installed in a sandbox that reaches only the gateway."""

import json

import pytest

import orchard_gym as og
from orchard_gym.traces.branches import branches_of
from tests.agents.outside.test_harness import solution_of
from tests.helpers import ROOT, Counter
from tests.infra.scripted_model import says
from tests.infra.wire_model import WireModel, whole

pytestmark = [pytest.mark.index, pytest.mark.model]

MINI = (
    "cmd:MSWEA_CONFIGURED=1 MSWEA_COST_TRACKING=ignore_errors LITELLM_LOCAL_MODEL_COST_MAP=True "
    'mini -y --exit-immediately -m "openai/$ORCHARD_MODEL" -t "$ORCHARD_PROMPT"'
)
IN_THE_WORKSPACE = {"where": "workspace", "install": "mini-swe-agent==2.4.6"}
AGENTS_SDK = {"where": "sandbox", "files": ROOT / "examples/mcp_agent", "install": "openai-agents==0.30.0"}


def one(env, agent, task_id, **options):
    [trace] = og.collect(env, agent, [{"task_id": task_id, "seed": 0}], **options)
    assert trace.fault is None, trace.reason
    return trace


def test_mini_swe_agent_solves_a_task_with_a_model_that_knows_how(scripted_model):
    edits = [call["arguments"] for call in solution_of("Orchard/SWE-v0", "ledger/1", 0)[:-1]]
    commands = [edit["command"] for edit in edits]
    commands = ["command -v python", *commands, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"]
    scripted_model.replies = [says("Next.", [("bash", json.dumps({"command": each}))]) for each in commands]
    trace = one("swe", MINI, "ledger/1", model="m", base_url=scripted_model.url, model_args=IN_THE_WORKSPACE)

    assert (trace.reward, trace.harness["exit_code"]) == (1, 0), trace.harness
    [branch] = branches_of(trace)
    assert len(branch.replies) == len(commands)
    assert "/python" in (seen := branch.messages[3]["content"]) and "harness" not in seen


def test_mini_swe_agent_on_a_real_model(real_model):
    model_args = IN_THE_WORKSPACE | {"max_requests": 2, "max_tokens": 48, "logprobs": True, "time_limit": 300}
    model = {"model": real_model["TEST_MODEL"], "base_url": real_model["OPENAI_BASE_URL"]}
    trace = one(
        "swe",
        MINI.replace("cmd:", "cmd:MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT=1 "),
        "ledger/1",
        **model,
        model_args=model_args,
    )
    assert trace.is_success is False and trace.requests
    assert all(request.model["logprobs"] for request in trace.requests)


def response(item):
    item |= {"id": "item", "status": "completed"}
    return whole({"id": "response", "object": "response", "status": "completed", "output": [item]})


def test_openais_agents_sdk_solves_a_claw_task_with_a_model_that_knows_how():
    lookup, answer = solution_of("Orchard/Claw-v0", "when-i-ordered/1", 0)
    text = {"type": "output_text", "text": answer["arguments"]["content"], "annotations": []}
    with WireModel() as server:
        server.replies = [
            response({"type": "function_call", "call_id": "1", "name": lookup["name"], "arguments": "{}"}),
            response({"type": "message", "role": "assistant", "content": [text]}),
        ]
        options = {"model": "m", "base_url": server.url, "model_args": AGENTS_SDK}
        trace = one("claw", "cmd:python agent.py", "when-i-ordered/1", **options)
        server.shutdown()

    assert [json.loads(step.action) for step in trace.steps] == [lookup, answer], trace.harness
    assert (trace.reward, {request.api for request in trace.requests}) == (1, {"responses"})
    [branch] = branches_of(trace)
    assert [message["role"] for message in branch.messages] == [
        "system",
        "user",
        "assistant",
        "tool",
        "assistant",
    ]
    assert (list(branch.replies), len(branch.tools)) == ([2, 4], len(trace.tools))


def test_openais_agents_sdk_on_a_real_model(real_model):
    model = {"model": real_model["TEST_MODEL"], "base_url": real_model["OPENAI_BASE_URL"]}
    model_args = AGENTS_SDK | {"max_requests": 3, "max_output_tokens": 48, "temperature": 0}
    trace = one(Counter, "cmd:python agent.py", "count/2", **model, model_args=model_args)
    assert trace.requests[0].model["completion_tokens"] > 0
    called = [call["function"]["name"] for node in trace.nodes for call in node.message.get("tool_calls", ())]
    assert [json.loads(step.action)["name"] for step in trace.steps if step.action] == called
