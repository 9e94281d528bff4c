"""Runs to export."""

import contextlib
import subprocess
import sys
from unittest import mock

import numpy as np

import orchard_gym as og
from orchard_gym.cli import app
from orchard_gym.core.messages import encode_png
from orchard_gym.traces.folder import image_name
from orchard_gym.traces.format import ModelRequest, Node
from tests.helpers import Counter, add, read_rows
from tests.training.plays import SUBMIT, play

PNG = encode_png(np.full((8, 8, 3), 7, np.uint8))
PICTURE = {"type": "image_url", "image_url": {"url": image_name(PNG)}}
SEARCH = {"type": "function", "function": {"name": "search", "parameters": {"type": "object"}}}


def save(folder, *traces):
    (folder / "images").mkdir(parents=True, exist_ok=True)
    (folder / image_name(PNG)).write_bytes(PNG)
    for trace in traces:
        for seen in filter(None, [trace.start, *trace.steps]):
            if seen.image:
                (folder / seen.image).write_bytes(trace.png(seen.image))
    (folder / "episodes.jsonl").write_bytes(b"".join(trace.to_line() for trace in traces))
    return folder


def export(run, format, out, *flags):
    """The command in this process, and its report."""
    arguments = ["export", str(run), "--format", format, "--out", str(out), "--json", *map(str, flags)]
    with mock.patch("orchard_gym.cli.export.output") as output:
        app(arguments, standalone_mode=False)
    return output.print_json.call_args.args[0]


def exported(folder, format, traces, *flags):
    report = export(save(folder / "run", *traces), format, folder / "out.jsonl", *flags)
    return read_rows(folder / "out.jsonl"), report


def won(**fields):
    return play(Counter(), [add(2), SUBMIT]).model_copy(update=fields)


def lost(**fields):
    return play(Counter(), [add(1), SUBMIT]).model_copy(update=fields)


def faulted(**fields):
    return play(Counter(), [add(2), og.call("fail", how="fault")]).model_copy(update=fields)


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def asks(id, arguments, content=None):
    call = {"id": id, "type": "function", "function": {"name": "search", "arguments": arguments}}
    return said("assistant", content, tool_calls=[call])


def harness(*chats, **fields):
    """Each chat is a request's messages, the reply last, and then what the server reported."""
    nodes, requests = [], []
    for *messages, model in chats:
        parent = None
        for message in messages:
            node = Node(parent=parent, message=message, tools=[SEARCH] if parent is None else None)
            nodes += [] if node in nodes else [node]
            parent = nodes.index(node)
        requests.append(ModelRequest(node=parent, api="chat", step=0, seconds=0, model=model))
    return won(nodes=nodes, requests=requests, agent={"name": "cmd:my agent", "model": "m"}, **fields)


def branching(picture=()):
    """A harness with an example of its own, a sub-agent, and a history that it rewrites."""
    opening = [said("developer", "Be brief."), said("user", "An example."), said("assistant", "SHOWN")]
    first = [*opening, said("user", "The task."), asks("a", '{"words": "FIRST"}')]
    found = said("tool", [{"type": "text", "text": "RESULT"}, *picture], tool_call_id="a")
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "cost": 0.5, "name": "m"}
    return harness(
        [*first, usage],
        [said("system", "You help."), said("user", "Look."), said("assistant", "HELPER"), usage],
        [*first, found, said("assistant", "SECOND"), usage],
        [*first, said("tool", "(cut)", tool_call_id="a"), said("assistant", "REWRITTEN"), usage],
    )


@contextlib.contextmanager
def installed(requirement, folder):
    """A package without its dependencies, whose pins would conflict with ours."""
    options = ["-q", "--no-deps", "--no-compile", "--ignore-requires-python", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, "-t", folder, requirement], check=True)
    name = requirement.partition("==")[0]
    with mock.patch.object(sys, "path", [str(folder), *sys.path]):
        yield folder / name
    for module in [each for each in sys.modules if each.partition(".")[0] == name]:
        del sys.modules[module]
