"""The Traces tab, and the pages of a traced run and its session."""

import re

from tests.support.dashboard import home, parsed, words_of
from tests.support.team import Api
from tests.support.traced import OTLP, as_json, chat, export, root_span, run_of, turn

TAB = "/assistants/bot/traces"


def test_the_empty_tab_gives_two_variables_and_a_key_that_work(team, visit):
    team.assistant()
    assert "Ask an owner" in visit(team, "editor").text(TAB)
    owner = visit(team)
    assert "No traces yet" in owner.text(TAB)
    shown = words_of(parsed(owner.post(f"{home(team)}{TAB}/key")))
    endpoint = re.search(r"OTEL_EXPORTER_OTLP_ENDPOINT=(\S+)", shown)[1]
    header, key = re.search(r"OTEL_EXPORTER_OTLP_HEADERS=(\S+?)=(\S+)", shown).groups()

    assert f"{endpoint}/v1/traces" == f"{team.server_url}/api/v1/{OTLP}"
    Api(team.server_url).ok("POST", OTLP, as_json(turn()), headers={header: key})
    assert ["trace"] in [each["scopes"] for each in team.all("api-keys")]
    assert key not in owner.text(TAB)


def test_the_tab_sets_the_share_and_tells_failures_from_unchecked_traces(team, visit):
    team.assistant(evaluations=[{"type": "contains", "value": "please"}])
    owner, silent = visit(team), [chat(root_span())]
    export(team, turn("<b>Unsampled</b>", session="<i>s</i>") + silent)
    assert "at most 100" in owner.post(home(team) + TAB, data={"percent": "250"}).text
    owner.post(home(team) + TAB, data={"percent": "0.7"})
    assert team.read("assistants/bot/trace-settings") == {"evaluation_share": 0.007}
    assert "run on 0.7% of new traces" in owner.text(TAB)
    owner.post(home(team) + TAB, data={"percent": "100"})
    rude = turn("Rude", "No.", session="<i>s</i>")
    export(team, rude)
    run = run_of(team, rude)

    everything, failures = owner.text(TAB), owner.text(TAB, status="failed")
    assert "Unchecked <b>Unsampled</b>" in everything and "Passed" not in everything
    assert "CAPTURE_MESSAGE_CONTENT" in everything
    assert "Failed Rude" in failures and "Unsampled" not in failures
    assert "CAPTURE_MESSAGE_CONTENT" in owner.text(f"/runs/{run_of(team, silent)['id']}")
    page = owner.text(f"/runs/{run['id']}")
    assert "Trace · checked by the draft" in page and "Session <i>s</i>" in page
    session = owner.text(f"/traces/{run['id']}/session")
    assert re.search("2 turns.*<b>Unsampled</b>.*Hi.*Rude.*No\\.", session)
    assert "Rude" in owner.text("/runs", source="trace")
