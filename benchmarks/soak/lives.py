"""What happened to each episode and branch, as seen from outside the env."""

import contextlib
import contextvars
import random
import threading
from dataclasses import dataclass, field

import gymnasium as gym
import psutil
import watchdog

from orchard_gym.sandboxes.local.process import Process

running = set()
by_seed = {}  # from when an episode is planned until it is judged
kills = []
lock = threading.Lock()
_current = contextvars.ContextVar("life", default=None)


@dataclass(eq=False)
class Life:
    """Attributes:
    on_step: By step, with 0 for the reset: what to do just before it.
    hits: Each kill that reached it, or may have, and the step that had last begun by then.
    wounds: Earlier kills that the browser may not have got over when it began.
    """

    task_id: str
    seed: int
    style: str = "reference"
    noise: str | None = None
    fork_at: int | None = None
    on_step: dict = field(default_factory=dict, repr=False)
    sandboxes: list = field(default_factory=list, repr=False)
    hits: list = field(default_factory=list)
    wounds: list = field(default_factory=list, repr=False)
    steps: int = 0
    first_step: int = 0  # a branch's is where it was forked
    seconds: float = 0.0

    def draw(self, purpose):
        return random.Random(f"{self.seed} {purpose}")

    def begin(self):
        watchdog.begin(self)
        with lock:
            running.add(self)
            self.wounds = [kill for kill in kills if kill.lingers()]

    def end(self):
        with lock:  # so also once a kill under way is on record
            if self in running:
                running.remove(self)
                self.seconds = watchdog.end(self)

    @contextlib.contextmanager
    def acting(self):
        """The sandboxes that this thread starts meanwhile are this life's."""
        self.on_step.pop(self.steps, lambda: None)()
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


class Watched(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Keeps each episode's `Life`. A branch's player gives it another."""

    forkable = True

    def __init__(self, env):
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)

    def reset(self, *, seed=None, options=None):
        self.key = seed
        by_seed[seed].begin()
        return self._through(lambda: self.env.reset(seed=seed, options=options))

    def step(self, action):
        life = by_seed[self.key]
        with lock:
            life.steps += 1
        result = self._through(lambda: self.env.step(action))
        if result[2] or result[3]:
            life.end()
        return result

    def _through(self, call):
        life = by_seed[self.key]
        try:
            with life.acting():
                return call()
        except BaseException:
            life.end()
            raise


def watch_sandboxes():
    """No public name tells whose a sandbox is, or shows the one that grades."""
    start = Process.__init__

    def start_and_note(self, *arguments, **options):
        start(self, *arguments, **options)
        if life := _current.get():
            life.sandboxes.append(psutil.Process(self.child.pid))

    Process.__init__ = start_and_note
