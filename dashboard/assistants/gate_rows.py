"""Describes each case on the Publish tab for a reader who did not write it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from assistants.drafts import draft_of
from assistants.models import Assistant
from engine.formats.yaml_text import write_yaml
from engine.grading.checks.base import Check
from engine.wording import clip
from releases.gate import Gate
from releases.regressions import GateDecision
from runs.reading import summaries
from testcases.finding import case_of, cases_by_id

_TITLE_CHARACTERS = 160
_CHECKS_SHOWN = 5
# Each decision has a style and a label. Rows are listed in this order.
_DECISIONS = {
    "regressed": ("regressed", "Regressed"),
    "failed": ("failed", "Failed"),
    "new_failing": ("failed", "Never passed"),
    "errored": ("errored", "Errored"),
    "undecided": ("undecided", "Undecided"),
    "unexamined": ("failed", "Failed once"),
    "flaky": ("flaky", "Flaky"),
    "already_failing": ("cancelled", "Failed before"),
    "running": ("running", "Running"),
    "not_run": ("idle", "Not run"),
    "passed": ("passed", "Passed"),
}
BLAMABLE = ("regressed", "failed", "unexamined", "undecided")
"""An edit since the published version may be why a case has one of these decisions."""
_UNREMARKABLE = ("running", "not_run", "passed")
_SUBJECTS = {
    "ending": "the ending is",
    "final_action": "the message is",
    "guards": "exactly these guards act:",
    "decisions": "the guards decide on the attempts at a reply:",
    "retrieved": "a search returns",
}


@dataclass(frozen=True)
class Failure:
    required: str
    happened: str
    actual: str | None
    exact: str


@dataclass
class Row:
    title: str
    decision: GateDecision
    look: str
    word: str
    failures: list[Failure] = field(default_factory=list)
    reason: str = ""
    """This says what the failures do not: an error, a cause, or how the repeats went."""

    @property
    def went_wrong(self) -> bool:
        return self.decision.status not in _UNREMARKABLE

    @property
    def run(self) -> UUID | None:
        draft_case = self.decision.draft_case
        if not draft_case.result:
            return None
        return self.decision.run if self.went_wrong else draft_case.result.run_id


def rows_of(gate: Gate) -> list[Row]:
    """List failures first. Cases with the same first message are numbered in suite order."""
    openings = [
        clip(" ".join(draft_case.opening.split()), _TITLE_CHARACTERS)
        for draft_case in gate.draft_cases
    ]
    totals, seen, rows = Counter(openings), Counter[str](), []
    for decision, opening in zip(gate.decisions, openings, strict=True):
        seen[opening] += 1
        title = f"{opening} ({seen[opening]})" if totals[opening] > 1 else opening
        rows.append(
            Row(
                title if opening else decision.draft_case.name,
                decision,
                *_DECISIONS[decision.status],
            )
        )
    order = list(_DECISIONS)
    return sorted(
        rows, key=lambda r: order.index(r.decision.status) if r.went_wrong else len(order)
    )


def with_failures(assistant: Assistant, rows: Sequence[Row]) -> None:
    wrong = {row.decision.draft_case.test_case_id: row for row in rows if row.went_wrong}
    logged = summaries(assistant.workspace_id, [row.run for row in wrong.values() if row.run])
    shared = draft_of(assistant).evaluations
    for stored in cases_by_id(assistant, wrong).select_related("snapshot"):
        row = wrong[stored.id]
        summary = logged.get(row.run, {}) if row.run else {}
        checks = [*case_of(stored).evaluations, *shared]
        failures = list(_failures(summary.get("evaluations", []), checks))
        row.failures = failures[:_CHECKS_SHOWN]
        is_told = 0 < len(failures) <= _CHECKS_SHOWN and row.decision.status == "failed"
        is_plain = is_told and stored.repeats == 1 and summary["ending"] == "completed"
        row.reason = "" if is_plain else row.decision.reason


def _failures(results: Sequence[dict[str, Any]], checks: Sequence[Check]) -> Iterator[Failure]:
    """A log lists its expectations, and then one result for each check, in the checks' order."""
    written = iter(checks)
    for result in results:
        check = None if result["type"] == "expect" else next(written, None)
        if result["outcome"] != "failed":
            continue
        expected = result["expected"]
        exact = write_yaml(check.dump()).strip() if check else expected
        required = expected if check else _in_words(result["name"], expected)
        yield Failure(required, result["what_happened"], result.get("actual"), exact)


def _in_words(name: str, expected: str) -> str:
    """Describe an expectation. `name` is its key in `expect`, after its turn if it has one."""
    turn, _, key = name.partition(": ") if name.startswith("turn ") else ("", "", name)
    value = expected.removeprefix(f"{key}: ")
    kind, _, subject = key.partition(":")
    collection, _, record_field = key.partition(".")
    match kind, value:
        case "approve", _:
            words = f"an approval card for {subject} appears"
        case "tool", "called" | "not_called":
            words = f"{subject} is {value.replace('_', ' ')}"
        case "tool", _:
            words = f"{subject} is called with {value}"
        case "guard", "allow":
            words = f"the guard {subject} lets it through"
        case "guard", _:
            words = f"the guard {subject} acts, with {value}"
        case "other_external_calls", _:
            words = "no other tool that changes something is called"
        case _ if kind in _SUBJECTS:
            words = f"{_SUBJECTS[kind]} {value}"
        case _, "present" | "absent":
            words = f"{'a' if value == 'present' else 'no'} {record_field} is saved in {collection}"
        case _:
            words = f"the {record_field} saved in {collection} meets {value}"
    return f"In {turn or 'the run'}, {words}."
