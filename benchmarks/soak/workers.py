"""A vector env on Ray, whose worker processes are killed between steps and during them."""

import os
import random
import threading

import killing
import numpy as np
import psutil
import ray
import watchdog
from stopped_runs import kills_for

import orchard_gym as og

ENVS, WORKERS = 4, 2


def kill_workers(domain, count, seed, folder, report):
    draw, ids = random.Random(seed), domain.shuffled_ids(domain.taskset, seed)
    ray.init(
        num_cpus=WORKERS, include_dashboard=False, object_store_memory=100 * 2**20, logging_level="ERROR"
    )
    try:
        options = {"backend": "ray", "autoreset_mode": "disabled", "taskset": domain.taskset}
        with og.make_vec(domain.env, ENVS, **options) as envs:
            # In the last round, the process that takes a lost one's place clears what that left.
            for has_kill in [*[True] * kills_for(domain, count), False]:
                envs.reset(seed=draw.getrandbits(32), options={"task_id": draw.sample(ids, ENVS)})
                pids = envs.apply(lambda env: os.getpid())
                victim = draw.choice(pids) if has_kill else None
                is_during_step = draw.random() < 0.5
                timer = threading.Timer(draw.uniform(0, domain.seconds / 10), _kill, [victim, report])
                timer.start()
                if not is_during_step:
                    timer.join()
                endings = _play(envs)
                timer.join()
                for pid, ending in zip(pids, endings, strict=True):
                    allowed = ["worker_lost"] * (pid == victim) + ["scored 1"] * (
                        pid != victim or is_during_step
                    )
                    row = "Its worker killed" if pid == victim else "Its worker spared"
                    report.count(row, ending)
                    report.check(ending in allowed, f"{row}: {ending}, and not {' or '.join(allowed)}.")
                watchdog.beat()
    finally:
        ray.shutdown()


def _kill(pid, report):
    if pid and killing.kill(psutil.Process(pid)):
        report.count("Kills", "worker")


def _play(envs):
    endings = [None] * ENVS
    while None in endings:
        _, rewards, terminated, truncated, infos = envs.step(envs.apply(og.oracle_action))
        for index in np.flatnonzero(terminated | truncated):
            endings[index] = infos.get("fault", [None] * ENVS)[index] or f"scored {rewards[index]:g}"
    return endings
