"""Plays test_verl.py's episodes, in a process that can import verl, and writes them to the named file."""

import asyncio
import json
import sys
from pathlib import Path

import gymnasium as gym
import transformers
from omegaconf import OmegaConf
from verl.experimental.agent_loop.agent_loop import DictConfigWrap
from verl.workers.rollout.replica import TokenOutput

import orchard_gym as og
from examples import verl_loop

TOKENIZER = transformers.AutoTokenizer.from_pretrained("ibm-granite/granite-4.0-350m")
ABORTED = object()
TASKS = {
    "claw": ("Orchard/Claw-v0", "when-i-ordered/1"),
    "swe": ("Orchard/SWE-v0", "ledger/8"),
    "gui": ("Orchard/GUI-v0", "press-button/1"),
}


class Flaky(og.ToolEnv):
    faults_left = 0

    def setup(self, task):
        pass

    def verify(self, task):
        if Flaky.faults_left:
            Flaky.faults_left -= 1
            raise og.Fault("The disk is gone.")
        return og.Verdict(success=True)


class Server:
    def __init__(self, actions):
        self.actions, self.replies, self.last_prompt = iter(actions), [], None

    async def generate(self, request_id, *, prompt_ids, sampling_params):
        self.last_prompt = list(prompt_ids)
        if (action := next(self.actions)) is ABORTED:
            return TokenOutput(token_ids=TOKENIZER.encode("It was"), stop_reason="aborted")
        self.replies.append(TOKENIZER.encode(action + TOKENIZER.eos_token))
        return TokenOutput(token_ids=self.replies[-1])


def solution(env_id, task_id):
    actions, is_over = [], False
    with gym.make(env_id, task_id=task_id) as env:
        env.reset(seed=0)
        while not is_over:
            actions.append(og.oracle_action(env))
            is_over = any(env.step(actions[-1])[2:4])
    return actions


async def play(name, task_id, actions, room=30_000):
    rollout = {"prompt_length": 30_000, "response_length": room}
    config = DictConfigWrap(OmegaConf.create({"actor_rollout_ref": {"rollout": rollout}}))
    server = Server(actions)
    loop = verl_loop.OrchardLoop(config, server, TOKENIZER, None, None, DictConfigWrap(OmegaConf.create()))
    try:
        output = await loop.run({}, extra_info={"env": name, "task_id": task_id})
    except og.Fault as fault:
        return {"fault": fault.code}
    return output.model_dump() | {"replies": server.replies, "last_prompt": server.last_prompt}


def main():
    solutions = {name: solution(*task) for name, task in TASKS.items()}
    played = {name: asyncio.run(play(name, TASKS[name][1], solutions[name])) for name in TASKS}
    played["wrong"] = asyncio.run(play("claw", TASKS["claw"][1], ["Never."]))
    played["aborted"] = asyncio.run(play("claw", TASKS["claw"][1], [ABORTED, *solutions["claw"]]))
    played["no_room"] = asyncio.run(play("swe", TASKS["swe"][1], solutions["swe"], room=8))
    verl_loop.OPTIONS[Flaky] = {"taskset": og.Taskset([og.Task(id="flaky/1", prompt="Submit.")])}
    for name, Flaky.faults_left in (("two_faults", 2), ("three_faults", 3)):
        played[name] = asyncio.run(play(Flaky, "flaky/1", [og.call("submit")] * 4))
    Path(sys.argv[1]).write_text(json.dumps(played))


if __name__ == "__main__":
    main()
