"""Truncated importance sampling, for a sampler that rounds differently from the trainer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from erpo.errors import ErpoError
from erpo.training.micro_batches import Rollout

IMPORTANCE_CAP = 2.0
# Far above what rounding in bfloat16 explains.
MOST_MEAN_GAP_NATS = 1.0


def corrected(rollout: Rollout, own_logprobs: Sequence[float]) -> Rollout:
    """PPO's ratio starts from the trainer's own log-probabilities, and a weight bears the rest.

    The weight is positive, so on a token's advantage it does what it would do on its loss.
    """
    importance = tuple(
        math.exp(min(own - sampled, math.log(IMPORTANCE_CAP)))
        for own, sampled in zip(own_logprobs, rollout.logprobs, strict=True)
    )
    return replace(rollout, logprobs=tuple(own_logprobs), importance=importance)


def mean_gap(rollouts: Sequence[Rollout], own_logprobs: Mapping[Rollout, Sequence[float]]) -> float:
    """How far the sampler's log-probabilities are from the trainer's, in nats a token."""
    gap = fmean(
        abs(own - sampled)
        for rollout in rollouts
        for own, sampled in zip(own_logprobs[rollout], rollout.logprobs, strict=True)
    )
    # vLLM only warns of a weight that it could not place.
    if gap > MOST_MEAN_GAP_NATS:
        raise ErpoError(
            f"vLLM's log-probabilities are {gap:.1f} nats a token from the trainer's, so it does "
            "not run the model being trained. Start again with --sampler local."
        )
    return gap
