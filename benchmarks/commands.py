"""Every command's time and peak memory, at a usual size and at ten times that.

Models have random weights and, except for `export`, are tiny: the figures are erpo's own costs,
which a real model's would hide. The exit status is 1 if any grows faster than its job.
"""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import timing
from made_problems import write_set
from peak_memory import peak_bytes

import erpo
from erpo.runs.files import read_json, write_json

GROWTH = 10
JUDGED_PROBLEMS, SAMPLES = 40, 16
SHORT = "--max-tokens 16"
# A layer of SmolLM2-360M: ten million weights.
LAYER = {"hidden_size": 960, "intermediate_size": 2560, "head_dim": 64}
LAYER |= {"num_attention_heads": 15, "num_key_value_heads": 5}


def problems(count: int, samples: int = SAMPLES) -> Path:
    if not (folder := Path(f"set-{count}-{samples}")).exists():
        write_set(folder, count, samples)
    return folder


def model(**sizes: int) -> str:
    from erpo.sampling.local.random_model import save_random_model

    return save_random_model(Path(tempfile.mkdtemp(dir=".")), "llama", **sizes)


def on_samples(command: str, folder: Path) -> str:
    probes = f"--probes {folder}/probes.jsonl" * (command == "solve")
    return f"{command} {folder}/problems.jsonl --samples {folder}/samples.jsonl {probes}"


def on_model(command: str, count: int, flags: str = "") -> str:
    return f"{command} {problems(count)}/problems.jsonl --model {model()} {SHORT} {flags}"


def judged(count: int, copies: int) -> str:
    folder = problems(count)
    # The row for `eval` may have judged them already.
    if not (run := run_of(on_samples("eval", folder))).exists():
        erpo.eval(folder / "problems.jsonl", samples=folder / "samples.jsonl", out=run)
    runs = [
        shutil.copytree(run, Path(f"arm-{count}-{copies}-{n}"), dirs_exist_ok=True)
        for n in range(copies)
    ]
    for copy in runs:  # As if from different files, so that each is an arm.
        record = read_json(copy / "run.json")
        record["settings"]["samples"] = record["hashes"]["samples file"] = f"{copy}.jsonl"
        write_json(copy / "run.json", record)
    return " ".join(map(str, runs))


def trained(layers: int) -> str:
    least = {"limit": 1, "steps": 1, "n": 1, "group_size": 2, "max_tokens": 1, "probe_count": 0}
    start = model(num_hidden_layers=layers, **LAYER)
    erpo.adapt(model=start, out=f"run-{layers}", method="erpo", **least)
    return f"run-{layers}"


def study_file(count: int) -> Path:
    path = Path(f"study-{count}.toml")
    path.write_text(
        f"model = '{model()}'\nsteps = 1\nn = 4\nmax_tokens = 16\nprobe_count = 2\n"
        f"[sets.made]\nsource = '{problems(count)}/problems.jsonl'\n[arms.erpo]\n"
    )
    return path


def run_of(line: str) -> Path:
    return Path(f"out-{abs(hash(line))}")


@dataclass(frozen=True)
class Case:
    name: str
    unit: str
    size: int
    line: Callable[[int], str]


CASES = [
    Case("eval --samples", "problems", JUDGED_PROBLEMS, lambda n: on_samples("eval", problems(n))),
    Case("eval --samples", "samples each", SAMPLES, lambda n: on_samples("eval", problems(4, n))),
    Case("solve --samples", "problems", 10, lambda n: on_samples("solve", problems(n))),
    Case("solve --samples", "samples each", SAMPLES, lambda n: on_samples("solve", problems(2, n))),
    Case("eval --model", "problems", 20, lambda n: on_model("eval", n)),
    Case("probe", "problems", 20, lambda n: on_model("probe", n)),
    Case("adapt", "problems", 10, lambda n: on_model("adapt", n, "--method replay --steps 1")),
    Case("adapt", "steps", 2, lambda n: on_model("adapt", 4, f"--method erpo --steps {n}")),
    Case("study", "problems", 5, lambda n: f"study {study_file(n)}"),
    Case("report", "problems", JUDGED_PROBLEMS, lambda n: f"report {judged(n, 2)}"),
    Case("report", "runs", 2, lambda n: f"report {judged(JUDGED_PROBLEMS, n)}"),
    Case("export", "million weights", 30, lambda n: f"export {trained(n // 10)}"),
]


def cost(line: str) -> tuple[float, float, float]:
    """Seconds, CPU seconds and megabytes."""
    command, log = [sys.executable, "-m", "erpo", *line.split()], Path("log")
    before, start = os.times(), time.perf_counter()
    try:
        with log.open("w") as file:
            peak = peak_bytes(command, stdout=file, stderr=file)
    except subprocess.CalledProcessError:
        sys.exit(f"erpo {line} failed:\n{log.read_text()}")
    after = os.times()
    cpu = sum(after[2:4]) - sum(before[2:4])
    return time.perf_counter() - start, cpu, peak / 10**6


def show(name: str, size: str, *costs: tuple[float, float, float]) -> None:
    columns = [
        " → ".join(f"{figure:,.{places}f}" for figure in figures)
        for figures, places in zip(zip(*costs, strict=True), (1, 1, 0), strict=True)
    ]
    print(f"| `{name}` | {size} | {' | '.join(columns)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="only the rows with any of these words")
    only = parser.parse_args().only
    too_fast = []
    print(f"{timing.hardware()}\n\n| command | size | seconds | CPU seconds | MB |")
    print("| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for case in CASES:
            if only and not any(word in f"{case.name} {case.unit}" for word in only):
                continue
            sizes = case.size, case.size * GROWTH
            usual, large = (cost(f"{line} --out {run_of(line)}") for line in map(case.line, sizes))
            show(case.name, f"{sizes[0]} → {sizes[1]} {case.unit}", usual, large)
            if any(b > GROWTH * a for a, b in zip(usual, large, strict=True)):
                too_fast.append(f"{case.name} grows faster than its {case.unit}")
        if not only:
            for line in ("doctor", "--help"):
                show(line, "", cost(line))
    sys.exit("\n".join(too_fast) or 0)


if __name__ == "__main__":
    main()
