"""Naming runs that no study has named: by their method, and by what else sets them apart."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from erpo.reporting.arms import Training
from erpo.runs.directory import FREE_SETTINGS
from erpo.runs.files import Row

SAMPLING = ("temperature", "top_p", "top_k", "max_tokens", "begin_reply")
# Runs that differ only in these are one arm.
UNNAMED = FREE_SETTINGS | {"method", "seed", "n", "device", "python"}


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


def training_names(records: Mapping[Path, Row]) -> list[str]:
    details = [
        {name: value for name, value in record["settings"].items() if name not in UNNAMED}
        | {"on": Path(record["source"]).name}
        for record in records.values()
    ]
    return told_apart([record["settings"]["method"] for record in records.values()], details)


def run_named_by(record: Row, trainings: Sequence[Training]) -> Training | None:
    """The run whose model an evaluation loaded. The path is as typed, from a folder unknown now."""
    if not record["settings"]["model"]:
        return None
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
