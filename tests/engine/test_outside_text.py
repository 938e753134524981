import json
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine import limits
from engine.formats.json_text import read_json
from engine.protocols.chat.reader import ChatReader
from engine.protocols.failures import ProviderError
from engine.protocols.reply_buffer import ReplyBuffer
from engine.scrubbing import StreamScrubber, scrub, scrub_json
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
    answer = ReplyBuffer([SECRET], shown.append)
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


def spelt(character):
    """The ways in which JSON, JSON within JSON and URLs write a character."""
    code = f"{ord(character):02x}"
    forms = [character, f"%{code}", f"%{code.upper()}", rf"\u00{code}", rf"\\u00{code.upper()}"]
    return st.sampled_from([*forms, rf"\\\\u00{code}", *([r"\/"] if character == "/" else [])])


KEYS = ["sk/a+b=cs", "sk/a+b=cs-and-more", "p%ss word"]
ESCAPED_KEY = st.sampled_from(KEYS).flatmap(lambda key: st.tuples(*map(spelt, key)).map("".join))
NOISE = st.sampled_from([" ", "50% ", "\\n", "%20", "sk/a ", r"\u0022", "é"])


@given(st.lists(ESCAPED_KEY | NOISE, max_size=5), st.data())
def test_an_escaped_secret_reaches_no_stream_wherever_it_is_split(parts, data):
    text = " ".join(parts)
    cuts = sorted(data.draw(st.sets(st.integers(0, len(text)))))
    for places in (cuts, range(len(text))):
        scrubber = StreamScrubber(KEYS)
        pieces = [text[a:b] for a, b in zip([0, *places], [*places, len(text)], strict=True)]
        shown = "".join(map(scrubber.feed, pieces)) + scrubber.flush()
        assert shown == scrub_json(text, KEYS)
        assert "b=c" not in unquote(shown)


def test_a_stream_holds_back_only_what_may_begin_a_secret():
    scrubber = StreamScrubber(KEYS)
    assert scrubber.feed(r"50% off, %20 \n sk%2") == r"50% off, %20 \n "
    assert scrubber.feed("0no") == "sk%20no"


def events(*chunks):
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode()


@pytest.mark.parametrize(
    "bad", [{"error": "Down"}, delta(content="!") | {"own": json.loads(nested(limits.NESTING))}]
)
def test_text_that_arrives_together_is_shown_at_once_in_order_and_before_an_error(bad):
    shown = []
    reader = ChatReader(ReplyBuffer([SECRET], shown.append), [SECRET])

    reader.feed(events(delta(content="A "), delta(content="sk-s", role="assistant", refusal=None)))
    assert shown == ["A "]
    with pytest.raises(ProviderError):
        words = (delta(content="k-1s"), delta(content=" b"), delta(refusal=" c"))
        reader.feed(events(*words, delta(content=" d"), delta(content=" e"), bad))
    assert shown == ["A ", "[secret] b", " c", " d e"]
