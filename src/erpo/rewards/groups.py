"""Replies to a set of problems in, their Probe Consensus Rewards out. Nothing here needs torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from erpo.commands.common import Source, probe_sets
from erpo.consensus.pcr import probe_consensus_reward
from erpo.errors import InputError, did_you_mean
from erpo.judging.judge import Judge
from erpo.problems.extraction import extract_code
from erpo.problems.loading import load_problems
from erpo.problems.probe_files import load_probes
from erpo.problems.problem import Problem
from erpo.sampling.prompts import solution_prompt

VERL_SOURCE = "erpo"


class ConsensusReward:
    """`problems` is what the commands take, and `probes` a file such as `erpo probe` writes.

    Without one, the probes are the examples' inputs. The options are those of `erpo.run`.
    """

    def __init__(
        self, problems: Source = None, probes: str | Path | None = None, **options: Any
    ) -> None:
        loaded = load_problems(problems)
        self._problems = {problem.task_id: problem for problem in loaded}
        self._probes = probe_sets(loaded, load_probes(Path(probes), loaded) if probes else {})
        if not any(self._probes.values()):
            raise InputError("No problem has a usable probe. Write some with `erpo probe`.")
        self._options = options
        # A wrong option or a machine without a sandbox should show before the first step.
        Judge(**options).close()

    def rows(self) -> list[dict[str, Any]]:
        """A training set for TRL or verl: each problem that has probes, its prompt as a chat."""
        return [
            {
                "task_id": task_id,
                "prompt": [{"role": "user", "content": solution_prompt(p, begin_reply=False).text}],
                "data_source": VERL_SOURCE,
                "reward_model": {"style": "rule", "ground_truth": task_id},
            }
            for task_id, p in self._problems.items()
            if self._probes[task_id]
        ]

    def score_groups(self, groups: Sequence[tuple[str, Sequence[str]]]) -> list[list[float]]:
        """For each (task id, all its replies), a score a reply."""
        jobs = []
        for task_id, replies in groups:
            if isinstance(replies, str):
                raise InputError(f"The replies to '{task_id}' must be a list of strings.")
            problem = self.problem(task_id)
            programs = [extract_code(reply, problem) for reply in replies]
            jobs.append((problem, programs, self._probes[problem.task_id]))
        with Judge(**self._options) as judge:
            return [
                probe_consensus_reward([[outcome.vote for outcome in row] for row in outcomes])
                for outcomes in judge.outcomes(jobs)
            ]

    def problem(self, task_id: str | int) -> Problem:
        name = str(task_id)
        if name not in self._problems:
            hint = did_you_mean(name, self._problems)
            raise InputError(f"The reward knows no problem with the id '{name}'.{hint}")
        return self._problems[name]
