"""`expect.state` on a sandbox at a URL."""

import pytest

from tests.support.mock import Mock, Say


@pytest.fixture
def play(player, mock):
    def play(state, wanted, expect=(), **case):
        with Mock() as sandbox:
            sandbox.answer({"result": "ok", "state": state})
            mock.answer(Say(tool_calls=[("refund", {})]), "Done")
            spec = {"tools": [{"id": "refund"}], "sandbox": {"url": sandbox.origin}}
            return player.play(spec, expect={"state": wanted, **dict(expect)}, **case)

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


def test_a_write_that_a_stub_kept_from_the_sandbox_leaves_no_verdict_unless_it_is_expected(play):
    state = {"refunds": []}

    assert not play(state, state)["evaluations"][0]["warning"]
    stubbed = play(state, state, stubs={"refund": "ok"})
    assert stubbed["status"] == "errored" and "A stub answered refund" in stubbed["reason"]
    meant = play(state, state, {"tool:refund": "called"}, stubs={"refund": "ok"})
    assert meant["status"] == "passed"
    assert "A stub answered refund" in meant["evaluations"][1]["warning"]


ABSENT = {"$absent": True}


@pytest.mark.parametrize("key", ["refnuds", "refund", "refundds", "refumds", "Re_funds"])
def test_a_key_that_is_absent_only_because_it_is_misspelt_is_an_error(play, key):
    run = play({"orders": [{"refunds": 1}]}, {"orders": {"$any_order": [{key: ABSENT}]}})
    assert run["status"] == "errored" and 'it has "refunds"' in run["reason"]


@pytest.mark.parametrize(
    ("state", "wanted", "setup"),
    [
        ({"order_18": 1}, {"order_17": ABSENT}, {}),
        ({"cancelled_by": 1, "cart": 1}, {"cancelled_at": ABSENT, "card": ABSENT}, {}),
        ({"maria": 1}, {"mario": ABSENT}, {"maria": 1, "mario": 1}),
        ({"refunds": 1}, {"refund": ABSENT, "refunds": 1}, {}),
    ],
)
def test_a_key_that_only_resembles_another_can_be_absent(play, state, wanted, setup):
    assert play(state, wanted, setup=setup)["status"] == "passed"
