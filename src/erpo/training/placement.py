"""Where training keeps its state: on every rank or divided among them, on the GPU or the host."""

import os
from dataclasses import dataclass

from erpo.ranks import Ranks
from erpo.sampling.local import hardware
from erpo.sampling.local.model import LocalModel
from erpo.settings import AdaptSettings

# The rest of a GPU is for activations and the sampler's cache.
MOST_RESIDENT_SHARE = 0.7
FLOAT32 = 4


@dataclass(frozen=True)
class Placement:
    sharded: bool
    offloaded: bool


def place(model: LocalModel, settings: AdaptSettings, ranks: Ranks) -> Placement:
    """Also leaves the model the rest of a GPU as its working memory."""
    launcher_asks = os.environ.get("ACCELERATE_USE_FSDP", "").lower() == "true"
    by_default = "fsdp" if launcher_asks or not settings.lora_rank else "ddp"
    parallel = by_default if settings.parallel == "auto" else settings.parallel
    sharded = ranks.size > 1 and parallel == "fsdp"
    if model.device.type == "cpu":
        return Placement(sharded, bool(settings.offload))

    weights = list(model.network.parameters())
    trained = sum(weight.numel() for weight in weights if weight.requires_grad)
    frozen_bytes = sum(weight.nbytes for weight in weights if not weight.requires_grad)
    staying, movable = bytes_a_weight(model.dtype.itemsize, ranks.size if sharded else 1)
    resident = frozen_bytes + trained * (staying + movable)
    offloaded = settings.offload
    if offloaded is None:
        too_much = resident > MOST_RESIDENT_SHARE * hardware.installed_memory(model.device)
        offloaded = too_much and not settings.lora_rank
    resident -= trained * movable * offloaded
    weight_bytes = model.size * model.dtype.itemsize
    model.working_memory = hardware.working_memory(model.device, weight_bytes, int(resident))
    return Placement(sharded, offloaded)


def bytes_a_weight(compute_bytes: int, shards: int) -> tuple[float, float]:
    """On one GPU, for each trained weight: what must stay there, and what can go to the host."""
    gradient, own, moments = FLOAT32, FLOAT32 / shards, 2 * FLOAT32 / shards
    gathered, starting = compute_bytes * (shards > 1), compute_bytes / shards
    return gradient + own + gathered, moments + starting
