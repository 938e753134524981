"""Plays LangChain's chains and chat models, which keep no state and have no hook for tools."""

from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import merge_configs
from langchain_core.runnables.history import RunnableWithMessageHistory

from greenroom.agents.connectors.base import Connector, Reply, Turn, TurnFailed, Unsupported
from greenroom.agents.json_values import as_text
from greenroom.agents.tools import Call


class LangChain(Connector):
    framework = "LangChain"
    applies_stubs = False

    def __init__(self, agent: Any, options: dict[str, Any]) -> None:
        super().__init__(agent, options)
        if not isinstance(agent, Runnable):
            raise Unsupported("Pass an agent, a chain or a chat model.")
        if isinstance(agent, RunnableWithMessageHistory):
            raise Unsupported("Pass the chain inside it, which is then given the history.")
        self._keys = set(agent.get_input_jsonschema().get("properties", ())) - {"root"}
        if self._keys and self._keys.isdisjoint(("messages", "input")):
            found = ", ".join(sorted(self._keys))
            raise Unsupported(f"It takes {found}, but no `messages` or `input`.")
        if others := self._keys - {"messages", "input", "chat_history", "history"}:
            found = ", ".join(sorted(others))
            self.notes.append(f"It takes {found}, so a turn may fail without those variables.")

    async def play(self, state: Any, turn: Turn) -> Reply:
        messages = [
            *(state or ()),
            *convert_to_messages([said.message for said in turn.new_messages]),
        ]
        system = convert_to_messages([("system", turn.instructions)] if turn.instructions else [])
        options = self.options | {"config": config_for(turn, self.options)}
        output = await self.agent.ainvoke(self._input(system + messages, turn), **options)
        if isinstance(output, dict):
            output = (output.get("messages") or [output.get("output", output)])[-1]
        if not isinstance(output, BaseMessage):
            output = convert_to_messages([("assistant", as_text(output) or "")])[0]
        # A call that the chain leaves open is one that its caller must answer.
        waiting = bool(getattr(output, "tool_calls", None))
        return Reply(str(output.text), [*messages, output], waiting=waiting)

    def _input(self, messages: list[Any], turn: Turn) -> Any:
        if not self._keys:
            return messages
        if "messages" in self._keys:
            return turn.variables | {"messages": messages}
        history = dict.fromkeys(("chat_history", "history"), messages[:-1])
        return turn.variables | history | {"input": turn.messages[-1].text}


def config_for(turn: Turn, options: dict[str, Any], **configurable: Any) -> RunnableConfig:
    own = {"callbacks": [_Reporter(turn)], "configurable": configurable}
    return merge_configs({"configurable": turn.variables}, options.get("config"), own)


class _Reporter(BaseCallbackHandler):
    """Sees every model call and every tool that really runs, however deep."""

    raise_error = run_inline = True

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._running: dict[UUID, Call] = {}

    def on_llm_end(self, response: Any, **_: Any) -> None:
        for generations in response.generations:
            message = getattr(next(iter(generations), None), "message", None)
            usage = getattr(message, "usage_metadata", None) or {}
            self._turn.count(usage.get("input_tokens"), usage.get("output_tokens"))

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **more: Any) -> None:
        name, tools = serialized["name"], self._turn.tools
        if tools.must_not_run(name):
            what = "its stub" if name in tools.stubbed else "the sandbox"
            tools.refusal = f"{name} is called outside a ToolNode, where {what} cannot apply."
            raise TurnFailed(tools.refusal)
        inputs = more.get("inputs")
        self._running[run_id] = tools.real(name, {"input": input_str} if inputs is None else inputs)

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        call = self._running.pop(run_id)
        if isinstance(output, ToolMessage) and output.status == "error":
            call.error = str(output.text) or "The call failed."
        else:
            call.result = output.content if isinstance(output, ToolMessage) else output

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._running.pop(run_id).error = str(error) or type(error).__name__


CONNECTOR = LangChain
