"""ARE's side of claw.py. It runs in ARE's own environment, and answers each trial's name with its seconds."""

import logging
import sys
import time
import tracemalloc
from pathlib import Path

from are.simulation.data_handler.importer import JsonScenarioImporter
from are.simulation.environment import Environment, EnvironmentConfig
from peer import serve

logging.disable(logging.CRITICAL)
TEXT = Path(sys.argv[1]).read_text()


def play(scenario):
    env = Environment(
        EnvironmentConfig(oracle_mode=True, queue_based_loop=True, start_time=scenario.start_time)
    )
    env.run(scenario)
    env.stop()
    assert len(env.event_log.list_view()) == len(scenario.events)


def load():
    scenario = JsonScenarioImporter().import_from_json_to_benchmark(TEXT)[0]
    scenario.initialize()
    play(scenario)
    scenario.soft_reset()
    return scenario


def live():
    scenario = load()
    env = Environment(EnvironmentConfig(start_time=scenario.start_time))
    env.register_apps(scenario.apps)
    return scenario, env


def timed(function, *arguments, **options):
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def call(name, arguments, count):
    app, method = name.split("__")
    function = getattr(LIVE.get_app(app), method)
    return [timed(function, **arguments) for _ in range(count)]


def memory(count):
    tracemalloc.start()
    envs = [live() for _ in range(count)]
    size = tracemalloc.get_traced_memory()[0] / len(envs)
    tracemalloc.stop()
    return [size]


WARM, LIVE = load(), live()[1]
TRIALS = {
    "load": lambda: [timed(load)],
    "reset": lambda: [timed(WARM.soft_reset)],
    "episode": lambda: [timed(lambda: (WARM.soft_reset(), play(WARM)))],
    "call": call,
    "memory": memory,
}
serve(TRIALS)
