"""Teach a language model one family of Claw tasks: collect, SFT, GRPO, and evaluate on unseen tasks.

python examples/grpo.py runs/grpo    # SmolLM2-135M on a CPU; docs/training/trl.md has the flags for a GPU
"""

import argparse
import gc
import json
import tempfile
from pathlib import Path

import datasets
import gymnasium as gym
import torch
import transformers
import trl

import orchard_gym as og
from orchard_gym.training import BalancedRollout, NoiseCurriculum, sft_rows
from orchard_gym.training.trl import ChatFormat, EnvGRPOTrainer, play

ENV = "Orchard/Claw-v0"


def read_flags():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("out", type=Path, help="keeps each stage's model and results; a second run skips what is there")
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name or a folder")
    add("--device", default="cpu", help="cpu or cuda")
    add("--dtype", default="float32", choices=["float32", "bfloat16"], help="of the weights")
    add("--layers", type=int, default=16, help="train only this many top layers; 0 for the whole model")
    add("--lora", type=int, default=0, help="train LoRA adapters of this rank instead (needs peft)")
    add("--vllm", action="store_true", help="sample GRPO's episodes with vLLM")
    add("--family", default="which-namesake", help="or another tag of the mobile taskset, such as easy")
    add("--prompt", default="none", choices=["none", "brief", "full"], help="how much of the rules and tools")
    add("--max-steps", type=int, default=5, help="in an episode")
    add("--max-turn-tokens", type=int, default=80, help="in a reply")
    add("--max-context", type=int, default=1024, help="tokens in an episode")
    add("--concurrency", type=int, default=64, help="episodes at a time")
    add("--teacher", help="a served model to collect with, in place of the reference solution")
    add("--base-url", help="the teacher's server")
    add("--sft-tasks", type=int, default=24, help="tasks to collect")
    add("--sft-batch", type=int, default=1, help="episodes in an update")
    add("--sft-lr", type=float, default=4e-4, help="the peak learning rate")
    add("--grpo-steps", type=int, default=12, help="updates")
    add("--groups", type=int, default=8, help="in an update")
    add("--group-size", type=int, default=2, help="episodes in a group")
    add("--budget", type=int, default=4, help="the most episodes that a task may take to balance its group")
    add("--stride", type=int, help="look at the balance after each so many episodes")
    add("--refills", type=int, default=0, help="how often a group that teaches nothing is replaced")
    add("--grpo-lr", type=float, default=2e-5, help="the peak learning rate")
    add("--noise", action="store_true", help="train with the noise curriculum; needs groups of 4 or more")
    add("--eval-tasks", type=int, help="only so many of the family's dev and test tasks")
    add("--eval-repeats", type=int, default=4, help="sampled episodes for each")
    add("--seed", type=int, default=0, help="for everything")
    flags = parser.parse_args()
    if flags.noise and flags.group_size < 4:
        parser.error("--noise needs a --group-size of 4 or more")
    return flags


def tasks_of(family, *splits):
    """The ids of a family's tasks, or of those with a tag, with the families taking turns."""
    ids = []
    for split in splits:
        with gym.make(ENV, split=split) as env:
            tasks = og.get_tasks(env)
            examples = {id.partition("/")[0]: place for place, id in enumerate(tasks.ids)}
            names = {name for name, place in examples.items() if family in tasks[place].tags}
            ids += [id for id in tasks.ids if id.partition("/")[0] in names]
    if not ids:
        raise SystemExit(
            f"No {splits[0]} task has the tag {family!r}. `orchard-gym tasks list claw` shows them."
        )
    return sorted(ids, key=lambda id: int(id.partition("/")[2]))


def trainable(model, flags):
    if flags.lora:
        import peft

        return peft.get_peft_model(
            model,
            peft.LoraConfig(
                r=flags.lora, lora_alpha=2 * flags.lora, target_modules="all-linear", task_type="CAUSAL_LM"
            ),
        )
    if flags.layers:
        model.requires_grad_(False).get_decoder().layers[-flags.layers :].requires_grad_(True)
    return model


def settings(flags, scratch):
    """What SFT and GRPO share."""
    on_cpu = flags.device == "cpu"
    return {
        "output_dir": scratch,
        "use_cpu": on_cpu,
        "bf16": not on_cpu,
        "activation_checkpointing": not on_cpu,
        "per_device_train_batch_size": 1,  # so nothing is padded
        "pad_to_multiple_of": None,
        "adam_beta2": 0.95,
        "warmup_steps": 2,
        "logging_steps": 1,
        "disable_tqdm": True,
        "save_strategy": "no",
        "report_to": "none",
        "seed": flags.seed,
    }


def sft(model, chat, flags, scratch):
    tasks = tasks_of(flags.family, "train")[: flags.sft_tasks]
    teacher = {"model": flags.teacher, "base_url": flags.base_url} if flags.teacher else {}
    traces = og.collect(ENV, "react" if teacher else "oracle", tasks, seed=flags.seed, **teacher)
    rows = [chat.encode(row) for row in sft_rows(sorted(traces, key=lambda trace: trace.task_id))]
    rows = [row for row in rows if len(row["input_ids"]) <= flags.max_context]
    print(f"Collected {len(rows)} successful episodes that fit the context, from {len(tasks)} tasks.")
    if not rows:
        raise SystemExit("There is nothing to train on. Try a better --teacher, or a larger --max-context.")
    config = trl.SFTConfig(
        learning_rate=flags.sft_lr,
        gradient_accumulation_steps=flags.sft_batch,
        num_train_epochs=1,
        max_length=None,
        **settings(flags, scratch),
    )
    dataset = datasets.Dataset.from_list(rows)
    return trl.SFTTrainer(model, config, train_dataset=dataset, processing_class=chat.tokenizer)


def grpo(model, chat, flags, scratch):
    config = trl.GRPOConfig(
        learning_rate=flags.grpo_lr,
        max_steps=flags.grpo_steps,
        num_generations=flags.group_size,
        gradient_accumulation_steps=flags.groups * flags.group_size,
        max_completion_length=flags.max_turn_tokens,
        use_vllm=flags.vllm,
        vllm_max_model_length=flags.max_context,
        **settings(flags, scratch),
    )
    return EnvGRPOTrainer(
        model,
        ENV,
        chat=chat,
        args=config,
        tasks=tasks_of(flags.family, "train"),
        balanced=BalancedRollout(
            group_size=flags.group_size,
            budget=flags.budget,
            stride=flags.stride,
            positive_share=(0.25, 0.75),
        ),
        refills=flags.refills,
        curriculum=NoiseCurriculum(ENV) if flags.noise else None,
        max_context=flags.max_context,
        concurrency=flags.concurrency,
        env_kwargs={"max_steps": flags.max_steps},
    )


class Progress(transformers.TrainerCallback):
    def on_log(self, args, state, control, logs, **_):
        if "loss" in logs:
            name = "episodes/success_rate" if "episodes/played" in logs else "loss"
            played = f" of {logs['episodes/played']:.0f} episodes" if name != "loss" else ""
            print(
                f"  step {state.global_step}/{state.max_steps}: {name} {logs[name] or 0:.2f}{played}",
                flush=True,
            )


def load(path, flags):
    return transformers.AutoModelForCausalLM.from_pretrained(path, dtype=flags.dtype).to(flags.device)


def train(make_trainer, start, folder, chat, flags):
    transformers.set_seed(flags.seed)
    with tempfile.TemporaryDirectory(dir=flags.out) as scratch:
        model = trainable(load(start, flags), flags)
        trainer = make_trainer(model, chat, flags, scratch)
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.add_callback(Progress())
        trainer.train()
        saved = Path(scratch, "model")
        (model.merge_and_unload() if flags.lora else model).save_pretrained(saved)
        chat.tokenizer.save_pretrained(saved)
        saved.rename(folder)  # whole, or not at all


def evaluate(path, chat, flags):
    tasks = tasks_of(flags.family, "test", "dev")[: flags.eval_tasks]
    traces = play(
        load(path, flags),
        chat,
        ENV,
        [task for task in tasks for _ in range(flags.eval_repeats)],
        max_turn_tokens=flags.max_turn_tokens,
        max_context=flags.max_context,
        concurrency=flags.concurrency,
        seed=flags.seed,
        env_kwargs={"max_steps": flags.max_steps},
    )
    return [
        {"task_id": each.task_id, "is_success": each.is_success, "reason": each.reason} for each in traces
    ]


def main():
    flags = read_flags()
    flags.out.mkdir(parents=True, exist_ok=True)
    torch.set_flush_denormal(True)  # the gradients of well-learned tokens are slow to add on a CPU
    transformers.logging.disable_progress_bar()
    datasets.disable_progress_bars()
    chat = ChatFormat(
        transformers.AutoTokenizer.from_pretrained(flags.model),
        system_prompt="Use the tools." if flags.prompt == "none" else None,
        tool_listing=flags.prompt,
    )
    model, is_outdated = flags.model, False
    for stage, make_trainer in {"untrained": None, "sft": sft, "grpo": grpo}.items():
        results = flags.out / f"{stage}.json"
        if make_trainer:
            start, model = model, flags.out / stage
            if is_outdated and model.exists():
                model.rename(tempfile.mkdtemp(prefix=f"earlier-{stage}-", dir=flags.out))
            if not model.exists():
                is_outdated = True
                results.unlink(missing_ok=True)
                train(make_trainer, start, model, chat, flags)
                gc.collect()
                torch.cuda.empty_cache()
        if not results.exists():
            results.write_text(json.dumps(evaluate(model, chat, flags), indent=1))
        episodes = json.loads(results.read_text())
        scored = [each["is_success"] for each in episodes if each["is_success"] is not None]
        tasks = {each["task_id"] for each in episodes}
        print(
            f"{stage}: {sum(scored)} of {len(scored)} episodes succeeded, on {len(tasks)} unseen tasks; "
            f"{len(episodes) - len(scored)} faults.",
            flush=True,
        )


if __name__ == "__main__":
    main()
