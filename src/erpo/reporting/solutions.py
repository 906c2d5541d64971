"""What `erpo solve` picked: in figures, in words for the terminal, and as a page."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from erpo.reporting.render import write_page
from erpo.reporting.tables import Table, about_tasks, printable
from erpo.runs import layout
from erpo.runs.directory import read_record
from erpo.runs.files import Row, by_task, read_json, read_rows

BANDS = {"80% or more": 0.8, "50% to 80%": 0.5, "under 50%": 0.0}
APART = {
    "no_program": "have no program",
    "fails_examples": "have a pick that fails a public example",
    "no_probe": "have no usable probe, so their programs were not compared",
}
CAVEAT = "A confidence is an estimate from agreement between programs, which can all be wrong."


def summarise_picks(picks: Sequence[Row]) -> Row:
    picked = [row for row in picks if row["solution"]]
    bands = [next(n for n, least in BANDS.items() if row["confidence"] >= least) for row in picks]
    return {
        "problems": len(picks),
        "mean_confidence": fmean(row["confidence"] for row in picks),
        "bands": {name: bands.count(name) for name in BANDS},
        "with_split": sum(bool(row["split"]) for row in picked),
        "with_generated_inputs": sum(bool(row["large_inputs"]) for row in picked),
        "counted_apart": {
            "no_program": [row["task_id"] for row in picks if not row["solution"]],
            "fails_examples": [row["task_id"] for row in picked if row["passes_examples"] is False],
            "no_probe": [row["task_id"] for row in picked if not row["grid"]["probes"]],
        },
    }


def solutions_table(summary: Row) -> Table:
    notes = [
        f"Mean confidence: {summary['mean_confidence']:.0%}. {CAVEAT}",
        *(
            about_tasks(tasks, APART[why])
            for why, tasks in summary["counted_apart"].items()
            if tasks
        ),
    ]
    if splits := summary["with_split"]:
        notes.append(f"{splits} problem(s) have an input on which programs disagree.")
    rows = [[name, str(count)] for name, count in summary["bands"].items()]
    return Table(["confidence", "problems"], rows, notes)


def explanation(pick: Row) -> str:
    if not pick["solution"]:
        return f"No program: {pick['reasons'][0]}."
    lines = [f"Confidence: {pick['confidence']:.0%}. {CAVEAT}"]
    lines += [f"- {reason}" for reason in pick["reasons"]]
    if split := pick["split"]:
        lines += ["", "The programs disagree on this input:", split["input"].rstrip()]
        lines += [
            f"- {side['programs']} program(s){'' if place else ', with the pick'}: {side['output']}"
            for place, side in enumerate(split["sides"])
        ]
        if split["example"]:
            lines += ["To settle it, add this to the statement with the right output:"]
            lines += [split["example"]]
    return printable("\n".join(lines))


def write_solutions_report(run: Path, out: Path | None = None) -> Path:
    record, summary = read_record(run), read_json(run / layout.SUMMARY)
    samples = by_task(read_rows(run / layout.SAMPLES))
    grids = {row["task_id"]: row["grid"] for row in read_rows(run / layout.PICKS)}
    prompts = {row["task_id"]: row["prompt"] for row in read_rows(run / layout.PROBLEMS)}
    picks = sorted(read_rows(run / layout.SOLUTIONS), key=lambda row: row["confidence"])
    return write_page(
        out or run,
        "solve.html",
        title=f"erpo solve: {record['source']}",
        record=record,
        records={run.name: record},
        summary=summary,
        table=solutions_table(summary),
        picks=picks,
        prompts=prompts,
        grids=grids,
        samples=samples,
    )
