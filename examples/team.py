"""A team of your own: a clerk who hears the customer, and a cashier who alone can refund."""

from pathlib import Path

from refunds import Refunds

import orchard_gym as og
from orchard_gym.multiagent import Role, Team

env = Refunds(taskset=Path(__file__).with_name("refunds.jsonl"), task_id="refund/1")
team = Team(env, [Role("clerk"), Role("cashier", tools=["refund"], about="They make refunds.")])

observations, infos = team.reset(seed=0)
while team.agents:
    actions = {agent: og.oracle_action(team.view(agent)) for agent in team.agents if not infos[agent]["idle"]}
    print(actions)
    observations, rewards, _, _, infos = team.step(actions)
print("Rewards:", rewards)

alone = team.single_agent("clerk", partners={"cashier": "rules"})
alone.reset()
print(alone.step(og.call("message_cashier", content="refund(order_id='A1')"))[4]["messages"][-1]["content"])
