"""Part of the simulation that `benchmarks/intervals.py` runs whole."""

import runpy
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from erpo.evaluation.changes import holm, paired_change

simulate = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/intervals.py"))["simulate"]
seed_spreads = pytest.mark.parametrize("seed_spread", [0, 0.15, 0.5])


@cache
def simulated(difficulty, problems, gain, seed_spread):
    return list(simulate(difficulty, problems, gain, seed_spread, trials=3000))


@seed_spreads
@pytest.mark.parametrize("gain", [0, 0.5])
def test_intervals_cover_the_truth_over_problems_and_seeds(gain, seed_spread):
    for result in simulated("mbpp", 96, gain, seed_spread):
        assert result.coverage >= 0.93, result
        # Two seeds or few changes leave an interval wider than it need be.
        assert result.coverage <= (0.97 if result.seeds != 2 and result.changed >= 20 else 0.985)


@seed_spreads
@pytest.mark.parametrize("case", [("mbpp", 96), ("codeforces", 24)])
def test_a_true_null_is_rarely_rejected(case, seed_spread):
    assert max(result.rejected for result in simulated(*case, 0, seed_spread)) <= 0.06


@seed_spreads
def test_when_few_problems_change_intervals_err_on_the_wide_side(seed_spread):
    assert min(result.coverage for result in simulated("codeforces", 24, 0.5, seed_spread)) >= 0.93


def test_a_true_gain_is_usually_found():
    results = simulated("mbpp", 96, 0.5, 0)
    assert min(result.rejected for result in results if result.k == 1 and result.seeds != 2) > 0.8


def test_when_seeds_differ_most_it_is_the_t_test_on_their_means():
    by_seed = np.array([0.02, 0.11, 0.05])
    change = paired_change(np.repeat(by_seed[:, None], 500, axis=1))
    expected = stats.ttest_1samp(by_seed, 0)
    assert change.p_value == pytest.approx(expected.pvalue)
    assert (change.low, change.high) == pytest.approx(expected.confidence_interval())


def test_seeds_that_agree_by_luck_make_no_finding():
    noise = np.random.default_rng(0).normal(0, 0.2, (2, 100))
    table = noise - noise.mean(1, keepdims=True) + 0.01
    expected = stats.ttest_1samp(table.mean(0), 0).pvalue
    assert paired_change(table).p_value == pytest.approx(expected, abs=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (3, 1), (3, 50)])
def test_no_change_at_all_has_width_and_no_finding(shape):
    change = paired_change(np.zeros(shape))
    assert -1 <= change.low < change.mean == 0 < change.high <= 1
    assert change.p_value == 1


def test_holms_correction():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert holm([0.7, 0.9]).tolist() == [1, 1]


def test_four_arms_that_share_a_base_rarely_give_a_false_finding():
    rng = np.random.default_rng(0)
    right = rng.binomial(16, rng.beta(0.3, 0.9, (2000, 1, 1, 96)), (2000, 5, 1, 96)) / 16
    p_values = paired_change(right[:, 1:] - right[:, :1]).p_value
    assert (holm(p_values) < 0.05).any(-1).mean() <= 0.06 < (p_values < 0.05).any(-1).mean()
