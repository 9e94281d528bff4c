"""`orchard-gym mcp`, with the official client."""

import asyncio
import base64
import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys

import gymnasium as gym
import openai
import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

import orchard_gym as og
from orchard_gym.rollouts.episodes import episode_seed
from tests.agents.outside.test_harness import solution_of
from tests.helpers import Counter, cli
from tests.infra.scripted_model import fails, says

pytestmark = pytest.mark.slow

COMMAND = [sys.executable, "-m", "orchard_gym", "mcp"]


class Chatty(Counter):
    def setup(self, task):
        print("This must not reach the wire.", flush=True)
        super().setup(task)


def talk(transport, conversation):
    async def run():
        async with transport as streams, ClientSession(*streams[:2]) as session:
            return await conversation(session, await session.initialize())

    return asyncio.run(run())


def over_stdio(*arguments):
    arguments = [*COMMAND[1:], *map(str, arguments)]
    return stdio_client(
        StdioServerParameters(command=COMMAND[0], args=arguments, env=dict(os.environ)), sys.__stderr__
    )


@contextlib.contextmanager
def over_http(*arguments):
    command = [*COMMAND, "--http", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, dict(word.split("=", 1) for word in shlex.split(process.stdout.readline())[1:])
        finally:
            process.kill()


def test_a_claw_episode_with_its_notifications(tmp_path):
    with gym.make("Orchard/Claw-v0", split="test") as env:
        for task in og.get_tasks(env):
            calls = solution_of("Orchard/Claw-v0", task.id, seed := episode_seed(0, task.id, 0))
            if any("wait_for_notification" in call["name"] for call in calls):
                break
        obs, _ = env.reset(seed=seed, options={"task_id": task.id})
        rules, tools = og.get_system_prompt(env), [tool["function"] for tool in og.get_tools(env)]

    async def conversation(session, greeting):
        assert rules in greeting.instructions and obs["text"] in greeting.instructions
        assert (await session.get_prompt("task")).messages[0].content.text == obs["text"]
        listed = (await session.list_tools()).tools
        assert [(tool.name, tool.input_schema) for tool in listed] == [
            (t["name"], t["parameters"]) for t in tools
        ]
        results = [await session.call_tool(call["name"], call["arguments"]) for call in calls]
        assert (await session.call_tool(calls[0]["name"], {})).is_error
        return results

    results = talk(over_stdio("claw", "--task-id", task.id, "--out", tmp_path), conversation)
    [trace] = og.read_traces(tmp_path)
    assert (trace.reward, trace.agent, len(trace.steps)) == (1, {"name": "mcp"}, len(calls))
    told = [block.text for result in results for block in result.content]
    news = [each for step in trace.steps for each in step.messages if each["role"] != "tool"]
    assert news and all(any(text.endswith(each["content"]) for text in told) for each in news)
    assert [bool(result.meta and result.meta.get("orchard-gym/over")) for result in results][-2:] == [
        False,
        True,
    ]
    assert told[-1] == "The episode is over."
    assert cli("replay", tmp_path).returncode == 0


def test_a_browser_episode_with_its_screenshots(tmp_path):
    with gym.make("Orchard/GUI-v0") as env:
        task_id = og.get_tasks(env)[0].id
    calls = solution_of("Orchard/GUI-v0", task_id, episode_seed(0, task_id, 0))

    async def conversation(session, greeting):
        first = (await session.get_prompt("task")).messages[1].content.data
        assert (await session.read_resource("orchard://screenshot")).contents[0].blob == first
        return [
            first,
            *[(await session.call_tool(c["name"], c["arguments"])).content[-1].data for c in calls],
        ]

    with over_http("gui", "--task-id", task_id, "--out", tmp_path) as (process, variables):
        screens = talk(streamable_http_client(variables["ORCHARD_MCP_URL"]), conversation)
        assert process.wait(60) == 0 and "reward 1" in process.stderr.read()
    [trace] = og.read_traces(tmp_path)
    assert list(map(base64.b64decode, screens)) == [
        trace.png(seen.image) for seen in (trace.start, *trace.steps)
    ]


def test_a_client_that_leaves_is_scored_and_episodes_share_a_folder(tmp_path):
    for amount in (1, 5):

        async def conversation(session, greeting, amount=amount):
            assert "There is no tool" in (await session.call_tool("absent", {})).content[0].text
            assert (await session.call_tool("add", {"amount": amount})).content[0].text == str(amount)

        talk(over_stdio(f"{__name__}:Chatty", "--task-id", "count/1", "--out", tmp_path), conversation)
    assert [(trace.repeat, trace.reward) for trace in og.read_traces(tmp_path)] == [(0, 1), (1, 0)]
    assert json.loads((tmp_path / "summary.json").read_text())["success_rate"] == 0.5


def test_servers_that_play_one_task_at_once_get_a_repeat_each_and_outlive_their_terminal(tmp_path):
    arguments = ["tests.helpers:Counter", "--task-id", "count/1", "--out", tmp_path]
    with over_http(*arguments) as (first, _), over_http(*arguments) as (second, _):
        first.send_signal(signal.SIGTERM)
        second.send_signal(signal.SIGHUP)
        assert (first.wait(60), second.wait(60)) == (0, 0)
    assert [trace.repeat for trace in og.read_traces(tmp_path)] == [0, 1]


def test_over_http_it_has_the_proxy_and_wants_its_key(scripted_model, tmp_path):
    scripted_model.replies = [says("hello")]
    options = ["--task-id", "count/1", "--out", tmp_path, "--model", "m", "--base-url", scripted_model.url]
    with over_http("tests.helpers:Counter", *options) as (process, variables):
        client = openai.OpenAI(base_url=variables["OPENAI_BASE_URL"], api_key=variables["OPENAI_API_KEY"])
        client.chat.completions.create(model="any", messages=[{"role": "user", "content": "hi"}])
        with pytest.raises(openai.AuthenticationError):
            client.with_options(api_key="other").models.list()
        wrong = subprocess.run(["curl", "-sd{}", variables["ORCHARD_MCP_URL"] + "0"], capture_output=True)
        assert b"no running episode" in wrong.stdout
        listing = [
            "--json",
            '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}',
            variables["ORCHARD_MCP_URL"],
        ]
        for origin, said in (("http://localhost:6274", b"submit"), ("http://localhost.test", b"may not")):
            assert said in subprocess.check_output(["curl", "-sH", f"Origin: {origin}", *listing])
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    [trace] = og.read_traces(tmp_path)
    assert ([node.message["content"] for node in trace.nodes], trace.is_success) == (["hi", "hello"], False)


def test_a_key_that_is_refused_midway_keeps_the_trace(scripted_model, tmp_path):
    scripted_model.replies = [says("hello"), fails(401, "Revoked")]
    options = ["--task-id", "count/1", "--out", tmp_path, "--base-url", scripted_model.url]
    with over_http("tests.helpers:Counter", *options) as (process, variables):
        client = openai.OpenAI(base_url=variables["OPENAI_BASE_URL"], api_key=variables["OPENAI_API_KEY"])
        client.chat.completions.create(model="m", messages=[{"role": "user", "content": "hi"}])
        with pytest.raises(openai.AuthenticationError):
            client.chat.completions.create(model="m", messages=[{"role": "user", "content": "ho"}])
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 1
    [trace] = og.read_traces(tmp_path)
    assert (trace.fault, "Revoked" in trace.reason, len(trace.requests)) == ("model_failed", True, 1)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["--task-id", "absent/1"], "absent/1"), (["--task-id", "count/1", "--model", "m"], "need --http")],
)
def test_mistakes_are_named(arguments, words):
    result = cli("mcp", "tests.helpers:Counter", *arguments, stdin=subprocess.DEVNULL)
    assert (result.returncode, result.stdout, words in result.stderr) == (2, "", True)
