"""Whole episodes under wrappers."""

import json
from dataclasses import dataclass, field

import orchard_gym as og


@dataclass
class Play:
    """`infos` and `texts` start with those of `reset`, so action N led to entry N + 1."""

    actions: list = field(default_factory=list)
    infos: list = field(default_factory=list)
    texts: list = field(default_factory=list)
    reward: float = 0.0

    @property
    def noise(self):
        return [entry for info in self.infos for entry in info.get("noise", [])]

    @property
    def calls(self):
        return [json.loads(action) for action in self.actions]

    @property
    def reason(self):
        return self.infos[-1].get("reason")


def play(env, task_id=None, seed=0, actions=None):
    """The reference solution, or else these actions, blindly."""
    obs, info = env.reset(seed=seed, options={"task_id": task_id})
    done, left = Play([], [info], [obs["text"]]), iter(actions or ())
    while "reason" not in info:
        assert len(done.actions) < 2000, "the episode does not end"
        action = og.oracle_action(env) if actions is None else next(left, None)
        obs, done.reward, _, _, info = og.finish(env) if action is None else env.step(action)
        done.actions += [] if action is None else [action]
        done.infos.append(info)
        done.texts.append(obs["text"])
    return done
