"""Sends spans to the server, and reads the runs and conversations that they become."""

from tests.support.traced import traced, turn


def test_a_trace_becomes_a_run(team):
    team.assistant()
    run = traced(team, turn("Where is my order?", "On its way."))
    assert (run["source"], run["output"]) == ("trace", "On its way.")
