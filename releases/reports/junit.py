"""Writes a suite run as JUnit XML, in the form that Jenkins reads."""

import re
from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from releases.reports.findings import ReportedCase, findings_of
from runs.models import SuiteRun
from runs.models.results import UNPROVED
from runs.reading import results_of
from runs.results.warnings import warnings_by_case

_ELEMENTS = {"failed": "failure", "errored": "error", "excused": "skipped"}
_TOO_FEW_REPEATS = "The case asks for more repeats, so this pass opens no gate."
# XML cannot hold these, even escaped. GitLab and Jenkins would take the last for a file to attach.
_UNSAFE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]|\\[(?=\\[ATTACHMENT\\|)")


def junit_report(suite: SuiteRun, *, site: str) -> bytes:
    """Write the report, which holds a failure or an error unless the suite run passed."""
    slug, findings = suite.assistant.slug, list(findings_of(suite))
    warnings = warnings_by_case(suite)
    unproved = _unproved_passes(suite)
    cases = [
        _case(slug, each, warnings.get(each.name, []) + unproved.get(each.name, []), site)
        for each in findings
    ]
    counts = Counter(finding.category for finding in findings)
    if suite.status != "passed" and not counts["failed"] + counts["errored"]:
        cases.append(Element("testcase", classname=slug, name="The suite run as a whole"))
        message = _text(f"Its status is {suite.status}. {suite.reason}".strip())
        SubElement(cases[-1], "error", type=suite.status, message=message)
        counts["errored"] = 1
    seconds = (suite.finished_at - suite.created_at).total_seconds() if suite.finished_at else 0
    totals = {
        "name": slug,
        "tests": str(len(cases)),
        "failures": str(counts["failed"]),
        "errors": str(counts["errored"]),
        "time": f"{max(seconds, 0):.3f}",
    }
    root = Element("testsuites", totals)
    group = SubElement(
        root,
        "testsuite",
        totals,
        skipped=str(counts["excused"]),
        timestamp=f"{suite.created_at:%Y-%m-%dT%H:%M:%S}",
        url=_text(site and f"{site}/suite-runs/{suite.id}"),
    )
    if warnings or unproved:
        properties = SubElement(group, "properties")
        for name, found in (("cases_with_warnings", warnings), ("unproved_passes", unproved)):
            if found:
                SubElement(properties, "property", name=name, value=str(len(found)))
    group.extend(cases)
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _unproved_passes(suite: SuiteRun) -> dict[str, list[str]]:
    """Gives, by case, the warning for each pass that does not count at the gate."""
    passes = results_of(suite).filter(status="passed").exclude(trusted=True, short_of_repeats=False)
    return {
        name: [f"It passed without proof. {_TOO_FEW_REPEATS if trusted else UNPROVED}"]
        for name, trusted in passes.values_list("case_name", "trusted")
    }


def _case(slug: str, finding: ReportedCase, warnings: list[str], site: str) -> Element:
    seconds = f"{finding.total_ms / 1000:.3f}"
    case = Element("testcase", classname=slug, name=_text(finding.name), time=seconds)
    if tag := _ELEMENTS.get(finding.category):
        reply = [f"Last reply: {finding.reply}"] if finding.reply else []
        message = _text(next(iter(finding.said), finding.label))
        fault = SubElement(case, tag, type=finding.label, message=message)
        link = [f"{site}/runs/{finding.run}"] if site else []
        fault.text = _text("\n".join([*finding.said, *reply, *link]))
    if warnings:
        lines = (f"Warning: {warning}" for warning in warnings)
        SubElement(case, "system-out").text = _text("\n".join(lines))
    return case


def _text(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
