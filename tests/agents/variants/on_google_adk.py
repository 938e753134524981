from google.adk import Agent, Runner
from google.adk.apps import App
from google.adk.integrations.openai import OpenAILlm
from google.adk.plugins import BasePlugin
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import LongRunningFunctionTool
from shop import URL, lookup_order

from greenroom.agents import with_options

model = OpenAILlm(model="mock", base_url=URL)


class Audit(BasePlugin):
    pass


def shop(**options):
    usual = {"name": "shop", "instruction": "Own prompt.", "tools": [lookup_order]}
    return Agent(model=model, **usual | options)


stored = Runner(
    app=App(name="shop", root_agent=shop(), plugins=[Audit("audit")]),
    session_service=SqliteSessionService("sessions.db"),
)
needy = shop(instruction="Serve {NAME}.")
provided = with_options(needy, state={"NAME": "Ada"})
vetoing = shop(before_tool_callback=lambda tool, args, tool_context: {"result": "Vetoed"})
waiting = shop(tools=[LongRunningFunctionTool(lookup_order)])
team = shop(sub_agents=[shop(name="returns", instruction="Take returns.")])
