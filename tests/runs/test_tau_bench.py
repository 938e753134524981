import pytest

from bench import tau_bench

pytestmark = [
    pytest.mark.standalone,
    pytest.mark.skipif(not tau_bench.DATA.is_dir(), reason="the tau-bench data is not present"),
]


def test_the_recorded_conversations_are_logged_in_order_and_judged_like_the_benchmark(team, mock):
    outcome = tau_bench.replay(team, mock, tau_bench.DATA)

    assert (outcome.conversations, outcome.calls_logged, outcome.not_replayed) == (200, 1164, [])
    assert len(outcome.disagreements) <= 2, outcome.disagreements
