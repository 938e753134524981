"""Words a schedule's times, its selection and a firing's diagnosis for the pages."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from engine.verdicts.drops import LABELS
from engine.wording import counted, listing
from runs.models import SuiteRun
from schedules.diagnosis import CaseDiagnosis

_CASES_SHOWN = 100


def local_times(moments: Iterable[datetime], zone: str) -> list[str]:
    local = (moment.astimezone(ZoneInfo(zone)) for moment in moments)
    return [f"{each:%a} {each.day} {each:%b %Y, %H:%M %Z}" for each in local]


def what_it_plays(body: dict[str, Any]) -> str:
    """Describe a suite run's body, as in "All cases on the published version"."""
    cases = "All cases"
    if "tests" in body:
        cases = f"{counted(len(body['tests']), 'case')} of its own"
        cases += " and stored ones" * ("include_stored" in body or "test_cases" in body)
    elif "test_cases" in body:
        cases = counted(len(body["test_cases"]), "chosen case")
    parts = [
        cases,
        "tags" in body and f"tagged {listing(body['tags'], 'or')}",
        "tool" in body and f"that use {body['tool']}",
        "only_failed" in body and "that failed on the draft",
        "on a Spec of its own" if "spec" in body else f"on {_version(body['version'])}",
        "against" in body and f"against {_version(body['against'])}",
    ]
    repeats = f", {counted(body['repeats'], 'time')} each" if "repeats" in body else ""
    return " ".join(part for part in parts if part) + repeats


def diagnosis_shown(suite: SuiteRun) -> dict[str, Any] | None:
    """Build the context of `schedules/diagnosis.html`, if any case failed or errored."""
    if not (cases := (suite.diagnosis or {}).get("cases")):
        return None
    shown = map(CaseDiagnosis.model_validate, cases[:_CASES_SHOWN])
    return {
        "rows": [(case, LABELS[case.outcome]) for case in shown],
        "unlisted": len(cases[_CASES_SHOWN:]),
        "extra_runs": suite.diagnosis["extra_runs"],
    }


def _version(choice: str | int) -> str:
    named: dict[str | int, str] = {"published": "the published version", "draft": "the draft"}
    return named.get(choice, f"version {choice}")
