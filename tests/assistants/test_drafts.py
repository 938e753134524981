from assistants.models import DocumentText
from tests.support.team import SPEC, errors
from workspaces.db.locks import owned_models


def test_the_hash_ignores_defaults_key_order_and_number_spelling(team):
    plain = team.assistant(parameters={"temperature": 1, "seed": 2})
    spelled = team.assistant(parameters={"seed": 2.0, "temperature": 1.0}, tools=[], variables={})
    assert spelled["draft_hash"] == plain["draft_hash"]
    assert team.assistant(prompt="Other.")["draft_hash"] != plain["draft_hash"]


def test_if_match_keeps_an_edit_from_overwriting_a_newer_one(team):
    team.assistant()
    read = {"If-Match": team.get("assistants/bot/draft").headers["ETag"]}
    team.ok("PUT", "assistants/bot/draft", SPEC | {"prompt": "First."}, headers=read)
    late = team.put("assistants/bot/draft", json=SPEC | {"prompt": "Second."}, headers=read)
    assert late.status_code == 412
    assert team.read("assistants/bot/draft/")["prompt"] == "First."


def test_faults_are_named_by_their_field(team):
    body = {"slug": "a b", "draft": SPEC | {"promt": "x", "parameters": {"model": "other"}}}
    faults = errors(team.post("assistants", json=body))
    assert faults.keys() == {"slug", "draft.promt", "draft.parameters.model"}
    assert 'Did you mean "prompt"?' in faults["draft.promt"]
    assert "not valid JSON" in errors(team.post("assistants", content=b"{"))[None]
    team.assistant()
    assert "slug" in errors(team.post("assistants", json={"slug": "bot", "draft": SPEC}))


def test_only_an_admin_changes_the_gate_policy(team):
    team.assistant()
    editor = team.with_scopes("read", "write")
    assert editor.patch("assistants/bot", json={"gate_policy": "no_regressions"}).status_code == 403
    changed = editor.ok("PUT", "assistants/bot", editor.read("assistants/bot") | {"name": "New"})
    assert (changed["name"], changed["gate_policy"]) == ("New", "all_pass")
    admin = team.with_scopes("admin")
    assert admin.patch("assistants/bot", json={"name": "Mine"}).status_code == 403
    assert admin.patch("assistants/bot", json={"gate_policy": "no_regressions"}).status_code == 200


def test_a_document_is_stored_once_however_many_drafts_hold_it(team):
    uploaded = team.post("uploads", files={"file": ("returns.md", b"30 days.")}).json()
    first = team.assistant(knowledge=[{"title": "Returns", "file_uri": uploaded["file_uri"]}])
    assert first["draft"]["knowledge"] == [{"title": "Returns", "text": "30 days."}]
    team.assistant(prompt="Other.", knowledge=first["draft"]["knowledge"])
    assert DocumentText.objects.of(team.workspace).count() == 1
    changed = team.assistant(knowledge=[{"title": "Returns", "text": "14 days."}])
    assert changed["draft_hash"] != first["draft_hash"]


def test_deleting_an_assistant_takes_its_rows_and_spares_the_others(team):
    for slug in ("bot", "other"):
        team.assistant(slug)
        team.case(slug)
        team.suite(slug)
        team.publish(slug)
    gone = team.read("assistants/bot")["id"]
    team.ok("DELETE", "assistants/bot")
    assert [run["assistant"] for run in team.all("runs")] == ["other"]
    for model in owned_models():
        if hasattr(model, "assistant"):
            assert not model.objects.of(team.workspace).filter(assistant=gone).exists(), model
