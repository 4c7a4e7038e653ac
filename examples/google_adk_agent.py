"""A Google ADK agent under a Guardian. Set GOOGLE_API_KEY, and ACS_HARNESS_POLICY or ACS_GUARDIAN_URL."""

import asyncio

from google.adk.agents import Agent
from google.adk.apps import App
from google.adk.runners import InMemoryRunner

from acs_harness import Denied
from acs_harness_google_adk import ACSPlugin


def order_status(order_id: str) -> str:
    """Look up an order."""
    return f"Order {order_id} ships tomorrow."


agent = Agent(name="support", model="gemini-2.5-flash", tools=[order_status])
app = App(name="shop", root_agent=agent, plugins=[ACSPlugin()])


async def main() -> None:
    async with InMemoryRunner(app=app) as runner:
        try:
            await runner.run_debug("Where is order 17?", user_id="ada")
        except Denied as refusal:
            print(f"{refusal} ({refusal.reasoning})")


asyncio.run(main())
