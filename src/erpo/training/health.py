"""Whether training is damaging the model, judged without hidden tests."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

# Each of these changes is a collapse, and half of it is no longer healthy.
LOST_WORKING_SHARE = 0.6
LOST_LENGTH_SHARE = 0.75
GAINED_LENGTHS = 4
GAINED_NATS = 1.5

STANDARD_ERRORS = 2.5


@dataclass(frozen=True)
class Vitals:
    """Means over one problem's samples."""

    responsive: float
    length: float


@dataclass(frozen=True)
class Symptom:
    description: str
    severity: float
    """0 is no change from the starting model, and 1 is a collapse."""

    @property
    def healthy(self) -> bool:
        return self.severity < 0.5

    @property
    def collapsed(self) -> bool:
        return self.severity >= 1


def worst_symptom(
    start: Sequence[Vitals],
    now: Sequence[Vitals],
    group_size: int,
    start_entropy: float,
    entropy: float,
    may_shrink: bool = False,
) -> Symptom:
    """Compares a step's samples with the starting model's on the same problems."""
    worked, works = (fmean(v.responsive for v in vitals) for vitals in (start, now))
    start_length, length = (fmean(v.length for v in vitals) for vitals in (start, now))
    # Where few programs worked to begin with, chance alone can lose a larger share of them.
    chance = STANDARD_ERRORS * math.sqrt(worked / (len(start) * group_size))
    lost = (worked - works) / max(LOST_WORKING_SHARE * worked, chance) if worked else 0.0
    growth = length / start_length - 1
    lengths = f"from {start_length:.0f} to {length:.0f} tokens"
    symptoms = [
        Symptom(f"working programs fell from {worked:.0%} to {works:.0%}", lost),
        Symptom(f"replies shrank {lengths}", 0 if may_shrink else -growth / LOST_LENGTH_SHARE),
        Symptom(f"replies grew {lengths}", growth / GAINED_LENGTHS),
        Symptom(
            f"entropy rose from {start_entropy:.2f} to {entropy:.2f} nats",
            (entropy - start_entropy) / GAINED_NATS,
        ),
    ]
    return max(symptoms, key=lambda symptom: symptom.severity)
