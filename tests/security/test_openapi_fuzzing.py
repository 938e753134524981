"""schemathesis sends each route what its schema allows, and what it does not.

`GREENROOM_TEST_FUZZ_EXAMPLES=200` gives the long form.
"""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.security.routes import rows_of, values_of
from tests.support.furnish import furnish

EXAMPLES = int(os.environ.get("GREENROOM_TEST_FUZZ_EXAMPLES", "4"))
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
TABLES = {
    "runs": "Run",
    "suite-runs": "SuiteRun",
    "test-cases": "TestCase",
    "conversations": "Conversation",
    "attachments": "Attachment",
    "webhooks": "Webhook",
    "deliveries": "Delivery",
    "schedules": "Schedule",
    "experiments": "Experiment",
    "judge-trials": "JudgeTrial",
}
# A generated URL could name any host. These fields keep to the test's own mock.
ADDRESSES = {"url", "base_url", "origin", "file_uri"}


def kept_local(data, origin):
    if isinstance(data, dict):
        return {
            key: origin
            if key in ADDRESSES and isinstance(value, str)
            else kept_local(value, origin)
            for key, value in data.items()
        }
    return [kept_local(item, origin) for item in data] if isinstance(data, list) else data


def real_names(operation, values, rows):
    """Path parameters that name a stored thing, so that requests get past the 404."""
    kind = operation.path.split("/")[3]
    ids = [row["id"] for row in rows[TABLES.get(kind, "Member")]]
    choices = values | {"id": [*map(str, ids)], "name": ["SHOP" if kind == "secrets" else "main"]}
    names = [parameter.name for parameter in operation.path_parameters]
    return st.fixed_dictionaries({name: st.sampled_from(choices[name]) for name in names})


@pytest.mark.standalone
def test_no_request_gets_a_500_or_an_answer_off_the_schema(team, mock, subtests):
    furnish(team, mock)
    team.ok("POST", "assistants/bot/attachments", {"revision": "abc"})
    values, rows = values_of(team.workspace), rows_of(team.workspace)
    schema = schemathesis.openapi.from_dict(team.read("schema"))
    operations = [found.ok() for found in schema.get_all_operations()]
    # What removes things goes last, and the workspace itself last of all.
    order = {"get": 0, "post": 1, "patch": 2, "put": 3, "delete": 4}
    operations.sort(
        key=lambda each: (order[each.method.lower()], "id}" not in each.path, -len(each.path))
    )

    for operation in operations:
        modes = [operation.as_strategy(generation_mode=mode) for mode in GenerationMode]
        names = (
            real_names(operation, values, rows)
            if operation.method.lower() != "delete"
            else st.just({})
        )

        @settings(
            max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
        )
        @given(case=st.one_of(modes), names=names)
        def send(case, names):
            case.path_parameters.update(names)
            case.body = kept_local(case.body, mock.origin)
            for holder in (case.query, case.body):
                if isinstance(holder, dict) and "wait" in holder:
                    holder["wait"] = 0
            headers = {"Authorization": f"Bearer {team.key}"}
            case.call_and_validate(base_url=team.server_url, headers=headers, checks=CHECKS)

        with subtests.test(operation.label):
            send()


@pytest.mark.standalone
def test_streamed_answers_fit_the_schema(team):
    team.assistant()
    team.publish()
    schema = schemathesis.openapi.from_dict(team.read("schema"))
    chat = {"model": "bot", "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
    for path, names, body in (
        ("assistants/{slug}/stream", {"slug": "bot"}, {"content": "Hi"}),
        ("chat/completions", {}, chat),
    ):
        case = schema[f"/api/v1/{path}"]["POST"].Case(path_parameters=names, body=body)
        headers = {"Authorization": f"Bearer {team.key}"}
        answer = case.call_and_validate(base_url=team.server_url, headers=headers, checks=CHECKS)
        assert answer.headers["content-type"] == ["text/event-stream"]
