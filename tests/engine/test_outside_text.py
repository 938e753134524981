import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine import limits
from engine.model.answer import Answer
from engine.model.failures import ProviderError
from engine.model.wire import ChatReader
from engine.text import read_json, scrub, scrub_json
from tests.support.mock import delta

pytestmark = pytest.mark.standalone

SECRET = "sk-sk-1s"


def nested(depth):
    return "[" * depth + "]" * depth


@pytest.mark.parametrize(
    "text", ["{", "NaN", "[1e999]", b'"\xff"', nested(65), nested(100_000)], ids=range(6)
)
def test_json_that_cannot_be_stored_is_refused(text):
    with pytest.raises(ValueError):
        read_json(text)


def test_json_may_be_deep_up_to_the_limit_and_as_wide_as_it_likes():
    for text in (nested(limits.NESTING), json.dumps([{"a": ["[" * 99]}] * 99)):
        assert read_json(text) == json.loads(text)


def test_only_lone_surrogates_are_replaced():
    text = r'{"\udc00": ["\ud83d\ude00", "\\ud800", "\ud83dx"]}'
    assert read_json(text) == {"\ufffd": ["😀", r"\ud800", "\ufffdx"]}
    assert read_json('\ufeff"\ud800"') == "\ufffd"


def test_a_placeholder_key_does_not_garble_replies():
    reply = "none of ollama. Anything else, anything?"
    assert scrub(reply, ["none", "ollama", "", "Bearer anything", "Anything"]) == reply


@pytest.mark.parametrize(
    "spelling",
    [r"sk/a\u002Bb=c", r"\u0073k\/a+b\u003dc", r"sk\\/a\\u002bb=c", "sk/a%2Bb%3Dc", "sk%2fa%2bb=c"],
)
def test_a_secret_is_blanked_whichever_of_its_characters_are_escaped(spelling):
    text, blanked = (rf'```{{"a": "\u0022%20 {each}"' for each in (spelling, "[secret]"))
    assert scrub(text, ["sk/a+b=c"]) == blanked
    assert scrub_json({"arguments": text}, ["sk/a+b=c"]) == {"arguments": blanked}


def heard(pieces):
    shown = []
    answer = Answer([SECRET], shown.append)
    for piece in pieces:
        answer.add_text(piece)
    answer.end()
    answer.stop()
    return "".join(shown), "".join(answer.reasoning)


@given(
    st.lists(st.sampled_from(["<think>", "</think>", "<th", " ", "a", "sk-", SECRET])).map("".join),
    st.integers(1, 9),
)
def test_where_a_stream_is_cut_changes_nothing_that_is_shown(text, size):
    shown, reasoning = heard(text[at : at + size] for at in range(0, len(text), size))
    assert (shown, reasoning) == heard([text])
    assert SECRET not in shown
    if not text.lstrip().startswith("<think>"):
        assert shown == scrub(text, [SECRET])


def events(*chunks):
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode()


@pytest.mark.parametrize(
    "bad", [{"error": "Down"}, delta(content="!") | {"own": json.loads(nested(limits.NESTING))}]
)
def test_text_that_arrives_together_is_shown_at_once_in_order_and_before_an_error(bad):
    shown = []
    reader = ChatReader(Answer([SECRET], shown.append), [SECRET])

    reader.feed(events(delta(content="A "), delta(content="sk-s", role="assistant", refusal=None)))
    assert shown == ["A "]
    with pytest.raises(ProviderError):
        words = (delta(content="k-1s"), delta(content=" b"), delta(refusal=" c"))
        reader.feed(events(*words, delta(content=" d"), delta(content=" e"), bad))
    assert shown == ["A ", "[secret] b", " c", " d e"]
