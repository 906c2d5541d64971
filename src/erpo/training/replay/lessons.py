"""From a pool to the log-probabilities that the model is drawn towards."""

import math

from erpo.sampling.local.prefix_tree import shared_length
from erpo.training.micro_batches import Rollout
from erpo.training.replay.pool import Pool, Reply, Winner

ANCHORED_TOKENS = 32


def lesson(pool: Pool, turn: int, anchor_weight: float) -> list[Rollout]:
    """To write the winners and, wherever a reply leaves them, to go on as before training.

    Without the second part, the easiest way to learn is to grow surer of everything.
    """
    taught = [
        Rollout(pool.prompt, winner.tokens, _logprobs(winner, pool.winners), 1.0)
        for winner in pool.winners
    ]
    anchors = [_anchor(pool, reply, anchor_weight) for reply in pool.first_replies]
    anchors = [anchor for anchor in anchors if anchor.tokens and anchor_weight]
    return [*taught, anchors[turn % len(anchors)]] if anchors else taught


def _logprobs(winner: Winner, winners: list[Winner]) -> tuple[float, ...]:
    """Those of a model that writes only the winners, each in proportion to its chance."""
    logprobs, alike = [], winners
    for place, token in enumerate(winner.tokens):
        before = sum(other.chance for other in alike)
        alike = [other for other in alike if other.tokens[place : place + 1] == (token,)]
        logprobs.append(math.log(sum(other.chance for other in alike) / before))
    return tuple(logprobs)


def _anchor(pool: Pool, reply: Reply, weight: float) -> Rollout:
    """The part of the reply after the token at which it parts from every winner."""
    start = max((shared_length(reply.tokens, w.tokens) + 1 for w in pool.winners), default=0)
    held = slice(start, start + ANCHORED_TOKENS)
    return Rollout(
        pool.prompt + reply.tokens[:start], reply.tokens[held], reply.logprobs[held], weight
    )
