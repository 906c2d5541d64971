"""A run's samples, kept in a file that grows as they are drawn."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from erpo.errors import InputError
from erpo.problems.problem import Problem
from erpo.problems.samples import Sample, load_samples
from erpo.ranks import ALONE, Ranks
from erpo.runs import layout
from erpo.runs.files import Row, write_rows
from erpo.runs.stages import stored_groups
from erpo.sampling.programs import DEFAULT_N, sample_programs
from erpo.sampling.sampler import Sampler
from erpo.settings import ProgramSettings

Samples = dict[str, list[Sample]]
"""By task id. A problem with no samples has no entry."""


def drawn_samples(
    folder: Path,
    problems: Sequence[Problem],
    sampler: Callable[[], Sampler],
    settings: ProgramSettings,
    ranks: Ranks = ALONE,
) -> tuple[Samples, Row]:
    """The model draws those that `folder` does not have yet. Also returns what they all cost."""
    n = settings.n or DEFAULT_N

    def draw(missing: Sequence[Problem]) -> Iterator[list[Row]]:
        attempts = sample_programs(sampler(), missing, n, settings, "evaluation")
        clock = time.perf_counter()
        for attempt in attempts:
            seconds, clock = time.perf_counter() - clock, time.perf_counter()
            yield [
                _row(attempt.problem.task_id, Sample(program, reply.cut_off, reply.length))
                | {"reply": reply.text, "seconds": seconds / n / ranks.size}
                for program, reply in zip(attempt.programs, attempt.group.completions, strict=True)
            ]

    stored = stored_groups(folder / layout.SAMPLES, problems, n, draw, "Sampling", ranks)
    if not stored:
        raise InputError("Every prompt is too long for the model, or for --max-prompt-tokens.")
    rows = [row for group in stored.values() for row in group]
    cost = {
        "sampled_tokens": sum(row["length"] for row in rows),
        "sampling_seconds": sum(row["seconds"] for row in rows),
    }
    samples = {
        task: [Sample(r["solution"], r["cut_off"], r["length"]) for r in group]
        for task, group in stored.items()
    }
    return samples, cost


def given_samples(path: Path, problems: Sequence[Problem], n: int | None) -> Samples:
    """The first `n` of each problem, or all."""
    samples = load_samples(path, problems)
    for task_id, group in samples.items():
        if n and len(group) < n:
            raise InputError(
                f"{path}: -n asks for {n} samples a problem, but {task_id} has {len(group)}."
            )
    return {task_id: group[:n] for task_id, group in samples.items()}


def keep_samples(folder: Path, samples: Samples) -> None:
    write_rows(
        folder / layout.SAMPLES,
        (_row(task, sample) for task, group in samples.items() for sample in group),
    )


def _row(task_id: str, sample: Sample) -> Row:
    return {
        "task_id": task_id,
        "solution": sample.program,
        "cut_off": sample.cut_off,
        "length": sample.length,
    }
