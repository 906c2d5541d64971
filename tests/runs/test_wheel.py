"""A wheel holds the problems, templates and studies too. `.ci/installs` goes on to use one."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.services
def test_the_wheel_has_every_file_of_the_package(tmp_path):
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path]
    subprocess.run([*build, ROOT], check=True)
    (wheel,) = tmp_path.iterdir()
    files = [path for path in ROOT.glob("src/erpo/**/*") if path.is_file()]
    wanted = {str(p.relative_to(ROOT / "src")) for p in files if "__pycache__" not in p.parts}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if name.startswith("erpo/")} == wanted
