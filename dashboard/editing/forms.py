"""Holds what the flat forms share. The engine's models validate, and a form only carries text."""

from collections.abc import Iterable, Mapping
from typing import Any

from django import forms

from engine.errors import Invalid

_WORDS = {
    "min_value": "Must be at least %(limit_value)s.",
    "max_value": "Must be at most %(limit_value)s.",
    "max_length": "Must have at most %(limit_value)s characters.",
    "invalid_choice": "That is no longer among the choices. Choose again.",
}


class Form(forms.Form):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs.setdefault("label_suffix", "")
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            field.error_messages.update(_WORDS)

    def show(self, invalid: Invalid, renamed: Mapping[str, str] | None = None) -> None:
        """Put each problem beside the field with the longest part of its path, or else on top.

        `parameters.temperature` finds a field of that name, `parameters_temperature`, or
        `parameters`. `renamed` maps other paths to fields.
        """
        for problem in invalid.problems:
            path = problem.field.split(".")
            for length in range(len(path), 0, -1):
                head, rest = ".".join(path[:length]), ".".join(path[length:])
                names = ((renamed or {}).get(head), head, head.replace(".", "_"))
                if name := next((name for name in names if name in self.fields), None):
                    self.add_error(name, f"{rest}: {problem.message}" if rest else problem.message)
                    break
            else:
                self.add_error(None, str(problem))


def given(query: Mapping[str, Any], names: Iterable[str]) -> dict[str, str]:
    """Return those of the named parameters that are not blank."""
    return {name: text for name in names if (text := query.get(name, "").strip())}


class LongText(forms.CharField):
    """Keeps white space as typed, but for the CRLF that browsers send for a line break."""

    def __init__(self, *, rows: int = 3, code: bool = False, **options: Any) -> None:
        attrs = {"rows": rows} | ({"class": "code", "spellcheck": "false"} if code else {})
        defaults: dict[str, Any] = {"strip": False, "widget": forms.Textarea(attrs)}
        super().__init__(**defaults | options)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")
