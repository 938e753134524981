import threading

import pytest

from workspaces.db.fair_pool import FairPool, tenant


def submit(pool, owner, function, *arguments):
    token = tenant.set(owner)
    try:
        return pool.submit(function, *arguments)
    finally:
        tenant.reset(token)


def test_a_newcomer_gets_a_thread_while_several_tenants_ask_for_all_of_them():
    release = threading.Event()
    with FairPool(4, "test") as pool:
        stuck = [submit(pool, owner, release.wait, 60) for owner in "ABCDE" for _ in range(20)]
        try:
            assert submit(pool, "newcomer", str, 1).result(30) == "1"
            assert not any(job.done() for job in stuck)
        finally:
            release.set()
        assert all(job.result(30) for job in stuck)


def test_a_job_that_fails_or_is_cancelled_gives_its_thread_back():
    release = threading.Event()
    with FairPool(1, "test") as pool:
        submit(pool, "A", release.wait, 60)
        cancelled, failing, last = (submit(pool, "A", int, text) for text in ("1", "x", "3"))
        assert cancelled.cancel()
        release.set()
        assert last.result(30) == 3
        with pytest.raises(ValueError, match="invalid literal"):
            failing.result()
