"""Each test process serves Greenroom on its own threads, and each test has its own workspace.

Workspaces keep tests apart, so the database is never emptied, and a test can set up in it what no
route can. `GREENROOM_TEST_HOSTED=1` uses PostgreSQL and Redis, which are started here.
"""

import contextlib
import os
import signal
import tempfile
import uuid

import httpx
import pytest
from hypothesis import settings as hypothesis_settings

from tests.support.cli import Cli
from tests.support.databases import migrated_environment, migrated_postgres
from tests.support.mock import Mock
from tests.support.processes import ROOT, Redis, Server, can_host, environment
from tests.support.team import Team

pytest_plugins = ["tests.support.sandbox", "tests.support.dashboard"]

HOSTED = bool(os.environ.get("GREENROOM_TEST_HOSTED"))
REAL_MODEL = os.environ.get("GREENROOM_TEST_MODEL_URL")
SLOWEST = ("tests/hosting", "tests/security", "tests/agents", "tests/dashboard/test_story")
# These rest on queries, locks and queues. The other folders use the same services on SQLite.
ON_POSTGRES = ("runs", "production", "workspaces", "releases", "traces", "schedules", "webhooks")

collect_ignore = ["promises/releases"]  # The client's plugin would run the suite files there.

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_configure(config):
    # A background job ignores Ctrl-C, and so would the processes that the tests send it to.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    only_hands_out_tests = config.getoption("numprocesses") and not hasattr(config, "workerinput")
    paths = [config.invocation_params.dir / argument for argument in config.args]
    only_the_engine = all(path.resolve().is_relative_to(ROOT / "tests/engine") for path in paths)
    if not (only_hands_out_tests or only_the_engine):
        _set_up_django(config)


def _set_up_django(config):
    """The settings read the environment, so the services that it names are started first."""
    import django
    from django.conf import settings

    stack = contextlib.ExitStack()
    config.add_cleanup(stack.close)
    data_dir = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    env = (environment if HOSTED else migrated_environment)(data_dir)
    env["GREENROOM_ALLOW_OUTBOUND"] = "127.0.0.0/8,::1"  # As `serve` allows on one machine.
    if HOSTED:
        env["DATABASE_URL"] = stack.enter_context(migrated_postgres()).url
        env["REDIS_URL"] = stack.enter_context(Redis()).url
    options = {name: value for name, value in os.environ.items() if "GREENROOM_TEST_" in name}
    os.environ.clear()
    os.environ.update(options)
    os.environ.update(env, DJANGO_SETTINGS_MODULE="config.settings")
    config.server_env = env
    django.setup()
    quick_hasher = "django.contrib.auth.hashers.MD5PasswordHasher"
    settings.PASSWORD_HASHERS = [quick_hasher, *settings.PASSWORD_HASHERS]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(SLOWEST))  # So that none ends alone.
    for item in items:
        if "server" not in item.fixturenames or "cli" in item.fixturenames:
            item.add_marker(pytest.mark.standalone)
        if "browse" in item.fixturenames:
            item.add_marker(pytest.mark.browser)
        is_apart = any(map(item.get_closest_marker, ("standalone", "browser", "real_model")))
        if item.path.parent.name in ON_POSTGRES and not is_apart:
            item.add_marker(pytest.mark.on_postgres)


def pytest_runtest_setup(item):
    if item.get_closest_marker("hosted") and not can_host():
        pytest.skip("PostgreSQL and Redis are not installed")
    if item.get_closest_marker("real_model") and not REAL_MODEL:
        pytest.skip("GREENROOM_TEST_MODEL_URL is not set")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (server := item.funcargs.get("server")):
        report.sections.append(("The end of the server's log", server.output[-3000:]))
    return report


@pytest.fixture(scope="session")
def django_db_setup():
    """Replaces pytest-django's own, since the settings already name a migrated copy."""


@pytest.fixture(scope="session")
def in_process_server(pytestconfig, django_db_setup, django_db_blocker):
    from tests.support.in_process import InProcessServer

    with django_db_blocker.unblock(), InProcessServer(pytestconfig.server_env) as running:
        yield running


@pytest.fixture(scope="session")
def server(in_process_server):
    return in_process_server


@pytest.fixture(scope="module")
def server_process(in_process_server):
    """`manage.py serve` and its worker on the same database, for tests about those processes."""
    with in_process_server.worker_paused(), Server(in_process_server.env) as running:
        yield running


@pytest.fixture
def new_team(server):
    """Makes an empty workspace. Its `Team` has `workspace` and `owner`, the rows themselves."""
    from workspaces.access.keys import NewKey, create_key
    from workspaces.access.members import NewWorkspace, create_workspace
    from workspaces.actors import SCOPES, Actor

    with contextlib.ExitStack() as stack:

        def make():
            email = f"owner-{uuid.uuid4().hex[:8]}@example.com"
            member = create_workspace(NewWorkspace(name="Test", owner=email))
            _, key = create_key(Actor.member(member), NewKey(name="all", scopes=list(SCOPES)))
            team = stack.enter_context(Team(server.url, key))
            team.workspace, team.owner = member.workspace, member.user
            return team

        yield make


@pytest.fixture
def mock():
    with Mock() as running:
        yield running


@pytest.fixture
def shop():
    """A second mock, which serves the tools of `tests/support/shop.py`."""
    with Mock() as running:
        running.answer({"status": "lost", "total": 40})
        yield running


@pytest.fixture
def team(new_team, mock):
    """A workspace whose provider `main` is the mock, with no retries."""
    team = new_team()
    team.provider(mock.url, max_retries=0)
    return team


@pytest.fixture
def cli(team, tmp_path):
    """The `greenroom` command, run in `tmp_path` with the key of `team`."""
    return Cli(team, tmp_path)


@pytest.fixture
def outsider(new_team):
    return new_team()


@pytest.fixture
def real_model(new_team):
    """A workspace whose provider `main` is a real server, with a model named `smol`."""
    httpx.get(REAL_MODEL.removesuffix("/v1") + "/health").raise_for_status()
    team = new_team()
    team.provider(REAL_MODEL, api_key="test-key", max_concurrency=1)
    return team
