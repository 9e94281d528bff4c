"""The kubernetes runtime on the test cluster, which this starts. docs/performance.md has the method."""

import collections
import contextlib
import os
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium as gym
from kubernetes import client, config, stream
from timing import Results, medians

import orchard_gym as og
from orchard_gym.sandboxes import SandboxSpec
from orchard_gym.sandboxes.runtimes import load_backend

sys.path.append(str(Path(__file__).parents[1]))
from tests.infra import DOWNLOADS
from tests.infra.cluster import SCRIPT, Cluster
from tests.infra.forwarder import enter_network
from tests.infra.served import KEY, Served

EPISODES = 20


def one_command(results, cluster, service):
    api = client.CoreV1Api(config.new_client_from_config(cluster.own["KUBECONFIG"]))
    direct, served = (load_backend(runtime)(SandboxSpec()) for runtime in ("kubernetes", service.url))

    def trial_of(output, times):
        def trial(clock):
            for _ in range(times):
                with clock():
                    text = output()
                assert text == "hi\n"

        return trial

    def one_off():
        options = {"container": "sandbox", "command": ["bash", "-c", "echo hi"], "stdout": True}
        return stream.stream(
            api.connect_get_namespaced_pod_exec, direct.pod_name, cluster.namespace, **options
        )

    def made_by(make):
        def trial(clock):
            with clock():
                sandbox = make()
            sandbox.close()

        return trial

    seconds = medians(
        30,
        direct=trial_of(lambda: direct.run("echo hi").output, 20),
        served=trial_of(lambda: served.run("echo hi").output, 20),
        one_off=trial_of(one_off, 2),
    )
    results.faster("`echo hi`", seconds["direct"], "one-off exec", seconds["one_off"], 10)
    results.faster("`echo hi` through the service", seconds["served"], "one-off exec", seconds["one_off"], 10)
    seconds = medians(
        5, start=made_by(lambda: load_backend("kubernetes")(SandboxSpec())), fork=made_by(direct.fork)
    )
    results.plain("a new sandbox", seconds["start"])
    results.plain("a fork", seconds["fork"])
    direct.close()
    served.close()


def episodes_under_trouble(results, cluster, service):
    """Once all have started, a pod is deleted. Once all are under way, the service is killed."""
    all_started, stepped = threading.Barrier(EPISODES + 1), threading.Semaphore(0)
    go = threading.Event()

    def play(env, task):
        try:
            env.reset(seed=0, options={"task_id": task.id})
        finally:
            all_started.wait()
        go.wait()
        stepped.release()
        action = og.call("bash", command="echo step >>/tmp/log; sleep 3; cat /tmp/log")
        observation, reward, terminated, truncated, info = env.step(action)
        assert "fault" in info or observation["text"] == "step\n", observation  # so it ran once
        while not (terminated or truncated):
            _, reward, terminated, truncated, info = env.step(og.oracle_action(env))
        return f"fault {info['fault']}" if info.get("fault") else f"reward {reward:g}"

    envs = [gym.make("Orchard/SWE-v0", runtime=service.url) for _ in range(EPISODES)]
    tasks = list(og.get_tasks(envs[0]))[:EPISODES]
    with ThreadPoolExecutor(EPISODES) as pool:
        began = time.perf_counter()
        playing = pool.map(play, envs, tasks)
        all_started.wait()
        doomed = service.ok("GET", f"/sandboxes/{envs[0].unwrapped._sandbox.sandbox_id}")["pod_name"]
        cluster.kubectl("delete", "pod", "-n", cluster.namespace, doomed, "--wait=false")
        go.set()
        for _ in range(EPISODES):
            stepped.acquire()
        time.sleep(1.5)
        service.kill()
        service.start()
        outcomes = list(playing)
        seconds = time.perf_counter() - began
        list(pool.map(lambda env: env.close(), envs))
    assert outcomes == ["fault sandbox_lost", *["reward 1"] * (EPISODES - 1)], outcomes
    tally = ", ".join(f"{count}× {outcome}" for outcome, count in collections.Counter(outcomes).items())
    results.figure(f"{EPISODES} SWE episodes at once, with trouble", f"{tally}; {seconds:.0f} s")


if __name__ == "__main__":
    results = Results()
    with contextlib.ExitStack() as stack:
        if not (folder := os.environ.get("ORCHARD_TEST_CLUSTER")):
            stack.callback(subprocess.run, ["bash", SCRIPT, "down", folder := DOWNLOADS / "k8s"], check=True)
            subprocess.run(["bash", SCRIPT, "up", folder], check=True, stdout=subprocess.DEVNULL)
        work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        enter_network(Cluster.variables_in(folder)["K8S_NETNS"])
        cluster = stack.enter_context(contextlib.closing(Cluster(folder, work)))
        os.environ |= cluster.variables | {"KUBECONFIG": cluster.own["KUBECONFIG"], "ORCHARD_API_KEY": KEY}
        service = stack.enter_context(contextlib.closing(Served("kubernetes")))
        one_command(results, cluster, service)
        episodes_under_trouble(results, cluster, service)
    results.print()
