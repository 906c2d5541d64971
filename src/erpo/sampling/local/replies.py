"""Replies while they are being written, and where they end."""

import random
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol


class IsComplete(Protocol):
    def __call__(self, tokens: list[int], new: int = 1) -> bool:
        """Whether the last `new` tokens hold an end."""


@dataclass
class Reply:
    seed: int
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    done: bool = False
    cut_off: bool = False

    @cached_property
    def randomness(self) -> random.Random:
        """Made on first use, since its state is large and many replies may be waiting."""
        return random.Random(self.seed)


@dataclass(frozen=True)
class Request:
    """Replies that continue one prompt."""

    prompt: tuple[int, ...]
    replies: list[Reply]
    max_tokens: int
    is_complete: IsComplete

    def extend(self, equal_replies: list[Reply], token: int, logprob: float) -> None:
        """Add the token that replies with the same text so far have all drawn."""
        tokens = [*equal_replies[0].tokens, token]
        complete, full = self.is_complete(tokens), len(tokens) == self.max_tokens
        for reply in equal_replies:
            reply.tokens = tokens
            reply.logprobs.append(logprob)
            reply.done, reply.cut_off = complete or full, full and not complete

    def extend_until_done(self, reply: Reply, tokens: list[int], logprobs: list[float]) -> None:
        """Add several tokens, but none past the reply's end."""
        longer = reply.tokens + tokens
        if len(longer) < self.max_tokens and not self.is_complete(longer, len(tokens)):
            reply.tokens = longer
            reply.logprobs += logprobs
            return
        for token, logprob in zip(tokens, logprobs, strict=True):
            if not reply.done:
                self.extend([reply], token, logprob)
