"""The client's YAML keeps places for edits. It must still read just what the server's does."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.formats.yaml_text import read_yaml, write_yaml
from greenroom.yaml_text.editing import edited
from greenroom.yaml_text.reading import parse
from greenroom.yaml_text.scalars import as_read
from greenroom.yaml_text.writing import dump, dump_quickly

pytestmark = pytest.mark.standalone

WORDS = ["no", "007", "1.10", "1e3", "-0", ".5", "1_000", "2026-01-02", "~", "True", "<<", "0x1F"]
texts = st.sampled_from(WORDS) | st.text("ab #:-\n\t\r\"'é😀\x85", max_size=6)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.sampled_from([0.5, 1e-7, 1e22]) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


def exactly(data):
    return json.dumps(data, sort_keys=True)


def test_both_readers_make_the_same_of_unquoted_words_and_of_merges():
    text = f"a: &a {{x: 1, y: 2}}\nb: {{<<: *a, y: 3}}\nwords: [{', '.join(WORDS)}]"
    ours, theirs = read_yaml(dump_quickly(parse(text).value)), read_yaml(text)
    assert exactly(ours) == exactly(theirs)
    assert ours["words"][2].spelling == "1.10"


@settings(max_examples=150)
@given(values)
def test_what_the_client_writes_the_server_reads_back(value):
    for text in (dump([value]) + "\n", dump([value], flow=True), dump_quickly(as_read([value]))):
        assert exactly(read_yaml(text)) == exactly([value])


@settings(max_examples=200)
@given(values, values)
def test_any_edit_in_place_reads_as_wanted_and_keeps_the_comments_around_it(old, new):
    text = f"# Above\n{write_yaml({'value': old})}last: 1  # Beside\n"
    changed = edited(text, as_read({"value": new, "last": 1}))
    assert exactly(read_yaml(changed)) == exactly({"value": new, "last": 1})
    assert changed.startswith("# Above\n") and changed.endswith("last: 1  # Beside\n")


ANCHORED = """\
# Shared
- &first
  name: a
  checks: &checks [1, 2]
- name: b  # Like a
  checks: *checks
- <<: *first
  name: c
"""


@pytest.mark.parametrize(
    "first", [[], [{"name": "a", "checks": [3]}], [{"name": "a"}], [{"name": "a", "more": 1}]]
)
def test_an_edit_to_an_anchor_leaves_its_aliases_values_and_the_comments(first):
    wanted = first + read_yaml(ANCHORED)[1:]
    changed = edited(ANCHORED, wanted)
    assert read_yaml(changed) == wanted
    assert "# Shared" in changed and "# Like a" in changed
