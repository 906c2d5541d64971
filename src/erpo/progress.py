"""Progress, on standard error: a bar on a terminal, and otherwise a line now and then."""

import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

from erpo.ranks import launched_rank

T = TypeVar("T")
SECONDS_BETWEEN_LINES = 20
ITEMS_FOR_AN_ESTIMATE = 32


def say(message: str) -> None:
    """Of several processes, only the first speaks."""
    if not launched_rank():
        print(message, file=sys.stderr, flush=True)


def tracked(items: Iterable[T], title: str, total: int) -> Iterator[T]:
    if sys.stderr.isatty() and not launched_rank():
        from rich.console import Console
        from rich.progress import track

        yield from track(
            items, title, total, console=Console(stderr=True), transient=True, refresh_per_second=2
        )
        return
    started = spoke = time.monotonic()
    known = min(total / 2, ITEMS_FOR_AN_ESTIMATE)
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - spoke > SECONDS_BETWEEN_LINES:
            spoke = time.monotonic()
            # Batched items arrive in bursts, so the first few say little about the rest.
            left = f", {time_left((spoke - started) / done, total - done)}" if done >= known else ""
            say(f"{title}: {done}/{total}{left}")


def time_left(seconds_each: float, remaining: int) -> str:
    return f"{timedelta(seconds=round(seconds_each * remaining))} left"
