"""The one training loop: resume, step, watch for collapse, save."""

import math
from collections.abc import Callable, Mapping
from itertools import takewhile
from pathlib import Path
from statistics import fmean

from erpo.errors import BrokenModelError
from erpo.progress import say, time_left
from erpo.runs import layout
from erpo.runs.checkpoints import Checkpoints
from erpo.runs.files import Row, read_json, read_rows, write_json
from erpo.sampling.programs import DEFAULT_N
from erpo.training.health import Symptom, Vitals, worst_symptom
from erpo.training.step import Experience, Trainer
from erpo.training.trackers import logging_metrics

# Larger models are saved less often. The clock has no say, so a seed repeats its checkpoints.
WEIGHTS_SAVED_A_STEP = 500_000_000


def train(trainer: Trainer, start: Mapping[str, Vitals], run: Path) -> Row:
    """Leaves the policy at the checkpoint that the run keeps, and says which and why."""
    ranks, path = trainer.ranks, run / layout.TRAINING_RESULT
    checkpoints = Checkpoints(run, ranks)
    if not ranks.on_first(path.exists):
        done = max(checkpoints.steps(), default=0)
        trainer.restore(checkpoints.folder(done))
        history = ranks.on_first(lambda: read_rows(run / layout.METRICS)[:done])
        with logging_metrics(run, history, trainer.settings, ranks) as log:
            ending = _run_steps(trainer, start, done, history, checkpoints, log)
        ranks.on_first(lambda: write_json(path, ending))
    result: Row = ranks.on_first(lambda: read_json(path))
    checkpoints.keep_only([result["kept_step"]])
    trainer.policy.restore(checkpoints.folder(result["kept_step"]))
    return result


def _run_steps(
    trainer: Trainer,
    start: Mapping[str, Vitals],
    done: int,
    history: list[Row],
    checkpoints: Checkpoints,
    log: Callable[[Row], None],
) -> Row:
    steps = trainer.settings.steps
    healthy = history[-1]["healthy_checkpoint"] if history else 0
    trained = sum(weight.numel() for weight in trainer.policy.weights.values())
    save_every = math.ceil(trained / WEIGHTS_SAVED_A_STEP)

    # A step's samples show the health of the weights before it, so the last weights get a look too.
    for step in range(done + 1, steps + 2):
        try:
            experience = trainer.explore(step)
            symptom = _symptom(trainer, experience, start, history)
        except BrokenModelError:
            symptom = Symptom("the model's logits are no longer finite", severity=1)
        if symptom.collapsed:
            say(f"Training collapsed: {symptom.description}. Keeping step {healthy}.")
            return {"steps": step - 1, "kept_step": healthy, "collapse": symptom.description}
        if step > steps:
            break
        if symptom.healthy and step - 1 in checkpoints.steps():
            healthy = step - 1

        history.append(trainer.learn(step, experience) | {"healthy_checkpoint": healthy})
        log(history[-1])
        say(_progress_line(history, steps))
        if step % save_every == 0 or step == steps:
            checkpoints.save(step, trainer.save)
            checkpoints.keep_only([healthy, step])
    return {"steps": steps, "kept_step": steps, "collapse": None}


def _symptom(
    trainer: Trainer, experience: Experience, start: Mapping[str, Vitals], history: list[Row]
) -> Symptom:
    if not history:
        return Symptom("nothing has been trained yet", severity=0)
    now = experience.vitals
    before = [start[task_id] for task_id in now]
    compared = min(len(experience.attempts[0].programs), trainer.settings.n or DEFAULT_N)
    # One step of a small run proves little, but steps in a row at which nothing works add up.
    if not any(vitals.responsive for vitals in now.values()):
        compared *= 1 + len(list(takewhile(lambda row: not row["responsive"], history[:0:-1])))
    entropies = history[0]["surprisal"], experience.surprisal
    return worst_symptom(before, [*now.values()], compared, *entropies, trainer.replies_may_shrink)


def _progress_line(history: list[Row], steps: int) -> str:
    row = history[-1]
    figures = [
        f"{name} {row[name]:.3f}" for name in ("reward", "entropy", "loss") if row[name] is not None
    ]
    figures.append(f"{row['length']:.0f} tokens a reply")
    if row["skipped_updates"]:
        figures.append(f"{row['skipped_updates']} updates skipped as not finite")
    left = time_left(fmean(past["seconds"] for past in history[-5:]), steps - row["step"])
    return f"Step {row['step']}/{steps}: {', '.join(figures)}; {row['seconds']:.0f} s, {left}"
