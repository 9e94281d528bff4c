"""All that the proposer learns of an episode. Fields are picked one by one, so a new one stays hidden."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from orchard_gym.core import png
from orchard_gym.core.messages import clip
from orchard_gym.core.parsing import parse_action
from orchard_gym.traces.format import Seen, Trace


def transcript(trace: Trace, room: int) -> str:
    """What the env showed and ran, what the harness and the model told each other, and what it printed."""
    entries = list(_entries(trace))
    each = max(room // max(len(entries), 1), 200)
    # The task, and how the harness ended, matter more than any one step.
    task = "\n".join(_shown(trace.start))
    ending = ""
    if trace.harness:
        printed = clip(str(trace.harness.get("output", "")), room // 4)
        ending = f"[harness exit code] {trace.harness.get('exit_code')}\n[harness output] {printed}"
    steps = clip("\n".join(clip(entry, each) for entry in entries), room)
    return "\n".join(filter(None, [clip(task, room // 2), steps, ending]))


def _shown(seen: Seen | None) -> Iterator[str]:
    for message in seen.messages if seen else ():
        yield f"[env {message['role']}{' error' * bool(message.get('is_error'))}] {message['content']}"
    if seen and seen.image:
        yield "[env screenshot]"


def _entries(trace: Trace) -> Iterator[str]:
    nodes, requests = trace.nodes or [], list(trace.requests or ())
    told = {message["content"] for seen in (trace.start, *trace.steps) if seen for message in seen.messages}
    told.add(trace.system_prompt)
    visited: set[int] = set()
    for number, step in enumerate([*trace.steps, None]):
        while requests and (step is None or requests[0].step <= number):
            reply = requests.pop(0).node
            path, node = [], nodes[reply].parent
            while node is not None and node not in visited:
                visited.add(node)
                path.append(nodes[node].message)
                node = nodes[node].parent
            visited.add(reply)
            for message in reversed(path):
                if message.get("role") != "assistant" and (text := _text_of(message)) not in told:
                    told.add(text)
                    yield f"[harness to model, {message.get('role')}] {text}"
            yield f"[model] {_text_of(nodes[reply].message)}"
        if step and step.action is not None:
            yield f"[harness to env] {step.action}"
            yield from _shown(step)


def _text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    if isinstance(content, list):
        parts = [part for part in content if isinstance(part, dict)]
        content = "\n".join(str(part.get("text", "(an image)")) for part in parts)
    calls = message.get("tool_calls")  # a candidate may have written any JSON here
    if isinstance(calls, list):
        calls = [call.get("function", call) if isinstance(call, dict) else call for call in calls]
    return f"{content} {json.dumps(calls)}" if calls else str(content)


def env_of(traces: Sequence[Trace], room: int) -> str:
    """The env's rules and tools. Those that were called come with their schemas."""
    tools = {tool["function"]["name"]: tool["function"] for trace in traces for tool in trace.tools}
    actions = [step.action for trace in traces for step in trace.steps if step.action]
    called = {call.name for action in actions for call in parse_action(action, tools).calls}
    whole = [json.dumps(tool) for tool in tools.values()]
    if sum(map(len, whole)) > room:
        whole = [json.dumps(tool) for name, tool in tools.items() if name in called]
        whole.append("Others: " + ", ".join(name for name in tools if name not in called))
    rules = next((trace.system_prompt for trace in traces if trace.system_prompt), "")
    return f"Rules:\n{clip(rules, room // 2)}\n\nTools:\n" + clip("\n".join(whole), room)


def last_screenshots(traces: Sequence[Trace]) -> list[str]:
    """As data URLs: one for each episode that has any."""
    urls = []
    for trace in traces:
        if names := [seen.image for seen in (trace.start, *trace.steps) if seen and seen.image]:
            urls.append(png.to_url(trace.png(names[-1])))
    return urls
