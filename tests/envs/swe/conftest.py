import contextlib

import gymnasium as gym
import pytest

from tests.envs.swe.projects import calc_row, make_calc
from tests.helpers import write_rows


@pytest.fixture
def swe():
    """Makes an SWE env and starts an episode."""
    with contextlib.ExitStack() as stack:

        def start(**options):
            env = stack.enter_context(gym.make("Orchard/SWE-v0", **{"runtime": "local", **options}))
            env.reset(seed=0)
            return env

        yield start


@pytest.fixture(scope="session")
def calc_repository(tmp_path_factory):
    return make_calc(tmp_path_factory.mktemp("calc"))


@pytest.fixture(scope="session", params=["unittest", pytest.param("pytest", marks=pytest.mark.index)])
def calc(request, calc_repository, tmp_path_factory):
    """A taskset of one task, graded by each kind of runner in turn."""
    path = tmp_path_factory.mktemp("rows") / "calc.jsonl"
    return str(write_rows(path, [calc_row(calc_repository, request.param)]))


@pytest.fixture(scope="session")
def offline_calc(calc_repository, tmp_path_factory):
    return str(write_rows(tmp_path_factory.mktemp("rows") / "calc.jsonl", [calc_row(calc_repository)]))
