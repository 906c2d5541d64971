"""Real vLLM with a tiny random Qwen3: `PROBLEMS PROBES CHECK...`."""

import json
import os
import sys
import tempfile
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numba  # noqa: F401 (our CPU kernels load it, and vLLM must start all the same)
import torch
from peft import get_peft_model
from transformers import AutoModelForCausalLM

import erpo
from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.random_model import save_random_model
from erpo.sampling.local.sampler import LocalSampler
from erpo.sampling.local.vllm_sampler import VllmSampler
from erpo.sampling.sampler import Decoding, Prompt
from erpo.sampling.weights import Weights

problems, probes, *checks = sys.argv[1:]
RANK = os.environ.get("RANK", "0")
# As in Qwen3-4B, the embeddings are tied. vLLM has no kernels for heads smaller than this.
SIZES = {"head_dim": 32, "max_position_embeddings": 512, "tie_word_embeddings": True}
# Longer than a block of vLLM's cache, so that one kept from older weights would show.
LONG_PROMPT = Prompt("Say something. " * 20)
with tempfile.TemporaryDirectory(dir=".") as own:
    save_random_model(Path(own), **SIZES)
    BASE = Path("model").resolve()
    BASE.mkdir(exist_ok=True)
    for file in Path(own).iterdir():
        file.replace(BASE / file.name)  # Ranks make the same files.


def plain_copy(model):
    network = AutoModelForCausalLM.from_pretrained(BASE)
    if model.adapter:
        get_peft_model(network, deepcopy(model.adapter.active_peft_config))
    network.load_state_dict(model.network.state_dict())
    return network


@torch.no_grad()
def plain_logprobs(network, prompt, reply, temperature):
    logits = network(input_ids=torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1]
    return (logits.float() / temperature).log_softmax(-1)


def mean_gap(network, group, temperature):
    gaps = [
        plain_logprobs(network, group.prompt_tokens, c.tokens, temperature)[
            range(c.length), c.tokens
        ]
        - torch.tensor(c.logprobs)
        for c in group.completions
    ]
    return torch.cat(gaps).abs().mean().item()


def training(lora_rank):
    """`erpo adapt`. Each time it samples, see which weights vLLM's log-probabilities follow."""
    looks, copies = [], []

    def sample(sampler, prompts, n, decoding):
        (group,) = LocalSampler.sample(sampler, [LONG_PROMPT], 4, decoding)
        copies.append(plain_copy(sampler.model))
        looks.append([mean_gap(copy, group, decoding.temperature) for copy in copies[-2:]])
        return LocalSampler.sample(sampler, prompts, n, decoding)

    out = Path(f"run-{lora_rank}")
    with patch.object(VllmSampler, "sample", sample):
        summary = erpo.adapt(
            problems,
            out=out,
            model=str(BASE),
            probes=probes,
            method="erpo",
            sampler="vllm",
            precision="float32",
            lora_rank=lora_rank,
            learning_rate=2e-3,
            steps=3,
            updates_per_step=1,
            group_size=4,
            n=2,
            max_tokens=12,
            workers=1,
        )
    metrics = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]
    return {"looks": looks, "metrics": metrics, "kept_step": summary["kept_step"]}


def sampling():
    model = LocalModel(Weights(str(BASE)), precision="float32")
    theirs, ours, network = VllmSampler(model), LocalSampler(model), plain_copy(model)

    def replies(sampler, decoding, prompt=LONG_PROMPT, n=8):
        (group,) = sampler.sample([prompt], n, decoding)
        return [[c.text, c.tokens, c.cut_off] for c in group.completions]

    usual, greedy = Decoding(max_tokens=24), Decoding(max_tokens=24, temperature=0)
    first = replies(theirs, usual)
    abandoned = theirs.sample([Prompt("x" * 600), Prompt("a"), Prompt("b")], 2, usual)
    too_long = next(abandoned)
    next(abandoned)
    abandoned.close()

    text, tokens, _ = replies(ours, greedy, n=1)[0]
    stopping = replace(LONG_PROMPT, stop=(next(c for c in reversed(text) if c.isascii()),))
    found = {
        "too_long": too_long.completions,
        "seeds": [first, replies(theirs, usual), replies(theirs, replace(usual, seed=1))],
        "greedy": [replies(sampler, greedy, n=1) for sampler in (theirs, ours)],
        "stopped": [replies(sampler, greedy, stopping, n=1) for sampler in (theirs, ours)],
    }

    decoding = Decoding(max_tokens=1, temperature=0.5, top_k=8, top_p=0.7)
    (group,) = theirs.sample([Prompt("a")], 600, decoding)
    found["first_tokens"] = [
        [c.tokens[0] for c in group.completions],
        [drawn[0] for _, drawn, _ in replies(ours, decoding, Prompt("a"), 600)],
    ]
    found["gap"] = mean_gap(network, replace(group, completions=group.completions[:8]), 0.5)

    model.end_tokens |= {tokens[5]}
    found["ended"] = [replies(sampler, greedy, n=1) for sampler in (theirs, ours)]
    theirs._engine.core.apply_model(lambda copy: copy.model.norm.weight.data.fill_(torch.nan))
    try:
        replies(theirs, usual)
    except erpo.ErpoError as error:
        found["broken"] = type(error).__name__
    return found


CHECKS = {"sampling": sampling, "adapter": lambda: training(4), "all": lambda: training(0)}
Path(f"{RANK}.json").write_text(json.dumps({name: CHECKS[name]() for name in checks}))
