from dataclasses import dataclass
from typing import TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt, wrap_tool_call
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel
from shop import URL, lookup_order

from greenroom.agents import with_options

model = ChatOpenAI(model="mock", base_url=URL)


@dataclass
class Customer:
    name: str


class Order(BaseModel):
    number: int


class Count(TypedDict):
    count: int


class BlockingSaver(InMemorySaver):
    """Like the SQLite and PostgreSQL savers, it has no async methods."""

    aget_tuple = BaseCheckpointSaver.aget_tuple


@dynamic_prompt
def serve_customer(request):
    return f"Serve {request.runtime.context.name}."


@wrap_tool_call
def veto(request, handler):
    return ToolMessage("Vetoed", tool_call_id=request.tool_call["id"])


def graph_of(*nodes, state=MessagesState, **options):
    named = [(f"node_{number}", node) for number, node in enumerate(nodes)]
    return StateGraph(state).add_sequence(named).add_edge(START, "node_0").compile(**options)


def shop(**options):
    return create_agent(model, [lookup_order], system_prompt="Own prompt.", **options)


forgetful = shop()
stored = shop(checkpointer=InMemorySaver())
blocking = shop(checkpointer=BlockingSaver())
nested = graph_of(shop(), checkpointer=InMemorySaver())
needy = create_agent(model, middleware=[serve_customer], context_schema=Customer)
provided = with_options(needy, context=Customer("Ada"))
vetoing = shop(middleware=[veto])
structured = create_agent(model, response_format=ToolStrategy(Order))

prompt = ChatPromptTemplate([("system", "Serve {NAME}."), ("placeholder", "{messages}")])
chain = prompt | model | StrOutputParser()
finder = tool(lookup_order)
by_hand = graph_of(lambda state: {"messages": [("ai", finder.invoke({"order_id": "17"}))]})
partly_by_hand = graph_of(shop(), by_hand)
counter = graph_of(lambda state: state, state=Count)
