"""Where a real provider's status code says the wrong thing."""

import http.client
import json

import pytest

from orchard_gym.core.errors import Fault, InputError
from tests.agents.proxy.helpers import HELLO
from tests.infra.wire_model import DONE, chunk, completion, error, stream, whole

FLAGGED = error(403, "m requires moderation on Azure. Your input was flagged.")


@pytest.mark.parametrize(
    ("trouble", "at_first", "after_a_reply"),
    [
        (error(400, "Your credit balance is too low to access the API."), Fault, Fault),
        (error(400, "You have reached your specified API usage limits."), Fault, Fault),
        (error(400, 'Bad field: {"message": "Your credit balance is too low"}'), None, None),
        (error(400, "API key not valid. Please pass a valid API key."), InputError, InputError),
        (error(500, "Context size has been exceeded."), Fault, Fault),
        (whole({"error": {"code": 429, "message": "Too much for the context window"}}), Fault, Fault),
        (FLAGGED, Fault, None),
        (error(403, "Blocked by the firewall"), InputError, Fault),
        (error(500, "unexpected tokens remaining in message header"), None, None),
        (
            completion("", {"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}),
            None,
            None,
        ),
    ],
)
def test_the_wording_decides_who_is_blamed(wire, proxy, trouble, at_first, after_a_reply):
    wire.replies = [trouble, completion("Hi"), trouble]
    for blamed in (at_first, None, after_a_reply):
        proxy.post().read()
        assert type(proxy.recording.failure) is (blamed or type(None))


def test_an_aborted_reply_is_asked_for_again(wire, proxy):
    wire.replies = [completion("Half of the context window", {"finish_reason": "abort"})] * 2
    response = proxy.post()
    assert (response.status, b"Half" in response.read(), proxy.recording.failure.code) == (
        502,
        False,
        "model_failed",
    )
    wire.replies.append(completion("Whole"))
    reply = proxy.openai(max_retries=1).chat.completions.create(model="m", messages=HELLO)
    assert (reply.choices[0].message.content, proxy.recording.failure) == ("Whole", None)
    assert [node.message["content"] for node in proxy.trace().nodes] == ["Hello", "Whole"]


def test_an_aborted_stream_is_broken_off(wire, proxy):
    wire.replies = [stream(chunk(content="Half"), chunk("abort"), DONE)]
    with pytest.raises(http.client.IncompleteRead):
        proxy.post(stream=True).read()
    assert (proxy.recording.failure.code, proxy.recording.requests) == ("model_failed", [])


def test_a_filtered_reply_without_a_message_is_the_models(wire, proxy):
    wire.replies = [whole(body := {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]})]
    assert json.load(proxy.post()) == body
    assert (proxy.recording.failure, proxy.recording.has_heard_model) == (None, True)


def test_sglangs_token_ids_are_kept(wire, proxy):
    wire.replies = [completion("Hi", {"prompt_token_ids": [1, 2], "response_token_ids": [4]})]
    proxy.ask()
    assert proxy.trace().requests[0].model["token_ids"] == [4]
