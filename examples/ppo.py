"""Train PPO on one family of tasks through `Numeric`, and test it on tasks that it has not seen.

python examples/ppo.py claw|gui|swe [--family NAME] [--steps N] [--out FOLDER]

Needs the `sb3` extra. docs/training/ppo.md has the results.
"""

import argparse
import functools
import json
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import torch
from ppo_plot import plot
from ppo_policy import ChoicePolicy
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

import orchard_gym as og
from orchard_gym.wrappers import Numeric


@dataclass(frozen=True)
class Setup:
    env_id: str
    env_options: dict
    family: str | None  # None: the whole taskset
    steps: int  # choices to train for
    envs: int
    rollout: int  # choices between updates
    processes: bool = False
    lean: float = 0  # see `Scorer`
    commands: Sequence[str] = ()
    at_limit: float = 0  # in training, the reward for right work that the agent did not hand in


SETUPS = {
    "claw": Setup(
        "Orchard/Claw-v0", {"max_steps": 6}, "when-i-ordered", 60_000, envs=32, rollout=2048, lean=3
    ),
    "gui": Setup(
        "Orchard/GUI-v0",
        {"max_steps": 3, "viewport": (640, 480)},
        "press-button",
        8_000,
        envs=2,
        rollout=256,
        processes=True,
        at_limit=0.2,
    ),
    "swe": Setup(
        "Orchard/SWE-v0",
        {"max_steps": 4},
        None,
        512,
        envs=2,
        rollout=128,
        processes=True,
        commands=["ls", "git status --short", "python -m unittest"],
    ),
}
TRAINING = range(1, 301)  # in Claw's and the GUI's tasksets; dev, test and further tasks follow


class Among(gym.Wrapper):
    """Draws each episode's task from a list."""

    def __init__(self, env: gym.Env, task_ids: Sequence[str]) -> None:
        super().__init__(env)
        self.task_ids, self.rng = task_ids, np.random.default_rng()

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        return self.env.reset(seed=seed, options={"task_id": self.rng.choice(self.task_ids)})


class PartCredit(gym.Wrapper):
    """Work that is scored at the limit earns a share of its reward, and is no success."""

    def __init__(self, env: gym.Env, share: float) -> None:
        super().__init__(env)
        self.share = share

    def step(self, action):
        obs, reward, terminated, truncated, info = self.env.step(action)
        if "limit" in info:
            reward, info = reward * self.share, info | {"is_success": False}
        return obs, reward, terminated, truncated, info


def make(setup: Setup, **options) -> Numeric:
    env = gym.make(setup.env_id, **setup.env_options, **options)
    return Numeric(env, commands=setup.commands, max_choices=32)


def make_for_training(setup: Setup) -> gym.Env:
    env = PartCredit(make(setup, score_at_limit=setup.at_limit > 0), setup.at_limit)
    return Among(env, [f"{setup.family}/{number}" for number in TRAINING]) if setup.family else env


# Testing. A policy gets the observation and the number of choices made so far.

Policy = Callable[[dict, int], int]


class Played(NamedTuple):
    success: bool | None  # None for a fault
    actions: tuple[int, ...]


def play(env: Numeric, policy: Policy, task_ids: Sequence[str]) -> list[Played]:
    episodes = []
    for task_id in task_ids:
        obs, info = env.reset(seed=0, options={"task_id": task_id})
        actions, ended = [], False
        while not ended:
            actions.append(int(policy(obs, len(actions))))
            obs, _, terminated, truncated, info = env.step(actions[-1])
            ended = terminated or truncated
        episodes.append(Played(info.get("is_success"), tuple(actions)))
    return episodes


def rate(episodes: Sequence[Played]) -> float:
    return sum(each.success is True for each in episodes) / len(episodes)


def repeating(actions: Sequence[int]) -> Policy:
    return lambda obs, made: actions[made % len(actions)]


def following(network: ChoicePolicy, *, deterministic: bool) -> Policy:
    return lambda obs, _: network.predict(obs, action_masks=obs["mask"], deterministic=deterministic)[0]


def best_blind(env: Numeric, candidates: Sequence[Sequence[int]], task_ids: Sequence[str]) -> float:
    """The success of the best of some policies that never look. A twentieth of the tasks picks it."""
    trial = task_ids[: max(len(task_ids) // 20, 1)]
    best = max(candidates, key=lambda actions: rate(play(env, repeating(actions), trial)))
    return rate(play(env, repeating(best), task_ids))


def test(model: MaskablePPO, env: Numeric, task_ids: Sequence[str], seed: int) -> dict:
    rng = np.random.default_rng(seed)
    trained = play(env, following(model.policy, deterministic=True), task_ids)
    first_menu = int(env.reset(options={"task_id": task_ids[0]})[0]["mask"].sum())
    wins = Counter(each.actions for each in trained if each.success)
    success = {
        "ppo": rate(trained),
        "random": rate(play(env, lambda obs, _: rng.integers(obs["mask"].sum()), task_ids)),
        "best constant": best_blind(env, [[action] for action in range(first_menu)], task_ids),
        # Stronger than a constant: the trained policy's most common win, replayed on every task.
        "fixed sequence": rate(play(env, repeating(wins.most_common(1)[0][0]), task_ids)) if wins else 0.0,
    }
    if model.policy_kwargs["features_extractor_kwargs"]["lean"]:
        fresh = ChoicePolicy(env.observation_space, env.action_space, lambda _: 0, **model.policy_kwargs)
        success["untrained"] = rate(play(env, following(fresh, deterministic=False), task_ids))
    return {
        "tasks": len(task_ids),
        "success": success,
        "missed": [name for name, each in zip(task_ids, trained, strict=True) if each.success is False],
        "faults": sum(each.success is None for each in trained),
    }


# Training.


class Curve(BaseCallback):
    """Records the success of the training episodes, and stops when the time is up."""

    def __init__(self, every: int, seconds: float) -> None:
        super().__init__()
        self.every, self.seconds, self.began = every, seconds, time.monotonic()
        self.points: list[dict] = []
        self.endings: list[dict] = []

    def _on_step(self) -> bool:
        self.endings += [info for info in self.locals["infos"] if "is_success" in info]
        if self.num_timesteps >= self.every * (len(self.points) + 1):
            self.record()
        return time.monotonic() - self.began < self.seconds

    def _on_training_end(self) -> None:
        if self.num_timesteps > self.every * (len(self.points) + 0.5):
            self.record()

    def record(self) -> None:
        if not self.endings:
            return
        steps, seconds, episodes = self.num_timesteps, time.monotonic() - self.began, len(self.endings)
        success = sum(info["is_success"] for info in self.endings) / episodes
        rewarded = sum(info["episode"]["r"] > 0 for info in self.endings) / episodes
        self.endings = []
        self.points.append(
            {
                "steps": steps,
                "seconds": seconds,
                "episodes": episodes,
                "success": success,
                "rewarded": rewarded,
            }
        )
        print(f"{steps:>9,} steps {seconds:>5.0f} s  {success:6.1%} of {episodes} episodes", flush=True)


def train(setup: Setup, seed: int, minutes: float) -> tuple[MaskablePPO, list[dict]]:
    curve = Curve(max(setup.steps // 25, setup.rollout), minutes * 60)
    envs = make_vec_env(
        functools.partial(make_for_training, setup),
        setup.envs,
        seed=seed,
        vec_env_cls=SubprocVecEnv if setup.processes else DummyVecEnv,
    )
    try:
        model = MaskablePPO(
            ChoicePolicy,
            envs,
            n_steps=setup.rollout // setup.envs,
            batch_size=setup.rollout // 4,
            n_epochs=4,
            learning_rate=3e-3,
            gamma=0.95,
            gae_lambda=1.0,
            ent_coef=0.0,  # until the first win it would be the only gradient, and Adam would magnify it
            normalize_advantage=False,
            policy_kwargs={
                "features_extractor_kwargs": {"lean": setup.lean},
                "optimizer_kwargs": {"eps": 1e-8},
            },
            seed=seed,
            device="cpu",
        )
        return model.learn(setup.steps, callback=curve), curve.points
    finally:
        envs.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("domain", choices=SETUPS)
    parser.add_argument("--family", help="another family of Claw's mobile or the GUI's starter")
    parser.add_argument("--steps", type=int, help="choices to train for")
    parser.add_argument("--minutes", type=float, default=12, help="stop training by then")
    parser.add_argument("--tasks", type=int, default=200, help="unseen tasks to test on")
    parser.add_argument("--lean", type=float, help="the first policy's liking for the request's words")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="a folder for the results (default: ppo-DOMAIN)")
    args = parser.parse_args()
    setup = SETUPS[args.domain]
    if args.family and not setup.family:
        parser.error("--family is for claw and gui")
    if args.tasks < 1 or args.minutes <= 0 or (args.steps is not None and args.steps < 1):
        parser.error("--steps, --minutes and --tasks must be positive")
    setup = replace(setup, family=args.family or setup.family, steps=args.steps or setup.steps)
    setup = setup if args.lean is None else replace(setup, lean=args.lean)
    out = args.out or Path(f"ppo-{args.domain}")
    torch.set_num_threads(1)  # the network is small, and the envs need the cores

    with make(setup, split="test") as env:
        if setup.family:
            unseen = [f"{setup.family}/{TRAINING.stop + number}" for number in range(args.tasks)]
        else:
            unseen = [task.id for task in og.get_tasks(env)[: args.tasks]]
        try:
            env.reset(options={"task_id": unseen[0]})
        except og.InputError as error:
            parser.error(str(error))
        out.mkdir(parents=True, exist_ok=True)
        model, curve = train(setup, args.seed, args.minutes)
        model.save(out / "model.zip")
        tested = test(model, env, unseen, args.seed)

    title = f"{setup.env_id} {setup.family or ''}".strip()
    results = {"version": 1, "env": setup.env_id, "family": setup.family, "seed": args.seed, "curve": curve}
    (out / "results.json").write_text(json.dumps(results | tested, indent=1))
    (out / "curve.svg").write_text(plot(title, curve, tested["success"]))
    print(f"Success on {tested['tasks']} unseen tasks, with {tested['faults']} faults:")
    for name, success in tested["success"].items():
        print(f"  {name:<15}{success:6.1%}")


if __name__ == "__main__":
    main()
