"""Nothing that a guard redacts, and no header, is left in a span."""

import json

import pytest

from engine.schema.content import text_of
from engine.schema.guards import InputGuard
from engine.traces.assembly import assemble
from engine.traces.redaction import all_redacted, redacted
from engine.traces.span import Event
from tests.support.recorded_traces import every_recording, recorded_traces
from tests.support.spans import chat, span


def guard(action="redact", **when):
    return InputGuard.parse({"name": "private", "action": action, "when": when})


ADDRESS = guard(type="regex", value=r"[^\s\"]+@example\.com")
CARD = guard(type="regex", value=r"\b\d{16,}\b")
JUDGED = guard(type="judge", rubric="The message is private.")
NUMBER = "4111111111111111"


def stored(spans):
    return json.dumps([each.to_stored() for each in spans], ensure_ascii=False)


def cleaned(value, *guards, name="note"):
    return redacted(span(1, {name: value}), guards).attributes.get(name)


def test_no_recording_keeps_a_header_or_a_match_and_each_still_reads_the_same():
    had_headers = set()
    for recording in every_recording():
        for spans in recorded_traces(*recording):
            had_headers |= {recording[0]} if "header-secret" in stored(spans) else set()
            assert "header-secret" not in stored(all_redacted(spans, []))
            safe = all_redacted(spans, [ADDRESS])
            assert "@example.com" not in stored(safe)
            wanted = assemble(spans).log.model_dump_json().replace("zoë@example.com", "[redacted]")
            assert assemble(safe).log.model_dump_json() == wanted
    assert had_headers >= {"openllmetry", "vercel", "vercel-legacy"}


@pytest.mark.parametrize(
    "broad",
    [
        JUDGED,
        guard(type="contains", value="never said", negate=True),
        guard(type="regex", value="17|Where|user|content|tool_call|[0-3]"),
    ],
)
def test_a_broad_guard_withholds_the_words_and_leaves_the_shape(broad):
    for sender in ("genai", "openinference", "openllmetry", "vercel", "vercel-legacy"):
        [spans] = recorded_traces(sender)
        safe = all_redacted(spans, [broad])
        assert "Where" not in stored(safe) and '"17' not in stored(safe)
        log = assemble(safe).log
        assert [step.type[0] for step in log.turns[0].steps] == ["m", "t", "t", "m"], sender
        assert (log.ending, log.usage.input_tokens) == ("completed", 300)
        assert text_of(log.turns[0].content).startswith("[redacted]")


def test_every_text_of_a_span_is_redacted():
    everywhere = span(
        1,
        {f"card.{NUMBER}": [{"deep": {NUMBER: int(NUMBER)}}], "user.card": int(NUMBER)},
        name=f"GET /cards/{NUMBER}",
        error=f"No card {NUMBER}",
        events=[Event(f"saw {NUMBER}", {"exception.stacktrace": f"pay({NUMBER})"})],
        resource={"service.name": NUMBER},
        scope=NUMBER,
    )
    assert "4111" not in stored([redacted(everywhere, [CARD])])
    assert redacted(everywhere, [guard("block", type="contains", value=NUMBER)]) == everywhere


@pytest.mark.parametrize("times", [1, 2, 3])
@pytest.mark.parametrize("secret", [f"Card:\n{NUMBER}", int(NUMBER), int(NUMBER * 2)])
def test_json_in_json_is_redacted_and_stays_json(times, secret):
    value = {"kept": "é", "card": secret}
    for _ in range(times):
        value = json.dumps(value)
    value = cleaned(value, CARD)
    for _ in range(times):
        value = json.loads(value)
    assert value["kept"] == "é" and value["card"].endswith("[redacted]")


@pytest.mark.parametrize(
    "text",
    [
        f'[{{"content": "Card:\\n{NUMBER} and then it was cu',
        f'{{"a": "\\u0034{NUMBER[1:]}"}}',
        f'{{"a": "{NUMBER}", "a": "other"}}',
        repr({"a": f"\n{NUMBER}"}),
        "[" * 100 + f'"\\n{NUMBER}"' + "]" * 100,
    ],
)
def test_escapes_and_odd_json_hide_nothing(text):
    assert "1111" not in cleaned(text, CARD)


def test_a_guard_may_match_a_key_with_its_value_in_what_was_said():
    pin = guard(type="regex", value=r'"pin": "\d+"')
    safe = redacted(chat(1, ['{"pin": "9876"}'], "Noted, thank you."), [pin])
    assert "9876" not in stored([safe])
    assert assemble([safe]).log.output == "Noted, thank you."


def test_sessions_whose_ids_are_redacted_stay_apart():
    def session(address, key):
        traced = chat(1, ["Hi."], "Hello.", more={"session.id": address})
        return assemble([redacted(traced, [ADDRESS], key=key)]).session_id

    ada = session("ada@example.com", b"key")
    assert ada == session("ada@example.com", b"key") != session("bob@example.com", b"key")
    assert "ada@" not in ada and session("ada@example.com", b"") is None


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ai.request.headers.x-team", "hush"),
        ("http.request.header.x_team", ["hush"]),
        ("rpc.grpc.request.metadata.x-team", ["hush"]),
        ("llm.headers", "{'X-Team': 'hush'}"),
        ("gen_ai.openai.headers", "{'X-Team': 'hush'}"),
        ("ai.settings.apiKey", "hush"),
        ("llm.invocation_parameters", '{"extra_headers": {"X-Team": "hush"}}'),
        ("llm.invocation_parameters", '{"extra_query": {"api-key": "hush"}}'),
        ("llm.invocation_parameters", '{"default_headers": {"X-Team": "hush", "cut'),
        ("input.value", "Settings(extra_headers={'X-Team': 'hush'}, openai_api_key='hush')"),
        ("input.value", json.dumps({"kwargs": json.dumps({"headers": [["X-Team", "hush"]]})})),
        ("gcp.vertex.agent.llm_request", {"config": {"http_options": {"headers": {"a": "hush"}}}}),
        ("metadata", {"Authorization": "Bearer hush"}),
        ("gen_ai.openai.api_base", "https://me:hush@example.com/v1/"),
        ("url.full", "https://example.com/v1/models?alt=sse&key=hush"),
        ("url.query", "key=hush&alt=sse"),
    ],
)
def test_credentials_are_dropped_with_no_guard_at_all(name, value):
    sent = span(1, {name: value}, events=[Event("request", {name: value})])
    assert "hush" not in stored([redacted(sent, [])])


@pytest.mark.parametrize(
    "value",
    [
        '{"headers": ["Name", "Price"],  "authorization": "approved", "cookies": "12 boxes"}',
        '{"properties": {"headers": {"type": "object"}, "api_key": {"type": "string"}}}',
        '{"max_tokens": 5, "id": 123456789012345678901234, "see": "https://example.com/@ada"}',
    ],
)
def test_what_only_looks_like_a_credential_is_kept_as_it_was_written(value):
    assert cleaned(value) == value


def test_a_picture_is_not_spoiled():
    picture = {"type": "blob", "mime_type": "image/png", "content": f"ab/{NUMBER}+c="}
    assert cleaned([picture], CARD) == [picture]


def in_each_shape(texts, *guards):
    """The parts of one message once they are redacted, for each way of writing them."""
    for field in ("content", "text"):
        message = {"role": "user", "parts": [{"type": "text", field: text} for text in texts]}
        [kept] = json.loads(cleaned(json.dumps([message]), *guards, name="gen_ai.input.messages"))
        yield [part[field] for part in kept["parts"]]
    yield cleaned({"role": "user", "content": texts}, *guards)["content"]
    name = "llm.input_messages.0.message.contents.{}.message_content.text".format
    flattened = {name(place): text for place, text in reversed(list(enumerate(texts)))}
    kept = redacted(span(1, flattened), guards).attributes
    yield [kept[name(place)] for place in range(len(texts))]


@pytest.mark.parametrize(
    ("private", "texts", "kept"),
    [
        (CARD, ["Use 41111111", "11111111 now"], ["Use [redacted]", "[redacted] now"]),
        (
            guard(type="regex", value=r"\d{4}\s\d{4}\s\d{4}"),
            ["Hi", "Use 4111", "1111", "1111 now"],
            ["Hi", "Use [redacted]", "[redacted]", "[redacted] now"],
        ),
        (
            guard(type="contains_all", value=["Ann", "flu"]),
            ["I am Ann.", "I have flu."],
            ["I am [redacted].", "I have [redacted]."],
        ),
        (guard(type="word_count", min=4), ["one b", "c d"], ["[redacted]", "[redacted]"]),
        (ADDRESS, ["Write to", "ann@example.com"], ["Write to", "[redacted]"]),
    ],
)
def test_a_guard_reads_the_parts_of_a_message_together(private, texts, kept):
    assert list(in_each_shape(texts, private)) == [kept] * 4


def test_two_messages_are_not_read_together():
    messages = [{"role": "user", "content": NUMBER[:8]}] * 2

    assert cleaned(messages, CARD) == messages
