"""Seconds for a whole training step: erpo's, and TRL's `GRPOTrainer`'s.

TRL's step takes minutes, so its time is kept and used again while the workload and the hardware
are the same. Delete .cache/benchmarks to time it anew.
"""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path

import timing
from sampling import peer_side
from workloads import CACHE, Workload, parser, peak_gb

from environments import peer_python
from erpo.commands.common import probe_sets
from erpo.judging.judge import Judge
from erpo.probes.writing import write_probes
from erpo.training.step import Trainer

FIGURES = ("sampling_seconds", "running_seconds", "update_seconds", "entropy")


def trl_timing(workload: Path) -> timing.Timing:
    key = hashlib.sha256(workload.read_bytes() + timing.hardware().encode()).hexdigest()
    kept = CACHE / f"trl-{key[:16]}.json"
    if not kept.exists():
        python = peer_python("trl")
        kept.write_text(
            json.dumps(asdict(timing.measure(lambda _: timing.trl_step(python, workload))))
        )
    return timing.Timing(**json.loads(kept.read_text()))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--peer", choices=["trl", "trl-tuned-with-vllm", "none"], default="trl")
    arguments = options.parse_args()
    work = Workload(arguments, lora_rank=16)
    written = write_probes(work.problems, work.sampler, work.settings)
    probes = probe_sets(work.problems, {w.problem.task_id: w.inputs for w in written})
    replies = {}

    with Judge() as judge:
        trainer = Trainer(work.model, judge, work.problems, probes, work.settings)

        def ours(seed: int) -> dict[str, float]:
            experience = trainer.explore(seed + 1)
            for attempt in experience.attempts:
                replies.setdefault(
                    attempt.problem.task_id, [c.tokens for c in attempt.group.completions]
                )
            metrics = trainer.learn(seed + 1, experience)
            return {
                "tokens": metrics["sampled_tokens"],
                **{name: metrics[name] for name in FIGURES},
            }

        timings = timing.alternate({"erpo": ours}, arguments.rounds)
    print(f"{work.name}, {work.model.dtype}, {timing.hardware()}")
    print(f"erpo's peak memory: {peak_gb():.1f} GB")
    if arguments.peer == "none":
        return
    if arguments.peer == "trl":
        timings["trl"] = [trl_timing(work.file("trl"))]
        print(f"trl: {timings['trl'][0]}")
    else:
        completions = [replies[problem.task_id] for problem in work.problems]
        update = trl_timing(work.file("trl-tuned", tuned=True, completions=completions))
        print(f"trl's update on erpo's first replies: {update}")
        with peer_side(work, "vllm-compiled") as vllm:
            samplings = timing.alternate({"vllm": vllm}, arguments.rounds)["vllm"]
        timings[arguments.peer] = [
            timing.Timing(
                {"seconds": update.seconds + s.seconds}, max(update.other_cores, s.other_cores)
            )
            for s in samplings
        ]
    timing.report(timings, "erpo", arguments.peer)


if __name__ == "__main__":
    main()
