"""The rule's chances, added up over every course that a case can take."""

from collections import Counter
from functools import cache
from math import comb

import pytest

from bench import verdicts as bench
from engine.verdicts.sequential import (
    MOST_RUNS,
    RISK,
    Decided,
    More,
    Observations,
    Tally,
    next_step,
)
from engine.verdicts.statistics import Passes, chance_of_drop, interval

pytestmark = pytest.mark.standalone

FAILED, NO_RUNS = Tally(0, 1), Tally()


@cache
def step_after(candidate, reference, *, examined, published, stored):
    seen = Observations(candidate, reference, FAILED, published, stored)
    return next_step(seen, {}, examined=examined)


def rounds(runs, rate):
    for passed in range(runs + 1):
        chance = comb(runs, passed) * rate**passed * (1 - rate) ** (runs - passed)
        yield Tally(passed, runs - passed), chance


def chances(new, old, examined, published=False, stored=NO_RUNS):
    ends, states = Counter(), {(Tally(), Tally()): 1.0}
    while states:
        following = Counter()
        for (candidate, reference), chance in states.items():
            assert candidate.runs <= (24 if published else MOST_RUNS)
            assert candidate.runs == reference.runs or (stored.runs and not reference.runs)
            step = step_after(
                candidate, reference, examined=examined, published=published, stored=stored
            )
            if isinstance(step, Decided):
                assert step.outcome != "regressed" or candidate.runs == reference.runs > 0
                ends[step.outcome] += chance
                continue
            for own, likely in rounds(step.candidate, new):
                for other, also in rounds(step.reference, old):
                    following[candidate.plus(own), reference.plus(other)] += chance * likely * also
        states = following
    return ends


@pytest.mark.parametrize("examined", [1, 2, 3, 7, 30, 1000])
def test_looking_after_every_round_keeps_an_unchanged_case_within_its_share_of_the_risk(examined):
    for rate in (0.1, 0.3, 0.4, 0.5, 0.6, 0.7, 0.9):
        for published in (False, True):
            assert chances(rate, rate, examined, published)["regressed"] <= RISK / examined


@pytest.mark.parametrize("examined", [1, 7, 1000])
def test_no_stored_runs_take_an_unchanged_case_past_its_share_of_the_risk(examined):
    for stored in (Tally(1, 9), Tally(5, 5), Tally(9, 1), Tally(25, 5)):
        for rate in (0.1, 0.3, 0.5, 0.7):
            assert chances(rate, rate, examined, True, stored)["regressed"] <= RISK / examined


def test_stored_runs_excuse_neither_a_case_that_broke_nor_a_model_that_has_gone_bad():
    for stored in (Tally(0, 10), Tally(1, 9), Tally(5, 5), Tally(9, 1), Tally(10, 0)):
        assert chances(0, 1, 7, True, stored)["regressed"] == 1
        assert chances(0, 0, 7, True, stored)["undecided"] == 1


def test_one_pass_clears_a_wavering_case_unless_its_repeats_fell_far_below_the_stored_runs():
    def step(first):
        return next_step(Observations(first=first, stored=Tally(18, 2)), {}, examined=1)

    assert (step(Tally(8, 2)), step(Tally(1, 9))) == (Decided("flaky"), More(2, 2))


def test_stored_runs_do_not_excuse_a_case_with_a_check_that_had_no_verdict():
    def step(judge):
        never = Observations(first=FAILED, stored=Tally(0, 10))
        checks = {"hard": never, "judge": Observations(first=judge, stored=Tally(10, 0))}
        return next_step(never, checks, examined=1)

    assert (step(Tally(1, 0)), step(Tally(0, 0, 1))) == (Decided("already_failing"), More(2, 2))


def test_a_case_that_passed_when_published_is_never_excused_without_passing_again():
    assert chances(0, 0, 1)["already_failing"] == 1
    for old in (0, 0.1, 0.4, 0.9):
        assert chances(0, old, 1, published=True)["already_failing"] == 0
    for rate in (0.25, 0.4, 0.6):
        assert chances(rate, rate, 5, published=True)["undecided"] < 0.003


def test_a_check_without_verdicts_beside_one_that_always_fails_is_not_excused():
    def step(runs):
        failing = Observations(Tally(0, runs), Tally(0, runs))
        judge = Observations(Tally(0, 0, runs), Tally(runs, 0))
        return next_step(failing, {"hard": failing, "judge": judge}, examined=1)

    assert (step(2), step(4)) == (More(2, 2), Decided("undecided", cut_short=True))


@pytest.mark.parametrize("examined", [1, 50, 50_000])
def test_a_case_that_broke_is_caught_however_many_others_failed(examined):
    assert chances(0, 0.995, examined)["regressed"] > 0.999


def test_the_statistics_agree_with_known_values():
    # Fisher's lady tasting tea: all four cups right, and three of four.
    assert chance_of_drop(Passes(4, 4), Passes(0, 4)) == pytest.approx(1 / 70)
    assert chance_of_drop(Passes(3, 4), Passes(1, 4)) == pytest.approx(17 / 70)
    assert interval(0, 10) == pytest.approx((0, 0.2775), abs=1e-4)
    assert interval(10, 10) == pytest.approx((0.7225, 1), abs=1e-4)


@pytest.mark.parametrize("scenario", bench.TARGETED, ids=lambda each: each.name)
def test_the_simulation_meets_its_targets(scenario):
    assert bench.missed_targets(scenario, bench.simulate(scenario, 2000, seed=1)) == []


def test_the_simulation_meets_its_targets_with_stored_runs():
    same, broken, *_, hidden = bench.TARGETED_WITH_HISTORY

    for scenario, trials in ((same, 1000), (broken, 200), (hidden, 200)):
        assert bench.missed_targets(scenario, bench.simulate(scenario, trials, seed=1)) == []
