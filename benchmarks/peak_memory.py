"""The most memory that a command holds, with all its processes."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil


def peak_bytes(command: list[str], **options: Any) -> int:
    """The main process's exact peak, plus the highest that the rest were seen to hold together.

    The rest are the other processes' resident memory and the files in memory that feed them.
    """
    own = rest = 0
    with psutil.Popen(command, **options) as main:
        while main.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):
                status = Path(f"/proc/{main.pid}/status").read_text()
                own = 1024 * int(status.split("VmHWM:")[1].split()[0])
                # A child that has not yet become a server shows the main process's own pages.
                children = [c for c in main.children(recursive=True) if c.cmdline() != command]
                held = sum(child.memory_info().rss for child in children)
                files = Path(f"/proc/{main.pid}/fd").iterdir()
                held += sum(f.stat().st_size for f in files if "memfd:" in str(f.readlink()))
                rest = max(rest, held)
            time.sleep(0.05)
    if main.returncode:
        raise subprocess.CalledProcessError(main.returncode, command)
    return own + rest
