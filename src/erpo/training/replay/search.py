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
from erpo.training.micro_batches import Rollout
from erpo.training.replay.openings import Opening, opening, rest_of_signature
from erpo.training.replay.pool import Find, Pool, winners

WIDE_TEMPERATURE, WIDE_TOP_P, WIDE_TOP_K = 1.0, 0.95, 64
DOCSTRING_QUOTES = ('"""', "'''")
# Examples are small, and a wide search meets many programs that never end.
EXAMPLE_SECONDS = 0.5


@dataclass(frozen=True)
class _Try:
    problem: Problem
    usual: Prompt
    begun: Opening
    group: Group

    @property
    def replies(self) -> list[str]:
        start = self.usual.reply_start + self.begun.words
        return [start + c.text[len(start + self.begun.aside) :] for c in self.group.completions]

    @property
    def programs(self) -> list[str | None]:
        """A reply that did not end would teach the model not to end."""
        return [
            None if completion.cut_off else extract_code(reply, self.problem)
            for reply, completion in zip(self.replies, self.group.completions, strict=True)
        ]


@dataclass(frozen=True)
class Search:
    sampler: LocalSampler
    judge: Judge
    probes: Mapping[str, Sequence[str]]
    settings: AdaptSettings

    def extend(self, pools: Sequence[tuple[Problem, Pool]], step: int) -> list[tuple[Pool, int]]:
        """Each pool after one more group of samples, and how many tokens those took."""
        tries = {t.problem.task_id: t for t in self._sample(pools, step)}
        tried = [tries[problem.task_id] for problem, _ in pools]
        verdicts = self.judge.verdicts(
            (_hurried(t.problem), t.programs, Suite(t.problem.examples)) for t in tried
        )
        grown = [
            self._grown(old, t, v) for (_, old), t, v in zip(pools, tried, verdicts, strict=True)
        ]
        self._weigh(
            [
                (p, new)
                for (p, old), new in zip(pools, grown, strict=True)
                if new.finds != old.finds
            ],
            step,
        )
        return [
            (pool, sum(c.length for c in t.group.completions))
            for pool, t in zip(grown, tried, strict=True)
        ]

    def _sample(self, pools: Sequence[tuple[Problem, Pool]], step: int) -> Iterator[_Try]:
        """A problem is first sampled as it will be evaluated, and after that more widely."""
        usual = decoding_of(self.sampler, self.settings, ("search", step))
        wide = replace(usual, temperature=WIDE_TEMPERATURE, top_p=WIDE_TOP_P, top_k=WIDE_TOP_K)
        yield from self._tries([pair for pair in pools if not pair[1].searches], usual)
        yield from self._tries([pair for pair in pools if pair[1].searches], wide)

    def _tries(self, pools: Sequence[tuple[Problem, Pool]], decoding: Decoding) -> list[_Try]:
        asked, prompts = [], []
        for problem, pool in pools:
            usual = solution_prompt(problem, begin_reply=self.settings.begin_reply)
            begun, stop = Opening(), usual.stop
            if pool.signatures and self.settings.openings:
                signature = pool.signatures[(pool.searches - 1) % len(pool.signatures)]
                begun, stop = (
                    opening(problem, signature, pool.searches - 1),
                    stop + DOCSTRING_QUOTES,
                )
            asked.append((problem, usual, begun))
            prompts.append(Prompt(usual.text, usual.reply_start + begun.words + begun.aside, stop))
        groups = self.sampler.sample(prompts, self.settings.group_size, decoding)
        return [_Try(*request, group) for request, group in zip(asked, groups, strict=True)]

    def _grown(self, pool: Pool, tried: _Try, verdicts: Sequence[Verdict]) -> Pool:
        completions = tried.group.completions
        begun = tuple(
            self.sampler.model.tokenizer.encode(tried.begun.words, add_special_tokens=False)
        )
        finds = [
            Find(program, begun + completion.tokens)
            for program, completion, verdict in zip(
                tried.programs, completions, verdicts, strict=True
            )
            if program and (verdict.passed or not tried.problem.examples)
        ]
        pool = replace(pool, searches=pool.searches + 1, finds=pool.finds + finds)
        if pool.searches == 1:
            pool.prompt = tried.group.prompt_tokens
            pool.signatures = _signatures(tried, verdicts)
            pool.anchors = [Rollout(pool.prompt, c.tokens, c.logprobs, 1.0) for c in completions]
        return pool

    def _weigh(self, pools: Sequence[tuple[Problem, Pool]], step: int) -> None:
        def candidates(problem: Problem, pool: Pool) -> Candidates:
            # How many samples failed is evidence too.
            failed = [None] * (pool.searches * self.settings.group_size - len(pool.finds))
            programs = [find.program for find in pool.finds] + failed
            return Candidates(problem, programs, self.probes[problem.task_id])

        appraisals = appraise(
            self.judge, (candidates(*pair) for pair in pools), seed=self.settings.seed
        )
        for (_, pool), appraisal in zip(pools, appraisals, strict=True):
            pool.winners = winners(pool.finds, appraisal, self.settings.winners)


def _hurried(problem: Problem) -> Problem:
    if problem.rules.library_task:
        return problem
    return replace(problem, rules=replace(problem.rules, time_limit=EXAMPLE_SECONDS))


def _signatures(tried: _Try, verdicts: Sequence[Verdict]) -> list[str]:
    """Those of the programs that could be called, if any could."""
    problem, start = tried.problem, tried.usual.reply_start
    if problem.kind != "function" or problem.rules.library_task or not start:
        return []
    written = [rest_of_signature(start, reply) for reply in tried.replies]
    ran = (Status.PASSED, Status.WRONG_ANSWER)
    called = [text for text, v in zip(written, verdicts, strict=True) if v.status in ran]
    return [text for text in called or written if text is not None]
