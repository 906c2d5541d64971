"""Asking a sampler for programs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from erpo.problems.extraction import extract_code
from erpo.problems.problem import Problem
from erpo.sampling.prompts import solution_prompt
from erpo.sampling.sampler import Decoding, Group, Sampler, derive_seed
from erpo.settings import ProgramSettings

DEFAULT_N = 16


@dataclass(frozen=True)
class Attempt:
    problem: Problem
    group: Group
    programs: list[str | None]


def sample_programs(
    sampler: Sampler,
    problems: Sequence[Problem],
    n: int,
    settings: ProgramSettings,
    purpose: object,
) -> Iterator[Attempt]:
    begin_reply = settings.begin_reply and sampler.begins_replies
    prompts = [solution_prompt(problem, begin_reply=begin_reply) for problem in problems]
    decoding = decoding_of(sampler, settings, purpose)
    for problem, group in zip(problems, sampler.sample(prompts, n, decoding), strict=True):
        yield Attempt(problem, group, [extract_code(c.text, problem) for c in group.completions])


def decoding_of(sampler: Sampler, settings: ProgramSettings, purpose: object) -> Decoding:
    """Each `purpose` has random numbers of its own."""
    return Decoding(
        max_tokens=settings.max_tokens or sampler.default_max_tokens,
        temperature=settings.temperature,
        top_p=settings.top_p,
        top_k=settings.top_k,
        max_prompt_tokens=settings.max_prompt_tokens,
        seed=derive_seed(settings.seed, purpose),
    )
