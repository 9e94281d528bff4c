"""What a taskset gives the env: tasks, each of which can make the application for one episode."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar

from orchard_gym.core.calls import Call
from orchard_gym.core.capabilities import Strike
from orchard_gym.core.tasks import ALL, SPLITS, Task, Taskset, Verdict
from orchard_gym.envs.gui.browser.session import Browser
from orchard_gym.envs.gui.browser.web import NOT_FOUND, Request, Response
from orchard_gym.envs.gui.steps import Page, Script

VIEWPORT = (1280, 720)


class Scene:
    """One episode's application and its verifier. A fork makes a new one and replays the agent's calls.

    Attributes:
        url: The first page. If its host ends in `.test`, `respond` answers every request to its origin.
        browser: The one that shows it, from `begin` on.
        allow: Further origins that the browser may reach.
        start_time: The page's clock at first, in epoch seconds.
        is_live: Whether it is a site that runs in real time, and so neither repeats nor forks.
        runs_against_clock: Whether an agent that is held up for a moment may fail for it.
    """

    url: str
    browser: Browser
    allow: Sequence[str] = ()
    start_time: float = 1_749_549_600
    is_live = False
    runs_against_clock = False

    def respond(self, request: Request) -> Response:
        return NOT_FOUND

    def begin(self, page: Page) -> str | None:
        """Runs once the first page has loaded. Returns the prompt, if only the page knows it."""
        return None

    def has_ended(self, page: Page) -> bool:
        """Asked after each call. Here and below, `page` is the first tab, which may have been closed."""
        return False

    def record(self, call: Call) -> None:
        """Gets each call, and `watch` each screenshot."""

    def watch(self, png: bytes) -> None:
        pass

    def reply(self, page: Page, response: str) -> str | None:
        """Asked when the agent calls `done`: what the user says back, if the episode goes on."""
        return None

    def verify(self, page: Page, response: str) -> Verdict:
        """`response` is what the agent gave to `done`, if anything."""
        raise NotImplementedError

    def final_info(self, page: Page) -> dict[str, Any]:
        return {}

    def solution(self) -> Script | None:
        """`done` follows its last step."""
        return None

    def most_steps(self) -> int:
        """A bound on what the solution takes, with its scrolling, its second looks and `done`."""
        solution = self.solution()
        return 3 * len(solution) // 2 + 6 if isinstance(solution, Sequence) else 0

    def arrival_kinds(self) -> Collection[str]:
        """With `arrive`, for a taskset that has an inbox. See `core.capabilities.Inbox`."""
        return ()

    def arrive(self, strike: Strike) -> None:
        raise NotImplementedError

    def near_misses(self) -> Mapping[str, Script]:
        return {}

    def cheats(self) -> Mapping[str, Script]:
        """Beside those that the env tries on every task."""
        return {}

    def close(self) -> None:
        pass


class SceneTaskset(Taskset):
    """Tasks called `family/number`, each made from its id. A subclass writes `make` and `scene`.

    Attributes:
        numbers: Each split's task numbers. Any higher number is one more training task.
        user_replies: Whether a question in `done` may get an answer.
    """

    viewport: ClassVar[tuple[int, int]] = VIEWPORT
    max_steps: ClassVar[int] = 50
    user_replies: ClassVar[bool] = False
    has_inbox: ClassVar[bool] = False
    numbers: ClassVar[Mapping[str, range]] = {
        "train": range(1, 301),
        "dev": range(301, 311),
        "test": range(311, 321),
    }

    def __init__(self, name: str, families: Sequence[str], *, held_out: Sequence[str] = ()) -> None:
        """`held_out` names those of the families that are in the test split only."""
        super().__init__(name=name)
        self._families = {
            split: [family for family in sorted(families) if split == "test" or family not in held_out]
            for split in SPLITS
        }
        # By number first, so that any first few tasks are of many families.
        self._ids = {
            split: [
                f"{family}/{number}" for number in self.numbers[split] for family in self._families[split]
            ]
            for split in SPLITS
        }
        self._ids[ALL] = [task_id for split in reversed(SPLITS) for task_id in self._ids[split]]

    def make(self, family: str, number: int, split: str) -> Task:
        """The task, whose digest should change whenever its page or its answer does."""
        raise NotImplementedError

    def scene(self, task: Task) -> Scene:
        raise NotImplementedError

    def get(self, task_id: str) -> Task:
        family, _, digits = task_id.rpartition("/")
        if digits.isascii() and digits.isdecimal() and digits[0] != "0" and len(digits) < 16:
            split = next((split for split in SPLITS if int(digits) in self.numbers[split]), "train")
            if family in self._families[split]:
                return self.make(family, int(digits), split)
        raise self._unknown(task_id)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()
