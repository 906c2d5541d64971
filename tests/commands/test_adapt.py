import json
import shutil

import pytest

import erpo
from erpo.runs.files import read_json, read_rows, write_rows
from erpo.training.step import Trainer

PROBLEMS = [
    {
        "task_id": "</script><b>odd",
        "prompt": "Write odd_sum(numbers): add the odd ones.\nassert odd_sum([1, 2, 3]) == 4",
        "tests": [{"input": "[5, 7, 8]", "output": "12"}, {"input": "[]", "output": "0"}],
    },
    {
        "task_id": "spread",
        "prompt": "Write spread(xs): the largest minus the smallest.\nassert spread([4, 1]) == 3",
        "tests": [{"input": "[9, 2, 5]", "output": "7"}],
    },
]
SMALL = {"steps": 2, "group_size": 6, "n": 6, "max_tokens": 32, "probe_count": 3, "top_p": 1}
SMALL |= {"method": "erpo"}


def write_problems(path, change=lambda problem: problem):
    write_rows(path, map(change, PROBLEMS))
    return path


def training_of(run):
    lines = [(row["reward"], row["loss"]) for row in read_rows(run / "metrics.jsonl")]
    return lines, (run / "checkpoints/step-2/adapter_model.safetensors").read_bytes()


@pytest.fixture(scope="module")
def problems(tmp_path_factory):
    return write_problems(tmp_path_factory.mktemp("problems") / "problems.jsonl")


@pytest.fixture(scope="module")
def run(tmp_path_factory, problems, small_model):
    out = tmp_path_factory.mktemp("adapt") / "run"
    erpo.adapt(problems, model=small_model, out=out, **SMALL)
    return out


def test_a_run_directory_holds_what_the_manual_says(run):
    metrics, record = read_rows(run / "metrics.jsonl"), read_json(run / "run.json")
    assert [row["step"] for row in metrics] == [1, 2]
    assert all(
        row[name] > 0 for row in metrics for name in ("seconds", "reward", "entropy", "length")
    )
    assert any(row["gradient_norm"] > 0 for row in metrics)
    assert all(row["inputs"] for row in read_rows(run / "probes.jsonl"))
    assert (record["erpo_format"], record["settings"]["method"]) == (1, "erpo")
    assert "seccomp" in record["sandbox"]
    assert set(read_json(run / "summary.json")["change"]) == {"1", "2", "4", "5", "6"}


def test_the_report_keeps_text_as_text(run):
    page = (run / "report.html").read_text()
    assert "&lt;/script&gt;&lt;b&gt;odd" in page
    assert "</script>" not in page


def test_scrambled_hidden_tests_change_nothing_in_training(run, tmp_path, small_model):
    scrambled = {"tests": [{"input": "[1]", "output": "'nonsense'"}], "solution": "def broken("}
    problems = write_problems(tmp_path / "scrambled.jsonl", lambda problem: problem | scrambled)
    summary = erpo.adapt(problems, model=small_model, out=tmp_path / "run", **SMALL)
    assert summary["after"]["pass_at_k"]["6"] == 0
    assert training_of(tmp_path / "run") == training_of(run)


def test_an_interrupted_run_without_hidden_tests_ends_like_an_unbroken_one(
    run, tmp_path, small_model, monkeypatch, command
):
    problems = write_problems(tmp_path / "bare.jsonl", lambda problem: problem | {"tests": []})
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in SMALL.items() if name != "n"]
    line = ["adapt", problems, "--model", small_model, "--out", tmp_path / "run", "-n", 6, *flags]
    learn = Trainer.learn

    def interrupted(trainer, step, experience):
        metrics = learn(trainer, step, experience)
        if step == 2:
            raise KeyboardInterrupt
        return metrics

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "learn", interrupted)
        assert command(*line)[0] == 130
    status, printed, progress = command(*line)
    assert status == 0
    assert "Step 2/2" in progress
    assert "Step 1/2" not in progress
    assert "pass@1" not in printed
    assert all(
        text in printed for text in ("consensus", "failed runs", "examples passed", "report.html")
    )
    assert training_of(tmp_path / "run") == training_of(run)


def test_eval_of_a_moved_run_repeats_its_after(run, problems, tmp_path):
    moved = shutil.copytree(run, tmp_path / "moved")
    summary = erpo.eval(problems, model=moved, out=tmp_path / "eval", n=6, max_tokens=32, top_p=1)
    ours, after = (
        read_rows(folder / "samples.jsonl") for folder in (tmp_path / "eval", run / "after")
    )
    assert [row["reply"] for row in ours] == [row["reply"] for row in after]
    assert summary["sampled_tokens"] == sum(row["length"] for row in after)


def test_other_settings_are_refused_by_name(run, problems, small_model):
    with pytest.raises(erpo.InputError, match="--steps was 2 and is now 3"):
        erpo.adapt(problems, model=small_model, out=run, **SMALL | {"steps": 3})


def test_a_collapse_stops_the_run_and_keeps_the_healthy_model(run, problems, small_model, tmp_path):
    settings = SMALL | {"steps": 5, "learning_rate": 0.05, "probes": run / "probes.jsonl"}
    summary = erpo.adapt(problems, model=small_model, out=tmp_path / "run", **settings)
    assert summary["collapse"]
    assert summary["steps"] <= 2
    assert summary["kept_step"] == 0
    assert summary["after"]["consensus"] == summary["before"]["consensus"]
    assert summary["change"]["1"]["mean"] == 0


@pytest.mark.parametrize("method", ["erpo", "grpo-pcr", "nsr-pcr", "grpo-public"])
def test_the_papers_preset_runs_on_qwen3(random_model, problems, tmp_path, monkeypatch, method):
    monkeypatch.setattr("erpo.probes.writing.THINKING_TOKENS", 8)
    small = {"steps": 1, "max_tokens": 8, "group_size": 2, "n": 2, "probe_count": 2}
    name, out = random_model(), tmp_path / "run"
    erpo.adapt(problems, model=name, out=out, preset="paper", method=method, **small)
    (step,) = read_rows(out / "metrics.jsonl")
    assert step["learning_rate"] == pytest.approx(5e-7 / 20)
    # A random model is far above the ceiling, and none of its programs run.
    ceiling = 0.5 * (step["entropy"] - 0.5) ** 2
    assert step["loss"] == pytest.approx({"erpo": ceiling, "nsr-pcr": 1}.get(method, 0), abs=0.05)
    assert json.loads((out / "checkpoints/step-1/config.json").read_text())["model_type"] == "qwen3"
    assert erpo.eval(problems, model=out, out=tmp_path / "eval", n=1, max_tokens=4)["problems"] == 2


def test_probe_writes_a_file_that_resumes_and_spares_others(problems, small_model, tmp_path):
    out, notes = tmp_path / "probes.jsonl", tmp_path / "notes.txt"
    probes = erpo.probe(problems, model=small_model, out=out, probe_count=3)
    assert [len(inputs) for inputs in probes.values()] == [3, 3]
    assert erpo.probe(problems, model=small_model, out=out, probe_count=3) == probes
    with pytest.raises(erpo.InputError, match="--probe-count was 3 and is now 4"):
        erpo.probe(problems, model=small_model, out=out, probe_count=4)
    cut = erpo.probe(problems, model=small_model, out=tmp_path / "cut.jsonl", max_tokens=1)
    assert sum(map(len, cut.values())) < 6
    notes.write_text("mine")
    with pytest.raises(erpo.InputError, match="not written by"):
        erpo.probe(problems, model=small_model, out=notes)
    assert notes.read_text() == "mine"


def test_a_reward_from_examples_is_refused_where_there_are_none(tmp_path):
    bare = write_problems(tmp_path / "bare.jsonl", lambda problem: problem | {"prompt": "Add."})
    with pytest.raises(erpo.InputError, match="no problem has one"):
        erpo.adapt(bare, model="m", method="grpo-public", out=tmp_path / "run")
