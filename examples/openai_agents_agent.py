"""An OpenAI Agents run under a Guardian. Set OPENAI_API_KEY, and ACS_HARNESS_POLICY or ACS_GUARDIAN_URL."""

from agents import Agent, function_tool

from acs_harness import Denied
from acs_harness_openai_agents import ACSRunner


@function_tool
def order_status(order_id: str) -> str:
    """Look up an order."""
    return f"Order {order_id} ships tomorrow."


agent = Agent(name="support", model="gpt-4.1-mini", tools=[order_status])

try:
    print(ACSRunner().run_sync(agent, "Where is order 17?").final_output)
except Denied as refusal:
    print(f"{refusal} ({refusal.reasoning})")
