"""verl's own config, reward manager, buffer and advantages: `PROBLEMS PROBES REPLY...`.

Its trainer needs GPUs and its queue a Ray cluster. A dictionary stands in for the queue's storage.
"""

import json
import random
import re
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch
import transfer_queue
from hydra import compose, initialize_config_module
from tensordict import TensorDict
from transfer_queue.storage.managers.simple_storage_manager import AsyncSimpleStorageManager
from verl import DataProto
from verl.experimental.agent_loop.agent_loop import AgentLoopMetrics, AgentLoopOutput
from verl.trainer.ppo.reward import load_reward_manager
from verl.trainer.ppo.v1 import PPOTrainer

import erpo

problems, probes, *replies = sys.argv[1:]
MANUAL = Path(__file__).parents[3] / "docs" / "reward.md"
(command,) = re.findall(r"verl\.trainer\.main_ppo (.*?)```", MANUAL.read_text(), re.DOTALL)
overrides = [
    word.replace("problems.jsonl", problems).replace("probes.jsonl", probes)
    for word in shlex.split(command.replace("\\\n", ""))
]
with initialize_config_module("verl.trainer.config", version_base=None):
    config = compose("ppo_trainer", overrides)
tags, stored = {}, {}


def get(keys, partition_id, select_fields):
    pack = AsyncSimpleStorageManager._pack_field_values
    present = [name for name in select_fields if name in stored[keys[0]]]
    return TensorDict({name: pack([stored[k][name] for k in keys]) for name in present}, len(keys))


def put(keys, partition_id, fields):
    for name in fields.keys():  # noqa: SIM118 (a TensorDict iterates over rows)
        for key, value in zip(keys, fields[name], strict=True):
            stored[key][name] = value


def roll_out(uid, session, row, reply):
    """What an agent loop does. Each reply has a reward manager to itself, as on another worker."""
    bytes_as_tokens = SimpleNamespace(decode=lambda ids, **_: bytes(ids.tolist()).decode())
    manager, tokens = (
        load_reward_manager(config, bytes_as_tokens),
        torch.tensor([[*reply.encode()]]),
    )
    data = DataProto.from_dict(
        {"responses": tokens, "attention_mask": torch.ones_like(tokens)},
        {name: np.array([row[name]]) for name in ("data_source", "reward_model")},
    )
    result = manager.loop.run_until_complete(manager.run_single(data))
    output = AgentLoopOutput(
        prompt_ids=[0],
        response_ids=tokens[0].tolist(),
        response_mask=[1] * tokens.numel(),
        reward_score=result["reward_score"],
        metrics=AgentLoopMetrics(),
        extra_fields={"reward_extra_info": result["reward_extra_info"]},
    )
    tags[uid] = {"is_prompt": True, "status": "finished", "global_steps": 1}
    tags[f"{uid}_{session}_0"] = {"status": "success"}
    stored[f"{uid}_{session}_0"] = output.as_dict() | row | {"uid": uid}


double = erpo.ConsensusReward(problems, probes).rows()[0]
sums = {"data_source": "openai/gsm8k", "reward_model": {"ground_truth": "7"}}
groups = {"a": (double, replies), "b": (double, replies[2:]), "c": (sums, ["#### 7", "#### 8"])}
work = [(uid, i, row, r) for uid, (row, group) in groups.items() for i, r in enumerate(group)]
for arguments in random.Random(0).sample(work, len(work)):
    roll_out(*arguments)


def by_group(read):
    return {
        uid: [float(read(stored[f"{uid}_{i}_0"])) for i in range(len(group))]
        for uid, (_, group) in groups.items()
    }


found = {"without_buffer": by_group(lambda row: row["rm_scores"].sum())}
trainer = SimpleNamespace(config=config, trainer_mode="sync", _add_prompts_to_generate=None)
with patch.multiple(
    transfer_queue,
    kv_list=lambda: {"train": tags},
    kv_clear=lambda **_: None,
    kv_batch_get=get,
    kv_batch_put=put,
):
    buffer = PPOTrainer._build_replay_buffer(trainer)
    batch, _ = buffer.sample(global_steps=1, partition_id="train", batch_size=len(groups))
    PPOTrainer._compute_advantage(trainer, batch, {})
found["scores"] = by_group(lambda row: row["rm_scores"].sum())
found["logged"] = [stored[f"a_{i}_0"]["extra_fields"]["reward_extra_info"] for i in range(4)]
found["advantages"] = by_group(lambda row: row["advantages"][0])
Path("0.json").write_text(json.dumps(found))
