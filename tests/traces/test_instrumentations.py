"""Runs the example app with each real instrumentation package and the real exporter."""

import os
import subprocess

import pytest

from tests.support.frameworks import EXAMPLES, PYTHON, needs_frameworks, settings, shop_model
from tests.support.traced import assembled

FIRST, SECOND = "Where is order 17?", "Thanks."


@needs_frameworks
@pytest.mark.standalone
@pytest.mark.parametrize("instrumentation", ["genai", "openinference", "openllmetry"])
def test_two_variables_give_the_right_conversation_and_tokens(team, mock, instrumentation):
    team.assistant()
    mock.answer(shop_model)
    variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"{team.server_url}/api/v1/assistants/bot/otlp",
        "OTEL_EXPORTER_OTLP_HEADERS": f"x-api-key={team.with_scopes('trace').key}",
    }
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    app = [PYTHON, EXAMPLES / "traced/app.py", "--instrumentation", instrumentation]
    done = subprocess.run(
        [*app, "--session", "s-1", FIRST, SECOND],
        env=inherited | settings(mock.url) | variables | {"OTEL_SDK_DISABLED": "false"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assembled(team)

    [id] = {each["conversation_id"] for each in team.all("assistants/bot/traces", session="s-1")}
    turns = team.read(f"conversations/{id}")["turns"]
    assert [turn["content"][0]["text"] for turn in turns] == [FIRST, SECOND]
    assert [turn["reply"] for turn in turns] == done.stdout.splitlines()
    runs = [team.read(f"runs/{turn['run']}") for turn in turns]
    # The mock reports 10 tokens in and 5 out for each of the three calls.
    assert len(mock.requests) == 3
    used = [(run["usage"]["input_tokens"], run["usage"]["output_tokens"]) for run in runs]
    assert used == [(20, 10), (10, 5)]
    [call] = [s for run in runs for s in run["turns"][0]["steps"] if s["type"] == "tool_call"]
    assert (call["tool"], call["arguments"]) == ("lookup_order", {"order_id": "17"})
    assert "120" in str(call["result"])
