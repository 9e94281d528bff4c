"""`Numeric`."""

import operator
from collections.abc import Sequence
from typing import Annotated, Any

import gymnasium as gym
import numpy as np
import pydantic
from numpy.typing import NDArray
from PIL import Image

from orchard_gym.core import seam
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.functions import base_of, get_tools
from orchard_gym.core.seam import AnyEnv, Info, Observation, StepResult
from orchard_gym.core.tools import explain
from orchard_gym.wrappers.base import Options
from orchard_gym.wrappers.numeric import features
from orchard_gym.wrappers.numeric.menus import IDLE, Menus
from orchard_gym.wrappers.numeric.parameters import Signature, read_tool
from orchard_gym.wrappers.numeric.sight import Sight

_Side = Annotated[int, pydantic.Field(ge=1, le=4096)]


class _Options(Options):
    commands: list[Annotated[str, pydantic.Field(min_length=1)]]
    max_choices: Annotated[int, pydantic.Field(ge=2, le=4096)]
    image_size: Annotated[list[_Side], pydantic.Field(min_length=2, max_length=2)] | None


class Numeric(gym.Wrapper[Observation, Any, Observation, str], gym.utils.RecordConstructorArgs):
    """Arrays for observations, and a masked menu for actions. See docs/training/ppo.md.

    A call takes several choices: the tool, then its arguments. Only the last of them steps the env.

    Args:
        commands: Shell commands to choose from, or whole calls written with `og.call`.
        max_choices: The size of the action space. A longer menu comes in pages.
        image_size: Keep the screenshot, scaled to this width and height.
    """

    forkable = True

    def __init__(
        self,
        env: AnyEnv,
        *,
        commands: Sequence[str] = (),
        max_choices: int = 64,
        image_size: Sequence[int] | None = None,
    ) -> None:
        base_of(env)
        if any(isinstance(wrapper, Numeric) for wrapper in seam.wrappers_of(env)):
            raise InputError("Numeric: the env is numeric already.")
        try:
            options = self._options = _Options(
                commands=_plain(commands), max_choices=_plain(max_choices), image_size=_plain(image_size)
            )
        except pydantic.ValidationError as error:
            raise InputError(f"Numeric: {explain(error)}.") from None
        gym.utils.RecordConstructorArgs.__init__(self, **options.model_dump())
        gym.Wrapper.__init__(self, env)

        size = options.max_choices
        spaces: dict[str, gym.Space[Any]] = {
            "state": gym.spaces.Box(-1, 1, (features.STATE_SIZE,), np.float32),
            "choices": gym.spaces.Box(-1, 1, (size * features.CHOICE_SIZE,), np.float32),
            "mask": gym.spaces.Box(0, 1, (size,), np.float32),
        }
        if options.image_size:
            if "image" not in getattr(env.observation_space, "spaces", ()):
                raise InputError(
                    f"Numeric: image_size is set, but {type(env.unwrapped).__name__} shows no image."
                )
            width, height = options.image_size
            spaces["image"] = gym.spaces.Box(0, 255, (height, width, 3), np.uint8)
        self.observation_space = gym.spaces.Dict(spaces)
        self.action_space = gym.spaces.Discrete(size)
        self._menus: Menus | None = None  # while an episode runs
        self._schemas: list[Any] = []
        self._tools: list[Signature] = []

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Observation, Info]:
        try:
            obs, info = self.env.reset(seed=seed, options=options)
        except Fault:
            self._menus = None
            raise
        schemas = get_tools(self.env)
        for outer in seam.active_hooks(self.unwrapped).wrappers:
            schemas = outer._on_tools(schemas)
        if schemas != self._schemas:
            self._schemas, self._tools = (
                schemas,
                [read_tool(each, on_screen="elements" in info) for each in schemas],
            )
        self._sight = Sight()
        self._task_id = info["task_id"]
        self._take_in(obs, info)
        self._menus = Menus(self._tools, self._options.commands, self._options.max_choices, self._sight)
        return self._observation(self._menus), info

    def step(self, action: Any) -> StepResult:
        """Make a choice. Text goes to the env as it is, which serves `og.finish` and `og.oracle_action`."""
        menus = self._open_menus()
        if not isinstance(action, str):
            index = self._index(action)
            action = menus.choose(index) if index < len(menus.choices) else IDLE
            if action is None:
                return self._observation(menus), 0.0, False, False, {"task_id": self._task_id, "messages": []}
        try:
            obs, reward, terminated, truncated, info = self.env.step(action)
            self._take_in(obs, info)
        finally:
            menus.begin()
        if terminated or truncated:
            self._menus = None
        return self._observation(menus), reward, terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions are choices now. Between episodes the first is, so that a policy can be asked."""
        return np.arange(self._options.max_choices) < (len(self._menus.choices) if self._menus else 1)

    def action_names(self) -> list[str]:
        """What each unmasked action means now, for people."""
        menus = self._open_menus()
        draft = menus.draft
        if draft.tool is None:
            return [choice.label for choice in menus.choices]
        given = [f"{parameter.name}={choice.label}" for parameter, choice in draft.arguments]
        given += [f"{parameter.name}=?" for parameter in draft.asked[:1]]
        return [f"{draft.tool}({', '.join(given)}): {choice.label}" for choice in menus.choices]

    def _open_menus(self) -> Menus:
        if self._menus is None:
            raise gym.error.ResetNeeded("There is no running episode. Call reset().")
        return self._menus

    def _index(self, action: Any) -> int:
        try:
            index = operator.index(action)
        except TypeError:
            index = -1
        if not 0 <= index < self._options.max_choices:
            last = self._options.max_choices - 1
            raise InputError(f"Numeric: an action is a whole number from 0 to {last}, not {action!r}.")
        return index

    def _take_in(self, obs: Observation, info: Info) -> None:
        self._sight.see(info["messages"], info.get("elements", ()))
        self._history = features.of_history(self._sight)
        if size := self._options.image_size:
            self._image = np.array(
                Image.fromarray(obs["image"]).resize((size[0], size[1]), Image.Resampling.BOX)
            )

    def _observation(self, menus: Menus) -> Observation:
        size = self._options.max_choices
        obs: Observation = {
            "state": features.of_state(self._history, menus.draft),
            "choices": features.of_choices(menus.choices, menus.draft, self._sight, size),
            "mask": (np.arange(size) < len(menus.choices)).astype(np.float32),
        }
        if self._options.image_size:
            obs["image"] = self._image.copy()
        return obs


def _plain(option: object) -> Any:
    if isinstance(option, np.ndarray | np.generic):
        return option.tolist()
    return [_plain(each) for each in option] if isinstance(option, tuple | list) else option
