"""A study's jobs and problems, with everything checked that can be before work starts."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from erpo.errors import InputError
from erpo.probes.store import record_of_probes
from erpo.problems.probe_files import load_probes
from erpo.problems.problem import Problem
from erpo.runs import layout
from erpo.runs.directory import describe_run, earlier_record, refuse_differences
from erpo.runs.files import read_rows
from erpo.runs.models import find_weights
from erpo.sampling.programs import DEFAULT_N
from erpo.studies.definition import BASE, Arm, Study
from erpo.studies.jobs import Job, arm_settings, plan_jobs, settings_for
from erpo.studies.sets import load_set


@dataclass(frozen=True)
class Plan:
    study: Study
    out: Path
    jobs: list[Job]
    problems: dict[str, list[Problem]]
    """By the set's name."""
    parameters: int
    device: str
    processes: int

    def problems_of(self, job: Job) -> list[Problem]:
        return self.problems[job.problem_set.name]

    def processes_of(self, job: Job) -> int:
        """Picking and judging are not shared out."""
        return self.processes if job.command != "solve" and job.settings.model else 1

    def is_finished(self, job: Job) -> bool:
        if job.command == "probe":
            return len(read_rows(self.out / job.name)) == len(self.problems_of(job))
        return (self.out / job.name / layout.SUMMARY).exists()

    def unfinished(self) -> list[Job]:
        return [job for job in self.jobs if not self.is_finished(job)]


def make_plan(study: Study, out: Path, processes: int = 1) -> Plan:
    """Writes nothing."""
    if not study.settings.get("model"):
        raise InputError(f"{study.path} names no model. Put model = '...' at its top, or --model.")
    with _about(study, "model"):
        weights = find_weights(study.settings["model"])
    problems = {}
    for problem_set in study.sets:
        with _about(study, f"set {problem_set.name}"):
            if problem_set.source and Path(problem_set.source).resolve() == out:
                raise InputError("a folder of that name would hide it. Choose another --out.")
            settings = settings_for("eval", study.settings | problem_set.settings)
            problems[problem_set.name] = load_set(problem_set, settings)
    adapted = problems[study.sets[0].name]
    _check_arms(study, adapted)
    jobs = plan_jobs(study, out, len(adapted))

    # Last, so that a fault in the file is told without waiting for torch.
    from erpo.sampling.local.hardware import choose_device
    from erpo.sampling.local.model import parameter_count

    device = choose_device(jobs[0].settings.device).type
    plan = Plan(study, out, jobs, problems, parameter_count(weights), device, processes)
    unfinished = {job.name for job in plan.unfinished()}
    for job in plan.jobs:
        _refuse_changes(plan, job, unfinished)
    return plan


def _check_arms(study: Study, problems: list[Problem]) -> None:
    common = study.settings | study.sets[0].settings
    for file in {(common | arm.settings).get("probes") for arm in study.arms} - {None}:
        load_probes(Path(str(file)), problems)
    seen: dict[str, Arm] = {}
    for arm in study.arms:
        with _about(study, f"arm {arm.name}"):
            command = "adapt" if arm.trains else "solve"
            settings = arm_settings(command, common | arm.settings, len(problems))
            twin = seen.setdefault(json.dumps(settings.model_dump(mode="json")), arm)
            if twin is not arm:
                raise InputError(f"its settings are those of {twin.name}, so one would do.")
            if (settings.n or 0) > (sampled := common.get("n") or DEFAULT_N):
                raise InputError(f"it picks among {settings.n} programs, but n is {sampled}.")
            if "reward_model" in arm.settings:
                from erpo.sampling.local.reward_model import require_classifier

                require_classifier(settings.reward_model)


def _refuse_changes(plan: Plan, job: Job, unfinished: set[str]) -> None:
    """A finished job is never started again, so it would not notice a change by itself."""
    path = plan.out / job.name
    earlier = record_of_probes(path) if job.command == "probe" else earlier_record(path)
    if not earlier:
        return
    record = describe_run(job.command, job.settings, job.problem_set.source, plan.problems_of(job))
    if job.command == "eval" and job.arm != BASE and job.name not in unfinished:
        # An arm's model is known by its path and times, which change when the study is copied.
        for part in ("settings", "hashes"):
            record[part]["model"] = earlier[part]["model"]
    try:
        refuse_differences(path, earlier, record)
    except InputError as error:
        raise InputError(f"{error} To run it anew, delete it and what was made from it.") from None
    for name in unfinished.intersection(job.needs):
        raise InputError(f"{path} was made from {name}, which is gone. Delete it too.")


@contextmanager
def _about(study: Study, part: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{study.path}, {part}: {error}") from None
