import json
import random
from itertools import permutations

import pytest

from engine.comparison.matchers import escaped
from engine.comparison.matching import is_equal, is_subset
from engine.errors import Invalid
from engine.linting.problems import case_problems
from engine.schema.case import Case
from engine.schema.spec import Spec
from engine.wording import mismatch
from greenroom.agents import matching as client
from tests.support.actors import calling, echo, obey
from tests.support.team import SPEC, filled

TYPED = {
    "amount": {"type": "number", "maximum": 100},
    "items": {"type": "array", "items": {"type": "string"}},
    "$filter": {"type": "string"},
}
SHOP = {
    "tools": [{"id": "refund", "parameters": {"type": "object", "properties": TYPED}}],
    "collections": {"leads": {"fields": {"age": {"type": "integer"}, "note": {}}}},
}
ROWS = [
    ({"$any_order": ["A", "B"]}, ["B", "A"], ""),
    ({"$any_order": [{"$one_of": [1, 2]}, 1]}, [1, 2], ""),
    ({"$any_order": ["A", "A"]}, ["A", "B"], 'which lacks "A" and should not have "B"'),
    ({"$any_order": ["A"]}, ["A", "A"], 'which should not have "A"'),
    ({"$any_order": ["A"]}, ["A"] * 99, "which has 99 items, not 1"),
    ({"$any_order": ["A"]}, "A", 'v is "A", not ["A"] in any order'),
    ({"$any_order": [{"n": 1}, {"n": 2}]}, [{"n": 3}, {"n": 1}], "v.0.n is 3, not 2"),
    ({"$min": 10, "$max": 40}, 40.0, ""),
    ({"$min": 10, "$max": 40}, 400, "v is 400, not a number from 10 to 40"),
    ({"$min": 0}, True, "not a number of at least 0"),
    ({"$max": 40}, "20", 'v is "20", not a number of at most 40'),
    ({"$one_of": ["a", {"$min": 3}]}, 2, 'v is 2, not "a" or a number of at least 3'),
    ({"$regex": r"^\pL+$"}, "Zoe\u0308", ""),
    ({"$regex": "^W[0-9]+$"}, "W1\n", "not text that matches"),
    ({"$regex": "1"}, 1, "not text that matches"),
    ({"k": {"$absent": True}}, {}, ""),
    ({"k": {"$absent": True}}, {"k": None}, "v.k is null, not absent"),
    ({"k": {"$absent": False}}, {}, "v.k is missing, not present"),
    ({"k": {"$one_of": [None, {"$absent": True}]}}, {}, ""),
    ({"$$min": 1}, {"$min": 1}, ""),
    ({"$$min": 1}, 5, "v is 5"),
]


@pytest.mark.parametrize(("wanted", "actual", "difference"), ROWS)
def test_the_server_and_the_client_match_alike_and_a_failure_shows_why(wanted, actual, difference):
    wanted, actual = {"v": wanted}, {"v": actual}
    assert is_subset(wanted, actual) == client.is_subset(wanted, actual) == (not difference)
    assert difference in mismatch(wanted, actual)


def test_any_order_matches_exactly_when_some_order_does():
    rng, outcomes = random.Random(7), set()
    for _ in range(300):
        wanted = [{"$one_of": rng.sample(range(4), rng.randint(1, 3))} for _ in range(4)]
        actual = rng.choices(range(4), k=4)
        fits = any(is_subset(wanted, list(order)) for order in permutations(actual))
        matcher = {"$any_order": wanted}
        assert is_subset(matcher, actual) == client.is_subset(matcher, actual) == fits
        outcomes.add(fits)
    assert outcomes == {True, False}


def test_recorded_data_is_never_read_as_a_matcher():
    data = {"filter": {"$regex": "a", "$$b": [{"$min": 1}], "$5": 1}}
    assert is_subset(escaped(data), data) and client.is_subset(escaped(data), data)
    assert is_equal(data, data) and not is_equal({"$min": 1}, 5)


def problems(**case):
    return " ".join(map(str, case_problems(Spec.parse(SPEC | SHOP), Case.parse(filled(case)))))


@pytest.mark.parametrize(
    ("wanted", "said"),
    [
        ({"$anyorder": [1]}, 'Did you mean "$any_order"?'),
        ({"$gt": 1}, 'write "$$gt"'),
        ({"$min": 1, "unit": "kg"}, "only key"),
        ({"$min": "ten"}, "takes a number"),
        ({"$min": 2, "$max": 1}, "nothing matches"),
        ({"$one_of": []}, "nothing matches"),
        ({"$one_of": [{"$absent": True}, {"$absent": False}]}, "cannot fail"),
        ({"$regex": "a*"}, "matches every text"),
        ({"$regex": "(?=a)"}, "Not a valid regular expression"),
        ([{"$absent": True}], "must be the value of a key"),
        ({"$any_order": [1] * 201}, "at most 200"),
        ({"$any_order": [{"$any_order": [1] * 30}] * 30}, "comparisons"),
    ],
)
def test_a_mistaken_matcher_opens_and_is_reported_wherever_it_stands(wanted, said):
    value = {"v": wanted}
    for case in (
        {"expect": {"tool:refund": value}},
        {"expect": {"leads.note": {"equals": wanted}}},
        {"stub_rules": {"refund": [{"when": value}]}},
        {"evaluations": [{"type": "json", "value": value, "negate": True}]},
        {"evaluations": [{"type": "tool_sequence", "value": [{"tool": "refund", "args": value}]}]},
    ):
        assert said in problems(**case), case
    assert said in problems(expect={"state": value})


def test_a_matcher_is_held_against_the_schema():
    def of(**arguments):
        return problems(expect={"tool:refund": arguments})

    assert "takes a number as amount" in of(amount={"$regex": "4"})
    assert "takes no such number" in of(amount={"$min": 101})
    assert "takes text as items.1" in of(items={"$any_order": ["A", 2]})
    assert 'Did you mean "amount"' in of(amout={"$absent": True})
    assert "takes a whole number as age" in problems(expect={"leads.age": {"$regex": "4"}})
    assert of(amount={"$one_of": [1, {"$absent": True}]}, **{"$filter": "a", "$ref": "b"}) == ""


@pytest.mark.parametrize(("amount", "status"), [(40, "passed"), (41, "failed")])
def test_matchers_decide_a_run_and_take_variables(player, mock, amount, status):
    mock.answer(obey)
    wanted = {
        "amount": {"$max": "{{most}}"},
        "items": {"$any_order": [{"$regex": "^{{id}}$"}, "B"]},
    }
    calls = ("refund", {"amount": amount, "items": ["B", "A(1"]}), ("save_leads", {"age": amount})
    run = player.play(
        SHOP,
        content=calling(*calls),
        variables={"most": "40", "id": "A(1"},
        stub_rules={"refund": [{"when": {"amount": {"$min": 41}}, "result": "high"}]},
        expect={"tool:refund": wanted, "leads.age": {"$max": 40}},
        evaluations=[{"type": "tool_sequence", "value": [{"tool": "refund", "args": wanted}]}],
    )
    assert [each["outcome"] for each in run["evaluations"]] == [status] * 3, run["reason"]
    assert ("high" in json.dumps(mock.requests[-1].body)) == (amount == 41)


def test_a_misspelt_matcher_errors_before_the_model_is_called(player, mock):
    run = player.play(SHOP, expect={"tool:refund": {"amount": {"$minn": 1}}})
    assert run["status"] == "errored" and "$min" in run["reason"] and mock.requests == []


@pytest.mark.parametrize(
    ("check", "reply", "failure"),
    [
        ({"type": "ends_with", "value": "I can't."}, "No, **I can\u2019t.**\n", ""),
        ({"type": "ends_with", "value": "Thanks."}, "Thanks. " + "x" * 300 + " Bye", ' Bye"'),
        ({"min_count": 2}, "sorry, *sorry*", ""),
        ({"min_count": 2}, "sorry", "1 time, not at least 2 times"),
        ({"min_count": 1, "max_count": 2}, "fine", "does not contain"),
        ({"max_count": 1}, "fine", ""),
        ({"max_count": 1, "ignore_case": True}, "Sorry, sor\u200bry", "2 times, not at most 1"),
        ({"type": "json", "value": {"$any_order": [1, 2]}}, "[2, 3]", "which lacks 1"),
    ],
)
def test_a_reply_is_checked_for_its_ending_its_counts_and_its_json(
    player, mock, check, reply, failure
):
    mock.answer(echo)
    run = player.play(content=reply, evaluations=[{"type": "contains", "value": "sorry"} | check])
    assert run["status"] == ("failed" if failure else "passed")
    assert failure in run["reason"]


@pytest.mark.parametrize(
    "check",
    [{"min_count": 0}, {"min_count": 2, "max_count": 1}, {"type": "ends_with", "value": " "}],
)
def test_a_count_or_an_ending_that_decides_nothing_is_refused(check):
    with pytest.raises(Invalid, match=r"evaluations\.0\.(min_count|max_count|value)"):
        Case.parse(filled({"evaluations": [{"type": "contains", "value": "a"} | check]}))


@pytest.mark.parametrize(
    ("pattern", "text", "matches"),
    [
        (r"^\w+$", "Zoë", True),
        (r"^\d+$", "٤٢", True),
        (r"\bcaf\b", "café", False),
        (r"\W", "Zoë", False),
    ],
)
def test_a_patterns_classes_cover_every_script(pattern, text, matches):
    assert is_subset({"$regex": pattern}, text) == matches


def test_an_attached_agents_stub_rule_may_not_use_a_class_that_the_client_reads_as_ascii():
    def of(spec, pattern):
        when = {"items": {"$any_order": [{"$regex": pattern}]}}
        case = Case.parse(filled({"stub_rules": {"refund": [{"when": when}]}}))
        return " ".join(map(str, case_problems(Spec.parse(spec), case)))

    attached = {"agent": {"attached": True}}
    for pattern in (r"^\w+$", r"a[\d-]", r"\bA", "[[:alpha:]]"):
        assert "only ASCII" in of(attached, pattern) and of(SPEC | SHOP, pattern) == ""
    assert of(attached, r"^\pL[0-9]\\d") == ""
