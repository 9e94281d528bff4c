"""What a soak counted, and which checks failed."""

import sys
import threading
import time
from collections import Counter, defaultdict

from rich.console import Console
from rich.table import Table

SHOWN = 20  # failures


class Report:
    def __init__(self, title):
        self.title = title
        self.rows = defaultdict(Counter)
        self.figures = {}
        self.censuses = {}
        self.failures = []
        self._lock, self._began = threading.Lock(), time.monotonic()

    def count(self, row, what, number=1):
        with self._lock:
            self.rows[row][what] += number

    def fail(self, message):
        self.failures.append(message)
        if len(self.failures) <= SHOWN:
            self.say(f"FAILED: {message}")

    def check(self, condition, message):
        if not condition:
            self.fail(message)

    def say(self, message):
        print(f"{time.monotonic() - self._began:5.0f} s  {message}", file=sys.stderr, flush=True)

    def print(self):
        counts = Table("What", "Outcome", title=self.title)
        for row, counter in sorted(self.rows.items()):
            counts.add_row(row, ", ".join(f"{number:,} {what}" for what, number in counter.most_common()))
        for row, figure in self.figures.items():
            counts.add_row(row, figure)
        held = Table("Held", *vars(self.censuses["before"]))
        for when, census in self.censuses.items():
            held.add_row(when, *(str(len(names)) for names in vars(census).values()))
        console = Console(width=130, markup=False, highlight=False)
        console.print(counts, held, *self.failures[:SHOWN], sep="\n")
        console.print(f"{len(self.failures)} checks failed, in {time.monotonic() - self._began:.0f} s.")
