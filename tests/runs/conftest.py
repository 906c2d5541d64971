import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Works in a copy of the folder in which erpo 0.1.0 made its runs."""
    here = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "released")
    for path in here.rglob("*.json"):
        path.write_text(path.read_text().replace("{here}", str(here)))
    os.utime(here / "model/model.safetensors", (0, 0))
    monkeypatch.chdir(here)
    return here
