"""The guard in a running server. Every address here is a loopback server of the test's own."""

import gzip
import json

import pytest

from tests.support.answers import assert_errored
from tests.support.databases import migrated_environment
from tests.support.mock import Mock, Raw, Say
from tests.support.processes import Server, manage
from tests.support.team import Team

pytestmark = pytest.mark.standalone


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    """A server that may reach two mocks and not a third, with an operator's variables set."""
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "netrc").write_text("default login OPERATOR password OPERATOR\n")
    with Mock() as allowed, Mock() as named, Mock() as barred:
        variables = {
            "GREENROOM_ALLOW_OUTBOUND": f"127.0.0.1:{allowed.port}, localhost:{named.port}",
            "NETRC": str(folder / "netrc"),
            "OPENAI_CUSTOM_HEADERS": "Authorization: OPERATOR",
            "OPENAI_BASE_URL": barred.url,
            **dict.fromkeys(("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"), "OPERATOR"),
            **dict.fromkeys(("HTTP_PROXY", "http_proxy", "ALL_PROXY"), barred.origin),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), ""),
        }
        env = migrated_environment(folder / "data", **variables)
        with Server(env) as server:
            made = manage(env, "create_workspace", "Guarded", "--owner", "owner@example.com")
            with Team(server.url, json.loads(made.stdout)["api_key"]) as team:
                team.provider(allowed.url, max_retries=0)
                yield team, allowed, named, barred


def test_no_variable_of_the_operators_affects_a_tenants_request(installation):
    team, allowed, _, barred = installation
    allowed.answer("OK")
    assert team.play()["status"] == "passed"
    sent = {name.lower() for name in allowed.requests[-1].headers}
    usual = {"host", "user-agent", "accept", "accept-encoding", "content-type", "content-length"}
    assert (sent, barred.requests) == (usual, [])


def test_an_address_that_is_not_allowed_is_refused_however_it_is_written(installation):
    team, allowed, named, barred = installation
    allowed.answer(Raw(302, "", {"Location": barred.origin}))
    urls = {
        "literal": barred.origin,
        "name": f"http://localhost:{barred.port}",
        "mapped": f"http://[::ffff:127.0.0.1]:{barred.port}",
        "redirect": allowed.origin,
        "allowed only by name": named.origin,
    }
    cases = {name: {"content": [{"type": "url", "file_uri": url}]} for name, url in urls.items()}
    cases["number"] = {"content": [{"type": "url", "file_uri": f"http://2130706433:{barred.port}"}]}
    runs = team.play_all(cases)
    assert_errored(runs, dict.fromkeys(urls, "GREENROOM_ALLOW_OUTBOUND") | {"number": "fetched"})
    assert barred.requests == []


def test_providers_agents_tools_and_checks_all_pass_the_guard(installation):
    team, allowed, _, barred = installation
    team.provider(barred.url, name="barred")
    allowed.answer(Say(tool_calls=[("look", {})]), "OK")
    tool = {"id": "look", "url": barred.origin, "effects": "read", "case_runs": "live"}
    for run in (
        team.play({"tools": [tool]}),
        team.play({"provider": "barred"}),
        team.play({"agent": {"url": barred.url}}),
        team.play(evaluations=[{"type": "http", "url": barred.origin}]),
    ):
        assert "GREENROOM_ALLOW_OUTBOUND" in json.dumps(run)
    assert barred.requests == []


def test_a_host_may_be_allowed_by_name(installation):
    team, _, named, _ = installation
    team.provider(f"http://LocalHost:{named.port}/v1", name="named")
    assert team.play({"provider": "named"})["status"] == "passed"


def test_an_answer_is_measured_after_it_is_decompressed(installation):
    team, allowed, _, _ = installation
    packed = Raw(200, gzip.compress(b" " * 30_000_000), {"Content-Encoding": "gzip"})
    allowed.answer(packed)
    cases = {"model": {}, "page": {"content": [{"type": "url", "file_uri": allowed.origin}]}}
    assert_errored(team.play_all(cases), {"model": "limit of 2 MB", "page": "limit of 25 MB"})
