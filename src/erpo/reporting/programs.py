"""Each problem's programs, arm by arm, as many as a page can hold and still open quickly."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from erpo.judging.types import Status
from erpo.reporting.arms import Arm, ProblemSet
from erpo.reporting.findings import Findings
from erpo.runs import layout
from erpo.runs.files import by_task, read_rows

MOST_PROGRAMS = 16
LONGEST_TEXT = 4000
PAGE_CHARACTERS = 16_000_000
MARKUP_CHARACTERS = 300
"""What a program's elements cost a browser, in characters of plain text."""


@dataclass(frozen=True)
class Program:
    text: str
    count: int
    status: str | None
    score: float | None


@dataclass(frozen=True)
class Column:
    """One arm's samples for one problem."""

    arm: str
    samples: int
    distinct: int
    passed: int | None
    consensus: float | None
    programs: list[Program]
    move: str
    """Gained, lost or nothing."""


@dataclass(frozen=True)
class ProblemView:
    task_id: str
    statement: str
    probes: str
    columns: list[Column]

    @property
    def gain(self) -> float:
        rates = [(column.passed or 0) / column.samples for column in self.columns]
        return fmean(rates) - rates[0]


def problem_views(problems: ProblemSet, found: Findings | None) -> list[ProblemView]:
    """From the largest gain to the largest loss. An arm shows its first seed."""
    moved = found.moved if found else {}
    arms = [arm for arm in problems.arms if arm.kind != "select"]
    columns = [_columns(arm, *moved.get(arm.name, ((), ()))) for arm in arms]
    trained = next((arm.first.folder.parent for arm in arms if arm.kind == "train"), None)
    probes = (
        by_task(read_rows(trained / layout.PROBES)) if trained and not problems.transfer else {}
    )
    views = [
        ProblemView(
            task,
            _cut(problems.problems.get(task, {}).get("prompt", "")),
            _cut("\n".join(text for row in probes.get(task, ()) for text in row["inputs"])),
            [column[task] for column in columns if task in column],
        )
        for task in dict.fromkeys(task for column in columns for task in column)
    ]
    return sorted(views, key=lambda view: -view.gain)


def programs_that_fit(views: Sequence[ProblemView]) -> int:
    """How many programs of each column a page shows. At least one."""
    costs = [0] * MOST_PROGRAMS
    for view in views:
        costs[0] += len(view.statement) + len(view.probes)
        for column in view.columns:
            for place, program in enumerate(column.programs):
                costs[place] += len(program.text) + MARKUP_CHARACTERS
    return max(1, sum(sum(costs[: place + 1]) <= PAGE_CHARACTERS for place in range(len(costs))))


def _columns(arm: Arm, gained: Sequence[str], lost: Sequence[str]) -> Mapping[str, Column]:
    run, columns = arm.first, {}
    moves = dict.fromkeys(gained, "gained") | dict.fromkeys(lost, "lost")
    for task, rows in by_task(read_rows(run.folder / layout.SAMPLES)).items():
        texts = [(row["solution"] or "").strip("\n") for row in rows]
        statuses, scores = run.statuses.get(task), run.scores.get(task)
        places = {text: place for place, text in enumerate(texts)}
        programs = [
            Program(
                _cut(text),
                count,
                statuses[places[text]] if statuses else None,
                scores[places[text]] if scores else None,
            )
            for text, count in Counter(texts).items()
        ]
        columns[task] = Column(
            arm.name,
            len(texts),
            len(programs),
            sum(run.passes[task]) if statuses else None,
            fmean(scores) if scores else None,
            _in_order(programs)[:MOST_PROGRAMS],
            moves.get(task, ""),
        )
    return columns


def _in_order(programs: list[Program]) -> list[Program]:
    """The commonest first. A right and a wrong one lead, so that the first few do not mislead."""
    ranked = sorted(programs, key=lambda program: -program.count)
    leading = {program.status == Status.PASSED: program for program in reversed(ranked)}
    return sorted(ranked, key=lambda program: program not in leading.values())


def _cut(text: str) -> str:
    return text.rstrip() if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}…"
