import os

from pydantic_ai import Agent, DeferredToolRequests, Tool
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider


def lookup_order(order_id: str) -> dict[str, str]:
    """Find an order."""
    return {"order_id": order_id, "status": "shipped"}


def issue_refund(order_id: str) -> str:
    """Pay back an order."""
    return f"Refunded order {order_id}."


provider = OpenAIProvider(base_url=os.environ["OPENAI_BASE_URL"])
agent = Agent(
    OpenAIChatModel(os.environ["OPENAI_MODEL"], provider=provider),
    instructions="You work for a shop. Look an order up before you speak of it.",
    tools=[lookup_order, Tool(issue_refund, requires_approval=True)],
    output_type=[str, DeferredToolRequests],
)
