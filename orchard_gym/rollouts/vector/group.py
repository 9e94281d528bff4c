"""The envs of a vector env that live in one process."""

import contextlib
from collections.abc import Callable, Collection
from concurrent.futures import Future
from typing import Any, Protocol

from orchard_gym.core.forking import holds_only_state
from orchard_gym.core.functions import base_of
from orchard_gym.core.seam import AnyEnv, wrappers_of
from orchard_gym.rollouts.env_thread import EnvThread, wait_closed

Order = tuple[int, Callable[..., Any], tuple[Any, ...]]  # `function(envs[index], *arguments)`


class Failed:
    """Stands for the result of a function that raised."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class Group(Protocol):
    lost: Collection[int] = ()  # envs that went with their process; a reset makes each anew

    def run(self, orders: list[Order]) -> list[Any]:
        """All at once. A result or a `Failed` for each, in order."""

    def close(self) -> None: ...


def local_group(makers: list[Callable[[], AnyEnv]]) -> Group:
    first = EnvThread(makers[0])
    if not _never_waits(env := first.submit(lambda env: env).result()):
        return _OnThreads([first, *map(EnvThread, makers[1:])])
    first.close().result()  # which does nothing to an env of ours that has not started
    return _InTurn([env, *(make() for make in makers[1:])])


class _OnThreads(Group):
    def __init__(self, threads: list[EnvThread]) -> None:
        self._threads = threads
        for made in [thread.submit(base_of) for thread in threads]:
            made.result()

    def run(self, orders: list[Order]) -> list[Any]:
        futures = [self._threads[index].submit(function, *arguments) for index, function, arguments in orders]
        return list(map(_outcome, futures))

    def close(self) -> None:
        wait_closed([thread.close() for thread in self._threads])


class _InTurn(Group):
    """For envs whose step takes less than waking a thread does."""

    def __init__(self, envs: list[AnyEnv]) -> None:
        self._envs = envs

    def run(self, orders: list[Order]) -> list[Any]:
        results = []
        for index, function, arguments in orders:
            try:
                results.append(function(self._envs[index], *arguments))
            except Exception as error:
                results.append(Failed(error))
        return results

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            for env in self._envs:
                stack.callback(env.close)


def _outcome(future: Future[Any]) -> Any:
    error = future.exception()
    return Failed(error) if isinstance(error, Exception) else future.result()


def _never_waits(env: AnyEnv) -> bool:
    return base_of(env)._never_waits() and all(map(_only_computes, wrappers_of(env)))


def _only_computes(wrapper: AnyEnv) -> bool:
    if type(wrapper).__module__ == "orchard_gym.wrappers":
        settings = getattr(wrapper, "_saved_kwargs", {})
        return not (settings.get("model") or any(map(callable, settings.values())))
    return holds_only_state(wrapper)
