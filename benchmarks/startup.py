"""What a new process pays before its first step. docs/performance.md has the method."""

import subprocess
import sys

from timing import Results, medians

TIMED = """
import time
{before}
started = time.perf_counter()
{code}
print(time.perf_counter() - started)
"""
APIS = "import gymnasium, pettingzoo"


def in_new_process(code, before=""):
    script = TIMED.format(before=before, code=code)
    return lambda clock: clock.add([float(subprocess.check_output([sys.executable, "-c", script]))])


if __name__ == "__main__":
    results = Results()
    times = medians(15, ours=in_new_process("import orchard_gym", APIS), apis=in_new_process(APIS))
    results.under("import orchard_gym, after Gymnasium and PettingZoo", times["ours"] * 1000, 100, "ms")
    results.plain("the same", times["ours"], ("importing those two", times["apis"]))
    first_resets = {
        name: in_new_process(
            f"gymnasium.make('Orchard/{name}-v0').reset(seed=0)", "import gymnasium, orchard_gym"
        )
        for name in ("SWE", "GUI", "Claw")
    }
    for name, seconds in medians(7, **first_resets).items():
        results.plain(f"first make and reset, {name}", seconds)
    results.print()
