import pytest

from engine.grading.checks.running import redact
from engine.schema.guards import InputGuard

pytestmark = pytest.mark.standalone


@pytest.mark.parametrize(
    ("when", "text", "left"),
    [
        ({"type": "regex", "value": r"\d+"}, "é 12 and 3.", "é # and #."),
        ({"type": "contains", "value": "pin"}, "pin, Pin, pin", "#, Pin, #"),
        ({"type": "contains", "value": "MASSE", "ignore_case": True}, "ß Maße masse!", "ß # #!"),
        ({"type": "contains_any", "value": ["abc", "bcd", "b"]}, "abcd e", "# e"),
        ({"type": "starts_with", "value": "PIN"}, "PIN is set", "# is set"),
        ({"type": "contains", "value": "x", "negate": True}, "no match", "#"),
        ({"type": "contains", "value": "1", "path": "a"}, '{"a": "\\u0031"}', "#"),
        ({"type": "word_count", "min": 1}, "no span", "#"),
        ({"type": "regex", "value": "a"}, "a " * 1001, "#"),
    ],
)
def test_what_matched_is_blanked_or_else_the_whole_text(when, text, left):
    check = InputGuard.parse({"name": "guard", "when": when}).when
    assert redact(check, text) == left.replace("#", "[redacted]")
