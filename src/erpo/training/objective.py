"""The terms of the loss. Each gives a value a token; the caller divides by the update's tokens."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

NEGATIVE_ADVANTAGE_CAP = 3.0
# These two are verl's, which the paper ran on. The first keeps exp() finite on a token that one
# model all but rules out, and the second keeps such a token from outweighing the whole update.
LOG_RATIO_BOUND = 20.0
TOKEN_KL_CAP = 10.0
NEAR_NATS = 0.25


@dataclass(frozen=True)
class Objective:
    temperature: float
    clip: float
    kl_weight: float
    ceiling: float = 0.0
    ceiling_weight: float = 0.0
    imitates: bool = False
    """A rollout's log-probabilities are then to be reached, and its advantage is a weight."""

    def policy_loss(self, logprobs: Tensor, given_logprobs: Tensor, advantages: Tensor) -> Tensor:
        if self.imitates:
            return advantages * imitation_loss(logprobs, given_logprobs)
        return clipped_policy_loss(logprobs, given_logprobs, advantages, self.clip)

    def entropy_ceiling(self, mean_entropy: float) -> float:
        return self.ceiling_weight * max(0.0, mean_entropy - self.ceiling) ** 2

    def ceiling_slope(self, mean_entropy: float) -> float:
        """The ceiling's derivative. Times the mean entropy, it has the ceiling's gradient."""
        return 2 * self.ceiling_weight * max(0.0, mean_entropy - self.ceiling)


def clipped_policy_loss(
    logprobs: Tensor, sampled_logprobs: Tensor, advantages: Tensor, clip: float
) -> Tensor:
    """PPO's loss, capped where a discouraged token has become much likelier."""
    ratio = (logprobs - sampled_logprobs).clamp(-LOG_RATIO_BOUND, LOG_RATIO_BOUND).exp()
    loss = torch.maximum(-advantages * ratio, -advantages * ratio.clamp(1 - clip, 1 + clip))
    return torch.where(advantages < 0, loss.minimum(-NEGATIVE_ADVANTAGE_CAP * advantages), loss)


def imitation_loss(logprobs: Tensor, wanted_logprobs: Tensor) -> Tensor:
    """Cross-entropy's pull on a token far from its goal, fading as it comes near."""
    return smooth_l1_loss(logprobs, wanted_logprobs, reduction="none", beta=NEAR_NATS)


def k3_kl(logprobs: Tensor, starting_logprobs: Tensor) -> Tensor:
    log_ratio = (starting_logprobs - logprobs).clamp(-LOG_RATIO_BOUND, LOG_RATIO_BOUND)
    return (log_ratio.expm1() - log_ratio).clamp(max=TOKEN_KL_CAP)


def token_entropy(logprobs_NV: Tensor) -> Tensor:
    return -(logprobs_NV.exp() * logprobs_NV).sum(-1)
