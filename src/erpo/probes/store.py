"""Probes are written once, and kept in a file that grows as they are."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from erpo.probes.writing import write_probes
from erpo.problems.problem import Problem
from erpo.ranks import ALONE, Ranks
from erpo.runs.files import Row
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
        for start in range(0, len(missing), PROBLEMS_AT_ONCE):
            for w in write_probes(missing[start : start + PROBLEMS_AT_ONCE], writer, settings):
                extra = first_row_extra if w.problem is problems[0] else None
                yield {"inputs": w.inputs, "unreadable": w.unreadable} | (extra or {})

    return list(stored_rows(path, problems, write, "Writing probes", ranks).values())
