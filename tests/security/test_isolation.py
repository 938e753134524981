"""Walks every model and every route, pages included. Nothing here lists them by hand."""

from types import SimpleNamespace

import pytest
from django.apps import apps

from tests.security.routes import request_for, routes, rows_of, values_of
from tests.support.dashboard import home
from tests.support.furnish import PRIVATE, SECRET, furnish
from tests.support.processes import eventually
from tests.support.team import SPEC, Api
from workspaces.models import Owned
from workspaces.models.base import UnscopedQuery

OPEN = [route for route in routes() if route.needs == ("nothing",)]
GUARDED = [route for route in routes() if route not in OPEN]


@pytest.fixture
def target(team, mock, visit):
    """A furnished workspace, which the test must leave as it was unless it sets `may_change`."""
    things = furnish(team, mock)
    visit(team).post("/assistants/bot/bench/say", data={"message": PRIVATE}).raise_for_status()
    eventually(lambda: not team.all("runs", source="bench", status="running"))
    viewer = (team.with_scopes("read"), visit(team, "viewer"))
    team.ok("POST", "assistants/bot/attachments", {"revision": "abc"})
    document, values = team.read("schema"), values_of(team.workspace)

    def walk(api, browser, among=GUARDED, most=None, under=""):
        """`(route, answers)`, with an answer for each thing that the route could name."""
        for route in among:
            client, request = api if route.is_api else browser, request_for(route, document, things)
            urls = [team.server_url + under + path for path in route.paths(values)[:most]]
            yield route, [client.request(route.method, url, **request) for url in urls]

    def stored():
        return rows_of(team.workspace) | dict.fromkeys(
            ("Attachment", "Lane")
        )  # Workers tidy these.

    return SimpleNamespace(walk=walk, things=things, viewer=viewer, stored=stored)


def statuses(answers):
    return {answer.status_code for answer in answers}


def test_every_table_of_ours_has_a_workspace_and_refuses_a_query_without_one():
    ours = [
        model
        for model in apps.get_models()
        if not model.__module__.startswith(("django", "allauth"))
    ]
    shared = {model.__name__ for model in ours if not issubclass(model, Owned)}
    assert shared == {"Workspace", "User", "Worker", "Counter", "Submission"}
    for model in ours:
        if issubclass(model, Owned):
            with pytest.raises(UnscopedQuery):
                model.objects.exists()
            with pytest.raises(UnscopedQuery):
                model.objects.of(None)


def test_only_these_routes_answer_without_a_key_or_a_login():
    beginnings = {route.pattern.removeprefix("/api/v1").strip("/^").split("/")[0] for route in OPEN}
    assert beginnings == {
        *("healthz", "readyz", "metrics", "schema", "docs", ""),
        *("login", "logout", "signup", "account", "invitations"),
    }


@pytest.mark.standalone
def test_nobody_and_a_revoked_key_get_nothing(target, team, visit):
    revoked = team.ok("POST", "api-keys", {"name": "old", "scopes": ["read", "write", "admin"]})
    team.ok("DELETE", f"api-keys/{revoked['id']}")
    before = target.stored()
    for route, answers in target.walk(Api(team.server_url), visit(), most=1):
        assert statuses(answers) == {401 if route.is_api else 302}, route
        assert route.is_api or answers[0].headers["Location"].startswith("/login"), route
    api_routes = [route for route in GUARDED if route.is_api]
    holder = Api(team.server_url, revoked["api_key"])
    for route, answers in target.walk(holder, None, api_routes, most=1):
        assert statuses(answers) == {401}, route
    assert target.stored() == before


@pytest.mark.standalone
def test_another_workspace_reads_and_changes_nothing(target, team, outsider, visit):
    before, browser = target.stored(), visit(outsider)
    named = [route for route in GUARDED if route.names_a_thing]
    creates_its_own = ("/push",)
    named.sort(key=lambda route: route.pattern.endswith(creates_its_own))
    for route, answers in target.walk(outsider, browser, named):
        assert route.pattern.endswith(creates_its_own) or statuses(answers) == {404}, route
        assert not any(PRIVATE in answer.text for answer in answers), route

    # With an assistant of the same name, and claiming to be in the other workspace.
    outsider.assistant()
    reading = [route for route in GUARDED if route.method == "GET" and "uuid" not in route.pattern]
    for claim in ({}, {"X-Workspace": str(team.workspace.id)}):
        browser.headers.update(claim)
        outsider.headers.update(claim)
        for route, answers in target.walk(outsider, browser, reading):
            assert max(statuses(answers)) < 500, route
            assert not any(PRIVATE in answer.text for answer in answers), route
    pages = [route for route in GUARDED if not route.is_api]
    for route, answers in target.walk(outsider, browser, pages, most=1, under=home(team)):
        assert statuses(answers) == {404}, route
    assert target.stored() == before


def test_ids_in_bodies_and_filters_reach_no_other_workspace(target, outsider, mock):
    before, theirs = target.stored(), target.things
    outsider.provider(mock.url)
    outsider.assistant()
    outsider.publish()
    case = outsider.case()
    suite, run = outsider.suite(), outsider.run(case)
    refused = [
        outsider.post("assistants/bot/suite-runs", json={"test_cases": [theirs["case"]]}),
        outsider.post(
            "assistants/bot/baselines/accept", json={"run": theirs["run"], "reason": "x"}
        ),
        outsider.post(
            "assistants/bot/run", json={"content": "Hi", "conversation_id": theirs["conversation"]}
        ),
        outsider.get(f"suite-runs/{suite['id']}/compare", params={"with": theirs["suite_run"]}),
        outsider.get(f"runs/{run['id']}/diff", params={"with": theirs["run"]}),
        outsider.get("assistants/bot/baselines/diff", params={"run": theirs["run"]}),
        outsider.get("assistants/bot/baselines/diff", params={"suite_run": theirs["suite_run"]}),
    ]
    assert statuses(refused) <= {400, 404}
    assert outsider.all("runs", suite_run=theirs["suite_run"]) == []
    assert outsider.all("runs", test_case=theirs["case"]) == []
    borrowed = {"name": "borrowed", "content": [{"type": "url", "file_uri": theirs["upload"]}]}
    tool = {"id": "t", "url": mock.origin, "headers": {"Authorization": {"secret": "SHOP"}}}
    for body in ({"tests": [borrowed]}, {"spec": SPEC | {"tools": [tool]}}):
        mock.requests.clear()
        started = outsider.post("assistants/bot/suite-runs", json=body)
        if started.is_success:
            outsider.ended("suite-runs", started.json())
        sent = [str(request.body) + str(request.headers) for request in mock.requests]
        assert not any(PRIVATE in text or SECRET in text for text in sent)
    assert target.stored() == before


@pytest.mark.standalone
def test_a_viewer_changes_nothing(target):
    before = target.stored()
    in_a_workspace = [route for route in GUARDED if route.needs != ("login",)]
    for route, answers in target.walk(*target.viewer, in_a_workspace):
        if "read" not in route.needs:
            assert 403 in statuses(answers) <= {403, 404}, route
        assert max(statuses(answers)) < 500, route
    assert target.stored() == before


@pytest.mark.standalone
def test_the_owner_reaches_every_route_and_sees_no_secret(target, team, visit):
    """This also shows that the walks above named real things."""
    ends = ("delete", "remove", "revoke", "withdraw", "archive")

    def harm(route):
        removes = route.method == "DELETE" or route.pattern.endswith(ends)
        return (
            route.method != "GET",
            removes,
            not route.names_a_thing,
            "slug" in route.pattern and -len(route.pattern),
        )

    for route, answers in target.walk(team, visit(team), sorted(GUARDED, key=harm)):
        assert max(statuses(answers)) < 500, route
        assert not any(SECRET in answer.text for answer in answers), route
        if route.method == "GET":
            assert statuses(answers) - {401, 403, 404}, route
