"""`greenroom test`."""

import pytest

pytestmark = pytest.mark.standalone

SAYS_OK = {"evaluations": [{"type": "contains", "value": "OK"}]}
SAYS_NO = {"evaluations": [{"type": "contains", "value": "No"}]}


def test_failures_come_first_with_what_happened_and_a_link(cli, team):
    cli.suite({"name": "fine", **SAYS_OK}, {"name": "wrong", **SAYS_NO})
    out = cli("test", code=1).out
    [run] = team.all("runs", status="failed")
    assert out.startswith("FAILED wrong\n")
    assert out.index(run["reason"]) < out.index(run["url"]) < out.index("PASSED fine")
    assert "Failed: 1 passed, 1 failed, of 2 cases." in out
    assert "20 tokens in, 10 out, cost unknown." in out
