"""Sets a turn's budget aside in the wallet before the turn is played."""

from dataclasses import dataclass

from assistants.models import Assistant
from engine.money import WholeBalance
from runs.production.serving import ServedVersion
from workspaces import wallet
from workspaces.errors import Conflict


class WalletHeld(Exception):
    """The wallet could cover the turn, but other runs hold its money for now."""


class WalletEmpty(Conflict):
    def __init__(self, message: str) -> None:
        super().__init__(message, "wallet_empty")


@dataclass(frozen=True)
class Funds:
    budget: int | None = None
    reserved: int = 0


def reserve_funds(
    assistant: Assistant, served: ServedVersion, *, charged: int = 0, declining: bool = False
) -> Funds:
    """Reserve the part of the budget that is not `charged` yet, in the caller's transaction.

    Declining a card costs nothing, so an empty wallet lets it through with no money for what
    follows.
    """
    stored_wallet = wallet.wallet_of(assistant.workspace_id)
    budget = wallet.run_budget(stored_wallet, assistant.run_budget, charged=charged)
    if stored_wallet is None or budget is None or not served.providers:
        return Funds(budget)
    amount = max(1, budget - charged)
    if reason := wallet.shortfall(stored_wallet, amount):
        if declining:
            return Funds(WholeBalance(charged))
        raise WalletEmpty(reason)
    if stored_wallet.balance - stored_wallet.reserved < amount:
        raise WalletHeld
    wallet.reserve(assistant.workspace_id, amount)
    return Funds(budget, amount)
