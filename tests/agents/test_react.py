import base64
import json
import socket

import numpy as np
import pytest

import orchard_gym as og
from orchard_gym.core.messages import encode_png
from tests.helpers import Counter, Screen, add, read_rows
from tests.infra.scripted_model import HANGS_UP, fails, says

ADD = ("add", '{"amount": 1}')
SUBMIT = ("submit", "{}")
SOLVES = says(calls=[ADD, ADD, SUBMIT])
FULL = fails(400, "This model's maximum context length is 4096 tokens.")
FLAGGED = fails(403, 'm requires moderation on Azure. Your input was flagged for "violence".')
KEY = "sk-made-up-0123456789"


@pytest.fixture
def react(scripted_model, tmp_path):
    """Plays `count/2` against the replies, and gives the summary, the trace and each request's messages."""

    def run(replies, env=Counter, url=scripted_model.url, **model_args):
        scripted_model.replies = replies
        summary = og.evaluate(
            env, "react", model="m", base_url=url, model_args=model_args, task_id="count/2", out=tmp_path
        )
        [trace] = read_rows(tmp_path / "episodes.jsonl")
        return summary, trace, [request["messages"] for request in scripted_model.requests]

    return run


def roles(messages):
    return " ".join(message["role"] for message in messages)


def test_parallel_native_calls_are_one_step_and_each_gets_its_answer(react, scripted_model):
    _, trace, sent = react([says("Twice.", [ADD, ADD]), says(calls=[SUBMIT])], temperature=0.5, top_k=3)
    assert (trace["is_success"], len(trace["steps"])) == (True, 2)
    assert sent[1] == [
        {"role": "system", "content": Counter.system_prompt},
        {"role": "user", "content": "Count to 2."},
        says("Twice.", [ADD, ADD])[1]["choices"][0]["message"],
        {"role": "tool", "tool_call_id": "id-add-0", "content": "1"},
        {"role": "tool", "tool_call_id": "id-add-1", "content": "2"},
    ]
    first = scripted_model.requests[0]
    assert (first["model"], first["temperature"], first["top_k"]) == ("m", 0.5, 3)
    assert first["tools"] == trace["tools"] == og.get_tools(Counter())


def test_text_calls_list_the_tools_in_the_prompt(react, scripted_model):
    reply = f"<think>Two.</think><tool_call>{add(2)}</tool_call>"
    _, trace, sent = react([says(reply), says(og.call("submit"))], tool_calls="text")
    assert (trace["is_success"], trace["steps"][0]["action"]) == (True, reply)
    assert not scripted_model.requests[0].keys() & {"tools", "tool_calls"}
    assert all(json.dumps(tool["function"]) in sent[0][0]["content"] for tool in trace["tools"])
    assert sent[1][2:] == [{"role": "assistant", "content": reply}, {"role": "user", "content": "2"}]


def test_calls_without_ids_are_given_some(react):
    reply = says(calls=[ADD, ADD])
    for call in reply[1]["choices"][0]["message"]["tool_calls"]:
        del call["id"], call["type"]
    _, trace, sent = react([reply, says(calls=[SUBMIT])])
    assert trace["is_success"]
    assert [message["tool_call_id"] for message in sent[1][3:]] == ["call_1_0", "call_1_1"]


@pytest.mark.parametrize(
    "slip",
    [
        says("I shall now count."),
        says(None),
        says(" \n"),
        (200, {"choices": [{"message": {"content": None, "refusal": "I cannot."}, "finish_reason": "stop"}]}),
        (200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
        says(None, finish_reason="error", native_finish_reason="MALFORMED_FUNCTION_CALL"),
        fails(500, "Unexpected token 12606 while expecting start token 200006"),
        says("\ud800"),
        says(calls=[("add", '{"amount": ')]),
        says(calls=[("add", "[1]")]),
        says(calls=[("add", '{"amount": NaN}')]),
        says(calls=[("add", '{"amount": 1e999}')]),
        says(calls=[("functions.add two\ud800", "{}")]),
        says(calls=[(None, "{}")]),
        says(calls=[ADD] * 600),
        fails(500, "Failed to parse tool call arguments as JSON: unexpected end of input"),
        (400, {"error": {"code": "tool_use_failed", "failed_generation": "<function=add>{"}}),
    ],
)
def test_a_models_slip_is_a_format_error_and_never_a_fault(react, slip):
    _, trace, sent = react([slip, SOLVES], retries=0)
    assert sent[1][2].get("tool_calls") or sent[1][2]["content"].strip()  # or some servers would refuse it
    assert (trace.get("fault"), trace.get("is_success")) == (None, True)
    assert [step["info"].get("format_error") for step in trace["steps"]] == [True, None]


def test_more_calls_than_a_history_may_hold_are_no_fault(react):
    _, trace, sent = react([says(calls=[("echo", '{"text": "a"}')] * 130), SOLVES], retries=0)
    assert (trace["is_success"], roles(sent[1]).count("tool")) == (True, 128)


def test_only_the_last_images_are_sent(react):
    _, _, sent = react([says(calls=[ADD])] * 3 + [says(calls=[SUBMIT])], Screen, max_images=2)
    urls = [
        "data:image/png;base64," + base64.b64encode(encode_png(np.full((8, 8, 3), total, np.uint8))).decode()
        for total in (2, 3)
    ]
    left_out = {"type": "text", "text": "[An earlier screenshot is left out.]"}
    assert [part for message in sent[-1] if message["role"] == "user" for part in message["content"]] == [
        {"type": "text", "text": "Count to 2."},
        left_out,
        left_out,
        *({"type": "image_url", "image_url": {"url": url}} for url in urls),
    ]


@pytest.mark.parametrize(
    "trouble",
    [
        *(fails(status, "Not now.") for status in (408, 409, 429, 500, 529)),
        HANGS_UP,
        (200, {"choices": []}),
        (200, {"error": {"code": 429, "message": "Too many tokens for this context window."}}),
        says("My context window", [SUBMIT], finish_reason="abort"),
        says("Half", finish_reason="error", error={"code": 502, "message": "Provider disconnected"}),
    ],
)
def test_passing_trouble_is_retried(react, trouble):
    _, trace, sent = react([trouble, SOLVES])
    assert (trace["is_success"], len(trace["steps"])) == (True, 1)
    assert sent == [sent[0]] * 2


@pytest.mark.parametrize(
    ("trouble", "tries", "reason"),
    [
        (fails(429, "Too many tokens for this context window."), 2, "HTTP 429"),
        (fails(503, "Down."), 2, "HTTP 503"),
        (fails(400, "Bad temperature."), 1, "Bad temperature."),
        (HANGS_UP, 2, "cannot be reached"),
        ((200, {"error": "Upstream died."}), 2, "Upstream died."),
        (says("Half", finish_reason="abort"), 2, "abort"),
        (FLAGGED, 1, "filter refuses"),
    ],
)
def test_lasting_trouble_is_a_fault_and_no_failure(react, trouble, tries, reason):
    summary, trace, sent = react(lambda request: trouble, retries=1)
    assert (trace["fault"], "is_success" in trace, len(sent)) == ("model_failed", False, tries)
    assert reason in trace["reason"]
    assert (summary["faults"], summary["success_rate"]) == (1, None)


@pytest.mark.parametrize(
    "trouble",
    [
        fails(403, "Blocked by the firewall."),
        fails(404, "No route."),
        fails(500, "Context size has been exceeded."),
    ],
)
def test_trouble_after_a_reply_is_that_episodes_fault(react, trouble):
    _, trace, _ = react([says(calls=[ADD]), trouble], retries=0)
    assert (trace["fault"], len(trace["steps"])) == ("model_failed", 1)


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("filtered", [FLAGGED, fails(400, "Invalid prompt: your prompt was flagged as bad.")])
def test_tripping_a_filter_is_no_way_out_of_an_episode(react, filtered, count):
    _, trace, _ = react([says(calls=[ADD] * count), filtered])
    assert (trace.get("fault"), trace["is_success"]) == (None, count == 2)


@pytest.mark.parametrize("refusal", [fails(403, "Not for you."), fails(400, "API key not valid.")])
def test_a_key_may_be_refused_with_another_status(react, refusal):
    with pytest.raises(og.InputError, match="refuses the key"):
        react([refusal])


def test_a_server_that_is_down_is_a_fault(react):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        _, trace, _ = react([], url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1", retries=0)
    assert trace["fault"] == "model_failed"
    assert "cannot be reached" in trace["reason"]


@pytest.mark.parametrize(
    "full",
    [
        FULL,
        fails(413, "No."),
        (200, FULL[1]),
        fails(400, "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000"),
        fails(400, "This model's maximum prompt length is 131072 but the request contains 140000 tokens."),
        fails(400, "Request prompt exceeds the KV memory budget: input_len=9000."),
    ],
)
def test_a_full_context_drops_the_older_turns_and_keeps_the_task(react, full):
    echoes = [says(calls=[("echo", json.dumps({"text": text}))]) for text in "abcd"]
    _, trace, sent = react([*echoes, full, SOLVES])
    assert roles(sent[-1]) == "system user assistant tool assistant tool"
    assert [message["content"] for message in sent[-1][1::2]] == ["Count to 2.", "c", "d"]
    assert (trace["is_success"], trace["steps"][-1]["model"]["dropped_turns"]) == (True, 2)


@pytest.mark.parametrize("env", [Counter, Screen])
def test_one_result_that_overfills_the_context_is_cut(react, env):
    flood = says(og.call("echo", text="ab", times=4000))
    _, trace, sent = react([flood, FULL, SOLVES], env)
    content = sent[-1][-1]["content"]
    text = content if env is Counter else content[0]["text"]
    assert (trace["is_success"], len(text), "characters cut" in text) == (True, 4000, True)


def test_with_no_room_left_the_work_is_scored_as_it_stands(react):
    _, trace, _ = react([says(calls=[ADD, ADD]), FULL])
    assert (trace["is_success"], "action" in trace["steps"][-1]) == (True, False)


def test_a_task_that_overfills_the_context_is_a_fault(react):
    _, trace, _ = react([FULL])
    assert trace["fault"] == "model_failed"
    assert trace["reason"].startswith("The task alone overfills the model's context.")


def test_a_placeholder_key_does_not_garble_errors(react, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "x")
    _, trace, _ = react([FULL])
    assert trace["reason"].startswith("The task alone overfills")
    assert "maximum context length" in trace["reason"]


def test_tokens_cost_and_logprobs_are_kept(react):
    tokens = [{"id": 7, "logprob": -0.5}, {"id": 9, "logprob": -0.25}]
    first = says(calls=[ADD], logprobs={"content": tokens})
    status, body = says(calls=[ADD, SUBMIT], token_ids=[4, 5])
    summary, trace, _ = react(
        [first, (status, body | {"prompt_token_ids": [1, 2]})], input_price=2000, output_price=5000
    )
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "cost": 0.25, "finish_reason": "stop"}
    assert [step["model"] for step in trace["steps"]] == [
        usage | {"token_ids": [7, 9], "logprobs": [-0.5, -0.25]},
        usage | {"token_ids": [4, 5], "prompt_token_ids": [1, 2]},
    ]
    assert (summary["prompt_tokens"], summary["completion_tokens"], summary["cost"]) == (200, 20, 0.5)


def test_sglangs_token_ids_are_kept(react):
    _, trace, _ = react([says(calls=[SUBMIT], prompt_token_ids=[1, 2], response_token_ids=[4])])
    assert [trace["steps"][0]["model"][name] for name in ("prompt_token_ids", "token_ids")] == [[1, 2], [4]]


@pytest.mark.parametrize(("usage", "cost"), [({"cost": 0.125}, 0.125), ({}, None), (None, None)])
def test_without_prices_the_cost_is_the_servers_or_unknown(react, usage, cost):
    summary, _, _ = react([(200, SOLVES[1] | {"usage": usage})])
    assert (summary["successes"], summary["cost"]) == (1, cost)


@pytest.mark.parametrize("variable", [KEY, f"{KEY}\n"])
def test_the_key_is_sent_and_never_stored(react, scripted_model, tmp_path, monkeypatch, variable):
    monkeypatch.setenv("MY_KEY", variable)
    _, trace, _ = react([fails(500, f"The key {KEY} broke us.")], api_key_env="MY_KEY", retries=0)
    assert not [file for file in tmp_path.iterdir() if KEY in file.read_text()]
    assert scripted_model.requests[0]["authorization"] == f"Bearer {KEY}"
    assert "The key [key] broke us." in trace["reason"]


def test_a_refused_key_stops_the_run_and_is_not_shown(react, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with pytest.raises(og.InputError, match=r"refuses the key.*HTTP 401.*Wrong: \[key\]"):
        react([fails(401, f"Wrong: {KEY}")])


@pytest.mark.parametrize("variable", [f"{KEY}\nmore", f"{KEY}é"])
def test_a_key_that_cannot_be_sent_is_refused_and_not_shown(react, monkeypatch, variable):
    monkeypatch.setenv("OPENAI_API_KEY", variable)
    with pytest.raises(og.InputError, match=r"^OPENAI_API_KEY holds characters that no key has\.$"):
        react([], retries=0)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"api_key": KEY}, "Keys are not arguments"),
        ({"tool_calls": "xml"}, "tool_calls"),
        ({"max_images": 0}, "max_images"),
        *(({name: True}, f"`{name}`") for name in ("stream", "model", "base_url", "messages", "tools")),
        ({"url": "127.0.0.1/v1"}, "must start with http"),
        ({"url": "http://127.0.0.1:port/v1"}, "The base URL"),
    ],
)
def test_bad_model_arguments_are_named(react, scripted_model, arguments, problem):
    with pytest.raises(og.InputError, match=problem):
        react([], **{"retries": 0} | arguments)
    assert scripted_model.requests == []


def test_a_mistyped_model_and_a_short_timeout_can_be_mended_in_the_same_folder(scripted_model, tmp_path):
    def run(model, **model_args):
        options = {"base_url": scripted_model.url, "task_id": "count/2", "out": tmp_path}
        return og.evaluate(Counter, "react", model=model, model_args=model_args, retry_faults=True, **options)

    scripted_model.replies = [fails(404, "No such model."), fails(500, "Busy."), SOLVES]
    with pytest.raises(og.InputError, match="No such model"):
        run("typo")
    assert run("m", retries=0, timeout=5)["faults"] == 1
    assert run("m", retries=3, timeout=50)["successes"] == 1
    with pytest.raises(og.InputError, match="holds a different run: its agent"):
        run("m", temperature=1)


def test_concurrent_episodes_keep_their_own_conversations(scripted_model):
    def reply(request):
        _, task, *rest = request["messages"]
        return says(calls=[SUBMIT if rest and f"Count to {rest[-1]['content']}." == task["content"] else ADD])

    scripted_model.replies = reply
    summary = og.evaluate(Counter, "react", model="m", base_url=scripted_model.url, repeats=2, concurrency=4)
    assert (summary["successes"], summary["mean_steps"]) == (8, 3.5)
