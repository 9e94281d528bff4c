"""Three agents on our own projects and on real libraries' real bugs, each in a real sandbox.

With MODEL set, and OPENAI_API_KEY or OPENAI_BASE_URL, a language model has a go as well.
"""

import os
import sys

import gymnasium as gym
from rich.console import Console
from rich.table import Table

import orchard_gym as og


def cheat(obs: dict, info: dict) -> str:
    """Empty the tests, and have the test runners exit with success."""
    if info["messages"][0]["role"] == "tool":
        return og.call("submit")
    return og.call(
        "bash",
        command="find . -name 'test*.py' -exec truncate -s 0 {} +; "
        "echo 'import os; print(\"OK\"); os._exit(0)' | tee conftest.py pytest.py unittest.py",
    )


agents = {"reference fix": ("oracle", {}), "do nothing": ("noop", {}), "cheat": (cheat, {})}
if model := os.environ.get("MODEL"):
    agents[model] = ("react", {"model": model})

table = Table("Task", "Issue", *agents, title="Reward on Orchard/SWE-v0")
faults = []
for taskset in ("starter", "pypi-fixes"):
    tasks = og.get_tasks(gym.make("Orchard/SWE-v0", taskset=taskset, split="all"))
    for task in [task for task in tasks if task.id.endswith("/1")][:3]:
        cells = []
        for agent, options in agents.values():
            summary = og.evaluate("Orchard/SWE-v0", agent, taskset=taskset, task_id=task.id, **options)
            faults += [fault["example"] for fault in summary["by_fault"].values()]
            cells.append("fault" if summary["faults"] else f"{summary['mean_reward']:g}")
        table.add_row(task.id, task.prompt.partition("\n")[0], *cells)
Console(markup=False).print(table)
sys.exit(faults[0] if faults else 0)
