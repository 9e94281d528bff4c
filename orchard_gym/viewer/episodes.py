"""A trace as its page shows it: a frame for the start, and one for each step."""

import re
from collections.abc import Callable
from typing import Any

from orchard_gym.core.calls import Call
from orchard_gym.core.parsing import parse_action
from orchard_gym.rollouts.episodes import has_ended
from orchard_gym.traces.chat import assistant_message
from orchard_gym.traces.format import Seen, Step, Trace, as_stored
from orchard_gym.viewer import pointing
from orchard_gym.viewer.trust import CLAW, GUI, SWE, domain_of

_THINKING = re.compile(
    r"\s*(?:<(?:think|thinking|reasoning)>)?(.*?)</(?:think|thinking|reasoning)>", re.DOTALL
)
_SHOWN_APART = ("noise", "elements", "patch", "reason", "is_success", "progress", "fault")
_DOMAINS = {SWE: "swe", GUI: "gui", CLAW: "claw"}


def outcome_of(trace: Trace) -> str:
    if not has_ended(trace):
        return "open"
    return "fault" if trace.fault else "success" if trace.is_success else "failure"


def present(trace: Trace, png: Callable[[str], bytes]) -> dict[str, Any]:
    seen: list[Seen] = [trace.start, *trace.steps] if trace.start else []
    reader = pointing.Reader(trace.env, png)
    frames = [_observation(each) for each in seen]
    names = _tool_names(trace)
    for frame, before, step in zip(frames[1:], seen, trace.steps, strict=False):
        said, calls = read_action(step, names)
        calls = reader.calls_in(step.action, before) or calls
        frame |= said | _figures(step) | _with_results(calls, step.messages, is_team=bool(trace.roles))
        frame["marks"] = reader.marks(calls, before)
    plain = {name: value for name, value in trace if name not in ("start", "steps")}
    return as_stored(plain) | {  # type: ignore[no-any-return]
        "domain": _DOMAINS.get(domain_of(trace.env)),
        "outcome": outcome_of(trace),
        "frames": frames,
        "patch": seen[-1].info.get("patch") if seen else None,
        "units": reader.units(seen[-1]) if seen else None,
    }


def read_action(step: Step, names: set[str]) -> tuple[dict[str, Any], list[Call]]:
    """Its thinking and its words, and its calls."""
    if step.action is None:
        return {"action": None, "thinking": "", "words": ""}, []
    parsed, native = parse_action(step.action, names), assistant_message(step.action) or {}
    content = native.get("content") if native else step.action
    match = _THINKING.match(content) if isinstance(content, str) else None
    thinking = native.get("reasoning_content") or native.get("reasoning") or (match[1] if match else "")
    words, calls = parsed.text, parsed.calls
    if native and calls and isinstance(content, str) and native.get("tool_calls"):
        words = content[match.end() :] if match else content
    elif not calls and [each.get("name") for each in step.messages if each.get("role") == "tool"] == ["bash"]:
        fenced = parsed.shell_blocks[0] if parsed.shell_blocks else None
        calls, words = [Call("bash", {"command": fenced or words})], words if fenced else ""
    return {"action": step.action, "thinking": str(thinking).strip(), "words": words.strip()}, calls


def _tool_names(trace: Trace) -> set[str]:
    """As the results give them, which is all that reading the actions needs."""
    return {str(each.get("name")) for step in trace.steps for each in step.messages if "name" in each}


def _observation(seen: Seen) -> dict[str, Any]:
    noise = seen.info.get("noise")
    return {
        "messages": [_message(message) for message in seen.messages],
        "image": seen.image,
        "noise": [entry for entry in noise if isinstance(entry, dict)] if isinstance(noise, list) else [],
        "info": {name: value for name, value in seen.info.items() if name not in _SHOWN_APART},
        "calls": [],
        "marks": [],
    }


def _message(message: dict[str, Any]) -> dict[str, Any]:
    texts = {name: str(message.get(name) or "") for name in ("role", "name", "content")}
    return texts | {"is_error": bool(message.get("is_error"))}


def _figures(step: Step) -> dict[str, Any]:
    used = {key: (step.model or {}).get(key) for key in ("prompt_tokens", "completion_tokens", "cost")}
    own = {name: getattr(step, name) for name in ("role", "reward", "agent_seconds", "env_seconds")}
    return used | own | {"has_ended": step.terminated or step.truncated}


def _with_results(calls: list[Call], messages: list[dict[str, Any]], *, is_team: bool) -> dict[str, Any]:
    """Each call with its result, and the other messages. In a team, those may be for the next role."""
    shown = [_message(message) for message in messages]
    results = [message for message in shown if message["role"] == "tool"]
    is_paired = len(results) == len(calls) and not (
        is_team and [each["name"] for each in results] != [call.name for call in calls]
    )
    return {
        "calls": [
            {"name": call.name, "arguments": as_stored(call.arguments), "problem": call.problem}
            | {"result": results[place] if is_paired else None}
            for place, call in enumerate(calls)
        ],
        "messages": [message for message in shown if not (is_paired and message["role"] == "tool")],
    }
