"""How long a study will take: a guess from token counts, corrected by the jobs that finished."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from erpo.runs import layout
from erpo.runs.files import read_rows
from erpo.sampling.programs import DEFAULT_N
from erpo.settings import AdaptSettings, ProbeSettings, ProgramSettings
from erpo.studies.jobs import Job
from erpo.studies.plan import Plan


@dataclass(frozen=True)
class Pace:
    """Tokens a second, with a model of that many parameters."""

    hardware: str
    parameters: float
    sampled: float
    trained: float


PACES = {
    "cpu": Pace("two CPU cores", 362e6, sampled=880, trained=310),
    # Not measured: with replies of the guessed length, it gives the paper's 12 hours on 8 GPUs.
    "cuda": Pace("the paper's runs on A100s", 4.02e9, sampled=133, trained=133),
}
# Measured with SmolLM2-360M-Instruct on MBPP+.
JUDGED_A_SECOND, BEGUN_REPLY_TOKENS, SEARCHED_AGAIN_SHARE = 190, 60, 0.4
# Guesses.
FREE_REPLY_TOKENS, BEGUN_PROBE_TOKENS, THOUGHT_PROBE_TOKENS = 600, 40, 2000
SELECTING_TOKENS, STARTING_SECONDS = 800, 5

# The jobs most like one another correct one another.
LIKENESSES: Sequence[Callable[[Job], Hashable]] = (
    lambda job: (job.command, job.problem_set.name, job.arm),
    lambda job: (job.command, job.problem_set.name),
    lambda job: job.command,
    lambda job: None,
)


@dataclass(frozen=True)
class Estimate:
    seconds: dict[str, float]
    """For each unfinished job, counted whole."""
    timed_jobs: int


def estimate(plan: Plan) -> Estimate:
    guess = {job.name: _guessed_seconds(plan, job) for job in plan.jobs}
    alike = {_for_any_seed(job.name): job for job in plan.jobs}
    took = {row["job"]: row.get("seconds") for row in read_rows(plan.out / layout.STUDY_LOG)}
    timed = [(job, s) for name, s in took.items() if s and (job := alike.get(_for_any_seed(name)))]

    def correction(job: Job) -> float:
        for likeness in LIKENESSES:
            kind = likeness(job)
            if like := [(guess[other.name], s) for other, s in timed if likeness(other) == kind]:
                return float(sum(real for _, real in like) / sum(guessed for guessed, _ in like))
        return 1.0

    left = {job.name: guess[job.name] * correction(job) for job in plan.unfinished()}
    return Estimate(left, len(timed))


def _for_any_seed(name: str) -> str:
    return re.sub(r"/seed--?\d+", "", name)


def _guessed_seconds(plan: Plan, job: Job) -> float:
    """Time is taken to grow with the model's size, and to divide among GPUs."""
    pace = PACES[plan.device]
    sampled, trained, judged = _work(job, len(plan.problems_of(job)))
    seconds = (sampled / pace.sampled + trained / pace.trained) * plan.parameters / pace.parameters
    gpus = 1 if plan.device == "cpu" else plan.processes_of(job)
    return STARTING_SECONDS + seconds / gpus + judged / JUDGED_A_SECOND


def _work(job: Job, problems: int) -> tuple[float, float, float]:
    """Tokens sampled, tokens trained on and programs run."""
    settings = job.settings
    if isinstance(settings, ProbeSettings):
        begun = settings.probe_writing == "together"
        tokens = BEGUN_PROBE_TOKENS if begun else THOUGHT_PROBE_TOKENS
        return problems * settings.probe_count * tokens, 0, 0
    assert isinstance(settings, ProgramSettings)
    evaluated = problems * (settings.n or DEFAULT_N)
    if job.command == "solve":
        return problems * SELECTING_TOKENS, 0, evaluated
    if not settings.model:
        return 0, 0, problems

    length = BEGUN_REPLY_TOKENS if settings.begin_reply else FREE_REPLY_TOKENS
    length = min(length, settings.max_tokens or length)
    explored, trained = (
        _replies(settings, problems) if isinstance(settings, AdaptSettings) else (0, 0)
    )
    return (evaluated + explored) * length, trained * length, evaluated + explored


def _replies(settings: AdaptSettings, problems: int) -> tuple[float, float]:
    """Those that training samples, and those that it learns from."""
    steps, a_step = settings.steps, min(settings.problems_per_step, problems) * settings.group_size
    if settings.method == "replay":
        searches = 1 + SEARCHED_AGAIN_SHARE * (steps - 1)
        return a_step * searches, steps * problems * settings.winners
    return (steps + 1) * a_step, steps * a_step  # The last weights are sampled for their health.
