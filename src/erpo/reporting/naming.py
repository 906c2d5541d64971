"""Naming runs: by their method or their study's arm, and by what else sets them apart."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from erpo.reporting.arms import Training
from erpo.runs.directory import binding_settings
from erpo.runs.files import Row

SAMPLING = ("temperature", "top_p", "top_k", "max_tokens", "begin_reply")
JUDGING = ("time_limit", "memory_mb", "exact_judge")
# Runs that differ only in these are one arm.
UNNAMED = {"method", "seed", "n", "device", "python"}


def told_apart(labels: Sequence[str], details: Sequence[Row]) -> list[str]:
    """Each label, with those details that differ among its namesakes."""
    names = []
    for label, own in zip(labels, details, strict=True):
        namesakes = [row for other, row in zip(labels, details, strict=True) if other == label]
        differing = [
            f"{name} {'default' if value is None else value}"
            for name, value in own.items()
            if any(row.get(name, value) != value for row in namesakes)
        ]
        names.append(f"{label} ({', '.join(differing)})" if differing else label)
    return names


def training_names(runs: Sequence[Training]) -> list[str]:
    """Runs share a name only if they differ in their seed and in nothing else that matters."""
    details = [
        {name: value for name, value in binding_settings(run.record).items() if name not in UNNAMED}
        | {"on": Path(run.record["source"]).name}
        for run in runs
    ]
    names = told_apart([run.arm for run in runs], details)
    return with_folders(names, [run.settings["seed"] for run in runs], [r.folder for r in runs])


def with_folders(names: Sequence[str], seeds: Sequence[int], folders: Sequence[Path]) -> list[str]:
    """Where a name and a seed occur twice, only the folder is left to tell them apart."""
    counts = Counter(zip(names, seeds, strict=True))
    return [
        f"{name} ({folder})" if counts[name, seed] > 1 else name
        for name, seed, folder in zip(names, seeds, folders, strict=True)
    ]


def run_named_by(record: Row, trainings: Sequence[Training]) -> Training | None:
    """The run whose model an evaluation loaded. The path is as typed, from a folder unknown now."""
    model = Path(record["settings"]["model"]).expanduser()
    if model.exists():
        return next((run for run in trainings if model.samefile(run.folder)), None)
    if not record["hashes"].get("model") or record["settings"]["endpoint"]:
        return None  # It was no folder.
    for start in range(len(model.parts)):
        tail = model.parts[start:]
        found = [run for run in trainings if run.folder.resolve().parts[-len(tail) :] == tail]
        if found:
            return found[0] if len(found) == 1 else None
    return None
