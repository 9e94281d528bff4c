import contextlib

import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector.utils import create_shared_memory, read_from_shared_memory, write_to_shared_memory

import orchard_gym as og
from orchard_gym.core.spaces import Unicode
from tests.helpers import Counter, add

SCREEN = EnvSpec("Screen-v0", entry_point="tests.helpers:Screen", kwargs={"task_id": "count/1"})


def test_membership_equality_and_samples():
    space = Unicode(3, seed=0)
    assert [value in space for value in ("", "\0\n🍎", "abcd", b"a", None)] == [True, True] + [False] * 3
    assert space == Unicode(3) != Unicode(4)
    samples = [space.sample() for _ in range(20)]
    assert all(sample in space and sample.isalpha() for sample in samples)
    assert samples[0] == Unicode(3, seed=0).sample()


def test_full_slots_of_shared_memory_do_not_overlap():
    space, texts = Unicode(2), ["🍎🍎", "\ud800\0", ""]
    memory = create_shared_memory(space, n=3)
    view = read_from_shared_memory(space, memory, n=3)
    for index in (2, 1, 0):
        write_to_shared_memory(space, index, texts[index], memory)
    assert list(view) == texts


@pytest.mark.parametrize(("mode", "options"), [("sync", {}), ("async", {}), ("async", {"context": "spawn"})])
def test_stock_vector_envs(mode, options):
    with contextlib.closing(gym.make_vec(SCREEN, 2, mode, vector_kwargs=options)) as envs:
        first, _ = envs.reset(seed=0)
        obs = envs.step((add(1), og.call("echo", text="Grüße 🍎\0")))[0]
        assert obs in envs.observation_space
        assert (first["text"], obs["text"]) == (("Count to 1.",) * 2, ("1", "Grüße 🍎\0"))
        assert obs["image"][:, 0, 0, 0].tolist() == [1, 0]
        _, rewards, terminated, _, info = envs.step((og.call("submit"),) * 2)
        assert (rewards.tolist(), terminated.tolist()) == ([1, 0], [True, True])
        assert info["is_success"].tolist() == [True, False]
        assert envs.step(("", ""))[0]["text"] == first["text"]
    assert "autoreset_mode" not in Counter.metadata


class Unstartable(Counter):
    def setup(self, task):
        raise og.Fault("No disk.", code="sandbox_unavailable")


@pytest.mark.filterwarnings("ignore")
def test_a_fault_in_reset_crosses_processes():
    envs = gym.vector.AsyncVectorEnv([Unstartable])
    with contextlib.closing(envs), pytest.raises(og.Fault, match=r"^No disk\.$") as caught:
        envs.reset()
    assert caught.value.code == "sandbox_unavailable"
