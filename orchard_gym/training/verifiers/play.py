"""One rollout's episode. All that could take long runs off verifiers' event loop."""

import asyncio
from typing import Any

import pydantic
import verifiers.v1 as vf

from orchard_gym.core.calls import FINISH
from orchard_gym.core.errors import Fault
from orchard_gym.core.functions import get_system_prompt, get_tools
from orchard_gym.core.messages import Message, to_messages
from orchard_gym.rollouts.async_env import AsyncEnv
from orchard_gym.rollouts.env_recipe import EnvRecipe


class Play:
    """Attributes:
    ending: The reward and the verdict, or the fault, once the episode is over.
    """

    def __init__(self, env: AsyncEnv) -> None:
        self.env = env
        self.ending: dict[str, Any] | None = None
        self._reward = 0.0

    @classmethod
    async def of(cls, stored_env: dict[str, Any]) -> "Play":
        return cls(await asyncio.to_thread(lambda: AsyncEnv(EnvRecipe.from_json(stored_env).make)))

    async def reset(self, task_id: str, seed: int) -> None:
        try:
            self._seen = await self.env.reset(seed=seed, options={"task_id": task_id})
        except Fault as fault:
            self.ending = {"fault": fault.code, "reason": str(fault)}
            return
        self.system_prompt = await asyncio.to_thread(get_system_prompt, self.env)
        self.tools = await asyncio.to_thread(get_tools, self.env)

    async def news(self) -> list[Message]:
        return await asyncio.to_thread(to_messages, *self._seen)

    async def step(self, action: str) -> None:
        obs, reward, terminated, truncated, info = await self.env.step(action)
        self._seen, self._reward = (obs, info), self._reward + float(reward)
        if "fault" in info:
            self.ending = {"fault": info["fault"], "reason": info.get("reason", "")}
        elif terminated or truncated:
            told: dict[str, Any] = {key: info[key] for key in ("progress", "reason", "limit") if key in info}
            self.ending = {"reward": self._reward, "is_success": bool(info.get("is_success")), **told}

    async def finish(self) -> dict[str, Any]:
        if self.ending is None:
            await self.step(FINISH)
        assert self.ending is not None
        return self.ending


class PlayState(vf.State):
    _play: Play | None = pydantic.PrivateAttr(None)
