"""From settings to the things that commands work with."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from erpo.errors import InputError
from erpo.judging.judge import Judge
from erpo.probes.parsing import normal_form, probe_set
from erpo.problems.loading import load_problems
from erpo.problems.problem import Problem
from erpo.progress import say
from erpo.ranks import ALONE, Ranks, launched_rank
from erpo.runs.directory import stored_settings
from erpo.runs.files import Row
from erpo.runs.models import find_weights
from erpo.sampling.sampler import Sampler
from erpo.sandbox import require_linux
from erpo.settings import EndpointSettings, ProgramSettings, Settings, flag_of

Source = str | Path | None
S = TypeVar("S", bound=Settings)


def settings_of(kind: type[S], given: dict[str, Any], command: str, earlier: Row | None) -> S:
    """A run that is resumed keeps the settings that are not given again, whatever the defaults."""
    anew = kind.resolve(given)
    if not earlier or earlier["command"] != command:
        return anew
    resumed = kind.resolve(given, stored_settings(earlier))
    kept = [
        f"{flag_of(name)} {value}"
        for name, value in resumed.model_dump(mode="json").items()
        if getattr(resumed, name) != getattr(anew, name)
    ]
    say(f"Resuming, still with {' '.join(kept)}" if kept else "Resuming")
    return resumed


def ranks_of(settings: Settings) -> Ranks:
    """Joins the other processes, if a launcher started several. Only then is torch loaded."""
    if launched_rank() is None:
        return ALONE
    from erpo.training.launch import join

    ranks = join(settings.device)
    if ranks.size > 1 and isinstance(settings, EndpointSettings) and settings.endpoint:
        raise InputError("With --endpoint, start one process. --concurrency spreads the work.")
    return ranks


def chosen_problems(source: Source, settings: Settings) -> list[Problem]:
    if isinstance(settings, ProgramSettings):
        require_linux()  # Before a benchmark is downloaded.
    problems = load_problems(
        source,
        limit=settings.limit,
        tasks=settings.tasks,
        since=settings.since,
        until=settings.until,
    )
    say(f"{len(problems)} problems from {source or 'the demo set'}")
    return problems


def judge_of(settings: ProgramSettings, sharing: int = 1) -> Judge:
    """`sharing` processes judge at once on this machine, and divide its workers."""
    return Judge(
        workers=max(1, (settings.workers or len(os.sched_getaffinity(0))) // sharing),
        python=settings.python,
        time_limit=settings.time_limit,
        memory_mb=settings.memory_mb,
        exact=settings.exact_judge,
    )


def model_name(settings: Settings) -> str:
    if not settings.model:
        raise InputError("Name a model with --model: a hub name, a folder or a run directory.")
    return settings.model


def require_one_source_of_programs(model: str | None, samples: Path | None) -> None:
    if (model is None) == (samples is None):
        raise InputError("Give either --model or --samples.")


def sampler_on_demand(
    settings: EndpointSettings, reply_cache: Path, ranks: Ranks = ALONE
) -> Callable[[], Sampler]:
    """A resumed command may never need its model, so it is loaded on first use."""

    @cache
    def sampler() -> Sampler:
        name = model_name(settings)
        if settings.endpoint:
            from erpo.sampling.endpoint import EndpointSampler

            return EndpointSampler(
                name, settings.endpoint, concurrency=settings.concurrency, cache=reply_cache
            )
        weights = find_weights(name)
        say(f"Loading {name}")
        from erpo.sampling.local.model import LocalModel
        from erpo.sampling.local.vllm_sampler import sampler_for

        model = LocalModel(weights, precision=settings.precision, device=settings.device)
        return sampler_for(model, settings.sampler, ranks)

    return sampler


def probe_sets(
    problems: Sequence[Problem], written: Mapping[str, Sequence[str]]
) -> dict[str, list[str]]:
    """Each problem's usable probes, saying how many are not."""
    probes = {p.task_id: probe_set(p, written.get(p.task_id, ())) for p in problems}
    dropped = sum(
        normal_form(p, text) is None for p in problems for text in written.get(p.task_id, ())
    )
    without = sum(not inputs for inputs in probes.values())
    say(
        f"{sum(map(len, probes.values()))} probes, with the examples' inputs"
        + (f"; {dropped} dropped because they do not parse" if dropped else "")
        + (f"; {without} problems have none" if without else "")
    )
    return probes
