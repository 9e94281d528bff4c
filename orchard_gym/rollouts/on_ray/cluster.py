"""Start and stop our processes on a cluster's nodes, and carry objects to them."""

import contextlib
import math
import os
import pickle
import socket
import time
import traceback
from collections import Counter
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
_SECONDS_BETWEEN_COUNTS, _SECONDS_IN_DOUBT = 5, 60


class Cluster:
    def __init__(self) -> None:
        if not ray.is_initialized():
            try:
                ray.init()
            except (ConnectionError, ValueError) as error:
                raise InputError(f"Ray cannot connect: {error}") from None
        self._nodes: dict[Any, str] = {}  # of our actors
        self._losses: dict[str, float] = {}  # by node: when an actor was last lost there
        self._cores: dict[str, int] = {}
        self._counted = -math.inf

    def cores(self) -> dict[str, int]:
        """By node. A node that has just lost an actor is left out, as Ray is slow to give one up."""
        if time.monotonic() > self._counted + _SECONDS_BETWEEN_COUNTS:
            living = [node for node in ray.nodes() if node["Alive"]]
            cores = {node["NodeID"]: int(node["Resources"].get("CPU", 0)) for node in living}
            cores = {node: count for node, count in cores.items() if count} or dict.fromkeys(cores, 1)
            self._cores = {node: count for node, count in cores.items() if not self._doubts(node)} or cores
            self._counted = time.monotonic()
        return self._cores

    def has_room(self) -> bool:
        used = Counter(self._nodes.values())
        return any(used[node] < count for node, count in self.cores().items())

    def is_in_doubt(self, actor: Any) -> bool:
        return self._nodes[actor] not in self.cores()

    def start(self, kind: type, *arguments: Any, threads: int) -> Any:
        """An actor on the emptiest node. It reserves no core, as a trainer may be holding them all."""
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        used, cores = Counter(self._nodes.values()), self.cores()
        node = min(cores, key=lambda node: (used[node] / cores[node], node))
        place = NodeAffinitySchedulingStrategy(node, soft=False)  # Ray ignores a soft wish without cores
        options = {"num_cpus": 0, "max_concurrency": threads, "scheduling_strategy": place}
        actor = ray.remote(kind).options(**options).remote(*arguments)
        self._nodes[actor] = node
        return actor

    def give_up(self, actor: Any) -> None:
        if node := self._nodes.pop(actor, None):
            self._losses[node], self._counted = time.monotonic(), -math.inf
            ray.kill(actor)  # it may only be out of reach

    def stop(self, actors: list[Any] | None = None) -> None:
        """These actors, or all. Each closes its envs first, if it still can."""
        actors = list(self._nodes) if actors is None else actors
        if actors and ray.is_initialized():
            closing = [actor.close.remote() for actor in actors]
            ray.wait(closing, num_returns=len(closing), timeout=CLOSING_SECONDS)
            for actor in actors:
                del self._nodes[actor]
                ray.kill(actor)

    def _doubts(self, node: str) -> bool:
        return time.monotonic() < self._losses.get(node, -math.inf) + _SECONDS_IN_DOUBT


def check_is_loss(error: BaseException) -> None:
    """Raise it, unless it says that a process or a node went away."""
    if getattr(error, "actor_init_failed", False):
        last_line = str(error).strip().splitlines()[-1]
        raise InputError(f"A Ray worker cannot start. Is orchard-gym installed on every node? {last_line}")
    errors = ray.exceptions
    others = errors.RayTaskError, errors.RaySystemError, errors.RuntimeEnvSetupError
    if not isinstance(error, errors.RayError) or isinstance(error, others):
        raise error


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
        raise _does_not_pickle(error) from error


def loads(pickled: bytes) -> Any:
    try:
        return pickle.loads(pickled)
    except (ImportError, AttributeError) as error:
        raise InputError(f"Your code must be importable on every node: {describe(error)}") from error
    except Exception as error:
        raise _does_not_pickle(error) from error


def _does_not_pickle(error: Exception) -> InputError:
    return InputError(f"All that goes to or from Ray's workers must pickle: {describe(error)}")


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
