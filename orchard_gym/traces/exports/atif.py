"""Trajectories in Harbor's Agent Trajectory Interchange Format: a file for each episode."""

import hashlib
import itertools
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from orchard_gym.core.messages import Message
from orchard_gym.traces.exports.conversations import (
    Conversation,
    SeesImages,
    arguments_of,
    calls_of,
    conversations_of,
    image_at,
    parts_of,
    prompts_of,
    text_in,
    thinking_of,
    url_in,
)
from orchard_gym.traces.exports.selection import Selection, origin_of
from orchard_gym.traces.exports.tokens import are_ids, are_logprobs
from orchard_gym.traces.exports.writing import json_line, write
from orchard_gym.traces.folder import IMAGES
from orchard_gym.traces.format import Trace

Json = dict[str, Any]

_SOURCES = {"system": "system", "developer": "system", "assistant": "agent"}
_USAGE = {"prompt_tokens": "prompt_tokens", "completion_tokens": "completion_tokens", "cost": "cost_usd"}


def write_trajectories(selection: Selection, folder: Path, sees_images: SeesImages) -> None:
    folder.mkdir()
    taken: set[str] = set()
    release = version("orchard-gym")

    def trajectory_of(trace: Trace) -> list[Json]:
        if not (conversations := conversations_of(trace, sees_images, all_roles=True)):
            return []
        stem = f"{re.sub(r'[^A-Za-z0-9_-]+', '-', trace.task_id)[:100].strip('-') or 'task'}.{trace.repeat}"
        names = itertools.chain([stem], (f"{stem}.{number}" for number in itertools.count(2)))
        name = next(each for each in names if each.lower() not in taken)
        taken.add(name.lower())
        return [_Episode(trace, name, folder, release).trajectory(conversations)]

    for trajectory in selection.convert(trajectory_of):
        write(folder / f"{trajectory['trajectory_id']}.json", [json_line(trajectory)])


class _Episode:
    def __init__(self, trace: Trace, name: str, folder: Path, release: str) -> None:
        self._trace, self._name, self._folder, self._release = trace, name, folder, release

    def trajectory(self, conversations: list[Conversation]) -> Json:
        """The first conversation, with the others as its sub-agents."""
        trace = self._trace
        root, steps_by_order = self._document(conversations[0], self._name)
        for number, other in enumerate(conversations[1:], 1):
            if not other.replies:
                continue
            document, own_steps = self._document(other, f"{self._name}/{other.role or f'branch-{number}'}")
            root.setdefault("subagent_trajectories", []).append(document)
            earlier = [step for order, step in steps_by_order.items() if order < min(own_steps)]
            reference = {"subagent_trajectory_ref": [{"trajectory_id": document["trajectory_id"]}]}
            _results_of((earlier or root["steps"][:1])[-1]).append(reference)
        # A reply that never reached the harness was paid for too.
        models = [each.model for each in trace.requests or ()] + [step.model or {} for step in trace.steps]
        root["final_metrics"] |= _totals(models)
        verdict = {"is_success": trace.is_success, "progress": trace.progress}
        about = {"env": trace.env["id"], "taskset": trace.taskset, "seed": trace.seed}
        return root | {"extra": _present(origin_of(trace) | verdict | about)}

    def _document(self, conversation: Conversation, id: str) -> tuple[Json, dict[int, Json]]:
        """A trajectory, and the agent's own steps by their order in the episode."""
        prompts = {place: (reply, ids) for place, reply, ids in prompts_of(self._trace, conversation)}
        steps: list[Json] = []
        steps_by_order = {}
        for place, message in enumerate(conversation.messages):
            asker = next((step for step in reversed(steps) if step["source"] == "agent"), None)
            if message.get("role") == "tool" and asker:
                call_id = message.get("tool_call_id")
                is_known = any(call["tool_call_id"] == call_id for call in asker.get("tool_calls", ()))
                result = {"source_call_id": call_id if is_known else None, "content": self._content(message)}
                _results_of(asker).append(_present(result))
                continue
            source = _SOURCES.get(str(message.get("role")), "user")
            step: Json = {"step_id": len(steps) + 1, "source": source, "message": self._content(message)}
            if source == "agent":
                calls = [_call(call) for call in calls_of(message)]
                step |= _present({"reasoning_content": thinking_of(message), "tool_calls": calls})
            if place in prompts:
                reply, ids = prompts[place]
                step |= _present({"model_name": reply.model.get("name")})
                step |= _present({"metrics": _metrics(reply.model, ids)})
                steps_by_order[reply.order] = step
            elif source == "agent":
                step["is_copied_context"] = True
            steps.append(step)
        document = {
            "schema_version": "ATIF-v1.8",
            "session_id": self._name,
            "trajectory_id": id,
            "agent": self._agent(conversation),
            "steps": steps,
            "final_metrics": {"total_steps": len(steps)}
            | _totals(reply.model for reply in conversation.replies.values()),
        }
        return document, steps_by_order

    def _agent(self, conversation: Conversation) -> Json:
        about = self._trace.agent.get("roles", {}).get(conversation.role, self._trace.agent)
        about = about if isinstance(about, dict) else {"name": about}
        agent = {
            "name": str(about.get("name") or "react"),
            "version": self._release,
            "model_name": about.get("model"),
            "tool_definitions": conversation.tools,
            "extra": _present({"role": conversation.role}),
        }
        return _present(agent)

    def _content(self, message: Message) -> str | list[Json]:
        parts = [self._part(part) for part in parts_of(message)]
        if len(parts) > 1 or any(part["type"] == "image" for part in parts):
            return parts
        return "".join(part["text"] for part in parts)

    def _part(self, part: Json) -> Json:
        if (text := text_in(part)) is not None:
            return {"type": "text", "text": text}
        if not (image := image_at(self._trace, url_in(part) or "")):
            return {"type": "text", "text": f"[A part of type {part.get('type')} is left out.]"}
        media_type, data = image
        path = f"{IMAGES}/{hashlib.sha256(data).hexdigest()}.{media_type.removeprefix('image/')}"
        if not (self._folder / path).exists():
            (self._folder / IMAGES).mkdir(exist_ok=True)
            write(self._folder / path, [data])
        return {"type": "image", "source": {"media_type": media_type, "path": path}}


def _present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def _results_of(step: Json) -> list[Json]:
    results: list[Json] = step.setdefault("observation", {"results": []})["results"]
    return results


def _call(call: Json) -> Json:
    entry = {"tool_call_id": call["id"], "function_name": call["name"], "arguments": arguments_of(call)}
    if entry["arguments"] is None:
        entry |= {"arguments": {}, "extra": {"raw_arguments": call["arguments"]}}
    return entry


def _metrics(model: Json, prompt: list[int] | None) -> Json:
    ids, logprobs = model.get("token_ids"), model.get("logprobs")
    tokens = {
        "prompt_token_ids": prompt if are_ids(prompt) else None,
        "completion_token_ids": ids if are_ids(ids) else None,
        "logprobs": logprobs if are_logprobs(logprobs) else None,
    }
    return _present({theirs: model.get(ours) for ours, theirs in _USAGE.items()} | tokens)


def _totals(models: Iterable[Json]) -> Json:
    totals: Json = {}
    for model, (ours, theirs) in itertools.product(models, _USAGE.items()):
        if model.get(ours) is not None:
            totals[f"total_{theirs}"] = totals.get(f"total_{theirs}", 0) + model[ours]
    return totals
