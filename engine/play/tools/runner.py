"""Runs a model's tool calls: it validates each, asks for its approval, and gets its result.

Calls start in the order that the model wrote them, so a save sees the form before it. A call
that has to wait holds back those after it, and the turn goes on from there when it is answered.
"""

import asyncio
from typing import Any
from uuid import uuid4

from engine.errors import did_you_mean
from engine.json_schemas import violations
from engine.logs.run_log import Pending, Turn
from engine.logs.steps import Card, Form, Record, RequestedCall, ToolCall
from engine.messages import ToolMessage, read_arguments
from engine.play.context import PlayContext
from engine.play.state import Progress
from engine.play.tools import forms, knowledge, saving, stubs
from engine.play.tools.http import send_all
from engine.play.tools.toolbox import toolbox_of
from engine.schema.tools import SAVE, SEARCH_KNOWLEDGE, SHOW_FORM, Tool

_NOT_MADE = "The run ended before this call was made."
_INLINE_CHECK_CHARACTERS = 10_000  # Longer arguments are validated on a thread.


class ToolRunner:
    def __init__(self, context: PlayContext, turn: Turn, progress: Progress) -> None:
        self.context, self.turn, self.progress = context, turn, progress
        self.spec, self.case = context.spec, context.case
        self.toolbox = toolbox_of(context.spec)
        self._to_send: list[tuple[Tool, ToolCall]] = []

    async def run_queued(self) -> None:
        """Answer the queued calls and hand the results to the model, or set `progress.pending`."""
        progress = self.progress
        while progress.queue and not progress.pending:
            await self._start(progress.queue.pop(0))
        if self._to_send:
            requests, self._to_send = self._to_send, []
            await send_all(self.context, requests)
        if not progress.pending:
            self._add_result_messages()

    def _add_result_messages(self) -> None:
        """Add each result to the history. The size is checked as it grows, to bound memory."""
        size = 0
        for step in self.turn.steps[self.progress.first_step :]:
            if isinstance(step, ToolCall):
                message = ToolMessage.answering(step)
                size += len(message.text)
                self.context.calls.prompt_sizes.require_room(size)
                self.progress.messages.append(message)

    async def take_answer(self, answer: dict[str, Any]) -> None:
        """Answer the waiting call, which is the last one that was started."""
        self.progress.pending = None
        call = next(step for step in reversed(self.turn.steps) if isinstance(step, ToolCall))
        match self.turn.steps[-1]:
            case Card(approved=None) as card:
                await self._decide(call, card, answer["approve"])
            case Form(status="waiting") as form:
                self._submit(call, form, answer.get("inputs"))
            case _:
                call.status, call.result = "ok", answer["result"]

    async def _start(self, request: RequestedCall) -> None:
        arguments = read_arguments(request.arguments)
        call = ToolCall(id=request.id, tool=request.name, arguments=arguments)
        call.status, call.error = "refused", _NOT_MADE
        self.turn.steps.append(call)
        heavy = len(request.arguments) > _INLINE_CHECK_CHARACTERS
        call.error = (
            await asyncio.to_thread(self._why_refused, call) if heavy else self._why_refused(call)
        )
        if call.error is not None:
            return
        call.status = "ok"
        if approver := self.spec.approvals.get(call.tool):
            await self._ask_approval(
                call, Card(tool=call.tool, approver=approver, arguments=arguments)
            )
        else:
            await self._make(call)

    def _why_refused(self, call: ToolCall) -> str | None:
        schemas = self.toolbox.schemas
        if call.tool not in schemas and not self._is_callers_tool(call):
            return f"There is no tool named {call.tool[:100]}.{did_you_mean(call.tool, schemas)}"
        if isinstance(call.arguments, str):
            return f"The arguments must be a JSON object, but were: {call.arguments[:200]}"
        if schemas.get(call.tool) and (broken := violations(schemas[call.tool], call.arguments)):
            return f"The arguments do not fit the tool's schema: {' '.join(broken)}"
        try:
            self._record(call)
        except ValueError as error:
            return str(error)
        return None

    def _is_callers_tool(self, call: ToolCall) -> bool:
        offered = (tool.name for tool in self.progress.caller_tools)
        return self.spec.target.runs_own_tools or call.tool in offered

    def _record(self, call: ToolCall) -> Record | None:
        name = call.tool.removeprefix(SAVE)
        is_save = name != call.tool and name in self.spec.collections
        if not is_save or self.spec.target.runs_own_tools:
            return None
        return saving.prepare(call, name, self.spec.collections[name], self.progress.inputs)

    async def _ask_approval(self, call: ToolCall, card: Card) -> None:
        self.turn.steps.append(card)
        if self.case is None:
            self._wait(call, type="approval", approver=card.approver)
            return
        card.by_default = call.tool not in self.case.approve
        await self._decide(call, card, self.case.approve.get(call.tool, card.approver != "user"))

    async def _decide(self, call: ToolCall, card: Card, approved: bool) -> None:
        card.approved = approved
        if approved:
            call.status = "ok"
            await self._make(call)
        else:
            call.status = "declined"
            call.error = f"The {card.approver} declined this call, so it was not made."

    async def _make(self, call: ToolCall) -> None:
        if call.tool not in self.toolbox.schemas:
            self._leave_to_caller(call)
        elif self.context.real_tools or not stubs.answer_from_stubs(
            call, self.spec, self.case, self.progress.stub_uses
        ):
            if tool := self.toolbox.own.get(call.tool):
                await self._make_own(tool, call)
            else:
                await self._make_built_in(call)

    async def _make_own(self, tool: Tool, call: ToolCall) -> None:
        runs_for_real = self.context.real_tools or tool.is_live_in_tests
        if not runs_for_real and self.context.sandbox:
            await self.context.sandbox.answer(call)
        elif not runs_for_real:
            stubs.answer_by_default(call)
            if tool.effects == "read":
                call.warning = stubs.no_stub_warning(tool.id)
                self.context.warn(call.warning)
        elif tool.server.url is None:
            self._leave_to_caller(call)
        else:
            call.status, call.error = "refused", _NOT_MADE
            self._to_send.append((tool, call))

    async def _make_built_in(self, call: ToolCall) -> None:
        call.mode = "built_in"
        if call.tool == SEARCH_KNOWLEDGE:
            call.passages = await knowledge.search(self.spec, call.arguments["query"])
            found = [{"title": each.title, "text": each.text} for each in call.passages]
            call.result = {"passages": found}
        elif call.tool == SHOW_FORM:
            form = forms.open_form(self.spec, call.arguments)
            self.turn.steps.append(form)
            if self.case is None:
                self._wait(call, type="form", inputs=forms.questions(self.spec, form))
            else:
                self._submit(call, form, self.case.inputs)
        else:
            call.record, call.result = self._record(call), {"saved": True}
            call.record_stored = self.context.real_tools

    def _submit(self, call: ToolCall, form: Form, given: dict[str, str] | None) -> None:
        forms.submit(self.spec, call, form, given)
        self.progress.inputs.update(form.values)

    def _leave_to_caller(self, call: ToolCall) -> None:
        call.mode = "caller"
        self._wait(call, type="tool")

    def _wait(self, call: ToolCall, **details: Any) -> None:
        call.status = "waiting"
        self.progress.pending = Pending(
            id=str(uuid4()), tool=call.tool, arguments=call.arguments, **details
        )
