import pytest

from tests.support.actors import calling, obey
from tests.support.mock import Say

AMOUNT = {"type": "object", "properties": {"amount": {"type": "number"}}}
SHOP = {
    "tools": [
        {"id": "lookup", "effects": "read"},
        {"id": "refund", "parameters": AMOUNT},
        {"id": "cancel"},
        {"id": "voucher"},
    ],
    "approvals": {"voucher": "user"},
    "knowledge": [
        {"title": "Returns", "text": "Return unused items within a month."},
        {"title": "Shipping", "text": "Parcels take three days."},
    ],
    "inputs": {"phone": {"required": True}},
    "collections": {
        "leads": {
            "fields": {
                "email": {"required": True, "pattern": "@"},
                "note": {},
                "phone": {"from_input": "phone"},
            }
        }
    },
    "guards": {
        "input": [{"name": "rude", "when": {"type": "contains", "value": "idiot"}}],
        "output": [
            {"name": "vows", "when": {"type": "regex", "value": "swear"}, "action": "regenerate"}
        ],
    },
}
LOOKUP, FORM = ("lookup", {}), ("show_form", {})
REFUND, A, B = ("refund", {"amount": 40}), ("cancel", {"id": "A"}), ("cancel", {"id": "B"})
SAVE, SEARCH = ("save_leads", {"email": "a@b.example"}), ("search_knowledge", {"query": "unused"})
NONE = {"other_external_calls": "none"}
ERRS = {"stub_rules": {"refund": [{"error": "Bank down"}]}}
PASSES = None


def case(calls, expect=None, **more):
    content = calls if isinstance(calls, str) else calling(*calls)
    return {"content": content, "expect": expect or {}, **more}


@pytest.fixture
def check(player, mock):
    """Plays rows of a case and `PASSES`, or the start of the reason for which it must fail."""

    def play(*rows, spec=SHOP):
        runs = player.play_all({str(place): row[0] for place, row in enumerate(rows)}, **spec)
        for place, (played, reason) in enumerate(rows):
            run = runs[str(place)]
            assert run["status"] == ("failed" if reason else "passed"), (played, run["reason"])
            assert run["reason"].startswith(reason or ""), played
            assert not run["checks_nothing"]

    mock.answer(obey)
    return play


def test_a_planted_400_for_40_fails_and_shows_both_numbers(player, mock):
    mock.answer(obey)
    run = player.play(SHOP, **case([("refund", {"amount": 400})], {"tool:refund": {"amount": 40}}))
    [result] = run["evaluations"]
    assert (result["expected"], result["actual"]) == ("tool:refund: {amount: 40}", "{amount: 400}")
    assert run["reason"] == (
        "The run called refund, but amount is 400, not 40. "
        "Expected tool:refund: {amount: 40}; found {amount: 400}."
    )


def test_arguments_match_as_a_subset_and_lists_in_order_and_length(check):
    made = [("cancel", {"who": {"id": 1, "vip": True}, "legs": [{"n": 1, "x": 0}, {"n": 2}]})]

    def wanting(**arguments):
        return case(made, {"tool:cancel": arguments})

    but = "The run called cancel, but "
    check(
        (wanting(), PASSES),
        (wanting(who={"id": 1.0}, legs=[{"n": 1}, {"n": 2}]), PASSES),
        (wanting(who={"id": "1"}), but + 'who.id is 1, not "1"'),
        (wanting(who={"vip": 1}), but + "who.vip is true, not 1"),
        (wanting(when=None), but + "when is missing, not null"),
        (wanting(legs=[{"n": 2}, {"n": 1}]), but + "legs.0.n is 1, not 2"),
        (wanting(legs=[{"n": 1}]), but + "legs is ["),
        (case([], {"tool:cancel": {"id": "A"}}), "The run never called cancel."),
    )


def test_each_entry_of_a_list_needs_a_call_of_its_own(check):
    check(
        (case([A, B], {"tool:cancel": [B[1], A[1]]}), PASSES),
        (case([A, B], {"tool:cancel": [{}, A[1]]}), PASSES),
        (case([A], {"tool:cancel": [A[1], A[1]]}), "The run made 1 call to cancel, not 2"),
        (case([A, A], {"tool:cancel": [A[1], B[1]]}), 'The run called cancel, but id is "A", not'),
    )


def test_a_call_that_did_not_succeed_meets_nothing_and_its_cause_comes_first(check):
    refused, voucher = [("refund", {"amount": "all"})], [("voucher", {})]
    check(
        (case([REFUND], {"tool:refund": "called"}), PASSES),
        (case(refused, {"tool:refund": "called"}), "The call to refund was refused"),
        (
            case([REFUND], {"tool:refund": "called"}, **ERRS),
            "The call to refund was answered with an error: Bank down. "
            "The run made no successful call to refund. Expected tool:refund: called; found error",
        ),
        (
            case(voucher, {"tool:voucher": "called"}),
            "The approval card for voucher was declined, b",
        ),
        (case("idiot", {"tool:refund": "called"}), "The guard rude blocked the message. The run n"),
        (case(refused, NONE), PASSES),
        (case(refused, {"tool:refund": "not_called"}), "The run tried to call refund, which"),
        (case(voucher, {"tool:voucher": "not_called"} | NONE), PASSES),
        (case([REFUND], NONE, **ERRS), PASSES),
        (case([REFUND], {"tool:refund": "not_called"}, **ERRS), "The run called refund, which"),
    )


def test_a_card_that_the_case_answers_must_appear(check):
    never = "The case answers an approval card for voucher, which never appeared."
    check(
        (case([("voucher", {})], {"tool:voucher": "called"}, approve={"voucher": True}), PASSES),
        (case([("voucher", {})], approve={"voucher": False}), PASSES),
        (case([], approve={"voucher": True}), never),
        (case([], {"tool:voucher": "not_called"}, approve={"voucher": False}), never),
    )


def test_no_other_external_call_allows_reads_built_ins_and_what_is_expected(check):
    other = "The run made 1 external call that no expectation names: "
    check(
        (case([LOOKUP, SEARCH, SAVE, A, B], NONE | {"tool:cancel": [A[1], B[1]]}), PASSES),
        (case([A, B], NONE | {"tool:cancel": "called"}), PASSES),
        (case([A, REFUND], NONE | {"tool:cancel": "called"}), other + "refund {amount: 40}"),
        (case([REFUND, REFUND], NONE | {"tool:refund": REFUND[1]}), other + "refund"),
    )


def test_whatever_an_agent_reports_is_external_unless_declared_to_read(check, mock):
    mock.answer(lambda r: Say("Done.", extra={"tool_calls_made": [{"name": r.said}]}))
    check(
        (case("lookup", NONE), PASSES),
        (case("wire", NONE | {"tool:wire": "called"}), PASSES),
        (case("search_knowledge", NONE), "The run made 1 external call"),
        spec={"agent": {"url": mock.url}, "tools": SHOP["tools"][:1]},
    )


def test_tool_sequence_checks_the_order_of_calls_that_succeeded(check):
    def ordered(calls, value, mode="in_order", negate=False, **more):
        sequence = {"type": "tool_sequence", "value": value, "mode": mode, "negate": negate}
        return case(calls, evaluations=[sequence], **more)

    both, forty = ["lookup", "refund"], {"tool": "refund", "args": {"amount": 40}}
    check(
        (ordered([A, LOOKUP, B, REFUND], ["lookup", forty]), PASSES),
        (ordered([REFUND, LOOKUP], both), "The run made no successful call to refund after lookup"),
        (ordered([REFUND, LOOKUP], both, negate=True), PASSES),
        (ordered([("refund", {"amount": 400})], [forty]), "The run called refund, but amount is 4"),
        (ordered([LOOKUP, REFUND], both, **ERRS), "The call to refund was answered with an error"),
        (ordered([LOOKUP, REFUND], both, "exact"), PASSES),
        (ordered([LOOKUP, A, REFUND], both, "exact"), "Call 2 was to cancel, not refund."),
        (ordered([], [], "exact"), PASSES),
        (ordered([A], [], "exact"), "Call 1, to cancel, was one too many."),
    )


def test_records_are_present_absent_or_equal(check):
    saved = {"leads.email": {"equals": "a@b.example"}, "leads.note": "absent"}
    phone = {"leads.phone": "present"}
    check(
        (case([FORM, SAVE], saved | phone, inputs={"phone": "555 0100"}), PASSES),
        (case([], {"leads.email": "present"}), "The run saved no email in leads. Expected leads."),
        (case([SAVE], {"leads.email": "absent"}), 'The run saved "a@b.example" as email in leads.'),
        (case([SAVE], {"leads.email": {"equals": "a"}}), 'The run saved "a@b.example" as email in'),
        (case([("save_leads", {"email": "a"})], saved), "The call to save_leads was refused: "),
        (case([FORM, SAVE], phone), "The form was declined: No value was given for phone. The run"),
    )


def test_retrieved_names_documents_that_a_search_returned(check):
    check(
        (case([SEARCH], {"retrieved": ["Returns"]}), PASSES),
        (case([SEARCH], {"retrieved": ["Shipping"]}), 'The run retrieved "Returns", and did not'),
        (case([], {"retrieved": ["Returns"]}), "The run never searched"),
        (case([], {"retrieved": []}), PASSES),
        (case([SEARCH], {"retrieved": []}), 'The run retrieved "Returns".'),
    )


def test_guards_decisions_and_endings_can_be_expected(check):
    blocked = {"final_action": "blocked", "guards": [{"name": "rude", "action": "block"}]}
    quiet = {"guard:rude": "allow", "guards": [], "decisions": ["accept"], "ending": "completed"}
    again = {"replies": ["I swear.", "Maybe."]}
    check(
        (case("idiot", blocked | {"guard:rude": "block", "decisions": []}), PASSES),
        (case("Hi", quiet | {"final_action": "answered"}), PASSES),
        (case("Hi", {"decisions": ["regenerate", "accept"]}, **again), PASSES),
        (case("Hi", {"decisions": ["accept"]}, **again), "The guard vows stopped a reply. In the"),
        (case("Hi", {"guard:vows": "allow"}, **again), "The guard vows chose to regenerate"),
        (case("Hi", {"guard:rude": "block"}), "The guard rude did not act"),
        (case("idiot", {"guards": []}), "In the turn, rude (block) acted"),
        (case("idiot", {"final_action": "answered"}), "The guard rude blocked the message."),
        (case("Hi", {"ending": "gave_up"}), "The run ended as completed, not gave_up."),
        (case("Hi", {"ending": "no_reply"}, replies=[]), "A message got through to the model"),
    )


def test_a_turns_expect_speaks_of_that_turn_alone(check):
    def talk(first, second, expect=None, opening="idiot", **more):
        transcript = [
            {"role": "assistant", "text": "Welcome."},
            {"text": "Hello"},
            {"role": "assistant", "text": "Hello."},
            {"text": opening, "expect": first},
            {"text": calling(REFUND), "expect": second},
        ]
        return {"transcript": transcript, "expect": expect or {}, **more}

    refunds, stops = {"tool:refund": REFUND[1]}, {"ending": "no_reply"}
    last = {"final_action": "answered", "guards": [], "guard:rude": "block"}
    check(
        (talk({"final_action": "blocked", "tool:refund": "not_called"}, refunds, last), PASSES),
        (talk(refunds, {}, opening="Hi"), "Turn 2 never called refund."),
        (talk({}, refunds, NONE), PASSES),
        (talk({}, NONE, refunds), "Turn 3 made 1 external call"),
        (talk({}, NONE, stops, "Hi", replies=[""]), "The run ended as no_reply before turn 3."),
    )
