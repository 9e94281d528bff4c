"""A whole agent on the OpenAI SDK. Set OPENAI_API_KEY, and OPENAI_BASE_URL for your own server.

python examples/agent_loop.py MODEL [MAX_STEPS]
"""

import sys

import gymnasium as gym
from openai import OpenAI

import orchard_gym as og

model, max_steps = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 100

client = OpenAI()
with gym.make("Orchard/SWE-v0", max_steps=max_steps) as env:
    obs, info = env.reset(seed=0)
    messages = [{"role": "system", "content": og.get_system_prompt(env)}]
    terminated = truncated = False
    while not (terminated or truncated):
        messages += og.to_messages(obs, info)
        reply = client.chat.completions.create(model=model, messages=messages, tools=og.get_tools(env))
        messages.append(reply.choices[0].message)
        obs, reward, terminated, truncated, info = env.step(messages[-1].model_dump_json())
print(f"Reward {reward}: {info['reason']}")
