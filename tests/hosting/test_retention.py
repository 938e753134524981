from datetime import timedelta

from django.utils import timezone

from runs.models import Conversation, Transcript
from tests.support.processes import Worker, eventually

EXPIRED = "The transcript has expired."


def test_old_transcripts_expire_but_for_those_that_a_gate_or_version_shows(server, team, mock):
    team.assistant()
    case = team.case(repeats=3, evaluations=[{"type": "contains", "value": "OK"}])
    team.suite()
    admitted = team.read(f"test-cases/{case['id']}")["last_run"]
    team.publish()
    team.assistant(prompt="An edit that was undone.")
    superseded = team.run(case)["id"]
    team.assistant(prompt="The present draft.")
    at_gate = team.run(case)["id"]
    mock.answer("Your card ends in 4242.")
    once = {"json": {"content": "Which card?"}, "headers": {"Idempotency-Key": "once"}}
    old_turn = team.ok("POST", "assistants/bot/conversation", **once)
    team.ended("runs", {"id": old_turn["run"]})
    long_ago = timezone.now() - timedelta(days=31)
    Transcript.objects.of(team.workspace).update(created_at=long_ago)
    Conversation.objects.of(team.workspace).update(updated_at=long_ago)
    new_turn = team.ok("POST", "assistants/bot/conversation", {"content": "Which card?"})
    gate = team.read("assistants/bot/gate")

    old_conversation = f"conversations/{old_turn['conversation_id']}"
    assert team.get(old_conversation).is_success

    with Worker(server.env | {"GREENROOM_RETENTION_DAYS": "30"}):
        eventually(lambda: team.get(old_conversation).status_code == 404)

    for run_id in (admitted, at_gate, new_turn["run"]):
        assert team.read(f"runs/{run_id}")["turns"]
    expired = team.read(f"runs/{superseded}")
    assert (expired["status"], expired["turns"], expired["warnings"]) == ("passed", [], [EXPIRED])
    forgotten = team.get(f"runs/{old_turn['run']}")
    assert "4242" not in forgotten.text
    assert team.post("assistants/bot/conversation", **once).json()["errors"][0]["code"] == "expired"
    assert forgotten.json()["usage"]["output_tokens"] == 5
    assert team.get(f"conversations/{new_turn['conversation_id']}").is_success
    assert team.read("assistants/bot/gate") == gate
    assert team.ok("POST", "assistants/bot/baselines/update", {"min_runs": 3})["updated"]
