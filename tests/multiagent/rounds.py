"""Whole episodes of a team."""

import json
from collections import defaultdict
from dataclasses import dataclass, field

import orchard_gym as og


@dataclass
class Rounds:
    """`shown` is, by agent, all that it could read: its prompt, its tools, and each observation and info."""

    shown: dict = field(default_factory=lambda: defaultdict(str))
    actions: list = field(default_factory=list)
    reward: float = 0.0
    info: dict = field(default_factory=dict)

    def calls(self, agent):
        return [json.loads(action) for who, action in self.actions if who == agent and action]


def play(team, task_id=None, seed=0, **policies):
    """Agents with no policy of their own play the reference. An idle agent is not asked."""
    observations, infos = team.reset(seed=seed, options={"task_id": task_id})
    done = Rounds()
    for agent in team.agents:
        done.shown[agent] += og.get_system_prompt(team.view(agent)) + json.dumps(
            og.get_tools(team.view(agent))
        )
    while team.agents:
        actions = {}
        for agent in team.agents:
            obs, info = observations[agent], infos[agent]
            assert obs in team.observation_space(agent)
            done.shown[agent] += f"\n{obs['text']}\n{info}"
            if not info["idle"]:
                policy = policies.get(agent)
                actions[agent] = policy(obs, info) if policy else og.oracle_action(team.view(agent))
        done.actions += actions.items()
        observations, rewards, _, _, infos = team.step(actions)
    (done.reward,) = set(rewards.values())
    done.info = next(iter(infos.values()))
    return done


def play_alone(env, task_id=None, seed=0):
    """The reference, in a single-agent env. Returns the reward and the last info."""
    _, info = env.reset(seed=seed, options={"task_id": task_id})
    while "reason" not in info:
        _, reward, _, _, info = env.step(og.oracle_action(env))
    return reward, info


def silent(obs, info):
    return ""


def names(view):
    return [tool["function"]["name"] for tool in og.get_tools(view)]


def texts(info):
    return [message["content"] for message in info["messages"]]
