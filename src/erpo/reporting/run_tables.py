"""The tables that span a comparison: all sets at a glance, training, and calibration."""

from collections.abc import Callable, Sequence
from itertools import combinations
from statistics import fmean

from erpo.reporting.arms import Comparison, Training, known_mean
from erpo.reporting.contrasts import level, pass_rate
from erpo.reporting.findings import Findings
from erpo.reporting.tables import Table, number, percent, without_empty_columns
from erpo.runs.files import Row

MARKS = {1: "↑ ", -1: "↓ ", 0: ""}
CHECKPOINT_RULE = (
    "One checkpoint rule for all methods: the last step, or after a collapse the last healthy one. "
    "Hidden tests have no say in it."
)


def overview_table(findings: Sequence[Findings]) -> Table:
    """The paper's main table: pass@1 and pass@n on each set."""
    columns = {
        f"{found.problems.title} pass@{k}": _marked_rates(found, k)
        for found in findings
        for k in found.changes
    }
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [[name, *(column.get(name, "") for column in columns.values())] for name in names]
    note = "Percent. An arrow marks a change with a corrected p under 0.05."
    return Table(["arm", *columns], rows if len(findings) > 1 else [], [note], "All sets")


def training_table(comparison: Comparison) -> Table:
    """A method may not log every metric. A column that none has is left out."""
    cells: dict[str, Callable[[list[Training]], str]] = {
        "steps": lambda runs: _each([len(run.metrics) for run in runs]),
        "kept step": lambda runs: _each([run.summary.get("kept_step") for run in runs]),
        "tied groups": lambda runs: percent(_over_steps(runs, "tied_groups")),
        "positive weight": lambda runs: percent(_over_steps(runs, "positive_share")),
        "tokens a reply": lambda runs: number(_over_steps(runs, "length"), 0),
        "minutes": lambda runs: number(fmean(map(_minutes, runs)), 1),
    }
    rows = [
        [name, *(cell(runs) for cell in cells.values())]
        for name, runs in comparison.trainings.items()
    ]
    notes = [CHECKPOINT_RULE, "Means over steps and seeds; shares are in percent."]
    return without_empty_columns(Table(["arm", *cells], rows, notes, "Training"))


def calibration_table(comparison: Comparison) -> Table:
    measured = {
        arm.name + (f" on {problems.name}" if place else ""): list(arm.runs.values())
        for place, problems in enumerate(comparison.sets)
        for arm in problems.judged
    }
    if any(
        one.before.statuses == other.before.statuses and one.before.scores != other.before.scores
        for one, other in combinations(comparison.runs, 2)
    ):  # The arms have probes of their own, which the same samples compare best.
        measured |= {
            f"base, on the probes of {name}": [run.before for run in runs]
            for name, runs in comparison.trainings.items()
        }
    scored = {
        name: [run.calibration for run in runs]
        for name, runs in measured.items()
        if all(run.calibration for run in runs)
    }
    bands: list[Row] = next((seeds[0]["bands"] for seeds in scored.values()), [])
    header = ["samples of", "AUC", "within a problem", *(band["name"] for band in bands)]
    note = (
        "AUC is the chance that a right program has a higher consensus score s than a wrong one. "
        "Training compares programs only within a problem. "
        "A band of s has the percent of its programs that fail the tests, and their number."
    )
    rows = [[name, *_calibration(seeds)] for name, seeds in scored.items()]
    return Table(header, rows, [note], "Calibration")


def problems_table(found: Findings) -> Table:
    problems = found.problems
    rates = [[pass_rate(1)(run) for run in arm.runs.values()] for arm in problems.judged]
    moved = [{name: set(both[way]) for name, both in found.moved.items()} for way in (0, 1)]
    rows = [
        [
            task,
            problems.problems.get(task, {}).get("contest_date") or "",
            *(percent(known_mean([run[task] for run in runs])) for runs in rates),
            *("; ".join(name for name, tasks in way.items() if task in tasks) for way in moved),
        ]
        for task in problems.tasks
    ]
    names = [arm.name for arm in problems.judged]
    return Table(["task_id", "contest_date", *names, "gained by", "lost by"], rows)


def _marked_rates(found: Findings, k: int) -> dict[str, str]:
    marks = {name: MARKS[change.direction] for name, change in found.changes[k].items()}
    return {
        arm.name: marks.get(arm.name, "") + percent(level(arm, pass_rate(k), found.problems.tasks))
        for arm in found.problems.judged
    }


def _calibration(seeds: list[Row]) -> list[str]:
    aucs = (known_mean([seed[name] for seed in seeds]) for name in ("auc", "auc_within_problems"))
    bands = zip(*(seed["bands"] for seed in seeds), strict=True)
    return [*(number(auc, 3) for auc in aucs), *map(_failures, bands)]


def _failures(bands: Sequence[Row]) -> str:
    programs = sum(band["programs"] for band in bands)
    failed = sum(band["programs"] * (band["failure_rate"] or 0) for band in bands)
    return f"{percent(failed / programs)} of {programs}" if programs else ""


def _each(values: list[int | None]) -> str:
    """One number where the seeds agree."""
    known = [str(value) for value in values if value is not None]
    return ", ".join(known if len(set(known)) > 1 else known[:1])


def _over_steps(runs: list[Training], name: str) -> float | None:
    return known_mean([row.get(name) for run in runs for row in run.metrics])


def _minutes(run: Training) -> float:
    return float(sum(row.get("seconds") or 0 for row in run.metrics) / 60)
