"""What the proxy adds to a request and to each event of a stream. docs/evaluation/proxy.md has the method.

python benchmarks/proxy.py
"""

import asyncio
import contextlib
import http.client
import itertools
import json
import multiprocessing
import socket
import time

from aiohttp import web
from timing import Results, medians

from orchard_gym.agents.outside.gateway import shared_gateway
from orchard_gym.agents.proxy.recording import Recording
from orchard_gym.agents.proxy.upstream import Upstream

ROUNDS, EVENTS, PAUSE = 300, 50, 0.005
OUTPUT = "def area(width, height):\n    return width * height\n\n" * 14
REPLIES = {
    "chat/completions": {"choices": [{"message": {"content": "Done."}, "finish_reason": "stop"}]},
    "responses": {"output": [{"role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}]},
    "messages": {"content": [{"type": "text", "text": "Done."}], "stop_reason": "end_turn"},
}
numbers = itertools.count()


async def answer(request):
    """At once, so that only the plumbing is timed. An event's text is the time at which it was sent."""
    if not (await request.json()).get("stream"):
        return web.json_response(REPLIES[request.match_info["path"]])
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for _ in range(EVENTS):
        await asyncio.sleep(PAUSE)
        event = {"choices": [{"delta": {"content": repr(time.monotonic())}}]}
        await response.write(f"data: {json.dumps(event)}\n\n".encode())
    await response.write(b"data: [DONE]\n\n")
    return response


def serve_model(listener):
    app = web.Application()
    app.router.add_post("/v1/{path:.*}", answer)
    web.run_app(app, sock=listener, print=None)


def serve_proxy(port, pipe):
    options = {"request": {"temperature": 1}, "input_price": 1, "output_price": 1, "timeout": 60}
    upstream = Upstream("model", f"http://127.0.0.1:{port}/v1", api_key_env="NO_KEY", **options)
    recording = Recording(upstream, max_requests=10**6, step=lambda: 0)
    with shared_gateway().admit(recording) as key:
        pipe.send((shared_gateway().port, key))
        while pipe.recv() == "time":
            pipe.send(time.process_time())
        shared_gateway().run(recording.close())
        pipe.send(sum(request.is_delivered for request in recording.requests))


def turn(path, number):
    """A tool call and its result."""
    name, arguments = f"call{number}", {"command": f"cat file{number}.py"}
    function = {"name": "bash", "arguments": json.dumps(arguments)}
    if path == "responses":
        return [
            {"type": "function_call", "call_id": name, **function},
            {"type": "function_call_output", "call_id": name, "output": OUTPUT},
        ]
    if path == "messages":
        return [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": name, "name": "bash", "input": arguments}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": name, "content": OUTPUT}]},
        ]
    return [
        {"role": "assistant", "tool_calls": [{"id": name, "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": name, "content": OUTPUT},
    ]


def history_of(path, size):
    history = []
    while len(json.dumps(history)) < size:
        history += turn(path, len(history))
    return history


class Client:
    def __init__(self, port, key):
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        self.headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
        self.sent = 0

    def body(self, path, history, **more):
        messages = [*history, {"role": "user", "content": f"Question {next(numbers)}"}]
        return json.dumps({"input" if path == "responses" else "messages": messages, **more}).encode()

    def post(self, path, body):
        self.sent += 1
        self.connection.request("POST", f"/v1/{path}", body, self.headers)
        return self.connection.getresponse()

    def requests(self, path, history):
        def trial(clock):
            body = self.body(path, history)
            with clock():
                self.post(path, body).read()

        return trial

    def events(self, clock):
        for line in self.post("chat/completions", self.body("chat/completions", [], stream=True)):
            now = time.monotonic()
            if line.startswith(b"data: {"):
                clock.add([now - float(json.loads(line[6:])["choices"][0]["delta"]["content"])])


def compare(results, what, rounds, proxied, direct):
    times = medians(rounds, proxied=proxied, direct=direct)
    results.plain(what, times["proxied"], ("direct", times["direct"]))
    results.under("  added", (times["proxied"] - times["direct"]) * 1000, 5, "ms")


def processor_time(pipe):
    pipe.send("time")
    return pipe.recv()


def main():
    listener = socket.create_server(("127.0.0.1", 0))
    port, (pipe, their_pipe) = listener.getsockname()[1], multiprocessing.Pipe()
    with contextlib.ExitStack() as stack:
        for target, arguments in [(serve_model, [listener]), (serve_proxy, [port, their_pipe])]:
            (process := multiprocessing.Process(target=target, args=arguments)).start()
            stack.callback(process.kill)
        proxied, direct, results = Client(*pipe.recv()), Client(port, "none"), Results()
        for path, size in [("chat/completions", 0), *((path, 100_000) for path in REPLIES)]:
            history = history_of(path, size)
            what = f"{path}, {size // 1000} kB in {len(history)} messages" if size else f"{path}, one message"
            started = processor_time(pipe)
            compare(results, what, ROUNDS, proxied.requests(path, history), direct.requests(path, history))
            results.plain("  the proxy's processor time", (processor_time(pipe) - started) / (ROUNDS + 1))
        compare(results, "A stream's event, from server to client", 10, proxied.events, direct.events)
        pipe.send("done")
        if (recorded := pipe.recv()) != proxied.sent:
            raise SystemExit(f"Only {recorded} of {proxied.sent} requests were recorded.")
    results.print()


if __name__ == "__main__":
    main()
