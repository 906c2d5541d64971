"""A step of replay: search the unsettled problems once more, then go over every lesson."""

import math
import random
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean

from pydantic import TypeAdapter

from erpo.problems.problem import Problem
from erpo.sampling.sampler import derive_seed
from erpo.training.policy import Update
from erpo.training.replay.lessons import lesson
from erpo.training.replay.pool import Pool
from erpo.training.replay.search import Search
from erpo.training.step import Experience, Metrics, Trainer, problems_of_step

POOLS_FILE = "pools.json"
PROBLEMS_AN_UPDATE = 4
# In this last share of the steps the search has ended, and the learning rate falls.
COOLING_SHARE = 1 / 3
# The model being trained is sampled only to watch its health.
WATCHED_PROBLEMS, WATCHED_SAMPLES = 12, 4

_POOLS = TypeAdapter(dict[str, Pool])


class ReplayTrainer(Trainer):
    replies_may_shrink = True

    @cached_property
    def pools(self) -> dict[str, Pool]:
        return {problem.task_id: Pool() for problem in self.problems}

    def asked(self, step: int) -> tuple[Sequence[Problem], int]:
        """The same problems at every step, so that the curves show the model's changes alone."""
        shuffled = problems_of_step(self.problems, 1, len(self.problems), self.settings.seed)
        return shuffled[:WATCHED_PROBLEMS], min(WATCHED_SAMPLES, self.settings.group_size)

    def learn(self, step: int, experience: Experience) -> Metrics:
        started = time.perf_counter()
        if self._warmth(step) == 1:
            self._search(step)
        search_seconds = time.perf_counter() - started
        rate = self._learning_rate(step)
        updates = self._replay(step, rate)
        update_seconds = time.perf_counter() - started - search_seconds

        pools = self.pools.values()
        watching = experience.sampling_seconds + experience.running_seconds
        return self.metrics(step, experience, updates, rate, update_seconds) | {
            "seconds": watching + search_seconds + update_seconds,
            "reward": fmean(pool.confidence for pool in pools),
            "with_winner": fmean(bool(pool.winners) for pool in pools),
            "settled": fmean(pool.settled for pool in pools),
            "searched_samples": sum(pool.samples for pool in pools),
            "searched_tokens": sum(pool.tokens for pool in pools),
            "search_seconds": search_seconds,
        }

    def _search(self, step: int) -> None:
        unsettled = [p for p in self.problems if not self.pools[p.task_id].settled]
        unsettled.sort(key=lambda problem: self.pools[problem.task_id].searches)
        chosen = [(p, self.pools[p.task_id]) for p in unsettled[: self.settings.problems_per_step]]
        search = Search(self.sampler, self.judge, self.probes, self.settings)
        # A trained model would repeat its winners, and so seem to confirm them.
        with self.policy.at_start():
            found = self.ranks.collect(chosen, lambda own: search.extend(own, step))
        self.pools |= {p.task_id: pool for (p, _), pool in zip(chosen, found, strict=True)}

    def _learning_rate(self, step: int) -> float:
        """With only anchors to go by, AdamW would blow rounding errors up to whole steps."""
        if not any(pool.winners for pool in self.pools.values()):
            return 0.0
        return self.settings.learning_rate_at(step) * self._warmth(step)

    def _warmth(self, step: int) -> float:
        steps = self.settings.steps
        return min(1, (steps - step + 1) / (int(COOLING_SHARE * steps) + 1))

    def _replay(self, step: int, rate: float) -> list[Update]:
        """Every problem with a winner, and at most as many without."""
        order = random.Random(derive_seed(self.settings.seed, "replay", step))
        won = [pool for pool in self.pools.values() if pool.winners]
        others = [pool for pool in self.pools.values() if pool.searches and not pool.winners]
        chosen = won + order.sample(others, min(len(others), len(won) or 1))
        order.shuffle(chosen)
        lessons = [lesson(pool, step, self.settings) for pool in chosen]
        return self.update_in_parts(lessons, math.ceil(len(lessons) / PROBLEMS_AN_UPDATE), rate)

    def save(self, folder: Path) -> None:
        super().save(folder)
        if self.ranks.first:
            (folder / POOLS_FILE).write_bytes(_POOLS.dump_json(self.pools))

    def restore(self, folder: Path | None) -> None:
        super().restore(folder)
        if folder:
            self.pools |= _POOLS.validate_json((folder / POOLS_FILE).read_bytes())
