"""From verdicts to figures: pass@k, what was counted apart, and what consensus is worth."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from statistics import fmean

from erpo.evaluation.statistics import (
    auc,
    failure_rate_by_band,
    mean_interval,
    paired_difference,
    pass_at_k,
)
from erpo.judging.types import Status
from erpo.problems.problem import Problem
from erpo.runs.files import Row

Passes = dict[str, list[bool]]
"""For each problem that counts, whether each sample passed."""

USUAL_KS = (1, 2, 4, 5, 8, 10, 16, 32, 64, 100, 128, 256)


def counted(verdicts: Mapping[str, Sequence[Row]]) -> Passes:
    return {
        task_id: [row["passed"] for row in rows]
        for task_id, rows in verdicts.items()
        if _reason_apart(rows) is None
    }


def summarise_verdicts(problems: Sequence[Problem], verdicts: Mapping[str, Sequence[Row]]) -> Row:
    passes = counted(verdicts)
    apart: dict[str, list[str]] = {}
    for problem in problems:
        if reason := _reason_apart(verdicts.get(problem.task_id, [])):
            apart.setdefault(reason, []).append(problem.task_id)
    estimates = {str(k): mean_interval(_pass_rates(passes, k)) for k in _ks(passes)}
    return {
        "problems": len(passes),
        "n": max(_ks(passes), default=0),
        "pass_at_k": {k: estimate.mean for k, estimate in estimates.items()},
        "intervals": {k: [estimate.low, estimate.high] for k, estimate in estimates.items()},
        "statuses": dict(
            Counter(row["status"] for rows in verdicts.values() for row in rows).most_common()
        ),
        "most_samples": max(map(len, passes.values()), default=0),
        "counted_apart": apart,
        "examples_only": [task for task in passes if not verdicts[task][0]["hidden_tests"]],
        "several_answers_without_checker": [
            p.task_id for p in problems if p.several_answers and not p.checker
        ],
    }


def summarise_calibration(passes: Passes, scores: Mapping[str, Sequence[float]]) -> Row:
    """How well the consensus score tells right from wrong, and what plain voting would pick."""
    tasks = [task_id for task_id in passes if task_id in scores]
    if not tasks:
        return {}
    all_scores, all_passes = scored_programs(passes, scores)
    within = [a for task in tasks if (a := auc(scores[task], passes[task])) is not None]
    picks = list(chances_by_voting(passes, scores).values())
    return {
        "auc": auc(all_scores, all_passes),
        "auc_within_problems": fmean(within) if within else None,
        "bands": [asdict(band) for band in failure_rate_by_band(all_scores, all_passes)],
        "voting": asdict(mean_interval(picks)),
    }


def scored_programs(
    passes: Passes, scores: Mapping[str, Sequence[float]]
) -> tuple[list[float], list[bool]]:
    """The score and the verdict of each program that has both."""
    tasks = [task for task in passes if task in scores]
    return [s for task in tasks for s in scores[task]], [p for task in tasks for p in passes[task]]


def chances_by_voting(passes: Passes, scores: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """For each problem, the chance that a sample with the best score is right."""
    return {
        task: _chance_of_right_pick(group, scores.get(task) or [0] * len(group))
        for task, group in passes.items()
    }


def usual_ks(n: int) -> list[int]:
    return [*(k for k in USUAL_KS if k < n), n] if n else []


def summarise_change(before: Passes, after: Passes) -> Row:
    """The paired change in pass@k, over the problems that count on both sides."""
    both = [task_id for task_id in before if task_id in after]
    before, after = ({task_id: side[task_id] for task_id in both} for side in (before, after))
    changes = {
        k: paired_difference(_pass_rates(before, k), _pass_rates(after, k)) for k in _ks(before)
    }
    return {
        str(k): asdict(change) | {"p_value": p_value} for k, (change, p_value) in changes.items()
    }


def _reason_apart(rows: Sequence[Row]) -> str | None:
    if not rows:
        return "no_samples"
    statuses = {row["status"] for row in rows}
    return next(
        (status for status in (Status.NO_TESTS, Status.CANNOT_RUN) if status in statuses), None
    )


def _ks(passes: Passes) -> list[int]:
    return usual_ks(min(map(len, passes.values()), default=0))


def _pass_rates(passes: Passes, k: int) -> list[float]:
    return [pass_at_k(len(group), sum(group), k) for group in passes.values()]


def _chance_of_right_pick(passes: Sequence[bool], scores: Sequence[float]) -> float:
    best = max(scores)
    return fmean(passed for passed, score in zip(passes, scores, strict=True) if score == best)
