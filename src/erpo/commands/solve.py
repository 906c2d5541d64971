"""`erpo solve`: the best program for each problem and a confidence in it, without tests."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from erpo.commands import common
from erpo.errors import InputError
from erpo.judging.judge import Judge
from erpo.probes.generators import large_inputs, write_generators
from erpo.probes.store import stored_probes
from erpo.problems.folders import STATEMENT_SUFFIXES
from erpo.problems.probe_files import load_probes
from erpo.problems.problem import Case, Problem
from erpo.progress import say
from erpo.reporting.solutions import summarise_picks, write_solutions_report
from erpo.runs import layout
from erpo.runs.directory import describe_run, earlier_record, open_run
from erpo.runs.files import Row, write_json, write_rows
from erpo.runs.problem_list import keep_problems
from erpo.runs.stages import stored_rows
from erpo.sampling.sampler import Sampler
from erpo.sampling.store import Samples, drawn_samples, given_samples, keep_samples
from erpo.sandbox import Sandbox
from erpo.selection import codet, selectors
from erpo.selection.appraisal import Candidates, ProbeSources, appraise
from erpo.selection.picks import SOLUTION_FIELDS, no_pick, pick
from erpo.settings import SolveSettings


@dataclass
class _Material:
    """All that a pick is made from, by task id. The model writes what the user did not give."""

    samples: Samples = field(default_factory=dict)
    probes: dict[str, list[str]] = field(default_factory=dict)
    guessed_tests: dict[str, list[Case]] = field(default_factory=dict)
    generators: dict[str, list[str]] = field(default_factory=dict)
    rewards: dict[str, list[float | None]] = field(default_factory=dict)
    cost: Row = field(default_factory=dict)

    def programs(self, problem: Problem) -> list[str | None]:
        return [sample.program for sample in self.samples.get(problem.task_id, ())]


def solve(problems: common.Source = None, *, out: str | Path | None = None, **settings: Any) -> Row:
    """Pick a program for each problem. Returns `summary.json`, with the picks as `solutions`.

    For a single statement `out` may be left out, and then nothing is kept.
    """
    earlier = earlier_record(Path(out)) if out else None
    chosen = common.settings_of(SolveSettings, settings, "solve", earlier)
    _require_sources(chosen)
    loaded = common.chosen_problems(problems, chosen)
    path = Path(problems or "demo.jsonl")
    statement = len(loaded) == 1 and path.suffix.lower() in STATEMENT_SUFFIXES
    if out is None and not statement:
        raise InputError("Name a run directory with --out. Only a single statement needs none.")
    material = _given(loaded, chosen)

    with (
        nullcontext(out) if out else TemporaryDirectory(prefix="erpo-solve-") as name,
        common.judge_of(chosen) as judge,
    ):
        folder = Path(name)
        record = describe_run("solve", chosen, problems, loaded) | {"sandbox": judge.layers}
        with open_run(folder, record):
            _ask_model(folder, loaded, material, chosen)
            if chosen.reward_model:
                material.rewards = _rewards(folder, loaded, material, chosen, chosen.reward_model)
            _keep_given(folder, material, chosen)
            picks = _picks(folder, loaded, material, judge, chosen, statement or path.is_dir())
            solutions = [{name: row[name] for name in SOLUTION_FIELDS} for row in picks]
            summary = {"selector": chosen.selector, "statement": statement}
            summary |= summarise_picks(picks) | material.cost
            write_rows(folder / layout.SOLUTIONS, solutions)
            keep_problems(folder, loaded)
            write_json(folder / layout.SUMMARY, summary)
            write_solutions_report(folder)
    return summary | {"solutions": solutions}


def _require_sources(settings: SolveSettings) -> None:
    if not settings.model and not settings.samples:
        raise InputError("Give --model or --samples.")
    if settings.endpoint:
        common.model_name(settings)
    if (settings.selector == "reward-model") != bool(settings.reward_model):
        raise InputError("--selector reward-model and --reward-model NAME go together.")


def _given(problems: Sequence[Problem], settings: SolveSettings) -> _Material:
    """The user's files are read, and refused if bad, before anything is paid for."""
    material = _Material()
    if settings.samples:
        material.samples = given_samples(settings.samples, problems, settings.n)
    if settings.probes:
        material.probes = load_probes(settings.probes, problems)
    if settings.selector == "codet" and settings.probes:
        material.guessed_tests = codet.load_guessed_tests(settings.probes, problems)
    if settings.selector == "codet" and not material.guessed_tests and not settings.model:
        raise InputError(
            "--selector codet needs tests with guessed outputs: a --model to write them, "
            f"or a --probes file with '{codet.FIELD}'."
        )
    if settings.reward_model:
        from erpo.sampling.local.reward_model import require_classifier

        require_classifier(settings.reward_model)
    return material


def _ask_model(
    folder: Path, problems: Sequence[Problem], material: _Material, settings: SolveSettings
) -> None:
    """Completes `material`. The model is loaded only if something is missing, and freed after."""
    sampler = common.sampler_on_demand(settings, folder / layout.REPLY_CACHE)
    if not settings.samples:
        material.samples, material.cost = drawn_samples(folder, problems, sampler, settings)
    # Inputs are of no use where there is no program to run.
    coded = [problem for problem in problems if any(material.programs(problem))]
    if settings.model and not settings.probes:
        rows = stored_probes(folder / layout.PROBES, coded, sampler, settings)
        material.probes = {row["task_id"]: row["inputs"] for row in rows}
    material.probes = common.probe_sets(problems, material.probes)
    with_input = [problem for problem in coded if not problem.rules.library_task]
    if settings.model and settings.large_inputs:
        material.generators = _generators(folder, with_input, sampler, settings)
    if settings.selector == "codet" and not material.guessed_tests:
        material.guessed_tests = _guessed_tests(folder, with_input, sampler, settings)


def _keep_given(folder: Path, material: _Material, settings: SolveSettings) -> None:
    """Only once the models have loaded, so that a mistyped name does not claim the folder."""
    if settings.samples:
        keep_samples(folder, material.samples)
    if settings.probes or not settings.model:
        rows = ({"task_id": task, "inputs": inputs} for task, inputs in material.probes.items())
        write_rows(folder / layout.PROBES, rows)


def _generators(
    folder: Path,
    problems: Sequence[Problem],
    sampler: Callable[[], Sampler],
    settings: SolveSettings,
) -> dict[str, list[str]]:
    def write(missing: Sequence[Problem]) -> Iterator[Row]:
        return (
            {"generators": sources} for sources in write_generators(missing, sampler(), settings)
        )

    rows = stored_rows(folder / layout.GENERATORS, problems, write, "Writing generators")
    return {task: row["generators"] for task, row in rows.items()}


def _guessed_tests(
    folder: Path,
    problems: Sequence[Problem],
    sampler: Callable[[], Sampler],
    settings: SolveSettings,
) -> dict[str, list[Case]]:
    def write(missing: Sequence[Problem]) -> Iterator[Row]:
        for tests in codet.guess_tests(missing, sampler(), settings):
            yield {codet.FIELD: [vars(test) for test in tests]}

    rows = stored_rows(folder / layout.GUESSED_TESTS, problems, write, "Guessing tests")
    return {task: [Case(**test) for test in row[codet.FIELD]] for task, row in rows.items()}


def _rewards(
    folder: Path,
    problems: Sequence[Problem],
    material: _Material,
    settings: SolveSettings,
    name: str,
) -> dict[str, list[float | None]]:
    def score(missing: Sequence[Problem]) -> Iterator[Row]:
        from erpo.sampling.local.reward_model import RewardModel

        say(f"Loading {name}")
        model = RewardModel(name, precision=settings.precision, device=settings.device)
        return ({"scores": model.scores(p, material.programs(p))} for p in missing)

    rows = stored_rows(folder / layout.REWARDS, problems, score, "Scoring")
    return {task: row["scores"] for task, row in rows.items()}


def _picks(
    folder: Path,
    problems: Sequence[Problem],
    material: _Material,
    judge: Judge,
    settings: SolveSettings,
    as_text: bool,
) -> list[Row]:
    """A row a problem, in order."""
    sources = ProbeSources(settings.fit_probes, settings.mutations, settings.telling_probes)
    large_counts: dict[str, int] = {}

    def with_large_inputs(group: Candidates, sandbox: Sandbox) -> Candidates:
        task = group.problem.task_id
        generators = material.generators.get(task, ())
        inputs = large_inputs(sandbox, group.problem, generators, settings.seed)
        large_counts[task] = len(inputs)
        return replace(group, large_inputs=inputs)

    def choose(missing: Sequence[Problem]) -> Iterator[Row]:
        groups = [Candidates(p, material.programs(p), material.probes[p.task_id]) for p in missing]
        rankings = _rankings(judge, groups, material, settings.selector)
        with Sandbox(settings.workers, settings.python) as sandbox:
            # Large inputs are made as they are needed: all at once they could fill the memory.
            widened = (with_large_inputs(group, sandbox) for group in groups)
            appraisals = appraise(judge, widened, sources, settings.seed)
            for problem, appraisal, ranking in zip(missing, appraisals, rankings, strict=True):
                row = pick(problem, appraisal, ranking, as_text)
                yield row | {"large_inputs": large_counts[problem.task_id]}

    sampled = [problem for problem in problems if problem.task_id in material.samples]
    rows = stored_rows(folder / layout.PICKS, sampled, choose, "Picking")
    absent = no_pick("it has no samples, or a prompt too long to sample")
    return [rows.get(p.task_id) or {"task_id": p.task_id} | absent for p in problems]


def _rankings(
    judge: Judge, groups: Sequence[Candidates], material: _Material, selector: str
) -> Iterable[selectors.Ranking | None]:
    match selector:
        case "pcr":
            return selectors.by_pcr(judge, groups)
        case "codet":
            return selectors.by_codet(judge, groups, material.guessed_tests)
        case "reward-model":
            return selectors.by_reward(groups, material.rewards)
    return [None] * len(groups)
