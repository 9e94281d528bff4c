import json
import threading

import pytest

from tests.agents.proxy.helpers import HELLO, until
from tests.infra.wire_model import DONE, DROP, Sends, chunk, completion, error, stream

RETRY = {"x-stainless-retry-count": "1"}


def test_errors_and_the_clients_retries_are_one_record(wire, proxy):
    wire.replies = [error(429, "Wait"), Sends([DROP]), error(500, "Oops"), completion("Hi")]
    proxy.openai(max_retries=3).chat.completions.create(model="m", messages=HELLO)
    assert (len(wire.received), len(proxy.trace().requests), proxy.recording.failure) == (4, 1, None)


def test_a_client_that_times_out_joins_its_first_try(wire, proxy):
    go = threading.Event()
    wire.replies = [completion("Slow").after(go)]
    threading.Timer(1, go.set).start()
    create = proxy.openai(max_retries=9).chat.completions.with_raw_response.create
    response = create(model="m", messages=HELLO, timeout=0.3)
    assert response.retries_taken and response.parse().choices[0].message.content == "Slow"
    assert (len(wire.received), [request.is_delivered for request in proxy.trace().requests]) == (1, [True])


@pytest.mark.parametrize(
    ("first", "second", "answer"),
    [
        ({}, {}, "2"),
        ({}, {"x-stainless-retry-count": "0"}, "2"),
        ({}, RETRY, "1"),
        ({"Idempotency-Key": "a"}, {"Idempotency-Key": "a"}, "1"),
        ({"Idempotency-Key": "a"}, {"Idempotency-Key": "b"}, "2"),
    ],
)
def test_after_delivery_only_a_marked_request_is_a_retry(wire, proxy, first, second, answer):
    wire.replies = [completion("1"), completion("2")]
    assert (proxy.ask(headers=first), proxy.ask(headers=second)) == ("1", answer)
    assert len(wire.received) == len(proxy.branches()) == len(proxy.trace().requests) == int(answer)


def test_a_key_that_is_used_again_does_not_answer_another_question(wire, proxy):
    wire.replies = [completion("1"), completion("2")]
    assert [proxy.ask(headers={"Idempotency-Key": "a"}, seed=seed) for seed in (1, 2)] == ["1", "2"]


def test_an_answer_that_nobody_heard_goes_to_the_same_request_even_past_the_limit(wire, make_proxy):
    proxy, go = make_proxy(max_requests=1), threading.Event()
    wire.replies = [completion("Hi").after(go)]
    connection = proxy.start()
    until(lambda: wire.received)
    proxy.leave(connection)
    go.set()
    until(lambda: proxy.recording.requests)
    assert (proxy.recording.requests[0].is_delivered, proxy.recording.last_reply) == (False, None)
    assert proxy.ask() == proxy.recording.last_reply["content"] == "Hi"
    assert [request.is_delivered for request in proxy.trace().requests] == [True]


def test_a_retry_joins_a_stream_from_its_start(wire, proxy):
    rest = threading.Event()
    wire.replies = [stream(chunk(content="a"), rest, chunk("stop", content="b"), DONE)]
    connection = proxy.start(stream=True)
    connection.getresponse().readline()
    proxy.leave(connection)
    response = proxy.post(stream=True)
    rest.set()
    assert response.read() == b"".join(stream(chunk(content="a"), chunk("stop", content="b"), DONE).pieces)
    assert (len(wire.received), len(proxy.trace().requests)) == (1, 1)


def test_the_same_request_several_times_at_once_is_several_samples(wire, proxy):
    go = threading.Event()
    wire.replies = [completion(text).after(go) for text in "123"]
    connections = [proxy.start() for _ in "123"]
    until(lambda: len(wire.received) == 3)
    go.set()
    answers = {json.load(one.getresponse())["choices"][0]["message"]["content"] for one in connections}
    assert answers == {branch.messages[1]["content"] for branch in proxy.branches()} == set("123")


def test_the_retry_of_a_second_sample_is_not_given_the_first(wire, proxy):
    wire.replies = [completion("1"), error(500, "Oops"), completion("2")]
    assert (proxy.ask(), proxy.post().status, proxy.ask(headers=RETRY)) == ("1", 500, "2")
    assert proxy.ask(headers=RETRY) == "2"
