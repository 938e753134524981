"""Tells each webhook once that the wallet has run out, and again only after a credit.

Callers hold the wallet's row, so two of them never record the same emptying.
"""

from uuid import UUID

from engine.money import to_usd
from webhooks.models import Webhook
from webhooks.recording import Event, listeners, record_for
from workspaces.wallet import DEFAULT_RUN_BUDGET


def record_emptying(*, workspace_id: UUID, balance: int, **_: object) -> None:
    untold = [
        (webhook, kind)
        for webhook, kind in listeners(workspace_id, ["wallet.empty"])
        # A large run_budget is refused while money is left, which must not hide its running out.
        if webhook.told_balance is None or webhook.told_balance >= DEFAULT_RUN_BUDGET > balance
    ]
    if untold:
        told = Webhook.objects.by_id(workspace_id, [webhook.id for webhook, _ in untold])
        told.update(told_balance=balance)
        record_for(workspace_id, untold, Event({"balance": to_usd(balance)}, "workspace/wallet"))


def forget_emptying(*, workspace_id: UUID, **_: object) -> None:
    Webhook.objects.of(workspace_id).exclude(told_balance=None).update(told_balance=None)
