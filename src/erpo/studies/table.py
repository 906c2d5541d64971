"""A table of a study file, whose errors name the file and the line."""

import tomllib
from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, Self

from erpo.errors import InputError, did_you_mean
from erpo.problems.files import read_text, read_toml
from erpo.problems.record import field_name

QUOTE_NAMES = 'A name with + or . needs quotes, as in [sets."mbpp+"].'


@dataclass(frozen=True)
class Table:
    values: dict[str, Any]
    """As written. `max-tokens` and `max_tokens` are one setting, which `names` resolves."""
    path: Path | None = None
    """None for flags, which are checked as a table is."""
    place: tuple[str, ...] = ()

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(read_toml(path), path)
        except InputError as error:
            hint = f" {QUOTE_NAMES}" if "table declaration" in str(error) else ""
            raise InputError(f"{error}{hint}") from None

    @property
    def folder(self) -> Path:
        """What its paths are relative to."""
        return self.path.resolve().parent if self.path else Path.cwd()

    def names(self, known: Collection[str], misplaced: dict[str, str]) -> dict[str, str]:
        """From each key's proper name to its spelling. `misplaced` says why a name is refused."""
        spellings: dict[str, str] = {}
        for key in self.values:
            name = field_name(key)
            if name in spellings:
                raise self.error(f"'{name}' is given twice.", key)
            if name in misplaced and name not in known:
                raise self.error(f"'{key}' {misplaced[name]}", key)
            if name not in known:
                hint = did_you_mean(name, known) or did_you_mean(name, misplaced)
                if self.place and isinstance(self.values[key], dict):
                    hint = f" {QUOTE_NAMES}"
                raise self.error(f"Unknown key '{key}'.{hint}", key)
            spellings[name] = key
        return spellings

    def tables(self, key: str) -> dict[str, Self]:
        """The tables `[key.NAME]`, of which there must be one at least."""
        tables = self.values.get(key)
        if not tables or not isinstance(tables, dict):
            raise self.error(f"A study needs at least one table [{key}.NAME].", key)
        inner = replace(self, values=tables, place=(key,))
        for name, values in tables.items():
            if not isinstance(values, dict):
                raise inner.error(f"'{name}' must be inside a table [{key}.NAME].", name)
        return {
            name: replace(self, values=values, place=(key, name)) for name, values in tables.items()
        }

    def error(self, message: str, *key: str) -> InputError:
        """About one key of the table, or about the table itself."""
        if self.path is None:
            return InputError(message)
        line = _line_of(self.path, (*self.place, *key))
        return InputError(f"{self.path}{f', line {line}' if line else ''}: {message}")


def _line_of(path: Path, keys: tuple[str, ...]) -> int | None:
    """tomllib keeps no positions, so this finds how many lines it takes to have the key."""
    lines = read_text(path).split("\n")

    def has_key(count: int) -> bool:
        for end in range(count, len(lines) + 1):
            try:
                reduce(getitem, keys, tomllib.loads("\n".join(lines[:end])))
            except KeyError:
                return False
            except tomllib.TOMLDecodeError:
                continue  # A value goes on in the next line.
            return True
        return False

    line = bisect_left(range(len(lines) + 1), True, key=has_key)
    return line if line <= len(lines) else None
