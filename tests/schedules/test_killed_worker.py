import sqlite3
import threading
from contextlib import closing

import pytest

from tests.support.databases import migrated_environment
from tests.support.processes import Server, Worker, eventually
from tests.support.receiver import Receiver, verified
from tests.support.team import Team
from tests.verdicts.stage import RIGHT

pytestmark = pytest.mark.standalone


def test_with_one_of_two_workers_killed_it_fires_once_and_its_alert_outlasts_an_outage(
    tmp_path, mock
):
    env = migrated_environment(
        tmp_path,
        GREENROOM_ALLOW_OUTBOUND="127.0.0.0/8",
        GREENROOM_LEASE_SECONDS="4",
        GREENROOM_WORKER_CONCURRENCY="1",
    )
    held, is_killed = [], threading.Event()

    def changed_model(request):
        held.append(request)
        is_killed.wait(120)
        return "wrong" if request.said == "broke" else "right"

    with (
        Worker(env) as first,
        Worker(env),
        Server(env, "--no-worker") as web,
    ):
        team = Team(web.url, web.printed("API key"))
        team.provider(mock.url)
        team.assistant()
        team.cases(*({"name": n, "content": n, "evaluations": RIGHT} for n in ("broke", "fine")))
        mock.answer("right")
        team.suite(repeats=8)
        team.publish()
        mock.answer(changed_model)
        with Receiver() as down:
            down.add_to(team, "suite_run.failed")
        schedule = team.ok("POST", "assistants/bot/schedules", {"cron": "0 3 29 2 *"})
        with closing(sqlite3.connect(next(tmp_path.rglob("*.sqlite3")), 60)) as database, database:
            database.execute("UPDATE schedules_schedule SET next_at = '2000-02-29 03:00:00'")

        eventually(lambda: len(held) == 2)  # Each worker has one slot, so each holds a run.
        first.kill()
        is_killed.set()
        eventually(lambda: any(each["error"] for each in down.deliveries()))
        with Receiver(down.port) as back:
            eventually(lambda: down.deliveries(status="delivered"))
        [delivery], [request] = down.deliveries(), back.requests
        [firing] = team.all(f"schedules/{schedule['id']}/firings")

    accepted = verified(request, down.webhook["secret"])
    assert (accepted, delivery["attempts"] > 1) == (delivery["body"], True)
    assert (accepted["data"]["id"], accepted["data"]["status"]) == (firing["suite_run"], "failed")
    assert accepted["data"]["diagnosis"]["dropped"] == ["broke"]
    assert accepted["data"]["counts"]["passed"] == 1
