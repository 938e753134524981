"""Runs a case: its scripted turns, then its simulated user, then its checks."""

from itertools import islice
from typing import Any
from uuid import uuid4

from engine.environment import RunEnvironment
from engine.errors import RunError
from engine.grading.grade import grade_and_record
from engine.linting.problems import case_problems, spec_problems
from engine.logs.run_log import Ending, RunLog, Turn
from engine.logs.steps import Step
from engine.messages import AssistantMessage, Message
from engine.model.calls import Calls
from engine.play.caching import per_spec
from engine.play.context import PlayContext
from engine.play.endings import Unfinished, run_to_end
from engine.play.needs import is_offline
from engine.play.run_warnings import run_warnings
from engine.play.simulator import next_move
from engine.play.state import State
from engine.play.tools.sandbox_lifetime import case_sandbox
from engine.play.turn import TurnLoop
from engine.schema.case import Case
from engine.schema.content import Content, parts_of, text_of
from engine.schema.spec import Spec
from engine.targets.selection import target_for

_WARNINGS_LOGGED = 200
_spec_problems = per_spec(spec_problems, keep=128)


async def run_case(
    spec: Spec,
    case: Case,
    environment: RunEnvironment,
    *,
    budget: int | None = None,
    baseline: dict[str, Any] | None = None,
    attempt: str | None = None,
) -> RunLog:
    """Play and grade a case. This never raises: a cancelled run returns its log so far.

    `attempt` names this attempt at the run to its sandbox.
    """
    log = RunLog(variables=case.variables, offline=is_offline(spec, case))
    context = PlayContext(
        spec, Calls(environment, budget), log, case, stream=case.test_type == "streaming"
    )

    async def work() -> None:
        try:
            _check_before_running(context, case)
            async with case_sandbox(context, case, attempt or uuid4().hex):
                log.ending = await _Conversation(context, case).play()
        except RunError as error:
            log.ending, log.reason = error.ending, str(error)
            log.refusing_provider, log.error_code = error.refusing_provider, error.code
        except Unfinished as stop:
            log.ending, log.reason = stop.ending, str(stop)
            if stop.fails:
                log.status = "failed"
        for warning in islice(run_warnings(log, spec, case), _WARNINGS_LOGGED):
            context.warn(warning)
        context.update_totals()
        await grade_and_record(log, spec, case, context.calls, baseline)

    await run_to_end(context, work)
    return log


def _check_before_running(context: PlayContext, case: Case) -> None:
    """Raise `RunError` for any mistake that can be found before a call is paid for."""
    if problems := [*_spec_problems(context.spec), *case_problems(context.spec, case)]:
        raise RunError(" ".join(map(str, problems[:10])))
    target_for(context).check_case(case)
    context.prompt()


class _Conversation:
    def __init__(self, context: PlayContext, case: Case) -> None:
        self.context, self.case, self.log = context, case, context.log
        self.state = State()

    async def play(self) -> Ending:
        await self._follow_script()
        scenario = self.case.simulated_scenario
        return await self._simulate(scenario) if scenario else "completed"

    async def _follow_script(self) -> None:
        for turn in _scripted_turns(self.case):
            self.log.turns.append(turn)
            given: list[Message] = [AssistantMessage(turn.reply)] if turn.given else []
            if turn.content:
                await self._play_turn(turn, turn.content, given)
            else:
                self.state = State(history=given)

    async def _simulate(self, scenario: str) -> Ending:
        turns = self.log.turns
        while self.state.turns < self.case.turn_cap:
            steps: list[Step] = []
            move = None
            try:
                move = await next_move(self.context, scenario, steps)
            finally:
                # A call that led to no message is logged with the turn that it answered.
                if (move and move.message) or not turns:
                    turns.append(Turn(simulated=True))
                turns[-1].steps += steps
            if move.message:
                turns[-1].content = parts_of(move.message)
                await self._play_turn(turns[-1], move.message, [])
            if move.state == "silent":
                self.context.warn(
                    "The simulated user gave no text, so the conversation ended there."
                )
            if move.state in ("done", "silent"):
                return "completed"
            if move.state == "gave_up":
                self.log.reason = "The simulated user gave up."
                return "gave_up"
        self.log.reason = f"The conversation reached its limit of {self.case.turn_cap} turns."
        return "turn_limit"

    async def _play_turn(self, turn: Turn, content: Content, given: list[Message]) -> None:
        loop = TurnLoop(self.context, self.state, turn, self.state.begin_turn())
        self.state = await loop.start(content, given)
        if self.state.paused and (pending := self.state.paused.pending):
            raise Unfinished("waiting", f"The agent stopped to wait for {pending.tool}.")


def _scripted_turns(case: Case) -> list[Turn]:
    """Make a turn of each user's message. An assistant's entry becomes that turn's given reply."""
    turns: list[Turn] = []
    for entry in case.script:
        if entry.role == "user":
            turns.append(Turn(content=parts_of(entry.said)))
            continue
        if not turns:
            turns.append(Turn())
        last = turns[-1]
        last.given, last.reply = True, "\n\n".join(filter(None, [last.reply, text_of(entry.said)]))
    return turns
