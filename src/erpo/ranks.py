"""The processes of one job. All hold the same data; they share out the work and gather its results.

Every method that gathers must be called by every rank, in the same order.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from erpo.errors import ErpoError

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1
    on_this_machine: int = 1
    gather: Callable[[Any], list[Any]] = lambda value: [value]
    """Every rank's value, by rank."""

    @property
    def first(self) -> bool:
        """The one that writes and prints."""
        return self.rank == 0

    def share(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.rank :: self.size]

    def sum(self, values: Sequence[float]) -> list[float]:
        return [sum(column) for column in zip(*self.gather(values), strict=True)]

    def each(self, work: Callable[[], R]) -> list[R]:
        """Every rank's result. One rank's `ErpoError` is raised on all."""
        try:
            own: R | ErpoError = work()
        except ErpoError as error:
            own = error
        outcomes = self.gather(own)
        for outcome in outcomes:
            if isinstance(outcome, ErpoError):
                raise outcome
        return outcomes

    def on_first(self, work: Callable[[], R]) -> R:
        """The first rank does it. The others wait, and get its result."""
        return cast(R, self.each(lambda: work() if self.first else None)[0])

    def collect(self, items: Sequence[T], work: Callable[[Sequence[T]], Iterable[R]]) -> list[R]:
        """A result for each item, in order. A rank's `work` gets its share, which may be empty."""
        parts = self.each(lambda: list(work(self.share(items))))
        return [parts[i % self.size][i // self.size] for i in range(len(items))]


ALONE = Ranks()


def launched_rank() -> int | None:
    """This process's rank, if torchrun or `accelerate launch` started several."""
    if "LOCAL_RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1:
        return int(os.environ["RANK"])
    return None
