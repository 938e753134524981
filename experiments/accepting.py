"""Stores the proposals that a person accepts, as cases that are marked as model-written."""

from collections.abc import Sequence
from uuid import UUID

from pydantic import Field

from assistants.drafts import editing
from engine.errors import Invalid
from engine.experiments.proposals import MODEL_WRITTEN
from engine.schema.base import Strict
from engine.schema.case import Case
from experiments.models import Experiment
from testcases.editing import create_cases
from testcases.finding import cases_by_id
from workspaces.errors import Conflict


class ChosenProposal(Strict):
    proposal: int = Field(ge=0)
    """This is the proposal's place in `proposals`."""
    case: Case | None = None
    """This edited case is stored in place of the proposed one."""


def accept_proposals(experiment: Experiment, chosen: Sequence[ChosenProposal]) -> list[UUID]:
    """Store all of them or none. Each fault is reported under its place in `chosen`."""
    with editing(experiment.assistant):
        experiment.refresh_from_db()
        if not experiment.finished_at:
            raise Conflict("The experiment is still running. Wait, or cancel it.", "running")
        proposals, taken, cases = experiment.result.get("proposals", []), accepted(experiment), []
        for place, each in enumerate(chosen):
            if each.proposal >= len(proposals):
                raise Invalid.at(f"{place}.proposal", "The experiment has no such proposal.")
            if each.proposal in taken:
                raise Conflict("This proposal has been accepted already.", "accepted")
            taken.add(each.proposal)
            data = each.case.dump() if each.case else proposals[each.proposal]["case"]
            tags = dict.fromkeys([*data.get("tags", ()), MODEL_WRITTEN])
            cases.append(Case.parse(data | {"tags": list(tags)}))
        ids = create_cases(experiment.assistant, cases)
        for each, case_id in zip(chosen, ids, strict=True):
            proposals[each.proposal]["accepted"] = str(case_id)
        experiment.save(update_fields=["result"])
    return ids


def accepted(experiment: Experiment) -> set[int]:
    """Return the places of the accepted proposals, leaving out those whose case was deleted."""
    proposals = enumerate(experiment.result.get("proposals", ()))
    places = {UUID(each["accepted"]): place for place, each in proposals if each["accepted"]}
    stored = cases_by_id(experiment.assistant, places).values_list("id", flat=True)
    return {places[case_id] for case_id in stored}
