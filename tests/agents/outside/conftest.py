import textwrap

import pytest

import orchard_gym as og

# A harness's helpers, on the standard library, since a sandbox has no more.
PRELUDE = """
import json, os, sys, time, urllib.error, urllib.request

def post(url, body, **headers):
    headers.update({"Content-Type": "application/json", "Accept": "application/json, text/event-stream"})
    try:
        return json.load(urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)))
    except urllib.error.HTTPError as error:
        return {"status": error.code, "body": error.read().decode()}

def tool(name, /, **arguments):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    return post(os.environ["ORCHARD_MCP_URL"], request)["result"]

def chat(text):
    body = {"model": "any", "messages": [{"role": "user", "content": text}]}
    url, key = os.environ["OPENAI_BASE_URL"] + "/chat/completions", os.environ["OPENAI_API_KEY"]
    return post(url, body, Authorization="Bearer " + key)
"""


@pytest.fixture
def play(tmp_path):
    """One episode of a harness that is written here, in Python."""

    def play(env, code, where="host", task=None, model_args=None, **options):
        (folder := tmp_path / "harness").mkdir(exist_ok=True)
        (folder / "main.py").write_text(PRELUDE + textwrap.dedent(code))
        model_args = {"where": where, "files": str(folder)} | (model_args or {})
        agent = 'cmd:python3 "$ORCHARD_FILES/main.py"'
        with og.collect(
            env, agent, task and [task], concurrency=1, model_args=model_args, **options
        ) as traces:
            return next(iter(traces))

    return play
