"""A vector env's envs on Ray. Those of a lost process have a fault, and start again in a new one."""

import threading
from collections import defaultdict
from typing import Any

from orchard_gym.core import storage
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.rollouts.env_recipe import Maker
from orchard_gym.rollouts.on_ray import cluster
from orchard_gym.rollouts.vector import orders as env_orders
from orchard_gym.rollouts.vector.group import Failed, Group, Order, local_group
from orchard_gym.rollouts.workers import TRIES


class _Host:
    """The actor: some of the envs. Its second thread is for `close` alone."""

    def __init__(self, package: bytes) -> None:
        self._group: Group | Exception
        self._turn = threading.Lock()
        try:
            makers = cluster.unpack(package)
            with cluster.named_by_node():
                self._group = local_group(makers)
        except Exception as error:  # from here, Ray would report a dead actor, and we a lost node
            self._group = error

    def run(self, pickled: bytes) -> list[Any] | Exception:
        try:
            if isinstance(self._group, Exception):
                raise self._group
            with self._turn:  # after Ctrl-C, the last orders may still be running
                results = self._group.run(cluster.loads(pickled))
        except Exception as error:
            return cluster.portable(error)
        return list(map(_packed, results))

    def close(self) -> None:
        if not isinstance(self._group, Exception):
            self._group.close()
        storage.clear_scratch()


def _packed(result: Any) -> bytes:
    """Each by itself, so that one that does not pickle is known for what it is."""
    try:
        return cluster.dumps(Failed(cluster.portable(result.error)) if isinstance(result, Failed) else result)
    except InputError as error:
        return cluster.dumps(Failed(error))


def _unpacked(result: bytes | Failed) -> Any:
    try:
        return cluster.loads(result) if isinstance(result, bytes) else result
    except InputError as error:
        return Failed(error)


class RayGroup(Group):
    def __init__(self, makers: list[Maker]) -> None:
        self._cluster = cluster.Cluster()
        # Env `i` is on host `i % count`.
        self._count = count = min(len(makers), sum(self._cluster.cores().values()))
        self._packages = [cluster.pack(makers[host::count], makers[0].recipe) for host in range(count)]
        self._size = len(makers)
        self._actors: dict[int, Any] = {}
        self.lost: dict[int, Fault] = {}
        try:
            self._start_all()
        except BaseException:
            self.close()
            raise

    def run(self, orders: list[Order]) -> list[Any]:
        results: dict[int, Any] = {}
        by_host: dict[int, list[Order]] = defaultdict(list)
        for index, function, arguments in orders:
            if function is env_orders.reset:
                self.lost.pop(index, None)
            if index in self.lost:
                results[index] = Failed(self.lost[index])
            else:
                by_host[index % self._count].append((index // self._count, function, arguments))
        for host, replies in self._send(by_host).items():
            for (place, _, _), reply in zip(by_host[host], replies, strict=True):
                results[place * self._count + host] = _unpacked(reply)
        return [results[index] for index, _, _ in orders]

    def close(self) -> None:
        self._cluster.stop()

    def _start_all(self) -> None:
        for _ in range(TRIES):
            self.lost.clear()
            self._send({host: [] for host in range(self._count)})
            if not self.lost:
                return
        raise next(iter(self.lost.values()))

    def _send(self, by_host: dict[int, list[Order]]) -> dict[int, list[Any]]:
        pickled = {host: cluster.dumps(orders) for host, orders in by_host.items()}
        for host in by_host.keys() - self._actors.keys():
            self._actors[host] = self._cluster.start(_Host, self._packages[host], threads=2)
        pending = {host: self._actors[host].run.remote(pickled[host]) for host in by_host}
        replies = {}
        for host, reply in pending.items():
            try:
                replies[host] = cluster.ray.get(reply)
            except Exception as error:
                cluster.check_is_loss(error)
                self._cluster.give_up(self._actors.pop(host))
                fault = cluster.lost(error)
                self.lost |= dict.fromkeys(range(host, self._size, self._count), fault)
                replies[host] = [Failed(fault)] * len(by_host[host])
        for reply in replies.values():
            if isinstance(reply, Exception):
                raise reply
        return replies
