"""`Orchard/GUI-v0`."""

import contextlib
import copy
import dataclasses
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import gymnasium as gym
import numpy as np
import pydantic

from orchard_gym.core.calls import Call
from orchard_gym.core.capabilities import Talk
from orchard_gym.core.errors import EpisodeFailed, Fault, InputError
from orchard_gym.core.interrupting import OutOfTime
from orchard_gym.core.messages import Message
from orchard_gym.core.seam import Info, Observation
from orchard_gym.core.task_files import check_source, load_taskset
from orchard_gym.core.tasks import Task, Taskset, Verdict
from orchard_gym.core.tools import Tool, check_options, tools_of
from orchard_gym.envs.gui import observation, rows, tasksets
from orchard_gym.envs.gui.browser import chromium
from orchard_gym.envs.gui.controls import Controls
from orchard_gym.envs.gui.display import Display
from orchard_gym.envs.gui.formats import FORMATS, Coordinates, Screen
from orchard_gym.envs.gui.noise.env import DisturbableEnv
from orchard_gym.envs.gui.raw_controls import RawControls
from orchard_gym.envs.gui.row_scenes import CheckedScene, JudgedScene
from orchard_gym.envs.gui.scene import VIEWPORT, Scene, SceneTaskset
from orchard_gym.envs.gui.solving import SolvingEnv
from orchard_gym.envs.gui.visit import Recipe, Visit
from orchard_gym.models.judge import ScreenJudge

_RULES = """\
You use a web browser for the user. Do their task, and change nothing else. After each step you get a \
screenshot. A point is [x, y] from the top left corner, with x from 0 to {0} and y from 0 to {1}.\
"""
_OWN_FORMAT = "When the task is done, call done, with the answer if one was asked for."
_ELEMENT_IDS = "In place of a point, you can give an element's number."


class _Options(pydantic.BaseModel):
    viewport: rows.Viewport | None
    coordinates: Coordinates | None
    action_format: Literal[tuple(FORMATS)] | None  # type: ignore[valid-type]
    marks: pydantic.StrictBool
    page_text: Literal["elements", "tree"] | None


class GUIEnv(SolvingEnv, DisturbableEnv):
    """Do a task in a real browser, from screenshots. See docs/gui.md.

    Args:
        max_steps: By default the taskset's own, which is 50 unless its tasks are long.
        viewport: Width and height. By default the taskset's own, or 1280×720.
        coordinates: `pixels`, `normalized` (0 to 1000) or `resized`. By default the action format's own.
        action_format: `qwen`, `ui-tars`, `ui-tars-1.5`, `anthropic` or `openai`.
        marks: Whether each element's box and id are drawn on the screenshot.
        page_text: Adds the `elements`, or the accessibility `tree`, to the text.
        judge: `model`, `base_url` and `api_key_env` of a vision model, for tasks that have no check.
        **options: As for `ToolEnv`.
    """

    forkable = True
    _talk = Talk(closing_tools={"done": "response"}, not_spoken=["\n\nIt is "])

    def __init__(
        self,
        *,
        taskset: str | os.PathLike[str] | Taskset = "starter",
        max_steps: int | Literal["taskset"] | None = "taskset",
        viewport: Sequence[int] | None = None,
        coordinates: Coordinates | None = None,
        action_format: str | None = None,
        marks: bool = False,
        page_text: Literal["elements", "tree"] | None = None,
        judge: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        self._options = check_options(
            _Options,
            viewport=viewport,
            coordinates=coordinates,
            action_format=action_format,
            marks=marks,
            page_text=page_text,
        )
        self._format = FORMATS[action_format] if action_format else None
        self._judge = None if judge is None else ScreenJudge(judge)
        super().__init__(taskset=taskset, max_steps=None if max_steps == "taskset" else max_steps, **options)
        if max_steps == "taskset":
            self._max_steps = self._taskset_steps()
        if isinstance(self._taskset, SceneTaskset) and self._taskset.user_replies:
            self._talk = dataclasses.replace(self._talk, real_questions="in `done`")
        width, height = self._options.viewport or self._own_viewport()
        self._screen = Screen(
            width, height, coordinates or (self._format.coordinates if self._format else "pixels")
        )
        image = copy.copy(_image_space(width, height))
        self.observation_space = gym.spaces.Dict(text=self.observation_space["text"], image=image)  # type: ignore[index]
        self.system_prompt = _RULES.format(*self._screen.size)
        if self._format:
            self.system_prompt += f"\n\n{self._format.instructions(self._screen)}"
            self._call_form, self._stops_at_error = self._format.example, True
        else:
            self.system_prompt += f" {_ELEMENT_IDS}" * bool(marks or page_text) + f" {_OWN_FORMAT}"

    def setup(self, task: Task) -> None:
        recipe = Recipe(
            self._scene_maker(task),
            self._screen,
            int(self.np_random.integers(2**31)),
            with_tree=self._options.page_text == "tree",
        )
        try:
            self._visit = Visit(recipe, chromium.acquire(self))
        except Fault as fault:
            if fault.code != "browser_lost":
                raise
            self._visit = Visit(recipe, chromium.acquire(self))  # it may have died before this episode
        self._display, self._delays = Display.of(self._visit.sight), 0

    def verify(self, task: Task) -> Verdict:
        return self._running.verdict()

    def teardown(self) -> None:
        visit, self._visit = self._visit, None
        if visit:
            visit.close()

    def render(self) -> Any:
        if self.render_mode != "rgb_array":
            return super().render()
        if self._visit is None:
            return np.zeros((self._screen.height, self._screen.width, 3), np.uint8)
        return observation.image_of(self._display.shown, self._screen, marks=self._options.marks)

    def close(self) -> None:
        super().close()
        chromium.release(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> "GUIEnv":
        twin = memo[id(self)] = object.__new__(type(self))
        memo[id(self._format)] = self._format
        vars(twin).update(copy.deepcopy(vars(self) | {"_visit": None}, memo))
        if self._visit:
            with contextlib.ExitStack() as undo:
                undo.callback(chromium.release, twin)
                twin._visit = self._visit.fork(chromium.acquire(twin))
                undo.pop_all()
        return twin

    # Tasks.

    def _load_taskset(self, source: str) -> Taskset:
        if (taskset := tasksets.built_in(source)) is not None:
            return taskset
        check_source(source, tasksets.VERSIONS)
        return load_taskset(source, rows.to_task)

    def _own_viewport(self) -> tuple[int, int]:
        if isinstance(self._taskset, SceneTaskset):
            return self._taskset.viewport
        tasks = [self._taskset.get(self._pinned_id)] if self._pinned_id else self._taskset
        sizes = {rows.Site.of(task).viewport or VIEWPORT: task.id for task in tasks} or {VIEWPORT: ""}
        if len(sizes) > 1:
            first, second, *_ = sizes.values()
            raise InputError(
                f"Tasks {first} and {second} differ in their viewport, but an env has only one. "
                "Pass viewport or task_id."
            )
        return next(iter(sizes))

    def _scene_maker(self, task: Task) -> Callable[[], Scene]:
        if isinstance(self._taskset, SceneTaskset):
            return functools.partial(self._taskset.scene, task)
        site = rows.Site.of(task)
        solution = (
            None if task.solution is None else self._in_own_units(self._read_actions(task, task.solution))
        )
        if site.check is None:
            return functools.partial(JudgedScene, task, site, solution, self._judge)
        return functools.partial(CheckedScene, task, site, solution)

    def _is_live(self, task: Task) -> bool:
        return not isinstance(self._taskset, SceneTaskset) and rows.Site.of(task).is_live

    # Acting.

    def _tools(self) -> Mapping[str, Tool]:
        return tools_of(RawControls if self._format else Controls)

    def _schemas(self) -> list[Any]:
        if self._format:
            return copy.deepcopy(self._format.tools(self._screen))
        schemas = super()._schemas()
        for schema in schemas:
            for name, parameter in schema["function"]["parameters"]["properties"].items():
                if name.endswith("point_2d"):
                    parameter["anyOf"][0]["items"] |= {"minimum": 0, "maximum": max(self._screen.size)}
        return schemas

    def _parse(self, action: str) -> list[Call]:
        if self._format is None:
            return super()._parse(action)
        calls = self._format.read(action, self._screen, set(self._known_names()) - set(self._tools()))
        return super()._parse(action) if calls is None else calls

    # Observing.

    def _opening(self, task: Task) -> list[Message]:
        return [{"role": "user", "content": self._running.prompt or task.prompt}, self._described()]

    def _news(self) -> list[Message]:
        visit, episode = self._running, self._running_episode()
        try:
            if not episode.wrecked:
                # Once the time is up, the last screenshot has to do.
                with contextlib.suppress(OutOfTime):
                    self._look()
        except EpisodeFailed as error:
            episode.wrecked = Verdict(False, reason=str(error))
        self._display.show(visit.sight)
        reply, visit.reply = visit.reply, None
        return [*([{"role": "user", "content": reply}] if reply else []), self._described()]

    def _described(self) -> Message:
        text = observation.describe(self._display.shown, self._screen, self._options.page_text)
        return {"role": "notification", "content": text}

    def _observe(self, obs: Observation, info: Info) -> None:
        sight = self._display.shown
        obs["image"] = observation.image_of(sight, self._screen, marks=self._options.marks)
        info["url"], info["elements"] = sight.tabs[sight.active][1], observation.elements_of(sight)

    def _final_info(self) -> Info:
        return self._running.final_info()


@functools.lru_cache(maxsize=4)
def _image_space(width: int, height: int) -> gym.spaces.Box:
    """Envs get shallow copies: at 1280×720, its arrays of bounds take 11 MB."""
    return gym.spaces.Box(0, 255, (height, width, 3), np.uint8)
