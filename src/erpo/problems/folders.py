"""Records from a path: a data file, a statement, or a folder of either."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from erpo.errors import InputError
from erpo.problems.files import read_records, read_text
from erpo.problems.record import Record
from erpo.runs import layout

STATEMENT_SUFFIXES = (".md", ".markdown", ".txt")
_TESTS = (".in", ".out", ".ans")
_DATA = (".jsonl", ".json", ".parquet", ".csv", ".tsv", ".pkl")
_NOT_STATEMENTS = ("readme", "license", "requirements")
_NAMES_OF_A_FOLDERS_STATEMENT = ("statement", "problem", "question", "prompt", "task", "readme")
_PUBLIC = re.compile("sample|example", re.IGNORECASE)


def problem_records(path: Path, without: Collection[str] = ()) -> Iterator[Record]:
    if path.is_dir():
        yield from _folder_records(path, visible_files(path), without)
    elif path.suffix.lower() in STATEMENT_SUFFIXES and not read_text(path).lstrip().startswith(
        ("{", "[{")
    ):
        beside = sorted(path.parent.glob("*"), key=_natural_order)
        statements = {_owner(file): file for file in [*beside, path] if _is_statement(file)}
        inputs = _inputs_by_owner(beside, {*statements, _owner(path)})
        yield _statement_record(path, inputs[_owner(path)], without)
    else:
        yield from read_records(path, without)


def source_files(path: Path) -> list[Path]:
    """Every file that reading `path` may open."""
    if path.is_dir():
        return visible_files(path)
    beside = sorted(path.parent.iterdir()) if path.suffix.lower() in STATEMENT_SUFFIXES else []
    return [path, *(file for file in beside if file.suffix in _TESTS and file.is_file())]


def visible_files(folder: Path) -> list[Path]:
    """The files at any depth, with `2` before `10`, less those that tools and erpo leave behind."""
    files = [file.relative_to(folder) for file in folder.rglob("*") if file.is_file()]
    ours = {f.parent for f in files if f.name in (layout.RECORD, layout.EXPORT_RECORD)} - {Path()}
    visible = (
        file
        for file in files
        if ours.isdisjoint(file.parents) and not any(p.startswith((".", "__")) for p in file.parts)
    )
    return [folder / file for file in sorted(visible, key=_natural_order)]


def _natural_order(path: Path) -> list[str]:
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]


def _folder_records(folder: Path, files: list[Path], without: Collection[str]) -> Iterator[Record]:
    questions = [file for file in files if file.name == "question.txt"]
    statements = [file for file in files if _is_statement(file)]
    statements += [  # A problem's own folder often keeps its statement as its README.
        file for file in files if file.name.lower() == "readme.md" and file.parent != folder
    ]
    if questions:
        yield from (_apps_record(question, without) for question in questions)
    elif statements:
        inputs = _inputs_by_owner(files, {_owner(file) for file in statements})
        for statement in statements:
            yield _statement_record(statement, inputs[_owner(statement)], without)
    else:
        data = (file for file in files if Path(file.name.removesuffix(".gz")).suffix in _DATA)
        for file in data:
            yield from read_records(file, without)


def _is_statement(file: Path) -> bool:
    return file.suffix.lower() in STATEMENT_SUFFIXES and file.stem.lower() not in _NOT_STATEMENTS


def _owner(statement: Path) -> Path:
    """`sum.md` and `sum/statement.md` both describe `sum`."""
    named_by_folder = statement.stem.lower() in _NAMES_OF_A_FOLDERS_STATEMENT
    return statement.absolute().parent if named_by_folder else statement.absolute().with_suffix("")


def _inputs_by_owner(files: list[Path], owners: set[Path]) -> dict[Path, list[Path]]:
    """`sum.in`, `sum.2.in`, `sum_2.in` and `sum/tests/2.in` all belong to `sum`."""
    inputs = defaultdict(list)
    for file in (file.absolute() for file in files if file.suffix == ".in"):
        ends = [separator.start() for separator in re.finditer(r"(?<=.)[._-]", file.name)]
        candidates = [*(file.parent / file.name[:end] for end in reversed(ends)), *file.parents]
        owner = next((candidate for candidate in candidates if candidate in owners), None)
        if owner is None and len(owners) == 1:
            (owner,) = owners
        if owner is None:
            raise InputError(
                f"{file}: belongs to no statement. Begin its name with the statement's."
            )
        inputs[owner].append(file)
    return inputs


def _statement_record(statement: Path, inputs: list[Path], without: Collection[str]) -> Record:
    owner = _owner(statement)
    public = [
        file
        for file in inputs
        if _PUBLIC.search(os.path.relpath(file, owner).replace(owner.name, "", 1))
    ]
    hidden = sorted(set(inputs) - set(public), key=_natural_order)
    fields = {
        "task_id": owner.name,
        "prompt": partial(read_text, statement),
        "examples": partial(_cases, public) if public else None,
        "tests": partial(_cases, hidden),
    }
    return _record(statement, fields, without)


def _cases(inputs: list[Path]) -> list[dict[str, str]]:
    return [{"input": read_text(file), "output": read_text(_output(file))} for file in inputs]


def _output(file: Path) -> Path:
    answer = file.with_suffix(".ans")
    return answer if answer.exists() else file.with_suffix(".out")


def _apps_record(question: Path, without: Collection[str]) -> Record:
    folder = question.absolute().parent
    names = {"question": "question.txt", "starter_code": "starter_code.py"}
    names["input_output"] = "input_output.json"
    present = {field: folder / name for field, name in names.items() if (folder / name).exists()}
    fields = {field: partial(read_text, file) for field, file in present.items()}
    return _record(question.parent, {"problem_id": folder.name, **fields}, without)


def _record(path: Path, fields: dict[str, Any], without: Collection[str]) -> Record:
    return Record(str(path), {name: fields[name] for name in fields if name not in without})
