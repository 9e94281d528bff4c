import base64
import contextlib
import http.client
import io
import json
import time

import anthropic
import openai
from PIL import Image

from orchard_gym.agents.outside.gateway import shared_gateway
from orchard_gym.agents.proxy.recording import Recording
from orchard_gym.agents.proxy.upstream import Upstream
from orchard_gym.traces.branches import branches_of
from orchard_gym.traces.format import Trace, parse_trace

KEY = "sk-upstream/0123456789"
HELLO = [{"role": "user", "content": "Hello"}]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOL = {"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}


def png():
    Image.new("RGB", (2, 2), "red").save(file := io.BytesIO(), "PNG")
    return file.getvalue(), base64.b64encode(file.getvalue()).decode()


def call(arguments, id="c1"):
    return {"id": id, "type": "function", "function": {"name": "weather", "arguments": arguments}}


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def upstream(base_url, model=None, **options):
    defaults = {"timeout": 120, "request": {}, "input_price": None, "output_price": None}
    return Upstream(model, base_url, api_key_env="UPSTREAM_KEY", **defaults | options)


@contextlib.contextmanager
def proxied(base_url, max_requests=1000, **options):
    proxy = Proxy(upstream(base_url, **options), max_requests)
    with contextlib.ExitStack() as proxy.stack, shared_gateway().admit(proxy.app) as proxy.key:
        yield proxy
        proxy.close()


class Proxy:
    def __init__(self, upstream, max_requests):
        self.steps = self.serving = 0
        self.recording = Recording(upstream, max_requests=max_requests, step=lambda: self.steps)

    async def app(self, *arguments):
        self.serving += 1
        try:
            await self.recording(*arguments)
        finally:
            self.serving -= 1

    def openai(self, max_retries=0):
        url = f"{shared_gateway().url}/v1"
        return self.stack.enter_context(
            openai.OpenAI(base_url=url, api_key=self.key, max_retries=max_retries)
        )

    def anthropic(self, max_retries=0):
        client = anthropic.Anthropic(base_url=shared_gateway().url, api_key=self.key, max_retries=max_retries)
        return self.stack.enter_context(client)

    def start(self, body=None, headers=None, path="/v1/chat/completions", method="POST", **fields):
        """A request with no client library between, whose connection the test may drop."""
        connection = http.client.HTTPConnection("127.0.0.1", shared_gateway().port, timeout=30)
        self.stack.callback(connection.close)
        data = json.dumps({"model": "m", "messages": HELLO, **fields}) if body is None else body
        connection.request(method, path, data, {"Authorization": f"Bearer {self.key}", **(headers or {})})
        return connection

    def post(self, *arguments, **options):
        return self.start(*arguments, **options).getresponse()

    def ask(self, **options):
        return json.load(self.post(**options))["choices"][0]["message"]["content"]

    def leave(self, connection):
        serving = self.serving
        connection.close()
        until(lambda: self.serving < serving)

    def close(self):
        shared_gateway().run(self.recording.close())

    def trace(self):
        """As it is read back from a file."""
        self.close()
        return parse_trace(trace_of(self.recording.nodes, self.recording.requests).to_line(), "the test")

    def branches(self):
        return branches_of(self.trace())


def trace_of(nodes, requests):
    task = {"taskset": "t", "task_id": "t/1", "task_digest": "", "tags": []}
    return Trace(env={}, agent={}, seed=0, repeat=0, nodes=nodes, requests=requests, **task)
