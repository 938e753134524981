from agent_framework import (
    Agent,
    FileHistoryProvider,
    RawAgent,
    WorkflowBuilder,
    function_middleware,
)
from agent_framework.openai import OpenAIChatCompletionClient
from shop import URL, lookup_order

client = OpenAIChatCompletionClient("mock", base_url=URL)


@function_middleware
async def veto(context, call_next):
    context.result = "Vetoed"


def shop(**options):
    return Agent(client, name="shop", instructions="Own prompt.", tools=[lookup_order], **options)


forgetful = shop()
stored = shop(context_providers=[FileHistoryProvider("history")])
vetoing = shop(middleware=[veto])
raw = RawAgent(client, tools=[lookup_order])
workflow = WorkflowBuilder(start_executor=shop()).build().as_agent()
