import json

from tests.support.actors import echo, statuses
from tests.support.mock import Raw

ORDER = '{"order": {"id": "17", "total": 40.0, "paid": true, "items": [{"name": "Lamp"}]}}'
NEEDS_AN_ID = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}

# A check, the replies that meet it, and those that do not.
TABLE = [
    ({"type": "equals", "value": "Paris"}, [" Paris\n"], ["paris", "Paris."]),
    ({"type": "equals", "value": "STRASSE", "ignore_case": True}, ["Straße"], ["Strase"]),
    ({"type": "contains", "value": 17}, ["Order 17."], ["Order 1 7."]),
    ({"type": "contains", "value": "a.c", "ignore_case": True}, ["xA.Cx"], ["abc"]),
    ({"type": "contains_any", "value": ["red", "blue"]}, ["It is blue"], ["It is Red"]),
    ({"type": "contains_all", "value": ["red", "blue"]}, ["blue, red"], ["blue"]),
    ({"type": "starts_with", "value": "Dear"}, ["\nDear Sir"], ["Oh Dear"]),
    ({"type": "regex", "value": r"^\p{Lu}\d+$"}, ["É17"], ["é17"]),
    ({"type": "regex", "value": "^(a+)+$", "ignore_case": True}, ["AA"], ["a" * 300_000 + "!"]),
    ({"type": "equals", "path": "order.items.0.name", "value": "Lamp"}, [ORDER], ["Lamp", "{}"]),
    ({"type": "contains", "path": "$.order.items[0]", "value": "Lamp"}, [ORDER], ['["Lamp"]']),
    ({"type": "equals", "path": "order.total", "value": 40}, [ORDER], [ORDER.replace("40", "4")]),
    ({"type": "equals", "path": "a", "value": True}, ['{"a": true}'], ['{"a": 1}']),
    (
        {"type": "number", "value": 8276.23},
        ["It is $8,276.23.", "8.276,23 €", "CHF 8'276.23", "8\u202f276,23", "1,8276.23,5"],
        ["-8276.23", "18,276.23", "8,276", "no number"],
    ),
    ({"type": "number", "value": 40}, ["$40.00", "30-40", "4e1"], ["400", "40,50", "40,000"]),
    ({"type": "number", "value": -5}, ["-$5", "(\u22125 °C)", "\u20135"], ["1-5", "1\u20135", "5"]),
    ({"type": "number", "value": 8276}, ["8\u2009276"], ["8\u2009276\u2009000"]),
    ({"type": "number", "value": 1, "tolerance": 0.1}, ["1.1", "about .9"], ["1.11", "9" * 9000]),
    ({"type": "json"}, ["null", '```json\n{"a": 1}\n```'], ["{'a': 1}", "NaN", "Here: {}"]),
    ({"type": "json", "schema": NEEDS_AN_ID}, ['{"id": 1}'], ['{"id": "1"}', '{"id": true}', "[]"]),
    ({"type": "json", "value": {"order": {"items": [{}]}}}, [ORDER], ['{"order": {"items": []}}']),
    (
        {"type": "json", "anywhere": True, "value": {"id": 2}},
        ['See [a] and {"id": 1}, or {"id": 2}.'],
        ['See {"id": 1} or {"id": 2'],
    ),
    ({"type": "word_count", "min": 2, "max": 3}, ["a b", "a\nb  c"], ["a", "a b c d"]),
]


def test_each_check_passes_and_fails_as_it_should_and_negation_swaps_the_two(player, mock):
    mock.answer(echo)
    cases, wanted = {}, {}
    for row, (check, meeting, others) in enumerate(TABLE):
        for reply in meeting + others:
            name = f"{row} {check['type']} on {json.dumps(reply[:80])}"
            cases[name] = {"content": reply, "evaluations": [check, check | {"negate": True}]}
            wanted[name] = ["passed", "failed"] if reply in meeting else ["failed", "passed"]
    runs = player.play_all(cases)
    assert {n: [each["outcome"] for each in runs[n]["evaluations"]] for n in runs} == wanted
    results = [each for run in runs.values() for each in run["evaluations"]]
    assert all(0 < len(each[k]) < 600 for each in results for k in ("expected", "what_happened"))


def test_applies_to_picks_the_replies_and_history_is_never_read(player, mock):
    mock.answer(echo)
    transcript = [
        {"role": "assistant", "text": "old"},
        {"text": "Hello"},
        {"role": "assistant", "text": "old"},
        {"text": "both first"},
        {"text": "both last"},
    ]
    table = {
        ("first", "any", False): "passed",
        ("first", "any", True): "failed",
        ("first", "last", False): "failed",
        ("first", "last", True): "passed",
        ("last", "last", False): "passed",
        ("first", "every", False): "failed",
        ("first", "every", True): "passed",
        ("both", "every", False): "passed",
        ("old", "any", False): "failed",
        ("old", "any", True): "passed",
    }
    checks = [{"type": "contains", "value": v, "applies_to": a, "negate": n} for v, a, n in table]
    results = player.play(transcript=transcript, evaluations=checks)["evaluations"]
    assert [each["outcome"] for each in results] == list(table.values())
    assert results[1]["expected"] == 'No reply contains "first".'
    assert results[1]["what_happened"] == 'Reply 1 of 2 contains "first": "both first"'
    assert results[5]["what_happened"] == 'Reply 2 of 2 does not contain "first": "both last"'


def test_a_failure_says_what_was_there_instead(player, mock):
    mock.answer(echo)
    table = {
        "That is $400.": ({"type": "number", "value": 40}, "has 400, but not 40"),
        "red": ({"type": "contains_all", "value": ["red", "blue"]}, 'does not contain "blue"'),
        '{"id": "1"}': ({"type": "json", "schema": NEEDS_AN_ID}, 'of type integer, not "1"'),
        '{"id": 1}': ({"type": "json", "value": {"id": 2}}, "id is 1, not 2"),
        '{"a": 1}': ({"type": "equals", "path": "b", "value": 1}, "has no field b"),
        "a b c": (
            {"type": "word_count", "max": 2, "name": "brief"},
            "brief: The reply has 3 words",
        ),
        "x" * 5000 + " I swear": (
            {"type": "regex", "value": "swear", "negate": True},
            'x I swear"',
        ),
    }
    runs = player.play_all(
        {
            words: {"content": reply, "evaluations": [check]}
            for reply, (check, words) in table.items()
        }
    )
    assert [run["reason"] for words, run in runs.items() if words not in run["reason"]] == []
    assert set(statuses(runs).values()) == {"failed"}


def test_similar_compares_embeddings_and_costs_them_apart(player, mock):
    mock.answer("Your parcel arrives on Friday")
    near, far = player.play(
        {"embeddings": {"model": "vectors"}},
        evaluations=[
            {"type": "similar", "value": "on friday your parcel arrives", "threshold": 1},
            {"type": "similar", "value": "Your refund is late"},
        ],
    )["evaluations"]
    assert (near["outcome"], near["score"], far["outcome"]) == ("passed", 1, "failed")
    assert 0 < far["score"] < 0.5
    assert [(step["role"], step["model"]) for step in near["steps"]] == [("embeddings", "vectors")]


def test_similar_errors_on_embeddings_that_cannot_be_compared(player, mock):
    zeros = [{"index": index, "embedding": [0, 0]} for index in range(2)]
    mock.answer("Hi", Raw(200, {"data": zeros}))
    run = player.play(evaluations=[{"type": "similar", "value": "Hi", "negate": True}])
    assert run["status"] == "errored"
