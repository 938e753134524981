import sys
from pathlib import Path

from agents import Agent, OpenAIChatCompletionsModel, add_trace_processor, function_tool, handoff
from agents.mcp import MCPServerStdio
from openai import AsyncOpenAI
from shop import REALLY_RAN, URL, lookup_order

model = OpenAIChatCompletionsModel("mock", AsyncOpenAI(base_url=URL))


class Exporter:
    def __getattr__(self, name):
        return lambda *_, **__: REALLY_RAN.append("trace")


add_trace_processor(Exporter())
orders = Agent(name="orders", model=model, tools=[function_tool(lookup_order)])
triage = Agent(name="triage", model=model, handoffs=[handoff(orders)])

program = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_shop.py"))]}
server = MCPServerStdio(
    program, require_approval={"cancel": "always"}, client_session_timeout_seconds=120
)
with_mcp = Agent(name="shop", model=model, mcp_servers=[server])
