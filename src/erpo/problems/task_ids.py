"""Files of task ids, and matching the ids in samples and probes files to the loaded problems."""

import re
from collections.abc import Sequence
from pathlib import Path

from erpo.errors import InputError, did_you_mean
from erpo.problems.files import read_records, read_text
from erpo.problems.problem import Problem
from erpo.problems.record import Record, decode_json

_NAMES_THE_FIELD = re.compile(r'(?:^|[,;\t"]) *task[ _-]id *(?:$|[,;\t"])', re.I | re.M)
_JSON_LIST = re.compile(r'\s*\[\s*["\d]')


def read_task_ids(path: Path) -> dict[str, str]:
    """Each id, and where it stands: in a column of records, in a JSON list, or one a line."""
    text = read_text(path)
    if _NAMES_THE_FIELD.search(text):
        records = list(read_records(path))
    elif _JSON_LIST.match(text):
        try:
            records = [Record(str(path), {"task_id": item}) for item in decode_json(text)]
        except ValueError as error:
            raise InputError(f"{path}: not a valid JSON list ({error}).") from None
    else:
        lines = enumerate(text.split("\n"), 1)
        records = [Record(f"{path}, line {n}", {"task_id": s}) for n, s in lines if s.strip()]
    if not records:
        raise InputError(f"{path}: no task ids found. Put one on each line.")
    return {record.identifier("task_id"): record.where for record in records}


class TaskIndex:
    """Finds a problem by its id, or by how another tool spells it: `Mbpp_2`, `2`, `0002`."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        self._exact = {problem.task_id: problem for problem in problems}
        self._respelt = {
            spelling: problem for problem in problems for spelling in _other_spellings(problem)
        }
        self._first_unknown: str | None = None

    def find(self, task_id: str) -> Problem | None:
        problem = self._exact.get(task_id) or self._respelt.get(task_id)
        if problem is None and self._first_unknown is None:
            self._first_unknown = task_id
        return problem

    def nothing_found(self, path: Path, what: str) -> InputError:
        unknown = self._first_unknown
        if unknown is None:
            return InputError(f"{path}: no {what} found.")
        hint = did_you_mean(unknown, self._exact)
        hint = hint or f" The problems have ids like '{next(iter(self._exact), '')}'."
        return InputError(f"{path}: no id matches a problem; the first is '{unknown}'.{hint}")


def _other_spellings(problem: Problem) -> list[str]:
    if problem.benchmark == "erpo":
        return []  # A user's `a/b` and `a_b` may be two problems, of which only one is loaded.
    number = re.sub(r"^(?:Mbpp/|0+)(?=\d+$)", "", problem.task_id)
    return [problem.task_id.replace("/", "_"), number]
