"""What the tests of whole jobs run in processes of their own."""

import faulthandler
import gc
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import torch

from erpo.cli import main
from erpo.ranks import ALONE
from erpo.sampling.local.model import LocalModel
from erpo.sampling.weights import Weights
from erpo.settings import AdaptSettings
from erpo.training.launch import join
from erpo.training.methods import objective_of
from erpo.training.policy import Policy

LONGEST_SECONDS = 240
FILE_EVENTS = ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir")


def enter(function, arguments, environment, log):
    gc.freeze()  # A collection would copy every page of the parent's.
    os.environ.update(environment)
    tempfile.tempdir = None
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with Path(log).open("w") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    faulthandler.dump_traceback_later(LONGEST_SECONDS, exit=True, file=2)
    torch.set_num_threads(1)
    globals()[function](*arguments)


def command(line, stop_at=None, stop_signal=signal.SIGKILL):
    """Counts each time it touches a file of its --out, and gets the signal at count `stop_at`."""
    out, touched = line[line.index("--out") + 1], []

    def watch(event, arguments):
        if event in FILE_EVENTS and str(arguments[0]).startswith(out):
            touched.append(event)
            if len(touched) == stop_at:
                os.kill(os.getpid(), stop_signal)

    sys.addaudithook(watch)
    main(line)
    print(time.process_time(), len(touched))


def updates(model, cases, batches, folder):
    """Trains each case on the same batches, and saves it with its figures."""
    ranks = join("cpu") if "RANK" in os.environ else ALONE
    for name, (chosen, memory) in cases.items():
        policy = policy_of(model, chosen, ranks)
        policy.model.working_memory = memory or policy.model.working_memory
        figures = [vars(policy.update(batch, 1e-3)) for batch in batches]
        (folder / name).mkdir(parents=True, exist_ok=True)
        policy.save(folder / name)
        found = {"figures": figures, "logprobs": policy.logprobs(batches[0])}
        with policy.at_start():
            found["starting"] = policy.logprobs(batches[0])
        torch.save(found, folder / name / f"found-{ranks.rank}.pt")


def policy_of(model, chosen, ranks=ALONE):
    settings = AdaptSettings(**{"kl_weight": 0.3, "precision": "float32"} | chosen)
    network = LocalModel(
        Weights(model), lora_rank=settings.lora_rank, precision=settings.precision, device="cpu"
    )
    return Policy(network, objective_of(settings), settings, ranks)
