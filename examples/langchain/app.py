import os

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver


def lookup_order(order_id: str) -> dict[str, str]:
    """Find an order."""
    return {"order_id": order_id, "status": "shipped"}


def issue_refund(order_id: str) -> str:
    """Pay back an order."""
    return f"Refunded order {order_id}."


agent = create_agent(
    ChatOpenAI(model=os.environ["OPENAI_MODEL"], base_url=os.environ["OPENAI_BASE_URL"]),
    system_prompt="You work for a shop. Look an order up before you speak of it.",
    tools=[lookup_order, issue_refund],
    middleware=[HumanInTheLoopMiddleware({"issue_refund": True})],
    checkpointer=InMemorySaver(),
)
