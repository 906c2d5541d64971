"""What is measured of each problem, and how two arms differ in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from erpo.evaluation.changes import ALPHA, Floats, holm, paired_change
from erpo.evaluation.statistics import pass_at_k
from erpo.evaluation.summary import chances_by_voting
from erpo.judging.types import Status
from erpo.reporting.arms import Arm, Measure, Measurement, ProblemSet

FINISHED = frozenset({Status.PASSED, Status.WRONG_ANSWER})
CRASHED = frozenset(Status) - FINISHED - {Status.CUT_OFF}


@dataclass(frozen=True)
class Contrast:
    """A paired change, with its 95% interval."""

    arm: str
    reference: str
    problems: int
    seeds: int
    mean: float
    low: float
    high: float
    p_value: float
    corrected_p_value: float

    @property
    def direction(self) -> int:
        """1 for a gain, -1 for a loss and 0 where chance could explain it."""
        return int(np.sign(self.mean)) if self.corrected_p_value < ALPHA else 0


@dataclass(frozen=True)
class Side:
    """An arm, and what is measured of it."""

    name: str
    arm: Arm
    measure: Measure

    def values(self, tasks: Sequence[str]) -> Floats:
        """A row a seed and a column a problem; NaN where there is no value."""
        runs = [self.measure(self.arm.runs[seed]) for seed in sorted(self.arm.runs)]
        return np.array([[run.get(task, np.nan) for task in tasks] for run in runs])


def pass_rate(k: int) -> Measure:
    return lambda run: {
        task: pass_at_k(len(group), sum(group), k)
        for task, group in run.passes.items()
        if len(group) >= k
    }


def share_of(statuses: frozenset[Status]) -> Measure:
    return lambda run: {
        task: fmean([status in statuses for status in group])
        for task, group in run.statuses.items()
    }


def right_if_finished(run: Measurement) -> dict[str, float]:
    """Of the programs that neither crashed nor were cut off, the share that passed."""
    counts = {task: sum(s in FINISHED for s in group) for task, group in run.statuses.items()}
    return {task: sum(run.passes[task]) / count for task, count in counts.items() if count}


def voting(run: Measurement) -> dict[str, float]:
    return chances_by_voting(run.passes, run.scores) if run.scores else {}


def level(arm: Arm, measure: Measure, tasks: Sequence[str]) -> float:
    return float(np.nanmean(Side(arm.name, arm, measure).values(tasks)))


def contrasts(pairs: Sequence[tuple[Side, Side]], tasks: Sequence[str]) -> dict[str, Contrast]:
    """By the first side's name. The pairs are one family, and p is corrected for their number."""
    found = [c for side, reference in pairs if (c := _contrast(side, reference, tasks))]
    corrected = holm([contrast.p_value for contrast in found]).tolist()
    return {c.arm: replace(c, corrected_p_value=p) for c, p in zip(found, corrected, strict=True)}


def changes_in(
    measure: Measure, problems: ProblemSet, tasks: Sequence[str] | None = None
) -> dict[str, Contrast]:
    pairs = [
        (Side(arm.name, arm, measure), Side(reference.name, reference, measure))
        for arm, reference in problems.pairs()
    ]
    return contrasts(pairs, tasks or problems.tasks)


def gained_and_lost(problems: ProblemSet) -> dict[str, tuple[list[str], list[str]]]:
    """By arm. An arm solves a problem if some sample passes, in half of its seeds or more."""

    def solved(arm: Arm) -> Floats:
        chances = Side(arm.name, arm, pass_rate(problems.n)).values(problems.tasks)
        return np.asarray(chances.mean(0) >= 0.5, dtype=float)

    moves = {arm.name: solved(arm) - solved(reference) for arm, reference in problems.pairs()}
    return {
        name: (
            [problems.tasks[place] for place in np.flatnonzero(move > 0)],
            [problems.tasks[place] for place in np.flatnonzero(move < 0)],
        )
        for name, move in moves.items()
    }


def _contrast(side: Side, reference: Side, tasks: Sequence[str]) -> Contrast | None:
    after, before = side.values(tasks), reference.values(tasks)
    same_seeds = side.arm.runs.keys() == reference.arm.runs.keys()
    differences = after - (before if same_seeds else before.mean(0))
    differences = differences[:, ~np.isnan(differences).any(0)]
    seeds, problems = differences.shape
    if not problems:
        return None
    mean, low, high, p_value = map(float, paired_change(differences))
    return Contrast(side.name, reference.name, problems, seeds, mean, low, high, p_value, p_value)
