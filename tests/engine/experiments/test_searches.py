from functools import partial
from random import Random

from bench.experiments import blame_trial, measure, play_out, rules_trial
from engine.experiments.matrix import differences
from engine.experiments.plans import Observation
from engine.experiments.rules import RuleSearch
from engine.verdicts.statistics import Passes


def test_rules_are_found_among_noisy_cases_in_few_runs():
    figures = measure(partial(rules_trial, shared=False), trials=10, seed=1)
    assert figures.right >= 0.95
    assert figures.wrong <= 0.01
    assert figures.most_runs <= 1600


def test_a_rule_that_every_case_needs_hides_no_other():
    assert measure(partial(rules_trial, shared=True), trials=5, seed=1).right >= 0.95


def outcomes(needs, *, broken_when_gone=(), **options):
    """Search six rules with a case that fails once all of any set in `needs` are removed."""

    def observe(play):
        fails = any(rules <= play.changes for rules in needs)
        broken = [at for at, group in enumerate(play.judged) if group & set(broken_when_gone)]
        return Observation("failed" if fails else "passed", "run", tuple(broken))

    search = RuleSearch(cases=1, rules=6, **options)
    play_out(search.plan(), observe)
    return [search.outcome(rule) for rule in range(6)]


def test_a_rule_that_is_said_twice_hides_no_broken_rule_and_is_undecided_in_both_places():
    found = outcomes([{0, 1}], broken_when_gone=[4])
    assert found[:5] == ["undecided", "undecided", "unexercised", "unexercised", "unchecked"]


def test_a_rule_that_is_said_three_times_is_undecided_in_all_of_them():
    assert outcomes([{0, 2, 4}]) == ["undecided", "unexercised"] * 3


def test_no_rule_is_unexercised_unless_the_judge_read_a_run_without_it():
    assert set(outcomes([{0, 1}, {2, 3}, {4, 5}])) == {"undecided"}


def test_a_scripted_reply_is_not_held_against_the_prompt():
    assert "unchecked" not in outcomes([], broken_when_gone=[4], scripted={0})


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
