"""How long a study will take: a guess from token counts, corrected by the jobs that finished."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from erpo.runs import layout
from erpo.runs.files import read_rows
from erpo.sampling.programs import DEFAULT_N
from erpo.settings import AdaptSettings, ProbeSettings, ProgramSettings
from erpo.studies.jobs import Job
from erpo.studies.plan import Plan

# Measured with SmolLM2-360M-Instruct on MBPP+, on two cores.
SAMPLED_A_SECOND, TRAINED_A_SECOND, JUDGED_A_SECOND = 600, 400, 190
BEGUN_REPLY_TOKENS = 71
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
    took = {row["job"]: row.get("seconds") for row in read_rows(plan.out / layout.STUDY_LOG)}
    guess = {job.name: guessed_seconds(job, len(plan.problems_of(job))) for job in plan.jobs}
    timed = [(job, seconds) for job in plan.jobs if (seconds := took.get(job.name))]

    def correction(job: Job) -> float:
        for likeness in LIKENESSES:
            kind = likeness(job)
            if like := [(guess[other.name], s) for other, s in timed if likeness(other) == kind]:
                return float(sum(real for _, real in like) / sum(guessed for guessed, _ in like))
        return 1.0

    left = {job.name: guess[job.name] * correction(job) for job in plan.unfinished()}
    return Estimate(left, len(timed))


def guessed_seconds(job: Job, problems: int) -> float:
    settings = job.settings
    if isinstance(settings, ProbeSettings):
        begun = settings.probe_writing == "together"
        tokens = settings.probe_count * (BEGUN_PROBE_TOKENS if begun else THOUGHT_PROBE_TOKENS)
        return STARTING_SECONDS + problems * tokens / SAMPLED_A_SECOND
    if job.command == "solve":
        return STARTING_SECONDS + problems * SELECTING_TOKENS / SAMPLED_A_SECOND
    if not settings.model:
        return STARTING_SECONDS + problems / JUDGED_A_SECOND

    assert isinstance(settings, ProgramSettings)
    length = BEGUN_REPLY_TOKENS if settings.begin_reply else FREE_REPLY_TOKENS
    length = min(length, settings.max_tokens or length)
    sampled, trained = problems * (settings.n or DEFAULT_N), 0
    if isinstance(settings, AdaptSettings):
        a_step = min(settings.problems_per_step, problems) * settings.group_size
        trained = settings.steps * a_step
        sampled += trained + a_step  # The last weights are sampled too, to check their health.
    return (
        STARTING_SECONDS
        + sampled * (length / SAMPLED_A_SECOND + 1 / JUDGED_A_SECOND)
        + trained * length / TRAINED_A_SECOND
    )
