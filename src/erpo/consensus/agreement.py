"""Agreement between programs, beyond what their habits would give by chance."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from erpo.consensus.pcr import Votes

Array = NDArray[np.float64]
# Keeps kappa finite, and at 0, between two programs that always give the same one output.
_SLACK = 0.02


def kappa(votes: Votes) -> Array:
    """Cohen's kappa for every pair of programs, from 0 to 1. Failures agree with nothing.

    Wrong programs often agree because they have few outputs, such as always `False`. Programs that
    agree on varied outputs are far likelier to be right.
    """
    from scipy.sparse import csr_array

    outputs = _numbered(votes)
    rows, places = np.nonzero(outputs >= 0)
    programs, probes = outputs.shape

    def overlap(columns: NDArray[np.int64]) -> Array:
        shape = (programs, columns.max(initial=0) + 1)
        counts = csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)
        return np.asarray((counts @ counts.T).toarray())

    given = outputs[rows, places]
    observed = overlap(np.unique(given * probes + places, return_inverse=True)[1]) / max(probes, 1)
    by_chance = overlap(given) / max(probes, 1) ** 2
    return np.clip((observed - by_chance) / (1 + _SLACK - by_chance), 0, 1)


def mean_with_others(similarity: Array, weights: Array, doubt: float) -> Array:
    """Each program's weighted mean over the others, and over `doubt` weight that matches none."""
    total = similarity @ weights - similarity.diagonal() * weights
    return np.asarray(total / (weights.sum() - weights + doubt))


def support(votes: Votes, weights: Sequence[float] | Array) -> Array:
    """For each program and probe, the weight behind its output over that behind the heaviest."""
    outputs = _numbered(votes)
    shares = np.zeros(outputs.shape)
    for place, column in enumerate(outputs.T):
        ran = column >= 0
        if ran.any():
            sides = np.unique(column[ran], return_inverse=True)[1]
            totals = np.bincount(sides, np.asarray(weights)[ran])
            shares[ran, place] = totals[sides] / totals.max()
    return shares


def behaviours(votes: Votes) -> list[int]:
    """Programs that vote alike on every probe share a number, counted from 0 as they appear."""
    numbers: dict[tuple[str | None, ...], int] = {}
    return [numbers.setdefault(tuple(row), len(numbers)) for row in votes]


def _numbered(votes: Votes) -> NDArray[np.int64]:
    numbers: dict[str | None, int] = {None: -1}
    rows = [[numbers.setdefault(vote, len(numbers) - 1) for vote in row] for row in votes]
    return np.array(rows, dtype=np.int64)
