"""The conversations in an outside harness's trace."""

from dataclasses import dataclass
from typing import Any

from orchard_gym.core.errors import InputError
from orchard_gym.core.messages import Message
from orchard_gym.traces.format import ModelRequest, Trace

__all__ = ["Branch", "branches_of", "prompt_token_ids"]


@dataclass(frozen=True)
class Branch:
    """One conversation exactly as the model saw it. It ends with a reply.

    Attributes:
        replies: By their place in `messages`, the replies to train on. Any other assistant message was
            written by the harness, was sampled after another history, or counts in an earlier branch.
    """

    tools: list[dict[str, Any]]
    messages: list[Message]
    replies: dict[int, ModelRequest]


def branches_of(trace: Trace) -> list[Branch]:
    """Each reply that reached the harness is in the `replies` of exactly one.

    The same reply to the same history counts once, however often it was sampled.
    """
    nodes, sampled = trace.nodes or [], dict[int, ModelRequest]()
    for request in trace.requests or ():
        if request.is_delivered:
            sampled.setdefault(request.node, request)
    paths = {node: _path_to(trace, node) for node in sampled}
    inner = {node for path in paths.values() for node in path[:-1]}
    branches = []
    for path in [path for leaf, path in paths.items() if leaf not in inner]:
        replies = {place: sampled.pop(node) for place, node in enumerate(path) if node in sampled}
        branches.append(Branch(nodes[path[0]].tools or [], [nodes[node].message for node in path], replies))
    return branches


def prompt_token_ids(trace: Trace, request: ModelRequest) -> list[int] | None:
    """The whole prompt of a request, if the server gave it."""
    requests, pieces = trace.requests or [], list[list[int]]()
    before = len(requests)
    while request.extends is not None:
        if not 0 <= request.extends < before:
            raise InputError(f"In the trace of {trace.task_id}, a request extends no earlier one.")
        before, earlier = request.extends, requests[request.extends]
        if "added_token_ids" not in request.model or "token_ids" not in earlier.model:
            raise InputError(f"In the trace of {trace.task_id}, a request extends one without its tokens.")
        pieces += [request.model["added_token_ids"], earlier.model["token_ids"]]
        request = earlier
    if (first := request.model.get("prompt_token_ids")) is None:
        return None
    return [*first, *(token for piece in reversed(pieces) for token in piece)]


def _path_to(trace: Trace, last: int) -> list[int]:
    nodes, path = trace.nodes or [], list[int]()
    node: int | None = last
    while node is not None:
        if not 0 <= node < (path[-1] if path else len(nodes)):
            raise InputError(f"In the trace of {trace.task_id}, a message follows no earlier one.")
        path.append(node)
        node = nodes[node].parent
    return path[::-1]
