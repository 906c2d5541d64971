"""A run directory: whose it is, what it was started with, and that one command has it at a time."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

from erpo.errors import InputError
from erpo.problems.folders import source_files
from erpo.problems.problem import Problem
from erpo.ranks import ALONE, Ranks
from erpo.runs import layout
from erpo.runs.files import partial_path, read_json, write_json
from erpo.settings import Settings, flag_of, unused_by
from erpo.shortages import explaining_shortages

FORMAT = 1
LIBRARIES = ("erpo", "torch", "transformers", "peft", "accelerate")
# These change a result only by chance or rounding, or through something else that is compared.
FREE_SETTINGS = frozenset(
    {"workers", "concurrency", "endpoint", "config", "preset", "tasks", "samples", "probes"}
    | {"sampler", "parallel", "offload", "trackers"}
)
# How runs behaved before each of these settings existed, where that is not its default now.
BEFORE_THE_SETTING = {"sampler": "local", "slack": False}


def read_record(folder: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = read_json(folder / layout.RECORD)
        version = int(record["erpo_format"])
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder} is not a run directory of erpo's.") from None
    if version > FORMAT:
        raise InputError(
            f"{folder} was written by a newer erpo (format {version}). Upgrade to open it."
        )
    return record


def earlier_record(folder: Path) -> dict[str, Any] | None:
    """That of the run to resume. A start that failed before it stored anything binds no one."""
    if not (folder / layout.RECORD).exists():
        return None
    record = read_record(folder)
    stored = (path for path in folder.iterdir() if path.suffix != ".partial")
    return record if any(p.name != layout.RECORD and p.lstat().st_size for p in stored) else None


def stored_settings(record: dict[str, Any]) -> dict[str, Any]:
    return BEFORE_THE_SETTING | dict(record["settings"])


def binding_settings(record: dict[str, Any]) -> dict[str, Any]:
    """Those that decide a run's result."""
    settings = stored_settings(record)
    free = FREE_SETTINGS | unused_by(settings.get("method"))
    return {name: value for name, value in settings.items() if name not in free}


def describe_run(
    command: str, settings: Settings, source: str | Path | None, problems: Sequence[Problem]
) -> dict[str, Any]:
    values = settings.model_dump(mode="json")
    inputs = {"problems": source, "samples": values.get("samples"), "probes": values.get("probes")}
    return {
        "erpo_format": FORMAT,
        "command": command,
        "source": str(source or "demo"),
        "problems": len(problems),
        "settings": values,
        "hashes": {
            "problem ids": hashlib.sha256(repr([p.task_id for p in problems]).encode()).hexdigest(),
            **{f"{name} file": _content_hash(path) for name, path in inputs.items()},
            "model": _model_stamp(settings.model, values.get("endpoint")),
        },
        "versions": {name: _version(name) for name in LIBRARIES},
    }


@contextmanager
def open_run(folder: Path, record: dict[str, Any], ranks: Ranks = ALONE) -> Iterator[None]:
    """Starts a run in an empty folder, or resumes the same run. The first rank holds the lock."""
    with ExitStack() as held, explaining_shortages():
        ranks.on_first(lambda: held.enter_context(_claimed(folder, record)))
        yield


@contextmanager
def _claimed(folder: Path, record: dict[str, Any]) -> Iterator[None]:
    with _locked(folder):
        names = {path.name for path in folder.iterdir()}
        if layout.RECORD not in names and names - {partial_path(folder / layout.RECORD).name}:
            raise InputError(f"{folder} holds files that are not erpo's. Choose another --out.")
        if earlier := earlier_record(folder):
            refuse_differences(folder, earlier, record)
        else:
            with refusing_unwritable(folder):
                write_json(folder / layout.RECORD, record)
        yield


def refuse_differences(where: Path, earlier: dict[str, Any], record: dict[str, Any]) -> None:
    if earlier["command"] != record["command"]:
        raise InputError(f"{where} is from `erpo {earlier['command']}`. Choose another --out.")
    differences = [
        f"{flag_of(name)} was {was} and is now {now}"
        for name, was in binding_settings(earlier).items()
        if was != (now := record["settings"].get(name, was))
    ] or [
        f"its {name} changed"
        for name, was in earlier["hashes"].items()
        if was != record["hashes"][name]
    ]
    if differences:
        raise InputError(
            f"Cannot resume {where}: {'; '.join(differences)}. Undo that, or choose another --out."
        )


@contextmanager
def refusing_unwritable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}.") from None


def make_folder(folder: Path) -> None:
    with refusing_unwritable(folder):
        folder.mkdir(parents=True, exist_ok=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    import fcntl  # Only where programs can run, which is where run directories are written.

    make_folder(folder)
    with refusing_unwritable(folder):
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another command is using {folder}.") from None
        yield
    finally:
        os.close(descriptor)


def _content_hash(source: str | Path | None) -> str | None:
    """A benchmark's name stands for a pinned file."""
    if source is None or not Path(source).exists():
        return None if source is None else str(source)
    digest = hashlib.sha256()
    for path in source_files(Path(source)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _model_stamp(model: str | None, endpoint: str | None) -> object:
    """Tells apart what one name can stand for. Weights are too large to hash at every start."""
    if endpoint or not model:
        return bool(endpoint)
    folder = Path(model).expanduser()
    files = [*folder.glob("*.safetensors"), *folder.glob(f"{layout.CHECKPOINTS}/*/*.safetensors")]
    return sorted([file.stat().st_size, file.stat().st_mtime_ns] for file in files)


def _version(library: str) -> str | None:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None
