"""A custom env. Try: orchard-gym audit examples.refunds:Refunds --taskset examples/refunds.jsonl"""

from pathlib import Path

import orchard_gym as og


class Refunds(og.ToolEnv):
    forkable = True  # off by default: a copy of an env that calls a real API is no fork

    def setup(self, task: og.Task) -> None:
        self.orders = dict(task.data["orders"])

    @og.tool
    def refund(self, order_id: str) -> str:
        """Refund an order."""
        if order_id not in self.orders:
            raise og.ToolError("No such order.")
        self.orders[order_id] = "refunded"
        return "Refunded."

    def verify(self, task: og.Task) -> og.Verdict:
        return og.Verdict(success=self.orders == task.data["expected"])


if __name__ == "__main__":
    env = Refunds(taskset=Path(__file__).with_name("refunds.jsonl"))
    og.check_env(env)
    obs, info = env.reset(options={"task_id": "refund/1"})
    print(obs["text"])
    print(env.step(og.call("refund", order_id="A1"))[0]["text"])
    print("Reward:", env.step(og.call("submit"))[1])
