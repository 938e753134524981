"""The JSON or YAML in a table's cells."""

from typing import Any

from engine import limits
from engine.errors import Invalid
from engine.formats.json_text import read_json
from engine.formats.yaml_text import read_yaml


class CellData:
    """One for a whole table, so that its cells share what their YAML aliases may repeat."""

    def __init__(self) -> None:
        self._repeated = 0

    def read(self, cell: str) -> Any:
        """Raises ValueError for a fault of this cell, and `Invalid` past the limit."""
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
