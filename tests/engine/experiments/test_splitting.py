import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.experiments.edits import SpecChange
from engine.experiments.prompt_parts import split_prompt, without_rules
from engine.schema.spec import Spec

CODE = '```json\n{\n\n"a": 1. B\n}\n```'
EXAMPLE = "Example:\nUser: Hi. Bye.\nAssistant: Hello. Go."


@pytest.mark.parametrize(
    ("prompt", "rules"),
    [
        (
            "Be kind. It costs 4.50, e.g. Tea. Done!",
            ["Be kind.", "It costs 4.50, e.g. Tea.", "Done!"],
        ),
        ('Say "Hi. Bye." Then stop.', ['Say "Hi. Bye."', "Then stop."]),
        ("# Rules\nAlways:\n- One. Two.\n  More.\n2) Three", ["- One. Two.\n  More.", "2) Three"]),
        ("Be brief\nNever swear\nor shout.", ["Be brief", "Never swear\nor shout."]),
        ("请用中文回答。不要打折。", ["请用中文回答。", "不要打折。"]),
        ("Отвечай кратко. Не груби.", ["Отвечай кратко.", "Не груби."]),  # noqa: RUF001
        (f"Answer so.\n{CODE}\n{EXAMPLE}\n\nEnd.", ["Answer so.", CODE, EXAMPLE, "End."]),
        (
            "<rules>\nA b.\n</rules>\n<example>\nC. D.\n</example>",
            ["A b.", "<example>\nC. D.\n</example>"],
        ),
    ],
)
def test_a_prompt_splits_into_sentences_items_examples_and_code(prompt, rules):
    assert [part.text for part in split_prompt(prompt) if part.is_rule] == rules


@given(st.text('aB .。!\n-`#:>"', max_size=60))
def test_the_parts_add_up_to_the_prompt(prompt):
    assert without_rules(split_prompt(prompt), ()) == prompt


def test_removing_a_rule_keeps_its_neighbours_apart():
    assert without_rules(split_prompt("One. Two.\n- Three\n- Four"), {1, 2}) == "One.\n- Four"


def test_a_change_splits_into_edits_that_build_either_side():
    def spec(prompt, model, tools, **more):
        listed = [{"id": name, "description": text} for name, text in tools.items()]
        return Spec.parse(
            {"provider": "p", "model": model, "prompt": prompt, "tools": listed, **more}
        )

    guard = {"name": "g", "action": "block", "when": {"type": "contains", "value": "x"}}
    before = spec("One. Two. Three.", "a", {"x": "X", "y": "Y"}, parameters={"seed": 1})
    after = spec("One. Second. Three. Four.", "b", {"y": "Z", "z": "Z"}, guards={"input": [guard]})
    change = SpecChange(before, after)
    assert [(edit.part, edit.name) for edit in change.edits] == [
        *[("model", None), ("tools", "x"), ("tools", "y"), ("tools", "z"), ("guards", "g")],
        *[("parameters", "seed"), ("prompt", None), ("prompt", None)],
    ]
    assert change.with_edits(range(8)).hash == after.hash
    assert change.with_edits(()).hash == before.hash
    assert change.with_edits({7}).prompt == "One. Two. Three. Four."
