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


@cache
def step_after(candidate, reference, *, examined, published):
    return next_step(Observations(candidate, reference, False, published), {}, examined=examined)


def rounds(runs, rate):
    for passed in range(runs + 1):
        chance = comb(runs, passed) * rate**passed * (1 - rate) ** (runs - passed)
        yield Tally(passed, runs - passed), chance


def chances(new, old, examined, published=False):
    ends, states = Counter(), {(Tally(), Tally()): 1.0}
    while states:
        following = Counter()
        for (candidate, reference), chance in states.items():
            assert candidate.runs == reference.runs <= (24 if published else MOST_RUNS)
            step = step_after(candidate, reference, examined=examined, published=published)
            if isinstance(step, Decided):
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


def test_the_simulation_meets_its_targets():
    figures = (bench.simulate(each, 2000, seed=1) for each in bench.TARGETED)

    assert bench.missed_targets(*figures) == []
