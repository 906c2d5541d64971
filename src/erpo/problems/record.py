"""One record of a file, with typed fields and errors that say where it came from."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from erpo.errors import InputError, did_you_mean
from erpo.judging.literals import parse_literal
from erpo.problems import limits


def _integer(digits: str) -> int:
    if len(digits) > limits.INTEGER_DIGITS:
        raise ValueError(f"an integer has more than {limits.INTEGER_DIGITS:,} digits")
    return int(Decimal(digits))


_LONG_INTEGERS = json.JSONDecoder(parse_int=_integer)
_PLAIN = json.JSONDecoder()


def decode_json_at(text: str, position: int) -> tuple[Any, int]:
    """The JSON value at a position, and where it ends. Raises ValueError if it is bad."""
    try:
        try:
            return _PLAIN.raw_decode(text, position)
        except json.JSONDecodeError:
            raise
        except ValueError:  # Python refuses integers of over 4,300 digits; tests have longer ones.
            return _LONG_INTEGERS.raw_decode(text, position)
    except RecursionError:
        raise ValueError(f"nested more than {limits.NESTING} deep") from None


def decode_json(text: str) -> Any:
    value, end = decode_json_at(text, len(text) - len(text.lstrip()))
    if text[end:].strip():
        raise json.JSONDecodeError("Extra data", text, end)
    return value


def _decode_cell(text: str) -> Any:
    """JSON, or a list as pandas writes it to CSV: in Python's notation."""
    try:
        return decode_json(text)
    except json.JSONDecodeError:
        if len(text) <= limits.SAMPLE_CHARACTERS:
            with suppress(ValueError):
                return parse_literal(text)
        raise


def check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(limits.NESTING + 1):
        members = (item.values() if isinstance(item, dict) else item for item in level)
        containers = (group for group in members if not isinstance(group, str | int | float | None))
        level = [
            item for group in containers for item in group if isinstance(item, list | tuple | dict)
        ]
        if not level:
            return
    raise ValueError(f"nested more than {limits.NESTING} deep")


@lru_cache(maxsize=1024, typed=True)
def field_name(header: object) -> str:
    """`Task ID` and `task-id` both name `task_id`."""
    return re.sub(r"[\s-]+", "_", str(header).strip().lower())


class Record:
    """A value that is callable is read only when asked for. Null counts as absent."""

    def __init__(self, where: str, fields: Mapping[str, Any], index: int = 0) -> None:
        self.where = where
        self.fields = {field_name(name): value for name, value in fields.items()}
        self.index = index

    def __contains__(self, name: str) -> bool:
        return self.fields.get(name) is not None

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.where}: {cause}")

    def get(self, name: str, default: Any = None) -> Any:
        value = self.fields.get(name)
        if value is None:
            return default
        return value() if callable(value) else value

    def require(self, name: str) -> Any:
        if name not in self:
            raise self.missing(name)
        return self.get(name)

    def missing(self, *names: str) -> InputError:
        """The error for a record that has none of these fields."""
        if empty := [name for name in names if name in self.fields]:
            return self.error(f"'{empty[0]}' is empty.")
        hints = ((name, did_you_mean(name, names)) for name in self.fields)
        hint = next((f" It has '{name}'.{hint}" for name, hint in hints if hint), "")
        hint = hint or f" Its fields are: {', '.join(self.fields)[:300] or 'none'}."
        return self.error(f"the record has no {' or '.join(map(repr, names))}.{hint}")

    def text(self, name: str, default: str | None = None) -> str:
        value = self.require(name) if default is None else self.get(name, default)
        if not isinstance(value, str):
            raise self.error(f"'{name}' must be text, not {type(value).__name__}.")
        return value

    def identifier(self, name: str) -> str:
        value = self.require(name)
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if type(value) not in (str, int) or not str(value).strip():
            raise self.error(f"'{name}' must be a name or a whole number, not {value!r:.60}.")
        return str(value).strip()

    def items(self, name: str) -> list[Any]:
        """A list, which a table stores as JSON text; empty if absent."""
        return list(self._container(name, list, "a list") or [])

    def texts(self, name: str) -> list[str]:
        values = self.items(name)
        if not all(isinstance(value, str) for value in values):
            raise self.error(f"'{name}' must be a list of strings.")
        return values

    def nested(self, name: str) -> "Record":
        """An object, which a table stores as JSON text; empty if absent."""
        return Record(f"{self.where}, in '{name}'", self._container(name, dict, "an object") or {})

    def _container(self, name: str, kind: type, description: str) -> Any:
        value = self.get(name)
        if isinstance(value, str):
            try:
                value = _decode_cell(value) if value.strip() else None
            except ValueError as error:
                raise self.error(f"'{name}' must be {description} in JSON: {error}.") from None
        if value is not None and not isinstance(value, kind):
            raise self.error(f"'{name}' must be {description}, not {type(value).__name__}.")
        return value

    def number(self, name: str) -> float | None:
        value = self.get(name)
        try:
            return None if value is None else float(value)
        except (TypeError, ValueError, OverflowError):
            raise self.error(f"'{name}' must be a number, not {value!r:.60}.") from None

    def day(self, name: str) -> date | None:
        value = self.get(name)
        year_first = str(value).strip().replace("/", "-")
        try:
            return datetime.fromisoformat(year_first).date() if value else None
        except ValueError:
            raise self.error(f"'{name}' must be like 2025-01-31, not {value!r:.60}.") from None

    def refuse_misspelt(self, expected: Iterable[str], others: Iterable[str] = ()) -> None:
        """More fields are welcome, but not one that is nearly an expected field that is absent."""
        absent = [name for name in expected if name not in self.fields]
        for name in sorted(self.fields.keys() - {*expected, *others}):
            near = [known for known in absent if _is_slip(name, known)]
            if near:
                raise self.error(f"unknown field '{name}'.{did_you_mean(name, near)}")


def _is_slip(name: str, known: str) -> bool:
    """Whether they differ by one letter added, dropped or changed, or by the order of letters."""
    if abs(len(name) - len(known)) > 1:
        return False
    drops = [{word[:i] + word[i + 1 :] for i in range(len(word) + 1)} for word in (name, known)]
    return bool(drops[0] & drops[1]) or sorted(name) == sorted(known)
