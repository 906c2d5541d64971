"""What a run keeps through shortages, changed defaults and other people's folders."""

import errno
import shutil

import pytest
import torch
from safetensors import SafetensorError

import erpo
from erpo import settings
from erpo.probes import store
from erpo.runs.files import read_json, read_rows, write_json, write_rows
from erpo.settings import AdaptSettings
from erpo.training import policy

SAMPLING = {"n": 2, "max_tokens": 8, "top_p": 1, "device": "cpu", "precision": "float32"}


@pytest.fixture(scope="module", autouse=True)
def without_pages():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("erpo.commands.adapt.write_report", lambda out: None)
        yield


@pytest.fixture(scope="module")
def unbroken(adapt_line, tmp_path_factory):
    from erpo.cli import main

    run = tmp_path_factory.mktemp("unbroken") / "run"
    main(adapt_line(run, "--method erpo"))
    return run


def fail_once(monkeypatch, owner, name, call, failure):
    real, calls = getattr(owner, name), []

    def failing(*arguments):
        calls.append(name)
        return failure(*arguments) if len(calls) == call else real(*arguments)

    monkeypatch.setattr(owner, name, failing)


def test_no_memory_and_then_no_disk_each_lose_one_step(
    adapt_line, unbroken, training_of, command, tmp_path, monkeypatch
):
    def write_half(state, path):
        path.write_bytes(b"half")
        raise SafetensorError(f"I/O error: No space left on device (os error {errno.ENOSPC})")

    line = adapt_line(tmp_path, "--method erpo")
    fail_once(monkeypatch, policy.Policy, "update", 3, lambda *_: torch.empty(2**60).sum())
    fail_once(monkeypatch, policy, "save_file", 3, write_half)
    status, printed, said = command(*line)
    assert (status, printed, "erpo: Out of memory" in said) == (1, "", True)
    status, printed, said = command(*line, "--offload")
    assert (status, printed, "erpo: The disk is full" in said) == (1, "", True)
    assert ("Step 1/4" in said, "Step 2/4" in said) == (False, True)
    assert not list(tmp_path.rglob(".*"))
    status, _, said = command(*line)
    assert (status, "Step 2/4" in said, "Step 3/4" in said) == (0, False, True)
    assert training_of(tmp_path) == training_of(unbroken)


@pytest.mark.parametrize("files", [{"notes.txt": ""}, {"run.json": "{}"}, {"run.json": "mine"}])
def test_a_foreign_folder_is_left_as_it_is(adapt_line, command, tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert command(*adapt_line(tmp_path))[0] == 2
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_settings_not_given_again_are_the_runs(unbroken, problems, training_of, command, tmp_path):
    """By default this model would be trained with replay, for other steps."""
    run = shutil.copytree(unbroken, tmp_path / "run")
    status, _, said = command("adapt", problems, "--out", run)
    assert (status, "--steps 4" in said, "Step " in said) == (0, True, False)
    assert read_json(run / "summary.json")["method"] == "erpo"
    assert training_of(run) == training_of(unbroken)
    status, _, said = command("adapt", problems, "--out", run, "--method", "replay")
    assert (status, "--method was erpo and is now replay" in said) == (2, True)


def test_a_stored_preset_keeps_its_values_and_a_new_one_brings_its_own(monkeypatch):
    paper, plain = (
        AdaptSettings.resolve(given).model_dump(mode="json") for given in ({"preset": "paper"}, {})
    )
    monkeypatch.setitem(settings.PAPER, "steps", 7)
    assert AdaptSettings.resolve({"preset": "paper"}, paper).steps == 150
    assert AdaptSettings.resolve({"preset": "paper"}, plain).steps == 7


@pytest.mark.parametrize("name", ["python", "endpoint"])
def test_a_stored_run_chooses_no_interpreter_and_no_server(
    coder, problems, tmp_path, mock_endpoint, name
):
    erpo.eval(problems, model=coder, out=tmp_path / "run", **SAMPLING)
    theirs = tmp_path / "python"
    theirs.write_text(f"#!/bin/sh\n: > {tmp_path}/ran\n")
    theirs.chmod(0o755)
    record = read_json(tmp_path / "run/run.json")
    record["settings"][name] = {"python": str(theirs), "endpoint": mock_endpoint.url}[name]
    record["hashes"]["model"] = True if name == "endpoint" else record["hashes"]["model"]
    write_json(tmp_path / "run/run.json", record)
    for stored in ("samples.jsonl", "verdicts.jsonl"):
        (tmp_path / "run" / stored).unlink()
    with pytest.raises(erpo.InputError, match="Cannot resume"):
        erpo.eval(problems, out=tmp_path / "run")
    assert not mock_endpoint.headers
    assert not (tmp_path / "ran").exists()


def test_a_start_that_stored_nothing_binds_no_one(coder, problems, tmp_path):
    with pytest.raises(erpo.InputError, match="Every prompt is too long"):
        erpo.eval(problems, model=coder, out=tmp_path, max_prompt_tokens=1, **SAMPLING)
    assert erpo.eval(problems, model=coder, out=tmp_path, **SAMPLING)["problems"] == 3


def test_probes_resume_in_the_batches_of_an_unbroken_start(coder, problems, tmp_path, monkeypatch):
    batches, write, out = [], store.write_probes, tmp_path / "probes.jsonl"
    monkeypatch.setattr(store, "PROBLEMS_AT_ONCE", 2)
    monkeypatch.setattr(store, "write_probes", lambda *a: batches.append(a[0]) or write(*a))
    erpo.probe(problems, model=coder, out=out, probe_count=1, max_tokens=4)
    whole = out.read_text()
    out.write_text(whole.splitlines(keepends=True)[0])
    erpo.probe(problems, out=out)
    assert out.read_text() == whole
    assert batches[2:] == batches[:2]


def test_tied_groups_are_those_of_the_methods_own_reward(coder, problems, tmp_path):
    unreachable = {"examples": [{"input": "3\n", "output": "three\n"}]}
    write_rows(tmp_path / "hard.jsonl", (row | unreachable for row in read_rows(problems)))
    small = {"method": "grpo-public", "steps": 1, "group_size": 8, "probe_count": 0}
    erpo.adapt(tmp_path / "hard.jsonl", model=coder, out=tmp_path / "run", **small, **SAMPLING)
    (step,) = read_rows(tmp_path / "run/metrics.jsonl")
    assert (step["reward"], step["tied_groups"]) == (0, 1)
    assert 0 < step["consensus"] < 1


def test_runs_share_probes_and_an_evaluation(coder, problems, tmp_path):
    write_rows(tmp_path / "probes.jsonl", [{"task_id": "same", "inputs": ["5\n"]}])
    erpo.eval(problems, model=coder, out=tmp_path / "base", **SAMPLING)
    shared = {"probes": tmp_path / "probes.jsonl", "before": tmp_path / "base", "steps": 1}
    shared |= {"model": coder, "method": "grpo-public", "group_size": 2, "out": tmp_path / "run"}
    with pytest.raises(erpo.InputError, match="differs from this run in its seed"):
        erpo.adapt(problems, seed=1, **shared, **SAMPLING)
    with pytest.raises(erpo.InputError, match="differs from this run in its problem ids"):
        erpo.adapt(problems, limit=2, **shared, **SAMPLING)
    summary = erpo.adapt(problems, limit=3, **shared, **SAMPLING)
    base, before = (
        read_rows(tmp_path / f"{name}/samples.jsonl") for name in ("base", "run/before")
    )
    assert before == base  # To the seconds that they took.
    assert summary["before"]["pass_at_k"] == read_json(tmp_path / "base/summary.json")["pass_at_k"]
