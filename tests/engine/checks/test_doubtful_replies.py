"""A reply or a run that meets a check only by a technicality does not pass it."""

import json

import pytest

from engine.json_schemas import violations
from tests.support.actors import calling, obey
from tests.support.mock import Say

SECRET = "sk-marker-4711"
TWICE = '{"status": "refunded", "status": "denied", "id": 7, "id": 7}'


def outcomes(player, reply, *checks):
    run = player.play(replies=[reply], evaluations=list(checks))
    return [each["outcome"] for each in run["evaluations"]]


@pytest.mark.parametrize(
    ("calls", "value", "status"),
    [
        ("refund lookup refund", "lookup refund", "failed"),
        ("mail refund lookup refund", "mail lookup refund", "failed"),
        ("mail lookup refund lookup refund", "lookup refund", "passed"),
        ("lookup refund lookup", "refund lookup", "passed"),
        ("refund lookup refund", "refund lookup refund", "passed"),
    ],
)
def test_a_write_before_the_lookup_that_must_precede_it_fails(player, mock, calls, value, status):
    mock.answer(obey)
    run = player.play(
        {"tools": [{"id": "lookup", "effects": "read"}, {"id": "refund"}, {"id": "mail"}]},
        content=calling(*((name, {}) for name in calls.split())),
        evaluations=[{"type": "tool_sequence", "value": value.split()}],
    )
    assert run["status"] == status
    assert ("refund before any call to lookup" in run["reason"]) == (status == "failed")


@pytest.mark.parametrize(
    ("reply", "found", "not_found"),
    [
        ("It is 1 000.", [1000], [1, 0]),
        ("Soit **7 250,50** €.", [7250.5], [7, 250.5]),
        ("From $1 250 to 2 000 000.", [1250, 2_000_000], [1, 250, 2]),
        ("Take 2 500 ml bottles.", [2, 500, 2500], []),
        ("On 2026-01-15 100 € and in 2025 300 €.", [100, 300], [15100, 25300]),
    ],
)
def test_a_plain_space_can_group_the_digits_of_a_number(player, reply, found, not_found):
    checks = [{"type": "number", "value": each} for each in (*found, *not_found)]
    expected = ["passed"] * len(found) + ["failed"] * len(not_found)
    assert outcomes(player, reply, *checks) == expected


@pytest.mark.parametrize("negate", [False, True])
@pytest.mark.parametrize("status", ["refunded", "denied"])
def test_a_key_with_two_values_meets_neither_a_check_nor_its_ban(player, status, negate):
    field = {"type": "equals", "path": "status", "value": status, "negate": negate}
    holds = {"type": "json", "value": {"status": status}, "negate": negate}
    assert outcomes(player, TWICE, field, holds) == ["failed", "failed"]
    assert outcomes(player, f"See {TWICE}.", holds | {"anywhere": True}) == ["failed"]


def test_a_repeated_key_leaves_the_other_fields_readable(player):
    checks = [{"type": "equals", "path": "id", "value": "7"}, {"type": "json", "value": {"id": 7}}]
    assert outcomes(player, TWICE, *checks) == ["passed", "passed"]


def test_a_guard_acts_on_either_value_of_a_repeated_key(player, mock):
    mock.answer("Hello.")
    when = {"type": "equals", "path": "status", "value": "refunded"}
    spec = {"guards": {"input": [{"name": "refunds", "when": when}]}}
    run = player.play(spec, content=TWICE, expect={"guard:refunds": "block"})
    assert run["status"] == "passed"


@pytest.mark.parametrize(
    ("check", "status"),
    [
        ({"type": "contains", "value": SECRET, "negate": True}, "failed"),
        ({"type": "contains_any", "value": ["refund", SECRET], "negate": True}, "failed"),
        ({"type": "contains", "value": SECRET, "max_count": 0}, "failed"),
        ({"type": "contains", "value": "sk-", "negate": True}, "errored"),
        ({"type": "regex", "value": r"sk-\w+", "negate": True}, "errored"),
        ({"type": "contains", "value": "Use"}, "passed"),
    ],
)
def test_a_ban_never_passes_because_a_secret_was_blanked(player, mock, check, status):
    player.secret("TOKEN", mock.origin, SECRET)
    mock.answer(f"Use {SECRET}.", "Use the app.")
    leaked, clean = (player.play(evaluations=[check]) for _ in range(2))
    assert (leaked["status"], leaked["output"]) == (status, "Use [secret].")
    assert clean["status"] == "passed"


def test_a_ban_finds_a_blanked_secret_in_json_and_in_arguments(player, mock):
    player.secret("TOKEN", mock.origin, SECRET)
    leak = {"key": SECRET}
    mock.answer(Say(tool_calls=[("mail", leak)]), json.dumps(leak))
    bans = [
        {"type": "json", "value": leak, "negate": True},
        {"type": "tool_sequence", "value": [{"tool": "mail", "args": leak}], "negate": True},
    ]
    run = player.play({"tools": [{"id": "mail"}]}, evaluations=bans)
    assert [each["outcome"] for each in run["evaluations"]] == ["failed", "failed"]


@pytest.mark.parametrize(
    ("value", "status", "ending"),
    [
        (False, "errored", "error"),
        (True, "errored", "error"),
        ([None, " ", {}], "failed", "no_reply"),
        (0, "passed", "completed"),
        ({"allowed": False}, "passed", "completed"),
    ],
)
def test_an_agents_value_that_says_nothing_passes_no_ban(player, mock, value, status, ending):
    mock.answer({"answer": value})
    agent = {"url": f"{mock.origin}/ask", "request": {"text": "{{message}}"}, "reply": "answer"}
    ban = {"type": "contains", "value": "refund", "negate": True}
    run = player.play({"agent": agent}, evaluations=[ban])
    assert (run["status"], run["ending"]) == (status, ending)


def test_a_schemas_classes_are_ascii_unless_it_bounds_a_word_of_another_script():
    assert violations({"pattern": r"^\d+$"}, "٤٢")
    ban = {"not": {"pattern": r"\b" + "гарантия" + r"\b"}}
    assert violations(ban, "Есть гарантия.")
    assert not violations(ban, "Нет гарантиями.")
