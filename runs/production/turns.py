"""Takes a production or bench turn from its request to its stored result.

1. `claim` runs on the view's thread. One transaction checks the request, reserves money and writes
   the run with its lease.
2. `start` runs on the event loop. It waits for money if others hold it, and starts `_play` as a
   task, so that the turn's end is stored whatever becomes of its request.
3. `_play` runs the engine, stores the result in a second transaction, and then grades the reply.
4. The view awaits `result`, or reads `events`.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic
from typing import Any, Self, TypeVar
from uuid import UUID

from django.conf import settings
from django.db import InterfaceError, OperationalError, transaction
from django.utils import timezone

from engine import limits
from engine.grading.grade import grade_and_record
from engine.logs.run_log import RunLog
from engine.messages import UserMessage
from engine.model.calls import Calls
from engine.pacing.time_limit import TimeLimit
from engine.play.live import State, resume_turn, take_turn
from runs.environment import WorkspaceEnvironment
from runs.models import Conversation, Exchange
from runs.production import closing, retries
from runs.production.claims import AnsweredPause, TurnClaim
from runs.production.funds import WalletEmpty, WalletHeld
from runs.production.pauses import brought_up_to_date
from runs.production.reading import check_access, result_of
from runs.production.requests import TurnRequest
from runs.production.results import CUT_OFF, HUNG_UP, TurnResult
from runs.production.retries import RequestIdentity
from runs.production.running import running_turns
from runs.production.starting import claim_turn
from runs.sandboxes.attempts import attempt_name
from workspaces import wallet
from workspaces.actors import Actor
from workspaces.db.lookups import owned_row
from workspaces.db.threads import in_thread
from workspaces.errors import Conflict
from workspaces.ids import new_id

T = TypeVar("T")
logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_QUIET_SECONDS = 15


class LiveTurn:
    """Serves one request for a turn.

    If its `Idempotency-Key` was seen before, it plays nothing, and gets the first request's result.
    Cancelling `result` or `events` means that the caller hung up.
    """

    run_id: UUID
    conversation_id: UUID
    """Both ids are known once `start` has returned."""

    def __init__(
        self, actor: Actor, request: TurnRequest, identity: RequestIdentity | None = None
    ) -> None:
        self._actor, self._request = actor, request
        self._identity = identity or RequestIdentity()
        self.exchange_id = self._identity.idempotency_id or new_id()
        self._waits_for_money = True
        self._claim: TurnClaim | None = None
        self._task: asyncio.Task[None] | None = None
        self._stored: asyncio.Future[TurnResult | None] | None = None
        self._is_interruptible = False
        self._interrupted_because: str | None = None
        self._pieces: list[str] = []
        self._news = asyncio.Event()

    # Step 1: claim the turn.

    def claim(self) -> Self:
        """Claim the turn or refuse it. If others hold the wallet's money, `start` tries again."""
        actor, workspace_id = self._actor, self._actor.workspace.id
        try:
            with transaction.atomic():
                exchange = retries.earlier_exchange(workspace_id, self._identity)
                if exchange is None:
                    retries.refuse_if_begun(workspace_id, self._identity)
                    if running_turns.is_stopping:
                        raise Conflict("The server is stopping. Try again.", "unavailable")
                    self._claim = claim_turn(actor, self._request, self.exchange_id, self._identity)
        except WalletHeld:
            wallet.want(workspace_id)
            return self
        except WalletEmpty:  # The refused answer to a pause has been rolled back.
            with transaction.atomic():
                wallet.note_ran_out(workspace_id)
            raise
        if self._claim:
            self.run_id, self.conversation_id = self._claim.run_id, self._claim.conversation.id
        else:
            exchange = exchange or owned_row(Exchange, workspace_id, id=self.exchange_id)
            self.run_id, self.conversation_id = exchange.run_id, exchange.conversation_id
            conversation = owned_row(Conversation, workspace_id, id=self.conversation_id)
            check_access(actor, conversation, to_call=True)
        self._waits_for_money = False
        return self

    # Step 2: start it on the event loop.

    async def start(self, *, stream: bool = False) -> None:
        """Wait while others hold the wallet's money, and return once the turn is under way."""
        began = monotonic()
        while self._waits_for_money:
            waited = monotonic() - began
            if waited >= limits.WALLET_WAIT_SECONDS:
                raise Conflict(
                    f"Other runs held the wallet's money for {limits.WALLET_WAIT_SECONDS} seconds. "
                    "Try again, add credit, or lower run_budget so that more runs fit at once.",
                    "wallet_busy",
                )
            await asyncio.sleep(min(0.02 + waited / 10, wallet.WANTED_SECONDS / 4))
            # A turn that is claimed as its caller hangs up must still be played, or it is stuck.
            await asyncio.shield(self._claim_again(stream))
        self._start_task(stream)

    async def _claim_again(self, stream: bool) -> None:
        await in_thread(self.claim)
        self._start_task(stream)

    def _start_task(self, stream: bool) -> None:
        if (claim := self._claim) and not self._task:
            self._stored = asyncio.get_running_loop().create_future()
            self._task = asyncio.create_task(self._play(claim, stream, self._stored))
            running_turns.add((claim.run_id, claim.token), self)

    # Step 3: play it, store its result, and grade it.

    async def _play(
        self, claim: TurnClaim, stream: bool, stored: "asyncio.Future[TurnResult | None]"
    ) -> None:
        try:
            assistant_id = claim.conversation.assistant_id
            environment = WorkspaceEnvironment(
                claim.served.resources, running_turns.outbound, assistant_id, purpose="production"
            )
            with self._interruptible():
                log, state = await self._run_engine(claim, environment, stream)

            code = None
            if log.status == "cancelled":
                log.status, log.ending, code = "errored", "error", "cut_off"
                log.reason = self._interrupted_because or CUT_OFF
            elif log.status == "passed" and claim.served.spec.evaluations:
                log.status = "running"
            else:
                log.checks_nothing = log.status == "passed"
            result = await _write(closing.store_result, claim, log, state, code)
            stored.set_result(result)

            if result and closing.awaits_grading(log):
                await self._grade(claim, log, environment)
                await _write(closing.store_grades, claim, log)
        except Exception as error:
            if stored.done():
                logger.exception("The evaluations of run %s were not stored.", claim.run_id)
            else:
                stored.set_exception(error)
        finally:
            running_turns.remove((claim.run_id, claim.token))

    async def _run_engine(
        self, claim: TurnClaim, environment: WorkspaceEnvironment, stream: bool
    ) -> tuple[RunLog, State]:
        spec, state, given = claim.served.spec, claim.state, claim.input
        on_bench = claim.conversation.source == "bench"
        options: dict[str, Any] = {
            "real_tools": claim.real_tools,
            "budget": claim.funds.budget,
            "stream": stream,
            "conversation": str(claim.conversation.id),
            "sandbox_run": attempt_name(claim.run_id, claim.token) if on_bench else None,
            "on_text": self._add_text if stream else None,
        }
        if isinstance(given, AnsweredPause):
            return await resume_turn(spec, state, given.log, given.answer, environment, **options)
        options |= {"variables": given.variables, "caller_tools": given.context.tools}
        if given.context.after:
            history = [*state.history, UserMessage(given.content), *given.context.after]
            state = State(history=history, screened=False)
        content = None if given.context.after else given.content
        log, state = await take_turn(spec, state, content, environment, **options)
        log.warnings += given.context.warnings
        return log, state

    async def _grade(
        self, claim: TurnClaim, log: RunLog, environment: WorkspaceEnvironment
    ) -> None:
        """Run the evaluations on what the turn left of its budget."""
        calls = Calls(environment, claim.funds.budget, log.usage)
        try:
            async with TimeLimit(limits.RUN_SECONDS):
                with self._interruptible():
                    await grade_and_record(log, claim.served.spec, None, calls)
        except asyncio.CancelledError:
            log.status, log.reason = "errored", closing.NOT_GRADED
        except Exception:
            logger.exception("The evaluations of run %s did not finish.", claim.run_id)
            log.status = "errored"
            log.reason = "The reply was sent, but its evaluations did not end."
        log.usage = calls.usage()

    def interrupt(self, reason: str) -> None:
        """Stop the engine or the evaluations. Storing what they did is never interrupted."""
        if self._task and self._is_interruptible:
            self._is_interruptible, self._interrupted_because = False, reason
            self._task.cancel()

    @contextmanager
    def _interruptible(self) -> Iterator[None]:
        self._is_interruptible = True
        try:
            yield
        finally:
            self._is_interruptible = False

    def _add_text(self, text: str) -> None:
        self._pieces.append(text)
        self._news.set()

    # Step 4: hand the result to the caller.

    async def result(self) -> TurnResult:
        await self.start()
        try:
            result = await asyncio.shield(self._stored) if self._stored else None
        except asyncio.CancelledError:
            if not self._may_be_collected():
                self.interrupt(HUNG_UP)
            raise
        while result is None:
            if (result := await in_thread(self._read_stored_result)) is None:
                if running_turns.has_stopped and not running_turns:
                    raise Conflict("The server is stopping. Try again.", "unavailable")
                await asyncio.sleep(_POLL_SECONDS)
        return result

    async def events(self) -> AsyncIterator[str | TurnResult]:
        """Yield the reply's text in pieces, then the result. A long silence yields empty text."""
        await self.start(stream=True)
        ending = asyncio.ensure_future(self.result())
        ending.add_done_callback(lambda _: self._news.set())
        try:
            while self._pieces or not ending.done():
                if not self._pieces:
                    alarm = asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._news.set)
                    await self._news.wait()
                    alarm.cancel()
                self._news.clear()
                pieces, self._pieces = self._pieces, []
                if pieces or not ending.done():
                    yield "".join(pieces)
            result = ending.result()
        finally:
            ending.cancel()
        if result.content and not self._task:
            yield result.content
        yield result

    def _may_be_collected(self) -> bool:
        """Say whether someone can still fetch the reply, so that the turn goes on after a
        hang-up."""
        claim = self._claim
        if claim is None or claim.conversation.source == "bench" or self._identity.idempotency_id:
            return True
        is_operators = isinstance(claim.input, AnsweredPause) and claim.input.by_operator
        return is_operators or bool(self._stored and self._stored.done())

    def _read_stored_result(self) -> TurnResult | None:
        """Read the result of a turn that another request plays, or played."""
        exchange = Exchange.objects.find(self._actor.workspace, id=self.exchange_id)
        lease = timedelta(seconds=settings.LEASE_SECONDS)
        if exchange.outcome is None and exchange.created_at < timezone.now() - lease:
            brought_up_to_date(exchange.conversation)
        return result_of(exchange)


async def _write(function: Callable[..., T], *arguments: Any) -> T:
    """Write, retrying through a short database outage, since a turn cannot be played again."""
    give_up = monotonic() + settings.LEASE_SECONDS
    while True:
        try:
            return await in_thread(function, *arguments)
        except (OperationalError, InterfaceError):
            if monotonic() > give_up:
                raise
            await asyncio.sleep(0.5)
