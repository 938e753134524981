"""Enforces the spending limit. Runs reserve money before they start, and pay for what they used."""

import time
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated
from uuid import UUID

from django.db import connection
from django.db.models import F
from django.dispatch import Signal
from pydantic import Field

from engine.errors import Invalid
from engine.money import USD, WholeBalance, to_nanos, to_usd
from engine.schema.base import Strict
from workspaces import audit
from workspaces.actors import Actor
from workspaces.db.bulk import insert_rows
from workspaces.db.locks import locked
from workspaces.db.lookups import owned_rows
from workspaces.ids import new_id
from workspaces.models import LedgerEntry, Wallet

DEFAULT_RUN_BUDGET = 1 * USD
WANTED_SECONDS = 1
_LARGEST_BALANCE = 10**9 * USD

# Both are sent with `workspace_id`, in the transaction that holds the wallet's row.
ran_out = Signal()
"""The `balance` has reached zero, or was too little for a run. It is sent each time."""
refilled = Signal()

Usd = Annotated[Decimal, Field(gt=0, le=1_000_000, decimal_places=9)]


class Credit(Strict):
    amount: Usd


class Debit(Strict):
    amount: Usd


def wallet_of(workspace_id: UUID) -> Wallet | None:
    """Read the wallet. In a transaction its row stays locked, so its free money can be reserved.

    The workspace's lock is not enough for that, because production turns do not take it.
    """
    lock = "FOR NO KEY UPDATE" if connection.in_atomic_block else ""
    return next(iter(owned_rows(Wallet, workspace_id, lock=lock)), None)


def credit(actor: Actor, amount: Decimal, *, entry_id: UUID | None = None) -> Wallet:
    """Add money, creating the wallet if needed.

    Given the same `entry_id` again, it adds nothing.
    """
    with locked(actor.workspace.id) as workspace:
        wallet = wallet_of(workspace.id) or Wallet(workspace=workspace)
        entry = LedgerEntry(
            id=entry_id or new_id(), workspace=workspace, amount=to_nanos(amount), author=actor.name
        )
        if not LedgerEntry.objects.of(workspace).filter(id=entry.id).exists():
            wallet.balance += entry.amount
            if wallet.balance > _LARGEST_BALANCE:
                raise Invalid.at(
                    "amount", f"A wallet holds at most {to_usd(_LARGEST_BALANCE)} USD."
                )
            wallet.save()
            entry.save()
            if wallet.balance > 0:
                refilled.send(Wallet, workspace_id=workspace.id)
            audit.record(actor, "wallet.credited", f"{to_usd(entry.amount)} USD")
    return wallet


def debit(actor: Actor, amount: Decimal, *, entry_id: UUID | None = None) -> Wallet:
    """Lower the limit, at most to zero. Given the same `entry_id` again, it takes nothing."""
    with locked(actor.workspace.id) as workspace:
        wallet = wallet_of(workspace.id)
        if wallet is None:
            raise Invalid.at("amount", "There is no limit to lower. The first credit sets one.")
        nanos, entry_id = to_nanos(amount), entry_id or new_id()
        if not LedgerEntry.objects.of(workspace).filter(id=entry_id).exists():
            if nanos > wallet.balance:
                raise Invalid.at("amount", f"The wallet holds only {to_usd(wallet.balance)} USD.")
            wallet.balance -= nanos
            wallet.save()
            LedgerEntry(id=entry_id, workspace=workspace, amount=-nanos, author=actor.name).save()
            audit.record(actor, "wallet.debited", f"{to_usd(nanos)} USD")
            if not wallet.balance:
                note_ran_out(workspace.id)
    return wallet


def run_budget(wallet: Wallet | None, own: int | None, *, charged: int = 0) -> int | None:
    """Return what one run may spend, including what it was `charged` before a pause.

    Under a wallet there is always a limit. The default gives way to a smaller balance.
    """
    if own or wallet is None:
        return own or None
    if wallet.balance > 0 and wallet.balance + charged < DEFAULT_RUN_BUDGET:
        return WholeBalance(wallet.balance + charged)
    return DEFAULT_RUN_BUDGET


def shortfall(wallet: Wallet, budget: int) -> str | None:
    """Say why the whole balance cannot cover a run, or return None if it can."""
    if wallet.balance >= budget:
        return None
    return (
        f"The wallet cannot cover this run: it holds {to_usd(wallet.balance)} USD, and a run sets "
        f"aside {to_usd(budget)} USD. Add credit; a higher run_budget will not help."
    )


def note_ran_out(workspace_id: UUID, *, if_below: int | None = None) -> None:
    """Send `ran_out` in the caller's transaction. `if_below` allows for a credit made since."""
    wallet = wallet_of(workspace_id)
    if wallet and (if_below is None or wallet.balance < if_below):
        ran_out.send(Wallet, workspace_id=workspace_id, balance=wallet.balance)


def want(workspace_id: UUID) -> None:
    """Mark that a turn waits for money, so that workers do not reserve it as soon as it is free."""
    Wallet.objects.of(workspace_id).update(wanted_until=time.time() + WANTED_SECONDS)


def reserve(workspace_id: UUID, amount: int) -> None:
    """Reserve money that the caller has seen to be free, with `wallet_of` in this transaction."""
    if amount:
        Wallet.objects.of(workspace_id).update(reserved=F("reserved") + amount)


def settle(workspace_id: UUID, *, released: int, charges: Mapping[UUID, int]) -> None:
    """Free what runs set aside and charge what each used, in the caller's transaction."""
    charges = {run_id: cost for run_id, cost in charges.items() if cost}
    if released or charges:
        stored, spent = Wallet.objects.of(workspace_id), sum(charges.values())
        changes = {"reserved": F("reserved") - released, "balance": F("balance") - spent}
        # While money is left, one statement both charges it and shows that it has not run out.
        if not stored.filter(balance__gt=spent).update(**changes):
            stored.update(**changes)
            if spent:
                note_ran_out(workspace_id, if_below=1)
        rows = [{"id": new_id(), "run_id": run, "amount": -cost} for run, cost in charges.items()]
        insert_rows(LedgerEntry, workspace_id, rows)
