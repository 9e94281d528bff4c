"""Orchard/SWE-v0 on Apptainer, beside a bare `apptainer exec` of the same image and beside `local`.

python benchmarks/apptainer.py

It uses the test suite's Apptainer and image, so it needs micromamba and no registry.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import gymnasium as gym
from shell_trials import steps_of
from timing import Results, medians

import orchard_gym as og
from orchard_gym.sandboxes.protocol import DEFAULT_IMAGE

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.infra import apptainers


def measure(results, env, local):
    flags = ["--userns", "--containall", "--writable-tmpfs", "--net", "--network", "none"]
    command = [apptainers.PROGRAM, "exec", *flags, apptainers.sif(DEFAULT_IMAGE), "bash", "-c", "echo hi"]
    variables = {"PATH": f"{apptainers.PROGRAM.parent}:{os.defpath}"}

    def bare(clock):
        with clock():
            said = subprocess.run(command, env=variables, capture_output=True, check=True).stdout
        assert said == b"hi\n"

    def reset(clock):
        with clock():
            env.reset()

    def fork(clock):
        with clock():
            branch = og.fork(env)
        branch.close()

    def episode(on):
        def play(clock):
            with clock():
                on.reset()
                on.step(og.oracle_action(on))
                reward = on.step(og.call("submit"))[1]
            assert reward == 1

        return play

    times = medians(15, reset=reset, step=steps_of(env), fork=fork, bare=bare)
    for name, what in (("reset", "warm reset"), ("fork", "fork")):
        results.within(what, times[name], "`apptainer exec`", times["bare"], 1.5)
    results.faster("step, `echo hi`", times["step"], "`apptainer exec`", times["bare"], 30)
    times = medians(7, ours=episode(env), local=episode(local))
    results.plain("reset, solve and grade", times["ours"], ("the `local` runtime", times["local"]))


if __name__ == "__main__":
    results = Results()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        os.environ |= {"ORCHARD_CACHE": folder, "ORCHARD_APPTAINER": str(apptainers.PROGRAM)}
        apptainers.install()
        apptainers.fill_cache()
        with (
            gym.make("Orchard/SWE-v0", runtime="apptainer", task_id="ledger/1") as env,
            gym.make("Orchard/SWE-v0", runtime="local", task_id="ledger/1") as local,
        ):
            measure(results, env, local)
    results.print()
