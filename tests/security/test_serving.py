from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.mock import Say
from tests.support.processes import eventually
from tests.support.team import Api


@pytest.fixture
def server(server_process):
    return server_process


def test_requests_that_wait_hold_no_thread(server, team, mock):
    mock.answer(Say("OK", delay=600))
    team.assistant()
    team.case()
    suite, web = team.start_suite(), psutil.Process(server.process.pid)
    threads, sockets = web.num_threads(), len(web.net_connections())

    def wait(_):
        with Api(server.url, team.key) as waiter:
            return waiter.read(f"suite-runs/{suite['id']}", wait=60)["status"]

    with ThreadPoolExecutor(60) as pool:
        waiting = pool.map(wait, range(60))
        eventually(lambda: len(web.net_connections()) >= sockets + 50)
        assert web.num_threads() <= threads + 8  # The views' own pool may still have been growing.
        team.ok("POST", f"suite-runs/{suite['id']}/cancel")
        assert set(waiting) == {"cancelled"}
