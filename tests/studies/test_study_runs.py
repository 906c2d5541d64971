"""Studies really run, on a tiny random Qwen3."""

import json
import shutil
import subprocess
import sys
import threading
import time

import psutil
import pytest

import erpo
from erpo.runs.files import read_json, read_rows, write_rows

METHODS = ["grpo-public", "grpo-pcr", "nsr-pcr", "erpo"]
SETS = ["livecodebench", "codecontests", "codeforces", "taco"]


@pytest.fixture(scope="module")
def main_study(tmp_path_factory, model, write_problems, tiny_sizes):
    """Its directory, what it returned, and the keywords that ran it."""
    folder = tmp_path_factory.mktemp("main")
    data = {name: write_problems(folder / f"{name}.jsonl") for name in SETS}
    keywords = {"model": model, "data": data, "seed": 0, **tiny_sizes}
    return folder / "out", erpo.study("main", out=folder / "out", **keywords), keywords


def runs_of(out):
    return {arm["name"]: arm["runs"] for arm in read_json(out / "study.json")["arms"]}


def test_the_paper_scale_main_study_runs_end_to_end(main_study):
    out, result, _ = main_study
    runs = runs_of(out)
    assert (list(runs), result["failed"]) == (["base", *METHODS], {})
    for (run,) in runs.values():
        assert list(run["evaluations"]) == SETS
        for folder in run["evaluations"].values():
            assert len(read_rows(out / folder / "verdicts.jsonl")) == 4
    page = (out / "report.html").read_text()
    for method in METHODS:
        run = out / runs[method][0]["run"]
        used = read_json(run / "run.json")["settings"]
        assert (used["method"], used["lora_rank"], used["learning_rate"]) == (method, 0, 5e-7)
        assert len(read_rows(run / "metrics.jsonl")) == 1
        assert read_json(run.parent / "taco/run.json")["settings"]["model"] == str(run)
        assert method in page


def test_the_base_is_sampled_once(main_study):
    out, _, _ = main_study
    # Each row holds the time that it took, so samples drawn again would differ.
    base = read_rows(out / "arms/base/seed-0/livecodebench/samples.jsonl")
    for method in METHODS:
        assert read_rows(out / f"arms/{method}/seed-0/run/before/samples.jsonl") == base


def test_an_evaluation_with_other_settings_is_not_borrowed(main_study, tmp_path, tiny_sizes):
    out, _, keywords = main_study
    with pytest.raises(erpo.InputError, match="temperature"):
        erpo.adapt(
            keywords["data"]["livecodebench"],
            out=tmp_path / "run",
            before=out / "arms/base/seed-0/livecodebench",
            **tiny_sizes | {"model": keywords["model"], "preset": "paper", "temperature": 0.1},
        )


def test_a_moved_study_resumes_but_not_onto_stale_results(main_study, tmp_path):
    out, _, keywords = main_study
    moved = shutil.copytree(out, tmp_path / "moved", copy_function=shutil.copy)

    def plan(**changes):
        return erpo.study("main", out=moved, dry_run=True, **keywords | changes)["plan"]

    assert "Nothing is left to run" in plan()
    assert "21 jobs to run" in plan(seed=1)
    assert "judging by" in plan(seed=1)
    with pytest.raises(erpo.InputError, match="--steps was 1 and is now 2"):
        plan(steps=2)
    with pytest.raises(erpo.InputError, match="its probes file changed"):
        plan(probe_count=2)
    shutil.rmtree(moved / "arms/erpo/seed-0/run")
    with pytest.raises(erpo.InputError, match="made from arms/erpo/seed-0/run, which is gone"):
        plan()
    shutil.rmtree(moved / "arms/erpo")
    assert "4 jobs to run" in plan()


def kill_the_worker_of(job):
    """As the kernel would when memory runs out."""
    for _ in range(30_000):
        for child in psutil.Process().children():
            if child.status() != psutil.STATUS_ZOMBIE and job in " ".join(child.cmdline()):
                return child.kill()
        time.sleep(0.01)
    return None


def test_a_killed_arm_loses_no_other_and_is_retried_in_two_processes(
    study_file, model, tiny_sizes, command
):
    top = f"model = '{model}'\nlimit = 2\nprobes = 'probes.jsonl'\n"
    top += "".join(f"{name} = {value}\n" for name, value in tiny_sizes.items())
    sets = "[sets.mine]\nsource = 'problems.jsonl'\nnumbers = 'even'\n"
    selecting = "[arms.pcr]\nlarge_inputs = false\n"
    path = study_file(f"{top}{sets}[sets.demo]\n[arms.replay]\n{selecting}")
    (path.parent / "probes.jsonl").write_text('{"task_id": "t2", "inputs": ["7"]}\n')
    out = path.parent / "out"

    threading.Thread(target=kill_the_worker_of, args=["arms/replay"], daemon=True).start()
    status, output, error = command("study", path, "--out", out)
    (trained,), (picked,) = runs_of(out)["replay"], runs_of(out)["pcr"]
    assert status == 1
    assert "pcr" in output
    assert "arms/replay/seed-0/demo: It needs arms/replay/seed-0/run, which failed" in error
    assert "was killed" in trained["error"]
    assert (trained["run"], trained["evaluations"]) == (None, {})
    verdicts = read_rows(out / picked["evaluations"]["mine"] / "verdicts.jsonl")
    assert [row["task_id"] for row in verdicts] == ["t2", "t4"]

    study_file(f"{top}{sets}[arms.replay]\n{selecting}")
    attempts = len(read_rows(out / "jobs.jsonl"))
    assert command("study", path, "--out", out, "--processes", 2)[0] == 0
    retried = [row["job"] for row in read_rows(out / "jobs.jsonl")[attempts:]]
    assert retried == ["arms/replay/seed-0/run"]

    study_file(f"{top}{sets}[arms.replay]\n".replace("steps = 1\n", ""))
    with pytest.raises(erpo.InputError, match="--steps was 1 and is now"):
        erpo.study(path, out=out)

    study_file(f"{top}{sets}[arms.replay]\n{selecting}[arms.nsr-pcr]\n")
    plan = erpo.study(path, out=out, dry_run=True)["plan"]
    done = dict(line.split()[:2] for line in plan.split("\n\n")[1].split("\n")[1:])
    assert done == {"base": "1/1", "replay": "1/1", "pcr": "2/2", "nsr-pcr": "0/1"}


def test_a_worker_stops_when_its_study_is_gone(tmp_path, write_problems):
    problems, samples = write_problems(tmp_path / "problems.jsonl", 1), tmp_path / "samples.jsonl"
    write_rows(samples, [{"task_id": "t1", "solution": "def add(x):\n  while True: pass"}])
    keywords = {"out": str(tmp_path / "out"), "samples": str(samples), "time_limit": 30}
    order = {"job": "endless", "command": "eval", "problems": str(problems), "keywords": keywords}
    arguments = ["-m", "erpo.studies.worker", tmp_path / "log", json.dumps(order)]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *arguments], **pipes) as worker:
        next(line for line in worker.stderr if line.startswith("1 problem"))
        worker.communicate()
    assert read_rows(tmp_path / "log") == [{"job": "endless", "error": "It was interrupted."}]
