"""Programs that were sampled earlier, by this project or by another tool."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from erpo.problems import limits
from erpo.problems.extraction import extract_code, is_markdown
from erpo.problems.files import read_records, read_text
from erpo.problems.folders import visible_files
from erpo.problems.problem import Problem
from erpo.problems.python_source import defines, parse
from erpo.problems.record import Record
from erpo.problems.task_ids import TaskIndex

_ID_FIELDS = ("task_id", "question_id", "problem_id", "id")
_PROGRAM_FIELDS = ("solution", "completion", "code_list", "code")
_REPLY_FIELDS = ("reply", "response", "output_list")


@dataclass(frozen=True)
class Sample:
    program: str | None
    """None where the reply held no code."""
    cut_off: bool = False
    length: int | None = None
    """The reply's length in tokens, where it is known."""


def load_samples(path: Path, problems: Sequence[Problem]) -> dict[str, list[Sample]]:
    """Each problem's samples, in the file's order. A problem with none has no entry."""
    path, index = Path(path), TaskIndex(problems)
    samples: dict[str, list[Sample]] = defaultdict(list)
    for record in _folder_records(path) if path.is_dir() else _file_records(path):
        id_field = next((name for name in _ID_FIELDS if name in record), "task_id")
        if problem := index.find(record.identifier(id_field)):
            samples[problem.task_id] += _samples(record, problem)
    found = {task_id: group for task_id, group in samples.items() if group}
    if not found:
        raise index.nothing_found(path, "samples")
    return found


def _folder_records(folder: Path) -> Iterator[Record]:
    """EvalPlus's layout: a folder a task, and a numbered file a sample."""
    for file in visible_files(folder):
        if file.suffix == ".py":
            task_id = file.stem if file.parent == folder else str(file.parent.relative_to(folder))
            yield Record(str(file), {"task_id": task_id, "solution": partial(read_text, file)})


def _file_records(path: Path) -> Iterator[Record]:
    for record in read_records(path):
        results = record.get("eval")
        if "task_id" in record or not isinstance(results, dict):
            yield record
            continue
        for task_id, group in results.items():  # EvalPlus's eval_results.json
            if not isinstance(group, list) or not all(isinstance(item, dict) for item in group):
                raise record.error(f"the results for '{task_id}' must be a list of objects.")
            where = f"{path}, task {task_id}"
            yield from (Record(where, {**item, "task_id": task_id}) for item in group)


def _samples(record: Record, problem: Problem) -> list[Sample]:
    names = [name for name in (*_PROGRAM_FIELDS, *_REPLY_FIELDS) if name in record.fields]
    if not names:
        raise record.missing("solution", "completion", "reply", "code_list")
    name = next((name for name in names if name in record), names[0])
    value = record.items(name) if name.endswith("_list") else record.get(name)
    # In a column with gaps, pandas writes whole numbers with a point.
    length, cut = (str(record.get(key)).strip().removesuffix(".0") for key in ("length", "cut_off"))
    tokens = int(length) if length.isdecimal() and len(length) < 10 else None
    cut_off = cut.lower() in ("true", "1")
    texts = value if isinstance(value, list) else [value]
    return [Sample(_program(record, name, text, problem), cut_off, tokens) for text in texts]


def _program(record: Record, name: str, text: Any, problem: Problem) -> str | None:
    if text is None:
        return None
    if not isinstance(text, str):
        raise record.error(f"'{name}' must be text, not {type(text).__name__}.")
    if len(text) > limits.SAMPLE_CHARACTERS:
        raise record.error(f"'{name}' is over {limits.SAMPLE_CHARACTERS:,} characters.")
    if name == "completion" and problem.kind != "snippet":
        return _completed(text, problem)
    if name in _REPLY_FIELDS or problem.kind == "snippet" or is_markdown(text):
        return extract_code(text, problem)
    return text if text.strip() else None


def _completed(completion: str, problem: Problem) -> str | None:
    """A chat model's `completion` is often a whole reply, or a whole program."""
    program = problem.completion_prefix + completion
    if is_markdown(completion) and parse(program) is None:
        return extract_code(completion, problem)
    if (
        defines(completion, problem.entry_point or "main")
        and not parse(program)
        and parse(completion)
    ):
        return completion
    return program if program.strip() else None
