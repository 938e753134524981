"""`expect.state` on a sandbox at a URL."""

import pytest

from tests.support.mock import Mock, Say


@pytest.fixture
def play(player, mock):
    def play(state, wanted, **case):
        with Mock() as sandbox:
            sandbox.answer({"result": "ok", "state": state})
            mock.answer(Say(tool_calls=[("refund", {})]), "Done")
            spec = {"tools": [{"id": "refund"}], "sandbox": {"url": sandbox.origin}}
            return player.play(spec, expect={"state": wanted}, **case)

    return play


@pytest.mark.parametrize(
    ("state", "wanted", "status"),
    [
        ({"refunds": {"17": 40}}, {"refunds": {}}, "failed"),
        ({"refunds": {}, "orders": 2}, {"refunds": {}}, "passed"),
        ({"all": [{"cart": {"a": 1}}]}, {"all": {"$any_order": [{"cart": {}}]}}, "failed"),
        ({"refunds": [{"amount": 40}]}, {"refunds": [{}]}, "passed"),
    ],
)
def test_an_empty_object_under_a_key_means_that_it_is_empty(play, state, wanted, status):
    assert play(state, wanted)["status"] == status


def test_a_pass_warns_of_a_write_that_a_stub_kept_from_the_sandbox(play):
    state = {"refunds": []}

    assert not play(state, state)["evaluations"][0]["warning"]
    stubbed = play(state, state, stubs={"refund": "ok"})
    assert "A stub answered refund" in stubbed["evaluations"][0]["warning"]
