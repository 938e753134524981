import os

from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt


def lookup_order(order_id: str) -> dict[str, str]:
    """Find an order."""
    return {"order_id": order_id, "status": "shipped"}


def issue_refund(order_id: str) -> str:
    """Pay back an order."""
    return f"Refunded order {order_id}."


tools = [lookup_order, issue_refund]
model = ChatOpenAI(model=os.environ["OPENAI_MODEL"], base_url=os.environ["OPENAI_BASE_URL"])


def answer(state: MessagesState) -> dict[str, object]:
    prompt = ("system", "You work for a shop. Look an order up before you speak of it.")
    return {"messages": [model.bind_tools(tools).invoke([prompt, *state["messages"]])]}


def review(state: MessagesState) -> Command:
    calls = state["messages"][-1].tool_calls
    if all(call["name"] != "issue_refund" for call in calls) or interrupt("Approve this refund?"):
        return Command(goto="tools")
    refusals = [ToolMessage("The user declined.", tool_call_id=call["id"]) for call in calls]
    return Command(goto="answer", update={"messages": refusals})


graph = StateGraph(MessagesState)
graph.add_node(answer)
graph.add_node(review)
graph.add_node("tools", ToolNode(tools))
graph.add_edge(START, "answer")
graph.add_conditional_edges("answer", lambda s: "review" if s["messages"][-1].tool_calls else END)
graph.add_edge("tools", "answer")
agent = graph.compile()
