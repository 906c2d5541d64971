"""What a report compares: arms, each measured once a seed on sets of problems."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Literal

from erpo.evaluation.summary import Passes, summarise_calibration
from erpo.judging.types import Status
from erpo.runs.files import Row

Kind = Literal["base", "train", "select", "other"]
BASE = "base"


@dataclass(frozen=True, eq=False)
class Measurement:
    """One folder of samples. `statuses` has only the problems that count."""

    folder: Path
    summary: Row
    statuses: dict[str, list[str]]
    scores: dict[str, list[float]]

    @cached_property
    def passes(self) -> Passes:
        return {
            task: [status == Status.PASSED for status in group]
            for task, group in self.statuses.items()
        }

    @cached_property
    def calibration(self) -> Row:
        return summarise_calibration(self.passes, self.scores)


Measure = Callable[[Measurement], Mapping[str, float]]
"""A share for each problem."""


@dataclass(frozen=True, eq=False)
class Arm:
    name: str
    kind: Kind
    conditions: Row
    """The starting model, and how it was sampled."""
    runs: dict[int, Measurement] = field(default_factory=dict)
    """By seed."""

    @property
    def first(self) -> Measurement:
        return self.runs[min(self.runs)]

    def figure(self, name: str) -> float | None:
        """A figure of the summaries, as a mean over seeds."""
        return known_mean([run.summary.get(name) for run in self.runs.values()])


@dataclass(eq=False)
class ProblemSet:
    name: str
    problems: dict[str, Row]
    transfer: bool
    """Models were trained, but on other problems."""
    arms: list[Arm]
    against: str | None = None

    @cached_property
    def judged(self) -> list[Arm]:
        """The arms with verdicts, apart from selectors, which have one program a problem."""
        return [arm for arm in self.arms if arm.first.statuses and arm.kind != "select"]

    @cached_property
    def tasks(self) -> list[str]:
        """The problems that count in every run, so that all figures are of the same ones."""
        runs = [run.statuses for arm in self.judged for run in arm.runs.values()]
        return [task for task in runs[0] if all(task in run for run in runs)] if runs else []

    @cached_property
    def n(self) -> int:
        runs = [run.statuses for arm in self.judged for run in arm.runs.values()]
        return min((len(run[task]) for run in runs for task in self.tasks), default=0)

    @property
    def title(self) -> str:
        return self.name + (" (transfer)" if self.transfer else "")

    def base_of(self, arm: Arm) -> Arm:
        """Its own starting model, sampled alike if that was done. Failing that, the first arm."""

        def likeness(other: Arm) -> tuple[bool, ...]:
            same_model = other.conditions.get("model") == arm.conditions.get("model")
            is_base = other.kind == "base"
            return is_base, is_base and same_model, is_base and other.conditions == arm.conditions

        return max(self.judged or self.arms, key=likeness)

    def pairs(self) -> list[tuple[Arm, Arm]]:
        """Each arm, with the one that it is compared with."""
        chosen = next((arm for arm in self.judged if arm.name == self.against), None)
        pairs = [(arm, chosen or self.base_of(arm)) for arm in self.judged if self.tasks]
        return [(arm, reference) for arm, reference in pairs if arm is not reference]


@dataclass(eq=False)
class Training:
    """One run of `erpo adapt`."""

    arm: str
    folder: Path
    record: Row
    summary: Row
    """Empty while the run is unfinished."""
    metrics: list[Row]
    before: Measurement
    """The starting model's samples, scored on this run's probes."""

    @property
    def settings(self) -> Row:
        return dict(self.record["settings"])


@dataclass(frozen=True)
class Comparison:
    title: str
    sets: list[ProblemSet]
    trainings: dict[str, list[Training]]
    """By arm."""
    records: dict[str, Row]
    """The `run.json` of each run, by its folder."""
    left_out: list[str]
    """A sentence for each run that is unfinished, failed or cannot be judged."""

    @property
    def runs(self) -> list[Training]:
        return [run for runs in self.trainings.values() for run in runs]


def known_mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
