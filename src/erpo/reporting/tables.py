"""A run's figures as tables of text, for the terminal and the page alike."""

from dataclasses import dataclass, field, replace
from itertools import compress

from erpo.runs.files import Row

SHARES = {
    "consensus": "consensus (mean PCR)",
    "failure_rate": "failed runs on probes",
    "examples_passed": "public examples passed",
    "responsive": "output depends on input",
    "distinct_programs": "distinct programs",
}
APART = {
    "no_samples": "have no samples, or a prompt too long to sample",
    "no_tests": "have no tests",
    "cannot_run": "cannot run here",
    "prompt_too_long": "were not trained on: the prompt is too long",
    "no_probe": "were not trained on: no usable probe",
}
TASKS_NAMED = 3
WITH_TESTS = "Percent, with 95% intervals over problems only: another seed may differ."
WITHOUT_TESTS = "Percent. Without hidden tests pass@k is unknown: agreement is not correctness."


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    title: str = ""

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        lines = [
            "   ".join(map(str.ljust, row, widths)).rstrip() for row in [self.header, *self.rows]
        ]
        heading = [self.title, "-" * len(self.title)] if self.title else []
        return "\n".join([*heading, *lines, *([""] if self.notes else []), *self.notes])


def without_empty_columns(table: Table) -> Table:
    kept = [any(row[place] for row in table.rows) for place in range(len(table.header))]
    header, *rows = (list(compress(row, kept)) for row in [table.header, *table.rows])
    return replace(table, header=header, rows=rows)


def with_notes_once(tables: dict[str, Table]) -> dict[str, Table]:
    """For showing tables together: a note stays under the first that has it."""
    first = {note: name for name, table in reversed(tables.items()) for note in table.notes}
    return {
        name: replace(table, notes=[note for note in table.notes if first[note] == name])
        for name, table in tables.items()
    }


def report_text(report: Row) -> str:
    """What `erpo.report` returned, for a terminal."""
    tables = with_notes_once({name: Table(**table) for name, table in report["tables"].items()})
    parts = ["\n".join(report["answer"]), *map(str, tables.values()), f"Report: {report['page']}"]
    return printable("\n\n".join(filter(None, parts)))


def printable(text: str) -> str:
    """What programs and files hold must not steer the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def evaluation_table(summary: Row) -> Table:
    rows = [[f"pass@{k}", _pass_rate(summary, k)] for k in summary["pass_at_k"]]
    if voting := summary.get("voting"):
        rows.append([_voting_title(summary), _with_interval(**voting)])
    rows += [[title, percent(summary[name])] for name, title in _known_shares(summary)]
    verdicts = ", ".join(f"{count} {status}" for status, count in summary["statuses"].items())
    notes = [f"Verdicts: {verdicts}.", *_calibration(summary), *caveats(summary)]
    return Table([f"{summary['problems']} problems", "% (95% interval)"], rows, notes)


def adaptation_table(summary: Row) -> Table:
    before, after = sides = summary["before"], summary["after"]
    ks = list(summary["change"])
    rows = []
    for k in dict.fromkeys(ks[:1] + ks[-1:]):
        change = _with_interval(**_estimate(summary["change"][k]), sign="+")
        rows.append([f"pass@{k}", *(_pass_rate(side, k) for side in sides), change])
    if all("voting" in side for side in sides):
        picks = (_with_interval(**side["voting"]) for side in sides)
        change = percent(after["voting"]["mean"] - before["voting"]["mean"], "+")
        rows.append([_voting_title(before), *picks, change])
    for name, title in _known_shares(before):
        change = percent(after[name] - before[name], "+")
        rows.append([title, *(percent(side[name]) for side in sides), change])
    change = f"{after['length'] - before['length']:+.0f}"
    rows.append(["tokens a reply", *(f"{side['length']:.0f}" for side in sides), change])
    notes = [WITH_TESTS if ks else WITHOUT_TESTS, *_collapse(summary), *caveats(before)]
    header = [f"{before['problems']} problems", "before", "after", "change"]
    return Table(header, rows, notes + _counted_apart(summary["skipped"]))


def _voting_title(summary: Row) -> str:
    even = summary["n"] == summary["most_samples"]
    return f"best of {summary['n'] if even else 'all'} by voting"


def _known_shares(summary: Row) -> list[tuple[str, str]]:
    return [(name, title) for name, title in SHARES.items() if summary.get(name) is not None]


def _calibration(summary: Row) -> list[str]:
    if summary.get("auc") is None:
        return []
    bands = (band for band in summary["bands"] if band["programs"])
    wrong = ", ".join(f"{percent(band['failure_rate'])}% at {band['name']}" for band in bands)
    return [f"Consensus has an AUC of {summary['auc']:.3f}. Wrong programs: {wrong}."]


def _collapse(summary: Row) -> list[str]:
    if not summary["collapse"]:
        return []
    kept = f"step {summary['kept_step']}" if summary["kept_step"] else "the starting model"
    return [
        f"Training collapsed after step {summary['steps']}: {summary['collapse']}. "
        f"'After' is {kept}, the last that was healthy."
    ]


def percent(share: float | None, sign: str = "") -> str:
    return "" if share is None else f"{100 * share:{sign}z.1f}"


def number(value: float | None, places: int) -> str:
    return "" if value is None else f"{value:.{places}f}"


def _estimate(change: Row) -> Row:
    return {name: change[name] for name in ("mean", "low", "high")}


def _pass_rate(summary: Row, k: str) -> str:
    return _with_interval(summary["pass_at_k"][k], *summary["intervals"][k])


def _with_interval(mean: float, low: float, high: float, sign: str = "") -> str:
    return f"{percent(mean, sign)} ({percent(low, sign)} to {percent(high, sign)})"


def caveats(summary: Row) -> list[str]:
    notes = _counted_apart(summary.get("counted_apart", {}))
    if summary.get("n") != summary.get("most_samples"):
        counts = f"{summary['n']} to {summary['most_samples']}"
        notes.append(f"Problems have {counts} samples, and k stops at the fewest.")
    if tasks := summary.get("examples_only"):
        notes.append(about_tasks(tasks, "were judged on their public examples alone"))
    if tasks := summary.get("several_answers_without_checker"):
        notes.append(
            about_tasks(
                tasks, "allow several answers and have no checker, so right programs may fail"
            )
        )
    return notes


def _counted_apart(tasks_by_reason: dict[str, list[str]]) -> list[str]:
    return [
        f"Counted apart: {about_tasks(tasks, APART[reason])}"
        for reason, tasks in tasks_by_reason.items()
        if tasks
    ]


def about_tasks(tasks: list[str], predicate: str) -> str:
    return f"{len(tasks)} problem(s) {predicate} ({first_tasks(tasks)})."


def first_tasks(tasks: list[str]) -> str:
    named = [repr(task)[1:-1] for task in tasks[:TASKS_NAMED]]
    return ", ".join([*named, "..."] if tasks[TASKS_NAMED:] else named)
