"""The routes that read and change the wallet, and list its ledger."""

from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import Field

from api.paging import Paging, page, page_of
from api.resource import Resource, Shape, operation
from engine.money import Money
from workspaces import wallet
from workspaces.models import LedgerEntry
from workspaces.wallet import Credit, Debit


class WalletOut(Shape):
    balance: Money | None = None
    """The balance, or null if the workspace has no spending limit."""
    reserved: Money = 0
    """The part of the balance that runs in flight have set aside."""


class LedgerEntryOut(Shape):
    id: UUID
    created_at: datetime
    amount: Money
    """Positive for a credit, negative for a debit or a run's charge."""
    run: UUID | None = Field(validation_alias="run_id")
    author: str


class TheWallet(Resource):
    @operation("read", "admin", returns=WalletOut)
    def get(self) -> Any:
        """Read the wallet"""
        return WalletOut.model_validate(wallet.wallet_of(self.workspace_id) or {})


class WalletCredit(Resource):
    @operation("admin", body=Credit, returns=WalletOut, headers=["Idempotency-Key"])
    def post(self, body: Credit) -> Any:
        """Add credit

        The first credit sets the spending limit. No payment is taken.
        """
        with self.once() as entry_id:
            credited = wallet.credit(self.actor, body.amount, entry_id=entry_id)
        return WalletOut.model_validate(credited)


class WalletDebit(Resource):
    @operation("admin", body=Debit, returns=WalletOut, headers=["Idempotency-Key"])
    def post(self, body: Debit) -> Any:
        """Lower the limit

        It takes at most the balance. Runs in flight may still spend what they have set aside.
        """
        with self.once() as entry_id:
            debited = wallet.debit(self.actor, body.amount, entry_id=entry_id)
        return WalletOut.model_validate(debited)


class Ledger(Resource):
    @operation("read", "admin", query=Paging, returns=page_of(LedgerEntryOut))
    def get(self, query: Paging) -> Any:
        """Read the ledger, newest first"""
        entries = LedgerEntry.objects.of(self.workspace_id).order_by("-id")
        return page(self, entries, query, LedgerEntryOut)
