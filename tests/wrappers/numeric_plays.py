"""Playing `Numeric` by the names of its choices, and a shop with every kind of parameter."""

import enum
import hashlib
from typing import Annotated, Literal

import gymnasium as gym
import numpy as np
import pydantic

import orchard_gym as og
from orchard_gym.wrappers import Numeric


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


def shop_tasks(prompt='Ship 3 of "Blue Mug" to ann@example.com.', **fields):
    fields = {"id": "ship/1", "data": {"want": "p2"}} | fields
    return og.Taskset([og.Task(prompt=prompt, **fields)])


class Shop(og.ToolEnv):
    forkable = True

    def __init__(self, *, taskset=None, products=3, **options):
        super().__init__(taskset=shop_tasks() if taskset is None else taskset, **options)
        self.names = ["Red Cup", "Green Jug", "Blue Mug", *(f"Thing {n}" for n in range(3, products))]

    def setup(self, task):
        self.shipped = []

    @og.tool(read_only=True)
    def products(self) -> list:
        """List the products."""
        return [{"product_id": f"p{n}", "name": name, "price": n + 0.5} for n, name in enumerate(self.names)]

    @og.tool
    def ship(
        self,
        product_id: str,
        count: Annotated[int, pydantic.Field(ge=1, le=500)] = 1,
        speed: Speed = Speed.SLOW,
        notify: list[str] | None = None,
        gift: bool = False,
        layers: Annotated[int, pydantic.Field(ge=1, le=3)] = 1,
        box: Literal["plain"] = "plain",
    ) -> str:
        """Ship a product."""
        self.shipped.append((product_id, count, speed, notify, gift, layers))
        return "Shipped."

    @og.tool
    def configure(self, settings: dict[str, int]) -> None:
        """Takes nothing that a menu can give."""

    def verify(self, task):
        won = [each[0] for each in self.shipped] == [task.data["want"]]
        return og.Verdict(won, reward=2.5 * won, reason=f"It wanted {task.data['want']}.")


def labels(env):
    return [name.split("): ")[-1] for name in env.get_wrapper_attr("action_names")()]


def pick(env, *wanted):
    for label in wanted:
        result = env.step(labels(env).index(label))
    return result


def digest(obs):
    return hashlib.sha256(b"".join(obs[key].tobytes() for key in sorted(obs))).hexdigest()


def wander(env, steps, seed=0):
    """Random choices over as many episodes as it takes. Yields the names offered, and the step's values."""
    rng = np.random.default_rng(seed)
    env.reset(seed=seed)
    for _ in range(steps):
        names = env.get_wrapper_attr("action_names")()
        result = env.step(rng.integers(len(names)))
        yield names, *result
        if result[2] or result[3]:
            env.reset()


def course(env, steps=150):
    return [(names, digest(obs)) for names, obs, *_ in wander(env, steps)]


def claw(**options):
    return Numeric(gym.make("Orchard/Claw-v0", **{"max_steps": 8} | options))
