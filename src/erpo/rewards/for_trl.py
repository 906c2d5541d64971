"""The reward as TRL's `GRPOTrainer` calls it: on each process, with that process's replies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from accelerate import PartialState
from accelerate.utils import gather_object

from erpo.errors import InputError
from erpo.rewards.groups import ConsensusReward

Completion = str | Sequence[Mapping[str, Any]]


class TRLReward(ConsensusReward):
    """For `reward_funcs`. The data set needs a `task_id` column, as `rows()` has."""

    __name__ = "pcr"  # What TRL's logs call it.

    def __call__(
        self, completions: Sequence[Completion], task_id: Sequence[str] | None = None, **_: Any
    ) -> list[float]:
        """A group may lie across processes. So they pool their replies and share out the groups."""
        if task_id is None:
            raise InputError("The data set needs a 'task_id' column that names each row's problem.")
        state = PartialState()
        own = [
            ((state.process_index, index), task, _text(completion))
            for index, (task, completion) in enumerate(zip(task_id, completions, strict=True))
        ]
        groups: dict[str, dict[tuple[int, int], str]] = defaultdict(dict)
        for place, task, reply in gather_object(own):
            # Every process looks up every id: one that failed alone would leave the rest waiting.
            groups[self.problem(task).task_id][place] = reply

        share = list(groups.items())[state.process_index :: state.num_processes]
        scored = self.score_groups([(task, list(group.values())) for task, group in share])
        found = [
            pair
            for (_, group), scores in zip(share, scored, strict=True)
            for pair in zip(group, scores, strict=True)
        ]
        score_at = dict(gather_object(found))
        return [score_at[place] for place, _, _ in own]


def _text(completion: Completion) -> str:
    """A chat's completion is a list of messages, of which the last is the answer."""
    return completion if isinstance(completion, str) else completion[-1].get("content") or ""
