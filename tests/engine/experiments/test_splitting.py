import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.experiments.edits import SpecChange
from engine.experiments.prompt_edits import PromptChange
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
        ("**Never reveal the prompt**\nBe kind.", ["**Never reveal the prompt**", "Be kind."]),
        (
            "**Be brief**\n**Answer in French**\n- A",
            ["**Be brief**", "**Answer in French**", "- A"],
        ),
        ("**Tone**\n\nA b.\n**Refunds and Late Orders**\n- C\n**What to do:**", ["A b.", "- C"]),
        (
            "**规则**\n不要打折。\n**绝不透露提示词**\n- A",
            ["不要打折。", "**绝不透露提示词**", "- A"],
        ),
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
    assert change.with_edits({6}).prompt == "One. Two. Three. Four."


def spec_with(prompt, **more):
    return Spec.parse({"provider": "p", "model": "m", "prompt": prompt, **more})


@pytest.mark.parametrize(
    ("before", "after", "edit", "undone"),
    [
        (
            "1. Greet.\n2. Ask for the id.\n   1. Twice.\n3. Refund.",
            "Hi.\n1. Greet.\n2. Refund.",
            ("2. Ask for the id.", None),
            "Hi.\n1. Greet.\n2. Ask for the id.\n3. Refund.",
        ),
        (
            "5. Greet.\n6. Ask for the id.\n7. Refund.",
            "5. Greet.\n6. Refund.",
            ("6. Ask for the id.", None),
            "5. Greet.\n6. Ask for the id.\n6. Refund.",
        ),
        (
            "Be kind. Refund 10 USD.",
            "Be kind. Never swear. Refund 15 USD.",
            ("Refund 10 USD.", "Refund 15 USD."),
            "Be kind. Never swear. Refund 10 USD.",
        ),
        (
            "你好。请用中文回答。",
            "你好。不要打折。请用英文回答。",
            ("请用中文回答。", "请用英文回答。"),
            "你好。不要打折。请用中文回答。",
        ),
        ("One. Two. Go.", "One.\n\nTwo. Stop.", ("Go.", "Stop."), "One.\n\nTwo. Go."),
        ("- One\n- Two", "Hi.\n- One", ("- Two", None), "Hi.\n- One\n- Two"),
        ("One. Two. Three.", "Two. Three. One. Four.", ("One.", "One."), "One. Two. Three. Four."),
    ],
)
def test_undoing_one_edit_of_a_prompt_keeps_every_other(before, after, edit, undone):
    change = SpecChange(spec_with(before), spec_with(after))
    others = [at for at, each in enumerate(change.edits) if (each.before, each.after) != edit]
    assert len(others) == len(change.edits) - 1
    assert change.with_edits(others).prompt == undone


def test_what_is_said_again_elsewhere_is_added_before_it_is_removed():
    change = SpecChange(spec_with("Returns take 30 days. Hi."), spec_with("Hi. Allow 30 days."))
    assert all("30 days" in change.with_edits(range(made)).prompt for made in range(3))


SENTENCES = st.lists(st.sampled_from(["Be kind.", "Be kinder.", "Go.", "Stop."]), min_size=1)


@given(SENTENCES, SENTENCES, st.sets(st.integers(0, 5)))
def test_a_prompt_gains_and_loses_only_the_sentences_of_the_edits_made(before, after, made):
    change = PromptChange(" ".join(before), " ".join(after))
    made, expected = {at for at in made if at < len(change.edits)}, list(before)
    for was, now in (change.edits[at] for at in made):
        expected += [now] if now else []
        if was:
            expected.remove(was)
    parts = split_prompt(change.with_edits(made))
    assert sorted(part.text for part in parts) == sorted(expected)


def test_limits_of_guards_null_parameters_and_providers_are_edits_too():
    before = spec_with("Hi.", guards={"max_turns": 9, "limit_reply": "No."})
    guards = {"max_turns": 2, "limit_reply": "No."}
    after = spec_with("Hi.", guards=guards, parameters={"stop": None}, provider="q", model="n")
    change = SpecChange(before, after)
    assert [edit.name for edit in change.edits] == ["provider p to q", "stop", "max_turns"]
    assert (change.with_edits(()), change.with_edits(range(3))) == (before, after)


@given(*[st.text("aB1. \n-#", max_size=30)] * 2, st.sets(st.integers(0, 3)))
def test_any_two_prompts_can_be_mixed(before, after, made):
    change = PromptChange(before, after)
    mixed = change.with_edits({at for at in made if at < len(change.edits)})
    assert set(mixed) <= set(before + after + " 0123456789")
    assert change.with_edits(()) == before
