"""One round of sampling for programs that pass the examples, and of weighing all found so far."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from erpo.judging.judge import Judge
from erpo.judging.types import Status, Suite, Verdict
from erpo.problems.extraction import extract_code
from erpo.problems.problem import Problem
from erpo.sampling.local.sampler import LocalSampler
from erpo.sampling.programs import decoding_of
from erpo.sampling.prompts import solution_prompt
from erpo.sampling.sampler import Decoding, Group, Prompt
from erpo.selection.appraisal import Candidates, appraise
from erpo.settings import AdaptSettings
from erpo.training.replay.openings import Opening, opening, rest_of_signature
from erpo.training.replay.pool import Find, Pool, Reply, winners

WIDE_TEMPERATURE, WIDE_TOP_P, WIDE_TOP_K = 1.0, 0.95, 64
# A small model that starts a docstring often spends the whole reply on it.
DOCSTRING_QUOTES = ('"""', "'''")
# Examples are small, and a wide search meets many programs that never end.
EXAMPLE_SECONDS = 0.5

Pools = Sequence[tuple[Problem, Pool]]


@dataclass(frozen=True)
class _Draw:
    problem: Problem
    pool: Pool
    group: Group
    reply_start: str
    replies: list[str]
    finds: list[Find | None]
    """None for a reply without code, and for one that would teach the model not to end."""

    @property
    def programs(self) -> list[str | None]:
        return [find.program if find else None for find in self.finds]


@dataclass(frozen=True)
class Search:
    sampler: LocalSampler
    judge: Judge
    probes: Mapping[str, Sequence[str]]
    settings: AdaptSettings

    def extend(self, pools: Pools, step: int) -> list[Pool]:
        """Each pool after one more group of samples.

        A problem is first sampled as it will be evaluated, and after that more widely.
        """
        usual = decoding_of(self.sampler, self.settings, ("search", step))
        wide = replace(usual, temperature=WIDE_TEMPERATURE, top_p=WIDE_TOP_P, top_k=WIDE_TOP_K)
        draws = [
            *self._draw([(p, pool) for p, pool in pools if not pool.searches], usual),
            *self._draw([(p, pool) for p, pool in pools if pool.searches], wide),
        ]
        verdicts = self.judge.verdicts(
            (self._hurried(d.problem), d.programs, Suite(d.problem.examples)) for d in draws
        )
        grown = {d.problem.task_id: _grown(d, v) for d, v in zip(draws, verdicts, strict=True)}
        richer = [p for p, pool in pools if len(grown[p.task_id].finds) > len(pool.finds)]
        candidates = [self._candidates(problem, grown[problem.task_id]) for problem in richer]
        appraisals = appraise(self.judge, candidates, seed=self.settings.seed)
        for problem, appraisal in zip(richer, appraisals, strict=True):
            pool = grown[problem.task_id]
            pool.winners = winners(pool.finds, appraisal, self.settings.winners)
        return [grown[problem.task_id] for problem, _ in pools]

    def _draw(self, pools: Pools, decoding: Decoding) -> Iterator[_Draw]:
        usual = [solution_prompt(p, begin_reply=self.settings.begin_reply) for p, _ in pools]
        openings = [self._opening(problem, pool) for problem, pool in pools]
        prompts = [_opened(*pair) for pair in zip(usual, openings, strict=True)]
        groups = self.sampler.sample(prompts, self.settings.group_size, decoding)
        tokenizer = self.sampler.model.tokenizer
        for pair, prompt, begun, group in zip(pools, usual, openings, groups, strict=True):
            words, aside = (begun.words, begun.aside) if begun else ("", "")
            start = prompt.reply_start + words
            given = tuple(tokenizer.encode(words, add_special_tokens=False))
            replies = [start + c.text[len(start + aside) :] for c in group.completions]
            finds = [
                Find(program, given + completion.tokens)
                if (program := extract_code(reply, pair[0]))
                and not completion.cut_off
                and len(given) + completion.length <= decoding.max_tokens
                and not (begun and _opens_docstring(tokenizer.decode(list(completion.tokens))))
                else None
                for reply, completion in zip(replies, group.completions, strict=True)
            ]
            yield _Draw(*pair, group, prompt.reply_start, replies, finds)

    def _opening(self, problem: Problem, pool: Pool) -> Opening | None:
        if not (pool.signatures and self.settings.openings):
            return None
        turn = pool.searches - 1
        return opening(problem, pool.signatures[turn % len(pool.signatures)], turn)

    def _hurried(self, problem: Problem) -> Problem:
        """A script or a library task may take its time to start."""
        if self.settings.exact_judge or problem.kind != "function" or problem.rules.library_task:
            return problem
        return replace(problem, rules=replace(problem.rules, time_limit=EXAMPLE_SECONDS))

    def _candidates(self, problem: Problem, pool: Pool) -> Candidates:
        """The samples that failed stand as None: how many they are is evidence too."""
        failed = [None] * (pool.samples - len(pool.finds))
        programs = [*(find.program for find in pool.finds), *failed]
        return Candidates(problem, programs, self.probes[problem.task_id])


def _opened(usual: Prompt, begun: Opening | None) -> Prompt:
    if not begun:
        return usual
    start = usual.reply_start + begun.words + begun.aside
    return replace(usual, reply_start=start, stop=usual.stop + DOCSTRING_QUOTES)


def _opens_docstring(sampled: str) -> bool:
    return any(quotes in sampled for quotes in DOCSTRING_QUOTES)


def _grown(draw: _Draw, verdicts: Sequence[Verdict]) -> Pool:
    pool, completions = draw.pool, draw.group.completions
    if not pool.searches:
        pool = replace(
            pool,
            prompt=draw.group.prompt_tokens,
            signatures=_signatures(draw, verdicts),
            first_replies=[Reply(c.tokens, c.logprobs) for c in completions],
        )
    passing = [
        find
        for find, verdict in zip(draw.finds, verdicts, strict=True)
        if find and (verdict.passed or not draw.problem.examples)
    ]
    return replace(
        pool,
        searches=pool.searches + 1,
        samples=pool.samples + len(completions),
        tokens=pool.tokens + sum(completion.length for completion in completions),
        finds=pool.finds + sorted(passing, key=lambda find: len(find.tokens)),
    )


def _signatures(draw: _Draw, verdicts: Sequence[Verdict]) -> list[str]:
    """Those of the programs that could be called, if any could."""
    if draw.problem.kind != "function" or draw.problem.rules.library_task or not draw.reply_start:
        return []
    written = [rest_of_signature(draw.reply_start, reply) for reply in draw.replies]
    ran = (Status.PASSED, Status.WRONG_ANSWER)
    called = [text for text, v in zip(written, verdicts, strict=True) if v.status in ran]
    return [text for text in called or written if text is not None]
