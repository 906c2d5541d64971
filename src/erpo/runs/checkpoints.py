"""A run's checkpoints. Each appears whole or not at all."""

import re
import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from erpo.ranks import ALONE, Ranks
from erpo.runs import layout
from erpo.runs.files import sync_files


class Checkpoints:
    """Step 0 is the starting model, and has no folder. All ranks call these methods together."""

    def __init__(self, run: Path, ranks: Ranks = ALONE) -> None:
        self._root, self._ranks = run / layout.CHECKPOINTS, ranks
        self._scratch = self._root / ".partial"

    def steps(self) -> list[int]:
        return self._ranks.on_first(self._steps)

    def folder(self, step: int) -> Path | None:
        return self._path(step) if step else None

    def save(self, step: int, write: Callable[[Path], None]) -> None:
        self._ranks.on_first(lambda: self._fresh_scratch().mkdir(parents=True))
        try:
            self._ranks.each(lambda: write(self._scratch))
        except Exception:
            if self._ranks.first:
                self._fresh_scratch()  # Gives a full disk its room back.
            raise
        self._ranks.on_first(lambda: self._commit(step))

    def keep_only(self, steps: Collection[int]) -> None:
        self._ranks.on_first(lambda: self._remove(set(self._steps()) - set(steps)))

    def _steps(self) -> list[int]:
        found = (re.fullmatch(r"step-(\d+)", path.name) for path in self._root.glob("step-*"))
        return sorted(int(name[1]) for name in found if name)

    def _commit(self, step: int) -> None:
        sync_files(self._scratch)
        self._scratch.rename(self._path(step))

    def _remove(self, steps: Collection[int]) -> None:
        for step in steps:
            self._path(step).rename(self._fresh_scratch())
        self._fresh_scratch()

    def _path(self, step: int) -> Path:
        return self._root / f"step-{step}"

    def _fresh_scratch(self) -> Path:
        shutil.rmtree(self._scratch, ignore_errors=True)
        return self._scratch
