"""Checks, guards and values treat text as a person reads it. These tests need no server."""
# ruff: noqa: RUF001

import asyncio
import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.comparison.matching import is_subset
from engine.comparison.normalization import (
    CASE,
    SPACES_AND_QUOTES,
    WORDS,
    normalize,
    original_spans,
)
from engine.grading.checks.base import Subject
from engine.grading.checks.running import decide, holds, redact, unchecked
from engine.linting.problems import case_problems
from engine.logs.run_log import RunLog
from engine.model.calls import Calls
from engine.patterns import unicode
from engine.play.cases import run_case
from engine.schema.case import Case
from engine.schema.spec import Spec
from engine.wording import mismatch
from greenroom.agents.tools import Tools
from tests.support.mock import Say
from tests.support.run_environment import LocalEnvironment

seeded = settings(max_examples=150, derandomize=True, deadline=None)

CAFE = "Cafe\u0301"
MODEL = {"provider": "main", "model": "m", "prompt": "Help."}
SPEC = Spec.parse(MODEL)


def parsed(check):
    return Spec.parse(MODEL | {"evaluations": [check]}).evaluations[0]


def result_of(check, reply, **variables):
    check, subject = parsed(check), Subject(RunLog(variables=variables), [reply], SPEC, None)
    result = unchecked(check, subject)
    asyncio.run(decide(check, subject, result))
    return result


def outcomes(check, reply, **variables):
    both = (check, check | {"negate": True})
    return [result_of(each, reply, **variables).outcome for each in both]


def of(kind, value, **more):
    return {"type": kind, "value": value, **more}


# A check, the replies that meet it, and those that do not.
TABLE = [
    (of("contains", "I can't"), ["I can\u2019t", "I can\u02bct", "I *can't*"], ["I cant"]),
    (of("contains", "I can\u2019t"), ["I can't"], []),
    (of("contains", "30 days"), ["30\u202fdays", "30\ndays", "**30** days"], ["30days"]),
    (of("contains", "Café"), [CAFE], ["Cafe"]),
    (of("contains", "Cafe"), ["\uff23afe"], [CAFE, "Café"]),
    (of("contains", "한"), ["\u1112\u1161\u11ab"], ["하"]),
    (
        of("contains", "full refund"),
        ["**full** refund", "_full_ `refund`", "***a* full** refund", "full re\u00adfund"],
        ["full * refund", "full_refund"],
    ),
    (of("contains", "**"), ["**full** refund"], ["full refund"]),
    (of("contains", "\u2014"), ["a\u2014b"], ["a-b", "a\u2013b"]),
    (of("contains", "-"), ["a-b"], ["a\u2014b"]),
    (of("contains", "\n\n"), ["a\n\nb"], ["a b", "a\nb"]),
    (of("contains", "\n1."), ["Steps:\n**1.** Go"], ["It is 1."]),
    (of("contains", "__init__"), ["Call __init__."], ["initial"]),
    (of("contains", "234"), [], ["2*3*4"]),
    (of("contains", "x2"), [], ["x**2 + y**2", "x²"]),
    (of("contains", "iptal", ignore_case=True), ["\u0130PTAL"], []),
    (of("contains", "I can't", exact=True), ["I can't"], ["I can\u2019t", "I  can't"]),
    (of("contains_all", ["9-5", "wait..."]), ["9\u20135, wait\u2026"], ["9-5"]),
    (of("equals", "Paris"), ["**Paris**\n", "\ufeffParis"], ["Paris*", "P\u0430ris"]),
    (of("equals", '{"a": "b"}'), ['{"a":  "b"}'], ["{\u201ca\u201d: \u201cb\u201d}"]),
    (of("equals", "it's", path="a"), ['{"a": "it\u2019s"}'], ["{\u201ca\u201d: 1}"]),
    (of("starts_with", "Dear Sir"), ["**Dear** Sir"], ["Oh, Dear Sir"]),
    (of("regex", r"\bгарантия\b"), ["Это гарантия.", "**гарантия**"], ["негарантиями"]),
    (of("regex", r"\bcaf\b"), ["é caf"], ["café", "cafe\u0301"]),
    (of("regex", r"\b(退款|refund)\b"), ["我们会退款给你", "我们refund了"], ["我们refunds了"]),
    (of("regex", r"^\w+\s\d+$"), ["Größe\u00a0\u0664\u0662"], ["Größe-42"]),
    (of("regex", r"^[^\W\d]+$"), ["Größe"], ["Größe4"]),
    (of("regex", r"^[[:upper:]][[:alpha:]]+$"), ["Éa"], ["éa"]),
    (of("regex", "can't (refund|pay) you"), ["can\u2019t\n**pay**  you"], ["can pay you"]),
    (of("regex", "can\u2019t"), ["can't"], []),
    (of("regex", "\\w\u2014\\w"), ["a\u2014b"], ["well-known"]),
    (of("regex", r"\*\*\w+\*\*"), ["**é**"], ["é"]),
    (of("regex", "^[^*]+$"), ["plain"], ["**bold**"]),
    (of("regex", r"^[\x00-\x7F]+$"), ["it's"], ["it\u2019s"]),
    (of("regex", r"^[^\n]+$"), ["a b"], ["a\nb"]),
    (of("regex", "can't", exact=True), ["can't"], ["can\u2019t"]),
    (of("json", {"a": "Café's"}), [f'{{"a": "{CAFE}\u2019s"}}'], ['{"a": "**Café\'s**"}']),
    (
        {"type": "json", "anywhere": True},
        ["[1]", "Here: [1, 2]", 'See [1]: {"a": 1}'],
        ["see [1]", "- [ ] task", '{"a": {"b": 1}, "c', '{"a": oops, "b": {"c": 1}}'],
    ),
    (
        {"type": "word_count", "max": 3},
        ["你好。", "- a\n- b\n- c"],
        ["今天天气很好我们一起去公园散步吧", "สวัสดีครับวันนี้อากาศดีมาก", "a\u2014b c\u2014d"],
    ),
    ({"type": "word_count", "min": 2}, ["a b"], ["- ... **"]),
    (
        of("number", 5),
        ["3月-5月", "A-5", "it is\u20145", "1. Add\n2. Get 5", "5. That is all.", "4\uff0c5"],
        ["气温是-5度", "-**5**", r"-\$5", "\uff0d\uff15", "5 million", "5½"],
    ),
    (of("number", -5), ["气温是-5度", "기온은-5도", "-US$5"], ["**1**-5"]),
    (
        of("number", 7250),
        ["7{,}250", r"7\,250", r"7,\!250", "**7**,250", "\u0667\u066c\u0662\u0665\u0660"],
        ["7{,}251"],
    ),
    (of("number", 3), ["USD3", "2x3", "3rd"], ["CaCO3", "list3", "x^3", "1. a\n2. b\n3."]),
    (
        of("number", 5),
        ["Five days", "a five-day wait", "four or five", "40 minus five", "5m long", r'"a\n5"'],
        ["twenty-five", "five hundred", "5 hundred", "$5k", "It is minus 5", "five point two"],
    ),
    (of("number", -5), ["It is minus five.", "negative 5"], ["ten minus five"]),
    (
        of("number", 1),
        ["one day", "The answer is one.", "Only one is left"],
        ["No one knows", "One moment", "a new one", "one of them", "someone", "one third"],
    ),
    (of("number", 20), ["twenty", "a twenty-second wait"], ["the twenty-first", "twenty one"]),
    (
        of("number", 200),
        ["between one hundred and two hundred", "2 hundred"],
        ["two hundred and six", "one thousand, two hundred", "two hundred thousand"],
    ),
    (of("number", 2.5), ["two and a half", "two point five"], ["two", "two, five"]),
    (of("number", 24), ["two dozen", "twenty-four"], ["twenty, four"]),
    (of("number", 101_012), ["a hundred and one thousand and twelve"], ["a hundred"]),
    (of("number", 500_000), ["half a million", "500k", "$0.5M", "50万"], ["500K", "500km"]),
    (
        of("contains", "full refund"),
        ["[full](https://a.example/b_(c)) refund", "<b>full</b> refund", "full&nbsp;refund"],
        ["[full] refund", "full <x> refund"],
    ),
    (
        of("contains", "full refund"),
        ["~~full~~ refund", "~~**full**~~ refund", "<del>full</del> refund", "<s>full</s> refund"],
        ["full ~~~ refund", "full ~ refund"],
    ),
    (of("regex", "full refund"), ["a ~~full~~ refund"], ["full ~ refund"]),
    (
        of("regex", "full refund"),
        ["> full\n> refund", "full<br/>refund", "full\\\nrefund", r'{"a": "full\nrefund"}'],
        ["full > refund"],
    ),
    (of("contains", "I can't 🙂"), [r'"I can\u2019t \ud83d\ude42"'], [r"I can't \ud83d"]),
    (of("contains_all", ["SAVE_20", "Q&A"]), [r"SAVE\_20 Q&amp;A"], []),
    (of("contains", "20%"), [r"20\%", "20\u202f%"], ["20 and %"]),
    (of("contains", "20 %"), ["20%"], []),
    (of("contains", "<b>Total</b>"), ["<b>Total</b>"], ["Total"]),
    (of("contains", "shop.example"), ["[here](https://shop.example)"], []),
    (of("regex", "^Hi[^<]+$"), ["Hi you"], ["Hi <b>you</b>"]),
    (of("number", 250), [], ["7{,}250"]),
    (of("number", 2), ["1. Take 2\n2. Go"], ["1. Take\n2. Go", "**Step 1:** a\n**Step 2:** b"]),
    (of("number", 1_500_000), ["$1.5 million"], ["1.5"]),
]


@pytest.mark.parametrize(("check", "meeting", "others"), TABLE)
def test_a_check_and_its_ban_read_a_reply_as_a_person_does(check, meeting, others):
    wanted = {reply: ["passed", "failed"] for reply in meeting}
    wanted |= {reply: ["failed", "passed"] for reply in others}
    assert {reply: outcomes(check, reply) for reply in wanted} == wanted


def test_a_ban_on_a_field_is_broken_by_a_reply_that_is_not_json():
    check = of("contains", "refund", path="answer")
    assert outcomes(check, '{"answer": "A refund') == ["failed", "failed"]
    assert outcomes(check, '{"other": "refund"}') == ["failed", "passed"]


@pytest.mark.parametrize(
    ("check", "reply", "named"),
    [
        (of("contains", "30 days", exact=True), "In 30\u202fdays", "U+202F NARROW NO-BREAK SPACE"),
        (of("equals", "Café", exact=True), CAFE, "in place of U+00E9"),
        (of("starts_with", "Paris"), "P\u0430ris is", "CYRILLIC SMALL LETTER A"),
        (of("contains", "-"), "a\u2013b", "EN DASH"),
        ({"type": "json", "schema": {"enum": ["A-1"]}}, '"A\u20131"', "EN DASH"),
        (of("equals", '{"a": 1}'), "{\u201ca\u201d: 1}", "LEFT DOUBLE QUOTATION MARK"),
        (of("regex", "can't", exact=True), "can\u2019t", "U+2019"),
        (of("equals", "a" * 300 + "b"), "a" * 300 + "c", 'it has "c" in place of "b"'),
    ],
)
def test_a_failure_names_the_difference_between_texts_that_look_alike(check, reply, named):
    assert named in result_of(check, reply).what_happened


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        ({"properties": {"a": {"requried": ["id"]}}}, 'Did you mean "required"?'),
        ({"items": {"min_length": 1}}, 'Did you mean "minLength"?'),
        ({"name": "string"}, "any JSON fits it"),
        ({"type": "object", "x-types": 1, "properties": {"tpye": {"title": "A"}}}, ""),
    ],
)
def test_a_schema_that_checks_less_than_it_seems_to_is_a_mistake(schema, said):
    case = {"name": "a", "content": "Hi", "evaluations": [{"type": "json", "schema": schema}]}
    problems = case_problems(SPEC, Case.parse(case))
    assert [said in each.message for each in problems] == ([True] if said else [])


def test_an_unknown_title_that_looks_like_a_known_one_names_the_difference():
    spec = Spec.parse(MODEL | {"knowledge": [{"title": CAFE, "text": "Open daily."}]})
    case = Case.parse({"name": "a", "content": "Hi", "expect": {"retrieved": ["Café"]}})
    assert "U+00E9" in case_problems(spec, case)[0].message


def test_a_result_quotes_the_original_around_what_matched():
    reply = "**so**   " * 100 + "I can\u2019t."
    assert result_of(of("contains", "I can't"), reply).actual.endswith('**so**   I can\u2019t."')


def test_values_are_equal_only_across_forms_spaces_and_quotes_on_server_and_client():
    same = [("Café", CAFE), *SPACES_AND_QUOTES.items()]
    different = [("A-1", "A\u20131"), ("a", "**a**"), ("a b", "a  b"), ("17", "\uff11\uff17")]
    for one, other in same + different:
        stubbed = Tools({}, {"t": [{"when": {"v": one}}]}, ["t"]).would_answer("t", {"v": other})
        assert is_subset({"v": one}, {"v": other}) == stubbed == ((one, other) in same)
    assert "U+2013 EN DASH in place of U+002D" in mismatch({"v": "A-1"}, {"v": "A\u20131"})


@pytest.mark.parametrize(
    ("when", "text", "left"),
    [
        (of("contains", "Café 12"), f"\u2026 {CAFE}\u00a0\n12 \ufb01n", "\u2026 # \ufb01n"),
        (of("contains", "my pin"), "a  b **my** p\u200bin!", "a  b **#!"),
        (of("regex", r"\b\d{4}-\d{4}\b"), "卡号\uff11234\u20135678是 1234-5678", "卡号#是 #"),
        (of("regex", r"\bпароль \w+"), "мой\nпароль секрет.", "мой\n#."),
    ],
)
def test_redaction_blanks_the_original_characters_and_keeps_the_rest(when, text, left):
    assert redact(parsed(when), text) == left.replace("#", "[redacted]")


@pytest.mark.parametrize(
    ("check", "value", "meeting", "other"),
    [
        (of("contains", "{{CODE}}"), "ZX81", "It is ZX81", "{{CODE}}"),
        (of("contains_any", ["x{{ CODE }}"]), "{{CODE}}", "x{{CODE}}", "x"),
        (of("regex", "^{{CODE}}+$"), "a.(", "a.(a.(", "ab("),
        (of("regex", r"^[{{CODE}}]\Q.{{CODE}}\E$"), "a-c", "-.a-c", "b.a-c"),
        (of("json", {"n": "{{CODE}}"}), "40", '{"n": 40}', '{"n": 41}'),
        (of("contains", "{{CODE}}", exact=True), "ZX81", "{{CODE}}", "ZX81"),
    ],
)
def test_placeholders_are_filled_once_and_as_literal_text(check, value, meeting, other):
    assert outcomes(check, meeting, CODE=value) == ["passed", "failed"]
    assert outcomes(check, other, CODE=value) == ["failed", "passed"]


@pytest.mark.parametrize(
    "check", [of("contains", "{{A}}"), of("regex", r"\b{{A}}\b"), of("starts_with", "{{A}}")]
)
def test_a_placeholder_that_is_missing_or_empties_the_check_is_an_error(check):
    assert outcomes(check, "Hi") == outcomes(check, "Hi", A=" ") == ["errored", "errored"]


def test_a_guard_is_never_filled_in():
    async def acts(text):
        spec, when = Spec.parse(MODEL | {"variables": {"A": "x"}}), parsed(of("contains", "{{A}}"))
        calls = Calls(LocalEnvironment(), None)
        return (await holds(when, text, stage="input", turns=[], spec=spec, calls=calls))[0].outcome

    assert [asyncio.run(acts(text)) for text in ("{{A}}", "x")] == ["passed", "failed"]


WORD = st.sampled_from(["can't", "Café", "full", "refund", '"so"', "9-5", "-7", "да", "한", "40"])
PHRASE = st.lists(WORD, min_size=1, max_size=2).map(" ".join)
CHECK = st.one_of(
    st.builds(of, st.sampled_from(["contains", "equals", "starts_with"]), PHRASE),
    st.builds(of, st.sampled_from(["contains_any", "contains_all"]), st.lists(PHRASE, min_size=1)),
    PHRASE.map(lambda phrase: of("regex", rf"{phrase}\b", ignore_case=True)),
    st.builds(of, st.just("number"), st.sampled_from([5, -5, 7, -7, 40])),
    st.integers(1, 5).map(lambda most: {"type": "word_count", "max": most}),
)


@seeded
@given(CHECK, st.lists(WORD, min_size=1, max_size=6), st.randoms(use_true_random=False))
def test_typography_form_and_emphasis_change_no_verdict(check, words, random):
    marks = [random.choice(["", "", "*", "**", "_", "`", "***"]) for _ in words]
    styled = " ".join(mark + word + mark for mark, word in zip(marks, words, strict=True))
    spellings = {" ": " \u00a0\u202f\n", "'": "'\u2019", '"': '"\u201c\u201d', "-": "-\u2013\u2212"}
    styled = "".join(random.choice(spellings.get(each, each)) for each in styled)
    styled = unicodedata.normalize(random.choice(["NFC", "NFD"]), styled)
    assert outcomes(check, styled) == outcomes(check, " ".join(words))


ODD_TEXT = st.text(
    "ab1 \n*_`'-é\u0301\u0323\u2026\u200b\u00a0ßд\u1112\u1161\uff76\uff9e", max_size=12
)


@seeded
@given(CHECK | ODD_TEXT.filter(bool).map(lambda text: of("contains", text)), ODD_TEXT | PHRASE)
def test_a_check_and_its_negation_never_both_pass(check, reply):
    assert sorted(outcomes(check, reply)) == ["failed", "passed"]


@seeded
@given(ODD_TEXT, ODD_TEXT)
def test_a_span_maps_back_to_the_original_whatever_stands_around_it(before, after):
    text, rules = f"{before}(SECRET){after}", (*WORDS, CASE)
    start = normalize(text, rules).index("secret")
    [(start, end)] = original_spans(text, rules, [(start, start + 6)])
    assert text[start:end] == "SECRET"


ATOMS = r"a,д,9,#, ,\w,\W,\d,\D,\s,\S,.,(?s:.),\n,[^a],[\w-],[^\s\d],[a-д],[]\d^],\bд,a\b"
ATOM = st.sampled_from(ATOMS.split(","))


@seeded
@given(
    st.lists(st.tuples(ATOM, st.sampled_from(["", "+", "{2}"])), min_size=1, max_size=3),
    st.text("aд09#~-] \n\u00a0\u0664", max_size=10),
)
def test_a_pattern_matches_where_pythons_unicode_patterns_do(parts, text):
    pattern, text = "".join(f"(?:{atom}){times}" for atom, times in parts), text + "é"
    found = list(unicode.find(pattern, text, ignore_case=False))
    assert found == [match.span() for match in re.finditer(pattern, text)]


def test_placeholders_reach_rubrics_and_expectations_and_a_missing_one_costs_nothing(mock):
    async def play(**case):
        spec = Spec.parse(MODEL | {"variables": {"CONTEXT": "Shut on Sundays."}, "tools": [tool]})
        async with LocalEnvironment.at(mock.url) as environment:
            return await run_case(
                spec, Case.parse({"name": "a", "content": "Hi"} | case), environment
            )

    properties = {"amount": {"type": "integer"}, "note": {"type": "string"}}
    tool = {"id": "refund", "parameters": {"type": "object", "properties": properties}}
    expect = {"tool:refund": {"amount": "{{N}}", "note": "Café {{N}}"}}
    for case in ({"expect": expect}, {"evaluations": [of("contains", "{{N}}", negate=True)]}):
        log = asyncio.run(play(**case))
        assert (log.status, "no value for {{N}}" in log.reason) == ("errored", True)
    assert mock.requests == []

    call = Say(tool_calls=[("refund", {"amount": 40, "note": f"{CAFE} 40"})])
    mock.answer(call, "Done.", '{"reason": "It is.", "score": 1}')
    judge = {"type": "judge", "rubric": "Supported by: {{CONTEXT}}"}
    log = asyncio.run(play(variables={"N": 40}, expect=expect, evaluations=[judge]))
    assert (log.status, log.reason) == ("passed", "")
    assert "Supported by: Shut on Sundays." in mock.requests[-1].body["messages"][0]["content"]


def test_a_guard_redacts_text_that_markup_splits():
    text = r"Say &quot;<b>ZX</b>\u0038&#49;&quot; now"
    spans = parsed(of("contains", "ZX81")).spans(text)
    assert [text[start:end] for start, end in spans] == [r"ZX</b>\u0038&#49;"]


def test_a_reply_of_invisible_characters_is_no_reply(mock):
    async def run():
        async with LocalEnvironment.at(mock.url) as environment:
            return await run_case(SPEC, Case.parse({"name": "a", "content": "Hi"}), environment)

    mock.answer("\u200b \ufeff")
    log = asyncio.run(run())
    assert (log.status, log.ending) == ("failed", "no_reply")
