import copy
import json
import math
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
import trl
from trl.generation.vllm_generation import VLLMGeneration

import orchard_gym as og
from orchard_gym.training import BalancedRollout, NoiseCurriculum, hybrid_advantages
from orchard_gym.training.trl import ChatFormat, EnvGRPOTrainer
from orchard_gym.training.trl.playing import Stage, Tokens
from tests.helpers import ROOT
from tests.training.language_models import SMOLLM, logprobs_of, tiny_model, tokenizer_of

ODDS = {
    "even": (0.5, 0),
    "rare": (0.2, 0),
    "never": (0, 0),
    "always": (1, 0),
    "flaky": (0.5, 0.3),
    "down": (0, 1),
}


class Lottery(og.ToolEnv):
    """Two turns, and then luck decides, so that a model that knows nothing gets mixed rewards."""

    def __init__(self, **options):
        tasks = og.Taskset(og.Task(id=name, prompt=f"Try {name}.") for name in ODDS)
        super().__init__(**{"taskset": tasks, "max_steps": 2, "score_at_limit": True} | options)

    def setup(self, task):
        pass

    def verify(self, task):
        wins, breaks = ODDS[task.id]
        if self.np_random.random() < breaks:
            raise og.Fault("The disk died.")
        return og.Verdict(bool(self.np_random.random() < wins))


class Watched(EnvGRPOTrainer):
    """Notes what the loss is given, by the episode's tokens."""

    def _compute_loss(self, model, inputs):
        for row, advantage in enumerate(inputs["advantages"].tolist()):
            kept = inputs["completion_mask"][row].bool()
            tokens = Tokens(
                inputs["prompt_ids"][row][inputs["prompt_mask"][row].bool()].tolist(),
                *(
                    inputs[name][row][kept].tolist()
                    for name in ("completion_ids", "sampling_per_token_logps", "tool_mask")
                ),
            )
            self.rows.append(SimpleNamespace(tokens=tokens, advantage=advantage))
        self.last_inputs = inputs
        return super()._compute_loss(model, inputs)

    def trained(self):
        """Each trace whose tokens reached the loss, with its advantage."""
        by_ids = {tuple(Tokens.of(trace).completion_ids): trace for trace in self.traces}
        rows = [row for row in self.rows if any(row.tokens.env_mask)]
        return [(by_ids[tuple(row.tokens.completion_ids)], row.advantage) for row in rows]

    def figure(self, name):
        return [entry[name] for entry in self.state.log_history if name in entry]


@pytest.fixture
def make(tmp_path, monkeypatch):
    traces, play = [], Stage.play

    def noting(*arguments):
        traces.extend(played := play(*arguments))
        return played

    monkeypatch.setattr(Stage, "play", noting)

    def make(tasks, *, config=(), size=4, groups=1, **options):
        settings = {
            "output_dir": tmp_path,
            "use_cpu": True,
            "bf16": False,
            "max_steps": 1,
            "learning_rate": 1e-3,
            "num_generations": size,
            "per_device_train_batch_size": size,
            "gradient_accumulation_steps": groups,
            "max_completion_length": 3,
            "pad_to_multiple_of": None,
            "logging_steps": 1,
            "save_strategy": "no",
            "report_to": "none",
            "disable_tqdm": True,
        }
        chat = ChatFormat(tokenizer_of(SMOLLM), system_prompt="Try.", tool_listing="none")
        args = trl.GRPOConfig(**settings | dict(config))
        trainer = Watched(tiny_model(), Lottery, **{"chat": chat, "args": args, "tasks": tasks} | options)
        traces.clear()
        trainer.rows, trainer.traces = [], traces
        return trainer

    return make


def test_the_loss_gets_the_sampled_ids_with_their_logprobs_and_learns(make):
    trainer = make(["even", "rare"], size=8, groups=2, config={"temperature": 0.7})
    before = tiny_model()
    trainer.train()
    assert len(trainer.rows) == len(trainer.trained()) == 16
    gain = 0
    for row, (trace, advantage) in zip(trainer.rows, trainer.trained(), strict=True):
        tokens = row.tokens
        own = [place for place, kept in enumerate(tokens.env_mask) if kept]
        assert [tokens.completion_ids[at] for at in own] == [
            id for step in trace.steps for id in step.model["token_ids"]
        ]
        rest = [id for id, kept in zip(tokens.completion_ids, tokens.env_mask, strict=True) if not kept]
        assert trainer.processing_class.decode(rest) == (
            f"<|im_end|>\n<|im_start|>user\n{trace.steps[0].messages[0]['content']}<|im_end|>\n<|im_start|>assistant\n"
        )
        old, new = (
            logprobs_of(each, tokens.prompt_ids, tokens.completion_ids, 0.7)
            for each in (before, trainer.model)
        )
        assert [tokens.logprobs[at] for at in own] == pytest.approx([old[at] for at in own], abs=1e-3)
        gain += advantage * sum(new[at] - old[at] for at in own)
    assert gain > 0.5


def test_working_out_fewer_logits_gives_trls_own_gradient(make):
    trainer = make(["even"], size=4, config={"temperature": 0.7, "entropy_coef": 0.1})
    trainer.train()
    inputs = trainer.last_inputs | {"advantages": torch.tensor([1.0, -1.0, 0.5, 2.0])}
    gradients = []
    for kind in (EnvGRPOTrainer, trl.GRPOTrainer):
        loss = kind._compute_loss(trainer, trainer.model, inputs)
        gradients.append(
            torch.cat([each.flatten() for each in torch.autograd.grad(loss, trainer.model.parameters())])
        )
    assert gradients[0].norm() > 0.1
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_a_fault_is_masked_and_left_out_of_the_baseline(make):
    trainer = make(["flaky"], size=16)
    trainer.train()
    faults = sum(trace.fault is not None for trace in trainer.traces)
    rewards = torch.tensor([trace.reward for trace, _ in trainer.trained()])
    assert faults and len(rewards) == 16 - faults and rewards.std() > 0
    assert not any(trace.fault for trace, _ in trainer.trained())
    expected = (rewards - rewards.mean()) / rewards.std()
    assert [advantage for _, advantage in trainer.trained()] == pytest.approx(expected.tolist(), abs=1e-3)
    assert [row.advantage for row in trainer.rows if not any(row.tokens.env_mask)] == [0] * faults
    assert trainer.figure("episodes/faults") == [faults]
    assert trainer.figure("episodes/success_rate") == pytest.approx([rewards.mean().item()])


def test_nothing_but_faults_moves_no_weight_and_stops_the_run(make):
    trainer = make(["down"], size=2, config={"max_steps": 9})
    with pytest.raises(og.Fault, match=r"3 batches in a row.*The disk died"):
        trainer.train()
    assert trainer.state.global_step == 2
    assert all(map(torch.equal, trainer.model.parameters(), tiny_model().parameters()))


def test_balancing_oversamples_until_a_group_is_balanced(make):
    balanced = BalancedRollout(group_size=4, budget=40, stride=4)
    trainer = make(["rare"], groups=2, balanced=balanced)
    trainer.train()
    assert 8 < len(trainer.traces) < 80 and trainer.figure("episodes/played") == [len(trainer.traces)]
    assert sorted((trace.reward, round(advantage, 2)) for trace, advantage in trainer.trained()) == (
        [(0, -0.87)] * 4 + [(1, 0.87)] * 4
    )
    assert trainer.figure("episodes/success_rate")[0] < 0.4
    assert len({trace.seed for trace in trainer.traces}) == len(trainer.traces)


@pytest.mark.parametrize(("refills", "kept"), [(0, 1), (20, 3)])
def test_groups_that_teach_nothing_are_replaced_or_masked(make, refills, kept):
    balanced = BalancedRollout(group_size=2, budget=8, stride=4)
    trainer = make(["never", "always", "even"], size=2, groups=3, balanced=balanced, refills=refills)
    trainer.train()
    assert [trace.task_id for trace, _ in trainer.trained()] == ["even"] * 2 * kept
    assert sum(row.advantage != 0 for row in trainer.rows) == 2 * kept
    logged = zip(trainer._logs["prompt"], trainer._logs["advantages"], strict=True)
    assert [task_id for task_id, advantage in logged if advantage] == ["even"] * 2 * kept


def is_noisy(trace):
    return any(each["entry_point"].endswith("ToolNoise") for each in trace.env["wrappers"])


@pytest.mark.parametrize("balanced", [None, BalancedRollout(group_size=16, budget=32, stride=8)])
def test_clean_and_noisy_episodes_are_normalised_apart(make, balanced):
    curriculum = NoiseCurriculum(Lottery, kinds=["tool.failure"])
    trainer = make(["even"], size=16, curriculum=curriculum, balanced=balanced)
    trainer.train()
    traces, advantages = zip(*trainer.trained(), strict=True)
    noisy = [*map(is_noisy, traces)]
    assert len(traces) == 16 and 2 <= sum(noisy) <= 8
    assert advantages == pytest.approx(hybrid_advantages(traces, noisy), abs=1e-5)
    assert advantages != pytest.approx(hybrid_advantages(traces, [False] * 16), abs=0.05)


def test_the_curriculum_rises_and_a_checkpoint_keeps_it(make, tmp_path):
    def run(steps, checkpoint=None):
        curriculum = NoiseCurriculum(Lottery, kinds=["tool.failure"], min_samples=2)
        trainer = make(
            ["always"],
            curriculum=curriculum,
            config={"max_steps": steps, "save_strategy": "steps", "save_steps": 2},
        )
        trainer.train(checkpoint)
        rates = {trace.env["wrappers"][0]["kwargs"]["rate"] for trace in trainer.traces if is_noisy(trace)}
        return sorted(rates), trainer.figure("noise/tool.failure")

    assert run(2) == ([0.1, 0.15], [1, 2])
    assert run(3, str(tmp_path / "checkpoint-2")) == ([0.2], [1, 2, 3])


def test_an_evaluation_plays_plain_clean_groups(make):
    trainer = make(
        ["even"],
        eval_tasks=["always", "never", "always"],
        balanced=BalancedRollout(group_size=4, budget=8),
        curriculum=NoiseCurriculum(Lottery, kinds=["tool.failure"]),
        config={"num_generations_eval": 2, "per_device_eval_batch_size": 6},
    )
    trainer.evaluate()
    assert len(trainer.traces) == 6 and not any(map(is_noisy, trainer.traces))
    assert trainer.figure("eval_episodes/success_rate") == pytest.approx([2 / 3])


def test_the_loss_stays_finite_when_a_batch_is_used_again(make):
    trainer = make(["even"], config={"num_iterations": 2, "max_steps": 2, "temperature": 0.1})
    trainer.train()
    assert len(trainer.figure("loss")) == 2 and all(map(math.isfinite, trainer.figure("loss")))


def test_the_trainers_vllm_is_asked_with_token_ids(make):
    """A stand-in with the real class's signatures, since vLLM needs a GPU."""
    trainer, asked = make(["even"]), []

    def generate(prompts, images, num_generations):
        asked.append(copy.deepcopy(prompts))
        replies = [[100 + 10 * len(asked) + number, 2] for number in range(len(prompts))]
        return prompts, replies, [[[-1.5], [-0.5]]] * len(prompts), None, None

    trainer.vllm_generation = mock.create_autospec(VLLMGeneration, instance=True)
    trainer.vllm_generation.generate.side_effect = generate
    trainer.use_vllm, trainer._last_loaded_step = True, -1
    trainer.train()
    trainer.vllm_generation.sync_weights.assert_called_once()
    assert sorted(row.tokens.prompt_ids + row.tokens.completion_ids[:-2] for row in trainer.rows) == asked[1]
    assert all(row.tokens.logprobs[:3] == [-1.5, -0.5, 0] for row in trainer.rows)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"tasks": []}, "no tasks"),
        ({"tasks": ["evn"]}, "Did you mean even"),
        ({"balanced": BalancedRollout()}, "groups of 8, but num_generations is 4"),
        ({"balanced": True}, "must be a BalancedRollout"),
        ({"refills": -1}, "refills"),
        ({"reward_funcs": len}, "sets reward_funcs itself"),
        ({"config": {"repetition_penalty": 1.2}}, "need use_vllm"),
        ({"config": {"temperature": 0.0}}, "above 0"),
        ({"config": {"use_vllm": True, "top_k": 20}}, "shrink the gradient"),
        ({"size": 2, "curriculum": NoiseCurriculum(Lottery, kinds=["tool.failure"])}, "4 or more"),
        ({"config": {"chat_template_kwargs": {"a": 1}}}, "template_kwargs"),
        ({"config": {"max_completion_length": None}}, "longest reply"),
    ],
)
def test_bad_arguments_are_refused(make, options, error):
    with pytest.raises(og.InputError, match=error):
        make(**{"tasks": ["even"]} | options)


def test_the_example_runs_on_the_real_model(tmp_path):
    sizes = "--sft-tasks 2 --layers 2 --grpo-steps 1 --groups 1 --budget 2 --eval-tasks 1 --eval-repeats 1"
    command = [
        sys.executable,
        ROOT / "examples" / "grpo.py",
        tmp_path,
        "--max-turn-tokens",
        "6",
        *sizes.split(),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (
        "Collected 2 successful episodes" in done.stdout and "step 1/1: episodes/success_rate" in done.stdout
    )
    for stage in ("untrained", "sft", "grpo"):
        assert f"{stage}: 0 of 1 episodes succeeded, on 1 unseen tasks; 0 faults." in done.stdout
        assert json.loads((tmp_path / f"{stage}.json").read_text())[0]["task_id"] == "which-namesake/301"
    assert (tmp_path / "grpo" / "model.safetensors").exists()
