import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from engine.errors import Invalid, RunError
from engine.grading.checks.json_reply import IsJson
from engine.json_schemas import violations

pytestmark = pytest.mark.standalone

BACKTRACKS, ALMOST = "^(a+)+$", "a" * 100 + "!"
DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def test_each_fault_is_a_sentence_that_names_its_place():
    schema = {
        "properties": {"items": {"items": {"maximum": 3}}},
        "required": ["id", "items"],
        "additionalProperties": False,
    }
    assert violations(schema, {"items": [1, 4], "note": ""}) == [
        "items.1 must be at most 3, not 4.",
        'The value lacks the required "id".',
        "note is not an allowed field.",
    ]


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": BACKTRACKS}, ALMOST),
        ({"items": {"$schema": DRAFT_7, "pattern": BACKTRACKS}}, [ALMOST]),
        ({"$schema": DRAFT_7, "pattern": BACKTRACKS, "items": {"$ref": "#"}}, [ALMOST]),
        ({"patternProperties": {BACKTRACKS: {}}, "additionalProperties": False}, {ALMOST: 1}),
        ({"uniqueItems": True}, [{"n": n % 20_000} for n in range(20_001)]),
    ],
)
def test_a_schema_that_would_hang_the_library_gets_its_answer(schema, value):
    assert len(violations(schema, value)) == 1


def test_a_schema_whose_own_lists_would_hang_the_library_is_checked():
    members = [{"": n} for n in range(15_000)]
    IsJson.parse({"type": "json", "schema": {"$schema": DRAFT_4, "enum": members}})
    with pytest.raises(Invalid, match="required"):
        IsJson.parse({"type": "json", "schema": {"items": {"required": members}}})


def test_a_multiple_is_decided_on_the_number_as_it_is_written():
    cents = {"multipleOf": 0.01}
    assert [each for each in (19.99, 0.07, -3, 1e308, "a", True) if violations(cents, each)] == []
    assert violations(cents, 19.995) == ["The value must be a multiple of 0.01, not 19.995."]


def test_references_that_never_end_are_an_error_and_not_a_verdict():
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(50)}
    with pytest.raises(RunError, match="too much work"):
        violations({"$ref": "#/$defs/d0", "$defs": doubling | {"d50": {}}}, 1)
    with pytest.raises(RunError, match="circle"):
        violations({"$ref": "#"}, 1)


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"items": {"$ref": "#/$defs/gone"}}, "points at no part"),
        ({"patternProperties": {r"(a)\1": {}}}, "back-references"),
        ({"patternProperties": {"a": {}}, "unevaluatedProperties": False}, "cannot be used"),
        ({"$schema": 7}, "Must be text"),
        ({"required": "id"}, "schema.required"),
        ({"description": "x" * 200_000}, "at most 200,000 bytes"),
    ],
)
def test_a_schema_that_cannot_be_applied_safely_is_refused(schema, words):
    with pytest.raises(Invalid, match=words):
        IsJson.parse({"type": "json", "schema": schema})


KEYS = st.sampled_from("ab")
ATOMS = st.sampled_from([None, True, 0, 1, 1.0, 1.5, "a", "b"])
VALUES = st.recursive(ATOMS, lambda v: st.lists(v, max_size=3) | st.dictionaries(KEYS, v))
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "array", "object", "null"])


def schemas(inner):
    keywords = {
        "type": TYPES,
        "properties": st.dictionaries(KEYS, inner),
        "required": st.lists(KEYS, unique=True),
        "additionalProperties": inner,
        "items": inner,
        "enum": st.lists(ATOMS, min_size=1, max_size=3),
    }
    rules = [rule.map(lambda value, key=key: (key, value)) for key, rule in keywords.items()]
    return st.lists(st.one_of(rules), max_size=3).map(dict)


@given(schemas(st.recursive(st.booleans(), schemas, max_leaves=3)), VALUES)
@settings(max_examples=200)
def test_the_quick_path_and_our_keywords_agree_with_the_library(schema, value):
    assert (violations(schema, value) == []) == Draft202012Validator(schema).is_valid(value)
