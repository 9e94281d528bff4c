"""Whole episodes on Ray. One whose process is lost is played again elsewhere."""

import contextlib
import functools
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

from orchard_gym.core import storage
from orchard_gym.core.errors import InputError
from orchard_gym.core.functions import base_of
from orchard_gym.core.stopping import Stopped
from orchard_gym.rollouts.env_thread import running_future, wait_closed
from orchard_gym.rollouts.episodes import Recorder
from orchard_gym.rollouts.on_ray import cluster
from orchard_gym.rollouts.playing import Job, Player
from orchard_gym.rollouts.workers import TRIES, ThreadPool
from orchard_gym.traces.format import Trace


class _Host:
    """The actor: a pool of threads in one process."""

    def __init__(self, package: bytes) -> None:
        self._pool: ThreadPool | Exception
        try:
            player = cluster.unpack(package)
            self._pool = ThreadPool(player.make_env, player)
        except Exception as error:  # from here, Ray would report a dead actor, and we a lost node
            self._pool = error

    def play(self, job: Job) -> Trace | Exception | None:
        if isinstance(self._pool, Exception):
            return cluster.portable(self._pool)
        try:
            with cluster.named_by_node():
                trace: Trace = self._pool.submit(job).result()
        except Stopped:
            return None
        except Exception as error:
            return cluster.portable(error)
        return trace

    def close(self) -> None:
        if isinstance(self._pool, ThreadPool):
            wait_closed(self._pool.close())
        storage.clear_scratch()


@dataclass
class _Try:
    job: Job
    future: Future[Trace]
    number: int = 1
    actor: Any = None


class RayPool:
    """One thread of its own does all the bookkeeping, in the order that things happen."""

    def __init__(self, player: Player, concurrency: int) -> None:
        self._player, self._concurrency = player, concurrency
        self._package = cluster.pack(replace(player, store_image=None), player.recipe)
        with contextlib.closing(player.recipe.make()) as env:
            self._taskset = base_of(env)._taskset
        self._cluster = cluster.Cluster()
        self._loads: dict[Any, int] = {}  # episodes that each shared actor is playing
        self._events: queue.SimpleQueue[tuple[Callable[[_Try], None], _Try] | None] = queue.SimpleQueue()
        self._unanswered: set[Future[Trace]] = set()
        self._closed = running_future()
        self._is_closing = False
        threading.Thread(target=self._serve, name="orchard-ray", daemon=True).start()

    def submit(self, job: Job) -> Future[Trace]:
        if self._is_closing:
            raise Stopped
        self._unanswered.add(future := running_future())
        future.add_done_callback(self._unanswered.discard)
        self._events.put((self._start, _Try(job, future)))
        return future

    def close(self) -> list[Future[None]]:
        self._is_closing = True
        self._events.put(None)
        return [self._closed]

    def _serve(self) -> None:
        try:
            while (event := self._events.get()) and not self._is_closing:
                handle, attempt = event
                try:
                    handle(attempt)
                except Exception as error:
                    attempt.future.set_exception(error)
            for future in self._unanswered.copy():
                future.set_exception(Stopped())
            self._cluster.stop()
        finally:
            self._closed.set_result(None)

    def _start(self, attempt: _Try) -> None:
        # The last try has a process to itself, so an episode that kills its process fails no other.
        if attempt.number == TRIES:
            actor = self._cluster.start(_Host, self._package, threads=2)
        else:
            actor = self._least_busy(is_retry=attempt.number > 1)
            self._loads[actor] += 1
        attempt.actor = actor
        reply = actor.play.remote(attempt.job).future()
        reply.add_done_callback(lambda _: self._events.put((functools.partial(self._end, reply), attempt)))

    def _least_busy(self, *, is_retry: bool) -> Any:
        actors = [each for each in self._loads if not (is_retry and self._cluster.is_in_doubt(each))]
        actor = min(actors, key=self._loads.__getitem__, default=None)
        if actor is None or (self._loads[actor] and self._cluster.has_room()):
            actor = self._cluster.start(_Host, self._package, threads=self._concurrency + 1)
            self._loads[actor] = 0
        return actor

    def _end(self, reply: Future[Any], attempt: _Try) -> None:
        actor, error = attempt.actor, reply.exception()
        if error is None:
            if attempt.number == TRIES:
                self._cluster.stop([actor])
            elif actor in self._loads:
                self._loads[actor] -= 1
            attempt.future.set_result(self._received(reply.result()))
            return
        cluster.check_is_loss(error)
        self._loads.pop(actor, None)
        self._cluster.give_up(actor)
        if attempt.number < TRIES:
            attempt.number += 1
            self._start(attempt)
            return
        job, fault = attempt.job, cluster.lost(error)
        trace = Recorder(self._player.about_env(job), self._player.about_agent).unplayed(
            self._taskset, job.task_id, job.seed, job.repeat
        )
        trace.fault, trace.reason = fault.code, f"{fault} That happened {TRIES} times."
        attempt.future.set_result(trace)

    def _received(self, trace: Trace | Exception) -> Trace:
        if isinstance(trace, Exception):
            raise trace
        if trace.task_digest != self._taskset.get(trace.task_id).digest:
            raise InputError(
                f"A Ray node's task {trace.task_id} differs from the driver's. Give all the same files."
            )
        if self._player.store_image and isinstance(trace._images, dict):
            for png in trace._images.values():
                self._player.store_image(png)
        return trace
