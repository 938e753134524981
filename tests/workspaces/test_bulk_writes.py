from concurrent.futures import ThreadPoolExecutor, wait
from uuid import UUID

import pytest
from django.db import connection

from runs.models import Run
from workspaces.db.bulk import updates
from workspaces.db.locks import locked
from workspaces.ids import new_id


@pytest.mark.standalone
def test_sqlite_updates_many_rows_without_reading_the_whole_table(server):
    if connection.vendor != "sqlite":
        pytest.skip("It is about SQLite's planner.")
    rows = [{"id": new_id(), "status": "queued"} for _ in range(1023)]
    for statement in updates(Run, new_id(), rows):
        with connection.cursor() as cursor:
            cursor.execute(f"EXPLAIN QUERY PLAN {statement.sql}", statement.parameters)
            [step] = [step for *_, step in cursor.fetchall() if " old" in step]
        assert step.startswith("SEARCH old USING INDEX sqlite_autoindex")


def test_a_write_waits_for_another_writer_and_then_succeeds(team):
    with ThreadPoolExecutor(1) as pool:
        with locked(UUID(team.read("workspace")["id"])):
            created = pool.submit(team.assistant)
            assert not wait([created], timeout=0.5).done
        assert created.result()["slug"] == "bot"
