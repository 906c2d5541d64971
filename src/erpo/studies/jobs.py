"""A study as jobs. Each is one ordinary command with a folder of its own, so each resumes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from erpo.runs import layout
from erpo.settings import AdaptSettings, EvalSettings, ProbeSettings, Settings, SolveSettings
from erpo.studies.definition import BASE, RUN, Arm, ProblemSet, Study
from erpo.studies.sets import problem_list

SETTINGS: dict[str, type[Settings]] = {
    "probe": ProbeSettings,
    "eval": EvalSettings,
    "adapt": AdaptSettings,
    "solve": SolveSettings,
}


@dataclass(frozen=True)
class Job:
    name: str
    """Where it writes, within the study's directory."""
    command: str
    arm: str
    seed: int
    problem_set: ProblemSet
    settings: Settings
    needs: tuple[str, ...] = ()
    before: Path | None = None
    """For training: the base model's evaluation."""


def settings_for(command: str, given: Mapping[str, Any]) -> Any:
    """Those that the command takes."""
    settings = SETTINGS[command]
    return settings.resolve({k: v for k, v in given.items() if k in settings.model_fields})


def arm_settings(command: str, given: Mapping[str, Any], adapted_problems: int) -> Any:
    """The same, with the defaults of the method if it trains."""
    settings = settings_for(command, given)
    if command == "adapt":
        return settings.for_method(settings.method, adapted_problems)
    return settings


def plan_jobs(study: Study, out: Path, adapted_problems: int) -> list[Job]:
    """A seed at a time, so that an unfinished study already compares all its arms."""
    jobs = (job for seed in study.seeds for job in _Seed(study, out, seed, adapted_problems).jobs())
    shared: dict[str, Job] = {}
    for job in jobs:
        shared.setdefault(job.name, job)
    return list(shared.values())


@dataclass(frozen=True)
class _Seed:
    study: Study
    out: Path
    seed: int
    adapted_problems: int

    @property
    def adapted(self) -> ProblemSet:
        return self.study.sets[0]

    def jobs(self) -> Iterator[Job]:
        probes, writing = self._probes(Arm(BASE, {}))
        base = self._job("eval", BASE, self.adapted, probes, writing)
        yield from (*writing, base)
        yield from (self._job("eval", BASE, other, {}, []) for other in self.study.sets[1:])
        for arm in self.study.arms:
            probes, writing = self._probes(arm)
            yield from writing
            follow = self._training if arm.trains else self._selection
            yield from follow(arm.name, arm.settings | probes, base, [*writing, base])

    def _training(
        self, arm: str, settings: dict[str, Any], base: Job, needs: list[Job]
    ) -> Iterator[Job]:
        run = self._job("adapt", arm, self.adapted, settings, needs, self.out / base.name)
        yield run
        for other in self.study.sets[1:]:
            yield self._job("eval", arm, other, {"model": self.out / run.name}, [run])

    def _selection(
        self, arm: str, settings: dict[str, Any], base: Job, needs: list[Job]
    ) -> Iterator[Job]:
        samples = {"samples": self.out / base.name / layout.SAMPLES}
        run = self._job("solve", arm, self.adapted, settings | samples, needs)
        picks = {"samples": self.out / run.name / layout.SOLUTIONS, "model": None, "n": None}
        yield from (run, self._job("eval", arm, self.adapted, picks, [run]))

    def _probes(self, arm: Arm) -> tuple[dict[str, Any], list[Job]]:
        """The setting that names the arm's probes, and the job that writes them, if any."""
        given = self._given(self.adapted) | arm.settings
        if file := arm.settings.get("probes") or self.study.settings.get("probes"):
            return {"probes": file}, []
        # To `erpo probe` these two would mean its own replies, and here they mean the programs'.
        given = {k: v for k, v in given.items() if k not in ("temperature", "max_tokens")}
        settings = settings_for("probe", given)
        name = f"probes/{settings.probe_count}-{settings.probe_writing}/seed-{self.seed}.jsonl"
        job = Job(name, "probe", arm.name, self.seed, self.adapted, settings)
        return {"probes": self.out / name}, [job]

    def _job(
        self,
        command: str,
        arm: str,
        problem_set: ProblemSet,
        changes: dict[str, Any],
        needs: list[Job],
        before: Path | None = None,
    ) -> Job:
        name = f"arms/{arm}/seed-{self.seed}/{problem_set.name if command == 'eval' else RUN}"
        settings = arm_settings(command, self._given(problem_set) | changes, self.adapted_problems)
        needed = tuple(job.name for job in needs)
        return Job(name, command, arm, self.seed, problem_set, settings, needed, before)

    def _given(self, problem_set: ProblemSet) -> dict[str, Any]:
        given = self.study.settings | problem_set.settings | {"seed": self.seed, "probes": None}
        if problem_set.numbers:
            given["tasks"] = self.out / problem_list(problem_set)
        return given
