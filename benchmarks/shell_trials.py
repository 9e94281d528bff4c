"""`echo hi` as a step and as a bare command, for the benchmarks of each runtime."""

import subprocess

import orchard_gym as og

TIMES = 20


def steps_of(env):
    action = og.call("bash", command="echo hi")

    def trial(clock):
        for _ in range(TIMES):
            with clock():
                text = env.step(action)[0]["text"]
            assert text == "hi\n"

    return trial


def bare_commands(clock):
    for _ in range(TIMES):
        with clock():
            subprocess.run(["bash", "-c", "echo hi"], capture_output=True, check=True)
