"""Checks `COLLECTION.FIELD`, which says what the run must have saved."""

from collections.abc import Iterator
from typing import Any

from engine.comparison.matchers import is_dollar_word
from engine.comparison.matching import MISSING, is_subset
from engine.grading.causes import causes
from engine.grading.checks.base import Finding
from engine.grading.expectations.base import Expectation, SpecNames, TurnSet, one_of, unmet
from engine.logs.steps import ToolCall
from engine.schema.tools import SAVE
from engine.wording import hidden_difference, listing, show, wanted_in_words


class Saved(Expectation):
    def __init__(self, key: str, value: Any) -> None:
        if isinstance(value, dict) and any(map(is_dollar_word, value)):
            value = {"equals": value}
        if value in ({"equals": {"$absent": True}}, {"equals": {"$absent": False}}):
            value = "absent" if value["equals"]["$absent"] else "present"
        super().__init__(key, value)
        self.collection, _, self.field = key.partition(".")
        self.compares = isinstance(value, dict) and value.keys() == {"equals"}
        if not self.compares:
            one_of(value, ("present", "absent"), "{equals: VALUE}", "a matcher")
        elif value["equals"] is None:
            raise ValueError("Use absent to expect no value.")

    def examine(self, scope: TurnSet) -> Finding:
        tool = SAVE + self.collection
        records = [call.record for call in scope.calls(tool) if call.record and call.status == "ok"]
        values = [record.fields.get(self.field) for record in records]
        unsaved = [call for call in scope.calls(tool) if self._is_in(call) and not call.record]
        if self.value == "absent":
            # A stub takes the place of the save, which would otherwise have been made.
            values += [call.arguments[self.field] for call in unsaved if call.mode == "stubbed"]
        filled = [value for value in values if _is_filled(value)]
        if self.compares:
            found = [MISSING if value is None else value for value in values]
            holds = any(is_subset(self.value["equals"], value) for value in found or [MISSING])
        else:
            holds = bool(filled) == (self.value == "present")

        actual = listing([show(value) for value in filled]) or "absent"
        what = f"{actual} as {self.field}" if filled else f"no {self.field}"
        happened = f"{scope.who} saved {what} in {self.collection}"
        if holds and self.value == "absent" and unsaved:
            tried = f"The model tried to save {self.field} in {self.collection}, and was stopped."
            return Finding(True, f"{happened}.", actual, warning=tried)
        if holds or self.value == "absent":
            return Finding(holds, f"{happened}.", actual)
        instead = ""
        if filled:
            remarks = (hidden_difference(self.value["equals"], value) for value in filled)
            instead = (
                f", not {wanted_in_words(self.value['equals'])}{next(filter(None, remarks), '')}"
            )
        return unmet(causes(scope.turns, tool), f"{happened}{instead}.", actual)

    def _is_in(self, call: ToolCall) -> bool:
        return isinstance(call.arguments, dict) and _is_filled(call.arguments.get(self.field))

    def problems(self, names: SpecNames) -> Iterator[str]:
        wanted = self.value["equals"] if self.compares else None
        return names.check_field(self.collection, self.field, wanted)

    def tools(self) -> set[str]:
        return {SAVE + self.collection}


def _is_filled(value: Any) -> bool:
    return bool(value.strip()) if isinstance(value, str) else value is not None
