"""Writing so that a kill or a full disk at any moment leaves each file whole."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from erpo.errors import InputError

Row = dict[str, Any]


class DamagedFileError(InputError, ValueError):
    """A file that erpo wrote has been changed since, and is no longer JSON."""


def partial_path(path: Path) -> Path:
    """Where a file or folder is made, until it is whole and takes its own name."""
    return path.with_name(f".{path.name}.partial")


def sync_files(folder: Path) -> None:
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("r+b") as file:
            os.fsync(file.fileno())


def write_text(path: Path, text: str) -> None:
    """Replaces the file in one step."""
    partial = partial_path(path)
    partial.unlink(missing_ok=True)  # In someone else's run it could be a link to any file.
    try:
        with partial.open("w", encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return _decoded(path.read_bytes(), path)


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    write_text(path, _lines(rows))


def append_rows(path: Path, rows: Iterable[Row]) -> None:
    """The first rows appear whole or not at all, since they may say whose file it is."""
    if not path.exists() or not path.stat().st_size:
        write_rows(path, rows)
        return
    with path.open("a", encoding="utf-8") as file:
        file.write(_lines(rows))


def read_rows(path: Path) -> list[Row]:
    """The rows written so far. A last line that a kill cut short is not one."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [_decoded(line, path, number) for number, line in enumerate(lines, 1) if line.strip()]


def by_task(rows: Iterable[Row]) -> dict[str, list[Row]]:
    grouped: dict[str, list[Row]] = {}
    for row in rows:
        grouped.setdefault(row["task_id"], []).append(row)
    return grouped


def whole_tasks(rows: Iterable[Row], rows_of_task: dict[str, int]) -> dict[str, list[Row]]:
    """The tasks that have all their rows."""
    return {task: own for task, own in by_task(rows).items() if len(own) == rows_of_task.get(task)}


def resume_rows(
    path: Path, rows_of_task: dict[str, int], is_final: Callable[[Row], bool] = bool
) -> dict[str, list[Row]]:
    """The file's whole tasks. It is cut back to those, ready to append to."""
    whole = whole_tasks(filter(is_final, read_rows(path)), rows_of_task)
    if path.exists():
        write_rows(path, (row for rows in whole.values() for row in rows))
    return whole


@contextmanager
def sole_writer(out: Path) -> Iterator[Path]:
    """Keeps other commands from a file or folder that will be replaced. Gives its real path."""
    from filelock import FileLock, Timeout

    if out.exists() and not (out.is_file() or out.is_dir()):
        raise InputError(f"{out} is a device or a pipe. Choose another --out.")
    real = out.resolve()
    marker = real.parent / f".{real.name}.lock"
    lock = FileLock(marker, timeout=0)
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"Another command is using {out}.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}.") from None
    try:
        yield real
    finally:
        with suppress(OSError):  # On Windows it goes when it is released.
            marker.unlink()
        lock.release()


def _decoded(data: bytes, path: Path, line: int | None = None) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        where = f"{path}, line {line}" if line else path
        raise DamagedFileError(f"{where}: damaged; it is no longer the JSON erpo wrote.") from None


def _lines(rows: Iterable[Row]) -> str:
    return "".join(json.dumps(row, allow_nan=False) + "\n" for row in rows)
