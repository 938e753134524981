import contextlib
import json
from types import SimpleNamespace

import pytest

from tests.support.databases import migrated_postgres
from tests.support.processes import (
    Redis,
    Server,
    Worker,
    environment,
    eventually,
    manage,
)
from tests.support.team import Api, Team


def workers_seen(server):
    return Api(server.url).get(f"{server.url}/readyz").json().get("workers")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The hosted shape on real processes: PostgreSQL, Redis, a web process and two workers."""
    with contextlib.ExitStack() as stack:
        postgres, redis = stack.enter_context(migrated_postgres()), stack.enter_context(Redis())
        env = environment(
            tmp_path_factory.mktemp("cluster"),
            DATABASE_URL=postgres.url,
            REDIS_URL=redis.url,
            GREENROOM_ALLOW_OUTBOUND="127.0.0.0/8",
            GREENROOM_LEASE_SECONDS="4",
            GREENROOM_WORKER_CONCURRENCY="10",
            GREENROOM_METRICS_TOKEN="metrics-token",
        )
        web = stack.enter_context(Server(env, "--no-worker"))
        workers = [stack.enter_context(Worker(env)) for _ in range(2)]

        def new_team(mock, **provider):
            made = manage(env, "create_workspace", "Team", "--owner", "owner@example.com")
            team = Team(web.url, json.loads(made.stdout)["api_key"])
            team.provider(mock.url, **provider)
            team.assistant(parameters={"max_tokens": 8})
            eventually(lambda: workers_seen(web) >= 2)
            return team

        yield SimpleNamespace(
            env=env, postgres=postgres, redis=redis, web=web, workers=workers, new_team=new_team
        )
