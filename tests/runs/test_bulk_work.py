"""Work that takes several steps, and runs that are claimed ahead."""

import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

from tests.support.mock import Say
from tests.support.processes import eventually

CAP = 10


def import_rows(team, count, word):
    rows = "name,content\n" + "".join(f"case {n},{word} {n}\n" for n in range(count))
    return team.ok("POST", "assistants/bot/test-cases/import", files={"file": ("a.csv", rows)})


def test_runs_that_are_claimed_ahead_keep_the_cap_and_are_each_played_and_paid_once(team, mock):
    prices = {"mock": {"input": "1", "output": "1"}}
    team.ok("PATCH", "providers/main", {"max_concurrency": CAP, "prices": prices})
    team.ok("POST", "wallet/credit", {"amount": "100"})
    team.assistant(parameters={"max_tokens": 8})
    slots, overflows, release = threading.Semaphore(CAP), [], threading.Event()

    def answer(request):
        if not slots.acquire(blocking=False):
            overflows.append(request)
        release.wait(60)
        slots.release()
        return "OK"

    mock.answer(answer)
    team.cases(*[{"repeats": 10}] * 8)
    started = team.start_suite()
    # Each run sets one dollar aside, and as many wait as are playing.
    eventually(lambda: Decimal(team.read("wallet")["reserved"]) == 2 * CAP)
    assert len(team.all("runs", status="running")) == CAP
    release.set()
    suite = team.ended("suite-runs", started)
    assert (suite["counts"]["passed"], len(mock.requests), overflows) == (8, 80, [])
    eventually(lambda: Decimal(team.read("wallet")["reserved"]) == 0)
    assert Decimal(team.read("wallet")["balance"]) == 100 - Decimal(suite["usage"]["cost"]) < 100


def test_a_large_suite_run_is_cancelled_whole_and_frees_all_its_money(team, mock):
    prices = {"mock": {"input": "1", "output": "1"}}
    team.ok("PATCH", "providers/main", {"max_concurrency": CAP, "prices": prices})
    team.ok("POST", "wallet/credit", {"amount": "100"})
    team.assistant(parameters={"max_tokens": 8})
    mock.answer(Say("OK", delay=60))
    team.cases(*[{"repeats": 20}] * 60)
    started = team.start_suite()
    eventually(lambda: Decimal(team.read("wallet")["reserved"]) == 2 * CAP)
    suite = team.ok("POST", f"suite-runs/{started['id']}/cancel")
    assert (suite["status"], suite["counts"]["cancelled"]) == ("cancelled", 60)
    assert team.all("runs", status="queued") == []
    assert {case["last_run_status"] for case in team.all("assistants/bot/test-cases")} == {"idle"}
    eventually(lambda: Decimal(team.read("wallet")["reserved"]) == 0)
    assert len(mock.requests) <= CAP

    team.ok("DELETE", "assistants/bot")
    assert team.all("runs") == []


def test_two_imports_at_once_each_end_whole_and_neither_is_seen_in_part(team):
    team.assistant()
    count, seen = 900, set()
    with ThreadPoolExecutor(2) as pool:
        imports = [pool.submit(import_rows, team, count, word) for word in ("One", "Two")]
        while True:
            ended = all(each.done() for each in imports)
            cases = team.read("assistants/bot/test-cases", page_size=1000)["results"]
            seen.add((len(cases), len({case["content"].split()[0] for case in cases})))
            if ended:
                break
    assert seen - {(0, 0)} == {(count, 1)}
    reports = sorted((each.result()["created"], each.result()["updated"]) for each in imports)
    assert reports == [(0, count), (count, 0)]


def test_callers_that_run_the_gate_at_once_pay_for_each_case_once(team, mock):
    team.assistant()
    mock.answer(Say("OK", delay=60))
    import_rows(team, 800, "Question")
    with ThreadPoolExecutor(3) as pool:
        answers = pool.map(lambda _: team.ok("POST", "assistants/bot/gate/run"), range(3))
        [started] = [answer["suite_run"] for answer in answers if answer["suite_run"]]
    assert team.ok("POST", f"suite-runs/{started}/cancel")["counts"]["total"] == 800
