import http.client
import json
import threading

import openai
import pytest

from orchard_gym.core.errors import Fault
from tests.agents.proxy.helpers import HELLO, call, until
from tests.infra.wire_model import DONE, DROP, chunk, event, stream, usage_chunk


def test_each_event_arrives_before_the_server_sends_the_next(wire, proxy):
    cues = [threading.Event() for _ in "abc"]
    pieces = [piece for text, cue in zip("abc", cues, strict=True) for piece in (chunk(content=text), cue)]
    wire.replies = [stream(*pieces, chunk("stop"), DONE)]
    chunks = proxy.openai().chat.completions.create(model="m", messages=HELLO, stream=True, timeout=20)
    for text, cue in zip("abc", cues, strict=True):
        assert next(chunks).choices[0].delta.content == text
        cue.set()
    assert len(list(chunks)) == 1
    assert proxy.recording.last_reply == {"role": "assistant", "content": "abc"}


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("asks", [False, True])
def test_the_bytes_are_unchanged_but_for_usage_that_was_not_asked_for(wire, proxy, newline, asks):
    text = event(chunk(content="?")).replace(b"?", "é\u2028🙂".encode())
    events = [b": ping\n\n", text, event(chunk("stop")), event(usage_chunk()), DONE]
    events = [one.replace(b"\n", newline) for one in events]
    wire.replies = [stream(*(bytes([byte]) for byte in b"".join(events)))]
    response = proxy.post(stream=True, stream_options={"include_usage": asks})
    assert response.read() == b"".join(events if asks else events[:3] + events[4:])
    assert wire.received[0].body["stream_options"] == {"include_usage": True}
    assert proxy.trace().requests[0].model["completion_tokens"] == 10
    assert proxy.recording.last_reply["content"] == "é\u2028🙂"


def test_a_streamed_reply_matches_the_clients_own_echo_of_it(wire, proxy):
    def more(index, text):
        return chunk(tool_calls=[{"index": index, "function": {"arguments": text}}])

    wire.replies = lambda body: stream(
        chunk(role="assistant", content=None, reasoning_content="Two "),
        chunk(reasoning_content="cities."),
        chunk(tool_calls=[call("", "c1") | {"index": 0}, call('{"city"', "c2") | {"index": 1}]),
        more(0, '{"city": "Oslo"}'),
        more(1, ': "Rome"}'),
        chunk("tool_calls"),
        DONE,
    )
    messages, client = list(HELLO), proxy.openai()
    for _ in range(2):
        with client.chat.completions.stream(model="m", messages=messages) as events:
            messages.append(events.get_final_completion().choices[0].message.model_dump())
    [branch] = proxy.branches()
    calls = [call('{"city": "Oslo"}', "c1"), call('{"city": "Rome"}', "c2")]
    reply = {"role": "assistant", "reasoning_content": "Two cities.", "tool_calls": calls}
    assert (branch.messages, list(branch.replies)) == ([*HELLO, reply, reply], [1, 2])


def test_calls_without_an_index_are_told_apart_and_other_choices_are_left_out(wire, proxy):
    calls = [call("{}", "c1"), call("{}", "c2")]
    other = chunk(choice={"index": 1}, content="Other")
    wire.replies = [
        stream(*(chunk(role="assistant", tool_calls=[one]) for one in calls), other, chunk("stop"))
    ]
    proxy.post(stream=True).read()
    assert proxy.recording.last_reply == {"role": "assistant", "tool_calls": calls}


@pytest.mark.parametrize(
    ("finish_reason", "sampled", "is_kept"),
    [("stop", 2, True), ("stop", 3, True), ("stop", 4, False), ("length", 2, True), ("length", 3, False)],
)
def test_streamed_tokens_are_kept_unless_some_are_missing(wire, proxy, finish_reason, sampled, is_kept):
    def token(id):
        return chunk(choice={"token_ids": [id], "logprobs": {"content": [{"logprob": -id}]}}, content="a")

    first = chunk(role="assistant") | {"prompt_token_ids": [1, 2]}
    wire.replies = [stream(first, token(3), token(4), chunk(finish_reason), usage_chunk(sampled), DONE)]
    proxy.post(stream=True).read()
    model = proxy.trace().requests[0].model
    assert model["prompt_token_ids"] == [1, 2]
    assert (model.get("token_ids"), model.get("logprobs")) == (
        ([3, 4], [-3, -4]) if is_kept else (None, None)
    )


@pytest.mark.parametrize("ending", [[DROP], [], [b'data: {"cho'], [chunk("stop"), DROP]])
def test_a_stream_that_breaks_is_no_reply_and_aborts_the_connection(wire, proxy, caplog, ending):
    wire.replies = [stream(chunk(content="Hal"), *ending)]
    with pytest.raises(http.client.IncompleteRead):
        proxy.post(stream=True).read()
    assert proxy.recording.failure.code == "model_failed"
    assert (proxy.trace().requests, proxy.recording.last_reply, caplog.text) == ([], None, "")


def test_a_drop_after_the_last_event_harms_nothing(wire, proxy):
    wire.replies = [stream(chunk("stop", content="Hi"), DONE, DROP)]
    assert proxy.post(stream=True).read().endswith(DONE)
    assert (len(proxy.trace().requests), proxy.recording.failure) == (1, None)


@pytest.mark.parametrize(
    ("problem", "blamed"),
    [
        ({"message": "Overloaded"}, Fault),
        ({"message": "Failed to parse tool call", "code": 500}, type(None)),
        ({"message": "Bad field", "code": 400}, type(None)),
    ],
)
def test_an_error_inside_a_stream_passes_intact(wire, proxy, problem, blamed):
    wire.replies = [stream(chunk(content="Hal"), {"error": problem}, DONE)]
    with pytest.raises(openai.APIError, match=problem["message"]):
        list(proxy.openai().chat.completions.create(model="m", messages=HELLO, stream=True))
    assert (proxy.trace().requests, type(proxy.recording.failure)) == ([], blamed)


def test_a_failed_response_is_judged_by_its_error_and_not_by_its_prompt(wire, proxy):
    failed = {"instructions": "Mind your context window.", "error": {"code": "server_error"}}
    wire.replies = [stream({"type": "response.failed", "response": failed})]
    assert b"server_error" in proxy.post(path="/v1/responses", input="Hello", stream=True).read()
    assert isinstance(proxy.recording.failure, Fault)


@pytest.mark.parametrize("has_all", [False, True])
def test_a_harness_that_leaves_has_the_reply_only_if_it_heard_it_end(wire, proxy, has_all):
    rest = threading.Event()
    wire.replies = [stream(chunk("stop" if has_all else None, content="Hi"), rest, chunk("stop"), DONE)]
    connection = proxy.start(stream=True)
    assert json.loads(connection.getresponse().readline()[6:])["choices"]
    proxy.leave(connection)
    if not has_all:
        rest.set()
        until(lambda: proxy.recording.requests)
    assert [request.is_delivered for request in proxy.trace().requests] == [has_all]
    assert (len(proxy.branches()), proxy.recording.last_reply is not None) == (has_all, has_all)
    rest.set()
