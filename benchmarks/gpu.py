"""Every check of one GPU, with no download: `python benchmarks/gpu.py [CHECK ...]`.

It exits with status 1 if a check fails or misses its target. docs/gpu.md explains the workloads.
"""

import argparse
import gc
import os
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean, median

import gpu_peers as peers
import gpu_workloads as work
import torch
import transformers
from gpu_workloads import Task, timed
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.random_model import save_random_model
from erpo.sampling.sampler import Decoding
from erpo.sampling.weights import Weights
from erpo.settings import AdaptSettings
from erpo.training.methods import objective_of
from erpo.training.micro_batches import Rollout
from erpo.training.policy import Policy

HERE = Path(__file__).resolve().parent
SAMPLING_TARGET, UPDATE_TARGET = 3, 2
# A larger card refuses more than this, too.
MEMORY_LIMIT = 80e9
LEAST_COSINE, LARGEST_MEAN_GAP = 0.98, 0.1
PEER_BATCH_TOKENS = (8192, 6144, 5120, 4096, 3584, 3072, 2560)
COMPARED_LAYERS = (".layers.0.", ".layers.17.", ".layers.35.")
LORA_RANK = AdaptSettings().lora_rank


@dataclass(frozen=True)
class Bench:
    model: str
    peak: float
    rounds: int
    long_replies: int

    def share(self, operations: float, seconds: float) -> str:
        rate = operations / seconds
        return f"{rate / 1e12:.0f} TFLOP/s, {rate / self.peak:.0%} of peak"

    def seconds(self, label: str, run: Callable[[], object]) -> float:
        times = [timed(run)[0] for _ in range(self.rounds)]
        print(f"  {label}: {', '.join(f'{seconds:.2f}' for seconds in times)} s")
        return median(times)

    def load(self, lora_rank: int | None = None) -> LocalModel:
        return LocalModel(Weights(self.model), lora_rank=lora_rank, device="cuda")


def paper_settings(**changes: object) -> AdaptSettings:
    return AdaptSettings.resolve({"preset": "paper", **changes})


def policy_of(model: LocalModel, settings: AdaptSettings) -> Policy:
    return Policy(model, objective_of(settings), settings)


def check_tests(_: Bench) -> bool:
    paths = os.pathsep.join([str(HERE), *filter(None, [os.environ.get("PYTHONPATH")])])
    environment = os.environ | {"PYTHONPATH": paths, "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "gpu_tests"]
    return subprocess.run(command, cwd=HERE.parent, env=environment).returncode == 0


def check_sampling(bench: Bench) -> bool:
    length = 512
    tasks = [Task(work.random_tokens(512, i), [length] * work.GROUP_SIZE) for i in range(16)]
    tokens = sum(sum(task.reply_lengths) for task in tasks)
    model = bench.load()
    work.sample(model, tasks, max_tokens=8)
    ours = bench.seconds("erpo", partial(work.sample, model, tasks, length))
    operations = sum(work.forward_operations(model.config, tasks))
    print(f"  erpo: {tokens / ours:.0f} tokens a second, {bench.share(operations, ours)}")
    del model
    _release_memory()

    network = peers.load(bench.model)
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        peers.generate(network, tasks[:1], Decoding(8))
        peer = bench.seconds("generate", partial(peers.generate, network, tasks, Decoding(length)))
    print(f"  generate: {tokens / peer:.0f} tokens a second; erpo is {peer / ours:.2f}x as fast")
    return peer / ours >= SAMPLING_TARGET


def check_update(bench: Bench, lora_rank: int) -> bool:
    """Both sides compute the same gradient, with the KL term and without. Neither applies it."""
    tasks = [Task(work.random_tokens(512, i), work.spread_lengths(128, 2048)) for i in range(4)]
    model, settings = bench.load(lora_rank), paper_settings(lora_rank=lora_rank, ceiling_weight=0)
    policy, rollouts = policy_of(model, settings), work.random_rollouts(tasks)
    logprobs = policy.logprobs(rollouts)
    rollouts = [replace(r, logprobs=tuple(logprobs[r])) for r in rollouts]
    compute = partial(policy.accumulate_gradient, rollouts)
    compute()
    ours = bench.seconds("erpo with the KL term", compute)
    print(f"  erpo: {bench.share(_update_operations(model, tasks, 2), ours)}; {_memory()}")
    gradient = _some_of_the_gradient(model.network)
    del policy, compute
    policy = policy_of(model, settings.model_copy(update={"kl_weight": 0}))
    ours_alone = bench.seconds("erpo without", partial(policy.accumulate_gradient, rollouts))
    adapter = {name: w.detach() for name, w in policy.weights.items() if lora_rank}
    del policy, model
    _release_memory()

    trainer, objective = (
        peers.PaddedTrainer(bench.model, adapter, lora_rank),
        objective_of(settings),
    )
    for most_tokens in PEER_BATCH_TOKENS:
        batches = list(peers.padded_batches(rollouts, most_tokens))
        with suppress(torch.OutOfMemoryError):
            trainer.forward_and_backward(batches, [b.sampled_logprobs for b in batches], objective)
            break
        _release_memory()
    padded = sum(batch.sequences.numel() for batch in batches)
    print(f"  padded: {padded} tokens in micro-batches of up to {most_tokens}, the most that fit")
    reference = partial(trainer.starting_logprobs, batches, objective.temperature)
    passes = partial(trainer.forward_and_backward, batches, reference(), objective)
    peer_alone = bench.seconds("padded, forward and backward", passes)
    peer = peer_alone + bench.seconds("padded, the KL term's reference", reference)
    cosine = float(torch.cosine_similarity(gradient, _some_of_the_gradient(trainer.network), 0))
    print(
        f"  erpo is {peer / ours:.2f}x as fast with the KL, {peer_alone / ours_alone:.2f}x without"
    )
    print(f"  cosine between the two gradients: {cosine:.4f}")
    return min(peer / ours, peer_alone / ours_alone) >= UPDATE_TARGET and cosine > LEAST_COSINE


def check_step(bench: Bench, lora_rank: int) -> bool:
    """Sampling and four updates. Random weights keep the ceiling on, which costs the most."""
    settings = paper_settings(lora_rank=lora_rank)
    seconds, policy = timed(lambda: policy_of(bench.load(lora_rank), settings))
    model = policy.model
    print(f"  loading: {seconds:.0f} s; offloaded: {policy.placement.offloaded}")
    prompt_tokens, longest = settings.max_prompt_tokens or 0, settings.max_tokens or 0
    problems, updates = settings.problems_per_step, settings.updates_per_step
    lengths = [work.spread_lengths(128, 1024) for _ in range(problems)]
    for i in range(bench.long_replies):
        lengths[i % problems][i // problems] = longest
    tasks = [Task(work.random_tokens(prompt_tokens, i), own) for i, own in enumerate(lengths)]
    tokens = sum(map(sum, lengths))

    # First, so that the step finds the libraries warm and the ceiling known to be on.
    at_limits = [Task(tasks[0].prompt, [longest] * 2)]
    rollouts = work.random_rollouts(at_limits)
    update = partial(policy.update, rollouts, learning_rate=5e-7)
    update()
    seconds, _ = timed(update)
    share = bench.share(_update_operations(model, at_limits, 3), seconds)
    print(f"  an update on 2 replies of {longest} tokens: {seconds:.1f} s, {share}; {_memory()}")

    torch.cuda.reset_peak_memory_stats()
    seconds, groups = timed(partial(work.sample, model, tasks, longest))
    print(f"  sampling {tokens} tokens, {model.cache_tokens} cached: {seconds:.1f} s; {_memory()}")
    gap = _mean_gap(policy, groups[0])
    print(f"  mean gap between the sampler's and the trainer's log-probabilities: {gap:.4f}")

    torch.cuda.reset_peak_memory_stats()
    parts = [[r for group in groups[i::updates] for r in group] for i in range(updates)]
    seconds, results = timed(lambda: [policy.update(part, learning_rate=5e-7) for part in parts])
    share = bench.share(_update_operations(model, tasks, 3), seconds)
    print(f"  {updates} updates: {seconds:.1f} s, {share}; {_memory()}")
    whole = sum(result.tokens for result in results if not result.skipped) == tokens
    return whole and gap < LARGEST_MEAN_GAP


def _update_operations(model: LocalModel, tasks: Sequence[Task], forward_passes: int) -> float:
    """What the update cannot do without. Recomputed layers are not counted."""
    products, attention = work.forward_operations(model.config, tasks)
    backward = products * (1 if model.adapter else 2) + 2 * attention
    return forward_passes * (products + attention) + backward


def _some_of_the_gradient(network: torch.nn.Module) -> Tensor:
    return torch.cat(
        [
            weight.grad.flatten().cpu()
            for name, weight in network.named_parameters()
            if weight.grad is not None and any(layer in name for layer in COMPARED_LAYERS)
        ]
    ).double()


def _mean_gap(policy: Policy, rollouts: Sequence[Rollout]) -> float:
    logprobs = policy.logprobs(rollouts)
    return fmean(abs(a - b) for r in rollouts for a, b in zip(r.logprobs, logprobs[r], strict=True))


def _memory() -> str:
    used, held = torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()
    return f"at most {used / 1e9:.1f} GB in use, {held / 1e9:.1f} GB reserved"


def _release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()


CHECKS: dict[str, Callable[[Bench], bool]] = {
    "tests": check_tests,
    "sampling": check_sampling,
    "update-lora": partial(check_update, lora_rank=LORA_RANK),
    "update-all": partial(check_update, lora_rank=0),
    "step-lora": partial(check_step, lora_rank=LORA_RANK),
    "step-all": partial(check_step, lora_rank=0),
}


def run(name: str, bench: Bench) -> bool:
    print(name)
    installed = torch.cuda.get_device_properties().total_memory
    torch.cuda.set_per_process_memory_fraction(min(1.0, MEMORY_LIMIT / installed))
    _release_memory()
    try:
        seconds, passed = timed(partial(CHECKS[name], bench))
    except Exception:  # The other checks still have something to say.
        traceback.print_exc()
        return False
    print(f"  {'passed' if passed else 'FAILED'} in {seconds:.0f} s")
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"of {', '.join(CHECKS)}; by default all")
    parser.add_argument("--rounds", type=int, default=2, help="timings of each side")
    parser.add_argument(
        "--long-replies", type=int, default=4, help="of a step's 256, those that reach the limit"
    )
    options = parser.parse_args()
    if unknown := set(options.checks) - set(CHECKS):
        parser.error(f"there is no check named {min(unknown)}")
    if options.rounds < 1 or not 0 <= options.long_replies <= 256:
        parser.error("--rounds is at least 1, and --long-replies from 0 to 256")
    if not torch.cuda.is_available():
        parser.error("torch finds no CUDA device")

    sys.stdout.reconfigure(line_buffering=True)
    peak = work.peak_operations()
    versions = f"torch {torch.__version__}, transformers {transformers.__version__}"
    print(f"{torch.cuda.get_device_name()}, peak {peak / 1e12:.0f} TFLOP/s; {versions}")
    with tempfile.TemporaryDirectory() as folder:
        with torch.device("cuda"):
            model = save_random_model(Path(folder), **work.QWEN3_4B)
        bench = Bench(model, peak, options.rounds, options.long_replies)
        failed = [name for name in options.checks or CHECKS if not run(name, bench)]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
