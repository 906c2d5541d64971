"""One step: sample, run, score, update."""

import math
import random
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from erpo.consensus.evidence import Evidence, summarise
from erpo.judging.judge import Judge
from erpo.probes.running import gather_evidence
from erpo.problems.problem import Problem
from erpo.ranks import ALONE, Ranks
from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.sampler import LocalSampler
from erpo.sampling.local.vllm_sampler import VllmSampler, sampler_for
from erpo.sampling.programs import Attempt, sample_programs
from erpo.sampling.sampler import derive_seed
from erpo.settings import AdaptSettings
from erpo.training.advantages import positive_share
from erpo.training.correction import corrected, mean_gap
from erpo.training.health import Vitals
from erpo.training.methods import method_of, objective_of
from erpo.training.micro_batches import Rollout
from erpo.training.policy import Policy, Update

Metrics = dict[str, float | None]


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

    replies_may_shrink = False

    def __init__(
        self,
        model: LocalModel,
        judge: Judge,
        problems: Sequence[Problem],
        probes: Mapping[str, Sequence[str]],
        settings: AdaptSettings,
        sampler: LocalSampler | None = None,
        ranks: Ranks = ALONE,
    ) -> None:
        self.settings, self.judge, self.problems, self.probes = settings, judge, problems, probes
        self.sampler = sampler or sampler_for(model, settings.sampler, ranks)
        self.ranks, self.policy = ranks, Policy(model, objective_of(settings), settings, ranks)

    def asked(self, step: int) -> tuple[Sequence[Problem], int]:
        """A step's problems, and how many samples each gets."""
        settings = self.settings
        problems = problems_of_step(self.problems, step, settings.problems_per_step, settings.seed)
        return problems, settings.group_size

    def explore(self, step: int) -> Experience:
        (problems, n), started = self.asked(step), time.perf_counter()

        def sample(own: Sequence[Problem]) -> Iterable[Attempt]:
            return sample_programs(self.sampler, own, n, self.settings, ("step", step))

        def run(own: Sequence[Attempt]) -> Iterable[Evidence]:
            programs = [(attempt.problem, attempt.programs) for attempt in own]
            return gather_evidence(self.judge, programs, self.probes)

        attempts = self.ranks.collect(problems, sample)
        sampled = time.perf_counter()
        evidence = self.ranks.collect(attempts, run)
        return Experience(attempts, evidence, sampled - started, time.perf_counter() - sampled)

    def learn(self, step: int, experience: Experience) -> Metrics:
        """Updates the policy, and returns the step's metrics."""
        method, started = method_of(self.settings), time.perf_counter()
        rewards = [method.reward(evidence) for evidence in experience.evidence]
        advantages = [method.advantages(group) for group in rewards]
        groups = [_rollouts(*pair) for pair in zip(experience.attempts, advantages, strict=True)]
        groups, gap = self._corrected(groups)
        rate = self.settings.learning_rate_at(step)
        updates = self.update_in_parts(groups, self.settings.updates_per_step, rate)
        return self.metrics(step, experience, updates, rate, time.perf_counter() - started) | {
            "reward": fmean(reward for group in rewards for reward in group),
            "tied_groups": fmean(len(set(group)) == 1 for group in rewards),
            "positive_share": positive_share([r.advantage for group in groups for r in group]),
            **gap,
        }

    def update_in_parts(self, groups: list[list[Rollout]], parts: int, rate: float) -> list[Update]:
        divided = ([r for group in groups[i::parts] for r in group] for i in range(parts))
        return [self.policy.update(part, rate) for part in divided if part]

    def metrics(
        self,
        step: int,
        experience: Experience,
        updates: list[Update],
        rate: float,
        update_seconds: float,
    ) -> Metrics:
        """Those that every method has."""
        completions = [c for attempt in experience.attempts for c in attempt.group.completions]
        return {
            "step": step,
            "seconds": experience.sampling_seconds + experience.running_seconds + update_seconds,
            "length": fmean(c.length for c in completions),
            **_means_over_tokens([update for update in updates if not update.skipped]),
            **({} if self.settings.kl_weight else {"kl": None}),  # Not computed, rather than 0.
            "skipped_updates": sum(update.skipped for update in updates),
            "learning_rate": rate,
            "surprisal": experience.surprisal,
            "cut_off": fmean(c.cut_off for c in completions),
            **summarise(experience.evidence),
            "sampled_tokens": sum(c.length for c in completions),
            "sampling_seconds": experience.sampling_seconds,
            "running_seconds": experience.running_seconds,
            "update_seconds": update_seconds,
        }

    def save(self, folder: Path) -> None:
        self.policy.save(folder)

    def restore(self, folder: Path | None) -> None:
        self.policy.restore(folder)

    def _corrected(
        self, groups: list[list[Rollout]]
    ) -> tuple[list[list[Rollout]], dict[str, float]]:
        """For what another engine's log-probabilities differ by. Also gives that as a metric."""
        rollouts = [rollout for group in groups for rollout in group]
        if not (rollouts and isinstance(self.sampler, VllmSampler)):
            return groups, {}
        own = self.policy.logprobs(rollouts)
        gap = mean_gap(rollouts, own)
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


def _means_over_tokens(updates: list[Update]) -> Metrics:
    weights = [update.tokens for update in updates]
    return {
        name: fmean([getattr(update, name) for update in updates], weights) if updates else None
        for name in ("loss", "entropy", "kl", "gradient_norm")
    }
