"""A Pydantic AI agent under a Guardian. Set OPENAI_API_KEY, and ACS_HARNESS_POLICY or ACS_GUARDIAN_URL."""

from pydantic_ai import Agent

from acs_harness import Denied
from acs_harness_pydantic_ai import ACSCapability

agent = Agent("openai:gpt-4.1-mini", capabilities=[ACSCapability()])


@agent.tool_plain
def order_status(order_id: str) -> str:
    """Look up an order."""
    return f"Order {order_id} ships tomorrow."


try:
    print(agent.run_sync("Where is order 17?", user_id="ada").output)
except Denied as refusal:
    print(f"{refusal} ({refusal.reasoning})")
