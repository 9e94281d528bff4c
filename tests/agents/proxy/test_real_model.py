"""The official clients, through the proxy, to llama.cpp. Each plays a tool call and its result."""

import json

import openai
import pytest

from tests.agents.proxy.helpers import SCHEMA, TOOL

pytestmark = pytest.mark.model

QUESTION = {"role": "user", "content": "Weather in Paris?"}
both_ways = pytest.mark.parametrize("is_streamed", [False, True])


@pytest.fixture
def proxy(real_model, make_proxy):
    return make_proxy(real_model["OPENAI_BASE_URL"], model=real_model["TEST_MODEL"], timeout=600)


def check(proxy, last_text, prompt_tokens):
    [branch] = proxy.branches()
    question, calling, result, last = branch.messages
    [call] = calling["tool_calls"]
    assert (branch.tools, question, list(branch.replies)) == ([TOOL], QUESTION, [1, 3])
    assert json.loads(call["function"]["arguments"]) == {"city": "Paris"}
    assert result == {"role": "tool", "tool_call_id": call["id"], "content": "Snow"}
    assert last_text and last == {"role": "assistant", "content": last_text} == proxy.recording.last_reply
    first, second = (request.model for request in branch.replies.values())
    assert first["finish_reason"] == "tool_calls" and first["completion_tokens"] > 5
    assert (
        100 < first["prompt_tokens"] < second["prompt_tokens"] == (prompt_tokens or second["prompt_tokens"])
    )


@both_ways
def test_chat(proxy, is_streamed):
    completions = proxy.openai().chat.completions

    def ask(messages, max_tokens):
        request = {"model": "any", "messages": messages, "tools": [TOOL], "max_tokens": max_tokens}
        if not is_streamed:
            return completions.create(**request)
        with completions.stream(**request) as events:
            list(events)
            return events.current_completion_snapshot

    calling = ask([QUESTION], 40).choices[0].message
    result = {"role": "tool", "tool_call_id": calling.tool_calls[0].id, "content": "Snow"}
    last = ask([QUESTION, calling.model_dump(exclude_none=True), result], 4)
    assert (last.usage is None) == is_streamed
    check(proxy, last.choices[0].message.content, last.usage and last.usage.prompt_tokens)


@both_ways
def test_responses(proxy, is_streamed):
    client, tools = proxy.openai(), [{"type": "function", "name": "weather", "parameters": SCHEMA}]

    def ask(items, most):
        request = {"model": "any", "input": items, "tools": tools, "max_output_tokens": most}
        reply = client.responses.create(**request, stream=is_streamed)
        return list(reply)[-1].response if is_streamed else reply

    output = ask([QUESTION], 40).output
    result = {"type": "function_call_output", "call_id": output[-1].call_id, "output": "Snow"}
    last = ask([QUESTION, *output, result], 4)
    check(proxy, last.output_text, last.usage.input_tokens)


@both_ways
def test_messages(proxy, is_streamed):
    client, tools = proxy.anthropic(), [{"name": "weather", "input_schema": SCHEMA}]

    def ask(messages, max_tokens):
        request = {"model": "any", "messages": messages, "tools": tools, "max_tokens": max_tokens}
        if not is_streamed:
            return client.messages.create(**request)
        with client.messages.stream(**request) as events:
            return events.get_final_message()

    blocks = ask([QUESTION], 40).content
    result = {"type": "tool_result", "tool_use_id": blocks[-1].id, "content": "Snow"}
    last = ask([QUESTION, {"role": "assistant", "content": blocks}, {"role": "user", "content": [result]}], 4)
    check(proxy, last.content[0].text, last.usage.input_tokens + last.usage.cache_read_input_tokens)


def test_token_ids_and_logprobs_are_the_same_streamed_or_not(proxy):
    request = {"model": "any", "messages": [QUESTION], "max_tokens": 4, "logprobs": True, "top_logprobs": 1}
    create = proxy.openai().chat.completions.create
    given = create(**request).choices[0].logprobs.content
    list(create(**request, stream=True))
    plain, streamed = (request.model for request in proxy.trace().requests)
    assert plain["token_ids"] == streamed["token_ids"] == [token.id for token in given] and len(given) == 4
    assert (
        plain["logprobs"]
        == [token.logprob for token in given]
        == pytest.approx(streamed["logprobs"], abs=0.3)
    )


@both_ways
def test_ids_with_a_gap_are_left_out(proxy, is_streamed):
    request = {"model": "any", "messages": [QUESTION], "logprobs": True, "top_logprobs": 1}
    list(
        proxy.openai().chat.completions.create(
            **request, stream=is_streamed, extra_body={"grammar": 'root ::= "ꙮ"'}
        )
    )
    [model] = (request.model for request in proxy.trace().requests)
    assert proxy.recording.last_reply["content"] == "ꙮ" and not {"token_ids", "logprobs"} & model.keys()


def test_a_full_context_is_not_a_fault(proxy):
    with pytest.raises(openai.BadRequestError, match="context"):
        proxy.openai().chat.completions.create(
            model="any", messages=[{"role": "user", "content": "ꙮ" * 12_000}]
        )
    assert (proxy.recording.failure, proxy.trace().requests) == (None, [])
