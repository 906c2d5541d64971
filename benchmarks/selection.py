"""The figures in docs/selection.md: picks, perfect scores, calibration and time.

    python benchmarks/selection.py DATA --part development [--mbpp FOLDER] [--refit]
    python benchmarks/selection.py DATA --part held-out [--mbpp FOLDER]
    python benchmarks/selection.py DATA --part all [--mbpp FOLDER] [--refit]

DATA holds codet/ and mbpp/. FOLDER holds `even` (development) and `odd` (held-out) MBPP+ tasks,
each as NAME.ids, NAME.samples.jsonl and NAME.probes.jsonl. Hidden tests only label the results.
--refit prints new weights, fitted on the development problems alone.
"""

import argparse
import math
import time
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from pprint import pprint
from statistics import fmean

from selection_fit import refit

from erpo.consensus.pcr import probe_consensus_reward
from erpo.evaluation.statistics import auc, expected_calibration_error, mean_interval
from erpo.judging.judge import Judge
from erpo.probes.parsing import probe_set
from erpo.problems.hidden import load_suites
from erpo.problems.loading import load_problems
from erpo.problems.probe_files import load_probes
from erpo.problems.samples import load_samples
from erpo.selection.appraisal import Appraisal, Candidates, appraise

CODET_DEVELOPMENT = 82
# Hundreds of its samples never end, and would each take the default limit.
CODET_TEST_SECONDS = 0.5


@dataclass
class Result:
    group: Candidates
    appraisal: Appraisal
    paper_votes: list[list[str | None]]
    passed: list[bool]

    @cached_property
    def paper_scores(self):
        return probe_consensus_reward(self.paper_votes)

    @cached_property
    def scores_without_none(self):
        """As where a harness cannot tell a returned None from a crash."""
        votes = [[None if vote == "None" else vote for vote in row] for row in self.paper_votes]
        return probe_consensus_reward(votes)


def measure(name, source, problems, samples_file, probes_file, time_limit=None):
    start = time.perf_counter()
    samples, probes = load_samples(samples_file, problems), load_probes(probes_file, problems)
    programs = {task: [sample.program for sample in group] for task, group in samples.items()}
    groups = [
        Candidates(p, programs[p.task_id], probe_set(p, probes.get(p.task_id, ())))
        for p in problems
    ]
    with Judge(workers=2, time_limit=time_limit) as judge:
        appraisals = list(appraise(judge, groups))
        count = sum(map(len, programs.values()))
        print(f"{name}: picked among {count:,} samples in {time.perf_counter() - start:.0f} s")
        plain = judge.outcomes((g.problem, g.programs, g.probes) for g in groups)
        votes = [[[outcome.vote for outcome in row] for row in matrix] for matrix in plain]
        suites = load_suites(source, problems)
        verdicts = judge.verdicts((p, programs[p.task_id], suite) for p, suite in suites)
        labels = [[verdict.passed for verdict in group] for group in verdicts]
    return [Result(*fields) for fields in zip(groups, appraisals, votes, labels, strict=True)]


def labelled_trials(results):
    """Problems that have examples are tried again without them, as harder ones."""
    shown = [r for r in results if r.group.problem.examples]
    bare = [replace(r.group, problem=replace(r.group.problem, examples=())) for r in shown]
    with Judge(workers=2) as judge:
        again = [(a.whole, r.passed) for a, r in zip(appraise(judge, bare), shown, strict=True)]
    return [(r.appraisal.whole, r.passed) for r in results] + again


def share(truths):
    return fmean(list(truths) or [math.nan])


def report(name, results):
    def right_among_best(ranks, passed):
        best = max(ranks)
        return fmean(ok for rank, ok in zip(ranks, passed, strict=True) if rank == best)

    def passes(result):
        return result.appraisal.whole.passes_examples or [True] * len(result.passed)

    def contending(result):
        contenders = set(result.appraisal.whole.contenders)
        return [index in contenders for index in range(len(result.passed))]

    random = fmean(fmean(r.passed) for r in results)
    perfect = fmean(any(r.passed) for r in results)
    pcr = fmean(right_among_best(r.paper_scores, r.passed) for r in results)
    without_none = fmean(right_among_best(r.scores_without_none, r.passed) for r in results)
    examples_then_pcr = fmean(
        right_among_best(list(zip(passes(r), r.paper_scores, strict=True)), r.passed)
        for r in results
    )
    right = [r.passed[r.appraisal.best or 0] for r in results]
    confidence = [max(r.appraisal.chances) for r in results]
    picks = mean_interval(right)
    print(f"\n{name}: {len(results)} problems")
    print(f"  random {random:.1%}, PCR {pcr:.1%}, examples then PCR {examples_then_pcr:.1%}")
    print(f"  PCR where None has no vote {without_none:.1%}")
    print(
        f"  default {picks.mean:.1%} ({picks.low:.1%} to {picks.high:.1%}), perfect {perfect:.1%}"
    )
    print(f"  gap closed {(picks.mean - random) / (perfect - random):.1%}")
    area, error = auc(confidence, right), expected_calibration_error(confidence, right)
    print(f"  confidence: mean {fmean(confidence):.3f}, AUC {area:.3f}, ECE {error:.3f}")

    passed = [ok for r in results for ok in r.passed]
    before = [score == 1 for r in results for score in r.paper_scores]
    without_none_perfect = [score == 1 for r in results for score in r.scores_without_none]
    after = [score == 1 for r in results for score in r.appraisal.evidence.scores]
    contends = [ok for r in results for ok in contending(r)]
    examples = [ok for r in results for ok in passes(r)]
    for title, chosen in (
        ("the paper's probes", before),
        ("the paper's probes, where None has no vote", without_none_perfect),
        ("the better probes", after),
        ("the paper's probes, contenders only", map(min, before, contends)),
        ("the paper's probes and the examples", map(min, before, examples)),
        ("the better probes and the examples", map(min, after, examples)),
    ):
        rows = list(zip(chosen, before, passed, strict=True))
        labels = [ok for is_perfect, _, ok in rows if is_perfect]
        kept = share(is_perfect for is_perfect, was, ok in rows if was and ok)
        print(
            f"  perfect on {title}: {len(labels)}, {1 - share(labels):.1%} wrong; "
            f"{kept:.1%} of the right ones kept"
        )
    solvable = [any(r.passed) for r in results for _ in r.passed]
    rows = zip(after, passed, solvable, strict=True)
    hopeless = share(not has_right for is_perfect, ok, has_right in rows if is_perfect and not ok)
    print(f"  {hopeless:.1%} of those wrong and perfect on the better probes have no right rival")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=("development", "held-out", "all"), default="all")
    parser.add_argument("--mbpp", type=Path)
    parser.add_argument("--refit", action="store_true")
    args = parser.parse_args()
    if args.refit and args.part == "held-out":
        parser.error("weights are fitted on the development problems only")
    parts = {"development": slice(CODET_DEVELOPMENT), "held-out": slice(CODET_DEVELOPMENT, None)}
    source, *files = (args.data / f"codet/{n}.jsonl.gz" for n in ("problems", "samples", "probes"))
    problems = load_problems(source)[parts.get(args.part, slice(None))]
    results = measure("CodeT", source, problems, *files, CODET_TEST_SECONDS)
    report(f"CodeT, {args.part}", results)
    for part, rows in parts.items() if args.part == "all" else ():
        report(f"CodeT, {part}", results[rows])
    development = results[parts["development"]]
    for part, name in (("development", "even"), ("held-out", "odd")):
        if args.mbpp and args.part in (part, "all"):
            source = args.data / "mbpp/MbppPlus.jsonl.gz"
            problems = load_problems(source, tasks=args.mbpp / f"{name}.ids")
            files = [args.mbpp / f"{name}.{kind}.jsonl" for kind in ("samples", "probes")]
            found = measure(f"\nMBPP+, {name}", source, problems, *files)
            report(f"MBPP+, {part}", found)
            development += found if part == "development" else []
    if args.refit:
        pprint(refit(labelled_trials(development)), sort_dicts=False)


if __name__ == "__main__":
    main()
