import os

from agent_framework import Agent, tool
from agent_framework.openai import OpenAIChatCompletionClient


def lookup_order(order_id: str) -> dict[str, str]:
    """Find an order."""
    return {"order_id": order_id, "status": "shipped"}


@tool(approval_mode="always_require")
def issue_refund(order_id: str) -> str:
    """Pay back an order."""
    return f"Refunded order {order_id}."


agent = Agent(
    OpenAIChatCompletionClient(os.environ["OPENAI_MODEL"], base_url=os.environ["OPENAI_BASE_URL"]),
    instructions="You work for a shop. Look an order up before you speak of it.",
    tools=[lookup_order, issue_refund],
)
