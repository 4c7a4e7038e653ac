"""A guarded Agent Framework agent. Set OPENAI_API_KEY, and ACS_HARNESS_POLICY or ACS_GUARDIAN_URL."""

import asyncio

from agent_framework import Agent
from agent_framework.openai import OpenAIChatCompletionClient

from acs_harness import Denied
from acs_harness_agent_framework import acs_middleware


def order_status(order_id: str) -> str:
    """Look up an order."""
    return f"Order {order_id} ships tomorrow."


async def main() -> None:
    client = OpenAIChatCompletionClient(model="gpt-4.1-mini")
    async with Agent(client, tools=[order_status], middleware=acs_middleware()) as agent:
        try:
            print((await agent.run("Where is order 17?")).text)
        except Denied as refusal:
            print(f"{refusal} ({refusal.reasoning})")


asyncio.run(main())
