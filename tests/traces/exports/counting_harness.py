"""A harness that counts to 2: it asks a sub-agent between two turns, and then rewrites its history."""

import json
import os
import urllib.request

import openai

client = openai.OpenAI()


def mcp(method, **params):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    request = urllib.request.Request(os.environ["ORCHARD_MCP_URL"], body, headers)
    with urllib.request.urlopen(request) as response:
        return json.load(response)["result"]


def turn(messages, **options):
    completion = client.chat.completions.create(
        model=os.environ["ORCHARD_MODEL"], messages=messages, **options
    )
    messages.append(reply := completion.choices[0].message)
    for call in reply.tool_calls or ():
        result = mcp("tools/call", name=call.function.name, arguments=json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result["content"][0]["text"]})


tools = [
    {"type": "function", "function": {"name": tool["name"], "parameters": tool["inputSchema"]}}
    for tool in mcp("tools/list")["tools"]
]
chat = [{"role": "user", "content": os.environ["ORCHARD_PROMPT"]}]
turn(chat, tools=tools)
turn([{"role": "user", "content": "Any advice?"}])
turn(chat, tools=tools)
turn([*chat[:2], chat[2] | {"content": "The total is now 2."}], tools=tools)
