"""How format-1/ was made: once, with erpo 0.1.0. It must not be run with a later release."""

import json
import os
import shutil
import sys
from pathlib import Path

import erpo
from erpo.sampling.local.random_model import save_random_model
from erpo.training.step import Trainer

PROBLEMS = [
    {
        "task_id": "negate",
        "prompt": "Write `def f(x)`, which negates x.\nassert f(1) == -1",
        "tests": ["assert f(-2) == 2"],
    },
    {
        "task_id": "echo",
        "prompt": "Print the line that you read.",
        "examples": [{"input": "a\n", "output": "a\n"}],
        "tests": [{"input": "b\n", "output": "b\n"}],
    },
]
SAMPLES = [
    {"task_id": "negate", "solution": "def f(x): return -x"},
    {"task_id": "negate", "solution": "def f(x): return -1"},
    {"task_id": "echo", "solution": "print('c')"},
    {"task_id": "echo", "solution": "print(input())"},
]
SIZES = {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1, "head_dim": 2}
SIZES |= {"num_attention_heads": 2, "num_key_value_heads": 1, "tie_word_embeddings": True}
SMALL = {"steps": 2, "n": 2, "group_size": 2, "max_tokens": 6, "probe_count": 0, "lora_rank": 1}


def stop_in_step_two(trainer, step, experience, learn=Trainer.learn):
    if step == 2:
        raise KeyboardInterrupt
    return learn(trainer, step, experience)


here = Path(sys.argv[1]).resolve()
here.mkdir()
os.chdir(here)
for name, rows in (("problems.jsonl", PROBLEMS), ("samples.jsonl", SAMPLES)):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
save_random_model(Path("model"), **SIZES)
os.utime("model/model.safetensors", (0, 0))  # A run records this time, and git does not.

erpo.eval("problems.jsonl", samples="samples.jsonl", out="eval")
erpo.solve("problems.jsonl", samples="samples.jsonl", out="solve")
erpo.adapt("problems.jsonl", model="model", out="finished", **SMALL)
Trainer.learn = stop_in_step_two
try:
    erpo.adapt("problems.jsonl", model="model", out="half", **SMALL)
except KeyboardInterrupt:
    shutil.rmtree("half/checkpoints/.partial", ignore_errors=True)

for path in [*here.rglob("README.md"), *here.rglob("report.html")]:
    path.unlink()  # Nothing reads these, and they are most of the size.
for path in here.rglob("*.json"):
    path.write_text(path.read_text().replace(str(here), "{here}"))
