"""From what the user calls a model to where its weights are."""

from dataclasses import replace
from pathlib import Path

from erpo.errors import InputError
from erpo.runs import layout
from erpo.runs.checkpoints import Checkpoints
from erpo.runs.directory import read_record
from erpo.runs.files import read_json
from erpo.sampling.weights import Weights

ADAPTER_CONFIG = "adapter_config.json"


def find_weights(model: str, seen: frozenset[Path] = frozenset()) -> Weights:
    """A hub name, a model's folder, an adapter's folder or a run directory."""
    folder = Path(model).expanduser()
    if folder.resolve() in seen:
        raise InputError(f"The model {model} names itself as its own base.")
    seen |= {folder.resolve()}
    if (folder / layout.RECORD).exists():
        checkpoint = Checkpoints(folder).folder(kept_step(folder))
        name = checkpoint or _named_model(folder / layout.RECORD, "starting_model")
        return find_weights(str(name), seen)
    if (folder / ADAPTER_CONFIG).exists():
        base = find_weights(_named_model(folder / ADAPTER_CONFIG, "base_model_name_or_path"), seen)
        return replace(base, adapter=folder.resolve())
    if (folder / "config.json").exists():
        marks = (folder / layout.EXPORT_RECORD, folder.parent.parent / layout.RECORD)
        return Weights(str(folder.resolve()), fully_trained=any(mark.exists() for mark in marks))
    _require_on_hub(model)
    return Weights(model)


def kept_step(run: Path) -> int:
    """The step that a run stands for: its latest while it is unfinished, and 0 for none."""
    if (command := read_record(run)["command"]) != "adapt":
        raise InputError(f"{run} is from `erpo {command}`, which trains no model.")
    if (run / layout.TRAINING_RESULT).exists():
        return int(read_json(run / layout.TRAINING_RESULT)["kept_step"])
    if not (steps := Checkpoints(run).steps()):
        raise InputError(f"{run} has no checkpoint yet. Run its `erpo adapt` again to resume it.")
    return steps[-1]


def _named_model(file: Path, key: str) -> str:
    fields = read_json(file)
    if not isinstance(fields, dict) or not isinstance(name := fields.get(key), str):
        raise InputError(f"{file}: '{key}' must name a model.")
    return name


def _require_on_hub(name: str) -> None:
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(name, "config.json")
    except (
        Exception
    ) as error:  # The hub's client raises its HTTP library's errors as well as its own.
        cause = str(error).strip().splitlines()[0]
        raise InputError(
            f"Unknown model '{name}': it is no folder with a config.json, "
            f"and the hub did not give it ({cause})"
        ) from None
