"""A method is a reward, an advantage rule and loss settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from erpo.consensus.evidence import Evidence
from erpo.settings import AdaptSettings
from erpo.training.advantages import group_normalised, negative_only, rank_masked
from erpo.training.objective import Objective


@dataclass(frozen=True)
class Method:
    reward: Callable[[Evidence], Sequence[float]]
    advantages: Callable[[Sequence[float]], Sequence[float | None]]


def consensus_reward(evidence: Evidence) -> Sequence[float]:
    return evidence.scores


def public_reward(evidence: Evidence) -> Sequence[float]:
    return [float(passes) for passes in evidence.passes_examples or [False] * len(evidence.votes)]


def method_of(settings: AdaptSettings) -> Method:
    masked = partial(rank_masked, masked_share=settings.masked_share)
    return {
        "erpo": Method(consensus_reward, masked),
        "grpo-pcr": Method(consensus_reward, group_normalised),
        "nsr-pcr": Method(consensus_reward, negative_only),
        "grpo-public": Method(public_reward, group_normalised),
    }[settings.method]


def objective_of(settings: AdaptSettings) -> Objective:
    plain = Objective(settings.temperature, settings.clip, settings.kl_weight)
    ceiling, weight = settings.entropy_ceiling, settings.ceiling_weight
    return {
        "erpo": replace(plain, ceiling=ceiling, ceiling_weight=weight),
        "replay": replace(plain, imitates=True),
    }.get(settings.method, plain)
