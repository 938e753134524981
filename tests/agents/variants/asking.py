"""Agents that stop to ask for something other than the approval of one call."""

from google.adk import Agent as AdkAgent
from google.adk.integrations.openai import OpenAILlm
from google.adk.tools import request_input
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import ExternalToolset
from shop import URL, lookup_order


def ask(state):
    phone, city = interrupt("What is your phone?"), interrupt("Which city?")
    return {"messages": [("assistant", f"{phone} in {city}")]}


def insist(state):
    while True:
        interrupt("What is your phone?")


questions = StateGraph(MessagesState).add_node(ask).add_edge(START, "ask").compile()
endless = StateGraph(MessagesState).add_node(insist).add_edge(START, "insist").compile()

chat = ChatOpenAI(model="mock", base_url=URL)
review = HumanInTheLoopMiddleware({"lookup_order": True}, interrupt_mode="per_call")
per_call = create_agent(chat, tools=[lookup_order], middleware=[review])
with_breakpoint = create_agent(chat, tools=[lookup_order], interrupt_before=["tools"])

external = Agent(
    OpenAIChatModel("mock", provider=OpenAIProvider(base_url=URL)),
    toolsets=[ExternalToolset([ToolDefinition(name="locate")])],
    output_type=[str, DeferredToolRequests],
)
adk = AdkAgent(name="shop", model=OpenAILlm(model="mock", base_url=URL), tools=[request_input])
