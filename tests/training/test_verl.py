"""examples/verl_loop.py on verl's own base class and a real tokenizer, with scripted replies."""

import json
import os
import subprocess
import sys

import pytest

from tests.helpers import ROOT

pytestmark = [pytest.mark.torch, pytest.mark.index]

# What its agent loops import beyond `dev`. All of verl would need a second PyTorch, as it pins transformers.
PACKAGES = [
    "verl==0.9.1",
    "antlr4-python3-runtime==4.9.3",
    "cachetools==8.0.5",
    "codetiming==1.4.0",
    "hydra-core==1.3.8",
    "importlib-metadata==10.2.0",
    "omegaconf==2.4.0",
    "orjson==3.13.0",
    "pyvers==0.2.3",
    "tensordict==0.10.0",
    "torchdata==0.11.0",
    "zipp==4.1.2",
]


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verl")
    install = ["install", "-q", "--no-deps", "--no-compile", "--ignore-requires-python", "--target", folder]
    subprocess.run([sys.executable, "-m", "pip", *install, *PACKAGES], check=True)
    command = [sys.executable, "-m", "tests.training.verl_episodes", folder / "played.json"]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": f"{ROOT}:{folder}"}, check=True)
    return json.loads((folder / "played.json").read_text())


@pytest.mark.parametrize("name", ["claw", "swe", "gui"])
def test_the_reference_earns_1_and_only_its_replies_are_trained(played, name):
    episode = played[name]
    assert episode["reward_score"] == 1
    assert len(episode["replies"]) > 1
    marked = zip(episode["response_ids"], episode["response_mask"], strict=True)
    trained = [token for token, is_trained in marked if is_trained]
    assert trained == [token for reply in episode["replies"] for token in reply]
    assert episode["prompt_ids"] + episode["response_ids"] == episode["last_prompt"] + episode["replies"][-1]


def test_a_wrong_answer_earns_0(played):
    assert played["wrong"]["reward_score"] == 0


def test_without_room_the_work_is_scored_as_it_stands(played):
    episode = played["no_room"]
    assert (episode["reward_score"], len(episode["replies"])) == (1, 1)  # fixed, and never submitted
    assert len(episode["response_ids"]) == len(episode["response_mask"]) == 8


def test_a_fault_is_played_again_and_never_becomes_a_reward(played):
    assert played["two_faults"]["reward_score"] == played["aborted"]["reward_score"] == 1
    assert played["three_faults"] == {"fault": "infrastructure"}
