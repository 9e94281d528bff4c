"""OpenAI's Agents SDK as a harness. It finds the proxy through OPENAI_BASE_URL and OPENAI_API_KEY.

orchard-gym eval claw --agent 'cmd:python agent.py' --model MODEL --base-url URL \
    --model-arg where=sandbox --model-arg files=examples/mcp_agent --model-arg install=openai-agents
"""

import asyncio
import os

from agents import Agent, Runner, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp


async def main():
    set_tracing_disabled(True)
    address = {"url": os.environ["ORCHARD_MCP_URL"]}
    async with MCPServerStreamableHttp(address, client_session_timeout_seconds=600) as tools:
        rules, model = os.environ["ORCHARD_SYSTEM_PROMPT"], os.environ["ORCHARD_MODEL"]
        agent = Agent("assistant", instructions=rules, model=model, mcp_servers=[tools])
        result = await Runner.run(agent, os.environ["ORCHARD_PROMPT"], max_turns=150)
    print(result.final_output)


asyncio.run(main())
