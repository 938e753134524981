import os

from agents import Agent, OpenAIChatCompletionsModel, function_tool
from openai import AsyncOpenAI


@function_tool
def lookup_order(order_id: str) -> dict[str, str]:
    """Find an order."""
    return {"order_id": order_id, "status": "shipped"}


@function_tool(needs_approval=True)
def issue_refund(order_id: str) -> str:
    """Pay back an order."""
    return f"Refunded order {order_id}."


client = AsyncOpenAI(base_url=os.environ["OPENAI_BASE_URL"])
agent = Agent(
    name="shop",
    model=OpenAIChatCompletionsModel(os.environ["OPENAI_MODEL"], client),
    instructions="You work for a shop. Look an order up before you speak of it.",
    tools=[lookup_order, issue_refund],
)
