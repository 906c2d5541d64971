"""Which settings may stand where in a study, and what their values must be."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from erpo.errors import did_you_mean
from erpo.problems.record import field_name
from erpo.settings import AdaptSettings, EvalSettings, SolveSettings
from erpo.studies.table import Table

_ADAPT, _SOLVE, _EVAL = (set(s.model_fields) for s in (AdaptSettings, SolveSettings, EvalSettings))
_FIELDS = SolveSettings.model_fields | AdaptSettings.model_fields
_UNUSED = {"config", "endpoint", "concurrency", "samples"}

# An arm cannot change how a model is evaluated, or the base would be no baseline for it.
OF_TRAINING_ARM = _ADAPT - _EVAL | {"probes"}
OF_SELECTING_ARM = _SOLVE - _EVAL | {"probes", "n"}
OF_SET = {"limit", "tasks", "since", "until", "n", "max_tokens", "max_prompt_tokens"}
OF_SET |= {"python", "time_limit", "memory_mb"}
OF_STUDY = (_ADAPT | _SOLVE) - _UNUSED - {"seed", "method", "selector", "reward_model"}

MISPLACED = {
    **dict.fromkeys(
        OF_STUDY | {"seeds", "description"},
        "holds for the whole study: put it at the top of the file, before any table.",
    ),
    **dict.fromkeys(OF_TRAINING_ARM, "belongs at the top of the file, or in an arm that trains."),
    **dict.fromkeys(OF_SELECTING_ARM - _ADAPT, "belongs in an arm that has a selector."),
    **dict.fromkeys(OF_SET, "belongs at the top of the file, or in a table [sets.NAME]."),
    **dict.fromkeys(("source", "numbers"), "belongs in a table [sets.NAME]."),
    **dict.fromkeys(_UNUSED, "has no use in a study."),
    "method": "belongs in an arm. One that is named after it, such as [arms.erpo], needs no more.",
    "seed": "is a list in a study: put seeds = [0] at the top of the file.",
}

PATHS = {"tasks", "probes"}
NAMES_OR_PATHS = {"model", "reward_model", "python"}


def read_settings(
    table: Table, known: Collection[str], others: Collection[str] = ()
) -> dict[str, Any]:
    """The table's settings by their proper names. Keys among `others` are left to the caller."""
    names = table.names({*known, *others}, MISPLACED)
    return {
        name: checked(table, key, table.values[key]) for name, key in names.items() if name in known
    }


def checked(table: Table, key: str, value: Any) -> Any:
    """The value as JSON of the setting's type, with a path made absolute."""
    name = field_name(key)
    if isinstance(value, Path):
        value = str(value)
    settings = AdaptSettings if name in _ADAPT else SolveSettings
    try:
        typed = settings.model_validate({name: value}).model_dump(mode="json")[name]
    except ValidationError as error:
        first, hint = error.errors()[0], ""
        if first["type"] == "literal_error":
            hint = did_you_mean(str(first["input"]), choices(name))
        if not is_one_value(name, value):
            hint = " Only an arm can have a list of values."
        raise table.error(f"{key} = {value!r} is wrong: {first['msg']}.{hint}", key) from None
    if typed is not None and name in PATHS:
        return str(table.folder / Path(typed).expanduser())
    if typed is not None and name in NAMES_OR_PATHS:
        return name_or_path(typed, table.folder)
    return typed


def is_one_value(name: str, value: Any) -> bool:
    """A list holds several, unless the setting itself takes a list."""
    return not isinstance(value, list) or isinstance(_FIELDS[name].default, tuple)


def choices(name: str) -> list[str]:
    """The words that a setting takes."""
    annotation = _FIELDS[name].annotation
    options = [word for option in get_args(annotation) for word in get_args(option) or [option]]
    return [word for word in options if isinstance(word, str)]


def name_or_path(value: str, folder: Path) -> str:
    """`Qwen/Qwen3-4B` and `python3` are names, unless something of that name is there."""
    path = Path(value).expanduser()
    is_path = value.startswith(".") or path.is_absolute() or (folder / path).exists()
    return str(folder / path) if is_path else value
