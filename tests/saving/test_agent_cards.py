import pytest

from engine.logs.run_log import Turn
from engine.logs.steps import Card
from engine.schema.spec import Spec
from testcases.recorded.recording import Recording
from testcases.recorded.tools import RecordedTools


@pytest.mark.parametrize("went_wrong", [False, True])
def test_a_saved_case_answers_an_agents_cards_as_they_were_answered(went_wrong):
    answers = {"refund": True, "close": False, "delete": None}
    cards = [Card(tool=tool, approver="user", approved=yes) for tool, yes in answers.items()]
    spec = Spec.model_validate({"agent": {"attached": True}})

    tools = RecordedTools(spec, Recording([Turn(steps=cards)], {}, is_live=False))

    assert tools.answers(went_wrong=went_wrong)["approve"] == {"refund": True, "close": False}
