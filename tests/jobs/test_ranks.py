"""Several processes do what one does."""

import os
import random
import shutil
import subprocess
import sys

import psutil
import pytest
import torch
from safetensors.torch import load_file

import erpo
from erpo.runs.files import read_json, read_rows
from erpo.training.micro_batches import Rollout, share_of_rank

# Settings, and a working memory. With one of 1 byte, every layer is recomputed.
CASES = {
    "ddp adapter": ({"parallel": "ddp", "lora_rank": 4}, None),
    "ddp all weights": ({"parallel": "ddp", "lora_rank": 0}, None),
    "fsdp adapter of one row": ({"parallel": "fsdp", "lora_rank": 1}, None),
    "fsdp all weights": ({"parallel": "fsdp", "lora_rank": 0}, None),
    "fsdp offloaded and recomputed": ({"parallel": "fsdp", "lora_rank": 0, "offload": True}, 1),
    "fsdp bfloat16": ({"parallel": "fsdp", "lora_rank": 0, "precision": "bfloat16"}, None),
}
# Three ranks divide no weight evenly.
CASES_OF = {1: CASES, 2: CASES, 3: {"fsdp all weights": CASES["fsdp all weights"]}}


def batch(seed, *group_sizes):
    chance, rollouts = random.Random(seed), []
    for size in group_sizes:
        prompt = tuple(chance.choices(range(256), k=chance.randint(3, 12)))
        for advantage in [1.3, 0, -0.7, 0, -2.0][:size]:
            tokens = tuple(chance.choices(range(256), k=chance.randint(1, 20)))
            logprobs = tuple(chance.uniform(-7, -5) for _ in tokens)
            rollouts.append(Rollout(prompt, tokens, logprobs, advantage))
    return rollouts


BATCHES = [batch(0, 5, 2, 1), batch(1, 1), batch(2, 1, 4)]


@pytest.fixture(scope="module")
def tied_model(random_model):
    return random_model(tie_word_embeddings=True, initializer_range=0.1)


@pytest.fixture(scope="module")
def updated(start, tied_model, tmp_path_factory):
    folders = {ranks: tmp_path_factory.mktemp("updated") for ranks in CASES_OF}
    for ranks, folder in folders.items():
        start("updates", tied_model, CASES_OF[ranks], BATCHES, folder, ranks=ranks).succeed()
    return folders


def distance(ours, theirs):
    ours, theirs = (torch.cat([t.flatten() for t in tensors]) for tensors in (ours, theirs))
    return float((ours - theirs).norm() / theirs.norm())


@pytest.mark.parametrize(
    ("case", "ranks"), [(c, ranks) for ranks in (2, 3) for c in CASES_OF[ranks]]
)
def test_several_ranks_make_the_updates_of_one(updated, forked, tied_model, tmp_path, case, ranks):
    chosen, _ = CASES[case]
    one, several = updated[1] / case, updated[ranks] / case
    # In bfloat16, FSDP also rounds the embeddings and norms, which one process does not.
    rounding = 0.1 if "precision" in chosen else 1e-4
    assert not all(share_of_rank(BATCHES[1], rank, ranks) for rank in range(ranks))
    shards = list(several.glob("trainer*"))
    assert len(shards) == (ranks if chosen["parallel"] == "fsdp" else 1)

    expected = torch.load(one / "found-0.pt", weights_only=False)
    assert all(update["entropy"] > 0.5 for update in expected["figures"])  # Above the ceiling.
    assert expected["logprobs"] != expected["starting"]
    for rank in range(ranks):
        found = torch.load(several / f"found-{rank}.pt", weights_only=False)
        for ours, theirs in zip(found["figures"], expected["figures"], strict=True):
            assert ours == pytest.approx(theirs, rel=rounding, abs=rounding / 100)
        for name in ("logprobs", "starting"):
            for rollout, logprobs in expected[name].items():
                assert found[name][rollout] == pytest.approx(logprobs, abs=rounding)

    # One rank takes over their checkpoint, and has the state that it would have reached alone.
    policy = forked.policy_of(tied_model, chosen)
    starting = {name: weight.detach().clone() for name, weight in policy.weights.items()}
    policy.restore(several)
    policy.save(tmp_path)
    ours, theirs = (load_file(folder / "trainer.safetensors") for folder in (tmp_path, one))
    moved = ([state[name] - starting[name] for name in starting] for state in (ours, theirs))
    assert distance(*moved) < max(rounding, 1e-3)
    for part in ("exp_avg", "exp_avg_sq", "step"):
        kept = ([state[f"{name}/{part}"] for name in starting] for state in (ours, theirs))
        assert distance(*kept) < rounding
    (model,) = several.glob("*model.safetensors")
    assert model.read_bytes() == (tmp_path / model.name).read_bytes()


def test_a_lost_shard_is_noticed(updated, forked, tied_model, tmp_path):
    case = "fsdp all weights"
    folder = shutil.copytree(updated[3] / case, tmp_path / "copy")
    (folder / "trainer-00002-of-00003.safetensors").unlink()
    with pytest.raises(erpo.InputError, match="lost trainer state"):
        forked.policy_of(tied_model, CASES[case][0]).restore(folder)


def assert_close(ours, theirs):
    for step, expected in zip(ours[0], theirs[0], strict=True):
        assert step == pytest.approx(expected, abs=1e-4)
    weights = ([torch.tensor(w[name]) for name in ours[1]] for w in (ours[1], theirs[1]))
    assert distance(*weights) < 1e-3


def test_torchrun_ends_when_a_rank_dies_and_the_job_resumes(
    start, adapt_line, training_of, free_port, problems, tmp_path
):
    flags, run = "--method erpo --lora-rank 0", tmp_path / "run"
    start("command", adapt_line(tmp_path / "unbroken", flags), ranks=2).succeed()
    unbroken = training_of(tmp_path / "unbroken")

    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "-m", "erpo"]
    with subprocess.Popen(
        [*launcher, *adapt_line(run, flags)],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    ) as job:
        said = []
        while not (said and said[-1].startswith("Step 2/4")):
            said.append(job.stderr.readline())
            assert said[-1], "".join(said)
        ranks = {rank.environ()["RANK"]: rank for rank in psutil.Process(job.pid).children()}
        ranks["1"].kill()
        job.communicate(timeout=60)
    assert job.returncode
    assert not any(rank.is_running() for rank in ranks.values())
    assert not (run / "summary.json").exists()
    assert len(list(run.glob("checkpoints/step-*/trainer-*-of-00002.safetensors"))) >= 2

    alone = shutil.copytree(run, tmp_path / "alone")
    assert "Step 1/4" not in start("command", adapt_line(run, flags), ranks=2).succeed()
    assert training_of(run) == unbroken
    said = start("command", adapt_line(alone, flags)).succeed()
    assert ("Step 1/4" in said, "Step 4/4" in said) == (False, True)
    assert_close(training_of(alone), unbroken)

    settings = {"n": 2, "max_tokens": 8, "top_p": 1, "device": "cpu"}
    erpo.eval(problems, model=run, out=tmp_path / "eval", **settings)
    assert replies(tmp_path / "eval") == replies(run / "after")


def replies(folder):
    return [(row["task_id"], row["reply"]) for row in read_rows(folder / "samples.jsonl")]


def test_replay_ends_when_a_rank_dies_on_another_machine(start, adapt_line, training_of, tmp_path):
    """No launcher is there to stop the survivor."""
    line = adapt_line(tmp_path / "run", "--method replay")
    job = start("command", line, ranks=2)
    job.wait_for("Step 2/4")
    job.processes[0].kill()
    assert job.statuses(seconds=60) == [-9, 1]
    assert "erpo: Another process of this job has stopped" in job.said
    assert "Traceback" not in job.said
    assert not job.leftovers()

    assert "Step 1/4" not in start("command", line, ranks=2).succeed()
    start("command", adapt_line(tmp_path / "alone", "--method replay")).succeed()
    assert_close(training_of(tmp_path / "run"), training_of(tmp_path / "alone"))


@pytest.mark.parametrize("limit", [1, 3])  # With one problem, a rank has nothing to do.
def test_eval_and_probe_write_what_one_process_does(start, coder, problems, tmp_path, limit):
    settings = {"model": coder, "limit": limit, "max_tokens": 8, "device": "cpu"}
    settings["precision"] = "float32"
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    for name in ("eval", "probe"):
        line = [name, str(problems), "--out", str(tmp_path / f"{name}-2"), *flags]
        start("command", line, ranks=2).succeed()
        getattr(erpo, name)(problems, out=tmp_path / f"{name}-1", **settings)
    assert read_rows(tmp_path / "probe-2") == read_rows(tmp_path / "probe-1")
    assert replies(tmp_path / "eval-2") == replies(tmp_path / "eval-1")
    one, two = (read_json(tmp_path / f"eval-{ranks}/summary.json") for ranks in (1, 2))
    assert two["pass_at_k"] == one["pass_at_k"]
    assert not list(tmp_path.rglob(".*"))


def test_samples_of_another_rank_survive_a_kill(coder, problems, tmp_path):
    settings = {"model": coder, "n": 2, "max_tokens": 8, "out": tmp_path}
    erpo.eval(problems, **settings)
    lines = (tmp_path / "samples.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "samples.jsonl").write_text("".join(lines[:2]))
    (tmp_path / ".samples.jsonl.ranks").mkdir()
    (tmp_path / ".samples.jsonl.ranks/1.jsonl").write_text("".join(lines[2:])[:-9])
    erpo.eval(problems, **settings)
    resumed = (tmp_path / "samples.jsonl").read_text().splitlines(keepends=True)
    assert resumed[:4] == lines[:4]  # To the seconds that they took.
    assert len(resumed) == len(lines)
    assert not list(tmp_path.glob(".*"))
