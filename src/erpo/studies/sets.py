"""A study's problems, read and checked before any work starts."""

import re
from pathlib import Path

from erpo.errors import InputError
from erpo.problems.hidden import has_hidden_tests
from erpo.problems.hub import source_paths
from erpo.problems.loading import load_problems
from erpo.problems.problem import Problem
from erpo.runs import layout
from erpo.runs.problem_list import keep_problems
from erpo.settings import EvalSettings
from erpo.studies.definition import ProblemSet


def problem_list(problem_set: ProblemSet) -> Path:
    """It serves the report, and as the `tasks` of jobs, which know nothing of odd and even."""
    return Path("sets", problem_set.name, layout.PROBLEMS)


def load_set(problem_set: ProblemSet, settings: EvalSettings) -> list[Problem]:
    source, numbers = problem_set.source, problem_set.numbers
    _require_source(problem_set)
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
    folder = (out / problem_list(problem_set)).parent
    folder.mkdir(parents=True, exist_ok=True)
    keep_problems(folder, problems)


def _require_source(problem_set: ProblemSet) -> None:
    try:
        source_paths(problem_set.source)
    except InputError as error:
        raise InputError(f"{error} --data {problem_set.name}=PATH reads it from a file.") from None


def _parity(task_id: str) -> str:
    digit = re.search(r"\d$", task_id)
    if not digit:
        raise InputError(f"the id '{task_id}' ends in no number, so it is neither odd nor even.")
    return "odd" if int(digit[0]) % 2 else "even"
