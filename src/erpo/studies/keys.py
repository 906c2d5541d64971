"""Which settings may stand where in a study, and what their values must be."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from erpo.errors import did_you_mean
from erpo.settings import AdaptSettings, EvalSettings, SolveSettings
from erpo.studies.table import Table

_ADAPT, _SOLVE, _EVAL = (set(s.model_fields) for s in (AdaptSettings, SolveSettings, EvalSettings))
_UNUSED = {"config", "endpoint", "concurrency", "samples"}

# An arm cannot change how a model is evaluated, or the base would be no baseline for it.
OF_TRAINING_ARM = _ADAPT - _EVAL | {"probes"}
OF_SELECTING_ARM = _SOLVE - _EVAL | {"probes", "n"}
OF_SET = {"limit", "tasks", "since", "until", "n", "max_tokens", "max_prompt_tokens"}
OF_SET |= {"python", "time_limit", "memory_mb"}
OF_STUDY = (_ADAPT | _SOLVE) - _UNUSED - {"seed", "selector", "reward_model"}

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
    """The value, with a path made absolute."""
    name = key.replace("-", "_")
    if isinstance(value, Path):
        value = str(value)
    if cause := fault(name, value):
        raise table.error(f"{key} = {value!r} is wrong: {cause}", key)
    if value is not None and name in PATHS:
        return str(table.folder / Path(value).expanduser())
    if value is not None and name in NAMES_OR_PATHS:
        return name_or_path(value, table.folder)
    return value


def fault(name: str, value: Any) -> str | None:
    settings = AdaptSettings if name in _ADAPT else SolveSettings
    try:
        settings.model_validate({name: value})
    except ValidationError as error:
        for found in error.errors():
            if found["loc"][:1] == (name,):
                hint = did_you_mean(value, choices(name)) if isinstance(value, str) else ""
                if found["type"] != "list_type" and isinstance(value, list):
                    hint = " Only an arm can have a list of values."
                return f"{found['msg']}.{hint}"
    return None


def choices(name: str) -> list[str]:
    """The words that a setting takes."""
    annotation = (SolveSettings.model_fields | AdaptSettings.model_fields)[name].annotation
    options = [word for option in get_args(annotation) for word in get_args(option) or [option]]
    return [word for word in options if isinstance(word, str)]


def name_or_path(value: str, folder: Path) -> str:
    """`Qwen/Qwen3-4B` and `python3` are names, unless something of that name is there."""
    path = Path(value).expanduser()
    is_path = value.startswith(".") or path.is_absolute() or (folder / path).exists()
    return str(folder / path) if is_path else value
