"""Sums up a firing: which cases dropped, and which failed for another reason.

The diagnosis is stored, so fields are only added.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import get_args
from uuid import UUID

from django.db.models import QuerySet

from assistants.models import Version
from engine.logs.steps import Logged
from engine.verdicts.drops import BROAD_DROP, LABELS, Counts, Group, is_broad_drop
from engine.verdicts.statistics import Passes
from engine.wording import clip, listing, quote
from releases.against.verdict import StoredPasses
from runs.models import Run, SuiteRun
from runs.models.results import RECHECK
from runs.reading import results_of
from runs.results.totals import conclude
from schedules.models import Finding


class CaseDiagnosis(Logged):
    name: str
    outcome: Group
    alerts: bool
    """This is true if the case keeps the suite run from passing."""
    reason: str
    run: UUID
    """This run failed or errored first."""
    checks: list[str] = []
    """These checks dropped."""
    earlier: StoredPasses | None = None
    reruns: StoredPasses | None = None
    since: datetime | None = None
    """If an earlier firing confirmed this drop already, this is when."""


class Diagnosis(Logged):
    """Each case that failed or errored is named in one of the first five lists."""

    dropped: list[str]
    flaky: list[str]
    already_failing: list[str]
    undecided: list[str]
    errored: list[str]
    broad_drop: bool
    """This is true if the cases that seem flaky one by one have dropped, taken together."""
    error: str
    """This is the cause of the first error, if there was one."""
    cases: list[CaseDiagnosis]
    """The cases are listed worst first."""
    extra_runs: int


def findings_of(suite: SuiteRun) -> QuerySet[Finding]:
    return Finding.objects.of(suite.workspace_id).filter(suite_run=suite).order_by("id")


def build_diagnosis(suite: SuiteRun) -> Diagnosis:
    """Sum up the decided findings. This reads the whole suite run, so do not hold the lock."""
    findings = list(findings_of(suite).select_related("result"))
    accepted = _published_failing(suite) if findings else set()
    cases = [_of_failure(finding, accepted) for finding in findings]
    errored = (
        results_of(suite).filter(status="errored").values_list("case_name", "reason", "run_id")
    )
    cases += [
        CaseDiagnosis(name=name, outcome="errored", alerts=True, reason=clip(reason, 500), run=run)
        for name, reason, run in errored
    ]
    groups = get_args(Group)
    cases.sort(key=lambda case: (groups.index(case.outcome), not case.alerts))
    runs = Run.objects.of(suite.workspace_id).filter(suite_run=suite, purpose=RECHECK)
    return Diagnosis(
        **{group: [case.name for case in cases if case.outcome == group] for group in groups},
        broad_drop=_is_broad(findings),
        error=suite.reason or next((c.reason for c in cases if c.outcome == "errored"), ""),
        cases=cases,
        extra_runs=runs.count() if findings else 0,
    )


def conclude_with_diagnosis(suite: SuiteRun, diagnosis: Diagnosis) -> None:
    suite.diagnosis = diagnosis.model_dump(mode="json")
    alerting = {case.outcome for case in diagnosis.cases if case.alerts}
    if diagnosis.broad_drop or alerting & {"dropped", "already_failing"}:
        status = "failed"
    else:
        status = "errored" if alerting or suite.errored else "passed"
    said = [
        f"{label}: {listing([quote(name) for name in names])}."
        for group, label in LABELS.items()
        if (names := getattr(diagnosis, group))
    ]
    said += [BROAD_DROP] * diagnosis.broad_drop + [diagnosis.error]
    conclude(suite, status, " ".join(said).strip())


def _published_failing(suite: SuiteRun) -> set[str]:
    """Return the hashes of the cases whose failure was accepted when the version was published."""
    versions = Version.objects.of(suite.workspace_id).filter(assistant=suite.assistant_id)
    results = versions.filter(number=suite.version_number or 0).values_list("results", flat=True)
    return {each["case_hash"] for each in results.first() or () if each["status"] == "failed"}


def _of_failure(finding: Finding, accepted: set[str]) -> CaseDiagnosis:
    result, record = finding.result, Counts(*finding.record).tally
    is_accepted = finding.outcome == "already_failing" and result.case_hash in accepted
    return CaseDiagnosis.model_validate(
        {
            "name": result.case_name,
            "outcome": finding.outcome,
            "alerts": finding.outcome != "flaky" and not is_accepted,
            "reason": finding.reason + " The version was published with it failing." * is_accepted,
            "run": result.run_id,
            "checks": finding.checks,
            "earlier": record.passes._asdict(),
            "reruns": Passes(*finding.reruns)._asdict(),
            "since": finding.dropped_since,
        }
    )


def _is_broad(findings: Sequence[Finding]) -> bool:
    return is_broad_drop(
        [
            (Counts(*finding.record).tally.passes, Passes(*finding.first_round))
            for finding in findings
            if finding.outcome == "flaky" and finding.first_round
        ]
    )
