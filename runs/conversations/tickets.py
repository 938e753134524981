"""A request's way from a view's thread to its outcome on the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable
from time import monotonic
from uuid import UUID

from engine import limits
from runs.conversations import stage
from runs.conversations.claims import Claim, WalletHeld
from runs.conversations.outcomes import Outcome
from runs.conversations.pauses import end_if_cut_off
from runs.conversations.reading import find_conversation, outcome_of
from runs.models import Exchange, Run
from workspaces import wallet
from workspaces.actors import Actor
from workspaces.errors import Conflict
from workspaces.ids import new_id
from workspaces.models import Workspace
from workspaces.scoping import locked
from workspaces.threads import in_thread

_POLL_SECONDS = 0.1
_QUIET_SECONDS = 15


class Ticket:
    """Making one checks the request and claims its turn. `start`, `outcome` or `events` plays it.

    A `request_id` that was seen before plays nothing, and gets the first request's outcome.
    Cancelling `outcome` or `events` means that the caller has hung up.
    """

    run_id: UUID
    conversation_id: UUID
    """Both are known once `start` has returned."""

    def __init__(
        self,
        actor: Actor,
        request_id: UUID | None,
        admit: Callable[[Workspace, UUID], Claim | None],
    ) -> None:
        self._actor, self._admit = actor, admit
        self._may_repeat, self.id = request_id is not None, request_id or new_id()
        self._claim: Claim | None = None
        self._played: asyncio.Future[Outcome | None] | None = None
        self._pieces: list[str] = []
        self._news = asyncio.Event()
        self._admitted = self._try()

    async def start(self, *, stream: bool = False) -> None:
        """Wait while others hold the wallet's money. Then the turn is under way."""
        began = monotonic()
        while not self._admitted:
            waited = monotonic() - began
            if waited >= limits.WALLET_WAIT_SECONDS:
                raise Conflict(
                    f"Other runs held the wallet's money for {limits.WALLET_WAIT_SECONDS} seconds. "
                    "Try again, add credit, or lower run_budget so that more runs fit at once.",
                    "wallet_busy",
                )
            await asyncio.sleep(min(0.02 + waited / 10, wallet.WANTED_SECONDS / 4))
            # A turn that is claimed as its caller hangs up must still be played, or it is stuck.
            await asyncio.shield(self._try_again(stream))
        self._put_on(stream)

    async def _try_again(self, stream: bool) -> None:
        self._admitted = await in_thread(self._try)
        self._put_on(stream)

    def _put_on(self, stream: bool) -> None:
        if self._claim and not self._played:
            self._played = stage.put_on(self._claim, self._hear if stream else None)

    async def outcome(self) -> Outcome:
        await self.start()
        try:
            outcome = await asyncio.shield(self._played) if self._played else None
        except asyncio.CancelledError:
            self._hang_up()
            raise
        while outcome is None:
            if (outcome := await in_thread(self._stored_outcome)) is None:
                await asyncio.sleep(_POLL_SECONDS)
        return outcome

    async def events(self) -> AsyncIterator[str | Outcome]:
        """The reply's text in pieces, then the outcome. A long silence gives an empty piece."""
        await self.start(stream=True)
        ending = asyncio.ensure_future(self.outcome())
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
            outcome = ending.result()
        finally:
            ending.cancel()
        if outcome.content and not self._played:
            yield outcome.content
        yield outcome

    def _hang_up(self) -> None:
        """A turn plays on if someone can still collect its reply."""
        claim, may_return = self._claim, self._may_repeat
        if claim and claim.conversation.source == "api" and not (may_return or claim.for_operator):
            stage.hang_up(claim)

    def _hear(self, text: str) -> None:
        self._pieces.append(text)
        self._news.set()

    def _try(self) -> bool:
        workspace_id = self._actor.workspace.id
        own = Exchange.objects.by_id(workspace_id, [self.id])
        try:
            with locked(workspace_id) as workspace:
                if not (self._may_repeat and own.exists()):
                    if self._may_repeat and Run.objects.by_id(workspace_id, [self.id]).exists():
                        raise Conflict(
                            "This request was answered, and its reply has expired.", "expired"
                        )
                    self._claim = self._admit(workspace, self.id)
        except WalletHeld:
            wallet.want(workspace_id)
            return False
        if self._claim:
            self.run_id, self.conversation_id = self._claim.run_id, self._claim.conversation.id
        else:
            self.run_id, self.conversation_id = own.values_list("run_id", "conversation_id").get()
            find_conversation(self._actor, self.conversation_id, to_call=True)
        return True

    def _stored_outcome(self) -> Outcome | None:
        """Of a turn that another request plays, or played."""
        workspace = self._actor.workspace
        exchange = Exchange.objects.find(workspace, id=self.id)
        if exchange.outcome is None and exchange.created_at < stage.oldest_fresh_claim():
            with locked(workspace.id):
                end_if_cut_off(exchange.conversation)
        return outcome_of(exchange)
