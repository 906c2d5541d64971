"""`erpo study`: run every arm of a study's file, and compare them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from erpo.errors import InputError
from erpo.progress import say
from erpo.ranks import launched_rank
from erpo.runs.directory import FORMAT, open_run
from erpo.runs.files import Row
from erpo.sandbox import Sandbox, require_linux
from erpo.studies.definition import load_study
from erpo.studies.describing import plan_text
from erpo.studies.estimate import estimate
from erpo.studies.plan import make_plan
from erpo.studies.running import run_plan
from erpo.studies.sets import keep_set

# The file may grow, so only each job's own record binds it.
RECORD: Row = {"erpo_format": FORMAT, "command": "study", "settings": {}, "hashes": {}}


def study(
    study: str | Path,
    *,
    out: str | Path,
    data: Mapping[str, str | Path] | Iterable[str] = (),
    processes: int = 1,
    dry_run: bool = False,
    **settings: Any,
) -> Row:
    """Run, or resume, a study's file or a shipped study in the directory `out`.

    `settings` beat the file's, and `data` gives other sources for its sets. Returns the `plan` as
    text, the `estimated_seconds` at the start, why jobs `failed`, and what `report` returned.
    """
    if processes < 1:
        raise InputError(f"--processes must be at least 1, not {processes}.")
    if launched_rank() is not None:
        raise InputError("A study launches its own processes. Start one, and give it --processes.")
    if not dry_run:
        require_linux()
    defined = load_study(study, settings, _sources(data))
    plan = make_plan(defined, Path(out).expanduser().resolve(), processes)
    result: Row = {
        "plan": plan_text(plan),
        "estimated_seconds": sum(estimate(plan).seconds.values()),
        "failed": {},
        "report": None,
    }
    if dry_run:
        return result

    for python in {getattr(job.settings, "python", None) for job in plan.jobs}:
        Sandbox(1, python).close()  # It refuses an interpreter or a kernel that cannot serve.
    with open_run(plan.out, RECORD):
        say(result["plan"])
        for problem_set in plan.study.sets:
            keep_set(plan.out, problem_set, plan.problems[problem_set.name])
        result["failed"] = failed = run_plan(plan)
        if failed:
            say(f"\n{len(failed)} of {len(plan.jobs)} jobs failed. The same command retries them.")
            say("\n".join(f"  {name}: {cause}" for name, cause in failed.items()))
        if any(job.command == "eval" and plan.is_finished(job) for job in plan.jobs):
            from erpo.commands.report import report

            result["report"] = report(out)
    return result


def _sources(data: Mapping[str, str | Path] | Iterable[str]) -> Mapping[str, str | Path]:
    if isinstance(data, Mapping):
        return data
    pairs = [item.partition("=") for item in ([data] if isinstance(data, str) else data)]
    for name, _, path in pairs:
        if not path:
            raise InputError(f"--data takes SET=PATH, such as mbpp+=tasks.jsonl, not '{name}'.")
    return {name: path for name, _, path in pairs}
