import pytest

from tests.dashboard.test_case_form import form_of, stored

pytestmark = pytest.mark.standalone

TYPED = {"items": {"type": "array", "items": {"type": "string"}}, "order": {"type": "string"}}
SHOP = {
    "tools": [{"id": "refund", "parameters": {"type": "object", "properties": TYPED}}],
    "collections": {"leads": {"fields": {"age": {"type": "integer"}}}},
    "sandbox": {"attached": True},
}
ARGUMENTS = {
    "items": {"$any_order": ["17", "18"]},
    "order": {"$one_of": ["1", "A"]},
    "amount": {"$min": 10, "$max": 40.5},
    "reason": {"$regex": "^late"},
    "coupon": {"$absent": True},
}
EXPECT = {
    "tool:refund": ARGUMENTS,
    "leads.age": {"$min": 18},
    "state": {"orders": {"17": {"$one_of": ["cancelled", "refunded"]}}},
}
CHECKS = [{"type": "ends_with", "value": "Bye"}, {"type": "contains", "value": "a", "max_count": 2}]


def type_rows(form, name, *rows):
    """Fills a list that lies inside a new row, and is therefore not yet on the page."""
    form.values[name] = [f"new{place}" for place in range(len(rows))]
    for key, row in zip(form.values[name], rows, strict=True):
        form.values |= {f"{name}.{key}.{control}": [text] for control, text in row.items()}


def test_every_matcher_can_be_typed_without_json_and_is_shown_as_it_was_typed(team, visit):
    team.assistant(**SHOP)
    owner, case = visit(team), team.case()
    form = form_of(owner, case)
    call = form.add_row("expect", kind="called", tool="refund")
    rows = (
        {"_name": "items", "comparison": "any_order", "any_order": "17\r\n18"},
        {"_name": "order", "comparison": "one_of", "one_of": "1\r\nA"},
        {"_name": "amount", "comparison": "range", "min": "10", "max": "40.5"},
        {"_name": "reason", "comparison": "regex", "regex": "^late"},
        {"_name": "coupon", "comparison": "absent"},
    )
    type_rows(form, f"{call}.args", *rows)
    age = {"matcher.comparison": "range", "matcher.min": "18"}
    form.add_row("expect", kind="matcher", field="leads.age", **age)
    state = form.add_row("expect", kind="state")
    choices = {"comparison": "one_of", "one_of": "cancelled\r\nrefunded"}
    type_rows(form, f"{state}.state.fields", {"_name": "orders.17", **choices})
    form.add_row("evaluations", type="ends_with", value="Bye")
    form.add_row("evaluations", type="contains", value="a", max_count="2")
    form.saved()
    assert (stored(team)["expect"], stored(team)["evaluations"]) == (EXPECT, CHECKS)

    form = form_of(owner, case)
    assert (form["expect.0.args.2.min"], form["expect.1.matcher.min"]) == ("10", "18")
    assert form["expect.2.state.fields.0._name"] == "orders.17"
    form.saved({"expect.0.args.2.max": ""})
    changed = EXPECT | {"tool:refund": ARGUMENTS | {"amount": {"$min": 10}}}
    assert stored(team)["expect"] == changed
