from assistants.models import Version
from engine.verdicts import drops
from engine.verdicts.drops import Counts, Found, next_step
from runs.models import Result
from schedules import records

GROUPS = ("dropped", "flaky", "already_failing", "undecided", "errored")


def groups(suite):
    return {group: names for group in GROUPS if (names := suite["diagnosis"][group])}


def test_the_first_night_after_publishing_names_the_cases_of_each_group(nights):
    nights.publish("fine", "broke", "wavers", "unclear", "down")
    nights.add("never")
    nights.script("old", broke="-", wavers="-|+", unclear="-|!", down="!", never="-")
    nights.schedule(against="published")
    suite = nights.night()

    assert suite["status"] == "failed"
    assert groups(suite) == {
        "dropped": ["broke"],
        "flaky": ["wavers"],
        "already_failing": ["never"],
        "undecided": ["unclear"],
        "errored": ["down"],
    }
    assert suite["reason"].startswith('Confirmed drop: "broke". Undecided: "unclear".')
    worst = suite["diagnosis"]["cases"][0]
    assert worst["reason"] == 'The check "equals" passed 1 of 1 earlier run, and 0 of 24 re-runs.'
    assert (suite["counts"]["total"], suite["counts"]["failed"]) == (6, 4)
    assert suite["diagnosis"]["extra_runs"] == nights.calls.total() - 6


def test_a_drop_stays_a_drop_however_many_nights_follow_until_it_passes(nights, monkeypatch):
    monkeypatch.setattr(records, "RECORD_RESULTS", 2)
    nights.publish("a")
    nights.script("old", a="-")
    nights.team.suite(version="published", repeats=5)  # Someone meets the drop before the night.
    nights.schedule()
    first, *later = (nights.night()["diagnosis"]["cases"][0] for _ in range(4))
    assert (first["outcome"], first["since"]) == ("dropped", None)
    for case in later:
        assert (case["outcome"], case["earlier"]) == ("dropped", {"passed": 1, "runs": 1})
        assert (case["reruns"]["runs"], case["since"]) == (4, later[0]["since"])
    assert later[0]["since"]

    nights.script("old", a="+-----|+")
    assert nights.night()["status"] == "passed"
    assert groups(nights.night()) == {"flaky": ["a"]}


def test_a_flaky_case_raises_no_alert_but_a_new_case_that_never_passes_does(nights):
    nights.publish("wavers")
    nights.script("old", wavers="-|+")
    nights.schedule()
    assert nights.night()["status"] == "passed"
    nights.add("new")
    nights.script("old", new="-")
    suite = nights.night()
    assert (suite["status"], groups(suite)) == ("failed", {"already_failing": ["new"]})


def test_a_case_that_never_passed_and_was_published_so_raises_no_alert(nights, team):
    nights.publish("a")
    nights.script("old", a="-")
    # This is how a version looks that went out with the case failing on both sides.
    Result.objects.of(team.workspace).update(passed=0, failed=8, checks={"equals": [0, 8]})
    version = Version.objects.of(team.workspace).get()
    version.results[0]["status"] = "failed"
    version.save()
    nights.schedule()
    suite = nights.night()
    assert (suite["status"], groups(suite)) == ("passed", {"already_failing": ["a"]})
    assert nights.calls == {("old", "a"): 1}


def test_scheduled_results_change_no_gate_status_or_history(nights, team):
    nights.publish("a")
    team.suite()

    def standing():
        paths = ("gate", "test-cases", "flaky-cases", "coverage")
        return [team.read(f"assistants/bot/{path}") for path in paths]

    before = standing()
    nights.script("new", a="-")
    nights.script("old", a="-+")
    nights.schedule(version="draft")
    assert groups(nights.night()) == {"dropped": ["a"]}
    assert standing() == before

    nights.schedule(repeats=20)
    nights.night()
    nights.script("old", a="+")
    nights.script("new", a="-|+")
    [examined] = nights.against()["verdict"]["cases"]
    assert (examined["stored"], examined["reference"]["runs"] > 0) == (None, True)


def test_cases_that_each_seem_flaky_fail_the_firing_when_all_fell_together(nights):
    names = [f"case {number}" for number in range(10)]
    nights.publish(*names)
    nights.team.suite(version="published", repeats=3)
    nights.script("old", **dict.fromkeys(names, "-+"))
    nights.schedule()
    suite = nights.night()
    assert (suite["status"], suite["diagnosis"]["broad_drop"]) == ("failed", True)
    assert groups(suite) == {"flaky": names}


def test_a_flaky_case_that_never_passes_again_is_confirmed_after_some_nights(nights, monkeypatch):
    monkeypatch.setattr(drops, "LONG_STREAK", 9)
    nights.publish("a")
    nights.script("old", a="--+-|-")
    nights.team.suite(version="published", repeats=4)
    nights.schedule()
    assert [groups(nights.night()) for _ in range(2)] == [{"flaky": ["a"]}, {"dropped": ["a"]}]


def counts(passed, failed, **checks):
    return Counts(passed, failed, 0, checks)


def test_a_check_that_always_wavered_hides_no_other_that_broke():
    record = counts(0, 30, judge=[0, 30], refund=[30, 0])
    first = counts(0, 1, judge=[0, 1], refund=[0, 1])
    assert next_step(record, first, Counts(), examined=5) == 4
    reruns = counts(0, 4, judge=[0, 4], refund=[0, 4])
    assert next_step(record, first, reruns, examined=5) == Found("dropped", ("refund",))


def test_a_case_that_hardly_passes_now_is_not_excused_for_having_a_short_record():
    first, reruns = counts(0, 1), counts(2, 22)
    assert next_step(counts(1, 0), first, reruns, examined=1).outcome == "undecided"
    assert next_step(counts(10, 0), first, reruns, examined=1).outcome == "dropped"
    assert next_step(counts(3, 27), first, reruns, examined=1).outcome == "flaky"
