"""The tables that span a comparison: all sets at a glance, training, and calibration."""

from collections.abc import Sequence

from erpo.reporting.arms import Comparison, Training, known_mean
from erpo.reporting.contrasts import level, pass_rate
from erpo.reporting.findings import Findings
from erpo.reporting.tables import Table, number, percent
from erpo.runs.files import Row

MARKS = {1: " ↑", -1: " ↓", 0: ""}
CHECKPOINT_RULE = (
    "One checkpoint rule for all methods: the last step, or after a collapse the last healthy one. "
    "Hidden tests have no say in it."
)


def overview_table(findings: Sequence[Findings]) -> Table:
    """The paper's main table: a column a set."""
    columns = [
        {arm.name: _pass_rates(found, place) for place, arm in enumerate(found.problems.judged)}
        for found in findings
    ]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [[name, *(column.get(name, "") for column in columns)] for name in names]
    header = [
        f"{found.problems.title}, pass@{' / '.join(map(str, found.changes))}" for found in findings
    ]
    note = "Percent. An arrow marks a change with a corrected p under 0.05."
    return Table(["arm", *header], rows if len(findings) > 1 else [], [note], "All sets")


def training_table(comparison: Comparison) -> Table:
    rows = [
        [
            name,
            ", ".join(str(run.summary["steps"]) for run in runs),
            ", ".join(str(run.summary["kept_step"]) for run in runs),
            percent(_over_steps(runs, "tied_groups")),
            percent(_over_steps(runs, "positive_share")),
            number(_over_steps(runs, "length"), 0),
            number(known_mean([_minutes(run) for run in runs]), 1),
        ]
        for name, runs in comparison.trainings.items()
    ]
    header = ["arm", "steps", "kept step", "tied groups", "positive weight", "tokens a reply"]
    notes = [CHECKPOINT_RULE, "Means over steps and seeds; shares are in percent."]
    return Table([*header, "minutes"], rows, notes, "Training")


def calibration_table(comparison: Comparison) -> Table:
    summaries = {
        arm.name + (f" on {problems.name}" if place else ""): [r.summary for r in arm.runs.values()]
        for place, problems in enumerate(comparison.sets)
        for arm in problems.arms
    }
    befores = {
        f"base, on the probes of {name}": [run.summary["before"] for run in runs]
        for name, runs in comparison.trainings.items()
    }
    aucs = {(t.settings["seed"], t.summary["before"].get("auc")) for t in _all(comparison)}
    if len(aucs) > len(dict(aucs)):  # The arms have probes of their own.
        summaries |= befores
    scored = {name: runs for name, runs in summaries.items() if all("bands" in r for r in runs)}
    bands = next((runs[0]["bands"] for runs in scored.values()), [])
    rows = [[name, *_calibration(runs)] for name, runs in scored.items()]
    note = (
        "AUC is the chance that a right program has a higher consensus score s than a wrong one. "
        "The other columns are the percent of programs in a band of s that fail the tests."
    )
    return Table(["samples of", "AUC", *(b["name"] for b in bands)], rows, [note], "Calibration")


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


def _pass_rates(found: Findings, place: int) -> str:
    arm = found.problems.judged[place]
    return " / ".join(
        percent(level(arm, pass_rate(k), found.problems.tasks))
        + MARKS[changes[arm.name].direction if arm.name in changes else 0]
        for k, changes in found.changes.items()
    )


def _calibration(summaries: list[Row]) -> list[str]:
    bands = zip(*(summary["bands"] for summary in summaries), strict=True)
    return [
        number(known_mean([summary["auc"] for summary in summaries]), 3),
        *(percent(known_mean([band["failure_rate"] for band in seeds])) for seeds in bands),
    ]


def _all(comparison: Comparison) -> list[Training]:
    return [run for runs in comparison.trainings.values() for run in runs]


def _over_steps(runs: list[Training], name: str) -> float | None:
    return known_mean([row.get(name) for run in runs for row in run.metrics])


def _minutes(run: Training) -> float:
    return float(sum(row.get("seconds") or 0 for row in run.metrics) / 60)
