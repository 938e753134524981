from engine.logs.run_log import Turn
from engine.logs.steps import ModelCall, ToolCall
from engine.targets.reported_requests import log_reported_requests


def test_an_agents_cards_and_forms_stand_where_they_were_asked():
    calls = [ToolCall(id=tool, tool=tool) for tool in ("find", "refund")]
    turn = Turn(steps=[ModelCall(role="assistant"), *calls])
    requests = [
        {"type": "form", "values": {"phone": "555"}, "after_calls": 0},
        {"type": "approval", "tool": "refund", "approved": True, "after_calls": 1},
        {"type": "approval", "tool": "close", "approved": False, "after_calls": 9},
    ]

    log_reported_requests(turn, 1, requests)

    _, form, find, card, refund, declined, refusal = turn.steps
    assert (form.values, form.status) == ({"phone": "555"}, "submitted")
    assert [find, refund] == calls
    assert (card.tool, card.approved) == ("refund", True)
    assert (declined.status, refusal.tool, refusal.approved) == ("declined", "close", False)
