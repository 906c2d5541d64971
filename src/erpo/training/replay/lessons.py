"""From a pool to the log-probabilities that the model is drawn towards."""

import math
from dataclasses import replace

from erpo.training.micro_batches import Rollout
from erpo.training.replay.pool import Pool, Winner


def lesson(pool: Pool, turn: int, anchor_weight: float) -> list[Rollout]:
    """The winners or, for want of any, to stay as the starting model was."""
    if pool.winners:
        return [
            Rollout(pool.prompt, winner.tokens, _logprobs(winner, pool.winners), 1.0)
            for winner in pool.winners
        ]
    if pool.anchors and anchor_weight:
        return [replace(pool.anchors[turn % len(pool.anchors)], advantage=anchor_weight)]
    return []


def _logprobs(winner: Winner, winners: list[Winner]) -> tuple[float, ...]:
    """Those of a model that writes only the winners, each in proportion to its chance."""
    logprobs, alike = [], winners
    for place, token in enumerate(winner.tokens):
        before = sum(other.chance for other in alike)
        alike = [other for other in alike if other.tokens[place : place + 1] == (token,)]
        logprobs.append(math.log(sum(other.chance for other in alike) / before))
    return tuple(logprobs)
