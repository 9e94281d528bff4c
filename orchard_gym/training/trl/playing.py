"""Play episodes with a model in this process, in batches, keeping every token."""

import math
import queue
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from orchard_gym.agents.protocol import FINISH, ModelAction
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.functions import base_of, get_system_prompt, get_tools
from orchard_gym.core.seam import AnyEnv, Info, Observation
from orchard_gym.core.stopping import Stopped
from orchard_gym.core.tasks import Task
from orchard_gym.rollouts.collecting import Episode, collect
from orchard_gym.rollouts.env_recipe import EnvLike, EnvRecipe
from orchard_gym.rollouts.workers import check_count
from orchard_gym.traces.chat import chat_of
from orchard_gym.traces.format import Seen, Step, Trace
from orchard_gym.training.outcomes import listed
from orchard_gym.training.tokens import ChatFormat
from orchard_gym.training.trl.sampling import Ids, ModelSampler, Reply, Sampler

_PATIENCE = 5.0  # seconds without news, after which those that wait get their replies


def play(
    model: Any,
    chat: ChatFormat,
    env: EnvLike,
    episodes: Iterable[Episode],
    *,
    temperature: float = 1.0,
    max_turn_tokens: int = 512,
    max_context: int | None = None,
    concurrency: int = 16,
    seed: int = 0,
    env_kwargs: Mapping[str, Any] | None = None,
) -> list[Trace]:
    """The episodes' traces, as a `transformers` model plays them with the prompts that it was trained on.

    Args:
        env, episodes, concurrency: As for `og.collect`.
        temperature: 0 takes the likeliest token.
        max_turn_tokens: The longest reply.
        max_context: The longest episode, in tokens. By default, the model's own limit.
        seed: For the episodes and the sampling.
        env_kwargs: For the env. They may hold `og.collect`'s `wrappers` and `roles` too.
    """
    if not isinstance(temperature, int | float) or not 0 <= temperature < math.inf:
        raise InputError(f"temperature must be a number from 0, not {temperature!r}.")
    rules = Rules.of(model, chat, max_turn_tokens, max_context)
    stage = Stage.of(env, env_kwargs, concurrency)
    sampler = ModelSampler(model, rules.stop_ids, max_tokens=max_turn_tokens, temperature=temperature)
    wanted = listed(episodes, "episodes")
    with torch.random.fork_rng([model.device] if model.device.type == "cuda" else []):
        torch.manual_seed(seed)
        traces = stage.play(sampler, rules, wanted, seed)
    places = {task_id: place for place, task_id in enumerate(dict.fromkeys(map(_task_id, wanted)))}
    return sorted(traces, key=lambda trace: (places[trace.task_id], trace.repeat))


def _task_id(episode: Episode) -> str:
    return (
        episode.id
        if isinstance(episode, Task)
        else episode
        if isinstance(episode, str)
        else episode["task_id"]
    )


@dataclass(frozen=True)
class Rules:
    """How a model's turns are written, and where they stop."""

    chat: ChatFormat
    stop_ids: set[int]
    max_turn_tokens: int
    max_context: float

    @classmethod
    def of(cls, model: Any, chat: ChatFormat, max_turn_tokens: int, max_context: int | None) -> "Rules":
        if not isinstance(chat, ChatFormat):
            raise InputError(f"chat must be a ChatFormat(tokenizer), not {type(chat).__name__}.")
        check_count("The longest reply", max_turn_tokens)
        if max_context is not None:
            check_count("max_context", max_context)
        own_limit = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        limit: float = max_context or own_limit or math.inf
        if max_turn_tokens >= limit:
            raise InputError(f"A reply of {max_turn_tokens} tokens leaves no room in a context of {limit}.")
        own = model.generation_config.eos_token_id
        stop_ids = chat._stop_ids | ({own} if isinstance(own, int) else set(own or ()))
        return cls(chat, stop_ids, max_turn_tokens, limit)


class _Question(NamedTuple):
    prompt: Ids
    seed: int
    answer: Future[Reply]


class LanguageModel:
    """The agent. Its context only grows: by the env's tokens, and by the very ids that were sampled."""

    def __init__(self, rules: Rules, ask: Callable[[Ids, int], Reply]) -> None:
        self._rules, self._ask = rules, ask

    def start(self, env: AnyEnv) -> None:
        self._seed = base_of(env).np_random_seed
        self._about: dict[str, Any] = {"system_prompt": get_system_prompt(env), "tools": get_tools(env)}
        self._ids: Ids = ()
        self._action = ""

    def __call__(self, obs: Observation, info: Info) -> str:
        rules, added = self._rules, self._tokens_for(info)
        prompt = (*self._ids, *added)
        if len(prompt) + rules.max_turn_tokens > rules.max_context:
            if self._ids:
                return FINISH
            raise Fault(
                f"The task's {len(prompt)} tokens and a reply of {rules.max_turn_tokens} overfill a context "
                f"of {rules.max_context}. A brief tool_listing makes the prompt shorter.",
                code="model_failed",
            )
        reply = self._ask(prompt, self._seed)
        self._ids, self._action = (*prompt, *reply.ids), rules.chat._action(reply.ids, rules.stop_ids)
        details = {
            "prompt_tokens": len(prompt),
            "completion_tokens": len(reply.ids),
            "finish_reason": "stop" if reply.ids[-1] in rules.stop_ids else "length",
            "added_token_ids": added,
            "token_ids": reply.ids,
            "logprobs": reply.logprobs,
        }
        return ModelAction(self._action, details)

    def _tokens_for(self, info: Info) -> list[int]:
        """By way of a trace of the last step, so that the messages are those that `sft_rows` would make."""
        if not self._ids:
            chat = chat_of(Trace.model_construct(**self._about, start=Seen(messages=info["messages"])))
            return self._rules.chat._opening([chat.system, *chat.ending], chat.tools)
        step = Step.model_construct(action=self._action, messages=info["messages"])
        chat = chat_of(Trace.model_construct(**self._about, start=Seen(messages=[]), steps=[step]))
        return self._rules.chat._between(self._ids, chat.ending)


@dataclass(frozen=True)
class Stage:
    """Where episodes are played."""

    env: EnvLike
    kwargs: dict[str, Any]
    concurrency: int

    @classmethod
    def of(cls, env: EnvLike, env_kwargs: Mapping[str, Any] | None, concurrency: int) -> "Stage":
        check_count("concurrency", concurrency)
        kwargs = dict(env_kwargs or {})
        if taken := sorted(kwargs.keys() & {"backend", "concurrency", "seed"}):
            raise InputError(f"env_kwargs cannot hold {taken[0]}.")
        recipe = cls(env, kwargs, concurrency).recipe()
        if recipe.has_argument("page_text") and not recipe.kwargs.get("page_text"):
            kwargs["page_text"] = "elements"  # the model is shown no screenshots
        return cls(env, kwargs, concurrency)

    def recipe(self) -> EnvRecipe:
        own = {name: value for name, value in self.kwargs.items() if name not in ("wrappers", "roles")}
        return EnvRecipe.of(self.env, own, default_split="train")

    def play(self, sampler: Sampler, rules: Rules, episodes: list[Episode], seed: int) -> list[Trace]:
        """Sample on this thread, which owns the device, whenever all running episodes wait for a reply."""
        desk = _Desk()
        agent = LanguageModel(rules, desk.ask)
        collector = collect(self.env, agent, episodes, concurrency=self.concurrency, seed=seed, **self.kwargs)
        thread = threading.Thread(target=desk.relay, args=[collector], name="orchard-episodes", daemon=True)
        thread.start()
        traces: list[Trace] = []
        questions: list[_Question] = []
        is_quiet = False
        try:
            while len(traces) < len(episodes):
                if questions and (
                    is_quiet or len(questions) == min(self.concurrency, len(episodes) - len(traces))
                ):
                    questions.sort(key=lambda each: (each.prompt, each.seed))  # whichever came first
                    replies = sampler([question.prompt for question in questions])
                    for question, reply in zip(questions, replies, strict=True):
                        question.answer.set_result(reply)
                    questions = []
                try:
                    event, is_quiet = desk.events.get(timeout=_PATIENCE), False
                except queue.Empty:  # a slow tool, or an env that waits for another to end
                    is_quiet = True
                    continue
                if isinstance(event, BaseException):
                    raise event
                (traces if isinstance(event, Trace) else questions).append(event)
        finally:
            desk.close()
            thread.join(None if len(traces) == len(episodes) else 10)
        return traces


class _Desk:
    """Where the episodes' threads leave their questions and traces."""

    def __init__(self) -> None:
        self.events: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._closed: Future[Reply] = Future()

    def ask(self, prompt: Ids, seed: int) -> Reply:
        self.events.put(question := _Question(prompt, seed, Future()))
        wait([question.answer, self._closed], return_when=FIRST_COMPLETED)
        if not question.answer.done():
            raise Stopped
        return question.answer.result()

    def relay(self, traces: Iterable[Trace]) -> None:
        try:
            for trace in traces:
                if self._closed.done():
                    break
                self.events.put(trace)
        except BaseException as error:
            self.events.put(error)

    def close(self) -> None:
        self._closed.set_result(Reply())


@dataclass
class Tokens:
    """An episode as one sequence, under the names that TRL gives its parts."""

    prompt_ids: list[int]
    completion_ids: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    env_mask: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, trace: Trace) -> "Tokens | None":
        """None if the model never had a turn."""
        steps = [step for step in trace.steps if step.model and "added_token_ids" in step.model]
        if len(roles := {str(step.role) for step in steps}) > 1:
            raise InputError(
                f"The model plays {' and '.join(sorted(roles))}, but an episode is trained as one chat. "
                'Give all roles but one a policy, with env_kwargs={"roles": ...}.'
            )
        turns = [step.model for step in steps if step.model]
        if not turns:
            return None
        tokens = cls(list(turns[0]["added_token_ids"]))
        for number, turn in enumerate(turns):
            added = turn["added_token_ids"] if number else []
            tokens.completion_ids += [*added, *turn["token_ids"]]
            tokens.logprobs += [0.0] * len(added) + turn["logprobs"]
            tokens.env_mask += [0] * len(added) + [1] * len(turn["token_ids"])
        return tokens
