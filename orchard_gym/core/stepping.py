"""One step of a running episode: act, find out whether it has ended, and tell the agent."""

import math

import gymnasium as gym
import numpy as np

from orchard_gym.core import messages as texts
from orchard_gym.core import seam
from orchard_gym.core.acting import Acting
from orchard_gym.core.calls import FINISH
from orchard_gym.core.episode import Episode, fault_info, final_info, final_reward
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.messages import Message
from orchard_gym.core.seam import Hooks, Info, Limit, Observation
from orchard_gym.core.tasks import Task, Verdict


class Stepping(Acting, gym.Env[Observation, str]):
    """The base of `ToolEnv`. The built-in domains override the first three methods."""

    _max_steps: int | None
    _score_at_limit: bool

    def _news(self) -> list[Message]:
        """User messages and notifications that arrived during the step."""
        return []

    def _observe(self, obs: Observation, info: Info) -> None:
        """Add the domain's own keys."""

    def _final_info(self) -> Info:
        """The domain's own keys for any ending but a fault."""
        return {}

    def _verdict(self, task: Task) -> Verdict:
        raise NotImplementedError

    def step(self, action: str) -> tuple[Observation, float, bool, bool, Info]:
        episode = self._running_episode()
        if not isinstance(action, str):
            raise TypeError(
                f"An action is a string, not {type(action).__name__}. Write a call with og.call(...), "
                "or pass an assistant message as JSON."
            )
        if action is FINISH:
            raise InputError("og.FINISH is for agents and vector envs. End a single env with og.finish(env).")
        hooks = seam.active_hooks(self)
        if hooks.wrappers and hooks.mark is not episode.mark:
            hooks.check_started(episode.mark)
        episode.format_error, episode.deadline = False, math.inf
        messages: list[Message] = []
        reward, terminated, truncated, info = 0.0, False, False, {}
        try:
            if seam.finishing.get() is self:
                episode.submitted = True
            else:
                episode.steps += 1
                if self.render_mode:
                    episode.transcript.append(("agent", action))
                self._act(episode, hooks, action, messages)
                messages += self._news()
                for hook in hooks.on_messages:
                    messages = hook(messages)
            limit = None if episode.submitted or episode.wrecked else self._limit_reached(episode, hooks)
            if limit or episode.submitted or episode.wrecked:
                episode.over = True
                terminated, truncated = limit is None or limit.score, limit is not None
                info = self._final_info() | ({"limit": limit.name} if limit else {})
                if limit and not limit.score:
                    verdict = Verdict(False, reason=limit.reason)
                else:
                    verdict = episode.wrecked or self._verdict(episode.task)
                for wrapper in hooks.wrappers:
                    verdict = wrapper._on_verdict(verdict)
                reward, info = final_reward(verdict), info | final_info(verdict)
        except Fault as fault:
            episode.over, terminated, truncated = True, False, True
            info = fault_info(fault)
        try:
            obs, info = self._tell(episode, hooks, messages, info)
        except Fault as fault:  # such as a screenshot of a browser that has died
            episode.over, reward, terminated, truncated = True, 0.0, False, True
            obs, info = self._tell_plainly(episode, messages, info if "fault" in info else fault_info(fault))
            info |= {"noise": episode.noise} if hooks.makes_noise else {}
        if episode.format_error:
            info["format_error"] = True
        return obs, reward, terminated, truncated, info

    def _running_episode(self) -> Episode:
        if self._episode is None or self._episode.over:
            raise gym.error.ResetNeeded("There is no running episode. Call reset().")
        return self._episode

    def _limit_reached(self, episode: Episode, hooks: Hooks) -> Limit | None:
        for hook in hooks.limits:
            if limit := hook():
                episode.reach(limit)
        if self._max_steps is not None and episode.steps >= self._max_steps:
            episode.reach(
                Limit("steps", f"The limit of {self._max_steps} steps was reached.", self._score_at_limit)
            )
        return episode.limit

    def _tell(
        self, episode: Episode, hooks: Hooks, messages: list[Message], info: Info
    ) -> tuple[Observation, Info]:
        messages = texts.fit(messages)
        obs = {"text": texts.to_text(messages)}
        info = {"task_id": episode.task.id, "messages": messages, **info}
        self._observe(obs, info)
        for hook in hooks.on_observation:
            hook(obs, info)
        if hooks.makes_noise:
            info["noise"], episode.noise = episode.noise, []
        if self.render_mode:
            episode.transcript += [(message["role"], message["content"]) for message in messages]
            if "reason" in info:
                episode.transcript.append(("verdict", info["reason"]))
        return obs, info

    def _tell_plainly(
        self, episode: Episode, messages: list[Message], info: Info
    ) -> tuple[Observation, Info]:
        """An observation that needs nothing of the world or the wrappers. Images are black."""
        assert isinstance(self.observation_space, gym.spaces.Dict)
        obs: Observation = {
            key: np.zeros(space.shape or (), space.dtype) for key, space in self.observation_space.items()
        }
        messages = texts.fit(messages)
        obs["text"] = texts.to_text(messages)
        return obs, {"task_id": episode.task.id, "messages": messages, **info}
