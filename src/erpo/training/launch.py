"""Joining the other processes that torchrun or `accelerate launch` started."""

import atexit
import os
from datetime import timedelta
from functools import cache, partial
from typing import Any

import torch.distributed as dist
from accelerate import PartialState

from erpo.errors import ErpoError
from erpo.ranks import ALONE, Ranks
from erpo.sampling.local.hardware import choose_device

# Ranks wait for the slowest sampler, and while the first judges. A dead one is noticed at once.
LONGEST_WAIT = timedelta(hours=24)


def join(device: str) -> Ranks:
    """Also makes this rank's GPU the current one."""
    if dist.is_initialized() and not _joined.cache_info().currsize:
        return ALONE  # We are inside someone else's job, whose other ranks may never call us.
    return _joined(choose_device(device).type == "cpu")


@cache
def _joined(cpu: bool) -> Ranks:
    # Under `accelerate launch --use_fsdp`, transformers would load weights on one rank only.
    os.environ["FSDP_CPU_RAM_EFFICIENT_LOADING"] = "false"
    state = PartialState(cpu=cpu)
    # Objects go over gloo: waiting there takes no GPU time, and NCCL's short timeout can stay.
    group = dist.new_group(backend="gloo", timeout=LONGEST_WAIT)
    # Closing NCCL could wait for ever on a rank that has died.
    atexit.register(dist.destroy_process_group, None if cpu else group)
    on_this_machine = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return Ranks(state.process_index, state.num_processes, on_this_machine, partial(_gather, group))


def _gather(group: Any, value: Any) -> list[Any]:
    values: list[Any] = [None] * dist.get_world_size()
    try:
        dist.all_gather_object(values, value, group)
    except RuntimeError as error:
        raise ErpoError(
            "Another process of this job has stopped. Run the same command to resume."
        ) from error
    return values
