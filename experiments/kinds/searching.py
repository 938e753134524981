"""Plays an experiment in rounds, each of which is chosen from the results of those before it.

Each step replays the plan from the stored rounds, so any worker can take the next one.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from pydantic import BaseModel

from assistants.snapshots import load_spec, store_spec
from assistants.versions import SpecVersion
from engine import limits
from engine.errors import Invalid
from engine.experiments.plans import Observation, Plan, Play, advance
from engine.hashing import content_hash
from engine.schema.case import Case
from engine.schema.spec import Spec
from experiments.kinds.base import Kind, add_usage, end, with_measuring_fixed
from experiments.models import Experiment, Round
from experiments.requests import ExperimentRequest
from runs.models import Result
from runs.models.results import VARIANT
from runs.queue.cancelling import cancel_runs_of
from runs.queue.enqueue import Entry, PreparedRuns, Queue
from runs.reading import logs
from runs.suites.selection import Selection
from runs.suites.starting import selected_entries
from testcases.models import CaseSnapshot
from workspaces.actors import Actor
from workspaces.db.locks import locked

JUDGE_NAME = "(keeps the rules, group {})"
"""This names the check that a search adds for each group in `Play.judged`."""
_ERRORS_THAT_STOP_IT = 9
_REPLY_CHARACTERS = 20_000
_UPGRADED = "Greenroom was upgraded while this experiment ran. Start it again."


class SearchResult(BaseModel):
    first_error: str = ""
    """This is the reason of the first run that errored, if any did."""


class Search(ABC):
    """Joins a plan to the Specs and cases of one experiment."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        stored = load_spec(experiment.workspace_id, experiment.spec_hash)
        self.spec = Spec.model_validate(with_measuring_fixed(stored))
        self.names: list[str] = [case["name"] for case in experiment.setup["cases"]]
        self.min_pass_rates = [case["min_pass_rate"] for case in experiment.setup["cases"]]

    @abstractmethod
    def plan(self) -> Plan[None]: ...

    @abstractmethod
    def variant(self, play: Play) -> Spec:
        """Build the Spec that a play asks for. Raises `Invalid` if there is none."""

    @abstractmethod
    def result(self) -> dict[str, Any]:
        """Describe what the plan has found so far."""

    def entry(self, play: Play) -> Entry:
        case = self.experiment.setup["cases"][play.case]
        snapshot_id = UUID(case["snapshot"])
        body = _case_body(self.experiment.workspace_id, snapshot_id)
        parsed = Case.model_validate({"name": case["name"], **body})
        return Entry(parsed, case["hash"], snapshot_id, baseline=case["baseline"])


@lru_cache(maxsize=64)
def _case_body(workspace_id: UUID, snapshot_id: UUID) -> Any:
    return CaseSnapshot.objects.find(workspace_id, id=snapshot_id).body


def check_size(selection: Selection) -> None:
    if len(selection) > limits.EXPERIMENT_CASES:
        message = f"This experiment takes {limits.EXPERIMENT_CASES:,} cases at most. Choose fewer."
        raise Invalid.at("test_cases", message, "too_many")


@dataclass(frozen=True)
class _Replayed:
    search: Search
    plays: list[Play]
    """This is the next round. It is empty if the plan has ended or cannot go on."""
    error: str = ""


@dataclass(frozen=True)
class _PreparedVariant:
    queue: Queue
    runs: PreparedRuns
    places: list[int]
    """These are the places in the round of the plays that the runs are for."""


class SearchKind(Kind):
    search: type[Search]

    def start(
        self, actor: Actor, experiment: Experiment, request: ExperimentRequest, selection: Selection
    ) -> None:
        experiment.setup["cases"] = [
            {
                "name": each.case.name,
                "hash": each.hash,
                "snapshot": str(each.snapshot_id),
                "baseline": each.baseline,
                "is_scripted": each.case.replies is not None,
                "min_pass_rate": each.case.min_pass_rate,
            }
            for each in selected_entries(experiment.assistant, selection, request.baselines)
        ]
        experiment.result = self.search(experiment).result()

    def advance(self, experiment: Experiment) -> None:
        last = _rounds_of(experiment).filter(number=experiment.rounds).first()
        if last and _results_of(last).filter(status="running").exists():
            return
        results = list(_results_of(last)) if last else []
        if last:
            last.observations = _observations(last, results)
        replayed = self._replay(experiment, last, results)
        fits = experiment.runs + len(results) + len(replayed.plays) <= experiment.max_runs
        prepared = _prepare(replayed.search, replayed.plays if fits else [])
        with locked(experiment.workspace_id, wait=False):
            if not _is_unchanged(experiment):
                return
            if last:
                last.save(update_fields=["observations"])
            _add_up(experiment, results)
            errors = (result.reason for result in results if result.status == "errored")
            first_error = experiment.result["first_error"] or next(errors, "")
            experiment.result = replayed.search.result() | {"first_error": first_error}
            if replayed.error:
                end(experiment, "errored", replayed.error)
            elif not replayed.plays:
                end(experiment, "finished")
            elif not fits:
                reason = f"It stopped early, to stay within {experiment.max_runs:,} runs."
                end(experiment, "finished", reason)
            else:
                _queue(experiment, replayed.plays, prepared)

    def cancel(self, experiment: Experiment) -> None:
        with locked(experiment.workspace_id):
            experiment.refresh_from_db()
            if experiment.finished_at:
                return
            if last := _rounds_of(experiment).filter(number=experiment.rounds).first():
                cancel_runs_of(experiment.workspace_id, _ids_in(last))
                _add_up(experiment, list(_results_of(last).exclude(status="cancelled")))
            end(experiment, "cancelled")

    def _replay(
        self, experiment: Experiment, last: Round | None, results: Sequence[Result]
    ) -> _Replayed:
        search = self.search(experiment)
        plan, errors, has_verdicts = search.plan(), 0, False
        plays = advance(plan, None)
        earlier = _rounds_of(experiment).filter(number__lt=experiment.rounds).order_by("number")
        for each in (*earlier, last) if last else ():
            if each.plays_hash != _hash_of(plays):
                return _Replayed(search, [], _UPGRADED)
            seen = _with_replies(each, plays, results if each is last else ())
            plays = advance(plan, seen)
            has_one = any(observed.status != "errored" for observed in seen)
            errors = 0 if has_one else errors + len(_ids_in(each))
            has_verdicts |= has_one
        if errors >= _ERRORS_THAT_STOP_IT or (last and not plays and not has_verdicts):
            reason = next((result.reason for result in results if result.reason), "")
            return _Replayed(search, [], f"Its runs keep ending in errors. {reason}".strip())
        return _Replayed(search, plays)


def _rounds_of(experiment: Experiment) -> QuerySet[Round]:
    return Round.objects.of(experiment.workspace_id).filter(experiment=experiment)


def _ids_in(played: Round) -> list[UUID]:
    return [UUID(each) for each in played.results if each]


def _results_of(played: Round) -> QuerySet[Result]:
    return Result.objects.by_id(played.workspace_id, _ids_in(played))


def _is_unchanged(experiment: Experiment) -> bool:
    stored = Experiment.objects.by_id(experiment.workspace_id, [experiment.id])
    return stored.filter(status="running", rounds=experiment.rounds).exists()


def _add_up(experiment: Experiment, results: Sequence[Result]) -> None:
    experiment.runs += len(results)
    for result in results:
        add_usage(experiment, result)


def _hash_of(plays: Sequence[Play]) -> str:
    return content_hash([(p.case, sorted(p.changes), list(map(sorted, p.judged))) for p in plays])


def _observations(played: Round, results: Sequence[Result]) -> list[list[Any]]:
    by_id = {str(result.id): result for result in results}
    return [list(_observation(by_id.get(each))) for each in played.results]


def _with_replies(
    played: Round, plays: Sequence[Play], results: Sequence[Result]
) -> list[Observation]:
    """Read a round's observations. With its `results`, first add the replies that propose cases.

    The round keeps those replies, since a log may expire before the plan's last replay.
    """
    asking = [seen for play, seen in zip(plays, played.observations, strict=True) if play.proposes]
    if results and asking:
        by_run = logs(played.workspace_id, [UUID(seen[1]) for seen in asking if seen[1]])
        for seen in asking:
            log = by_run.get(UUID(seen[1])) if seen[1] else None
            seen[3] = (log.output or "")[:_REPLY_CHARACTERS] if log else ""
    return [Observation(s, run, tuple(at), *rest) for s, run, at, *rest in played.observations]


def _observation(result: Result | None) -> Observation:
    """Read the case's own verdict apart from those of the judges that the search added."""
    if result is None or result.status not in ("passed", "failed"):
        return Observation("errored")
    own, judges, run = dict(result.checks), list[Any](), str(result.run_id)
    while counts := own.pop(JUDGE_NAME.format(len(judges) + 1), None):
        judges.append(counts)
    if any(failed for _, failed in own.values()):
        return Observation("failed", run)
    if not all(map(any, (*own.values(), *judges))):
        return Observation("errored")
    return Observation("passed", run, tuple(at for at, (_, failed) in enumerate(judges) if failed))


def _prepare(search: Search, plays: Sequence[Play]) -> list[_PreparedVariant]:
    """Store each variant and work out its runs, which needs no lock."""
    places = defaultdict(list)
    for place, play in enumerate(plays):
        places[play.changes, play.judged, play.proposes].append(place)
    variants = []
    for group in places.values():
        try:
            spec = search.variant(plays[group[0]])
        except Invalid:
            continue
        stored = SpecVersion(spec, store_spec(search.experiment.workspace_id, spec))
        queue = Queue(search.experiment.assistant, stored, purpose=VARIANT)
        runs = queue.prepare([search.entry(plays[place]) for place in group], repeats=1)
        variants.append(_PreparedVariant(queue, runs, group))
    return variants


def _queue(
    experiment: Experiment,
    plays: Sequence[Play],
    variants: Sequence[_PreparedVariant],
) -> None:
    ids: dict[int, str] = {}
    for variant in variants:
        variant.queue.write(variant.runs)
        ids |= zip(variant.places, (str(each.id) for each in variant.runs.results), strict=True)
    experiment.rounds += 1
    experiment.save()
    Round.objects.create(
        workspace_id=experiment.workspace_id,
        assistant=experiment.assistant,
        experiment=experiment,
        number=experiment.rounds,
        plays_hash=_hash_of(plays),
        results=[ids.get(place) for place in range(len(plays))],
    )
