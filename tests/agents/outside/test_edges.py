"""Blame, secrets and leftovers, where a `cmd:` agent's episode goes wrong."""

import base64
import os
import pickle
import signal
import subprocess
import sys
import threading

import pytest

import orchard_gym as og
from orchard_gym.agents.outside.harness import Harness
from orchard_gym.traces.format import parse_trace
from tests.helpers import Counter, pids_running, unique_sleep, wait_until
from tests.infra.scripted_model import fails, says

SECRET = "upstream-secret-0123456789"


def test_a_first_call_that_the_server_cannot_parse_is_the_models_loss(play, scripted_model):
    scripted_model.replies = [fails(500, "Failed to parse tool call arguments as JSON")]
    trace = play(Counter, "chat('a')['choices']", base_url=scripted_model.url)
    assert (trace.fault, trace.is_success, trace.harness["exit_code"]) == (None, False, 1)


def test_a_harness_that_gives_up_on_a_silent_model_has_not_lost(play, scripted_model):
    done = threading.Event()

    def reply(request):
        if request["messages"][0]["content"] == "b":
            done.wait(60)
        return says("hello")

    scripted_model.replies = reply
    code = "import socket; chat('a'); socket.setdefaulttimeout(0.5); chat('b')"
    trace = play(Counter, code, model_args={"timeout": 4}, base_url=scripted_model.url)
    done.set()
    assert trace.fault == "model_failed"


def test_an_exit_code_that_is_no_whole_number_is_no_fault(play, scripted_model):
    scripted_model.replies = [says("go")]
    code = """
        chat('a')
        os.chdir(os.path.dirname(os.environ["ORCHARD_PROMPT_FILE"])); sys.path.insert(0, ".")
        import relay
        for number in range(20):
            open(f"up.{number}", "wb").write(relay.pack([(relay.EXIT, 0, b'[1e999, "", ""]')]))
        time.sleep(100)"""
    trace = play(Counter, code, "sandbox", None, {"time_limit": 20}, base_url=scripted_model.url)
    assert (trace.fault, trace.is_success) == (None, False)


@pytest.mark.parametrize(
    "content",
    [
        r"'\ud83d'",
        "[{'type': 'x', 'x': float('nan')}]",
        "[{'type': 'x', 'x': json.loads('[' * 300 + ']' * 300)}]",
    ],
)
def test_whatever_it_sends_the_trace_can_be_stored(play, scripted_model, content):
    scripted_model.replies = [says("a"), says("\ud83d")]
    trace = play(Counter, f"chat({content}); chat('b')", base_url=scripted_model.url)
    assert parse_trace(trace.to_line(), "it").fault is None


def test_no_variable_on_the_host_holds_a_secret_of_the_run(play, scripted_model, monkeypatch):
    url = scripted_model.url.replace("//", "//me:url-password@")
    for name, value in {"MY_KEY": "pw-123", "MY_URL": url, "ORCHARD_API_KEY": "of-the-service"}.items():
        monkeypatch.setenv(name, value)
    scripted_model.replies = lambda request: fails(400, scripted_model.requests[-1]["authorization"])
    code = (
        "print(chat('a'), [name for name in ('MY_KEY', 'MY_URL', 'ORCHARD_API_KEY') if name in os.environ])"
    )
    output = play(Counter, code, model_args={"api_key_env": "MY_KEY"}, base_url=url).harness["output"]
    assert output.endswith("[]") and "Basic [key]" in output
    assert base64.b64encode(b"me:url-password").decode() not in output


def test_files_that_hold_the_key_are_refused_and_a_pickle_lacks_it(monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    model_args = {"where": "sandbox", "files": str(tmp_path)}
    data = pickle.dumps(Harness("true", "m", "http://127.0.0.1:1/v1", model_args))
    assert SECRET.encode() not in data and pickle.loads(data).upstream.key == SECRET
    (tmp_path / ".env").write_text(f"OPENAI_API_KEY={SECRET}")
    with pytest.raises(og.InputError, match="holds the model's key"):
        Harness("true", "m", "http://127.0.0.1:1/v1", model_args)


def test_a_harness_on_the_host_ends_with_the_run():
    word = unique_sleep()
    command = [sys.executable, "-m", "orchard_gym", "eval", "tests.helpers:Counter", "--limit", "1"]
    with subprocess.Popen([*command, "--agent", f"cmd:sleep {word}"], stderr=subprocess.DEVNULL) as run:
        try:
            wait_until(lambda: pids_running(word))
        finally:
            run.send_signal(signal.SIGTERM)
    try:
        wait_until(lambda: not pids_running(word), 10)
    finally:
        for pid in pids_running(word):
            os.kill(pid, signal.SIGKILL)
