import pytest

from tests.dashboard.test_case_form import form_of, stored

pytestmark = pytest.mark.standalone


def test_an_attached_agents_approvals_and_inputs_take_any_name(team, visit):
    team.assistant(agent={"attached": True})
    form = form_of(visit(team), team.case())

    form.add_row("approve", _name="issue_refund", value="false")
    form.add_row("inputs", _name="phone", value="555")
    form.saved()

    case = stored(team)
    assert (case["approve"], case["inputs"]) == ({"issue_refund": False}, {"phone": "555"})
