"""Reports which parts of an assistant its tests reach."""

from collections import defaultdict
from uuid import UUID

from django.db.models import Case, Max, Q, QuerySet, TextField, Value, When
from django.db.models.functions import Cast, Concat

from assistants.models import Assistant
from assistants.snapshots import load_spec
from engine.logs.steps import Logged
from engine.verdicts.coverage import Kind, Part, parts_of_spec
from runs.models import Result, SuiteRun
from runs.reading import results_of, runs_of_results, suite_runs_of, summaries
from testcases.finding import active_cases
from workspaces.db.bulk import chunks

_ENDED = ("passed", "failed", "errored")
_FEW = 2000


class Covered(Logged):
    kind: Kind
    name: str
    cases: int
    """This is the number of cases whose runs used the part."""


class Coverage(Logged):
    uncovered: list[Covered]
    covered: list[Covered]
    cases: int
    not_run: int
    """This counts the cases with no result yet, which may cover more parts."""
    stale: int
    """This counts the cases whose result is from another Spec than the draft."""
    suite_run: UUID | None
    """This is set if the coverage is that of one suite run, on its own Spec."""


def coverage_of(assistant: Assistant) -> Coverage:
    """Measure the draft's coverage from each active case's newest result, preferring the draft's.

    Where cases live only in a file, it is the coverage of the last suite run.
    """
    hashes = list(active_cases(assistant).values_list("hash", flat=True))
    if not hashes:
        last = suite_runs_of(assistant).filter(status__in=_ENDED).first()
        if last and last.inline:
            return coverage_of_suite_run(last)
    best = _best_results(assistant, hashes)
    found = [best[case_hash] for case_hash in hashes if case_hash in best]
    results = [UUID(rank[2:]) for rank in found]
    coverage = _coverage(assistant, assistant.draft_hash, results, len(hashes))
    coverage.stale = sum(rank[1] == "0" for rank in found)
    return coverage


def coverage_of_suite_run(suite: SuiteRun) -> Coverage:
    results = list(results_of(suite).filter(status__in=_ENDED).values_list("id", flat=True))
    coverage = _coverage(suite.assistant, suite.spec_hash, results, suite.total)
    coverage.suite_run = suite.id
    return coverage


def _best_results(assistant: Assistant, hashes: list[str]) -> dict[str, str]:
    """Find each case's best result, searching all history only if the draft's newest have none."""
    results = Result.objects.of(assistant.workspace_id).filter(
        assistant=assistant, purpose="ordinary", status__in=_ENDED
    )
    newest = results.filter(spec_hash=assistant.draft_hash)
    if edge := newest.order_by("-id").values_list("id", flat=True)[len(hashes) :].first():
        newest = newest.filter(id__gt=edge)
    best = _ranked(newest, assistant.draft_hash)
    unsettled = [each for each in hashes if not best.get(each, "").startswith("11")]
    if len(unsettled) <= _FEW:
        results = results.filter(case_hash__in=unsettled)
    return best | _ranked(results, assistant.draft_hash)


def _ranked(results: QuerySet[Result], draft_hash: str) -> dict[str, str]:
    """Map each case hash to the rank of its best result. A rank is a digit for having a verdict, a
    digit for being on the draft, and the result's id.

    A result in which every run errored says little, so it is used only if there is no other.
    """
    merits = (Q(passed__gt=0) | Q(failed__gt=0), Q(spec_hash=draft_hash))
    digits = [Case(When(merit, then=Value("1")), default=Value("0")) for merit in merits]
    rank = Concat(*digits, Cast("id", TextField()), output_field=TextField())
    return dict(results.values_list("case_hash").annotate(best=Max(rank)))


def _coverage(assistant: Assistant, spec_hash: str, results: list[UUID], cases: int) -> Coverage:
    workspace_id = assistant.workspace_id
    spec = load_spec(workspace_id, spec_hash)
    parts = list(parts_of_spec(spec))
    reported: set[str] = set()
    reached_by: dict[Part, set[UUID]] = defaultdict(set)
    for some in chunks(results if parts or spec.target.runs_in_users_process else []):
        for runs in map(dict, chunks(runs_of_results(workspace_id, some))):
            for run_id, summary in summaries(workspace_id, runs).items():
                reported.update(summary.get("agent_tools", ()))
                for kind, name in summary["reached"]:
                    reached_by[kind, name].add(runs[run_id])
    if spec.target.runs_in_users_process:
        parts += [("tool", name) for name in sorted(reported - {tool.id for tool in spec.tools})]
    listed = [Covered(kind=k, name=name, cases=len(reached_by[k, name])) for k, name in parts]
    return Coverage(
        uncovered=[each for each in listed if not each.cases],
        covered=[each for each in listed if each.cases],
        cases=cases,
        not_run=cases - len(results),
        stale=0,
        suite_run=None,
    )
