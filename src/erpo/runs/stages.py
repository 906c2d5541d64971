"""A stage of a run that gives rows for each problem, over all ranks, and can be resumed."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from erpo.problems.problem import Problem
from erpo.progress import tracked
from erpo.ranks import ALONE, Ranks
from erpo.runs.files import Row, append_rows, read_rows, resume_rows, whole_tasks, write_rows


def stored_groups(
    path: Path,
    problems: Sequence[Problem],
    size: int,
    make: Callable[[Sequence[Problem]], Iterable[list[Row]]],
    title: str,
    ranks: Ranks = ALONE,
) -> dict[str, list[Row]]:
    """By task id. `make` gives `size` rows, or none, for each problem that `path` lacks.

    Each rank appends to a file of its own, so that none waits for another until all is made.
    """
    sizes = {problem.task_id: size for problem in problems}
    stored = ranks.on_first(lambda: _resumed(path, sizes))
    own_path = path if ranks.first else _rank_folder(path) / f"{ranks.rank}.jsonl"

    def store(own: Sequence[Problem]) -> Iterable[list[Row]]:
        for problem, made in zip(own, tracked(make(own), title, len(own)), strict=True):
            if rows := [{"task_id": problem.task_id} | row for row in made]:
                own_path.parent.mkdir(exist_ok=True)
                append_rows(own_path, rows)
            yield rows

    if missing := [problem for problem in problems if problem.task_id not in stored]:
        stored |= {rows[0]["task_id"]: rows for rows in ranks.collect(missing, store) if rows}
    stored = {task_id: stored[task_id] for task_id in sizes if task_id in stored}
    if ranks.size > 1:
        ranks.on_first(lambda: _merge(path, stored))
    return stored


def discard_rank_files(path: Path) -> None:
    shutil.rmtree(_rank_folder(path), ignore_errors=True)


def _rank_folder(path: Path) -> Path:
    return path.with_name(f".{path.name}.ranks")


def _resumed(path: Path, sizes: dict[str, int]) -> dict[str, list[Row]]:
    stored = resume_rows(path, sizes)
    if _rank_folder(path).exists():
        for file in list(_rank_folder(path).glob("*.jsonl")):
            stored |= whole_tasks(read_rows(file), sizes)
        _merge(path, {task_id: stored[task_id] for task_id in sizes if task_id in stored})
    return stored


def _merge(path: Path, stored: dict[str, list[Row]]) -> None:
    write_rows(path, (row for rows in stored.values() for row in rows))
    discard_rank_files(path)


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
