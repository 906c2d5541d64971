"""The process that runs a study's jobs: `python -m erpo.studies.worker LOG ORDER...`."""

import gc
import json
import os
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

import erpo
from erpo.errors import ErpoError
from erpo.progress import say
from erpo.ranks import launched_rank
from erpo.runs.files import Row, append_rows
from erpo.shortages import explaining_shortages


def main(log: Path, orders: list[Row]) -> int:
    signal.signal(signal.SIGINT, _interrupt_once)
    threading.Thread(target=_stop_with_the_study, daemon=True).start()
    for order in orders:
        outcome = _attempt(order)
        if not launched_rank():
            append_rows(log, [{"job": order["job"]} | outcome])
        elif "error" in outcome:  # torchrun may end the first rank before it learns why.
            print(f"Rank {launched_rank()}: {outcome['error']}", file=sys.stderr)
        if "error" in outcome:
            return 1
        gc.collect()
    return 0


def _attempt(order: Row) -> Row:
    say(f"\n== {order['command']}: {order['job']}")
    is_new, started = not Path(order["keywords"]["out"]).exists(), time.monotonic()
    try:
        with explaining_shortages():
            getattr(erpo, order["command"])(order["problems"], **order["keywords"])
    except KeyboardInterrupt:
        return {"error": "It was interrupted."}
    except Exception as error:
        return {"error": _cause(error)}
    # The time of a resumed job says nothing of the next one's.
    return {"seconds": time.monotonic() - started if is_new else None}


def _cause(error: Exception) -> str:
    if isinstance(error, ErpoError | OSError):
        return str(error)
    traceback.print_exception(error)
    return f"{type(error).__name__}: {error}".partition("\n")[0]


def _stop_with_the_study() -> None:
    """The study holds the other end of standard input, which closes however the study ends."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGINT)


def _interrupt_once(*_: object) -> None:
    """Ctrl-C arrives from the terminal and again from the study. Cleaning up must finish."""
    signal.signal(signal.SIGINT, lambda *_: None)
    raise KeyboardInterrupt


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [json.loads(order) for order in sys.argv[2:]]))
