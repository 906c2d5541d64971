"""Dividing an update's samples into forward passes that fit in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from erpo.sampling.local.prefix_tree import shared_length

# A prompt is computed again for each part of its group, so parts are this many prompts long.
PROMPTS_TO_A_PART = 8


@dataclass(frozen=True, order=True)
class Rollout:
    prompt: tuple[int, ...]
    tokens: tuple[int, ...]
    logprobs: tuple[float, ...]
    """Those from which PPO's ratio starts, or those that replay aims at."""
    advantage: float
    importance: tuple[float, ...] = ()
    """A weight for each token's advantage, where the sampler is not the trainer's own model."""


def share_of_rank(rollouts: Sequence[Rollout], rank: int, size: int) -> list[Rollout]:
    """About equal in tokens. Samples with a common prefix mostly stay together."""
    ordered, total = sorted(rollouts), sum(len(rollout.tokens) for rollout in rollouts)
    ends = accumulate(len(rollout.tokens) for rollout in ordered)
    return [
        rollout
        for rollout, end in zip(ordered, ends, strict=True)
        if (end - len(rollout.tokens) / 2) * size // total == rank
    ]


def micro_batches(
    rollouts: Sequence[Rollout], usual_tokens: int, most_tokens: int
) -> list[list[Rollout]]:
    """Sizes count a shared prefix once. A sample that alone exceeds `most_tokens` goes alone."""
    batches: list[list[Rollout]] = []
    total = 0
    for prompt, group in groupby(sorted(rollouts), key=lambda rollout: rollout.prompt):
        limit = min(max(usual_tokens, PROMPTS_TO_A_PART * len(prompt)), most_tokens)
        for part, tokens in _parts(list(group), limit):
            if batches and total + tokens <= min(usual_tokens, most_tokens):
                batches[-1] += part
                total += tokens
            else:
                batches.append(part)
                total = tokens
    return batches


def _parts(group: list[Rollout], limit: int) -> Iterator[tuple[list[Rollout], int]]:
    part: list[Rollout] = []
    tokens = len(group[0].prompt)
    for rollout in group:
        new = len(rollout.tokens) - (shared_length(part[-1].tokens, rollout.tokens) if part else 0)
        if part and tokens + new > limit:
            yield part, tokens
            part, tokens, new = [], len(rollout.prompt), len(rollout.tokens)
        part.append(rollout)
        tokens += new
    yield part, tokens
