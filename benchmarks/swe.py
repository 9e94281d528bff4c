"""Orchard/SWE-v0 beside a bare shell, SWE-ReX and `cp -a`. docs/performance.md has the method."""

import asyncio
import contextlib
import json
import os
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import gymnasium as gym
from shell_trials import bare_commands, steps_of
from swerex.runtime.abstract import BashAction, CloseBashSessionRequest, CreateBashSessionRequest
from swerex.runtime.local import LocalRuntime
from timing import Results, medians

import orchard_gym as og


def make(**options):
    return gym.make("Orchard/SWE-v0", runtime="local", max_steps=None, **options)


def step_and_reset(results):
    rex, wait = LocalRuntime(), asyncio.new_event_loop().run_until_complete

    def rex_step(clock):
        with clock():
            text = wait(rex.run_in_session(BashAction(command="echo hi"))).output
        assert text.strip() == "hi"

    def our_reset(clock):
        for _ in range(5):
            with clock():
                env.reset()

    def rex_start(clock):
        with clock():
            wait(rex.create_session(CreateBashSessionRequest(session="new")))
        wait(rex.close_session(CloseBashSessionRequest(session="new")))

    with make(task_id="ledger/1") as env:
        env.reset(seed=0)
        wait(rex.create_session(CreateBashSessionRequest()))
        step = medians(30, ours=steps_of(env), bare=bare_commands, rex=rex_step)
        reset = medians(30, ours=our_reset, rex=rex_start)
        wait(rex.close())
    results.within("step, `echo hi`", step["ours"], "subprocess `bash -c`", step["bare"], 1.5)
    results.faster("step, `echo hi`", step["ours"], "SWE-ReX session", step["rex"], 30)
    results.faster("warm reset", reset["ours"], "SWE-ReX session start", reset["rex"], 10)


def fork(results, folder):
    repository, draw = folder / "repository", random.Random(0)
    for number in range(5000):
        path = repository / f"package{number % 100}" / f"module{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(draw.randbytes(2048).hex())
    git = "git -c user.name=benchmark -c user.email=benchmark@localhost"
    subprocess.run(
        f"git init -q && git add . && {git} commit -qm Files", shell=True, cwd=repository, check=True
    )
    row = {"instance_id": "files", "repo": str(repository), "base_commit": "HEAD", "problem_statement": "-"}
    (folder / "row.json").write_text(json.dumps(row | {"FAIL_TO_PASS": ["tests.Case.test"]}))
    shutil.copytree(repository, folder / "plain", ignore=shutil.ignore_patterns(".git"))

    def ours(clock):
        with clock():
            branch = og.fork(env)
        branch.close()

    def copy(clock):
        with clock():
            subprocess.run(["cp", "-a", folder / "plain", folder / "copy"], check=True)
        shutil.rmtree(folder / "copy")

    with make(taskset=str(folder / "row.json")) as env:
        env.reset()
        env.step(og.call("bash", command="for file in package1/*; do echo edit >>$file; done"))
        times = medians(15, ours=ours, copy=copy)
    results.faster("fork, 5,000 files, 50 edited", times["ours"], "`cp -a`", times["copy"], 5)


def grading(results, taskset, task_id):
    """The whole `submit` step, beside the task's test command in a sandbox that is already set up."""

    def ours(clock):
        env.reset()
        env.step(og.oracle_action(env))
        with clock():
            reward = env.step(og.call("submit"))[1]
        assert reward == 1

    def bare(clock):
        grader = env.unwrapped._session.grader
        with contextlib.closing(grader.build.start(grader.limits)) as sandbox:
            sandbox.write("/tmp/patch", grader.build.fix + grader.build.tests)
            assert sandbox.run("git apply /tmp/patch").exit_code == 0
            with clock():
                result = sandbox.run(grader.problem.test_command)
        assert result.exit_code == 0, result.output

    with make(taskset=taskset, task_id=task_id) as env:
        times = medians(21, ours=ours, bare=bare)
    results.within(f"grading {task_id}", times["ours"], "the bare test command", times["bare"], 1.3)


if __name__ == "__main__":
    results = Results()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        os.environ["ORCHARD_CACHE"] = f"{folder}/cache"
        step_and_reset(results)
        fork(results, Path(folder))
        grading(results, "starter", "ledger/1")
        for task_id in ("inflection/1", "h11/1", "marshmallow/1"):
            grading(results, "pypi-fixes", task_id)
    results.print()
