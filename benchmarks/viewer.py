"""How soon a run of 10,000 episodes shows in a browser, beside Inspect's log viewer.

python benchmarks/viewer.py INSPECT_PYTHON
"""

import contextlib
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright
from timing import Clock, Results, medians

import orchard_gym as og
from orchard_gym.envs.gui.browser.locate import find_browser

TASKS, REPEATS, ROUNDS = 500, 20, 3
FIRST_TASK = "act-on-the-rsvps/315"


@contextlib.contextmanager
def started(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def ours(browser, run, clock, more, memory):
    """A new server each time, so nothing has been read but into the system's file cache."""
    with started(sys.executable, "-m", "orchard_gym", "view", run, "--port", "0") as server:
        url = re.search(r"http\S+", server.stdout.readline())[0]
        with browser.new_page(bypass_csp=True) as page:
            with clock():
                page.goto(url)
                shown(page, ".stats", f"{TASKS * REPEATS:,}")
            with more["Search all text, with the 200 ms that typing waits"]():
                page.get_by_label("Search").fill("karaoke")
                page.wait_for_function("!document.querySelector('footer').textContent.includes('10,000')")
            with more["Open an episode, with its oracle graph"]():
                page.locator("tr.linked a").first.click()
                shown(page, ".node", "User")
        memory.append(psutil.Process(server.pid).memory_info().rss)


def shown(page, selector, words):
    """Looks at every frame, where a locator would look less and less often."""
    has = "([selector, words]) => document.querySelector(selector)?.textContent.includes(words)"
    page.wait_for_function(has, arg=[selector, words], timeout=120_000)


def inspects(browser, python, logs, clock):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with started(Path(python).with_name("inspect"), "view", "--log-dir", logs, "--port", str(port)):
        while not any(
            each.laddr.port == port and each.status == "LISTEN" for each in psutil.net_connections()
        ):
            time.sleep(0.05)
        with browser.new_page(bypass_csp=True) as page, clock():
            page.goto(f"http://127.0.0.1:{port}/#/logs/run.eval")
            shown(page, "body", FIRST_TASK)


def parse(run, clock):
    with clock(), (run / "episodes.jsonl").open("rb") as file:
        for line in file:
            json.loads(line)


def main(inspect_python):
    results, more, memory = Results(), defaultdict(Clock), []
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        run, logs = Path(folder, "run"), Path(folder, "logs")
        og.evaluate("claw", "oracle", limit=TASKS, repeats=REPEATS, out=run)
        writer = Path(__file__).with_name("inspect_log.py")
        subprocess.run([inspect_python, writer, run / "episodes.jsonl", logs / "run.eval"], check=True)
        flags = ["--no-sandbox"] if os.getuid() == 0 else []
        browser = playwright.chromium.launch(executable_path=find_browser(), args=flags)
        times = medians(
            ROUNDS,
            ours=lambda clock: ours(browser, run, clock, more, memory),
            inspect=lambda clock: inspects(browser, inspect_python, logs, clock),
            parse=lambda clock: parse(run, clock),
        )
        what = f"Open {TASKS * REPEATS:,} episodes, {(run / 'episodes.jsonl').stat().st_size / 1e6:.0f} MB"
    results.under(what, times["ours"], 2, "s")
    results.plain(what, times["ours"], ("Inspect", times["inspect"]))
    results.plain(what, times["ours"], ("json.loads of each line", times["parse"]))
    results.figure("The server's memory", f"{max(memory) / 2**20:.0f} MiB")
    for name, clock in more.items():
        results.plain(name, statistics.median(clock.samples))
    results.print()


if __name__ == "__main__":
    main(sys.argv[1])
