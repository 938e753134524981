"""What must hold of a wallet whenever nothing is running."""

from decimal import Decimal

from tests.support.processes import eventually


def settled_balance(team, credited):
    """The balance, once checked against the ledger and against the runs' own costs."""
    eventually(lambda: Decimal(team.read("wallet")["reserved"]) == 0)
    balance = Decimal(team.read("wallet")["balance"])
    ledger = team.all("wallet/ledger")
    costs = sum(Decimal(run["usage"]["cost"]) for run in team.all("runs"))
    assert sum(Decimal(entry["amount"]) for entry in ledger) == balance
    assert Decimal(credited) - costs == balance
    return balance
