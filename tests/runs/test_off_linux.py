"""erpo as on another system: `sys.platform` differs, and Linux's modules and calls are gone."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("released")
IMPORTS = """
import os, sys
sys.modules.update(dict.fromkeys("fcntl resource termios landlock pyseccomp".split()))
del os.memfd_create, os.sched_getaffinity
import erpo, erpo.cli, erpo.commands.terminal
for name in dir(erpo):
    getattr(erpo, name)
"""


@pytest.fixture
def elsewhere(monkeypatch):
    """Only erpo is told, since the libraries here were built for Linux."""
    monkeypatch.setattr("erpo.sandbox.confinement.sys", type("sys", (), {"platform": "darwin"}))


def test_every_command_can_be_imported():
    done = subprocess.run([sys.executable, "-c", IMPORTS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["adapt", "eval", "solve"])
def test_what_runs_programs_says_what_it_needs_before_it_reads_anything(elsewhere, command, name):
    status, _, said = command(name, "absent.jsonl", "--model", "model", "--out", "out")
    assert status == 1
    assert "WSL" in said
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "line",
    [
        "probe problems.jsonl --model model --max-tokens 2 --probe-count 1 --out out",
        "export finished --out out",
        "report finished",
    ],
)
def test_the_rest_works(elsewhere, command, line, monkeypatch):
    monkeypatch.setitem(sys.modules, "fcntl", None)
    status, _, said = command(*line.split())
    assert status == 0, said
