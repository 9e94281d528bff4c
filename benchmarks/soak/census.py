"""All that a run can leak. Its namespaces hold no other process or mount."""

import contextlib
import os
import re
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import psutil

from orchard_gym.core import storage
from orchard_gym.sandboxes.local import files

SETTLING_SECONDS = 30


@dataclass
class Census:
    processes: list[str]
    threads: list[str]
    descriptors: list[str]
    mounts: list[str]
    cgroups: list[str]
    files: list[str]

    @classmethod
    def take(cls):
        """Nothing is collected first: `close` must do without the garbage collector."""
        small, own = Path(os.environ["ORCHARD_SCRATCH"]), storage.scratch()
        kept = {each.folder for each in files._skeletons.values()}  # one for each layout, until exit
        groups = re.findall(r":memory:(.*)", Path("/proc/self/cgroup").read_text())
        ours = f"{storage.owner().rpartition('-')[0]}-*"  # of any process in this namespace
        return cls(
            [each.info["name"] for each in psutil.process_iter(["name"])],  # zombies too
            ["thread"] * psutil.Process().num_threads(),
            _descriptors(),
            [line.split()[1] for line in Path("/proc/self/mounts").read_text().splitlines()],
            [each.name for group in groups for each in Path(f"/sys/fs/cgroup/memory{group}").glob(ours)],
            [
                str(each.relative_to(small))
                for each in small.rglob("*")
                if each not in (own, own.parent) and kept.isdisjoint((each, *each.parents))
            ],
        )

    @classmethod
    def once_alone(cls):
        while len(psutil.pids()) > 2:  # this process, and the shell that reaps orphans
            time.sleep(0.1)
        return cls.take()

    @classmethod
    def once_settled(cls, before, ignored):
        """Threads and orphans end a moment after `close`."""
        for _ in range(SETTLING_SECONDS * 5):
            if not (census := cls.take()).beyond(before, ignored):
                break
            time.sleep(0.2)
        return census

    def beyond(self, before, ignored):
        extra = {kind: Counter(names) - Counter(vars(before)[kind]) for kind, names in vars(self).items()}
        return [
            f"{names.total()} {kind} are left: {names.most_common(5)}"
            for kind, names in extra.items()
            if names and kind not in ignored
        ]


def _descriptors():
    found = []
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # the listing's own
            found.append(re.sub(r"\[\d+\]", "", os.readlink(link)))
    return found


def memory():
    """Without mapped files: this process's, the browser's but for its pages, and how many pages there are.

    Pages and sandboxes last one episode, so their memory tells only which tasks are being played.
    """
    sizes, pages = [], 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            if "--type=renderer" in (words := " ".join(process.cmdline())):
                pages += 1
            elif not sizes or "--type=" in words or "--remote-debugging-pipe" in words:
                memory = process.memory_info()
                sizes.append((memory.rss - memory.shared) / 1e6)
    return sizes[0], sum(sizes[1:]), pages
