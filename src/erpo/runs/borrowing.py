"""Taking over an evaluation of the starting model, so that several runs pay for it once."""

import shutil
from pathlib import Path

from erpo.errors import InputError
from erpo.runs import layout
from erpo.runs.directory import FREE_SETTINGS, read_record
from erpo.runs.files import Row, partial_path

SAME_HASHES = ("problem ids", "problems file", "model")
# These count only through the problem ids.
FILTERS = frozenset({"limit", "since", "until"})


def borrow_evaluation(evaluation: Path, folder: Path, record: Row, has_tests: bool) -> None:
    """Starts `folder` with the samples and verdicts that the run in `record` would have made."""
    if folder.exists():
        return
    theirs = read_record(evaluation)
    if theirs["command"] != "eval" or not (evaluation / layout.SUMMARY).exists():
        raise InputError(f"{evaluation} is not a finished `erpo eval`.")
    shared = theirs["settings"].keys() & record["settings"].keys() - FREE_SETTINGS - FILTERS
    differing = [
        *(name for name in sorted(shared) if theirs["settings"][name] != record["settings"][name]),
        *(name for name in SAME_HASHES if theirs["hashes"][name] != record["hashes"][name]),
    ]
    if differing:
        raise InputError(f"{evaluation} differs from this run in its {differing[0]}.")
    partial = partial_path(folder)
    partial.mkdir(exist_ok=True)
    for name in [layout.SAMPLES] + [layout.VERDICTS] * has_tests:
        shutil.copyfile(evaluation / name, partial / name)
    partial.rename(folder)
