"""Every release must open the runs of 0.1.0. Change the code until it does, never the fixture."""

from pathlib import Path

import pytest
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from erpo.runs.files import read_json, read_rows

pytestmark = pytest.mark.usefixtures("released")
ADAPT = (
    "adapt problems.jsonl --model model --steps 2 -n 2 --group-size 2 --max-tokens 6 "
    "--probe-count 0 --lora-rank 1 --out"
)
QUERY = "model.layers.0.self_attn.q_proj"


@pytest.fixture
def erpo(command):
    def succeed(line):
        status, printed, said = command(*line.split())
        assert status == 0, said
        return printed + said

    return succeed


def test_a_half_trained_run_resumes_with_the_command_that_began_it(erpo):
    (first,) = read_rows(Path("half/metrics.jsonl"))
    before = read_rows(Path("half/before/samples.jsonl"))
    said = erpo(f"{ADAPT} half")
    assert "Step 2/2" in said
    assert "Step 1/2" not in said
    kept, second = read_rows(Path("half/metrics.jsonl"))
    assert kept == first
    assert second["learning_rate"] == first["learning_rate"] == 2e-5
    assert read_rows(Path("half/before/samples.jsonl")) == before
    assert read_json(Path("half/summary.json"))["method"] == "erpo"

    ours, theirs = (
        load_file(f"{run}/checkpoints/step-2/trainer.safetensors") for run in ("half", "finished")
    )
    counts = [name for name in theirs if name.endswith("/step")]
    assert counts
    assert all(ours[name] == theirs[name] for name in counts)


def test_a_finished_run_is_not_trained_again(erpo):
    weights = Path("finished/checkpoints/step-2/adapter_model.safetensors")
    trained = weights.read_bytes()
    assert "Step " not in erpo(f"{ADAPT} finished")
    assert weights.read_bytes() == trained


@pytest.mark.parametrize("run", ["finished", "half"])
def test_eval_samples_from_it(erpo, run):
    erpo(f"eval problems.jsonl --model {run} --out judged -n 1 --max-tokens 4")
    assert read_json(Path("judged/summary.json"))["problems"] == 2


@pytest.mark.parametrize(("run", "step"), [("finished", 2), ("half", 1)])
def test_export_merges_its_adapter(erpo, run, step):
    erpo(f"export {run} --out merged")
    adapter = load_file(f"{run}/checkpoints/step-{step}/adapter_model.safetensors")
    a, b = (adapter[f"base_model.model.{QUERY}.lora_{part}.weight"] for part in "AB")
    merged, base = (
        AutoModelForCausalLM.from_pretrained(name).get_submodule(QUERY).weight
        for name in ("merged", "model")
    )
    assert (merged - base - 2 * b @ a).abs().max() < 1e-7 < (merged - base).abs().max()


@pytest.mark.parametrize("run", ["finished", "half", "eval", "solve"])
def test_report_draws_it(erpo, run):
    erpo(f"report {run}")
    assert "negate" in Path(run, "report.html").read_text()


def test_eval_and_solve_resume(erpo):
    for name, result in (("eval", "verdicts.jsonl"), ("solve", "solutions.jsonl")):
        rows = read_rows(Path(name, result))
        erpo(f"{name} problems.jsonl --samples samples.jsonl --out {name}")
        assert read_rows(Path(name, result)) == rows
    assert read_json(Path("eval/summary.json"))["pass_at_k"] == {"1": 0.5, "2": 1}
