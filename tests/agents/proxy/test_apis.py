"""One conversation reads the same in the trace, whichever API carried it."""

import pytest

from orchard_gym.traces.folder import image_name
from tests.agents.proxy.helpers import HELLO, SCHEMA, TOOL, call, png
from tests.infra.wire_model import completion, stream, whole

PNG, BASE64 = png()
URL = f"data:image/png;base64,{BASE64}"
ARGUMENTS = '{"city": "Tromsø"}'
CACHED = {"cache_control": {"type": "ephemeral"}}


def conversation(url):
    look = [{"type": "text", "text": "Where?"}, {"type": "image_url", "image_url": {"url": url}}]
    return [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": look},
        {
            "role": "assistant",
            "content": "Wait.",
            "reasoning_content": "Hm.",
            "tool_calls": [call(ARGUMENTS)],
        },
        {"role": "tool", "tool_call_id": "c1", "content": "Snow"},
        {"role": "assistant", "content": "Cold."},
    ]


def check(proxy, api):
    [branch] = proxy.branches()
    assert (branch.tools, branch.messages) == ([TOOL], conversation(image_name(PNG)))
    assert proxy.recording.images == {image_name(PNG): PNG}
    reasons = {place: request.model["finish_reason"] for place, request in branch.replies.items()}
    assert reasons == {2: "tool_calls", 4: "stop"}
    for request in branch.replies.values():
        assert (request.api, request.model["prompt_tokens"], request.model["completion_tokens"]) == (
            api,
            100,
            10,
        )


def test_chat(wire, proxy):
    sent = conversation(URL)
    noise = {"refusal": None, "annotations": [], "reasoning": "Hm.", "reasoning_content": None}
    wire.replies = [completion(sent[2] | noise, {"finish_reason": "tool_calls"}), completion("Cold.")]
    create = proxy.openai().chat.completions.create
    echo = create(model="m", messages=sent[:2], tools=[TOOL]).choices[0].message.model_dump()
    echo["tool_calls"][0]["function"]["arguments"] = '{"city":"Troms\\u00f8"}'
    result = sent[3] | {"content": [{"type": "text", "text": "Snow", **CACHED}]}
    create(model="m", messages=[*sent[:2], echo, result], tools=[TOOL | CACHED])
    assert wire.received[1].body["messages"] == [*sent[:2], echo, result]
    check(proxy, "chat")


def message(blocks, stop_reason, is_streamed):
    usage = {"input_tokens": 5, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 15}
    body = {"id": "m1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    if not is_streamed:
        return whole(
            body | {"content": blocks, "stop_reason": stop_reason, "usage": usage | {"output_tokens": 10}}
        )
    events = [
        {"type": "message_start", "message": body | {"usage": usage | {"output_tokens": 1}}},
        {"type": "ping"},
    ]
    for index, block in enumerate(blocks):
        name, kind, field = (block["type"], f"{block['type']}_delta", block["type"])
        if block["type"] == "tool_use":
            name, kind, field = "input", "input_json_delta", "partial_json"
        text, empty = (ARGUMENTS, {}) if name == "input" else (block[name], "")
        events.append({"type": "content_block_start", "index": index, "content_block": block | {name: empty}})
        events += [
            {"type": "content_block_delta", "index": index, "delta": {"type": kind, field: c}} for c in text
        ]
        events.append({"type": "content_block_stop", "index": index})
    end = {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 10}}
    return stream(*events, end, {"type": "message_stop"})


@pytest.mark.parametrize("is_streamed", [False, True])
def test_messages(wire, proxy, is_streamed):
    first = [
        {"type": "thinking", "thinking": "Hm.", "signature": "signed"},
        {"type": "text", "text": "Wait."},
        {"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Tromsø"}},
    ]
    last = [{"type": "text", "text": "Cold."}]
    wire.replies = [message(first, "tool_use", is_streamed), message(last, "end_turn", is_streamed)]
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": BASE64}}
    messages = [{"role": "user", "content": [{"type": "text", "text": "Where?"}, image]}]
    client = proxy.anthropic()

    def ask(system):
        tools = [{"name": "weather", "input_schema": SCHEMA}]
        request = {"model": "m", "max_tokens": 9, "system": system, "messages": messages, "tools": tools}
        if not is_streamed:
            return client.messages.create(**request)
        with client.messages.stream(**request) as events:
            return events.get_final_message()

    blocks = [block.model_dump() for block in ask("Be brief.").content]
    assert blocks[0]["signature"] == "signed"
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "Snow", "is_error": False, **CACHED}
    messages += [{"role": "assistant", "content": blocks}, {"role": "user", "content": [result]}]
    ask([{"type": "text", "text": "Be brief.", **CACHED}])
    check(proxy, "messages")


def response(id, output, is_streamed=False):
    body = {
        "id": id,
        "status": "completed",
        "output": output,
        "usage": {"input_tokens": 100, "output_tokens": 10},
    }
    if not is_streamed:
        return whole(body)
    items = [{"type": "response.output_item.done", "item": item} for item in output]
    return stream(*items, {"type": "response.completed", "response": body})


def said(id, text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": id, "role": "assistant", "status": "completed", "content": content}


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("history", ["echoed", "previous", "references"])
def test_responses(wire, proxy, is_streamed, history):
    first = [
        {"type": "reasoning", "id": "i1", "summary": [{"type": "summary_text", "text": "Hm."}]},
        said("i2", "Wait."),
        {"type": "function_call", "id": "i3", "call_id": "c1", "name": "weather", "arguments": ARGUMENTS},
    ]
    wire.replies = [response("r1", first, is_streamed), response("r2", [said("i4", "Cold.")], is_streamed)]
    client = proxy.openai()

    def ask(items, **more):
        tools = [{"type": "function", "name": "weather", "parameters": SCHEMA}]
        request = {"model": "m", "instructions": "Be brief.", "input": items, "tools": tools, **more}
        reply = client.responses.create(**request, stream=is_streamed)
        return list(reply)[-1].response if is_streamed else reply

    parts = [{"type": "input_text", "text": "Where?"}, {"type": "input_image", "image_url": URL}]
    question = {"role": "user", "content": parts}
    output = ask([question]).output
    result = {"type": "function_call_output", "call_id": "c1", "output": "Snow"}
    if history == "previous":
        ask([result], previous_response_id="r1")
    elif history == "echoed":
        ask([question, *(item.model_dump() for item in output), result])
    else:
        ask([question, *({"type": "item_reference", "id": item.id} for item in output), result])
    check(proxy, "responses")


def test_instructions_do_not_carry_over_to_the_next_response(wire, proxy):
    wire.replies = [response("r1", [said("i1", "A")]), response("r2", [said("i2", "B")])]
    create = proxy.openai().responses.create
    create(model="m", instructions="Be brief.", input="1")
    create(model="m", previous_response_id="r1", input="2")
    seen = [([one["content"] for one in b.messages], list(b.replies)) for b in proxy.branches()]
    assert seen == [(["Be brief.", "1", "A"], [2]), (["1", "A", "2", "B"], [3])]


def test_what_has_no_chat_form_is_kept_as_it_is(wire, proxy):
    hidden = {"type": "redacted_thinking", "data": "abc"}
    document = {"type": "document", "source": {"type": "text", "data": "", "media_type": "text/plain"}}
    jpeg = {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": "/9j/"}}
    failed = {"type": "tool_result", "tool_use_id": "c1", "content": [jpeg], "is_error": True}
    tools = [{"type": "bash_20250124", "name": "bash"}]
    wire.replies = [message([hidden], "max_tokens", False)]
    proxy.post(
        path="/v1/messages", tools=tools, messages=[{"role": "user", "content": [failed, document]}]
    ).read()
    [branch] = proxy.branches()
    image = {"type": "image_url", "image_url": {"url": "data:image/jpeg;base64,/9j/"}}
    assert branch.messages == [
        {"role": "tool", "tool_call_id": "c1", "content": [image], "is_error": True},
        {"role": "user", "content": [document]},
        {"role": "assistant", "content": [hidden]},
    ]
    assert (branch.tools, branch.replies[2].model["finish_reason"]) == (tools, "length")


@pytest.mark.parametrize("echoed", ['{"n": true}', '{"n": "1"}', '{"n": 1, "m": null}', "{n: 1}"])
def test_arguments_that_mean_something_else_are_another_message(wire, proxy, echoed):
    wire.replies = [completion({"tool_calls": [call('{"n": 1}')]}), completion("Done")]
    proxy.post().read()
    proxy.ask(messages=[*HELLO, {"role": "assistant", "tool_calls": [call(echoed)]}])
    assert [list(branch.replies) for branch in proxy.branches()] == [[1], [2]]
