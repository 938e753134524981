import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.errors import Invalid
from engine.formats.yaml_text import lines_of, read_yaml, write_yaml
from engine.schema.case import Case

pytestmark = pytest.mark.standalone


@pytest.mark.parametrize(
    "word",
    [
        "no",
        "Yes",
        "off",
        "2026-01-31",
        "007",
        "1:30",
        "+15550100",
        "0x1F",
        "1_000",
        ".inf",
        "1e999",
    ],
)
def test_text_that_other_readers_convert_stays_text(word):
    assert read_yaml(f"{word}: {word}") == {word: word}


def test_the_values_of_json_keep_their_types():
    data = read_yaml("[1, -2.5, 1e3, .5, true, False, null, ~, '1', \"true\", !!str 2, {1: }]")
    assert data == [1, -2.5, 1000.0, 0.5, True, False, None, None, "1", "true", "2", {"1": None}]


def test_a_number_keeps_its_spelling_where_text_belongs():
    case = Case.parse(
        read_yaml("""
            name: 1.10
            content: -0
            stubs: {price: 1.10}
            evaluations: [{type: contains, value: 12.50}, {type: number, value: 12.50}]
        """)
    )
    assert (case.name, case.content, case.stubs) == ("1.10", "-0", {"price": 1.1})
    assert [check["value"] for check in case.dump()["evaluations"]] == ["12.50", 12.5]
    assert len(case.hash) == 64


def test_anchors_and_merge_keys_work_and_share_nothing():
    data = read_yaml("""
        one: &one {a: 1, tags: [x]}
        two: &two {a: 2, b: 2}
        both: {b: 3, <<: [*one, *two]}
        again: *one
    """)
    assert data["both"] == {"a": 1, "b": 3, "tags": ["x"]}
    data["again"]["tags"].append("y")
    assert data["one"]["tags"] == data["both"]["tags"] == ["x"]


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n"])
def test_an_empty_file_is_null(text):
    assert read_yaml(text) is None


def test_a_byte_order_mark_windows_line_ends_and_a_last_separator_change_nothing():
    assert read_yaml("\ufeff---\r\na: |\r\n  x\r\n  y\r\n---\r\n") == {"a": "x\ny\n"}


MULTIPLYING = "a0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(20)
)
DEEP_BY_ALIAS = f"a: &a {'[' * 40}{']' * 40}\nb: {'[' * 40}*a{']' * 40}"
REFUSED = {
    "repeated key": ("a: 1\nb: 2\na: 3", 'Line 3: The key "a" is repeated'),
    "repeated merge": ("a: &a {}\nb:\n  <<: *a\n  <<: *a", 'Line 4: The key "<<" is repeated'),
    "open quote": ('a: 1\nb: "open\nc: 2\n', "quoted scalar from line 2"),
    "tab": ("a:\n\tb: 1", "Line 2: This is not valid YAML"),
    "control character": ("é: 1\nb: \x00", "Line 2: YAML allows no control characters"),
    "placeholder": ("a: 1\nprompt: {{NAME}}", "Line 2: A key must be text"),
    "emphasis": ("a: *bold", 'Line 1: No anchor "bold"'),
    "circle": ("a: &a [*a]", 'Line 1: No anchor "a"'),
    "tag": ("a: !!python/name:os.getcwd", "is not supported"),
    "merged text": ("a: {<<: x}", "merges a mapping"),
    "two documents": ("a: 1\n---\nb: 2", "Line 2: A second document"),
    "deep lists": ("[" * 200_000, "Line 1: .*[Nn]est"),
    "deep blocks": ("- " * 200_000, "Nested more than 64"),
    "deep by alias": (DEEP_BY_ALIAS, "Line 2: Nested more than 64"),
    "multiplying aliases": (MULTIPLYING, "Aliases repeat more than 5 MB"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_a_faulty_file_is_refused_with_its_line(text, message):
    with pytest.raises(Invalid, match=message):
        read_yaml(text)


def test_a_path_has_its_own_line_or_its_nearest_parents():
    text = """\
tests:
  - name: one
  - name: two
    expect:
      ending: completed
      leads.email: presnt
"""
    lines = {"tests.1.expect.leads.email": 6, "tests.1.content": 3, "tests.0.name": 2, "spec": 1}
    assert lines_of(text, lines) == lines


def test_what_is_written_is_in_block_style_and_in_the_order_given():
    data = {"prompt": "Be kind 🙂 \nBe brief.\n", "tests": [{"name": "no", "tags": ["a"], "e": {}}]}
    assert write_yaml(data) == (
        "prompt: |\n  Be kind 🙂 \n  Be brief.\n"
        'tests:\n  - name: "no"\n    tags:\n      - a\n    e: {}\n'
    )


PIECES = [*" \n\t\r:#-?'\"\\|>&*!%.,[]{}~=01e_\x85\xa0", "no", "<<", "---", "2026-01-31", "k" * 600]
TEXTS = st.text() | st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
NUMBERS = st.integers(-(2**63), 2**64) | st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXTS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXTS, inner, max_size=4),
    max_leaves=12,
)


@given(VALUES)
@settings(derandomize=True, deadline=None, max_examples=200)
def test_any_json_value_comes_back_from_this_reader_and_from_pyyaml(value):
    text = write_yaml(value)
    assert repr(read_yaml(text)) == repr(value)
    assert repr(yaml.safe_load(text)) == repr(value)
