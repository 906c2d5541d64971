"""Each step's metrics go to the run's file, and to any of Accelerate's trackers."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from erpo.ranks import Ranks
from erpo.runs import layout
from erpo.runs.files import Row, write_rows
from erpo.settings import AdaptSettings


@contextmanager
def logging_metrics(
    run: Path, history: Sequence[Row], settings: AdaptSettings, ranks: Ranks
) -> Iterator[Callable[[Row], None]]:
    """Gives the function that logs a row. A resumed run first logs its `history` anew."""
    if not ranks.first:
        yield lambda _: None
        return
    trackers = [_tracker(name, run, settings) for name in dict.fromkeys(settings.trackers)]
    rows = list(history)

    def log(row: Row) -> None:
        rows.append(row)
        write_rows(run / layout.METRICS, rows)  # On the disk before the checkpoint that needs it.
        track(row)

    def track(row: Row) -> None:
        figures = {name: value for name, value in row.items() if value is not None}
        for tracker in trackers:
            tracker.log(figures, step=row["step"])

    write_rows(run / layout.METRICS, history)
    with ExitStack() as started:
        for tracker in trackers:
            tracker.start()
            started.callback(tracker.finish)
        for row in history:
            track(row)
        yield log


def _tracker(name: str, run: Path, settings: AdaptSettings) -> Any:
    from accelerate import PartialState
    from accelerate.tracking import TensorBoardTracker, WandBTracker

    PartialState()  # Accelerate's loggers need it.
    if name == "tensorboard":
        return TensorBoardTracker(name, run, purge_step=1)
    return WandBTracker(
        "erpo",
        dir=run,
        name=run.resolve().name,
        config=settings.model_dump(mode="json"),
        mode=os.environ.get("WANDB_MODE", "offline"),
    )
