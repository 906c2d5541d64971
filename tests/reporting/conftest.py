"""Run directories with chosen verdicts, summarised by the code that summarises real ones."""

from pathlib import Path

import numpy as np
import pytest

from erpo.evaluation.summary import (
    counted,
    summarise_calibration,
    summarise_change,
    summarise_verdicts,
)
from erpo.runs.files import read_json, write_json, write_rows

RECORD = read_json(Path(__file__).parents[1] / "runs/format-1/finished/run.json")
STATUSES = {"P": "passed", "w": "wrong_answer", "e": "runtime_error", "c": "cut_off"}
SCORES = {"P": 1.0, "w": 0.5, "e": 0.0, "c": 0.0}


class Runs:
    """Verdicts are a string a problem and a letter a sample, as in STATUSES."""

    def __init__(self, folder):
        self.folder = folder

    def adapt(self, name, before, after, *, metrics=None, scores=SCORES, collapse=None, **given):
        run, text = self._start(name, "adapt", before, given)
        summaries = {
            side: self._measure(run / side, verdicts, scores, text)
            for side, verdicts in (("before", before), ("after", after))
        }
        step = {"seconds": 30.0, "reward": 0.5, "entropy": 0.4, "length": 50.0, "loss": 0.1}
        grouped = {"tied_groups": 0.25, "positive_share": 0.125, "distinct_programs": 0.75}
        steps = [
            {"step": number, **step, **more}
            for number, more in enumerate(metrics or [grouped] * 4, 1)
        ]
        write_rows(run / "metrics.jsonl", steps)
        summary = {
            "steps": len(steps),
            "kept_step": 1 if collapse else len(steps),
            "collapse": collapse,
            "skipped": {},
            "change": summarise_change(*(passes for _, passes in summaries.values())),
        }
        write_json(run / "summary.json", summary | {s: row for s, (row, _) in summaries.items()})
        return run

    def eval(self, name, verdicts, **given):
        run, text = self._start(name, "eval", verdicts, {"samples": None, "endpoint": None} | given)
        write_json(run / "summary.json", self._measure(run, verdicts, None, text)[0])
        return run

    def random(self, problems, shift=0.0, seed=0):
        """The same problems each time, with their log-odds to be solved moved by `shift`."""
        odds = np.random.default_rng(0).normal(-2, 3, (problems, 1)) + shift
        rng = np.random.default_rng(seed)
        passed = rng.logistic(size=(problems, 16)) < odds
        return list(map("".join, np.where(passed, "P", rng.choice(list("wwwec"), passed.shape))))

    def _start(self, name, command, verdicts, settings):
        run = self.folder / name
        run.mkdir(parents=True)
        source, dates = settings.pop("source", "tasks"), settings.pop("dates", None)
        text = settings.pop("text", "")
        hashes = {"problem ids": str(len(verdicts)), "problems file": source, "model": [[1, 1]]}
        record = {"command": command, "source": source, "hashes": hashes}
        write_json(run / "run.json", RECORD | record | {"settings": RECORD["settings"] | settings})
        write_rows(
            run / "problems.jsonl",
            (
                {"task_id": f"t{i}", "prompt": f"Task {i}. {text}", "contest_date": day}
                for i, day in enumerate(dates or [None] * len(verdicts))
            ),
        )
        return run, text

    def _measure(self, folder, letters, scores, text):
        folder.mkdir(exist_ok=True)
        groups = {f"t{i}": group for i, group in enumerate(letters)}
        verdicts = {
            task: [
                {"task_id": task, "passed": x == "P", "status": STATUSES[x], "hidden_tests": True}
                for x in group
            ]
            for task, group in groups.items()
        }
        write_rows(folder / "verdicts.jsonl", (row for rows in verdicts.values() for row in rows))
        write_rows(
            folder / "samples.jsonl",
            (
                {"task_id": task, "solution": f"# {x}{place}\n{text}"}
                for task, group in groups.items()
                for place, x in enumerate(group)
            ),
        )
        passes, summary = counted(verdicts), summarise_verdicts([], verdicts) | {"length": 50.0}
        if scores:
            scored = {task: [scores[x] for x in group] for task, group in groups.items()}
            write_rows(
                folder / "scores.jsonl", ({"task_id": t, "scores": s} for t, s in scored.items())
            )
            summary |= summarise_calibration(passes, scored)
        return summary, passes


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Runs(Path())


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing is most of a report's time, and tests of its figures need none."""
    for module in ("files", "drawing"):  # In this order, or the first would import the stand-in.
        monkeypatch.setattr(f"erpo.reporting.{module}.picture", lambda *_, **__: b"")
