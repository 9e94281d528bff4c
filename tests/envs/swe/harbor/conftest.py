import contextlib

import gymnasium as gym
import pytest

from tests.envs.swe.harbor.tasks import write_task


@pytest.fixture
def harbor(tmp_path):
    """Writes a task, makes its env and starts an episode."""
    with contextlib.ExitStack() as stack:

        def start(task, **options):
            folder = write_task(tmp_path / "task", task)
            env = stack.enter_context(gym.make("Orchard/SWE-v0", taskset=str(folder), **options))
            env.reset(seed=0)
            return env

        yield start
