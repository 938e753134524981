"""Trials are opened a few at a time, and opening survives an interruption."""

from contextlib import contextmanager
from itertools import count

from releases.against import opening
from workspaces.db.locks import Busy, Steps


def test_each_failure_gets_one_trial_though_the_lock_is_lost_between_steps(
    stage, team, monkeypatch
):
    names, calls, sizes = [f"case{number}" for number in range(5)], count(1), []
    stage.publish(*names)
    stage.script("new", **dict.fromkeys(names, "-"))

    class Interrupted(Steps):
        @contextmanager
        def locked(self):
            if next(calls) == 2:
                raise Busy
            with super().locked() as workspace:
                yield workspace

    def insert_rows(model, workspace_id, rows, insert=opening.insert_rows, **shared):
        sizes.append(len(rows))
        insert(model, workspace_id, rows, **shared)

    monkeypatch.setattr(opening, "ROWS_PER_STEP", 2)
    monkeypatch.setattr(opening, "Steps", Interrupted)
    monkeypatch.setattr(opening, "insert_rows", insert_rows)

    cases = team.suite(against="published")["verdict"]["cases"]

    assert [(case["name"], case["verdict"]) for case in cases] == [(n, "regressed") for n in names]
    assert [size for size in sizes if size] == [2, 2, 1]
