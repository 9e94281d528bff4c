"""A standalone evaluation of your own agent. Stop it at any time; the same command resumes.

python examples/evaluate.py OUT_DIR [LIMIT]
"""

import sys

import gymnasium as gym

import orchard_gym as og


class RunTheTests:
    """A baseline that looks and changes nothing. Put your own policy in `__call__`."""

    def start(self, env: gym.Env) -> None:  # called for each episode, on a fresh copy
        self.plan = [og.call("bash", command="python -m unittest"), og.call("submit")]

    def __call__(self, obs: dict, info: dict) -> str:
        return self.plan.pop(0)


if __name__ == "__main__":
    limit = int(sys.argv[2]) if len(sys.argv) > 2 else None
    summary = og.evaluate(
        "Orchard/SWE-v0", RunTheTests(), out=sys.argv[1], limit=limit, repeats=2, concurrency=2
    )
    print(f"{summary['successes']} of {summary['episodes']} episodes succeeded; {summary['faults']} faults.")
    print("pass@k:", summary["pass_at_k"])
