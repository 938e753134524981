"""Estimates, starts, advances and cancels experiments of every kind."""

import logging
from uuid import UUID

from django.db import InterfaceError, OperationalError
from django.db.models import QuerySet

from assistants.drafts import editing
from assistants.models import Assistant
from engine import limits
from engine.errors import OWN_ERROR, Invalid
from experiments.kinds import KINDS
from experiments.kinds.base import end
from experiments.models import Experiment
from experiments.requests import ExperimentRequest
from runs.suites.estimates import Estimate, estimate
from runs.suites.inline import check_inline
from runs.suites.starting import requested_spec
from testcases.snapshots import check_cases
from workspaces.actors import Actor
from workspaces.db.locks import Busy, locked
from workspaces.errors import NotFound
from workspaces.ids import new_id

logger = logging.getLogger(__name__)


def experiments_of(assistant: Assistant) -> QuerySet[Experiment]:
    return Experiment.objects.of(assistant.workspace_id).filter(assistant=assistant).defer("setup")


def estimate_experiment(assistant: Assistant, request: ExperimentRequest) -> Estimate:
    """Scale a suite run's estimate to the experiment's likely number of runs."""
    spec = request.spec or requested_spec(assistant, request).spec
    selection = KINDS[request.kind].select(assistant, request)
    runs = KINDS[request.kind].estimate(assistant, request, spec, selection)
    runs = min(runs, request.max_runs or runs)
    if not selection:
        return Estimate(cases=0, runs=runs, cases_with_history=0, tokens=None, cost=None)
    suite = estimate(assistant, request.suite_request())
    tokens, cost = (
        each and each * runs // max(1, suite.runs) for each in (suite.tokens, suite.cost)
    )
    return suite.model_copy(update={"runs": runs, "tokens": tokens, "cost": cost})


def start_experiment(
    actor: Actor,
    assistant: Assistant,
    request: ExperimentRequest,
    *,
    experiment_id: UUID | None = None,
) -> Experiment:
    """Start an experiment. Given the id of one that exists, return that one and start nothing."""
    workspace_id, kind = assistant.workspace_id, KINDS[request.kind]
    experiment = Experiment(id=experiment_id or new_id(), workspace_id=workspace_id)
    stored = Experiment.objects.by_id(workspace_id, [experiment.id])
    if stored.exists():
        return stored.get()
    try:
        check_cases(workspace_id, request.tests or [])
    except Invalid as error:
        raise error.under("tests") from None
    check_inline(actor, assistant, request)
    selection, base = kind.select(assistant, request), requested_spec(assistant, request)
    runs = kind.estimate(assistant, request, base.spec, selection)
    if runs > limits.RUNS_PER_SUITE_RUN:
        message = (
            f"That makes {runs:,} runs, and an experiment holds {limits.RUNS_PER_SUITE_RUN:,}."
        )
        raise Invalid.at("test_cases", message, "too_many")
    experiment.assistant, experiment.kind, experiment.author = assistant, request.kind, actor.name
    experiment.spec_hash, experiment.estimated_runs = base.hash, runs
    experiment.max_runs = request.max_runs or min(2 * runs, limits.RUNS_PER_SUITE_RUN)
    kind.start(actor, experiment, request, selection)
    with editing(assistant):
        if not stored.exists():
            experiment.save(force_insert=True)
    return stored.get()


def cancel_experiment(experiment: Experiment) -> Experiment:
    if not experiment.finished_at:
        KINDS[experiment.kind].cancel(experiment)
    return Experiment.objects.find(experiment.workspace_id, id=experiment.id)


def advance_experiments() -> None:
    """Move on the experiments of all workspaces. One that is busy is left for the next call."""
    for experiment in Experiment.everywhere.filter(finished_at=None).select_related("assistant"):
        try:
            KINDS[experiment.kind].advance(experiment)
        except (Busy, NotFound):
            continue
        except (OperationalError, InterfaceError):
            raise
        except Exception:
            # It would fail in the same way next time, and every experiment must end.
            logger.exception("Advancing experiment %s failed.", experiment.id)
            stored = Experiment.objects.by_id(experiment.workspace_id, [experiment.id])
            with locked(experiment.workspace_id):
                for unfinished in stored.filter(finished_at=None):
                    end(unfinished, "errored", OWN_ERROR)
