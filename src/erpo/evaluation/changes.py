"""Paired changes over problems and seeds, and the correction for several arms. Pure functions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit

Floats = NDArray[np.float64]
ALPHA = 0.05
_ROUNDING = 1e-12
_FEWEST_DEGREES = 3
"""With no change in n problems, this gives the usual bound of about 3 / n."""


class Change(NamedTuple):
    """A mean change, its 95% interval and a two-sided p-value for no change."""

    mean: Floats
    low: Floats
    high: Floats
    p_value: Floats


def paired_change(differences: ArrayLike) -> Change:
    """From changes in a share, a row a seed and a column a problem. Leading axes are a batch.

    With one seed this is Student's paired t over problems, guarded for when few of them change:
    only those give degrees of freedom, the variance counts one more change of typical size, and p
    is never below the chance that all changes share a sign. With more seeds, p is never below
    that of their mean either: seeds that happen to agree must not turn noise into a finding.
    """
    table = np.asarray(differences, dtype=float)
    seeds, problems = table.shape[-2:]
    by_problem = table.mean(-2)
    mean = by_problem.mean(-1)
    changed = (abs(by_problem) > _ROUNDING).sum(-1)
    typical = np.where(changed, (by_problem**2).sum(-1) / np.maximum(changed, 1), 1.0)
    variance = by_problem.var(-1) / problems + typical / problems**2
    over_problems = variance, _freedom(changed, problems)
    spreads = _with_seeds(table) if seeds > 1 else [over_problems]

    radius = np.max([stdtrit(df, 1 - ALPHA / 2) * np.sqrt(spread) for spread, df in spreads], 0)
    chances = [2 * stdtr(df, -abs(mean) / np.sqrt(v)) for v, df in [over_problems, *spreads]]
    p_value = np.max([*chances, 2 * 0.5**changed], 0)
    return Change(mean, (mean - radius).clip(-1), (mean + radius).clip(max=1), p_value.clip(max=1))


def _with_seeds(table: Floats) -> list[tuple[Floats, Floats]]:
    """Two estimates of the mean's variance, with their degrees of freedom. The warier one counts.

    The first takes problems and seeds as crossed random effects, with Satterthwaite's degrees. It
    is too bold where a few seeds are the larger part, which the t test on their means makes up for.
    """
    seeds, problems = table.shape[-2:]
    by_seed, by_problem = table.mean(-1), table.mean(-2)
    # A mean over seeds has many tiny changes, so the guards weigh each by its size.
    squares = np.square(by_problem).sum(-1)
    fourths = np.square(np.square(by_problem)).sum(-1)
    typical = np.where(squares > _ROUNDING, fourths / squares.clip(_ROUNDING), 1.0)
    freedom = _freedom(squares / typical, problems)

    of_seeds = np.maximum(by_seed.var(-1, ddof=1) / seeds, _ROUNDING**2)
    # Sampling noise is in the spread of problems and of seeds alike, and must count once.
    noise = (table - by_seed[..., None]).var(-2, ddof=1).mean(-1) / (problems * seeds)
    of_problems = (by_problem.var(-1) / problems - noise).clip(0) + typical / problems**2
    total = of_problems + of_seeds
    pooled = total**2 / (of_problems**2 / freedom + of_seeds**2 / (seeds - 1))
    return [(total, pooled), (of_seeds, np.full_like(pooled, seeds - 1))]


def _freedom(changes: Floats, problems: int) -> Floats:
    return np.minimum(np.maximum(changes + 1.0, _FEWEST_DEGREES), problems)


def holm(p_values: Sequence[float] | Floats) -> Floats:
    """Holm's correction along the last axis: one or more false findings have a chance of 5%."""
    values = np.asarray(p_values, dtype=float)
    order = values.argsort(-1)
    scaled = np.take_along_axis(values, order, -1) * np.arange(values.shape[-1], 0, -1)
    rising = np.maximum.accumulate(scaled, -1).clip(max=1)
    return np.take_along_axis(rising, order.argsort(-1), -1)
