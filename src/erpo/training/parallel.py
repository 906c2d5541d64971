"""The trained weights across ranks: whole on each (DDP), or divided among them (FSDP2).

Either way each rank's network holds whole weights between updates, because it samples from them.
So ranks never meet inside a forward or backward pass, and may run any number of those, or none.
They meet once an update: to add up gradients and, if sharded, to gather the new weights.
"""

import math
from collections import defaultdict
from typing import Any, cast

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh

from erpo.ranks import Ranks
from erpo.sampling.local.model import LocalModel


class Replicated:
    """Every rank has all the weights, and makes the same update."""

    def __init__(self, model: LocalModel, ranks: Ranks) -> None:
        self._ranks = ranks
        self.weights = _trained_weights(model)
        """What the network computes with."""
        self.own = {name: weight.detach() for name, weight in self.weights.items()}
        """What this rank's optimiser changes, in float32."""

    def take_gradients(self) -> tuple[dict[str, Tensor], float]:
        """Those of `own`, summed over the ranks, and the norm of the whole gradient."""
        gradients = _taken_gradients(self.weights)
        if self._ranks.size > 1:
            for gradient in gradients.values():
                dist.all_reduce(gradient)
        return gradients, _norm(gradients)

    def publish(self) -> None:
        """Brings `weights` up to date with `own`."""

    def own_part(self, whole: Tensor) -> Tensor:
        return whole

    def whole(self, name: str, part: Tensor) -> Tensor:
        """Puts together the ranks' parts of a tensor in the shape of that weight."""
        return part

    def exact_weights(self) -> list[Tensor]:
        """`weights` in float32. Only the first rank is sure to get them."""
        return list(self.own.values())


class Sharded(Replicated):
    """Each rank updates a slice of every weight. All weights are gathered in the compute dtype."""

    def __init__(self, model: LocalModel, ranks: Ranks) -> None:
        from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

        self._ranks = ranks
        mesh = init_device_mesh(model.device.type, (ranks.size,))
        precision = MixedPrecisionPolicy(None if model.adapter else model.dtype, torch.float32)
        self._units: list[Any] = list(_units(model.network))
        for unit in self._units:
            fully_shard(unit, mesh=mesh, mp_policy=precision, reshard_after_forward=False)
            unit.set_gradient_divide_factor(1)
            unit.set_force_sum_reduction_for_comms(True)
        self._shards = cast(dict[str, Any], _trained_weights(model))
        self.publish()
        for layer in (layer for unit in self._units for layer in unit):
            # FSDP's hook would reshard in the one rank that asks for the network's weights.
            layer._state_dict_pre_hooks.clear()
        self.weights = _trained_weights(model)
        self.own = {name: shard.to_local().detach() for name, shard in self._shards.items()}
        for weight in self.weights.values():
            weight.grad_dtype = torch.float32

    def take_gradients(self) -> tuple[dict[str, Tensor], float]:
        for unit in self._units:
            unit().backward()
        shards: dict[str, Any] = _taken_gradients(self._shards)
        gradients = {name: shard.to_local() for name, shard in shards.items()}
        (square,) = self._ranks.sum([_norm(gradients) ** 2])
        return gradients, math.sqrt(square)

    def publish(self) -> None:
        for unit in self._units:
            unit.reshard()
            unit.unshard()

    def own_part(self, whole: Tensor) -> Tensor:
        rows = math.ceil(len(whole) / self._ranks.size)
        return whole[self._ranks.rank * rows :][:rows]

    def whole(self, name: str, part: Tensor) -> Tensor:
        from torch.distributed.tensor import DTensor

        like = self._shards[name]
        return DTensor.from_local(
            part, like.device_mesh, like.placements, shape=like.shape, stride=like.stride()
        ).full_tensor()

    def exact_weights(self) -> list[Tensor]:
        gathered = (self.whole(name, own) for name, own in self.own.items())
        return [weight.cpu() for weight in gathered if self._ranks.first]


class _Unit(nn.ModuleList):
    """Layers that FSDP manages together. Its hooks are here, so the network never sets them off."""

    def forward(self) -> Tensor:
        """A micro-batch that adds nothing. After its backward pass FSDP reduces the gradients."""
        return torch.stack([0 * weight.flatten()[0] for weight in self.parameters()]).sum()


def _trained_weights(model: LocalModel) -> dict[str, nn.Parameter]:
    return {name: p for name, p in model.network.named_parameters() if p.requires_grad}


def _units(network: nn.Module) -> list[_Unit]:
    """One for each innermost trained layer. Layers with tied weights share theirs."""
    units: dict[int, _Unit] = defaultdict(_Unit)
    for module in network.modules():
        if trained := [p for p in module.parameters(recurse=False) if p.requires_grad]:
            units[id(trained[0])].append(module)
    return list(units.values())


def _taken_gradients(weights: dict[str, nn.Parameter]) -> dict[str, Tensor]:
    gradients: dict[str, Any] = {name: weight.grad for name, weight in weights.items()}
    for weight in weights.values():
        weight.grad = None
    return gradients


def _norm(gradients: dict[str, Tensor]) -> float:
    return float(torch.nn.utils.get_total_norm(gradients.values()))
