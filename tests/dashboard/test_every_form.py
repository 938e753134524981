"""Sends every form twice. The forms come from the URL resolver and the pages, not from a list."""

import json
import uuid
from functools import partial

import pytest

from tests.security.routes import routes, rows_of, values_of
from tests.support.crawl import crawl, forms_on
from tests.support.dashboard import home
from tests.support.furnish import PRIVATE, furnish
from tests.support.mock import Say
from tests.support.processes import eventually
from tests.support.proposing import asking, is_proposing

PAGES = [route for route in routes() if not route.is_api and route.needs != ("nothing",)]
# The account's own forms belong to no workspace. test_sending.py sends those twice.
POSTS = {r.pattern for r in PAGES if r.method == "POST" and not r.pattern.startswith("/account/")}
# The walk would prove little if its typing were refused everywhere, so these must have acted.
MUST_ACT = {
    *("/workspace/wallet", "/workspace/keys", "/workspace/members", "/workspaces/new"),
    *("/assistants/<slug:slug>/experiments/new", "/suite-runs/<uuid:id>/blame"),
    *("/assistants/new", "/runs/<uuid:id>/save-as-test", "/test-cases/<uuid:id>/run"),
    *(f"/assistants/<slug:slug>/{end}" for end in ("tests/new", "tests/run", "bench/say")),
    "/workspace/delete",
}
# Workers add and tidy these in their own time.
KEPT_BY_WORKERS = {"Attachment", "Lane", "RateLimit", "SpanGroup", "Transcript"}
CSV = ("cases.csv", b"name,question\nimported,Hello")


def typed_into(form, mock):
    """What a user might type in the empty controls that a form needs."""
    unique = f"typed{uuid.uuid4().hex[:8]}"
    examples = {
        **dict.fromkeys(("name", "message", "message.text", "prompt", "reason", "value"), unique),
        **dict.fromkeys(("base_url", "origin"), mock.origin),
        "model": "mock",
        "amount": "5",
        "max_runs": "1",
        "email": f"{unique}@example.com",
        "confirm": "bot" if "slug" in form.route else "Test",
    }
    return {
        control.name: examples.get(control.name, unique)
        for control in form.blanks
        if control.get("type") != "file"
        and (control.name in examples or "required" in control.attrib)
    }


def send_twice(owner, form, mock, between):
    data = form.values | typed_into(form, mock) | form.button
    headers = {"Referer": str(owner.base_url.join(form.page))}
    if not form.is_plain:
        headers["X-Submission"] = uuid.uuid4().hex
    files = {"file": CSV} if form.takes_a_file else None
    request = {"data": data, "headers": headers, "files": files}
    first = owner.post(form.address, **request)
    state = between()
    return first, state, owner.post(form.address, **request)


def slow_or_refusing(request):
    if "webhook-id" in request.headers:
        return "OK"
    if request.said == "Wait":
        return Say("Late", delay=600)
    if is_proposing(request):
        return json.dumps(asking("proposed", "missing"))
    return "No" if "Refuse." in str(request.body) else "OK"


def rank(form):
    """Of the forms of one kind, that of the furnished assistant has the most to act on."""
    return "/bot" in form.address, form.is_plain


def order(form):
    """Running work is cancelled before it ends, and what others need is removed last."""
    words = (
        "archive",
        "withdraw",
        "revoke",
        "remove",
        "delete",
        "slug>/delete",
        "workspace/delete",
    )
    if "cancel" in form.kind:
        return -2 if form.route.startswith("/runs") else -1
    return max((place for place, word in enumerate(words, 1) if word in form.kind), default=0)


@pytest.fixture
def owner(team, outsider, mock, visit):
    """Has a furnished workspace, and another with things of the same names."""
    from workspaces.models import Member

    furnish(team, mock)
    Member.objects.create(workspace=outsider.workspace, user=team.owner, role="owner")
    outsider.provider(mock.url)
    outsider.assistant()
    return visit(team)


@pytest.fixture
def states(owner, team, mock, visit):
    """Brings about the states in which only some forms are drawn, and returns their pages."""
    from workspaces.models import ApiKey

    team.assistant(**team.read("assistants/bot")["draft"] | {"max_steps": 5})
    team.suite()
    team.publish()
    team.case(name="not run yet")
    editor = visit(team, "editor").user
    ApiKey.objects.of(team.workspace).filter(name=PRIVATE).update(made_by=editor.email)

    team.assistant("asks", tools=[{"id": "lookup"}], approvals={"lookup": "user"})
    owner.post(f"{home(team)}/assistants/asks/bench/say", data={"message": "Hi"}).raise_for_status()

    team.assistant("paths", tools=[{"id": "lookup"}])
    team.case("paths", stubs={"lookup": {}})
    team.suite("paths", repeats=3)
    team.ok("POST", "assistants/paths/baselines/update")
    mock.answer(slow_or_refusing)
    team.suite("paths")
    unbuilt = team.case("paths", name="unbuilt", evaluations=[{"type": "baseline"}])
    errored = team.run(unbuilt)

    team.assistant("blamed", prompt="Be kind.")
    team.case("blamed", evaluations=[{"type": "contains", "value": "OK"}])
    team.suite("blamed")
    team.publish("blamed")
    team.assistant("blamed", prompt="Be kind. Refuse.")
    experiments = [
        team.ended("experiments", team.ok("POST", "assistants/blamed/experiments", body))
        for body in (
            {"kind": "blame", "max_runs": 100},
            {"kind": "suggest", "rules": ["Be kind."]},
            {"kind": "matrix", "variants": [{"name": "other", "spec": {"model": "other"}}]},
        )
    ]
    team.assistant("blamed", prompt="Be kind. Refuse. Smile.")
    regressed = team.suite("blamed", against="published")

    team.assistant("slow")
    team.cases({"content": "Wait"}, {"content": "Wait"}, slug="slow")
    going = team.start_suite("slow")
    waiting = team.all("runs", assistant="slow")[0]
    matrix = {"kind": "matrix", "variants": [{"name": "draft"}]}
    experiments.append(team.ok("POST", "assistants/slow/experiments", matrix))
    return [
        *(f"/experiments/{each['id']}" for each in experiments),
        *(f"/suite-runs/{regressed['id']}/blame", "/assistants/blamed/publish/blame"),
        f"/start/result/{unbuilt['id']}",
        *(f"/runs/{run['id']}" for run in (errored, waiting)),
        f"/suite-runs/{going['id']}",
        "/assistants/bot/draft/tools?edited=lookup",
        *("/assistants/asks/bench", "/assistants/paths/tests/baselines"),
    ]


def ids_once_settled(workspace, user):
    """Wait for the work that a form began, then list the rows and the user's workspaces."""
    from experiments.models import Experiment
    from runs.models import Run, SuiteRun
    from workspaces.db.locks import owned_models
    from workspaces.models import Member

    def going(model):
        return model.objects.of(workspace).filter(finished_at=None).exclude(assistant__slug="slow")

    eventually(lambda: not (going(Experiment).exists() or going(SuiteRun).exists()), seconds=180)
    eventually(lambda: not going(Run).filter(ending=None).exists())  # A pause has an ending.
    made = {}
    for model in owned_models():
        rows = model.objects.of(workspace).order_by("id")
        if any(field.attname == "run_id" for field in model._meta.fields):
            rows = rows.filter(run_id=None)  # A run's charge may come late, and the run counts.
        if model.__name__ not in KEPT_BY_WORKERS:
            made[model.__name__] = list(rows.values_list("id", flat=True))
    return made, Member.everywhere.filter(user=user).count()


def test_every_form_acts_once_and_in_its_own_workspace(owner, states, team, outsider, mock):
    workspace, values = team.workspace, values_of(team.workspace)
    paths = [path for route in PAGES if route.method == "GET" for path in route.paths(values)]
    seeds = [home(team) + path for path in paths + states]
    forms = [form for form in crawl(owner, seeds, home(team), rank) if form.route in POSTS]
    theirs, reached, acted = rows_of(outsider.workspace), set(), set()
    settled = partial(ids_once_settled, workspace, owner.user)

    for found in sorted(forms, key=order):
        fresh = [each for each in forms_on(owner, found.page)[0] if each.is_like(found)]
        owner.get(f"{home(outsider)}/workspace")  # Another tab opens the other workspace.
        before = settled()
        first, once, second = send_twice(owner, (fresh or [found])[-1], mock, settled)

        assert first.status_code < 500, found.kind
        twice = settled()
        tables = [name for name, ids in twice[0].items() if ids != once[0][name]]
        assert twice == once, f"{found.kind} acted twice, in {tables}"
        if "event-stream" in first.headers.get("Content-Type", ""):
            assert second.status_code == 409, found.kind
        elif first.status_code < 400:
            assert (second.status_code, second.text) == (first.status_code, first.text), found.kind
        for name in ("Location", "HX-Redirect"):
            assert first.headers.get(name) == second.headers.get(name), found.kind
            assert home(outsider) not in first.headers.get(name, ""), found.kind
        reached |= {found.route} if first.status_code < 400 else set()
        acted |= {found.route} if once != before else set()

    assert rows_of(outsider.workspace) == theirs
    assert sorted(POSTS - reached) == [], "No page showed a form that these routes took."
    assert sorted(MUST_ACT - acted) == []
