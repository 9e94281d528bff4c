"""What passes through, what never does, and who is blamed for a failure."""

import json
import pickle
import socket
import threading

import anthropic
import openai
import pytest

from orchard_gym.agents.proxy import exchange, recording
from orchard_gym.core.errors import Fault, InputError
from tests.agents.proxy.helpers import HELLO, KEY, until, upstream
from tests.infra.wire_model import DONE, DROP, Sends, chunk, completion, error, stream, whole

ANTHROPIC_REPLY = {"content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"}


def test_the_model_and_the_fields_are_set_and_the_reply_is_priced(wire, make_proxy):
    proxy = make_proxy(model="ours", request={"temperature": 0.5}, input_price=2, output_price=10)
    wire.replies, proxy.steps = [completion("Hi")], 3
    reply = proxy.openai().chat.completions.create(model="theirs", messages=HELLO, temperature=1, seed=7)
    assert reply.choices[0].message.content == "Hi"
    assert wire.received[0].body == {"model": "ours", "messages": HELLO, "temperature": 0.5, "seed": 7}
    assert wire.received[0].headers["authorization"] == f"Bearer {KEY}"
    assert proxy.key not in str(wire.received)
    [request] = proxy.trace().requests
    assert (request.api, request.step, request.is_delivered) == ("chat", 3, True)
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "cost": pytest.approx(0.0003)}
    assert request.model == {"name": "ours", "finish_reason": "stop", "temperature": 0.5, **usage}
    assert proxy.recording.last_reply == {"role": "assistant", "content": "Hi"}


@pytest.mark.parametrize("text", ["Tromsø \0 🙂", "Cut \ud83d"])
def test_any_text_and_number_survives_a_rewritten_request(wire, make_proxy, text):
    proxy, wire.replies = make_proxy(model="ours"), [completion(text)]
    sent = {"messages": [{"role": "user", "content": text}], "seed": 2**70, "top_p": 1e-320}
    assert proxy.ask(**sent) == text
    assert wire.received[0].body == {"model": "ours", **sent}
    assert [node.message["content"] for node in proxy.trace().nodes] == [text, text]


def test_anthropics_headers_and_queries_pass_both_ways(wire, make_proxy):
    proxy = make_proxy(f"{wire.url}/?api-version=1")
    wire.replies = [whole(ANTHROPIC_REPLY, headers={"anthropic-ratelimit-left": "9", "set-cookie": "a=b"})]
    create = proxy.anthropic().beta.messages.with_raw_response.create
    response = create(model="m", messages=HELLO, max_tokens=5, betas=["one"], extra_query={"beta": "true"})
    assert response.headers["anthropic-ratelimit-left"] == "9" and "set-cookie" not in response.headers
    [got] = wire.received
    assert got.path == "/v1/messages?api-version=1&beta=true"
    assert (got.headers["x-api-key"], got.headers["anthropic-beta"]) == (KEY, "one")
    assert got.headers["anthropic-version"]


def test_counting_and_listing_are_relayed_and_not_recorded(wire, make_proxy):
    proxy = make_proxy(model="ours", request={"temperature": 0})
    wire.replies = [whole({"input_tokens": 4}), whole({"data": [{"id": "ours"}]}), error(404, "no")]
    assert proxy.anthropic().messages.count_tokens(model="m", messages=HELLO).input_tokens == 4
    assert wire.received[0].body == {"model": "ours", "messages": HELLO}
    assert [model.id for model in proxy.openai().models.list()] == ["ours"]
    assert proxy.post(path="/messages/count_tokens").status == 404
    assert (proxy.trace().requests, proxy.recording.failure) == ([], None)


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"path": "/v1/files"}, 404),
        ({"path": "/v1/chat/completions/../../files"}, 404),
        ({"method": "GET"}, 404),
        ({"body": "{"}, 400),
        ({"body": "[]"}, 400),
        ({"body": "[" * 50_000}, 400),
        ({"body": " " * 100_001}, 413),
        ({"path": "/v1/responses", "previous_response_id": "another's"}, 400),
        ({"path": "/v1/responses", "input": [{"type": "item_reference", "id": "another's"}]}, 400),
        ({"path": "/v1/responses", "conversation": "c"}, 400),
    ],
)
def test_what_is_refused_never_reaches_the_server(wire, proxy, monkeypatch, options, status):
    monkeypatch.setattr(recording, "MAX_REQUEST_BYTES", 100_000)
    response = proxy.post(**options)
    assert (response.status, wire.received, proxy.recording.failure) == (status, [], None)
    assert json.load(response)["error"]["message"]


@pytest.mark.parametrize(
    ("status", "message", "blamed"),
    [
        (429, "Slow down: your context window is large", Fault),
        (503, "Overloaded", Fault),
        (402, "Pay", Fault),
        (200, "A gateway's error", Fault),
        (401, "Bad key", InputError),
        (404, "No such model", InputError),
        (400, "Bad field", None),
        (413, "Big", None),
        (500, "The request exceeds the available context size", None),
        (500, "Failed to parse tool call", None),
    ],
)
def test_an_error_passes_intact_and_is_blamed_rightly(wire, proxy, status, message, blamed):
    wire.replies = [error(500, "Earlier"), error(status, message, {"retry-after": "7"}), completion("Hi")]
    proxy.post().read()
    response = proxy.post()
    assert (response.status, response.getheader("retry-after")) == (status, "7")
    assert json.load(response) == {"error": {"message": message}}
    assert type(proxy.recording.failure) is (blamed or type(None))
    assert blamed is not Fault or proxy.recording.failure.code == "model_failed"
    assert proxy.ask(path="/chat/completions") == "Hi"
    assert (proxy.recording.failure, len(proxy.trace().requests)) == (None, 1)


def test_after_a_success_a_404_is_a_fault_only_for_what_was_served(wire, proxy):
    wire.replies = [completion("Hi"), error(404, "No such model"), error(404, "Gone")]
    proxy.ask()
    assert proxy.post(model="other").status == 404 and proxy.recording.failure is None
    assert proxy.post().status == 404 and isinstance(proxy.recording.failure, Fault)


def test_a_redirect_is_followed_by_nobody(wire, proxy):
    wire.replies = [error(307, "Moved", {"location": f"{wire.url}/elsewhere"})]
    response = proxy.post()
    assert (response.status, response.getheader("location"), len(wire.received)) == (307, None, 1)
    assert isinstance(proxy.recording.failure, InputError)


def test_a_server_that_is_down_is_a_fault_that_does_not_name_it(make_proxy):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        proxy = make_proxy(f"http://user:hidden@127.0.0.1:{deaf.getsockname()[1]}/v1")
        with pytest.raises(anthropic.InternalServerError, match="Connection refused") as raised:
            proxy.anthropic().messages.create(model="m", messages=HELLO, max_tokens=5)
    assert proxy.recording.failure.code == "model_failed"
    assert "127.0.0.1" not in f"{proxy.recording.failure} {raised.value.body}"


def test_silence_a_torn_body_and_a_flood_are_faults(wire, make_proxy, monkeypatch):
    monkeypatch.setattr(exchange, "MAX_REPLY_BYTES", 1000)
    never = threading.Event()
    wire.replies = [Sends([b'{"cho', DROP]), completion("x" * 1000), Sends([never, DROP])]
    for proxy, status in [(make_proxy(), 502), (make_proxy(), 502), (make_proxy(timeout=0.2), 504)]:
        assert proxy.post().status == status
        assert (proxy.recording.failure.code, proxy.trace().requests) == ("model_failed", [])
    never.set()


def test_a_reply_that_cannot_be_parsed_is_relayed(wire, proxy):
    wire.replies = [
        Sends([b"<html>"], content_type="text/html"),
        stream(b"data: {oops}\n\n", chunk("stop"), DONE),
    ]
    assert proxy.post().read() == b"<html>"
    assert proxy.post(stream=True).read() == b"".join(stream(b"data: {oops}\n\n", chunk("stop"), DONE).pieces)
    assert proxy.trace().requests == []


def test_the_key_is_masked_wherever_it_is_echoed(wire, proxy, caplog):
    escaped = b'{"error": "%b"}' % KEY.replace("/", r"\/").encode()
    event = stream(chunk(content=KEY)).pieces[0]
    middle = event.index(KEY.encode()) + 9
    wire.replies = [
        error(401, f"Bad key {KEY}", {"x-request-id": KEY}),
        Sends([escaped], 500),
        completion(f"It is {KEY}"),
        stream(event[:middle], event[middle:], chunk("stop"), DONE),
    ]
    for number in range(4):
        response = proxy.post(seed=number)
        seen = f"{response.read()} {response.getheaders()} {proxy.recording.failure}"
        assert "[key]" in seen and "0123456789" not in seen
    wire.replies = [stream(chunk(content=KEY[:9]), chunk("stop", content=KEY[9:]), DONE)]
    proxy.post().read()
    assert "0123456789" not in f"{proxy.trace().to_line()} {caplog.text}"


def test_a_placeholder_key_is_left_in_the_models_words(wire, make_proxy, monkeypatch):
    monkeypatch.setenv("UPSTREAM_KEY", "none")
    wire.replies = [completion("There are none.")]
    assert make_proxy().ask() == "There are none."


def test_the_limit_counts_answers_and_is_not_retried(wire, make_proxy):
    proxy = make_proxy(max_requests=2)
    wire.replies = [completion("1"), error(500, "Oops"), completion("2")]
    create = proxy.openai(max_retries=3).chat.completions.create
    assert [create(model="m", messages=HELLO).choices[0].message.content for _ in "12"] == ["1", "2"]
    with pytest.raises(openai.BadRequestError, match="all of its 2 model requests") as raised:
        create(model="m", messages=HELLO)
    assert raised.value.request.headers["x-stainless-retry-count"] == "0"
    assert (len(wire.received), proxy.recording.failure) == (3, None)


def test_the_limit_holds_for_requests_at_once(wire, make_proxy):
    proxy, go = make_proxy(max_requests=2), threading.Event()
    wire.replies = [error(500, "Oops").after(go), *[completion("Hi").after(go)] * 5]
    connections = [proxy.start(seed=number) for number in range(6)]
    until(lambda: proxy.serving == 6)
    go.set()
    assert sorted(one.getresponse().status for one in connections) == [200, 200, 400, 400, 400, 500]


def test_closing_ends_what_is_under_way_and_refuses_the_rest(wire, proxy):
    never = threading.Event()
    wire.replies = [completion("Late").after(never)]
    waiting = proxy.start()
    until(lambda: wire.received)
    proxy.close()
    never.set()
    for response in (waiting.getresponse(), proxy.post(), proxy.post(method="GET", path="/v1/models")):
        assert response.status == 400 and b"episode has ended" in response.read()
    assert (proxy.recording.requests, proxy.recording.failure, len(wire.received)) == ([], None, 1)


def test_with_no_url_and_no_key_the_user_is_told(make_proxy, monkeypatch):
    monkeypatch.delenv("UPSTREAM_KEY")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    proxy = make_proxy(None)
    assert proxy.recording.failure is None
    with pytest.raises(openai.BadRequestError, match="Set UPSTREAM_KEY"):
        proxy.openai().chat.completions.create(model="m", messages=HELLO)
    assert isinstance(proxy.recording.failure, InputError)


def test_a_url_s_password_is_sent_in_the_place_of_the_key(wire, make_proxy):
    wire.replies = [completion("Hi")]
    assert make_proxy(wire.url.replace("//", "//a:b@")).ask() == "Hi"
    assert wire.received[0].headers["authorization"] == "Basic YTpi"


def test_anthropics_own_host_gets_no_bearer(wire, make_proxy, monkeypatch):
    monkeypatch.setattr("orchard_gym.agents.proxy.upstream._ANTHROPIC_HOST", "127.0.0.1")
    wire.replies = [whole(ANTHROPIC_REPLY)]
    assert make_proxy(wire.url.removesuffix("/v1")).post(path="/v1/messages").status == 200
    [got] = wire.received
    assert (got.path, got.headers["x-api-key"], got.headers.get("authorization")) == (
        "/v1/messages",
        KEY,
        None,
    )


@pytest.mark.parametrize(
    "url", ["localhost:8000", "http://", "http://a:secret@localhost:port", "http://[::1"]
)
def test_a_bad_url_is_refused(url):
    with pytest.raises(InputError, match="base URL") as raised:
        upstream(url)
    assert "secret" not in str(raised.value)


def test_the_key_is_checked_and_never_pickled(wire, monkeypatch):
    monkeypatch.setenv("UPSTREAM_KEY", KEY)
    data = pickle.dumps(upstream(wire.url))
    assert KEY.encode() not in data
    monkeypatch.setenv("UPSTREAM_KEY", "another")
    assert pickle.loads(data).key == "another"
    monkeypatch.setenv("UPSTREAM_KEY", "two\nlines")
    with pytest.raises(InputError, match="UPSTREAM_KEY holds characters"):
        upstream(wire.url)
