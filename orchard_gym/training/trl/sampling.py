"""Sample one reply for each of a batch of conversations, as token ids with their logprobs."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers
from torch.nn.functional import pad
from transformers.modeling_outputs import CausalLMOutputWithPast

Ids = tuple[int, ...]
_Memory = list[tuple[Any, Any]]  # each layer's keys and values for one conversation
_CACHE = "cache" if hasattr(CausalLMOutputWithPast, "cache") else "past_key_values"  # it was renamed


@dataclass
class Reply:
    ids: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)


Sampler = Callable[[Sequence[Ids]], list[Reply]]


class ModelSampler:
    """Samples from a `transformers` model, whose weights must not change while it is in use.

    `generate` would read each chat anew at every turn. Here a turn starts from the last one's keys and
    values, and chats share a row of the batch for as long as they agree, as a group's often do.
    """

    def __init__(
        self,
        model: Any,
        stop_ids: Collection[int],
        *,
        max_tokens: int,
        temperature: float,
        top_k: int | None = None,
        top_p: float = 1.0,
        min_p: float | None = None,
    ) -> None:
        self._model, self._stop_ids = model, stop_ids
        self._max_tokens, self._temperature = max_tokens, temperature
        self._filters = [
            *([transformers.TopKLogitsWarper(top_k)] if top_k else []),
            *([transformers.TopPLogitsWarper(top_p)] if top_p < 1 else []),
            *([transformers.MinPLogitsWarper(min_p)] if min_p else []),
        ]
        # A sliding window or a recurrent state cannot be cut and padded.
        layers = transformers.DynamicCache(config=model.config).layers
        self._can_remember = all(type(layer) is transformers.DynamicLayer for layer in layers)
        self._memories: dict[Ids, _Memory] = {}

    def __call__(self, prompts: Sequence[Ids]) -> list[Reply]:
        was_training = self._model.training
        self._model.eval()  # no dropout, and no gradient checkpointing, which turns the cache off
        try:
            with torch.no_grad():
                return self._sample(prompts)
        finally:
            self._model.train(was_training)

    def _sample(self, prompts: Sequence[Ids]) -> list[Reply]:
        replies = [Reply() for _ in prompts]
        rows = list(dict.fromkeys(prompts))
        row_of = {number: rows.index(prompt) for number, prompt in enumerate(prompts)}  # while unfinished
        width = max(map(len, rows))
        ids = self._tensor([(0,) * (width - len(row)) + row for row in rows])
        mask = self._tensor([[0] * (width - len(row)) + [1] * len(row) for row in rows])
        cache = None
        if self._can_remember:
            cache, ids = self._read([row[:-1] for row in rows]), ids[:, -1:]
        while True:
            positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
            output = self._model(
                input_ids=ids,
                attention_mask=mask,
                position_ids=positions,
                use_cache=True,
                logits_to_keep=1,
                **{_CACHE: cache},
            )
            cache = getattr(output, _CACHE)
            drawn = self._draw(output.logits[:, -1], self._tensor(list(row_of.values())))
            branches: dict[tuple[int, int], int] = {}
            for (number, row), (token, logprob) in zip(list(row_of.items()), drawn, strict=True):
                reply = replies[number]
                reply.ids.append(token)
                reply.logprobs.append(logprob)
                if token in self._stop_ids or len(reply.ids) == self._max_tokens:
                    del row_of[number]
                    self._remember((*prompts[number], *reply.ids[:-1]), cache, row)
                else:
                    row_of[number] = branches.setdefault((row, token), len(branches))
            if not branches:
                return replies
            parents = [row for row, _ in branches]
            if parents != list(range(len(mask))):
                cache.reorder_cache(self._tensor(parents))
            ids, mask = self._tensor([[token] for _, token in branches]), pad(mask[parents], (0, 1), value=1)

    def _draw(self, logits: Any, rows: Any) -> list[tuple[int, float]]:
        """The logprobs are the loss's own: after the temperature, and before top-k and its kin."""
        scores = logprobs = (logits.float() / (self._temperature or 1)).log_softmax(-1)
        for narrow in self._filters:
            scores = narrow(None, scores)
        if self._temperature:
            # Several draws from each row: for a single one, torch makes a random number for every token.
            drawn = scores.exp().multinomial(max(len(rows), 2), replacement=True)
            tokens = drawn[rows, torch.arange(len(rows))]
        else:
            tokens = scores.argmax(-1)[rows]
        return list(zip(tokens.tolist(), logprobs[rows, tokens].tolist(), strict=True))

    def _remember(self, ids: Ids, cache: Any, row: int) -> None:
        if self._can_remember and ids not in self._memories:
            part = (slice(row, row + 1), slice(None), slice(-len(ids), None))
            self._memories[ids] = [
                (each.keys[part].clone(), each.values[part].clone()) for each in cache.layers
            ]

    def _read(self, rows: list[Ids]) -> Any:
        """A cache that holds the rows, padded on the left."""
        for row in rows:
            self._memories[row] = self._extend(row)
        memories, width = [self._memories[row] for row in rows], max(map(len, rows))
        self._memories = {}

        def stack(parts: Sequence[Any]) -> Any:
            return torch.cat([pad(part, (0, 0, width - part.shape[2], 0)) for part in parts])

        layers = (zip(*layer, strict=True) for layer in zip(*memories, strict=True))
        return _cache([(stack(keys), stack(values)) for keys, values in layers])

    def _extend(self, row: Ids) -> _Memory:
        """Read only what follows the longest start that the row shares with one already read."""
        starts = ((_shared_length(row, ids), memory) for ids, memory in self._memories.items())
        length, memory = max(starts, key=lambda start: start[0], default=(0, []))
        memory = [(keys[:, :, :length], values[:, :, :length]) for keys, values in memory if length]
        if length == len(row):
            return memory
        cache = _cache(memory)
        ids = self._tensor([row[length:]])
        self._model(input_ids=ids, use_cache=True, logits_to_keep=1, **{_CACHE: cache})
        return [(layer.keys, layer.values) for layer in cache.layers]

    def _tensor(self, values: Sequence[Any]) -> Any:
        return torch.tensor(values, device=self._model.device)


def _cache(memory: _Memory) -> Any:
    cache = transformers.DynamicCache()
    for layer, (keys, values) in enumerate(memory):
        cache.update(keys, values, layer)
    return cache


def _shared_length(one: Ids, other: Ids) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (left, right) in pairs if left != right), min(len(one), len(other)))


class VllmSampler:
    """Samples with a trainer's vLLM. Its calls are collective, so every process makes the same number."""

    def __init__(self, generation: Any, accelerator: Any, filler: Ids) -> None:
        self._generation, self._accelerator, self._filler = generation, accelerator, filler

    def __call__(self, prompts: Sequence[Ids]) -> list[Reply]:
        self._anyone_asks(True)
        return self._generate(prompts)

    def wait_for_others(self) -> None:
        while self._anyone_asks(False):
            self._generate([self._filler])

    def _anyone_asks(self, asks: bool) -> bool:
        return bool(
            self._accelerator.gather(torch.tensor([int(asks)], device=self._accelerator.device)).any()
        )

    def _generate(self, prompts: Sequence[Ids]) -> list[Reply]:
        _, replies, ranked, *_ = self._generation.generate(
            prompts=[list(prompt) for prompt in prompts], images=None, num_generations=1
        )
        return [
            Reply(list(ids), [sampled for sampled, *_ in logprobs])
            for ids, logprobs in zip(replies, ranked, strict=True)
        ]
