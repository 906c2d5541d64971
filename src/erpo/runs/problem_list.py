"""What a run keeps of its problems, so that a report needs nothing but the run directory."""

from collections.abc import Iterable
from pathlib import Path

from erpo.problems.problem import Problem
from erpo.runs import layout
from erpo.runs.files import Row, write_rows


def keep_problems(run: Path, problems: Iterable[Problem]) -> None:
    write_rows(run / layout.PROBLEMS, map(_row, problems))


def _row(problem: Problem) -> Row:
    day = problem.contest_date and problem.contest_date.isoformat()
    return {"task_id": problem.task_id, "prompt": problem.prompt, "contest_date": day}
