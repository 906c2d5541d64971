"""Running a plan. Each arm has a process of its own, whose death and memory touch no other."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from itertools import takewhile

from erpo.progress import say
from erpo.runs import layout
from erpo.runs.files import Row, read_rows, write_json, write_rows
from erpo.studies.describing import manifest, time_left
from erpo.studies.jobs import Job
from erpo.studies.plan import Plan

STANDARD_ERROR = 2


def run_plan(plan: Plan) -> dict[str, str]:
    """Returns why each job that is still unfinished failed."""
    failed: dict[str, str] = {}
    waiting = plan.unfinished()
    write_json(plan.out / layout.STUDY, manifest(plan, failed))
    while waiting:
        job = waiting[0]
        if missing := next((name for name in job.needs if name in failed), None):
            failed[waiting.pop(0).name] = f"It needs {missing}, which failed."
        else:
            try:
                done, error = _work(plan, _batch(plan, waiting, failed))
            finally:
                write_json(plan.out / layout.STUDY, manifest(plan, failed))
            del waiting[:done]
            if error:
                say(f"{waiting[0].name} failed: {error}")
                failed[waiting.pop(0).name] = error
            if waiting:
                say(time_left(plan, waiting))
    write_json(plan.out / layout.STUDY, manifest(plan, failed))
    return failed


def _batch(plan: Plan, waiting: Sequence[Job], failed: Mapping[str, str]) -> list[Job]:
    """The next jobs of one arm and seed, which together pay once for importing torch."""
    first = waiting[0]
    if plan.device != "cpu" or plan.processes > 1:
        return [first]  # Only the end of a process is sure to free its GPU.

    def belongs(job: Job) -> bool:
        can_start = failed.keys().isdisjoint(job.needs)
        return can_start and (job.arm, job.seed) == (first.arm, first.seed)

    return list(takewhile(belongs, waiting))


def _work(plan: Plan, batch: Sequence[Job]) -> tuple[int, str | None]:
    """Runs the jobs until one fails. Returns how many finished, and why the next did not."""
    log = plan.out / layout.STUDY_LOG
    earlier = read_rows(log)
    write_rows(log, earlier)  # Without any line that a kill cut short.
    processes = plan.processes_of(batch[0])
    launcher = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={processes}"]
    worker = subprocess.Popen(
        [
            sys.executable,
            *(launcher if processes > 1 else []),
            *("-m", "erpo.studies.worker", str(log)),
            *(json.dumps(_order(plan, job)) for job in batch),
        ],
        stdin=subprocess.PIPE,
        stdout=STANDARD_ERROR,
        env=os.environ | {"PYTHONSAFEPATH": "1"},  # A user's random.py must not be imported.
    )
    try:
        status = worker.wait()
    finally:
        worker.communicate()  # The end of its input tells it to stop.
    rows = read_rows(log)[len(earlier) :]
    if rows and "error" in rows[-1]:
        return len(rows) - 1, rows[-1]["error"]
    if len(rows) == len(batch):
        return len(rows), None
    if status == -signal.SIGKILL:
        return len(rows), "Its process was killed, as happens when memory runs out."
    return len(rows), f"Its process ended with status {status}."


def _order(plan: Plan, job: Job) -> Row:
    keywords = job.settings.model_dump(mode="json", exclude_unset=True)
    keywords["out"] = str(plan.out / job.name)
    if job.before:
        keywords["before"] = str(job.before)
    return {
        "job": job.name,
        "command": job.command,
        "problems": job.problem_set.source,
        "keywords": keywords,
    }
