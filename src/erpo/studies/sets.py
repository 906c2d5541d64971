"""A study's problems, read and checked before any work starts."""

import re
from pathlib import Path

from erpo.errors import InputError
from erpo.problems.hidden import has_hidden_tests
from erpo.problems.loading import load_problems
from erpo.problems.problem import Problem
from erpo.runs import layout
from erpo.runs.files import write_rows, write_text
from erpo.settings import EvalSettings
from erpo.studies.definition import ProblemSet

TASKS = "tasks.txt"


def set_folder(problem_set: ProblemSet) -> Path:
    return Path("sets", problem_set.name)


def load_set(problem_set: ProblemSet, settings: EvalSettings) -> list[Problem]:
    source, numbers = problem_set.source, problem_set.numbers
    problems = load_problems(
        source,
        limit=None if numbers else settings.limit,
        tasks=settings.tasks,
        since=settings.since,
        until=settings.until,
    )
    if numbers:
        problems = [p for p in problems if _parity(p.task_id) == numbers][: settings.limit]
        if not problems:
            raise InputError(f"no task's id ends in an {numbers} number.")
    if not has_hidden_tests(source, problems, read_all=True):
        raise InputError("no problem has tests beyond its examples, so arms cannot be compared.")
    if not settings.python and any(problem.rules.library_task for problem in problems):
        raise InputError("its tasks import libraries. Name an interpreter that has them: --python.")
    return problems


def keep_set(out: Path, problem_set: ProblemSet, problems: list[Problem]) -> None:
    """The ids tell each job its problems, and the rest is for the report."""
    folder = out / set_folder(problem_set)
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / TASKS, "".join(f"{problem.task_id}\n" for problem in problems))
    write_rows(
        folder / layout.PROBLEMS,
        (
            {
                "task_id": p.task_id,
                "prompt": p.prompt,
                "contest_date": p.contest_date and p.contest_date.isoformat(),
            }
            for p in problems
        ),
    )


def _parity(task_id: str) -> str:
    digit = re.search(r"\d$", task_id)
    if not digit:
        raise InputError(f"the id '{task_id}' ends in no number, so it is neither odd nor even.")
    return "odd" if int(digit[0]) % 2 else "even"
