"""Two steps of TRL's trainer on one group of eight: `PROBLEMS PROBES REPLY...`.

Each reply is one token of a tiny random model, so that it really samples programs.
"""

import json
import os
import sys
from pathlib import Path

from datasets import Dataset
from transformers import AutoTokenizer, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

import erpo
from erpo.sampling.local.random_model import save_random_model

BYTES_AND_END = 257
problems, probes, *replies = sys.argv[1:]
rank, processes = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
tokens = BYTES_AND_END + len(replies)
# Processes draw from different replies, so that no part of the group votes as the whole does.
own = range(BYTES_AND_END + rank, tokens, processes)
model = save_random_model(Path(f"model-{rank}"), vocab_size=tokens, initializer_range=0.02)
tokenizer = AutoTokenizer.from_pretrained(model)
tokenizer.add_tokens(replies)

reward = erpo.TRLReward(problems, probes)
trainer = GRPOTrainer(
    model=model,
    processing_class=tokenizer,
    reward_funcs=reward,
    train_dataset=Dataset.from_list(reward.rows()[:1]),
    args=GRPOConfig(
        output_dir="trl",
        use_cpu=True,
        bf16=False,
        num_generations=8,
        per_device_train_batch_size=8 // processes,
        max_completion_length=1,
        generation_kwargs={"suppress_tokens": [t for t in range(tokens) if t not in own]},
        max_steps=2,
        learning_rate=1e-3,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
    ),
)
steps = []


class Recorder(TrainerCallback):
    def on_step_end(self, *_, **__):
        logs = trainer._logs
        steps.append({"replies": list(logs["completion"]), "rewards": list(logs["rewards"]["pcr"])})


trainer.add_callback(Recorder())
head = trainer.model.get_output_embeddings().weight
before = head.detach().clone()
trainer.train()
moved = (head - before).abs().max().item()
Path(f"{rank}.json").write_text(json.dumps({"steps": steps, "moved": moved}))
