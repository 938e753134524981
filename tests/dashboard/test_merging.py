"""Two people's edits are both kept unless they changed the same part."""

from types import SimpleNamespace

import pytest

from dashboard.editing.merging import Clash, merged

A, B, C, D = ({"id": name} for name in "abcd")
ONE, TWO, THREE = ({"type": "contains", "value": text} for text in "123")
EDITED = {"id": "a", "description": "Edited"}


def merge(key, *sides, **posted):
    sides = [{key: side} if side else {} for side in sides]
    return merged(SimpleNamespace(POST=posted), *sides).get(key)


@pytest.mark.parametrize(
    "key, base, mine, theirs, both",
    [
        ("tools", None, [A], [B], [B, A]),
        ("tools", [A], [A, B], [A, C], [A, C, B]),
        ("tools", [A], [A, B], [A, B, C], [A, B, C]),
        ("tools", [A, B], [EDITED, B], [A], [EDITED]),
        ("tools", [A], None, [A, B], [B]),
        ("tools", [A, B], [B, A], [C, A, B], [B, C, A]),
        ("knowledge", None, [{"title": "x"}], [{"title": "y"}], [{"title": "y"}, {"title": "x"}]),
        ("evaluations", [ONE], [ONE, TWO], [THREE, ONE], [THREE, ONE, TWO]),
        ("evaluations", [ONE, ONE], [ONE, ONE, TWO], [ONE], [ONE, TWO]),
        ("guards", None, {"input": [A]}, {"input": [B]}, {"input": [B, A]}),
        (
            "stub_rules",
            {"t": [ONE]},
            {"t": [ONE, TWO]},
            {"t": [ONE], "u": [ONE]},
            {"t": [ONE, TWO], "u": [ONE]},
        ),
        ("variables", {"x": "1"}, {"x": "2"}, {"x": "1", "y": ""}, {"x": "2", "y": ""}),
    ],
)
def test_edits_to_different_entries_are_both_kept(key, base, mine, theirs, both):
    assert merge(key, base, mine, theirs) == both


@pytest.mark.parametrize(
    "key, base, mine, theirs",
    [
        ("tools", None, [A], [EDITED]),
        ("tools", [A, B], [EDITED, B], [B]),
        ("tools", [A, B], [B], [EDITED, B]),
        ("tools", [A], [B], [C]),
        ("tools", [A, B, C], [B, A, C], [A, C, B]),
        ("evaluations", [ONE], [TWO], [THREE]),
        ("evaluations", [ONE], [TWO], None),
        ("parameters", {"stop": ["a"]}, {"stop": ["b"]}, {"stop": ["c"]}),
        ("transcript", [ONE], [ONE, TWO], [ONE, THREE]),
    ],
)
def test_edits_to_the_same_entry_clash(key, base, mine, theirs):
    with pytest.raises(Clash) as clash:
        merge(key, base, mine, theirs)
    assert clash.value.changes
    assert (merge(key, base, mine, theirs, overwrite=clash.value.mark) or None) == mine


def test_replacing_their_change_keeps_their_other_entries():
    sides = [A], [EDITED], [A | {"description": "Theirs"}, D]
    with pytest.raises(Clash) as clash:
        merge("tools", *sides)
    assert [change.label for change in clash.value.changes] == ["Tool “a”"]
    assert merge("tools", *sides, overwrite=clash.value.mark) == [EDITED, D]
