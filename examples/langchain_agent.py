"""A LangChain agent under a Guardian. Set OPENAI_API_KEY, and ACS_HARNESS_POLICY or ACS_GUARDIAN_URL."""

from langchain.agents import create_agent

from acs_harness import Denied
from acs_harness_langchain import ACSMiddleware


def order_status(order_id: str) -> str:
    """Look up an order."""
    return f"Order {order_id} ships tomorrow."


agent = create_agent("openai:gpt-4.1-mini", [order_status], middleware=[ACSMiddleware()])

try:
    state = agent.invoke({"messages": "Where is order 17?"}, context={"user_id": "ada"})
    print(state["messages"][-1].text)
except Denied as refusal:
    print(f"{refusal} ({refusal.reasoning})")
