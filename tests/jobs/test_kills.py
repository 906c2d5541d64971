"""A run that is stopped at any moment, and started again, ends as an unbroken one does."""

import os
import random
import signal
import time
from contextlib import suppress

import psutil
import pytest

from erpo.runs.files import read_rows

KILLS = int(os.environ.get("ERPO_KILLS", 2))
METHODS = ("erpo", "replay")


def files_of(run):
    return sorted(str(path.relative_to(run)) for path in run.rglob("*"))


@pytest.fixture(scope="module")
def unbroken(start, adapt_line, tmp_path_factory):
    """By method: a run, its CPU seconds, and how often it touched its files."""
    runs = {}
    for method in METHODS:
        run = tmp_path_factory.mktemp(method) / "run"
        said = start("command", adapt_line(run, f"--method {method}")).succeed()
        runs[method] = run, float(said.split()[-2]), int(said.split()[-1])
        metrics = read_rows(run / "metrics.jsonl")
        assert len({row["reward"] for row in metrics}) > 1
        assert all(row["gradient_norm"] > 0 for row in metrics)
    return runs


@pytest.fixture
def assert_resumes(start, adapt_line, training_of, unbroken):
    def check(stopped, run, method):
        assert not stopped.leftovers()
        said = start("command", adapt_line(run, f"--method {method}")).succeed()
        whole = unbroken[method][0]
        assert training_of(run) == training_of(whole)
        assert files_of(run) == files_of(whole)
        assert read_rows(run / "probes.jsonl") == read_rows(whole / "probes.jsonl")
        assert (stopped.said + said).count("Step ") <= 4 + 1  # At most one is taken twice.
        print(f"{method} was stopped after: {(stopped.said.splitlines() or ['nothing'])[-1]}")

    return check


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_kill_at_a_random_moment(start, adapt_line, unbroken, assert_resumes, tmp_path, seed):
    method, chance = METHODS[seed % 2], random.Random(seed)
    for attempt in range(20):  # It may finish before the moment comes.
        run = tmp_path / f"run-{attempt}"
        job = start("command", adapt_line(run, f"--method {method}"))
        (process,), moment = job.processes, chance.uniform(0, unbroken[method][1])
        with suppress(psutil.NoSuchProcess):
            watched = psutil.Process(process.pid)
            while process.is_alive() and sum(watched.cpu_times()[:2]) < moment:
                time.sleep(chance.uniform(0, 0.02))
        process.kill()
        if job.statuses() != [0]:
            break
    assert job.statuses() == [-signal.SIGKILL], job.said
    assert_resumes(job, run, method)


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_kill_or_ctrl_c_at_a_random_file_operation(
    start, adapt_line, unbroken, assert_resumes, tmp_path, seed
):
    method, run = METHODS[seed % 2], tmp_path / "run"
    stop, status = (signal.SIGINT, 130) if seed % 4 in (1, 2) else (signal.SIGKILL, -9)
    moment = random.Random(seed).randint(1, unbroken[method][2])
    job = start("command", adapt_line(run, f"--method {method}"), moment, stop)
    assert job.statuses() == [status], job.said
    assert "Traceback" not in job.said
    assert_resumes(job, run, method)


def test_a_second_command_leaves_a_running_one_alone(
    start, adapt_line, unbroken, training_of, command, tmp_path
):
    line = adapt_line(tmp_path / "run", "--method erpo")
    job = start("command", line)
    job.wait_for("Step 1/4")
    os.kill(job.processes[0].pid, signal.SIGSTOP)
    try:
        status, _, said = command(*line)
    finally:
        os.kill(job.processes[0].pid, signal.SIGCONT)
    assert (status, "Another command is using" in said) == (2, True)
    job.succeed()
    assert training_of(tmp_path / "run") == training_of(unbroken["erpo"][0])
