"""Each command's flags, and what it prints."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import erpo
from erpo.progress import say
from erpo.reporting.solutions import explanation, solutions_table
from erpo.reporting.tables import adaptation_table, evaluation_table, report_text
from erpo.runs import layout
from erpo.settings import AdaptSettings, EvalSettings, ProbeSettings, Settings, SolveSettings

Problems = Annotated[
    str | None, Parameter(help="A file, a folder or a benchmark's name. By default, the demo set.")
]
RunDirectory = Annotated[
    Path, Parameter(help="The run directory. Naming it again resumes the run.")
]
FLAGS = Parameter(name="*")


def solve_command(
    problems: Problems = None,
    /,
    *,
    out: Annotated[
        Path | None,
        Parameter(help="The run directory. Naming it again resumes. Optional for one statement."),
    ] = None,
    flags: Annotated[SolveSettings | None, FLAGS] = None,
) -> None:
    result = erpo.solve(problems, out=out, **_given(flags))
    if not result["statement"]:
        assert out
        print(solutions_table(result))
        print(f"Programs: {out / layout.SOLUTIONS}\nReport: {out / layout.REPORT}")
        return
    (pick,) = result["solutions"]
    if pick["solution"]:
        print(pick["solution"].rstrip(), flush=True)
    say(explanation(pick) + (f"\nReport: {out / layout.REPORT}" if out else ""))
    if not pick["solution"]:
        sys.exit(1)


def adapt_command(
    problems: Problems = None,
    /,
    *,
    out: RunDirectory,
    flags: Annotated[AdaptSettings | None, FLAGS] = None,
) -> None:
    print(adaptation_table(erpo.adapt(problems, out=out, **_given(flags))))
    print(f"Report: {out / layout.REPORT}")


def eval_command(
    problems: Problems = None,
    /,
    *,
    out: RunDirectory,
    flags: Annotated[EvalSettings | None, FLAGS] = None,
) -> None:
    print(evaluation_table(erpo.eval(problems, out=out, **_given(flags))))
    print(f"Each verdict and its reason: {out / layout.VERDICTS}")
    if (out / layout.REPORT).exists():
        print(f"Report: {out / layout.REPORT}")


def probe_command(
    problems: Problems = None,
    /,
    *,
    out: Annotated[Path, Parameter(help="The probes file. Naming it again finishes it.")],
    flags: Annotated[ProbeSettings | None, FLAGS] = None,
) -> None:
    probes = erpo.probe(problems, out=out, **_given(flags))
    print(f"{sum(map(len, probes.values()))} probes for {len(probes)} problems: {out}")


def study_command(
    study: Annotated[
        str, Parameter(help="A TOML file, or the name of a shipped study, such as main-small.")
    ],
    /,
    *,
    out: Annotated[Path, Parameter(help="The study's directory. Naming it again resumes it.")],
    data: Annotated[
        list[str] | None,
        Parameter(help="SET=PATH: read that set from there. May be repeated.", negative=()),
    ] = None,
    processes: Annotated[int, Parameter(help="Train on this many GPUs.")] = 1,
    dry_run: Annotated[
        bool, Parameter(help="Print the plan and the estimate, and stop.", negative=())
    ] = False,
    flags: Annotated[AdaptSettings | None, FLAGS] = None,
) -> None:
    result = erpo.study(
        study, out=out, data=data or (), processes=processes, dry_run=dry_run, **_given(flags)
    )
    if dry_run:
        print(result["plan"])
        return
    if result["report"]:
        print(report_text(result["report"]))
    if result["failed"]:
        sys.exit(1)


def report_command(
    *directories: Annotated[
        Path, Parameter(help="Studies, and run directories of adapt, eval and solve.")
    ],
    out: Annotated[
        Path | None,
        Parameter(help="Where to write. By default the one directory given, or else erpo-report."),
    ] = None,
    against: Annotated[
        str | None, Parameter(help="Compare with this arm rather than the base model.")
    ] = None,
    cutoff: Annotated[
        str | None, Parameter(help="Split results at this contest date, such as 2025-01-31.")
    ] = None,
) -> None:
    print(report_text(erpo.report(*directories, out=out, against=against, cutoff=cutoff)))


def export_command(
    run: Annotated[Path, Parameter(help="A run directory of erpo adapt.")],
    /,
    *,
    out: Annotated[Path, Parameter(help="A new folder.")],
    adapter: Annotated[bool, Parameter(help="Write the LoRA adapter alone.")] = False,
) -> None:
    print(f"Model: {erpo.export(run, out=out, adapter=adapter)}")


def doctor_command(
    *,
    python: Annotated[str | None, Parameter(help="The interpreter that runs programs.")] = None,
    endpoint: Annotated[str | None, Parameter(help="A server to try, with --model.")] = None,
    model: Annotated[str | None, Parameter(help="The server's name for its model.")] = None,
) -> None:
    findings = erpo.doctor(python=python, endpoint=endpoint, model=model)
    print("\n".join(map(str, findings)))
    if any(finding.required and not finding.works for finding in findings):
        sys.exit(1)


def _given(flags: Settings | None) -> dict[str, Any]:
    """Only what was typed, so that it alone overrides the file and the preset."""
    return flags.model_dump(exclude_unset=True) if flags else {}
