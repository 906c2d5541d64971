"""The tables that compare arms on one set of problems."""

from erpo.judging.types import Status
from erpo.reporting.arms import ProblemSet
from erpo.reporting.contrasts import CRASHED, Contrast, level, pass_rate, share_of
from erpo.reporting.findings import Findings
from erpo.reporting.tables import (
    SHARES,
    Table,
    about_tasks,
    caveats,
    first_tasks,
    number,
    percent,
    without_empty_columns,
)

CHANGE = ["change", "95% interval", "p"]


def results_table(found: Findings) -> Table:
    problems, header = found.problems, ["arm", "seeds"]
    rows = [[arm.name, str(len(arm.runs))] for arm in problems.judged]
    for k, changes in found.changes.items():
        header += [f"pass@{k}", *(CHANGE if changes else [])]
        for row, arm in zip(rows, problems.judged, strict=True):
            row.append(percent(level(arm, pass_rate(k), problems.tasks)))
            row += _change(changes.get(arm.name)) if changes else []
    title = f"{problems.title}, {len(problems.tasks)} problems"
    return Table(header, rows, _method_notes(found) + _problem_notes(problems), title)


def selection_table(found: Findings) -> Table:
    rows = [
        [
            way.name,
            percent(level(way.arm, way.measure, found.problems.tasks)),
            *_change(found.against_selection.get(way.name)),
        ]
        for way in found.ways
    ]
    note = (
        "Percent of problems whose one program is right, and the change from the first row. "
        "Voting picks the sample with the highest consensus, and needs no training."
    )
    title = f"With and without selection, on {found.problems.name}"
    return Table(["one program from", "right", *CHANGE], rows, [note] if rows else [], title)


def sources_table(found: Findings) -> Table:
    problems, rows = found.problems, []
    failures = CRASHED, frozenset({Status.CUT_OFF}), frozenset({Status.WRONG_ANSWER})
    for arm in problems.judged:
        moved = [str(len(tasks)) for tasks in found.moved.get(arm.name, ())] or ["", ""]
        shares = [percent(level(arm, share_of(kind), problems.tasks)) for kind in failures]
        rows.append([arm.name, *moved, *shares, *_change(found.if_finished.get(arm.name))])
    notes = [
        "A problem is gained if some sample now passes and none did, and lost the other way "
        "round; sampling alone moves a few. Crashed, cut off and wrong are percent of programs; "
        "a crash is also a limit or no code. "
        "'If finished' is the change in pass@1 among the programs that ran to an answer.",
        *(
            f"{name} gained ({first_tasks(gained) or 'none'}) and lost "
            f"({first_tasks(lost) or 'none'})."
            for name, (gained, lost) in found.moved.items()
            if gained or lost
        ),
    ]
    header = ["arm", "gained", "lost", "crashed", "cut off", "wrong", "if finished", *CHANGE[1:]]
    title = f"Gains, losses and failures on {problems.name}"
    return Table(header, rows if found.moved else [], notes, title)


def dates_table(found: Findings) -> Table:
    rows = [
        [
            arm.name,
            period.name,
            str(len(period.tasks)),
            percent(level(arm, pass_rate(1), period.tasks)),
            *_change(period.changes.get(arm.name)),
        ]
        for period in found.periods
        for arm in found.problems.judged
    ]
    undated = len(found.problems.tasks) - sum(len(period.tasks) for period in found.periods)
    notes = [f"{undated} problem(s) have no date."] if undated else []
    header = ["arm", "contests", "problems", "pass@1", *CHANGE]
    return Table(header, rows, notes, f"{found.problems.name} by contest date")


def replies_table(problems: ProblemSet) -> Table:
    rows = [
        [arm.name, number(arm.figure("length"), 0), *(percent(arm.figure(s)) for s in SHARES)]
        for arm in problems.arms
        if arm.kind != "select"
    ]
    header, known = ["arm", "tokens a reply", *SHARES.values()], [r for r in rows if any(r[1:])]
    return without_empty_columns(Table(header, known, [], f"Replies on {problems.name}"))


def _change(contrast: Contrast | None) -> list[str]:
    if contrast is None:
        return ["", "", ""]
    p = contrast.corrected_p_value
    interval = f"({percent(contrast.low, '+')} to {percent(contrast.high, '+')})"
    return [percent(contrast.mean, "+"), interval, "<0.001" if p < 0.001 else f"{p:.3f}"]


def _method_notes(found: Findings) -> list[str]:
    pairs = found.problems.pairs()
    if not pairs:
        return ["Percent."]
    if len({reference for _, reference in pairs}) == 1:
        notes = [f"Percent. Changes are from {pairs[0][1].name}, paired by problem."]
    else:
        notes = ["Percent. Each change is from the arm's own base, paired by problem."]
    single = [arm.name for arm, _ in pairs if len(arm.runs) == 1]
    if len(single) < len(pairs):
        notes.append("Intervals and p-values are over problems and seeds.")
    if any(len(arm.runs) == 2 for arm, _ in pairs):
        notes.append("Two seeds say little about their spread, so widths are erratic: use three.")
    if single:
        which = "" if len(single) == len(pairs) else f" ({', '.join(single)})"
        notes.append(
            f"With one seed{which}, the interval is over problems only: another seed may differ."
        )
    if len(pairs) > 1:
        notes.append(f"p is corrected for {len(pairs)} arms by Holm's method; intervals are not.")
    for arm, reference in pairs:
        if arm.runs.keys() != reference.runs.keys() and len(reference.runs) > 1:
            notes.append(f"{arm.name} has other seeds than {reference.name}, and meets their mean.")
        if unlike := [
            name
            for name, value in arm.conditions.items()
            if name != "model" and reference.conditions.get(name, value) != value
        ]:
            notes.append(f"{arm.name} and {reference.name} differ in {', '.join(unlike)}.")
    return notes


def _problem_notes(problems: ProblemSet) -> list[str]:
    runs = [run for arm in problems.judged for run in arm.runs.values()]
    uneven = sorted({task for run in runs for task in run.statuses} - set(problems.tasks))
    notes = [about_tasks(uneven, "are left out: not every run judged them")] if uneven else []
    return caveats(runs[0].summary) + notes
