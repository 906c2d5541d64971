"""What the search has found for one problem, and which of it deserves to be learned."""

from dataclasses import dataclass, field

from erpo.consensus.agreement import behaviours
from erpo.selection.appraisal import Appraisal

SETTLED_CHANCE = 0.6
LEAST_CHANCE = 0.02
RIVAL_SHARE = 0.5


@dataclass(frozen=True)
class Reply:
    tokens: tuple[int, ...]
    logprobs: tuple[float, ...]


@dataclass(frozen=True)
class Find:
    program: str
    tokens: tuple[int, ...]
    """The reply that gives it, as it follows the problem's usual prompt."""


@dataclass(frozen=True)
class Winner:
    tokens: tuple[int, ...]
    chance: float


@dataclass
class Pool:
    prompt: tuple[int, ...] = ()
    searches: int = 0
    samples: int = 0
    tokens: int = 0
    finds: list[Find] = field(default_factory=list)
    """All that passed the examples, by search and then by length. A duplicate is another vote."""
    winners: list[Winner] = field(default_factory=list)
    signatures: list[str] = field(default_factory=list)
    first_replies: list[Reply] = field(default_factory=list)
    """Those of the first search, which samples as an evaluation does."""

    @property
    def confidence(self) -> float:
        return max((winner.chance for winner in self.winners), default=0.0)

    @property
    def settled(self) -> bool:
        return self.confidence >= SETTLED_CHANCE


def winners(finds: list[Find], appraisal: Appraisal, most: int) -> list[Winner]:
    """The likeliest program of each of the likeliest behaviours. A tie goes to the first find."""
    alike: dict[int, list[int]] = {}
    contenders = appraisal.whole.contenders
    for index, kind in zip(contenders, behaviours(appraisal.whole.votes(contenders)), strict=True):
        alike.setdefault(kind, []).append(index)
    best = [max(indices, key=appraisal.chances.__getitem__) for indices in alike.values()]
    found = [Winner(finds[index].tokens, appraisal.chances[index]) for index in best]
    found.sort(key=lambda winner: -winner.chance)
    enough = max(LEAST_CHANCE, RIVAL_SHARE * max(appraisal.chances))
    return [winner for winner in found[:most] if winner.chance >= enough]
