"""Kill a sandbox or a part of the browser, and note whom that hits."""

import contextlib
import os
import threading
import time
from dataclasses import dataclass, field

import lives
import psutil

SHARED = ("page", "browser's helper")  # the browser does not say which episode such a process serves


@dataclass(eq=False)
class Kill:
    victim: str
    browser: psutil.Process | None = field(repr=False)
    when: float = field(default_factory=time.monotonic, repr=False)
    faults: int = 0

    def lingers(self):
        if self.victim.startswith("page"):  # until the browser has told of it
            return time.monotonic() < self.when + 2
        return self.victim == "browser's helper" and _is_alive(self.browser)

    def explains_a_later_fault(self):
        """A browser may end only when it next needs the helper."""
        return self.victim.startswith("page") or not _is_alive(self.browser)


def plan(life, victim, seconds, report):
    """Either just before one of its steps, or at any moment from its reset on."""
    draw = life.draw("kill")

    def strike():
        with lives.lock:  # no life begins, steps or ends meanwhile
            found = _candidates(victim, life) if life in lives.running else []
            browsers = _candidates("browser", life) if victim == "browser's helper" else [None]
            chosen = found if victim == "pages" else draw.sample(found, min(len(found), 1))
            if browsers and sum(map(kill, chosen)):
                report.count("Kills", victim)
                lives.kills.append(hit := Kill(victim, browsers[0]))
                for each in [life] if victim.startswith("sandbox") else lives.running:
                    each.hits.append((hit, each.steps))

    if draw.random() < 0.3:
        life.on_step[draw.randint(1, 2)] = strike
    else:
        # Squared, so that many come while something starts.
        timer = threading.Timer(seconds * draw.random() ** 2, strike)
        life.on_step[draw.randint(0, 2)] = timer.start


def kill(process):
    """Only a living descendant. Returns once it is dead."""
    with contextlib.suppress(psutil.NoSuchProcess):
        if _is_alive(process) and os.getpid() in [parent.pid for parent in process.parents()]:
            process.kill()
            while _is_alive(process):
                time.sleep(0.001)
            return True
    return False


def _is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
    return False


def _candidates(victim, life):
    with contextlib.suppress(psutil.NoSuchProcess):
        if victim == "sandbox":
            return list(filter(_is_alive, life.sandboxes))
        if victim == "sandbox's shell":  # or, while it starts, a program that prepares it
            return [child for each in filter(_is_alive, life.sandboxes) for child in each.children()]
        part = victim.removesuffix("s")
        return [each for each in psutil.Process().children(recursive=True) if _part(each) == part]
    return []


def _part(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        words = " ".join(process.cmdline())
        if "--type=" in words:
            return "page" if "--type=renderer" in words else "browser's helper"
        is_script = process.exe().endswith("sh")  # as Debian's launcher is
        return "browser" if "--remote-debugging-pipe" in words and not is_script else None
    return None
