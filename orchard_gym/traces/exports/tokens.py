"""Token-level samples, with the fields of prime-rl's `TrainingSample`."""

import json
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from orchard_gym.core.storage import digest_of
from orchard_gym.traces.exports.conversations import (
    Conversation,
    Reply,
    SeesImages,
    conversations_of,
    model_args_of,
    parts_of,
    prompts_of,
    text_in,
)
from orchard_gym.traces.exports.selection import LeftOut, Selection, origin_of
from orchard_gym.traces.format import Trace


@dataclass
class _Sequence:
    token_ids: list[int] = field(default_factory=list)
    mask: list[bool] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    temperatures: list[float] = field(default_factory=list)

    def is_continued_by(self, prompt: list[int]) -> bool:
        return prompt[: len(self.token_ids)] == self.token_ids

    def add(self, prompt: list[int], model: dict[str, Any], temperature: float) -> None:
        given, sampled = prompt[len(self.token_ids) :], model["token_ids"]
        self.token_ids += given + sampled
        self.mask += [False] * len(given) + [True] * len(sampled)
        self.logprobs += [0.0] * len(given) + [float(each) for each in model["logprobs"]]
        self.temperatures += [temperature] * (len(given) + len(sampled))


def token_samples(
    selection: Selection, sees_images: SeesImages, *, temperature: float | None
) -> Iterator[dict[str, Any]]:
    """An advantage is the reward less the mean of the task's repeats, as in prime-rl's GRPO."""
    rewards = defaultdict[str, list[float]](list)
    for trace in selection.traces():
        if not trace.fault:
            rewards[_group_of(trace)].append(trace.reward)
    means = {group: statistics.mean(values) for group, values in rewards.items()}

    def samples_of(trace: Trace) -> list[dict[str, Any]]:
        advantage = trace.reward - means.get(_group_of(trace), trace.reward)
        samples, refused = [], Counter[str]()
        for conversation in conversations_of(trace, sees_images):
            for sequence in _sequences(trace, conversation, selection, temperature, refused):
                advantages = [advantage if is_sampled else 0.0 for is_sampled in sequence.mask]
                about = origin_of(trace) | {"role": conversation.role or "", "env_name": trace.env["id"]}
                samples.append(about | vars(sequence) | {"advantages": advantages})
        if refused and not samples:
            raise LeftOut(refused.most_common(1)[0][0])
        selection.replies_left_out.update(refused)
        return samples

    has_signal = False
    for sample in selection.convert(samples_of):
        has_signal |= any(sample["advantages"])
        yield sample
    if not has_signal:
        selection.note("Every advantage is 0: no task has repeats with different rewards.")


def _group_of(trace: Trace) -> str:
    """The env's wrappers count, so noisy episodes are never measured against clean ones."""
    return digest_of(json.dumps([trace.env, trace.agent, trace.task_id, trace.task_digest], sort_keys=True))


def _sequences(
    trace: Trace,
    conversation: Conversation,
    selection: Selection,
    temperature: float | None,
    refused: Counter[str],
) -> list[_Sequence]:
    is_text = [all(text_in(part) is not None for part in parts_of(each)) for each in conversation.messages]
    sequences: list[_Sequence] = []
    for place, reply, prompt in prompts_of(trace, conversation):
        # An image's tokens mean nothing without the pixel values that the server made of it.
        if cause := problem_with(prompt, reply.model) or (None if all(is_text[:place]) else "images"):
            refused[cause] += 1
            continue
        assert prompt is not None
        if not sequences or not sequences[-1].is_continued_by(prompt):
            sequences.append(_Sequence())
        sequences[-1].add(prompt, reply.model, temperature or _temperature_of(trace, reply, selection))
    return sequences


def problem_with(prompt: list[int] | None, model: dict[str, Any]) -> str | None:
    ids, logprobs = model.get("token_ids"), model.get("logprobs")
    if not (prompt and ids and logprobs):
        return "no_token_ids"
    agree = (
        are_ids(prompt)
        and are_ids(ids)
        and are_logprobs(logprobs)
        and len(logprobs) == len(ids) == model.get("completion_tokens", len(ids))
        and len(prompt) == model.get("prompt_tokens", len(prompt))
    )
    return None if agree else "tokens_disagree"


def are_ids(values: Any) -> bool:
    return isinstance(values, list) and all(type(each) is int and each >= 0 for each in values)


def are_logprobs(values: Any) -> bool:
    return isinstance(values, list) and all(
        isinstance(each, int | float) and math.isfinite(each) for each in values
    )


def _temperature_of(trace: Trace, reply: Reply, selection: Selection) -> float:
    temperature = reply.model.get("temperature", model_args_of(trace).get("temperature"))
    if isinstance(temperature, int | float) and 0 < temperature < math.inf:
        return float(temperature)
    # The trainer divides by it.
    selection.note("A temperature that is 0 or not in the trace is written as 1. --temperature sets it.")
    return 1.0
