"""Loading what a solver may see of each problem."""

from collections.abc import Collection, Iterator
from datetime import date
from pathlib import Path

from erpo.errors import InputError, did_you_mean
from erpo.problems.folders import problem_records
from erpo.problems.formats.catalogue import HIDDEN_FIELDS, Format, recognise
from erpo.problems.hub import source_paths
from erpo.problems.problem import Problem
from erpo.problems.record import Record
from erpo.problems.task_ids import read_task_ids


def load_problems(
    source: str | Path | None,
    *,
    limit: int | None = None,
    tasks: Path | None = None,
    since: date | None = None,
    until: date | None = None,
) -> list[Problem]:
    """The problems of a file, a folder or a named benchmark; of the demo set for None.

    `tasks` is a file of the ids to keep, and `since` and `until` are inclusive contest dates.
    `limit` counts what they leave.
    """
    if limit is not None and limit < 1:
        raise InputError(f"The limit must be at least 1, not {limit}.")
    wanted = None if tasks is None else read_task_ids(Path(tasks))
    problems: list[Problem] = []
    seen: dict[str, str] = {}
    for task_id, layout, record in identified_records(source, without=HIDDEN_FIELDS):
        if task_id in seen:
            raise record.error(f"duplicate id '{task_id}', first seen at {seen[task_id]}.")
        seen[task_id] = record.where
        if (wanted is None or task_id in wanted) and len(problems) != limit:
            problem = _read_problem(layout, record)
            if _is_within(problem, since, until, record):
                problems.append(problem)
        if len(problems) == limit and wanted is None:
            break
    for task_id, where in (wanted or {}).items():
        if task_id not in seen:
            hint = did_you_mean(task_id, seen)
            raise InputError(f"{where}: no problem has the id '{task_id}'.{hint}")
    if not problems:
        dated = f" among the {len(seen):,} is within the dates" if seen else "s found"
        raise InputError(f"{source or 'The demo set'}: no problem{dated}.")
    return problems


def identified_records(
    source: str | Path | None, without: Collection[str] = ()
) -> Iterator[tuple[str, Format, Record]]:
    for path in source_paths(source):
        for record in problem_records(path, without):
            layout = recognise(record)
            yield layout.task_id(record), layout, record


def _read_problem(layout: Format, record: Record) -> Problem:
    try:
        return layout.problem(record)
    except (ValueError, RecursionError) as error:
        raise record.error(f"{error}.") from None


def _is_within(problem: Problem, since: date | None, until: date | None, record: Record) -> bool:
    if since is None and until is None:
        return True
    if problem.contest_date is None:
        raise record.error("the problem has no 'contest_date' to filter by.")
    return (since or date.min) <= problem.contest_date <= (until or date.max)
