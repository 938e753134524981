"""Adds up what each role has used in a run, and decides whether the next call fits the budget."""

from typing import Any

import orjson

from engine.errors import RunError
from engine.logs.run_log import Spend, Usage
from engine.logs.steps import ModelCall
from engine.money import WholeBalance, to_usd

# Servers add a chat template to a prompt, and instructions for calling tools.
_TEMPLATE_TOKENS = 32
_TOOL_TOKENS = 400
# Besides the messages, a model reads these fields, which each protocol names in its own way.
_READ_BY_THE_MODEL = ("tools", "response_format", "text", "output_config", "instructions")


def most_input_tokens(body: dict[str, Any], logged_messages: list[dict[str, Any]]) -> int:
    """Return an upper bound for a request's text, since no token is shorter than a byte."""
    read = (logged_messages, *map(body.get, _READ_BY_THE_MODEL))
    size = sum(len(orjson.dumps(part)) for part in read if part)
    return size + _TEMPLATE_TOKENS + (_TOOL_TOKENS if "tools" in body else 0)


class Spending:
    def __init__(self, budget: int | None, earlier: Usage | None) -> None:
        self.budget = budget
        self._spent = earlier.known_cost if earlier else 0
        self._by_role = dict(earlier.by_role) if earlier else {}

    def add(self, step: ModelCall) -> None:
        self._spent += step.cost or 0
        before = self._by_role.get(step.role)
        self._by_role[step.role] = Spend(**_sum([before, step] if before else [step]))

    def usage(self) -> Usage:
        return Usage(**_sum(list(self._by_role.values())), by_role=self._by_role)

    def require(self, estimate: int, step: ModelCall) -> None:
        """Raise unless a call with this estimate fits in what is left."""
        if self.budget is None or self._spent + estimate <= self.budget:
            return
        call = f"{step.role} call may cost {to_usd(estimate)} USD"
        if isinstance(self.budget, WholeBalance):
            raise self._wallet_empty(f"the next {call}")
        limit = f"the assistant's run_budget is {to_usd(self.budget)} USD"
        if estimate > self.budget and not self._spent:
            code = "budget_below_step"
            message = (
                f"The budget is below one step's cost: one {call}, and {limit}. "
                "Raise run_budget, or lower max_tokens or the prompt's length."
            )
        else:
            code = "budget_ran_out"
            message = (
                f"The budget ran out: the run has used {to_usd(self._spent)} USD, "
                f"the next {call}, and {limit}. Raise run_budget, or shorten the conversation."
            )
        raise RunError(message, ending="budget", code=code)

    @property
    def left(self) -> int:
        return (self.budget or 0) - self._spent

    def reply_cut(self, step: ModelCall, tokens: int) -> RunError:
        cut = f"the {step.role}'s reply was cut off at the {tokens:,} tokens that were covered"
        if isinstance(self.budget, WholeBalance):
            return self._wallet_empty(cut)
        return RunError(
            f"The budget ran out: {cut}, and the assistant's run_budget is "
            f"{to_usd(self.budget or 0)} USD. Raise run_budget, or ask for shorter replies.",
            ending="budget",
            code="budget_ran_out",
        )

    def _wallet_empty(self, cause: str) -> RunError:
        return RunError(
            f"The wallet cannot cover this run: it had {to_usd(self.budget or 0)} USD for the run, "
            f"which has used {to_usd(self._spent)} USD, and {cause}. "
            "Add credit; a higher run_budget will not help.",
            ending="budget",
            code="wallet_empty",
        )


def no_price(step: ModelCall) -> RunError:
    return RunError(
        f'The model "{step.model}" has no known price, so its cost cannot be kept within a '
        f'spending limit. Set one in the prices of the provider "{step.provider}" '
        "(0 for a free model).",
        code="no_price",
    )


def _sum(spends: list[Any]) -> dict[str, Any]:
    """Add up each amount. One unknown amount makes its sum unknown."""
    totals = {}
    for name in ("input_tokens", "output_tokens", "cost"):
        amounts = [getattr(spend, name) for spend in spends]
        totals[name] = None if None in amounts else sum(amounts)
    return totals
