"""Orchard/SWE-v0 on an engine of its own, beside a bare container. docs/performance.md has the method."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import docker
import gymnasium as gym
from shell_trials import bare_commands, steps_of
from timing import Results, medians

import orchard_gym as og
from orchard_gym.sandboxes.protocol import DEFAULT_IMAGE

sys.path.append(str(Path(__file__).parents[1]))
from tests.infra import DOWNLOADS, images

SCRIPT = Path(images.__file__).with_name("docker-up.sh")


def start_bare(api):
    container = api.create_container(
        DEFAULT_IMAGE, ["sh"], stdin_open=True, host_config=api.create_host_config(network_mode="none")
    )
    api.start(container)
    return container


def steps(results, env, api):
    def one_off(clock):
        with clock():
            text = api.exec_start(api.exec_create(container, ["bash", "-c", "echo hi"]))
        assert text == b"hi\n"

    container = start_bare(api)
    times = medians(20, ours=steps_of(env), one_off=one_off, bare=bare_commands)
    results.within("step, `echo hi`", times["ours"], "subprocess `bash -c`", times["bare"], 1.5)
    results.plain("step, `echo hi`", times["ours"], ("`docker exec`", times["one_off"]))


def containers(results, env, api):
    def reset(clock):
        with clock():
            env.reset()

    def fork(clock):
        with clock():
            og.fork(env).close()

    def bare(clock):
        with clock():
            api.remove_container(start_bare(api), force=True)

    times = medians(11, reset=reset, fork=fork, bare=bare)
    for what, name in (("warm reset", "reset"), ("fork and close", "fork")):
        results.plain(what, times[name], ("a bare container, started and removed", times["bare"]))


if __name__ == "__main__":
    results, folder = Results(), DOWNLOADS / "docker"
    with contextlib.ExitStack() as stack:
        started = subprocess.check_output(["bash", SCRIPT, "up", folder], text=True)
        stack.callback(subprocess.run, ["bash", SCRIPT, "down", folder], check=True)
        os.environ |= dict(word.split("=", 1) for word in started.splitlines()[-1].split()[1:])
        api = stack.enter_context(docker.APIClient(os.environ["DOCKER_HOST"]))
        images.build_all(api)
        env = stack.enter_context(
            gym.make("Orchard/SWE-v0", task_id="ledger/1", runtime="docker", max_steps=None)
        )
        env.reset(seed=0)
        steps(results, env, api)
        containers(results, env, api)
    results.print()
