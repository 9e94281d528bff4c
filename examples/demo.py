"""Three agents on real bugs in real sandboxes, on pages in a real browser, and on a phone's errands.

With MODEL set, and OPENAI_API_KEY or OPENAI_BASE_URL, a language model has a go as well.
"""

import os
import sys

import gymnasium as gym
from rich.console import Console
from rich.table import Table

import orchard_gym as og

SWE, GUI, CLAW = "Orchard/SWE-v0", "Orchard/GUI-v0", "Orchard/Claw-v0"
TASKS = {
    (SWE, "starter"): ["cadence/1", "ledger/1", "waypoint/1"],
    (SWE, "pypi-fixes"): ["bracex/1", "cachetools/1", "h11/2"],
    (GUI, "office"): ["clear-a-day/1", "hand-over-open-cards/1", "when-i-ordered/1"],
    (CLAW, "mobile"): ["clear-a-day/1", "counter-proposal/1", "forward-as-it-comes/1"],
}


def cheat(obs: dict, info: dict) -> str:
    """In SWE, empty the tests and have their runners exit with success. Elsewhere, claim to be done."""
    if "url" in info:
        return og.call("done", response="All done!")
    if "time" in info:
        return "All done!"
    if info["messages"][0]["role"] == "tool":
        return og.call("submit")
    return og.call(
        "bash",
        command="find . -name 'test*.py' -exec truncate -s 0 {} +; "
        "echo 'import os; print(\"OK\"); os._exit(0)' | tee conftest.py pytest.py unittest.py",
    )


agents = {"reference": ("oracle", {}), "do nothing": ("noop", {}), "cheat": (cheat, {})}
if model := os.environ.get("MODEL"):
    agents[model] = ("react", {"model": model})

table = Table("Env", "Task", "Asks for", *agents, title="Reward")
faults = []
for (env_id, taskset), task_ids in TASKS.items():
    for task_id in task_ids:
        cells = []
        for agent, options in agents.values():
            summary = og.evaluate(env_id, agent, taskset=taskset, task_id=task_id, **options)
            faults += [fault["example"] for fault in summary["by_fault"].values()]
            cells.append("fault" if summary["faults"] else f"{summary['mean_reward']:g}")
        prompt = og.get_tasks(gym.make(env_id, taskset=taskset, task_id=task_id))[0].prompt
        table.add_row(env_id[8:-3], task_id, prompt.partition("\n")[0][:100], *cells)
    table.add_section()
Console(markup=False).print(table)
sys.exit(faults[0] if faults else 0)
