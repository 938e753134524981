"""Refuses a numeric model parameter that is given as text, because providers refuse it too.

The Spec does not check this itself, so that a Spec that was stored with such text still opens.
"""

from engine.errors import Invalid, Problem
from engine.schema.spec import Spec

NUMERIC = [
    *("temperature", "max_tokens", "max_completion_tokens", "top_p", "seed"),
    *("frequency_penalty", "presence_penalty"),
]
_ADVICE = "Must be a number, such as 1500 or 0.7, without commas or quotes."


def require_numbers(before: Spec | None, after: Spec, *, under: str = "") -> None:
    """Refuse text that `after` brings in. Text that `before` already holds is left alone."""
    stored = _texts(before) if before else {}
    new = [path for path, text in _texts(after).items() if text != stored.get(path)]
    if new:
        error = Invalid(Problem(path, _ADVICE) for path in new)
        raise error.under(under) if under else error


def _texts(spec: Spec) -> dict[str, str]:
    choices = {"": spec, "judge.": spec.judge, "simulator.": spec.simulator}
    return {
        f"{prefix}parameters.{name}": value
        for prefix, choice in choices.items()
        for name, value in choice.parameters.items()
        if name in NUMERIC and isinstance(value, str)
    }
