"""The reward inside verl, which loads both `compute_score` and `ConsensusBuffer` from here.

verl scores each reply alone, on any of its reward workers. Groups are whole again only where its
trainer takes a batch from the replay buffer. So `compute_score` only passes the reply along, and
the buffer writes the scores.
"""

import math
from collections import defaultdict
from typing import Any

import torch
import transfer_queue
from verl.trainer.ppo.v1.replay_buffer import ReplayBuffer
from verl.utils.reward_score import default_compute_score
from verl.utils.tensordict_utils import get_tensordict

from erpo.errors import InputError
from erpo.rewards.groups import VERL_SOURCE, ConsensusReward


def compute_score(data_source: str, solution_str: str, ground_truth: Any, **others: Any) -> Any:
    """Rows from elsewhere, such as a validation set with answers, get verl's own reward."""
    if data_source != VERL_SOURCE:
        return default_compute_score(data_source, solution_str, ground_truth, **others)
    # Without the buffer, a zero here would pass for a model that solves nothing.
    return {"score": math.nan, "task_id": ground_truth, "reply": solution_str}


class ConsensusBuffer(ReplayBuffer):  # type: ignore[misc]
    """Its `sampler_kwargs` are the arguments of `ConsensusReward`."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        if self.trainer_mode != "sync":
            raise InputError(f"The reward needs trainer_mode=sync, not {self.trainer_mode}.")
        self._reward = ConsensusReward(**self.sampler_kwargs)

    def sample(self, global_steps: int, partition_id: str, batch_size: int) -> Any:
        batch, metrics = super().sample(
            global_steps=global_steps, partition_id=partition_id, batch_size=batch_size
        )
        fields = ["data_source", "extra_fields", "rm_scores"]
        data = transfer_queue.kv_batch_get(batch.keys, partition_id, select_fields=fields)
        token_scores = [row.clone() for row in data["rm_scores"]]
        extras = list(data["extra_fields"])
        groups: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        for row, (key, source) in enumerate(zip(batch.keys, data["data_source"], strict=True)):
            if source == VERL_SOURCE:
                passed, prompt_id = extras[row]["reward_extra_info"], key.partition("_")[0]
                groups[prompt_id, passed["task_id"]][row] = passed["reply"]

        scored = self._reward.score_groups(
            [(task_id, list(group.values())) for (_, task_id), group in groups.items()]
        )
        for group, scores in zip(groups.values(), scored, strict=True):
            for row, score in zip(group, scores, strict=True):
                token_scores[row][-1] = score
                extras[row] = extras[row] | {"reward_extra_info": {"score": score}}
        nested = torch.nested.as_nested_tensor(token_scores, layout=torch.jagged)
        written = get_tensordict({"rm_scores": nested, "extra_fields": extras})
        transfer_queue.kv_batch_put(batch.keys, partition_id, fields=written)
        return batch, metrics
