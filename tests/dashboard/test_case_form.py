from importlib.resources import files

import pytest

from engine.formats.yaml_text import read_yaml
from engine.schema.case import Case
from tests.support.case_form import CaseForm
from tests.support.dashboard import words_of

pytestmark = pytest.mark.standalone

DEMO = read_yaml(files("assistants.demo").joinpath("greenroom.yaml").read_text())
SHOP = DEMO["spec"] | {"provider": "main"}
PICTURE = {"type": "image", "file_uri": "https://example.com/a.png"}
ODD_CASES = [
    {"content": [PICTURE, {"type": "text", "text": " two\r\nlines "}], "tags": ["a, b", "c"]},
    {"content": [{"type": "text", "text": "alone"}], "test_type": "conversation"},
    {"transcript": [{"content": "Hi", "expect": {"guards": []}}], "test_type": "runner"},
    {
        "test_type": "streaming",
        "transcript": [{"text": "a"}, {"role": "assistant", "text": "b"}, {"text": "c"}],
        "previous_names": ["old"],
    },
    {
        "expect": {
            "tool:issue_refund": [{"amount": 1}, {}],
            "tool:lookup_order": "called",
            "callbacks.topic": {"equals": "7"},
            "callbacks.phone": "absent",
            "retrieved": "Returns",
            "other_external_calls": "any",
        },
        "stubs": {"lookup_order": None, "issue_refund": [1], "send_voucher": {}},
        "repeats": 3,
        "min_pass_rate": 0.5,
    },
]


@pytest.fixture
def owner(visit, team):
    team.assistant(**SHOP)
    return visit(team)


def new_form(visitor, **query):
    return CaseForm(visitor, visitor.html("/assistants/bot/tests/new", **query))


def form_of(visitor, case, **query):
    return CaseForm(visitor, visitor.html(f"/test-cases/{case['id']}", **query))


def stored(team):
    [case] = team.all("assistants/bot/test-cases")
    return Case.parse({key: case[key] for key in Case.model_fields}).dump()


def test_renaming_a_case_in_the_form_changes_nothing_else(owner, team):
    for case in team.cases(*DEMO["tests"], *ODD_CASES):
        form_of(owner, case).type({"name": f"{case['name']}!"}).saved()
        assert team.read(f"test-cases/{case['id']}") == case | {"name": f"{case['name']}!"}


def test_every_field_of_a_case_can_be_written_without_json(owner, team):
    form = new_form(owner).type(
        {
            "name": "refund",
            "test_type": "conversation",
            "tags": "money, smoke,",
            "simulated_scenario": "You want a refund.",
            "max_conversation_turns": "5",
            "repeats": "4",
            "min_pass_rate": "0.75",
            "previous_names": "money back",
            "replies.by": "script",
            "setup": "empty shop",
        }
    )
    form.add_row("transcript", text="Hello\r\nthere")
    form.add_row("transcript", role="assistant", text="Yes?")
    form.add_row("evaluations", value="sorry")
    for order in ("17", "18"):
        row = form.add_row("expect", tool="issue_refund")
        form.values |= {f"{row}.args": ["a", "b"], f"{row}.args.a._name": "order_id"}
        form.values |= {f"{row}.args.a.value": order, f"{row}.args.b._name": "amount"}
        form.values |= {f"{row}.args.b.value": "40"}
    form.add_row("expect", kind="not_called", tool="send_voucher")
    form.add_row("expect", kind="present", field="callbacks.topic", equals="42")
    form.add_row("expect", kind="guard", guard="no_promises")
    form.add_row("expect", kind="decisions", decisions="regenerate\r\naccept")
    for kind in ("ending", "final_action", "other_external_calls", "guards", "retrieved"):
        form.add_row("expect", kind=kind)
    form.add_row("stubs", _name="lookup_order", kind="value", value="On its way")
    form.add_row("stub_rules", _name="send_voucher")
    form.add_row("approve", _name="issue_refund")
    form.add_row("approve", _name="send_voucher", value="false")
    form.add_row("inputs", _name="phone", value="0555")
    form.add_row("variables", _name="SHOP", value="Acme")
    form.add_row("replies.texts", text="So sorry.")
    form.saved()

    case = stored(team)
    assert case == {
        "setup": "empty shop",
        "name": "refund",
        "previous_names": ["money back"],
        "tags": ["money", "smoke"],
        "transcript": [{"text": "Hello\nthere"}, {"role": "assistant", "text": "Yes?"}],
        "simulated_scenario": "You want a refund.",
        "max_conversation_turns": 5,
        "repeats": 4,
        "min_pass_rate": 0.75,
        "evaluations": [{"type": "contains", "value": "sorry"}],
        "expect": {
            "tool:issue_refund": [{"order_id": n, "amount": 40} for n in ("17", "18")],
            "tool:send_voucher": "not_called",
            "callbacks.topic": {"equals": "42"},
            "guard:no_promises": "allow",
            "decisions": ["regenerate", "accept"],
            "ending": "completed",
            "final_action": "answered",
            "other_external_calls": "none",
            "guards": [],
            "retrieved": [],
        },
        "stubs": {"lookup_order": "On its way"},
        "stub_rules": {"send_voucher": []},
        "approve": {"issue_refund": True, "send_voucher": False},
        "inputs": {"phone": "0555"},
        "variables": {"SHOP": "Acme"},
        "replies": ["So sorry."],
    }
    assert set(Case.model_fields) - set(case) == {"content", "test_type"}


def test_a_single_message_takes_attachments_and_history(owner, team):
    form = new_form(owner).type({"name": "n", "message.text": "What is this?"})
    form.add_row("message.content", file_uri=PICTURE["file_uri"])
    form.saved()
    parts = [{"type": "text", "text": "What is this?"}, PICTURE]
    assert stored(team) == {"name": "n", "content": parts}

    form = form_of(owner, team.all("assistants/bot/test-cases")[0])
    form.add_row("history", text="Hi")
    assert list(form.again().errors) == ["history"]
    form.add_row("history", role="assistant", text="Hello")
    form.saved()
    said = [{"text": "Hi"}, {"role": "assistant", "text": "Hello"}, {"content": parts}]
    assert stored(team) == {"name": "n", "test_type": "runner", "transcript": said}


def test_errors_stand_beside_their_fields_and_what_was_typed_is_kept(owner, team):
    assert new_form(owner).type({"name": "n"}).again().errors == {
        "message.text": "Write the user's message."
    }
    form = new_form(owner).type({"message.text": "Keep <b>me</b>", "repeats": "99"})
    link = form.add_row("message.content", file_uri="picture.png")
    pattern = form.add_row("evaluations", type="regex", pattern="(")
    decisions = form.add_row("expect", kind="decisions", decisions="acept")
    refused = form.again()
    assert set(refused.errors) == {
        *("name", "repeats", f"{link}.file_uri", f"{pattern}.pattern", f"{decisions}.decisions")
    }
    assert refused["message.text"] == "Keep <b>me</b>"
    assert refused[f"{pattern}.pattern"] == "("
    assert not team.all("assistants/bot/test-cases")


def test_two_expectations_of_one_thing_are_refused(owner):
    form = new_form(owner).type({"name": "n", "message.text": "Hi"})
    form.add_row("expect", tool="issue_refund")
    second = form.add_row("expect", kind="not_called", tool="issue_refund")
    assert list(form.again().errors) == [f"{second}.tool"]


def test_a_second_editor_is_shown_the_clash_and_overwrites_only_on_purpose(owner, team):
    checks = [{"type": "contains", "value": "one"}, {"type": "equals", "value": "two"}]
    case = team.case(evaluations=checks)
    form = form_of(owner, case).type({"evaluations.1.value": "mine"})
    team.ok("PATCH", f"test-cases/{case['id']}", {"content": "Theirs", "evaluations": []})

    clash = form.again()
    assert f"This was changed by {team.all('audit-log')[0]['actor']} while" in words_of(clash.page)
    assert "value: two" in [words_of(line) for line in clash.page.xpath("//del")]
    assert "evaluations" not in stored(team)
    clash.again().saved({"overwrite": clash.page.xpath("//button[@name='overwrite']/@value")})
    assert stored(team)["content"] == "Theirs"
    assert stored(team)["evaluations"] == [checks[0], {"type": "equals", "value": "mine"}]


def test_a_clash_is_noticed_after_a_refusal_and_a_switch_to_yaml(owner, team):
    case = team.case()
    form = form_of(owner, case).type({"repeats": "many"})
    team.ok("PATCH", f"test-cases/{case['id']}", {"repeats": 3})
    yaml = form.again().type({"repeats": "2"}).again(then="yaml")
    editor = team.all("audit-log")[0]["actor"]
    assert f"This was changed by {editor} while" in words_of(yaml.again().page)


def test_typed_text_survives_the_way_to_yaml_and_back(owner, team):
    yaml = new_form(owner).type({"name": "n", "message.text": "no"}).again(then="yaml")
    assert read_yaml(yaml["yaml"]) == {"name": "n", "content": "no"}
    wrong = yaml.type({"yaml": "name: n\ncontent: no\nrepeat: 2"}).again()
    assert 'Line 3: repeat: Unknown field. Did you mean "repeats"?' in words_of(wrong.page)
    form = wrong.type({"yaml": "name: n\ncontent: no\nrepeats: 2\ntags: [a]"}).again(then="form")
    assert form["repeats"] == "2"
    form.saved()
    assert stored(team) == {"name": "n", "content": "no", "repeats": 2, "tags": ["a"]}


def test_a_duplicate_is_the_same_case_under_a_new_name(owner, team):
    case = team.case(**DEMO["tests"][2])
    form = new_form(owner, copy=case["id"])
    assert list(form.type({"name": case["name"]}).again().errors) == ["name"]
    new_form(owner, copy=case["id"]).saved()
    _, copy = team.all("assistants/bot/test-cases")
    assert copy["name"] == f"{case['name']} (copy)"
    assert (copy["case_hash"], copy["tags"]) == (case["case_hash"], case["tags"])


def test_a_case_that_names_an_unknown_tool_says_so(owner, team):
    case = team.case(expect={"tool:issue_refun": "called"})
    assert 'Did you mean "issue_refund"?' in owner.text(f"/test-cases/{case['id']}")
    assert "Needs fixing" in owner.text("/assistants/bot/tests")


def test_another_workspaces_case_cannot_be_copied(owner, team, visit, outsider):
    case = team.case()
    action = form_of(owner, case).path
    outsider.assistant()
    stranger, new = visit(outsider), "/assistants/bot/tests/new"
    assert stranger.get(new, params={"copy": case["id"]}).status_code == 404
    assert stranger.post(f"{new}?{action.partition('?')[2]}", data={"name": "n"}).status_code == 404
