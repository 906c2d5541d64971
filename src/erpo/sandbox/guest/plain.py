"""Values as plain data: JSON, with one-key objects for the types that JSON lacks."""

from __future__ import annotations

import json
import sys
from collections.abc import ItemsView, KeysView
from itertools import chain
from typing import Any

MAX_DEPTH = 100
MAX_NODES = 2_000_000

_AS_THEY_ARE = frozenset({str, float, bool, type(None)})
_CONTAINERS = (list, tuple, set, frozenset, dict)
_DECIMAL_BITS = 4096


class TooDeepError(ValueError):
    """The value contains itself, or is nested past the limit."""


class Opaque:
    """Stands for an object that is not data. It keeps its truth value and equals nothing."""

    def __init__(self, type_name: str, truth: bool) -> None:
        self.type_name = str(type_name)[:80]
        self.truth = bool(truth)

    def __bool__(self) -> bool:
        return self.truth

    def __eq__(self, other: object) -> bool:
        return False

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return f"<{ascii(self.type_name)[1:-1]} object>"


def encode(value: Any) -> bytes:
    """One line, without its end."""
    return _to_json(_tagged(value, MAX_DEPTH)).encode()


def decode(line: bytes) -> Any:
    """The value in a line that a program may have forged. Raises ValueError if it is bad."""
    try:
        value = _from_json(line.decode())
    except (TypeError, KeyError, OverflowError, RecursionError) as error:
        raise ValueError(f"not plain data: {type(error).__name__}") from None
    if line.count(b"[") > MAX_DEPTH:
        _check_depth(value)
    return value


def _tagged(value: Any, room: int) -> Any:
    if type(value) in _AS_THEY_ARE or isinstance(value, (str, float)):
        return value
    if isinstance(value, int):
        return value if value.bit_length() < _DECIMAL_BITS else {"int": hex(value)}
    if not room:
        raise TooDeepError
    if isinstance(value, list):
        # Large results are mostly tables, and this keeps them out of Python's own loops.
        rows = set(map(type, value))
        if rows in ({list}, {tuple}) and _need_no_tags(list(chain.from_iterable(value))):
            return {"tuples": value} if tuple in rows else value
        return _all_tagged(value, room)
    if isinstance(value, tuple):
        return {"tuple": _all_tagged(value, room)}
    if isinstance(value, dict):
        return {"dict": [_all_tagged(value.keys(), room), _all_tagged(value.values(), room)]}
    if isinstance(value, frozenset):
        return {"frozenset": _all_tagged(value, room)}
    if isinstance(value, (set, KeysView)):
        return {"set": _all_tagged(value, room)}
    if isinstance(value, (bytes, bytearray)):
        return {"bytes": value.hex()}
    if isinstance(value, complex):
        return {"complex": [value.real, value.imag]}
    if isinstance(value, Opaque):
        return {"opaque": [value.type_name, value.truth]}
    return _tagged(_as_builtin(value), room - 1)


def _all_tagged(collection: Any, room: int) -> list[Any]:
    items = list(collection)
    return items if _need_no_tags(items) else [_tagged(item, room - 1) for item in items]


def _need_no_tags(items: list[Any]) -> bool:
    kinds = set(map(type, items))
    if int not in kinds:
        return kinds <= _AS_THEY_ARE
    integers = items if kinds == {int} else [item for item in items if type(item) is int]
    longest = max(map(int.bit_length, integers))
    return kinds - {int} <= _AS_THEY_ARE and longest < _DECIMAL_BITS


def _as_builtin(value: Any) -> Any:
    if is_a(value, "numpy", "ndarray") or is_a(value, "numpy", "generic"):
        return float(value) if is_a(value, "numpy", "floating") else value.tolist()
    if is_a(value, "fractions", "Fraction") or is_a(value, "decimal", "Decimal"):
        return int(value) if str(value)[-1].isdigit() and value == int(value) else float(value)
    if isinstance(value, ItemsView) and all(item.__hash__ for _, item in value):
        return set(value)
    if all(hasattr(value, name) for name in ("val", "left", "right")):
        return _tree_values(value)
    if hasattr(value, "val") and hasattr(value, "next"):
        return _list_values(value)
    try:
        return Opaque(type(value).__name__, bool(value))
    except ValueError:  # A table has no truth value.
        return Opaque(type(value).__name__, True)


def is_a(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _list_values(node: Any) -> list[Any]:
    values = []
    while node is not None:
        values.append(node.val)
        node = node.next
        if len(values) > MAX_NODES:
            raise TooDeepError
    return values


def _tree_values(root: Any) -> list[Any]:
    """Level by level, with None for a missing child, as LeetCode writes trees."""
    nodes = [root]
    for node in nodes:
        if node is not None:
            nodes += (node.left, node.right)
        if len(nodes) > MAX_NODES:
            raise TooDeepError
    while nodes[-1] is None:
        nodes.pop()
    return [None if node is None else node.val for node in nodes]


_READERS: dict[str, Any] = {
    "int": lambda digits: int(digits, 16),
    "tuple": tuple,
    "tuples": lambda rows: list(map(tuple, rows)),
    "dict": lambda columns: dict(zip(*columns)),  # noqa: B905 (`strict` needs Python 3.10)
    "set": set,
    "frozenset": frozenset,
    "bytes": bytes.fromhex,
    "complex": lambda parts: complex(*parts),
    "opaque": lambda parts: Opaque(*parts),
}


def _untagged(tagged: dict[str, Any]) -> Any:
    ((tag, content),) = tagged.items()
    return _READERS[tag](content)


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 2):
        if set(map(type, level)).isdisjoint(_CONTAINERS):
            return
        nested = [item for item in level if isinstance(item, _CONTAINERS)]
        level = list(chain.from_iterable(nested))
        level += [item for pairs in nested if isinstance(pairs, dict) for item in pairs.values()]
    raise TooDeepError("the value is nested too deeply")


_to_json = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode
_from_json = json.JSONDecoder(object_hook=_untagged).decode
