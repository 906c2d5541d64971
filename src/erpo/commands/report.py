"""`erpo report`: compare runs and studies, from their directories alone."""

from dataclasses import asdict
from datetime import date
from pathlib import Path

from erpo.errors import InputError, did_you_mean
from erpo.reporting.arms import Comparison
from erpo.reporting.contents import contents_of
from erpo.reporting.files import files_of, write_files
from erpo.reporting.page import write_comparison
from erpo.reporting.reading import read_comparison
from erpo.reporting.solutions import solutions_table, write_solutions_report
from erpo.runs import layout
from erpo.runs.directory import read_record, refusing_unwritable
from erpo.runs.files import Row, read_json

DEFAULT_OUT = Path("erpo-report")


def report(
    *directories: str | Path,
    out: str | Path | None = None,
    against: str | None = None,
    cutoff: date | str | None = None,
) -> Row:
    """Write a page, tables and figures: into the one directory given, or else into `out`.

    Returns the `answer` in sentences, the `tables`, every tested change unrounded as `changes`,
    and the path of the `page`.
    """
    folders = [Path(directory).expanduser() for directory in directories]
    if not folders:
        raise InputError("Name one or more run directories or studies.")
    alone = len(folders) == 1
    target = Path(out).expanduser() if out else folders[0] if alone else DEFAULT_OUT
    if (target / layout.RECORD).exists() and not (
        alone and target.resolve() == folders[0].resolve()
    ):
        raise InputError(
            f"{target} is a run directory, with a page of its own. Choose another --out."
        )
    if alone and read_record(folders[0]).get("command") == "solve":
        return _picks_alone(folders[0], target)

    comparison = read_comparison(folders)
    _compare_with(against, comparison)
    contents = contents_of(comparison, _day(cutoff))
    if cutoff and not any(found.periods for found in contents.findings.values()):
        raise InputError("--cutoff: no judged problem of these runs has a contest date.")
    with refusing_unwritable(target):
        write_files(target, files_of(contents))
        page = write_comparison(target, contents)
    tables = {name: asdict(table) for name, table in contents.tables.items()}
    return {"answer": contents.answer, "tables": tables, "changes": contents.changes, "page": page}


def _picks_alone(run: Path, target: Path) -> Row:
    if not (run / layout.SUMMARY).exists():
        raise InputError(f"There is nothing to report. {run} is unfinished.")
    with refusing_unwritable(target):
        write_files(target, {})
        page = write_solutions_report(run, target)
    table = asdict(solutions_table(read_json(run / layout.SUMMARY)))
    return {"answer": [], "tables": {"confidence": table}, "changes": [], "page": page}


def _compare_with(name: str | None, comparison: Comparison) -> None:
    known = list(dict.fromkeys(arm.name for problems in comparison.sets for arm in problems.judged))
    if name is not None and name not in known:
        raise InputError(
            f"--against: no judged arm is named '{name}'.{did_you_mean(name, known)} "
            f"There are: {', '.join(known) or 'none'}."
        )
    for problems in comparison.sets:
        problems.against = name


def _day(cutoff: date | str | None) -> date | None:
    try:
        return date.fromisoformat(cutoff) if isinstance(cutoff, str) else cutoff
    except ValueError:
        raise InputError(f"--cutoff: '{cutoff}' is not a date such as 2025-01-31.") from None
