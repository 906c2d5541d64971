"""How time and memory grow: with problems and samples, the loss's terms, steps and long replies."""

import random
import tempfile
import time
from pathlib import Path

import psutil
import timing
from workloads import Workload, parser, peak_gb

from erpo.judging.judge import Judge
from erpo.probes.parsing import probe_set
from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.random_model import save_random_model
from erpo.sampling.weights import Weights
from erpo.settings import AdaptSettings
from erpo.training.methods import objective_of
from erpo.training.micro_batches import Rollout
from erpo.training.policy import Policy
from erpo.training.step import Trainer

QWEN3_VOCABULARY = 152_000


def trainer_of(work: Workload, judge: Judge, problems: int, **changes: float) -> Trainer:
    chosen = work.candidates[:problems]
    probes = {problem.task_id: probe_set(problem, []) for problem in chosen}
    return Trainer(work.model, judge, chosen, probes, work.settings.model_copy(update=changes))


def tenfold(work: Workload, judge: Judge) -> None:
    """Ten small steps against one ten times their size, so that both see the same problems."""

    def seconds(problems: int, per_step: int, n: int, steps: int) -> float:
        # Without learning, every size is timed on the same model.
        trainer = trainer_of(
            work, judge, problems, problems_per_step=per_step, group_size=n, learning_rate=1e-12
        )
        started = time.perf_counter()
        for step in range(1, steps + 1):
            trainer.learn(step, trainer.explore(step))
        return (time.perf_counter() - started) / steps

    seconds(1, 1, 8, 2)
    for name, small, large in (
        ("problems", seconds(20, 2, 8, 10), seconds(20, 20, 8, 1)),
        ("samples", seconds(2, 2, 8, 3), seconds(2, 2, 80, 1)),
    ):
        print(f"ten times the {name}: {small:.1f} s to {large:.1f} s, {large / small:.1f}x")


def terms(work: Workload, judge: Judge) -> None:
    """One step's samples, learned from with and without the KL term and an active ceiling."""

    def trainer(kl_weight: float, ceiling: float) -> Trainer:
        changes = {"kl_weight": kl_weight, "entropy_ceiling": ceiling, "learning_rate": 1e-12}
        made = trainer_of(work, judge, work.shape.problems, **changes)
        # A small update first, so that an active ceiling is expected, as in most of its steps.
        made.policy.update([Rollout((1, 2), (3, 4), (-9.0, -9.0), 1.0)], 1e-12)
        return made

    experience = trainer(0, 99).explore(1)
    print(f"{work.name}: sampling {experience.sampling_seconds:.1f} s", flush=True)
    for name, *chosen in (("neither", 0, 99), ("KL", 0.001, 99), ("KL and ceiling", 0.001, 0)):
        metrics = trainer(*chosen).learn(1, experience)
        seconds, tokens = metrics["update_seconds"], metrics["sampled_tokens"]
        print(f"update on {tokens} tokens with {name}: {seconds:.1f} s", flush=True)


def fifty_steps(work: Workload, judge: Judge, problems_per_step: int) -> None:
    trainer = trainer_of(work, judge, 48, problems_per_step=problems_per_step, kl_weight=0.001)
    for step in range(1, 51):
        metrics = trainer.learn(step, trainer.explore(step))
        resident = psutil.Process().memory_info().rss / 1e9
        print(
            f"step {step}: {metrics['sampled_tokens']} tokens, "
            f"{resident:.2f} GB, peak {peak_gb():.2f} GB",
            flush=True,
        )


def long_replies() -> None:
    """One update of the paper's shape on a tiny Qwen3. Random tokens share no prefix."""
    chance, settings = random.Random(0), AdaptSettings(lora_rank=0, entropy_ceiling=99)

    def tokens(count: int) -> tuple[int, ...]:
        return tuple(chance.choices(range(QWEN3_VOCABULARY), k=count))

    with tempfile.TemporaryDirectory() as folder:
        name = save_random_model(Path(folder), "qwen3", vocab_size=QWEN3_VOCABULARY)
        policy = Policy(LocalModel(Weights(name), lora_rank=0), objective_of(settings), settings)
        prompt = tokens(2048)
        rollouts = [
            Rollout(prompt, tokens(8192), (-12.0,) * 8192, chance.gauss()) for _ in range(16)
        ]
        print(policy.update(rollouts, 1e-6), f"peak {peak_gb():.2f} GB")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("check", choices=["tenfold", "terms", "fifty-steps", "long-replies"])
    options.add_argument("--problems-per-step", type=int, default=12)
    arguments = options.parse_args()
    print(timing.hardware())
    if arguments.check == "long-replies":
        return long_replies()
    work = Workload(arguments, lora_rank=16)
    with Judge() as judge:
        if arguments.check == "tenfold":
            return tenfold(work, judge)
        if arguments.check == "terms":
            return terms(work, judge)
        return fifty_steps(work, judge, arguments.problems_per_step)


if __name__ == "__main__":
    main()
