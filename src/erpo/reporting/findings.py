"""Every test that a report makes on one set of problems."""

from dataclasses import asdict, dataclass
from datetime import date
from itertools import groupby

from erpo.reporting.arms import ProblemSet
from erpo.reporting.contrasts import (
    Contrast,
    Side,
    changes_in,
    contrasts,
    gained_and_lost,
    pass_rate,
    right_if_finished,
    voting,
)
from erpo.runs.files import Row

PERIODS = 3


@dataclass(frozen=True)
class Period:
    name: str
    tasks: list[str]
    changes: dict[str, Contrast]


@dataclass(frozen=True)
class Findings:
    problems: ProblemSet
    changes: dict[int, dict[str, Contrast]]
    """By k, which is 1 and n, and then by arm."""
    if_finished: dict[str, Contrast]
    moved: dict[str, tuple[list[str], list[str]]]
    """The problems that each arm gained and lost."""
    ways: list[Side]
    """Ways to end with one program a problem. The first selects among the base model's samples."""
    against_selection: dict[str, Contrast]
    periods: list[Period]

    def rows(self) -> list[Row]:
        """Each contrast, unrounded."""
        families = {f"pass@{k}": changes for k, changes in self.changes.items()}
        families["pass@1 of programs that finished"] = self.if_finished
        families["one program, against selection"] = self.against_selection
        families |= {f"pass@1, {period.name}": period.changes for period in self.periods}
        return [
            {"set": self.problems.name, "measure": measure} | asdict(contrast)
            for measure, family in families.items()
            for contrast in family.values()
        ]


def findings_on(problems: ProblemSet, cutoff: date | None) -> Findings:
    ways = _ways(problems)
    return Findings(
        problems,
        {k: changes_in(pass_rate(k), problems) for k in (1, problems.n)},
        changes_in(right_if_finished, problems),
        gained_and_lost(problems),
        ways,
        contrasts([(way, ways[0]) for way in ways[1:]], problems.tasks),
        [
            Period(name, tasks, changes_in(pass_rate(1), problems, tasks))
            for name, tasks in _periods(problems, cutoff).items()
        ],
    )


def _ways(problems: ProblemSet) -> list[Side]:
    base = problems.base_of(problems.judged[0])
    others = [arm for arm in problems.judged if arm is not base]
    voted = [
        Side(f"{arm.name} + voting", arm, voting)
        for arm in (base, *others)
        if all(run.scores for run in arm.runs.values())
    ]
    selected = [way for way in voted if way.arm is base]
    selected += [Side(arm.name, arm, pass_rate(1)) for arm in problems.arms if arm.kind == "select"]
    sampled = [Side(f"{arm.name}, one sample", arm, pass_rate(1)) for arm in (base, *others)]
    return [*selected, *sampled, *(w for w in voted if w.arm is not base)] if selected else []


def _periods(problems: ProblemSet, cutoff: date | None) -> dict[str, list[str]]:
    """Either side of the cutoff, or else periods of near-equal size. A day is never divided."""
    days = {task: problems.problems.get(task, {}).get("contest_date") for task in problems.tasks}
    dated = sorted((day, task) for task, day in days.items() if day)
    first_place = {day: place for place, (day, _) in reversed(list(enumerate(dated)))}

    def period(entry: tuple[str, str]) -> int:
        day = entry[0]
        return day > cutoff.isoformat() if cutoff else first_place[day] * PERIODS // len(dated)

    groups = [list(group) for _, group in groupby(dated, period)]
    return {f"{group[0][0]} to {group[-1][0]}": [task for _, task in group] for group in groups}
