from dataclasses import dataclass

from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests, FunctionToolset
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import SkipToolExecution
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from shop import URL, lookup_order

from greenroom.agents import with_options

model = OpenAIChatModel("mock", provider=OpenAIProvider(base_url=URL))


@dataclass
class Customer:
    name: str


class Order(BaseModel):
    number: int


class Veto(AbstractCapability):
    async def before_tool_execute(self, ctx, *, call, tool_def, args):
        raise SkipToolExecution("Vetoed")


stored = Agent(model, system_prompt="Own prompt.", tools=[lookup_order])
needy = Agent(model, deps_type=Customer, instructions=lambda ctx: f"Serve {ctx.deps.name}.")
provided = with_options(needy, deps=Customer("Ada"))
vetoing = Agent(model, tools=[lookup_order], capabilities=[Veto()])
structured = Agent(model, output_type=Order)
waiting = Agent(
    model,
    toolsets=[FunctionToolset([lookup_order]).approval_required()],
    output_type=[str, DeferredToolRequests],
)
