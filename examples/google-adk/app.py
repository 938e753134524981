import os

from google.adk import Agent
from google.adk.integrations.openai import OpenAILlm
from google.adk.tools import FunctionTool


def lookup_order(order_id: str) -> dict[str, str]:
    """Find an order."""
    return {"order_id": order_id, "status": "shipped"}


def issue_refund(order_id: str) -> str:
    """Pay back an order."""
    return f"Refunded order {order_id}."


agent = Agent(
    name="shop",
    model=OpenAILlm(model=os.environ["OPENAI_MODEL"], base_url=os.environ["OPENAI_BASE_URL"]),
    instruction="You work for a shop. Look an order up before you speak of it.",
    tools=[lookup_order, FunctionTool(issue_refund, require_confirmation=True)],
)
