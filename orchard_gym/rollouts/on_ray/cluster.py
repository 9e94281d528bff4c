"""Start and stop our processes on a cluster's nodes, and carry objects to them."""

import contextlib
import itertools
import os
import pickle
import socket
import traceback
from collections.abc import Iterator
from typing import Any

import gymnasium as gym

import orchard_gym
from orchard_gym.core.errors import Fault, InputError, describe
from orchard_gym.core.loading import import_extra
from orchard_gym.rollouts.env_recipe import EnvRecipe
from orchard_gym.rollouts.env_thread import CLOSING_SECONDS
from orchard_gym.rollouts.workers import WORKER_LOST

ray = import_extra("ray", "ray", "The ray backend")

# Without these a worker would quietly ask another server, or download. Keys stay where they are.
_CARRIED_VARIABLES = ("OPENAI_BASE_URL", "ORCHARD_OFFLINE")


class Cluster:
    def __init__(self) -> None:
        if not ray.is_initialized():
            try:
                ray.init()
            except (ConnectionError, ValueError) as error:
                raise InputError(f"Ray cannot connect: {error}") from None
        self._turns = itertools.count()
        self.recount()

    def recount(self) -> None:
        self.cores = len(self._places())

    def start(self, kind: type, *arguments: Any, threads: int = 1) -> Any:
        """An actor on the next node. It reserves no core, as a trainer may be holding them all."""
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        places = self._places()
        place = NodeAffinitySchedulingStrategy(places[next(self._turns) % len(places)], soft=True)
        options = {"num_cpus": 0, "max_concurrency": threads, "scheduling_strategy": place}
        return ray.remote(kind).options(**options).remote(*arguments)

    def _places(self) -> list[str]:
        """A living node's id for each of its cores, the nodes taking turns."""
        cores = {
            node["NodeID"]: int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]
        }
        cores = cores if any(cores.values()) else dict.fromkeys(cores, 1)
        turns = sorted((core / count, node) for node, count in cores.items() for core in range(count))
        return [node for _, node in turns]


def stop(actors: list[Any]) -> None:
    """Each closes its envs first, if it still can."""
    if actors and ray.is_initialized():
        closing = [actor.close.remote() for actor in actors]
        ray.wait(closing, num_returns=len(closing), timeout=CLOSING_SECONDS)
        for actor in actors:
            ray.kill(actor)


def is_loss(error: BaseException) -> bool:
    """Whether a process or a node went away, rather than our code raising."""
    return isinstance(error, ray.exceptions.RayError) and not isinstance(error, ray.exceptions.RayTaskError)


def lost(error: BaseException) -> Fault:
    return Fault(f"The env's process on the Ray cluster was lost ({type(error).__name__}).", code=WORKER_LOST)


def pack(content: Any, recipe: EnvRecipe) -> bytes:
    """With what a new process lacks: the env's registration and a few variables."""
    spec = gym.registry.get(recipe.entry) if isinstance(recipe.entry, str) else None
    variables = {name: os.environ[name] for name in _CARRIED_VARIABLES if name in os.environ}
    return pickle.dumps((orchard_gym.__version__, variables, dumps((spec, content))))


def unpack(package: bytes) -> Any:
    version, variables, pickled = pickle.loads(package)
    with named_by_node():
        if version != orchard_gym.__version__:
            raise InputError(f"It has orchard-gym {orchard_gym.__version__}, and the driver {version}.")
        os.environ.update(variables)
        spec, content = loads(pickled)
    if spec:
        gym.registry.setdefault(spec.id, spec)
    return content


def dumps(content: Any) -> bytes:
    try:
        return bytes(ray.cloudpickle.dumps(content))
    except Exception as error:
        raise InputError(f"All that goes to or from Ray's workers must pickle: {describe(error)}") from error


def loads(pickled: bytes) -> Any:
    try:
        return pickle.loads(pickled)
    except (ImportError, AttributeError) as error:
        raise InputError(f"Your code must be importable on every node: {describe(error)}") from error


@contextlib.contextmanager
def named_by_node() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"On the Ray node {socket.gethostname()}: {error}") from error


def portable(error: Exception) -> Exception:
    """The error with its traceback as a note, or a stand-in if it would not arrive."""
    trace = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(dumps(error))
    except Exception:
        error = RuntimeError(describe(error))
    error.add_note(f"On a Ray worker:\n{trace}")
    return error
