"""How often, in simulation, a change's 95% interval holds the truth, and a true null is rejected.

    python benchmarks/intervals.py

A problem's chance to be solved comes from a Beta distribution, and 16 samples measure it. Training
moves its log-odds by a common gain, and by a random amount for the problem, the seed and the two.
"""

import argparse
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from erpo.evaluation.changes import ALPHA, paired_change

SAMPLES = 16
# Most problems are nearly never or nearly always solved.
DIFFICULTIES = {"mbpp": (0.3, 0.9), "livecodebench": (0.08, 0.23), "codeforces": (0.08, 0.7)}
PROBLEMS = (24, 96, 175)
SEEDS = (1, 2, 3, 5)
SEED_SPREADS = (0.0, 0.15, 0.5)
GAIN, PROBLEM_SPREAD, JOINT_SPREAD = 0.5, 0.7, 0.3
CHANGED = {"under 10": range(10), "10 to 19": range(10, 20), "20 or more": range(20, 10**6)}


class Result(NamedTuple):
    k: int
    seeds: int
    changed: int
    """The median number of problems whose measured pass@k changed."""
    coverage: float
    rejected: float


def simulate(
    difficulty: str, problems: int, gain: float, seed_spread: float, trials: int, seed: int = 0
) -> Iterator[Result]:
    """With a gain, a method against its base. Without, two equal methods against each other."""
    rng = np.random.default_rng(seed)
    start = rng.beta(*DIFFICULTIES[difficulty], (trials, 1, problems)).clip(1e-9, 1 - 1e-9)
    shape = (trials, max(SEEDS), problems)

    def trained() -> np.ndarray:
        moves = rng.normal(gain, PROBLEM_SPREAD if gain else 0, start.shape)
        moves = moves + rng.normal(0, seed_spread, (*shape[:2], 1))
        if seed_spread:
            moves += rng.normal(0, JOINT_SPREAD, shape)
        return expit(logit(start) + moves)

    after, before = trained(), np.broadcast_to(start, shape) if gain else trained()
    right_after, right_before = rng.binomial(SAMPLES, after), rng.binomial(SAMPLES, before)
    measured = {
        1: (right_after - right_before) / SAMPLES,
        SAMPLES: np.sign(right_after) - np.sign(right_before),
    }
    # One seed's interval makes no claim about other seeds.
    for (k, changes), seeds in product(measured.items(), SEEDS[bool(seed_spread) :]):
        truth = ((1 - before) ** k - (1 - after) ** k).mean() if gain else 0.0
        found = paired_change(changes[:, :seeds])
        yield Result(
            k,
            seeds,
            int(np.median(np.count_nonzero(changes[:, :seeds].sum(1), axis=-1))),
            float(np.mean((found.low <= truth) & (truth <= found.high))),
            float(np.mean(found.p_value < ALPHA)),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4000)
    trials = parser.parse_args().trials
    cases = product(DIFFICULTIES, PROBLEMS, (0.0, GAIN), SEED_SPREADS)
    results = [
        (gain, result)
        for seed, (difficulty, problems, gain, spread) in enumerate(cases)
        for result in simulate(difficulty, problems, gain, spread, trials, seed)
    ]
    print("| problems that change | seeds | cases | coverage | in 93 to 97% | nulls rejected |")
    print("| --- | --- | --- | --- | --- | --- |")
    for (name, changed), seeds in product(reversed(CHANGED.items()), SEEDS):
        chosen = [(gain, r) for gain, r in results if r.seeds == seeds and r.changed in changed]
        covered = np.array([100 * r.coverage for _, r in chosen])
        rejected = max(100 * r.rejected for gain, r in chosen if not gain)
        print(
            f"| {name} | {seeds} | {len(chosen)} | {covered.min():.1f} to {covered.max():.1f}% "
            f"| {((covered >= 93) & (covered <= 97)).sum()} | at most {rejected:.1f}% |"
        )


if __name__ == "__main__":
    main()
