"""`erpo eval`: verdicts and pass@k, for a model, a run or a samples file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from erpo.commands import common
from erpo.errors import InputError
from erpo.evaluation.assessment import Assessor
from erpo.evaluation.official import write_official_files
from erpo.problems.hidden import has_hidden_tests
from erpo.problems.probe_files import load_probes
from erpo.problems.problem import Problem
from erpo.runs import layout
from erpo.runs.directory import describe_run, earlier_record, open_run
from erpo.runs.files import Row, write_json
from erpo.runs.problem_list import keep_problems
from erpo.sampling.store import Samples, drawn_samples, given_samples, keep_samples
from erpo.settings import EvalSettings


def evaluate(problems: common.Source = None, *, out: str | Path, **settings: Any) -> Row:
    """Judge programs on the problems' tests. Returns what `out/summary.json` holds."""
    out = Path(out)
    earlier = earlier_record(out)
    chosen = common.settings_of(EvalSettings, settings, "eval", earlier)
    common.require_one_source_of_programs(chosen.model, chosen.samples)
    ranks = common.ranks_of(chosen)
    loaded = common.chosen_problems(problems, chosen)
    given = given_samples(chosen.samples, loaded, chosen.n) if chosen.samples else None
    probes = (
        common.probe_sets(loaded, load_probes(chosen.probes, loaded)) if chosen.probes else None
    )
    if not earlier:  # A resumed run has passed this, and its hash shows the file to be the same.
        ranks.on_first(lambda: _require_tests(problems, loaded, read_all=not given))

    with common.judge_of(chosen) as judge:
        record = ranks.on_first(lambda: describe_run("eval", chosen, problems, loaded))
        with open_run(out, record | {"sandbox": judge.layers}, ranks):
            if given:
                samples, cost = given, Row()
                ranks.on_first(lambda: keep_samples(out, samples))
            else:
                sampler = common.sampler_on_demand(chosen, out / layout.REPLY_CACHE, ranks)
                samples, cost = drawn_samples(out, loaded, sampler, chosen, ranks)
            assessor = Assessor(problems, loaded, judge, probes, has_tests=True)
            return ranks.on_first(lambda: _judged(out, assessor, samples, cost))


def _require_tests(source: common.Source, problems: Sequence[Problem], read_all: bool) -> None:
    has_examples = any(problem.examples for problem in problems)
    if has_examples and not read_all:
        return
    if not has_hidden_tests(source, problems, read_all=read_all) and not has_examples:
        raise InputError(f"{source}: no problem has a test, so there is nothing to judge.")


def _judged(out: Path, assessor: Assessor, samples: Samples, cost: Row) -> Row:
    write_official_files(out, assessor.problems, samples)
    keep_problems(out, assessor.problems)
    summary = assessor.assess(out, samples).summary | cost
    write_json(out / layout.SUMMARY, summary)
    if assessor.probes is not None:
        from erpo.reporting.page import write_report  # Plain judging need not wait for scipy.

        write_report(out)
    return summary
