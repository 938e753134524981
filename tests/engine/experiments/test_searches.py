from functools import partial
from random import Random

from bench.experiments import blame_trial, measure, rules_trial
from engine.experiments.matrix import differences
from engine.verdicts.statistics import Passes


def test_rules_are_found_among_noisy_cases_in_few_runs():
    figures = measure(partial(rules_trial, shared=False), trials=10, seed=1)
    assert figures.right >= 0.95
    assert figures.wrong <= 0.01
    assert figures.most_runs <= 1600


def test_a_rule_that_every_case_needs_hides_no_other():
    assert measure(partial(rules_trial, shared=True), trials=5, seed=1).right >= 0.95


def test_blame_names_the_right_edit_and_finds_a_pair():
    one = measure(partial(blame_trial, size=1), trials=500, seed=1)
    assert (one.right >= 0.95, one.wrong <= 0.01, one.runs <= 40) == (True, True, True)
    assert measure(partial(blame_trial, size=2), trials=200, seed=1).right >= 0.85


def test_equal_variants_seldom_differ_by_more_than_luck():
    dice = Random(1)

    def variant():
        return {str(case): Passes(int(dice.random() < 0.7), 1) for case in range(40)}

    matrices = (differences({name: variant() for name in "abcd"}) for _ in range(200))
    assert sum(any(each.more_than_luck for each in found) for found in matrices) <= 10
