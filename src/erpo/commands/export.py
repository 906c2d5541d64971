"""`erpo export`: a run's model as a folder that other tools load."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from erpo.errors import InputError
from erpo.reporting.model_card import model_card
from erpo.runs import layout
from erpo.runs.directory import FORMAT
from erpo.runs.files import partial_path, sole_writer, sync_files, write_json, write_text
from erpo.runs.models import find_weights, kept_step
from erpo.shortages import explaining_shortages


def export(run: str | Path, *, out: str | Path, adapter: bool = False) -> Path:
    """Write the whole model in float32, or only its `adapter`, to the new folder `out`."""
    run, out = Path(run), Path(out)
    if not (step := kept_step(run)):
        raise InputError(f"{run} kept its starting model, so there is nothing to export.")
    weights = find_weights(str(run))
    if adapter and not weights.adapter:
        raise InputError(f"{run} trained all weights, so it has no adapter.")
    card = model_card(run, adapter)

    with explaining_shortages(), _whole_folder(out) as folder:
        from erpo.sampling.local.model import LocalModel

        # Loaded as if to train all weights, the adapter is merged in float32.
        model = LocalModel(weights, lora_rank=None if adapter else 0, device="cpu")
        model.save(folder)
        model.tokenizer.save_pretrained(folder)
        write_text(folder / "README.md", card)
        write_json(folder / layout.EXPORT_RECORD, {"erpo_format": FORMAT, "step": step})
    return out


@contextmanager
def _whole_folder(out: Path) -> Iterator[Path]:
    """A scratch folder that becomes `out` in one step. What a kill left of it is removed."""
    with sole_writer(out) as real:
        if real.is_file() or (real.exists() and any(real.iterdir())):
            raise InputError(f"{out} exists and is not empty. Choose another --out.")
        if real == Path.cwd() or os.path.ismount(real):
            raise InputError(f"{out} cannot be replaced. Name a new folder, such as {out}/model.")
        scratch = partial_path(real)
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            scratch.mkdir()
            yield scratch
            sync_files(scratch)
            if real.exists():
                real.rmdir()
            scratch.rename(real)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
