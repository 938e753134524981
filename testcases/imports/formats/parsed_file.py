"""Defines the result of parsing a file: cases that are not yet validated, and messages for the
user.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from engine import limits
from engine.errors import Invalid

RECORDED_FORMATS = ("chat", "otlp")
UNCHOSEN_MODEL = "choose-a-model"
CHOOSE_A_MODEL = f"Set the draft's model, or its agent. It is {UNCHOSEN_MODEL} for now."


class Diagnostic(NamedTuple):
    """A fault or a warning. Without a `place`, its line is looked up from `path`."""

    message: str
    path: str = ""
    place: str = ""
    code: str = "invalid"


@dataclass(frozen=True)
class CoveredFields:
    """Lists the parts of a Case that a file sets. An update leaves the others as they are."""

    fields: frozenset[str]
    keys: frozenset[tuple[str, str]] = frozenset()
    """The single entries of a field that the file sets, such as one variable."""
    checks: frozenset[str] = frozenset()
    """The names of the evaluations that the file sets."""
    keeps_expected_type: bool = False
    """True if no type was asked for, so that a stored expected answer keeps its own."""


@dataclass(slots=True)
class ParsedCase:
    data: dict[str, Any]
    path: str = ""
    place: str = ""
    covers: CoveredFields | None = None
    """The parts of the case that the file sets, or None if it sets the whole case."""
    label: str = ""
    """The text from which a missing name is made, in place of the question."""

    def diagnostic(self, message: str, field: str = "", code: str = "invalid") -> Diagnostic:
        return Diagnostic(message, ".".join(filter(None, (self.path, field))), self.place, code)


@dataclass(frozen=True)
class ColumnReading:
    column: str
    field: str | None
    """The field's name as `map` takes it, or null if the column is unknown."""
    meaning: str


@dataclass
class AssistantSetup:
    """The assistant that a file describes."""

    spec: dict[str, Any]
    protocols: dict[str, str] = field(default_factory=dict)
    """This names, by provider, the protocol that the file depends on, if it depends on one."""
    base_urls: dict[str, str] = field(default_factory=dict)
    """Maps the name of each provider whose address is known to that address."""
    variants: list[dict[str, Any]] = field(default_factory=list)
    """If the file compares several models, this holds a matrix's `{name, spec}` for each."""
    warnings: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)
    takes_any_provider: bool = False
    """The file names no provider, so the workspace's only one will do."""


@dataclass
class ParsedFile:
    format: str
    entries: list[ParsedCase] = field(default_factory=list)
    faults: list[Diagnostic] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)
    columns: list[ColumnReading] = field(default_factory=list)
    sheet: str | None = None
    sheets: list[str] = field(default_factory=list)
    setup: AssistantSetup | None = None

    @property
    def is_recorded(self) -> bool:
        """Say whether the file records what an assistant did, and not what it should do."""
        return self.format in RECORDED_FORMATS

    @property
    def has_too_many_faults(self) -> bool:
        """Say whether the faults already fill the report, so that reading can stop."""
        return len(self.faults) >= limits.IMPORT_REMARKS

    def warn(self, message: str, path: str = "", place: str = "") -> None:
        self.warnings.append(Diagnostic(message, path, place))


def check_count(cases: int) -> None:
    if cases > limits.CASES_PER_REQUEST:
        message = f"An import takes at most {limits.CASES_PER_REQUEST:,} cases. Split the file."
        raise Invalid.at("file", message, "too_many")


def numbered(items: list[Any], path: str) -> list[tuple[str, Any]]:
    """Give each case of a list with its path."""
    check_count(len(items))
    return [(f"{path}.{n}" if path else str(n), item) for n, item in enumerate(items)]
