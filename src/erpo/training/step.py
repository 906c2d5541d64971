"""One step: sample, run, score, update."""

import math
import random
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from erpo.consensus.evidence import Evidence, summarise
from erpo.judging.judge import Judge
from erpo.probes.running import gather_evidence
from erpo.problems.problem import Problem
from erpo.ranks import ALONE, Ranks
from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.vllm_sampler import VllmSampler, sampler_for
from erpo.sampling.programs import Attempt, sample_programs
from erpo.sampling.sampler import Sampler, derive_seed
from erpo.settings import AdaptSettings
from erpo.training.advantages import positive_share
from erpo.training.correction import corrected, summed_gap
from erpo.training.health import Vitals
from erpo.training.methods import method_of
from erpo.training.micro_batches import Rollout
from erpo.training.policy import Policy, Update


@dataclass(frozen=True)
class Experience:
    """A step's samples, and what running them showed."""

    attempts: list[Attempt]
    evidence: list[Evidence]
    sampling_seconds: float
    running_seconds: float

    @property
    def vitals(self) -> dict[str, Vitals]:
        return {
            a.problem.task_id: Vitals(e.responsive, fmean(c.length for c in a.group.completions))
            for a, e in zip(self.attempts, self.evidence, strict=True)
        }

    @property
    def surprisal(self) -> float:
        """The sampler's estimate of the entropy, known before any update."""
        return -fmean(p for a in self.attempts for c in a.group.completions for p in c.logprobs)


class Trainer:
    """Each rank samples and judges its own groups. Then all have all, and learn together."""

    def __init__(
        self,
        model: LocalModel,
        judge: Judge,
        problems: Sequence[Problem],
        probes: Mapping[str, Sequence[str]],
        settings: AdaptSettings,
        sampler: Sampler | None = None,
        ranks: Ranks = ALONE,
    ) -> None:
        self.settings, self._judge, self._problems, self._probes = settings, judge, problems, probes
        self.ranks, self._method = ranks, method_of(settings)
        self.policy = Policy(model, self._method.objective, settings, ranks)
        self._sampler = sampler or sampler_for(model, settings.sampler)

    def explore(self, step: int) -> Experience:
        settings, started = self.settings, time.perf_counter()

        def sample(own: Sequence[Problem]) -> Iterable[Attempt]:
            n = settings.group_size
            return sample_programs(self._sampler, own, n, settings, ("step", step))

        def run(own: Sequence[Attempt]) -> Iterable[Evidence]:
            programs = [(attempt.problem, attempt.programs) for attempt in own]
            return gather_evidence(self._judge, programs, self._probes)

        problems = problems_of_step(self._problems, step, settings.problems_per_step, settings.seed)
        attempts = self.ranks.collect(problems, sample)
        sampled = time.perf_counter()
        evidence = self.ranks.collect(attempts, run)
        return Experience(attempts, evidence, sampled - started, time.perf_counter() - sampled)

    def learn(self, step: int, experience: Experience) -> dict[str, float | None]:
        """Updates the policy, and returns the step's metrics."""
        settings, started = self.settings, time.perf_counter()
        rewards = [self._method.reward(evidence) for evidence in experience.evidence]
        advantages = [self._method.advantages(group) for group in rewards]
        groups = [_rollouts(*pair) for pair in zip(experience.attempts, advantages, strict=True)]
        groups, gap = self._corrected(groups)
        rate = settings.peak_learning_rate * min(1, step / max(settings.warmup_steps, 1))
        updates = [
            self.policy.update(part, rate)
            for part in _divided(groups, settings.updates_per_step)
            if part
        ]

        update_seconds = time.perf_counter() - started
        lengths = [c.length for a in experience.attempts for c in a.group.completions]
        return {
            "step": step,
            "seconds": experience.sampling_seconds + experience.running_seconds + update_seconds,
            "reward": fmean(reward for group in rewards for reward in group),
            "length": fmean(lengths),
            **_means_over_tokens([update for update in updates if not update.skipped]),
            "skipped_updates": sum(update.skipped for update in updates),
            "learning_rate": rate,
            "positive_share": positive_share([r.advantage for group in groups for r in group]),
            "surprisal": experience.surprisal,
            "cut_off": fmean(c.cut_off for a in experience.attempts for c in a.group.completions),
            **summarise(experience.evidence),
            "sampled_tokens": sum(lengths),
            "sampling_seconds": experience.sampling_seconds,
            "running_seconds": experience.running_seconds,
            "update_seconds": update_seconds,
            **gap,
        }

    def _corrected(
        self, groups: list[list[Rollout]]
    ) -> tuple[list[list[Rollout]], dict[str, float]]:
        """For what another engine's log-probabilities differ by. Also gives that as a metric."""
        rollouts = [rollout for group in groups for rollout in group]
        if not (rollouts and isinstance(self._sampler, VllmSampler)):
            return groups, {}
        own = self.policy.logprobs(rollouts)
        gap = summed_gap(rollouts, own) / sum(len(rollout.tokens) for rollout in rollouts)
        return [[corrected(r, own[r]) for r in group] for group in groups], {"sampler_gap": gap}


def problems_of_step(problems: Sequence[Problem], step: int, size: int, seed: int) -> list[Problem]:
    """Each pass takes every problem once, in an order of its own, in steps of near-equal size."""
    steps_a_pass = math.ceil(len(problems) / size)
    epoch, place = divmod(step - 1, steps_a_pass)
    order = random.Random(derive_seed(seed, "order", epoch)).sample(problems, len(problems))
    return order[place::steps_a_pass]


def _rollouts(attempt: Attempt, advantages: Sequence[float | None]) -> list[Rollout]:
    return [
        Rollout(attempt.group.prompt_tokens, completion.tokens, completion.logprobs, advantage)
        for completion, advantage in zip(attempt.group.completions, advantages, strict=True)
        if advantage is not None
    ]


def _divided(groups: list[list[Rollout]], parts: int) -> list[list[Rollout]]:
    return [[rollout for group in groups[i::parts] for rollout in group] for i in range(parts)]


def _means_over_tokens(updates: list[Update]) -> dict[str, float | None]:
    weights = [update.tokens for update in updates]
    return {
        name: fmean([getattr(update, name) for update in updates], weights) if updates else None
        for name in ("loss", "entropy", "kl", "gradient_norm")
    }
