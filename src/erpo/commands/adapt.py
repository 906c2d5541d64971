"""`erpo adapt`: train a model on problems without their answers, and show what changed."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

from erpo.commands import common
from erpo.errors import InputError
from erpo.evaluation.assessment import Assessment, Assessor
from erpo.evaluation.summary import summarise_change
from erpo.probes.store import stored_probes
from erpo.problems.examples import without_later_outputs
from erpo.problems.hidden import has_hidden_tests
from erpo.problems.probe_files import load_probes
from erpo.problems.problem import Problem
from erpo.progress import say
from erpo.ranks import Ranks
from erpo.reporting.page import write_report
from erpo.runs import layout
from erpo.runs.borrowing import borrow_evaluation
from erpo.runs.directory import describe_run, earlier_record, make_folder, open_run
from erpo.runs.files import Row, write_json, write_rows
from erpo.runs.models import find_weights
from erpo.runs.problem_list import keep_problems
from erpo.sampling.sampler import Sampler
from erpo.sampling.store import Samples, drawn_samples
from erpo.sampling.weights import Weights
from erpo.settings import AdaptSettings, MethodName, flag_of, unused_by
from erpo.training.health import Vitals


def adapt(
    problems: common.Source = None,
    *,
    out: str | Path,
    before: str | Path | None = None,
    **settings: Any,
) -> Row:
    """Train, or resume training, in the run directory `out`. Returns its `summary.json`.

    `before` is a finished `erpo eval` of the same model and problems, which spares sampling again.
    """
    out = Path(out)
    earlier = earlier_record(out)
    chosen = common.settings_of(AdaptSettings, settings, "adapt", earlier)
    name = common.model_name(chosen)
    for tracker in chosen.trackers:
        if not find_spec(tracker):
            raise InputError(f"--trackers {tracker} needs its package: pip install {tracker}")
    ranks = common.ranks_of(chosen)
    loaded = common.chosen_problems(problems, chosen)
    if chosen.method == "grpo-public" and not any(problem.examples for problem in loaded):
        raise InputError("--method grpo-public rewards public examples, and no problem has one.")
    given_probes = load_probes(chosen.probes, loaded) if chosen.probes else None
    has_tests = ranks.on_first(lambda: has_hidden_tests(problems, loaded, read_all=not earlier))
    weights = find_weights(name)
    make_folder(out)  # A bad --out is refused before choosing a method loads torch.
    chosen = chosen.for_method(_method(chosen, weights), len(loaded))
    if not earlier:  # A resumed run is given every setting, by its record.
        _mention_unused(chosen)

    with common.judge_of(chosen) as judge:
        record = ranks.on_first(lambda: describe_run("adapt", chosen, problems, loaded))
        record |= {"sandbox": judge.layers, "starting_model": str(weights.adapter or weights.base)}
        with open_run(out, record, ranks):
            if before:
                lender, folder = Path(before), out / layout.BEFORE
                ranks.on_first(lambda: borrow_evaluation(lender, folder, record, has_tests))
            assessor = Assessor(problems, loaded, judge, given_probes, has_tests)
            summary = _adapt(out, weights, assessor, chosen, ranks)
            ranks.on_first(lambda: _publish(out, summary))
    return summary


def _method(settings: AdaptSettings, weights: Weights) -> MethodName:
    """Each method is the default at the sizes where it has been measured to work."""
    if "method" in settings.model_fields_set:
        return settings.method
    from erpo.sampling.local.model import parameter_count
    from erpo.sampling.local.sampler import SMALL_MODEL_SIZE

    small = parameter_count(weights) < SMALL_MODEL_SIZE
    method: MethodName = "replay" if small else "erpo"
    say(f"Method: {method}, the default {'under' if small else 'from'} 1B parameters")
    return method


def _mention_unused(settings: AdaptSettings) -> None:
    for name in sorted(settings.model_fields_set & unused_by(settings.method)):
        say(f"{flag_of(name)} has no effect with --method {settings.method}")


def _adapt(
    out: Path, weights: Weights, assessor: Assessor, settings: AdaptSettings, ranks: Ranks
) -> Row:
    say(f"Loading {settings.model}")
    from erpo.sampling.local.model import LocalModel
    from erpo.sampling.local.vllm_sampler import sampler_for
    from erpo.training.loop import train
    from erpo.training.placement import place
    from erpo.training.replay.trainer import ReplayTrainer
    from erpo.training.step import Trainer

    model = LocalModel(
        weights,
        lora_rank=settings.lora_rank,
        precision=settings.precision,
        device=settings.device,
        seed=settings.seed,
    )
    if place(model, settings, ranks).offloaded:
        say("Optimiser state and the starting weights will be kept in host memory")
    sampler, problems = sampler_for(model, settings.sampler, ranks), assessor.problems
    probes = _probes(out, problems, assessor.probes, sampler, settings, ranks)
    assessor = replace(assessor, probes=probes)
    ranks.on_first(lambda: keep_problems(out, problems))

    say("Sampling from the starting model")
    samples, before = _measure(out / layout.BEFORE, sampler, assessor, settings, ranks)
    usable = [p for p in problems if probes[p.task_id] and p.task_id in samples]
    if not usable:
        raise InputError(
            "No problem has a usable probe. Add examples, or give inputs with --probes."
        )
    if settings.hide_later_outputs:
        usable = [replace(p, prompt=without_later_outputs(p.prompt)) for p in usable]

    say(f"Training with {settings.method} on {len(usable)} problems")
    start = {
        t: Vitals(before.evidence[t].responsive, fmean(s.length or 0 for s in group))
        for t, group in samples.items()
    }
    sharing = ranks.on_this_machine
    with (
        common.judge_of(settings, sharing) if sharing > 1 else nullcontext(assessor.judge) as judge
    ):
        kind = ReplayTrainer if settings.method == "replay" else Trainer
        trainer = kind(model, judge, usable, probes, settings, sampler, ranks)
        result = train(trainer, start, out)

    say("Sampling from the trained model")
    _, after = _measure(out / layout.AFTER, sampler, assessor, settings, ranks)
    return {
        "method": settings.method,
        "problems": len(problems),
        "skipped": {
            "prompt_too_long": [p.task_id for p in problems if p.task_id not in samples],
            "no_probe": [p.task_id for p in problems if not probes[p.task_id]],
        },
        **result,
        "before": before.summary,
        "after": after.summary,
        "change": summarise_change(before.passes, after.passes),
    }


def _probes(
    out: Path,
    problems: Sequence[Problem],
    given: Mapping[str, Sequence[str]] | None,
    sampler: Sampler,
    settings: AdaptSettings,
    ranks: Ranks,
) -> dict[str, list[str]]:
    path = out / layout.PROBES
    if given is None:
        rows = stored_probes(path, problems, lambda: sampler, settings, ranks=ranks)
    else:
        rows = [{"task_id": task, "inputs": inputs} for task, inputs in given.items()]
        ranks.on_first(lambda: write_rows(path, rows))
    return common.probe_sets(problems, {row["task_id"]: row["inputs"] for row in rows})


def _measure(
    folder: Path, sampler: Sampler, assessor: Assessor, settings: AdaptSettings, ranks: Ranks
) -> tuple[Samples, Assessment]:
    ranks.on_first(lambda: folder.mkdir(exist_ok=True))
    samples, cost = drawn_samples(folder, assessor.problems, lambda: sampler, settings, ranks)
    assessment = ranks.on_first(lambda: assessor.assess(folder, samples))
    assessment.summary.update(cost)
    return samples, assessment


def _publish(out: Path, summary: Row) -> None:
    write_json(out / layout.SUMMARY, summary)
    write_report(out)
