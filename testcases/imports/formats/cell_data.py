"""Parses the JSON or YAML in a table's cells."""

from typing import Any

from engine import limits
from engine.errors import Invalid
from engine.formats.json_text import read_json
from engine.formats.yaml_text import read_yaml


class CellData:
    """Parses the cells of one table, which share one limit on how much YAML aliases may repeat."""

    def __init__(self) -> None:
        self._repeated = 0

    def read(self, cell: str) -> Any:
        """Parse a cell.

        Raise ValueError if it is malformed, and `Invalid` if the table exceeds the limit.
        """
        try:
            return read_json(cell)
        except ValueError:
            value = _yaml(cell)
        if "&" in cell and "*" in cell:
            self._repeated += max(0, len(repr(value)) - len(cell))
            if self._repeated > limits.YAML_ALIAS_BYTES:
                most = limits.YAML_ALIAS_BYTES // limits.MB
                message = f"Aliases repeat more than {most} MB in all the cells. Split the file."
                raise Invalid.at("file", message, "too_large")
        return value


def _yaml(cell: str) -> Any:
    try:
        return read_yaml(cell)
    except Invalid as error:
        cause = error.problems[0].message.partition(": ")[2]
        raise ValueError(f"The cell must hold JSON or YAML. {cause}") from None
