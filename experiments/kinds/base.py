"""Defines what every kind of experiment does, and what the kinds share."""

from abc import ABC, abstractmethod
from typing import Any

from django.utils import timezone

from assistants.models import Assistant
from engine.schema.spec import Spec
from experiments.models import Experiment
from experiments.requests import ExperimentRequest
from runs.models.results import AbstractRun
from runs.suites.selection import Selection, select_cases
from workspaces.actors import Actor

_USAGE = ("input_tokens", "output_tokens", "cost")


class Kind(ABC):
    def select(self, assistant: Assistant, request: ExperimentRequest) -> Selection:
        return select_cases(assistant, request)

    @abstractmethod
    def estimate(
        self, assistant: Assistant, request: ExperimentRequest, spec: Spec, selection: Selection
    ) -> int:
        """Return the likely number of runs. Raises `Invalid` if the experiment cannot be held."""

    @abstractmethod
    def start(
        self, actor: Actor, experiment: Experiment, request: ExperimentRequest, selection: Selection
    ) -> None:
        """Fill in the `setup` and first `result` of an experiment that is about to be saved."""

    @abstractmethod
    def advance(self, experiment: Experiment) -> None:
        """Take the next step if one is due. Several workers may try at once. May raise `Busy`."""

    @abstractmethod
    def cancel(self, experiment: Experiment) -> None:
        """Stop its runs, and end it with what it has found."""


def with_measuring_fixed(spec: Spec) -> dict[str, Any]:
    """Dump the Spec with its judge and simulator named, so that they follow no variant's model."""
    data = spec.dump() | {"judge": spec.choice("judge").dump()}
    data["simulator"] = spec.choice("simulator").dump()
    if spec.embeddings.model:
        data["embeddings"] = spec.choice("embeddings").dump()
    return data


def add_usage(experiment: Experiment, spent: AbstractRun) -> None:
    for name in _USAGE:
        total, more = getattr(experiment, name), getattr(spent, name)
        setattr(experiment, name, None if None in (total, more) else total + more)


def end(experiment: Experiment, status: str, reason: str = "") -> None:
    """Store the experiment as ended. The caller holds the workspace's lock."""
    experiment.status, experiment.reason, experiment.finished_at = status, reason, timezone.now()
    experiment.save()
