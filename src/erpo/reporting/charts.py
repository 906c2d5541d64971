"""What a report's figures show. `drawing` turns them into pictures."""

from dataclasses import dataclass, field
from itertools import cycle
from statistics import fmean
from typing import Literal

from erpo.evaluation.statistics import reliability
from erpo.evaluation.summary import scored_programs, usual_ks
from erpo.reporting.arms import Comparison, ProblemSet, Training
from erpo.reporting.contrasts import level, pass_rate
from erpo.reporting.findings import Findings

CURVES = {
    "reward": "Reward",
    "entropy": "Entropy (nats)",
    "length": "Tokens a reply",
    "distinct_programs": "Share of distinct programs",
    "tied_groups": "Share of tied groups",
    "positive_share": "Share of positive weight",
}
GREY = "#6b7684"
# Okabe and Ito's colours, which colour-blind readers can tell apart, and two dark ones.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5b3a9b", "#7a4b1e")


@dataclass(frozen=True)
class Series:
    arm: str
    points: dict[float, float]
    ranges: dict[float, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Lines:
    title: str
    x_label: str
    series: list[Series]
    y_label: str = ""
    kind: Literal["steps", "samples", "scores"] = "steps"
    ceilings: tuple[float, ...] = ()


@dataclass(frozen=True)
class Intervals:
    """A panel for each title, and in it each arm's mean, low and high."""

    title: str
    panels: dict[str, dict[str, tuple[float, float, float]]]


Chart = Lines | Intervals


def colours_of(comparison: Comparison) -> dict[str, str]:
    arms = [arm for problems in comparison.sets for arm in problems.arms]
    arms.sort(key=lambda arm: arm.kind == "select")
    grey = {arms[0].name: GREY} if arms[0].kind == "base" else {}
    names = dict.fromkeys([*(arm.name for arm in arms), *comparison.trainings])
    return grey | dict(zip((n for n in names if n not in grey), cycle(COLOURS), strict=False))


def changes_chart(found: Findings) -> Intervals | None:
    panels = {
        f"pass@{k}": {
            name: (100 * c.mean, 100 * c.low, 100 * c.high) for name, c in changes.items()
        }
        for k, changes in found.changes.items()
    }
    title = f"{found.problems.title}: change in points, 95% intervals"
    return Intervals(title, panels) if found.changes[1] else None


def pass_chart(problems: ProblemSet) -> Lines | None:
    """An arm's curve goes as far as its own samples do."""
    series = []
    for arm in problems.judged:
        n = min(len(run.statuses[task]) for run in arm.runs.values() for task in problems.tasks)
        ks = [k for k in usual_ks(n) if k.bit_count() == 1 or k == n]
        rates = {float(k): 100 * level(arm, pass_rate(k), problems.tasks) for k in ks}
        series.append(Series(arm.name, rates))
    chart = Lines(f"pass@k on {problems.title}", "k", series, "percent", "samples")
    return chart if problems.n > 1 else None


def training_charts(comparison: Comparison) -> dict[str, Lines]:
    ceilings = {
        run.settings["entropy_ceiling"]
        for run in comparison.runs
        if run.settings["method"] == "erpo" and run.settings["ceiling_weight"]
    }
    charts = {}
    for name, title in CURVES.items():
        curves = (_curve(arm, runs, name) for arm, runs in comparison.trainings.items())
        if series := [curve for curve in curves if curve.points]:
            lines = tuple(sorted(ceilings)) if name == "entropy" else ()
            charts[name] = Lines(title, "step", series, ceilings=lines)
    return charts


def reliability_chart(problems: ProblemSet) -> Lines | None:
    series = []
    for arm in problems.judged:
        seeds = [scored_programs(run.passes, run.scores) for run in arm.runs.values()]
        scores = [score for scored, _ in seeds for score in scored]
        passes = [passed for _, verdicts in seeds for passed in verdicts]
        if points := reliability(scores, passes):
            series.append(Series(arm.name, {score: 100 * rate for score, rate in points}))
    title = f"Reliability of consensus on {problems.name}"
    chart = Lines(title, "consensus score", series, "percent that pass", "scores")
    return chart if series else None


def _curve(arm: str, runs: list[Training], name: str) -> Series:
    """The mean and the range of the seeds that have a value at each step."""
    values: dict[float, list[float]] = {}
    for row in sorted((row for run in runs for row in run.metrics), key=lambda row: row["step"]):
        if row.get(name) is not None:
            values.setdefault(row["step"], []).append(row[name])
    return Series(
        arm,
        {step: fmean(seeds) for step, seeds in values.items()},
        {step: (min(seeds), max(seeds)) for step, seeds in values.items() if len(runs) > 1},
    )
