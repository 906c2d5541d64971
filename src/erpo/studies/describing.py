"""A plan in words for the user, and as the manifest that reports are built from."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from erpo.runs import layout
from erpo.runs.files import Row
from erpo.sampling.programs import DEFAULT_N
from erpo.studies.definition import BASE, DEMO, Arm
from erpo.studies.estimate import PACES, estimate
from erpo.studies.jobs import Job
from erpo.studies.plan import Plan
from erpo.studies.sets import problem_list


def plan_text(plan: Plan) -> str:
    study, left = plan.study, estimate(plan)
    common = {name: value for name, value in study.settings.items() if name != "model"}
    lines = [
        f"Study: {study.path}",
        *([study.description] if study.description else []),
        f"Model: {study.settings['model']}, {plan.parameters / 1e6:,.0f}M parameters, "
        f"on {plan.device}" + (f" in {plan.processes} processes" if plan.processes > 1 else ""),
        f"Settings: {_listed({'seeds': study.seeds} | common)}",
    ]
    for place, problem_set in enumerate(study.sets):
        own = dict(problem_set.settings)
        n = own.pop("n", None) or common.get("n") or DEFAULT_N
        lines.append(
            f"{'Transfer to' if place else 'Adapt on'} {problem_set.name}: "
            f"{len(plan.problems[problem_set.name])} problems x {n} samples, "
            f"from {problem_set.source or 'the demo set'}" + (f"; {_listed(own)}" if own else "")
        )
    width = max(len(arm.name) for arm in _arms(plan))
    lines += ["", f"{'arm':{width}}   jobs done   time left     settings"]
    for arm in _arms(plan):
        jobs = [job for job in plan.jobs if job.arm == arm.name]
        seconds = [left.seconds[job.name] for job in jobs if job.name in left.seconds]
        done, time = f"{len(jobs) - len(seconds)}/{len(jobs)}", duration(sum(seconds))
        lines.append(f"{arm.name:{width}}   {done:9}   {time:11}   {_listed(arm.settings)}")
    return "\n".join(line.rstrip() for line in [*lines, "", time_left(plan, plan.unfinished())])


def time_left(plan: Plan, jobs: Sequence[Job]) -> str:
    if not jobs:
        return "Nothing is left to run."
    left, pace = estimate(plan), PACES[plan.device]
    total = duration(sum(left.seconds.get(job.name, 0) for job in jobs))
    basis = (
        f"judging by {left.timed_jobs} finished"
        if left.timed_jobs
        else f"a rough guess from the pace of {pace.hardware}, which finished jobs correct"
    )
    return f"{len(jobs)} job{'s' * (len(jobs) > 1)} to run: about {total}, {basis}."


def _listed(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in settings.items())


def duration(seconds: float) -> str:
    if not seconds:
        return "-"
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.{1 if seconds < 10 * size else 0}f} {unit}"
    return f"{seconds:.0f} s"


def manifest(plan: Plan, failed: Mapping[str, str]) -> Row:
    """It names finished work only, and only that of the study as its file is now."""
    study = plan.study
    jobs: dict[tuple[str, int], list[Job]] = {}
    for job in plan.jobs:
        jobs.setdefault((job.arm, job.seed), []).append(job)
    return {
        "name": study.path.stem,
        "description": study.description,
        "model": study.settings["model"],
        "seeds": study.seeds,
        "sets": [
            {
                "name": problem_set.name,
                "source": problem_set.source or DEMO,
                "adapted": problem_set is study.sets[0],
                "problems": str(problem_list(problem_set)),
            }
            for problem_set in study.sets
        ],
        "arms": [
            {
                "name": arm.name,
                "kind": BASE if arm.name == BASE else "train" if arm.trains else "select",
                "settings": arm.settings,
                "runs": [_run(plan, seed, jobs[arm.name, seed], failed) for seed in study.seeds],
            }
            for arm in _arms(plan)
        ],
    }


def _run(plan: Plan, seed: int, jobs: list[Job], failed: Mapping[str, str]) -> Row:
    error = next((failed[job.name] for job in jobs if job.name in failed), None)
    run: Row = {"seed": seed, "run": None, "error": error, "evaluations": {}}
    for job in filter(plan.is_finished, jobs):
        if job.command in ("adapt", "solve"):
            run["run"] = job.name
        if job.command in ("adapt", "eval"):
            folder = Path(job.name, layout.AFTER if job.command == "adapt" else "")
            run["evaluations"][job.problem_set.name] = str(folder)
    return run


def _arms(plan: Plan) -> list[Arm]:
    return [Arm(BASE, {}), *plan.study.arms]
