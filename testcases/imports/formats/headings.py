"""Finds a table's header row, and works out what each heading means."""

from collections.abc import Sequence

from engine import limits
from engine.errors import did_you_mean
from engine.wording import quote
from testcases.imports.formats.columns import (
    IGNORE,
    ColumnTarget,
    closest_target,
    plain,
    suggestion,
    target_of,
)
from testcases.imports.formats.parsed_file import Diagnostic
from testcases.imports.formats.rows import HEADER_WITHIN, Row
from testcases.imports.formats.source import Source


class Headings:
    """Reads headings by the user's `map`, then by their names, then as the prompt's variables."""

    def __init__(self, source: Source) -> None:
        self._given = source.options.map
        self._variables = {plain(name): name for name in source.variables}

    def _mapped(self, cells: Sequence[str]) -> dict[str, str]:
        """Index the user's `map` by normalized heading.

        A pair may also be given in reverse, as FIELD=COLUMN.
        """
        present = set(map(plain, cells))
        mapped = {}
        for left, right in self._given.items():
            is_usual = plain(left) in present and (right.lower() == IGNORE or target_of(right))
            if not is_usual and plain(right) in present and target_of(left):
                left, right = right, left
            mapped[plain(left)] = right
        return mapped

    def _target(self, heading: str) -> ColumnTarget | None:
        target, variable = target_of(heading), self._variables.get(plain(heading))
        # A prompt may well have a variable named setup. The case's field is then `setup:json`.
        if target is None or (variable and target == ColumnTarget("setup")):
            return ColumnTarget("variables", variable) if variable else None
        if (
            target.field == "variables"
            and target.key
            and target.key not in self._variables.values()
        ):
            spelt = self._variables.get(plain(target.key), target.key)
            return ColumnTarget("variables", spelt, target.is_json)
        return target

    def targets(self, cells: Sequence[str]) -> list[ColumnTarget | None]:
        mapped = self._mapped(cells)
        found = []
        for heading in cells:
            given = mapped.get(plain(heading))
            is_ignored = given and given.lower() == IGNORE
            found.append(
                ColumnTarget(IGNORE) if is_ignored else self._target(given or heading.strip())
            )
        return found

    def score(self, cells: Sequence[str]) -> int:
        """Score how much a row looks like the header."""
        return len(set(self.targets(cells[: limits.IMPORT_COLUMNS])) - {None})

    def header_index(self, rows: Sequence[Row]) -> int:
        """Return the index of the first row with the best score or, if no heading is known, of the
        first widest row.
        """
        scores = [self.score(row.cells) for row in rows[:HEADER_WITHIN]]
        if not any(scores):
            scores = [row.filled for row in rows[:HEADER_WITHIN]]
        return scores.index(max(scores))

    def faults(self, header: Row) -> list[Diagnostic]:
        """Return the faults in the user's `map`."""
        present = set(map(plain, header.cells))
        faults = []
        for column, field in self._mapped(header.cells).items():
            if column not in present:
                given = next(left for left in self._given if plain(left) == column)
                hint = did_you_mean(given, header.cells)
                faults.append(Diagnostic(f"There is no column {quote(given)}.{hint}", "map"))
            elif field.lower() != IGNORE and self._target(field) is None:
                hint = suggestion(field) or " For a variable, write variables.NAME."
                faults.append(Diagnostic(f"There is no field {quote(field)}.{hint}", "map"))
        return faults

    def shadowed(self, heading: str, target: ColumnTarget) -> str | None:
        """Return the variable that this heading names, if the heading was read as a field of the
        same name.
        """
        if target.key or plain(heading) in self._mapped([heading]):
            return None
        return self._variables.get(plain(heading))

    def looks_mistyped(self, heading: str, present: set[ColumnTarget | None]) -> bool:
        """Tell whether a heading looks like a typo.

        `question_id` beside `question` does not, and a second column of checks always does.
        """
        meant = closest_target(heading, self._variables.values())
        if meant == ColumnTarget("content") and ColumnTarget("transcript") in present:
            return False
        return meant is not None and (meant not in present or meant.check_name is not None)

    def unknown(self, heading: str) -> str:
        variables = self._variables.values()
        hint = suggestion(heading, variables) if closest_target(heading, variables) else ""
        advice = f"Map it to a field, to variables.NAME or to {IGNORE}."
        return f"Unknown column {quote(heading)}.{hint} {advice}"
