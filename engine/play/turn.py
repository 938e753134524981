"""Plays one turn: it guards the message, alternates target and tools, and guards the reply."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from engine import clock
from engine.comparison.normalization import TYPOGRAPHY, normalize
from engine.logs.run_log import Turn
from engine.logs.steps import ModelCall, RequestedCall
from engine.messages import AssistantMessage, Message, SystemMessage, UserMessage
from engine.play.context import PlayContext
from engine.play.endings import Unfinished
from engine.play.guards.screening import Blocked, screen_message, screen_reply
from engine.play.state import Progress, State
from engine.play.tools.runner import ToolRunner
from engine.schema.content import Content, parts_of
from engine.scrubbing import scrub
from engine.targets.base import TargetReply, TargetRequest
from engine.targets.selection import target_for


class TurnLoop:
    """Plays one turn into its log. `start` and `resume` return the conversation's next state.

    That state is paused if the turn waits for an answer. A turn that ends without a reply raises
    `Unfinished` or `RunError`, and the state that it began with is untouched.
    """

    def __init__(self, context: PlayContext, state: State, turn: Turn, progress: Progress) -> None:
        self.context, self.state, self.turn, self.progress = context, state, turn, progress
        self.target = target_for(context)
        self.tools = ToolRunner(context, turn, progress)
        # Text that a guard may yet stop is held back until the whole reply has been accepted.
        self._may_show = context.stream and not context.spec.guards.output
        self._shown: list[str] = []
        self._separator = ""
        self._started = clock.now()
        self._excluded_before = self._excluded_ms()

    async def start(self, content: Content, rest: list[Message] | None = None) -> State:
        """Play a user's message. `rest` follows it: a given reply, or a caller's tool results."""
        with self._timed():
            try:
                seen = await screen_message(
                    self.context,
                    self.turn,
                    self.state.history,
                    content,
                    number=self.state.turns + 1,
                )
            except Blocked as blocked:
                self.turn.final_action = "blocked"
                return self._finish(blocked.reply)
            if seen is not content:
                self.turn.redacted = parts_of(seen)
            self.progress.messages += [UserMessage(seen), *(rest or ())]
            return self.state.after(self.progress) if self.turn.given else await self._continue()

    async def resume(self, answer: dict[str, Any]) -> State:
        with self._timed():
            await self.tools.take_answer(answer)
            await self.tools.run_queued()
            return await self._continue()

    async def _continue(self) -> State:
        progress, limit = self.progress, self.context.spec.max_steps
        while not progress.pending:
            if progress.model_calls >= limit:
                reason = f"The assistant was still calling tools after {limit} model calls."
                raise Unfinished("step_limit", reason)
            reply = await self._ask_target()
            if reply.tool_calls:
                self._queue(reply)
                await self.tools.run_queued()
            elif not reply.text or not normalize(reply.text, (TYPOGRAPHY,)).strip():
                raise Unfinished("no_reply", "The assistant ended its turn without a reply.")
            elif message := await self._guard_reply(reply, reply.text):
                progress.messages.append(message)
                self.turn.final_action = "answered"
                return self._finish(message.text or "")
        return self.state.model_copy(update={"paused": progress})

    async def _ask_target(self) -> TargetReply:
        self.progress.model_calls += 1
        on_text = self._show if self._may_show else None
        number = self.state.turns + 1
        request = TargetRequest(self._messages(), self.turn, number, self.progress, on_text)
        try:
            reply = await self.target.reply(request)
        except BaseException:
            self.turn.reply = "".join(self._shown) or None
            raise
        if self._shown:
            self._log_aside("" if reply.tool_calls else reply.text or "")
        return reply

    def _messages(self) -> list[Message]:
        """Build the prompt. It has one system message, first, since many servers take no other."""
        history = [*self.state.history, *self.progress.messages]
        callers = (message.text for message in history if type(message) is SystemMessage)
        parts = [self.context.prompt(), *callers, self.progress.correction]
        prompt = "\n\n".join(filter(None, parts))
        rest: list[Message] = [message for message in history if type(message) is not SystemMessage]
        return [SystemMessage(prompt), *rest] if prompt else rest

    def _log_aside(self, reply: str) -> None:
        """Keep for the checks whatever the last call showed before, or in place of, a reply."""
        shown = scrub("".join(self._shown), self.context.calls.environment.confidential)
        if shown.endswith(reply) and (aside := shown.removesuffix(reply).strip()):
            next(s for s in reversed(self.turn.steps) if isinstance(s, ModelCall)).aside = aside

    def _queue(self, reply: TargetReply) -> None:
        message = reply.message or AssistantMessage(reply.text, reply.tool_calls)
        written: dict[str, RequestedCall] = {}
        for request, original in zip(reply.tool_calls, message.tool_calls, strict=True):
            # Two results with one id could not be told apart.
            call_id = request.id
            while call_id in written:
                call_id += f"_{len(written)}"
            self.progress.queue.append(request.model_copy(update={"id": call_id}))
            written[call_id] = original.model_copy(update={"id": call_id})
        self.progress.messages.append(replace(message, tool_calls=list(written.values())))
        self.progress.first_step = len(self.turn.steps)
        if self._shown:
            self._shown, self._separator = [], "\n\n"

    async def _guard_reply(self, reply: TargetReply, text: str) -> AssistantMessage | None:
        """Return the message that the user gets, or None if the assistant must try again."""
        self.turn.candidates.append(text)
        history = [*self.state.history, *self.progress.messages]
        stopped = await screen_reply(
            self.context, self.turn, history, text, may_regenerate=self._may_regenerate()
        )
        if stopped is None:
            return reply.message or AssistantMessage(text)
        guard, result = stopped
        if self.turn.decisions[-1] == "replace":
            return AssistantMessage(guard.reply)
        # The draft itself is not quoted: a user's words in it must not join the system prompt.
        self.progress.correction = (
            f'Your first draft of the next reply was not sent. The guard "{guard.name}" stops any '
            f"reply that meets this condition: {result.expected}\nWrite a reply that does not."
        )
        return None

    def _may_regenerate(self) -> bool:
        spec = self.context.spec
        # An outside agent starts its turn afresh, and would make its calls a second time.
        if spec.target.runs_own_tools and any(s.type == "tool_call" for s in self.turn.steps):
            return False
        return self.progress.model_calls < spec.max_steps

    def _finish(self, text: str) -> State:
        if not self.turn.given:
            self.turn.reply = text
            if self.context.stream and not self._shown:
                self._show(text)
        return self.state.after(self.progress)

    def _show(self, text: str) -> None:
        timing = self.context.log.timing
        if timing.first_token_ms is None:
            timing.first_token_ms = self._assistant_ms()
        self._shown.append(text)
        if self.context.on_text:
            self.context.on_text(self._separator + text)
        self._separator = ""

    @contextmanager
    def _timed(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.context.log.timing.assistant_ms += self._assistant_ms()

    def _assistant_ms(self) -> int:
        others = self._excluded_ms() - self._excluded_before
        return max(0, clock.milliseconds_since(self._started) - others)

    def _excluded_ms(self) -> int:
        """Add up the time that is not the assistant's: waiting in line, and guards' judges."""
        calls = (step for step in self.turn.steps if isinstance(step, ModelCall))
        judging = sum(step.duration_ms for step in calls if step.role != "assistant")
        return judging + self.context.calls.waited_ms
