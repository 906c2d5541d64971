"""From a pool to the log-probabilities that the model is drawn towards."""

import math

from erpo.sampling.local.prefix_tree import shared_length
from erpo.settings import AdaptSettings
from erpo.training.micro_batches import Rollout
from erpo.training.replay.pool import Pool, Reply, Winner

ANCHORED_TOKENS = 32
# Of the nats that top-p cuts off, so that what is left to other tokens is never drawn.
SLACK_SHARE = 1 / 3


def lesson(pool: Pool, turn: int, settings: AdaptSettings) -> list[Rollout]:
    """To write the winners and, wherever a reply leaves them, to go on as before training."""
    slack = -SLACK_SHARE * math.log(settings.top_p) if settings.slack else 0.0
    taught = [
        Rollout(pool.prompt, winner.tokens, _logprobs(winner, pool.winners, slack), 1.0)
        for winner in pool.winners
    ]
    anchors = [_anchor(pool, reply, settings.anchor_weight) for reply in pool.first_replies]
    anchors = [anchor for anchor in anchors if anchor.tokens and settings.anchor_weight]
    return [*taught, anchors[turn % len(anchors)]] if anchors else taught


def _logprobs(winner: Winner, winners: list[Winner], slack: float) -> tuple[float, ...]:
    """Just under those of a model that writes only the winners, in proportion to their chances.

    Drawn all the way to certainty, a model grows surer of everything, on other problems too.
    """
    logprobs, alike = [], winners
    for place, token in enumerate(winner.tokens):
        before = sum(other.chance for other in alike)
        alike = [other for other in alike if other.tokens[place : place + 1] == (token,)]
        logprobs.append(math.log(sum(other.chance for other in alike) / before) - slack)
    return tuple(logprobs)


def _anchor(pool: Pool, reply: Reply, weight: float) -> Rollout:
    """The part of the reply after the token at which it parts from every winner."""
    start = max((shared_length(reply.tokens, w.tokens) + 1 for w in pool.winners), default=0)
    held = slice(start, start + ANCHORED_TOKENS)
    return Rollout(
        pool.prompt + reply.tokens[:start], reply.tokens[held], reply.logprobs[held], weight
    )
