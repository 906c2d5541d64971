"""From a study's file and the flags to its sets and arms."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from erpo.errors import InputError, did_you_mean
from erpo.problems.hub import BENCHMARKS
from erpo.problems.record import field_name
from erpo.studies import keys
from erpo.studies.table import Table

SHIPPED = Path(__file__).with_name("shipped")
BASE, RUN, DEMO = "base", "run", "demo"
MOST_RUNS = 1000
KINDS = {"method", "selector"}
# Sets and arms become folders.
NAME = re.compile(r"\w[\w.+-]{0,59}")


@dataclass(frozen=True)
class ProblemSet:
    name: str
    source: str | None
    """None for the demo set."""
    numbers: str | None
    """'odd' or 'even': only the tasks whose ids end in such a number."""
    settings: dict[str, Any]


@dataclass(frozen=True)
class Arm:
    name: str
    settings: dict[str, Any]

    @property
    def trains(self) -> bool:
        return "selector" not in self.settings


@dataclass(frozen=True)
class Study:
    path: Path
    description: str
    seeds: list[int]
    settings: dict[str, Any]
    """Sets and arms have only what they change. Flags have been applied to all three."""
    sets: list[ProblemSet]
    """The first is adapted on."""
    arms: list[Arm]


def shipped_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}


def load_study(
    study: str | Path, flags: Mapping[str, Any], data: Mapping[str, str | Path]
) -> Study:
    """`flags` beat every part of the file, and `data` replaces the sources of sets by name."""
    path = _find(study)
    file = Table.read(path)
    settings = keys.read_settings(file, keys.OF_STUDY, ("description", "seeds", "sets", "arms"))
    given = keys.read_settings(Table(dict(flags)), keys.OF_STUDY | {"seed"})
    description, seeds = file.values.get("description", ""), _seeds(file)
    if not isinstance(description, str):
        raise file.error("The description must be text.", "description")
    if "seed" in given:
        seeds = [int(given.pop("seed"))]

    sets = [_set(name, table, given, data) for name, table in file.tables("sets").items()]
    names = [problem_set.name for problem_set in sets]
    for name in data.keys() - names:
        hint = did_you_mean(name, names) or f" Its sets are: {', '.join(names)}."
        raise InputError(f"--data: {path} has no set '{name}'.{hint}")
    # The flag -n says how many programs are sampled, and an arm's n among how many it picks.
    for_arms = {name: value for name, value in given.items() if name != "n"}
    arms = _arms(file, for_arms, MOST_RUNS // len(seeds))
    return Study(path, description, seeds, settings | given, sets, arms)


def _find(study: str | Path) -> Path:
    path, shipped = Path(study).expanduser(), shipped_studies()
    # Not `exists`: the directory of a study is often named after it.
    if path.is_file():
        return path
    if (name := str(study).removesuffix(".toml")) in shipped:
        return shipped[name]
    if path.suffix or len(path.parts) > 1:
        return path
    hint = did_you_mean(name, [*shipped, *map(str, Path().glob("*.toml"))])
    hint = hint or f" The shipped studies are: {', '.join(shipped)}."
    raise InputError(f"'{study}' is neither a file nor a shipped study.{hint}")


def _seeds(file: Table) -> list[int]:
    seeds = file.values.get("seeds", [0])
    are_integers = isinstance(seeds, list) and {type(seed) for seed in seeds} == {int}
    if not are_integers or len(set(seeds)) < len(seeds):
        raise file.error("seeds must list different whole numbers, such as [0, 1, 2].", "seeds")
    return list(seeds)


def _set(
    name: str, table: Table, flags: Mapping[str, Any], data: Mapping[str, str | Path]
) -> ProblemSet:
    _require_name(name, table, reserved=RUN)
    settings = keys.read_settings(table, keys.OF_SET, ("source", "numbers"))
    source, numbers = table.values.get("source", name), table.values.get("numbers")
    if not isinstance(source, str) or not source:
        raise table.error("source must be a path or a benchmark's name, in quotes.", "source")
    if numbers not in (None, "odd", "even"):
        raise table.error(f"numbers must be 'odd' or 'even', not {numbers!r}.", "numbers")
    found = _source(str(data[name]), Path.cwd()) if name in data else _source(source, table.folder)
    return ProblemSet(name, found, numbers, _overridden(settings, flags))


def _source(source: str, folder: Path) -> str | None:
    path = Path(source).expanduser()
    if source == DEMO:
        return None
    if source.lower() in BENCHMARKS:
        return source
    is_misspelt_name = not (path.suffix or len(path.parts) > 1 or (folder / path).exists())
    return source if is_misspelt_name and not path.exists() else str(folder / path)


def _arms(file: Table, flags: Mapping[str, Any], most: int) -> list[Arm]:
    arms: dict[str, Arm] = {}
    for name, table in file.tables("arms").items():
        _require_name(name, table, reserved=BASE)
        for arm in _crossed(name, table, flags, most - len(arms)):
            if arms.setdefault(arm.name.lower(), arm) is not arm:
                raise table.error(f"Two arms are named {arm.name}.")
            if (arm.settings.get("selector") == "reward-model") != ("reward_model" in arm.settings):
                raise table.error("selector = 'reward-model' and reward_model go together.")
    return list(arms.values())


def _crossed(name: str, table: Table, flags: Mapping[str, Any], most: int) -> Iterator[Arm]:
    """An arm for each combination of the table's lists, named after its values."""
    written = set(map(field_name, table.values))
    implied = {} if written & KINDS else {k: name for k in KINDS if name in keys.choices(k)}
    selects = "selector" in written or "selector" in implied
    names = table.names(keys.OF_SELECTING_ARM if selects else keys.OF_TRAINING_ARM, keys.MISPLACED)
    if not implied and not written & KINDS:
        methods, selectors = keys.choices("method"), keys.choices("selector")
        hint = did_you_mean(name, methods + selectors) or (
            f" The methods are {', '.join(methods)}, and the selectors {', '.join(selectors)}."
        )
        raise table.error(f"The arm {name} names no method or selector.{hint}")

    options: dict[str, list[Any]] = {}
    crossed = [s for s, key in names.items() if not keys.is_one_value(s, table.values[key])]
    for setting, key in names.items():
        values = table.values[key] if setting in crossed else [table.values[key]]
        if not values:
            raise table.error(f"{key} is an empty list.", key)
        if setting in crossed and setting in flags:
            raise table.error(f"The arms {name} differ in {key}, so a flag cannot set it.", key)
        options[setting] = [keys.checked(table, key, value) for value in values]
    if math.prod(map(len, options.values())) > most:
        raise table.error(f"A study has at most {MOST_RUNS:,} runs, counting arms times seeds.")

    for combination in itertools.product(*options.values()):
        settings = _overridden(dict(zip(options, combination, strict=True)), flags)
        yield Arm("-".join([name, *(label(settings[s]) for s in crossed)]), implied | settings)


def label(value: object) -> str:
    """A value as part of a folder's name. Of a path or a hub name, the last part."""
    return re.sub(r"[^\w.+-]", "_", str(value).rpartition("/")[2].lower())


def _overridden(settings: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    return {name: flags.get(name, value) for name, value in settings.items()}


def _require_name(name: str, table: Table, reserved: str) -> None:
    if not NAME.fullmatch(name):
        hint = " Put a path or a benchmark's name in source." if reserved == RUN else ""
        raise table.error(f"The name '{name}' must be up to 60 letters, digits or '.+-_'.{hint}")
    if name == reserved:
        raise table.error(f"The name '{name}' is taken. Choose another.")
