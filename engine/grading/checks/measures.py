"""Checks limits on the assistant's time, tokens and cost. An unknown amount is an error."""

from abc import abstractmethod
from decimal import Decimal
from typing import ClassVar, Literal

from pydantic import Field

from engine.errors import RunError
from engine.grading.checks.base import Check, Finding, Stage, Subject
from engine.logs.run_log import Spend
from engine.logs.steps import Step
from engine.money import USD


class AtMost(Check):
    max: float = Field(ge=0)

    what: ClassVar[str]
    """A sentence that states the amount, which takes the place of `{}`."""
    unit: ClassVar[str]

    @abstractmethod
    def measure(self, subject: Subject) -> int | Decimal: ...

    def expected(self, subject: Subject) -> str:
        bound = "more than" if self.negate else "at most"
        return self.what.format(f"{bound} {self._amount(self._ceiling)}") + "."

    async def examine(self, subject: Subject, steps: list[Step]) -> Finding:
        measured = self.measure(subject)
        holds, actual = measured <= self._ceiling, self._amount(measured)
        against = f"{'within' if holds else 'over'} the limit of {self._amount(self._ceiling)}"
        return Finding(holds, f"{self.what.format(actual)}, {against}.", actual)

    @property
    def _ceiling(self) -> Decimal:
        return Decimal(repr(self.max))

    def _amount(self, amount: int | Decimal) -> str:
        return self.unit.format(f"{Decimal(amount).normalize():,f}")


class Timed(AtMost):
    unit = "{} ms"

    @property
    def stages(self) -> tuple[Stage, ...]:
        return ("output",)


class Latency(Timed):
    type: Literal["latency_ms"]

    what = "The assistant took {}"

    def measure(self, subject: Subject) -> int:
        return subject.log.timing.assistant_ms


class FirstToken(Timed):
    type: Literal["first_token_ms"]

    what = "The first token came after {}"

    def measure(self, subject: Subject) -> int:
        if (measured := subject.log.timing.first_token_ms) is None:
            raise RunError(
                "The time to the first token is unknown, because no text was streamed. "
                "It is measured in cases with test_type: streaming."
            )
        return measured


class TokenCount(AtMost):
    type: Literal["tokens"]

    what = "The assistant used {}"
    unit = "{} tokens"

    def measure(self, subject: Subject) -> int:
        spend = _own_spend(subject)
        if spend.input_tokens is None or spend.output_tokens is None:
            raise RunError("The number of tokens is unknown, because no usage was reported.")
        return spend.input_tokens + spend.output_tokens


class Cost(AtMost):
    type: Literal["cost"]
    max: float = Field(ge=0)
    """The limit in USD."""

    what = "The assistant cost {}"
    unit = "${}"

    def measure(self, subject: Subject) -> Decimal:
        spend = _own_spend(subject)
        if spend.cost is not None:
            return Decimal(spend.cost) / USD
        if spend.input_tokens is None or spend.output_tokens is None:
            raise RunError("The cost is unknown, because no usage was reported.")
        if not subject.spec.target.uses_provider:
            raise RunError("The cost is unknown, because an outside agent has no price.")
        raise RunError(
            f"The cost is unknown, because the model {subject.spec.model} has no price. "
            "Add one to its provider's prices."
        )


def _own_spend(subject: Subject) -> Spend:
    return subject.log.usage.by_role.get("assistant") or Spend()
