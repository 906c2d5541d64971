"""The peers of the GPU checks: `transformers.generate`, and a padded forward and backward pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import peft
import torch
import torch.nn.functional as F
from gpu_workloads import Task
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, GenerationConfig

from erpo.sampling.sampler import Decoding
from erpo.training.micro_batches import Rollout
from erpo.training.objective import Objective, clipped_policy_loss, k3_kl


def load(name: str, dtype: torch.dtype = torch.bfloat16) -> Any:
    network = AutoModelForCausalLM.from_pretrained(
        name, dtype=dtype, attn_implementation="sdpa", device_map="cuda"
    )
    network.generation_config = GenerationConfig()
    return network


def generate(network: Any, tasks: Sequence[Task], decoding: Decoding, **options: Any) -> int:
    """All replies in one batch. Prompts and replies are of one length, so nothing is padded."""
    prompts = torch.tensor([t.prompt for t in tasks for _ in t.reply_lengths], device="cuda")
    output = network.generate(
        input_ids=prompts,
        attention_mask=torch.ones_like(prompts),
        do_sample=True,
        temperature=decoding.temperature,
        top_p=decoding.top_p,
        top_k=decoding.top_k,
        max_new_tokens=decoding.max_tokens,
        **options,
    )
    return int(output.numel() - prompts.numel())


@dataclass(frozen=True)
class Batch:
    """Padded on the right, which causal attention needs no mask for."""

    sequences: Tensor
    replies: Tensor
    is_reply: Tensor
    sampled_logprobs: Tensor
    advantages: Tensor


def padded_batches(rollouts: Sequence[Rollout], most_tokens: int) -> Iterator[Batch]:
    """Sorted by length, for the least padding. The prompts are of one length."""
    pad = partial(pad_sequence, batch_first=True)
    left = sorted(rollouts, key=lambda r: -len(r.tokens))
    while left:
        count = max(1, most_tokens // (len(left[0].prompt) + len(left[0].tokens)))
        rows, left = left[:count], left[count:]
        yield Batch(
            pad([torch.tensor(r.prompt + r.tokens[:-1]) for r in rows]).cuda(),
            pad([torch.tensor(r.tokens) for r in rows]).cuda(),
            pad([torch.ones(len(r.tokens)) for r in rows]).cuda(),
            pad([torch.tensor(r.logprobs) for r in rows]).cuda(),
            torch.tensor([[r.advantage] for r in rows]).cuda(),
        )


class PaddedTrainer:
    """Trains in float32 under autocast, as erpo does. It recomputes no layer."""

    def __init__(self, name: str, adapter: dict[str, Tensor], lora_rank: int) -> None:
        self.network = load(name, torch.bfloat16 if lora_rank else torch.float32)
        self._adapter, self._starting = None, self.network
        if lora_rank:
            config = peft.LoraConfig(
                r=lora_rank, lora_alpha=2 * lora_rank, target_modules="all-linear"
            )
            self._adapter = peft.get_peft_model(self.network, config)
            self.network.load_state_dict(adapter, strict=False)
            # Autocast would round them again at once.
            for module in self.network.modules():
                module.cast_input_dtype_enabled = False
        else:
            self._starting = load(name)

    @torch.no_grad()
    def starting_logprobs(self, batches: Sequence[Batch], temperature: float) -> list[Tensor]:
        if not self._adapter:
            return [_logprobs(self._starting, batch, temperature) for batch in batches]
        with self._adapter.disable_adapter():
            return [_logprobs(self._starting, batch, temperature) for batch in batches]

    def forward_and_backward(
        self, batches: Sequence[Batch], starting: Sequence[Tensor], objective: Objective
    ) -> None:
        self.network.zero_grad()
        tokens = sum(batch.is_reply.sum() for batch in batches)
        for batch, starting_logprobs in zip(batches, starting, strict=True):
            logprobs = _logprobs(self.network, batch, objective.temperature)
            loss = clipped_policy_loss(
                logprobs, batch.sampled_logprobs, batch.advantages, objective.clip
            )
            loss = loss + objective.kl_weight * k3_kl(logprobs, starting_logprobs)
            ((loss * batch.is_reply).sum() / tokens).backward()


def _logprobs(network: Any, batch: Batch, temperature: float) -> Tensor:
    with torch.autocast("cuda", torch.bfloat16):
        logits = network(
            input_ids=batch.sequences, use_cache=False, logits_to_keep=batch.replies.shape[1]
        ).logits
    tempered = logits.flatten(0, 1).float().div_(temperature)
    losses = F.cross_entropy(tempered, batch.replies.flatten(), reduction="none")
    return -losses.view_as(batch.replies)
