"""Probes are written once, and kept in a file that grows as they are."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from erpo.errors import InputError
from erpo.probes.writing import write_probes
from erpo.problems.problem import Problem
from erpo.ranks import ALONE, Ranks
from erpo.runs.files import Row, read_rows
from erpo.runs.stages import stored_rows
from erpo.sampling.sampler import Sampler
from erpo.settings import ProbeWritingSettings

PROBLEMS_AT_ONCE = 32


def stored_probes(
    path: Path,
    problems: Sequence[Problem],
    sampler: Callable[[], Sampler],
    settings: ProbeWritingSettings,
    first_row_extra: Row | None = None,
    ranks: Ranks = ALONE,
) -> list[Row]:
    """A row a problem. The model writes those that `path` does not have yet."""

    def write(missing: Sequence[Problem]) -> Iterator[Row]:
        writer = sampler()
        # A batch's other problems decide its rounding, so one that was cut short is written whole.
        done = len(problems) - len(missing)
        again = problems[done - done % PROBLEMS_AT_ONCE : done] if ranks.size == 1 else []
        asked = [*again, *missing]
        for start in range(0, len(asked), PROBLEMS_AT_ONCE):
            written = write_probes(asked[start : start + PROBLEMS_AT_ONCE], writer, settings)
            for w in written[0 if start else len(again) :]:
                extra = first_row_extra if w.problem is problems[0] else None
                yield {"inputs": w.inputs, "unreadable": w.unreadable} | (extra or {})

    return list(stored_rows(path, problems, write, "Writing probes", ranks).values())


def record_of_probes(path: Path) -> Row | None:
    """How `erpo probe` started the file, which its first row says. None while it is empty."""
    if not path.is_file() or not path.stat().st_size:
        return None
    try:
        record: Row = read_rows(path)[0]["run"]
    except (ValueError, LookupError, TypeError):
        raise InputError(
            f"{path} exists and was not written by `erpo probe`. Choose another --out."
        ) from None
    return record
