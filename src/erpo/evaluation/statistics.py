"""Pass rates, their 95% intervals, paired comparisons and calibration. Pure functions.

The problem is the unit of every interval: samples of one problem are not independent evidence.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import comb, fsum, sqrt
from statistics import NormalDist, fmean

from erpo.errors import InputError

_UPPER_QUANTILE = 0.975
_PRIOR_SQUARES = 0.25
"""The squared deviation of one imagined all-or-nothing problem."""
_CALIBRATION_BINS = 10
_RELIABILITY_BINS = 5
_SCORE_BANDS: dict[str, Callable[[float], bool]] = {
    "s <= 0.25": lambda score: score <= 0.25,
    "s <= 0.5": lambda score: score <= 0.5,
    "s >= 0.9": lambda score: score >= 0.9,
    "s = 1": lambda score: score == 1,
}


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95% interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Band:
    """The programs whose score lies in a range. The rate is None if there are none."""

    name: str
    programs: int
    failure_rate: float | None


def pass_at_k(n: int, correct: int, k: int) -> float:
    """The chance that `k` of `n` samples, drawn without replacement, hold a correct one."""
    if not 1 <= k <= n:
        raise InputError(f"pass@{k} cannot be estimated from {n} samples: k must be from 1 to n.")
    if not 0 <= correct <= n:
        raise ValueError(f"{correct} of {n} samples cannot be correct")
    draws = comb(n, k)
    return (draws - comb(n - correct, k)) / draws


def mean_interval(per_problem_values: Sequence[float]) -> Estimate:
    """Wilson's interval, at the number of 0-or-1 trials that would vary as these values do.

    For values that are all 0 or 1 it is exactly Wilson's. Values in between vary less and count
    as more trials; the prior keeps that number finite when they are all equal.
    """
    _require_shares(per_problem_values)
    n = len(per_problem_values)
    mean = fmean(per_problem_values)
    squares = fsum((value - mean) ** 2 for value in per_problem_values)
    dispersion = (squares + _PRIOR_SQUARES) / (n * mean * (1 - mean) + _PRIOR_SQUARES)
    pull = NormalDist().inv_cdf(_UPPER_QUANTILE) ** 2 * dispersion / n
    centre = (mean + pull / 2) / (1 + pull)
    radius = sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
    # At a mean of 0 or 1, rounding could leave it just outside its own interval.
    low, high = min(centre - radius, mean), max(centre + radius, mean)
    return Estimate(mean, max(low, 0.0), min(high, 1.0))


def paired_difference(before: Sequence[float], after: Sequence[float]) -> tuple[Estimate, float]:
    """The mean of `after - before` over the same problems, and a p-value for no change."""
    from erpo.evaluation.changes import paired_change

    _require_shares(before)
    _require_shares(after)
    differences = [new - old for old, new in zip(before, after, strict=True)]
    mean, low, high, p_value = map(float, paired_change([differences]))
    return Estimate(mean, low, high), p_value


def auc(scores: Sequence[float], labels: Sequence[bool]) -> float | None:
    """The chance that a true label outscores a false one, a tie counting half.

    None unless both kinds of label occur.
    """
    wins = 0.0
    positives = negatives = 0
    for _, pairs in groupby(sorted(zip(scores, labels, strict=True)), key=lambda pair: pair[0]):
        tied = [label for _, label in pairs]
        tied_positives, tied_negatives = tied.count(True), tied.count(False)
        wins += tied_positives * (negatives + tied_negatives / 2)
        positives += tied_positives
        negatives += tied_negatives
    return wins / (positives * negatives) if positives and negatives else None


def expected_calibration_error(probabilities: Sequence[float], labels: Sequence[bool]) -> float:
    """The gap between stated and observed rates in ten equal-width bins, weighted by bin count."""
    _require_shares(probabilities)
    bins = _bins(probabilities, labels, _CALIBRATION_BINS)
    return fsum(abs(fsum(p - label for p, label in pairs)) for pairs in bins) / len(labels)


def reliability(scores: Sequence[float], labels: Sequence[bool]) -> list[tuple[float, float]]:
    """The mean score and the share of true labels in each of five equal-width bins that has any."""
    return [
        (fmean(score for score, _ in pairs), fmean(label for _, label in pairs))
        for pairs in _bins(scores, labels, _RELIABILITY_BINS)
    ]


def failure_rate_by_band(scores: Sequence[float], passed: Sequence[bool]) -> list[Band]:
    """The share of programs that fail their tests in each of the paper's overlapping bands."""
    bands = []
    for name, holds in _SCORE_BANDS.items():
        failed = [not ok for score, ok in zip(scores, passed, strict=True) if holds(score)]
        bands.append(Band(name, len(failed), fmean(failed) if failed else None))
    return bands


def _bins(
    scores: Sequence[float], labels: Sequence[bool], count: int
) -> list[list[tuple[float, bool]]]:
    bins: list[list[tuple[float, bool]]] = [[] for _ in range(count)]
    for score, label in zip(scores, labels, strict=True):
        bins[min(int(score * count), count - 1)].append((score, label))
    return [pairs for pairs in bins if pairs]


def _require_shares(values: Sequence[float]) -> None:
    if len(values) == 0 or not all(0 <= value <= 1 for value in values):
        raise ValueError("expected one or more values from 0 to 1")
