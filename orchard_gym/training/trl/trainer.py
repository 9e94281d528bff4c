"""TRL's `GRPOTrainer`, with whole episodes as its rollouts."""

import contextlib
import json
import random
import statistics
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import datasets
import torch
import trl
from accelerate.utils import gather_object
from trl.models import unwrap_model_for_generation

from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.functions import base_of, get_tasks
from orchard_gym.core.tasks import Task
from orchard_gym.core.text_files import read_json
from orchard_gym.rollouts.env_recipe import EnvLike
from orchard_gym.traces.format import Trace
from orchard_gym.training.balanced import BalancedRollout
from orchard_gym.training.curriculum import NoiseCurriculum
from orchard_gym.training.outcomes import listed, outcomes_of
from orchard_gym.training.tokens import ChatFormat
from orchard_gym.training.trl.groups import Group, Grouping
from orchard_gym.training.trl.playing import Rules, Stage, Tokens
from orchard_gym.training.trl.sampling import ModelSampler, Sampler, VllmSampler

_CURRICULUM_FILE = "noise_curriculum.json"
_MOST_FAULTY_BATCHES = 3
_SET_HERE = (
    *("reward_funcs", "rollout_func", "environment_factory", "tools"),
    *("train_dataset", "eval_dataset", "processing_class"),
)


class EnvGRPOTrainer(trl.GRPOTrainer):  # type: ignore[misc]
    """Trains a model on an env's rewards. See docs/training/trl.md.

    Args:
        model: As for `GRPOTrainer`.
        env: As for `og.collect`.
        chat: The one that the model's SFT used.
        args: A `trl.GRPOConfig`. Its `max_completion_length` limits each reply.
        tasks: Ids or tasks. By default, all of the env's split.
        eval_tasks: For `evaluate()`, which plays plain groups without noise.
        balanced: Oversamples each task, picks a balanced group, and drops groups that teach nothing.
        refills: How often a dropped group is replaced by another task's.
        curriculum: Adds noise to a share of each group, whose advantages are then normalised apart.
        max_context: The longest episode, in tokens. By default, the model's own limit.
        concurrency: Episodes at a time, in each process.
        env_kwargs: For the env. They may hold `og.collect`'s `wrappers` and `roles` too.
        **trainer_kwargs: For `GRPOTrainer`, such as `peft_config` or `callbacks`.
    """

    def __init__(
        self,
        model: Any,
        env: EnvLike,
        *,
        chat: ChatFormat,
        args: Any,
        tasks: Iterable[str | Task] | None = None,
        eval_tasks: Iterable[str | Task] | None = None,
        balanced: BalancedRollout | None = None,
        refills: int = 3,
        curriculum: NoiseCurriculum | None = None,
        max_context: int | None = None,
        concurrency: int = 64,
        env_kwargs: Mapping[str, Any] | None = None,
        **trainer_kwargs: Any,
    ) -> None:
        _check_kinds(chat=chat, args=args, balanced=balanced, curriculum=curriculum)
        if taken := [name for name in _SET_HERE if name in trainer_kwargs]:
            raise InputError(f"EnvGRPOTrainer sets {taken[0]} itself, from env, tasks and chat.")
        if type(refills) is not int or refills < 0:
            raise InputError(f"refills must be a whole number from 0, not {refills!r}.")
        _check_config(args, balanced, curriculum, evaluates=eval_tasks is not None)
        self.curriculum = curriculum
        self._balanced, self._refills = balanced, refills
        self._stage = Stage.of(env, env_kwargs, concurrency)
        self._task_ids = _ids_of(self._stage, tasks, "tasks")
        if len(self._task_ids) < (per_batch := args.generation_batch_size // args.num_generations):
            self._task_ids *= per_batch  # TRL drops a batch that is not full
        eval_ids = None if eval_tasks is None else _ids_of(self._stage, eval_tasks, "eval_tasks")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You are using 'rollout_func'")
            super().__init__(
                model,
                reward_funcs=env_reward,
                rollout_func=lambda task_ids, trainer: trainer._roll_out(task_ids),
                args=args,
                train_dataset=datasets.Dataset.from_dict({"prompt": self._task_ids}),
                eval_dataset=eval_ids and datasets.Dataset.from_dict({"prompt": eval_ids}),
                processing_class=chat.tokenizer,
                **trainer_kwargs,
            )
        max_context = max_context or (args.vllm_max_model_length if args.use_vllm else None)
        self._rules = Rules.of(self.model, chat, args.max_completion_length, max_context)
        # In place, since vLLM's stop tokens are this list.
        self.eos_token_ids.extend(sorted(self._rules.stop_ids - set(self.eos_token_ids)))
        self._batch: list[Group] = []
        self._faulty_batches = 0
        self._loss_mask: Any = None
        self._old_logprobs: Any = None

    def _roll_out(self, task_ids: list[str]) -> dict[str, Any]:
        """TRL's `rollout_func`. Each task comes once for each member of its group."""
        trains = self.model.training
        size = self.num_generations if trains else self.num_generations_eval
        place = f"{self.state.global_step} {self._step}" if trains else task_ids  # evaluations are alike
        draw = random.Random(f"{self.args.seed} {self.accelerator.process_index} {place}")
        with self._sampler() as sampler:
            grouping = Grouping(
                lambda episodes: self._stage.play(sampler, self._rules, episodes, draw.getrandbits(48)),
                size,
                self._balanced if trains else None,
                self.curriculum if trains else None,
            )
            self._batch, played = grouping.fill(
                task_ids[::size], lambda: draw.choice(self._task_ids), self._refills
            )
        self._take_stock(played)
        members = [(group, trace) for group in self._batch for trace in group.picked()]
        rows = [asdict(self._tokens_of(trace, group)) for group, trace in members]
        columns = {part.name: [row[part.name] for row in rows] for part in fields(Tokens)}
        return columns | {"episode_reward": [None if trace.fault else trace.reward for _, trace in members]}

    def _tokens_of(self, trace: Trace, group: Group) -> Tokens:
        """What is not trained on keeps its row, with one masked token."""
        tokens, end = Tokens.of(trace), self._rules.chat._end_id
        return tokens if tokens and group.is_kept and not trace.fault else Tokens([end], [end], [0.0], [0])

    @contextlib.contextmanager
    def _sampler(self) -> Iterator[Sampler]:
        if self.use_vllm:
            sampler = VllmSampler(self.vllm_generation, self.accelerator, (self._rules.chat._end_id,))
            yield sampler
            sampler.wait_for_others()
            return
        with unwrap_model_for_generation(
            self.model_wrapped,
            self.accelerator,
            gradient_checkpointing_kwargs=self.args.gradient_checkpointing_kwargs,
        ) as model:
            yield ModelSampler(
                model,
                self._rules.stop_ids,
                max_tokens=self.max_completion_length,
                temperature=self.temperature,
                top_k=self.top_k,
                top_p=self.top_p,
                min_p=self.min_p,
            )

    def _take_stock(self, played: list[Group]) -> None:
        """From every episode of every process, since a balanced group says nothing of the success rate."""
        own = [
            (group.noise[: len(group.traces)], outcomes_of(group.traces), group.is_kept) for group in played
        ]
        groups = gather_object(own)
        outcomes = [outcome for _, each, _ in groups for outcome in each]
        successes = [outcome.success for outcome in outcomes if outcome.success is not None]
        figures = {
            "episodes/played": len(outcomes),
            "episodes/faults": len(outcomes) - len(successes),
            "episodes/success_rate": statistics.fmean(successes) if successes else float("nan"),
            "groups/kept": statistics.fmean(is_kept for *_, is_kept in groups),
        }
        if self.curriculum and self.model.training:
            for noise, each, _ in groups:
                self.curriculum.update(noise, each)
            figures |= {f"noise/{kind}": now["stage"] for kind, now in self.curriculum.status().items()}
        for name, value in figures.items():
            self._metrics["train" if self.model.training else "eval"][name].append(value)
        self._faulty_batches = 0 if successes else self._faulty_batches + self.model.training
        if self._faulty_batches >= _MOST_FAULTY_BATCHES:
            last = played[-1].traces[-1]
            raise Fault(
                f"Every episode of {self._faulty_batches} batches in a row had a fault. {last.reason}",
                code=last.fault or "infrastructure",
            )

    def _generate_and_score_completions(self, inputs: list[dict[str, Any]]) -> dict[str, Any]:
        batch: dict[str, Any] = super()._generate_and_score_completions(inputs)
        advantages = batch["advantages"]  # TRL leaves a reward of None out of the baseline
        if self.curriculum and self.model.training:
            advantages = advantages.new_tensor([each for group in self._batch for each in group.advantages()])
        batch["advantages"] = advantages * (batch["tool_mask"] * batch["completion_mask"]).any(dim=1)
        # TRL's table of completions has the advantages and the tasks that it knew of.
        task_ids = [trace.task_id for group in self._batch for trace in group.picked()]
        for column, own in (("advantages", batch["advantages"].tolist()), ("prompt", task_ids)):
            logged, values = self._logs[column], gather_object(own)
            for _ in range(min(len(values), len(logged))):
                logged.pop()
            logged.extend(values)
        self._batch = []
        return batch

    def _compute_loss(self, model: Any, inputs: dict[str, Any]) -> Any:
        if self.accelerator.device.type == "cpu" and not self.aux_loss_enabled:
            self._loss_mask = inputs["completion_mask"] * inputs["tool_mask"]
            self._old_logprobs = inputs.get("old_per_token_logps")
        try:
            return super()._compute_loss(model, inputs)
        finally:
            self._loss_mask = None

    def _get_per_token_logps_and_entropies(
        self, model: Any, input_ids: Any, attention_mask: Any, logits_to_keep: int, *args: Any, **kwargs: Any
    ) -> Any:
        """On a CPU, TRL would work out logits for every token, though most are the env's."""
        if self._loss_mask is None:
            return super()._get_per_token_logps_and_entropies(
                model, input_ids, attention_mask, logits_to_keep, *args, **kwargs
            )
        columns = self._loss_mask.any(dim=0).nonzero()[:, 0]
        places = columns + input_ids.shape[1] - logits_to_keep
        output = model(input_ids, attention_mask=attention_mask, logits_to_keep=places - 1, use_cache=False)
        logprobs = (output.logits.float() / self.temperature).log_softmax(-1)
        taken = logprobs.gather(2, input_ids[:, places, None])[..., 0]
        with torch.no_grad() if not self._entropy_bonus_enabled else contextlib.nullcontext():
            entropies = -(logprobs.exp() * logprobs).sum(-1)
        blank = taken.new_zeros(self._loss_mask.shape)
        # The others' ratio is then 1, where it could overflow before it is masked.
        others = blank if self._old_logprobs is None else self._old_logprobs.to(blank)
        return others.index_copy(1, columns, taken), blank.index_copy(1, columns, entropies), None

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        if self.curriculum and self.args.should_save:
            folder = Path(self._get_output_dir(trial=trial), f"checkpoint-{self.state.global_step}")
            folder.mkdir(parents=True, exist_ok=True)
            (folder / _CURRICULUM_FILE).write_text(json.dumps(self.curriculum.state()))
        super()._save_checkpoint(model, trial)

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)
        if self.curriculum and checkpoint and (saved := Path(checkpoint, _CURRICULUM_FILE)).exists():
            state = read_json(saved)
            try:
                self.curriculum = NoiseCurriculum.from_state(state)
            except InputError as error:
                raise InputError(f"{saved}: {error}") from None


def env_reward(episode_reward: list[float | None], **_: Any) -> list[float | None]:
    return episode_reward


def _ids_of(stage: Stage, tasks: Iterable[str | Task] | None, name: str) -> list[str]:
    with contextlib.closing(stage.recipe().make()) as env:
        if tasks is None:
            ids = list(get_tasks(env).ids)
        else:
            ids = [task.id if isinstance(task, Task) else task for task in listed(tasks, name)]
            if wrong := [each for each in ids if not isinstance(each, str)]:
                raise InputError(f"{name} holds task ids or tasks, not {wrong[0]!r:.80}.")
            taskset = base_of(env)._taskset
            for unlisted in set(ids) - set(taskset.ids()):
                taskset.get(unlisted)  # raises now, and not hours into the run
    if not ids:
        raise InputError(f"There are no {name}.")
    return ids


def _check_kinds(**given: Any) -> None:
    kinds = {
        "chat": ChatFormat,
        "args": trl.GRPOConfig,
        "balanced": BalancedRollout,
        "curriculum": NoiseCurriculum,
    }
    for name, value in given.items():
        if not isinstance(value, kinds[name]) and (value is not None or name in ("chat", "args")):
            raise InputError(f"{name} must be a {kinds[name].__name__}, not {type(value).__name__}.")


def _check_config(
    args: Any, balanced: BalancedRollout | None, curriculum: NoiseCurriculum | None, *, evaluates: bool
) -> None:
    """Refuse what would otherwise be ignored, or hang."""
    size, eval_size = args.num_generations, args.num_generations_eval or args.num_generations
    is_sharded = args.fsdp or getattr(args.deepspeed_plugin, "zero_stage", 0) == 3
    problems = {
        f"balanced picks groups of {balanced and balanced.group_size}, but num_generations is {size}.": (
            balanced and balanced.group_size != size
        ),
        "Each process plays whole groups, so per_device_train_batch_size times steps_per_generation must be "
        "a multiple of num_generations.": args.per_device_train_batch_size * args.steps_per_generation % size,
        "Each process plays whole groups, so per_device_eval_batch_size must be a multiple of "
        "num_generations_eval.": evaluates and args.per_device_eval_batch_size % eval_size,
        "A curriculum normalises within each group, so leave scale_rewards and multi_objective_aggregation "
        "at their defaults.": curriculum
        and (args.scale_rewards != "group" or args.multi_objective_aggregation != "sum_then_normalize"),
        "A curriculum compares clean and noisy episodes apart, so num_generations must be 4 or more.": (
            curriculum and size < 4
        ),
        "temperature must be above 0, or a group's episodes could not differ.": args.temperature <= 0,
        "With vLLM, top_k, top_p and min_p would shrink the gradient. Leave them at their defaults, or set "
        "vllm_importance_sampling_correction=False.": (
            args.use_vllm
            and args.vllm_importance_sampling_correction
            and ((args.top_k or 0) > 0 or args.top_p < 1 or args.min_p)
        ),
        "Give chat_template_kwargs to ChatFormat, as template_kwargs, so that SFT has them too.": (
            args.chat_template_kwargs
        ),
        "repetition_penalty and generation_kwargs need use_vllm=True.": (
            not args.use_vllm and (args.repetition_penalty != 1 or args.generation_kwargs)
        ),
        "FSDP and ZeRO-3 need use_vllm=True, since the processes' episodes do not keep step.": (
            is_sharded and not args.use_vllm
        ),
    }
    for problem, applies in problems.items():
        if applies:
            raise InputError(problem)
