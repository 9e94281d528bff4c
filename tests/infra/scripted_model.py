"""An OpenAI-compatible server that gives scripted replies, to force errors and exact turns."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANGS_UP = None, None


def says(content=None, calls=(), **extra):
    message = {"role": "assistant", "content": content}
    if calls:
        message["tool_calls"] = [
            {
                "id": f"id-{name}-{number}",
                "type": "function",
                "function": {"name": name, "arguments": arguments},
            }
            for number, (name, arguments) in enumerate(calls)
        ]
    choice = {"index": 0, "message": message, "finish_reason": "stop", **extra}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}


def fails(status, message):
    return status, {"error": {"message": message}}


def history_problem(messages):
    """What OpenAI's API refuses, such as a call with no answer."""
    waiting = []
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return "a tool message must answer a tool call"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            break
        for call in message.get("tool_calls") or ():
            waiting.append(call["id"])
            if not re.fullmatch(r"[\w-]{1,64}", call["function"]["name"], re.ASCII):
                return "a function's name must be a plain word"
            try:
                json.dumps(json.loads(call["function"]["arguments"]), allow_nan=False)
            except ValueError:
                return "arguments must be JSON"
    return waiting and "a tool call has no answer"


class ScriptedModel(ThreadingHTTPServer):
    """`replies` is a list of (status, body), or a function from the request to one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies = []
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"authorization": self.headers["Authorization"]})
        replies = self.server.replies
        messages = request["messages"] if "token_ids" not in request else []  # vLLM's route for trainers
        if problem := history_problem(messages):
            status, body = fails(400, problem)
        elif any(len(message.get("tool_calls") or ()) > 128 for message in messages):
            status, body = fails(400, "a message may hold 128 tool calls")
        else:
            status, body = replies(request) if callable(replies) else replies.pop(0)
        if status is None:
            return
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass
