"""A stage of a run that gives rows for each problem, over all ranks, and can be resumed."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from erpo.problems.problem import Problem
from erpo.progress import tracked
from erpo.ranks import ALONE, Ranks
from erpo.runs.files import Row, append_rows, resume_rows


def stored_groups(
    path: Path,
    problems: Sequence[Problem],
    size: int,
    make: Callable[[Sequence[Problem]], Iterable[list[Row]]],
    title: str,
    ranks: Ranks = ALONE,
) -> dict[str, list[Row]]:
    """By task id. `make` gives `size` rows, or none, for each problem that `path` lacks."""
    stored = ranks.on_first(lambda: resume_rows(path, {p.task_id: size for p in problems}))
    if missing := [problem for problem in problems if problem.task_id not in stored]:
        made = tracked(ranks.stream(missing, make), title, len(missing))
        for problem, rows in zip(missing, made, strict=True):
            if rows:
                stored[problem.task_id] = [{"task_id": problem.task_id} | row for row in rows]
            if rows and ranks.first:
                append_rows(path, stored[problem.task_id])
    return stored


def stored_rows(
    path: Path,
    problems: Sequence[Problem],
    make: Callable[[Sequence[Problem]], Iterable[Row]],
    title: str,
    ranks: Ranks = ALONE,
) -> dict[str, Row]:
    """The same for one row a problem."""
    stored = stored_groups(
        path, problems, 1, lambda missing: ([row] for row in make(missing)), title, ranks
    )
    return {problem.task_id: stored[problem.task_id][0] for problem in problems}
