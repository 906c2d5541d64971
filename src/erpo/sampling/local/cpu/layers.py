"""One pass over memory for each of the model's norms, rotations and gates, in place of many.

They compute in float32 and round once. Only frozen weights are served.
"""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from erpo.sampling.local.cpu import LANES, can_multiply
from erpo.sampling.local.cpu.lanes import (
    exp,
    load,
    spread,
    store,
    total,
)
from erpo.sampling.local.cpu.launching import array_of, kernel, lent
from erpo.sampling.local.cpu.products import Arena, PanelUnit
from erpo.sampling.local.linears import Linears


def fuse_layers(network: Any, dtype: torch.dtype, *, pack: bool) -> Linears:
    kind = None
    if pack and can_multiply(dtype):
        # Room for both passes. Pages that are never written take no memory.
        kind = partial(PanelUnit, Arena(2 * sum(w.nbytes for w in network.parameters())))
    linears = Linears(network, dtype, pack=pack, kind=kind)
    for module in network.modules():
        if type(module).__name__.endswith("RMSNorm"):
            module.forward = partial(
                _run, _Norm, array_of(module.weight.float()), module.variance_epsilon
            )
    for layer in network.model.layers:
        mlp = layer.mlp
        mlp.forward = partial(_gated, linears.side_by_side(mlp.gate_proj, mlp.up_proj), mlp)
    _accept_angles(sys.modules[type(network.model).__module__])
    network.model.rotary_emb.register_forward_hook(
        lambda _, __, cos_sin: (_Angles(*(array_of(x[0].float()) for x in cos_sin)), None)
    )
    return linears


def _run(function: Any, *arguments: Any) -> Any:
    """Without autograd's bookkeeping where the last argument needs no gradient."""
    return (function.apply if arguments[-1].requires_grad else function.compute)(*arguments)


class _Norm(torch.autograd.Function):
    @staticmethod
    def compute(weight: Any, epsilon: float, x: Tensor) -> Tensor:
        x, rows, width = x.contiguous(), x.numel() // x.shape[-1], x.shape[-1]
        output = torch.empty_like(x)
        _normalise(rows, lent(x, rows, width), weight, epsilon, lent(output, rows, width))
        return output

    @staticmethod
    def forward(ctx: Any, weight: Any, epsilon: float, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        ctx.constants = weight, epsilon
        return _Norm.compute(weight, epsilon, x)

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        (x,) = ctx.saved_tensors
        d_x = x.new_empty(x.shape)
        matrices = [tensor.flatten(0, -2) for tensor in (x, d_output, d_x)]
        _normalise_back(len(matrices[0]), *matrices, *ctx.constants)
        return None, None, d_x


@kernel
def _normalise(row: int, x: Any, weight: Any, epsilon: float, output: Any) -> None:
    width = x.shape[-1]
    squares = spread(0)
    for i in range(0, width, LANES):
        squares += load(x, (row, i)) * load(x, (row, i))
    scale = 1 / math.sqrt(total(squares) / width + epsilon)
    for i in range(0, width, LANES):
        store(output, (row, i), load(x, (row, i)) * scale * load(weight, (i,)))


@kernel
def _normalise_back(row: int, x: Any, d_output: Any, d_x: Any, weight: Any, epsilon: float) -> None:
    width = x.shape[-1]
    squares, along = spread(0), spread(0)
    for i in range(0, width, LANES):
        squares += load(x, (row, i)) * load(x, (row, i))
        along += load(x, (row, i)) * load(d_output, (row, i)) * load(weight, (i,))
    scale = 1 / math.sqrt(total(squares) / width + epsilon)
    share = total(along) / width * scale * scale
    for i in range(0, width, LANES):
        d_normal = load(d_output, (row, i)) * load(weight, (i,))
        store(d_x, (row, i), (d_normal - load(x, (row, i)) * share) * scale)


def _gated(gate_and_up: Callable[[Tensor], Tensor], mlp: Any, x: Tensor) -> Any:
    return mlp.down_proj(_run(_Gate, gate_and_up(x)))


class _Gate(torch.autograd.Function):
    """silu(gate) * up, from the two side by side."""

    @staticmethod
    def compute(both: Tensor) -> Tensor:
        output = both.new_empty(1, both.shape[1], both.shape[2] // 2)
        _gate(both.shape[1], both, output)
        return output

    @staticmethod
    def forward(ctx: Any, both: Tensor) -> Tensor:
        ctx.save_for_backward(both)
        return _Gate.compute(both)

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> Any:
        (both,) = ctx.saved_tensors
        d_both = both.new_empty(both.shape)
        _gate_back(both.shape[1], both, d_output, d_both)
        return d_both


@kernel
def _gate(row: int, both: Any, output: Any) -> None:
    width = output.shape[-1]
    for i in range(0, width, LANES):
        gate, up = load(both, (0, row, i)), load(both, (0, row, width + i))
        store(output, (0, row, i), gate * up / (1 + exp(0 - gate)))


@kernel
def _gate_back(row: int, both: Any, d_output: Any, d_both: Any) -> None:
    width = d_output.shape[-1]
    for i in range(0, width, LANES):
        gate, up = load(both, (0, row, i)), load(both, (0, row, width + i))
        sigmoid = 1 / (1 + exp(0 - gate))
        passed = load(d_output, (0, row, i)) * sigmoid
        store(d_both, (0, row, i), passed * up * (1 + gate * (1 - sigmoid)))
        store(d_both, (0, row, width + i), passed * gate)


@dataclass(frozen=True)
class _Angles:
    cos: Any
    sin: Any


@cache
def _accept_angles(definition: ModuleType) -> None:
    """The rotation is a function of the model's module. Other models still get the original."""
    original = definition.apply_rotary_pos_emb

    def rotate(query: Tensor, key: Tensor, cos: Any, *rest: Any, **options: Any) -> Any:
        if not isinstance(cos, _Angles):
            return original(query, key, cos, *rest, **options)
        return _run(_Rotation, cos, 1.0, query), _run(_Rotation, cos, 1.0, key)

    vars(definition)["apply_rotary_pos_emb"] = rotate


class _Rotation(torch.autograd.Function):
    @staticmethod
    def compute(angles: _Angles, direction: float, x_1HTD: Tensor) -> Tensor:
        x_1THD = x_1HTD.transpose(1, 2).clone(memory_format=torch.contiguous_format)
        _rotate(len(angles.cos), x_1THD, angles.cos, angles.sin, direction)
        return x_1THD.transpose(1, 2)

    @staticmethod
    def forward(ctx: Any, angles: _Angles, direction: float, x_1HTD: Tensor) -> Tensor:
        ctx.opposite = angles, -direction
        return _Rotation.compute(angles, direction, x_1HTD)

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        angles, direction = ctx.opposite
        return None, None, _Rotation.compute(angles, direction, d_output)


@kernel
def _rotate(token: int, x: Any, cos: Any, sin: Any, direction: float) -> None:
    heads, size = x.shape[2:]
    half = size // 2
    for i in range(0, half, LANES):
        c, s = load(cos, (token, i)), load(sin, (token, i)) * direction
        for head in range(heads):
            first, second = load(x, (0, token, head, i)), load(x, (0, token, head, half + i))
            store(x, (0, token, head, i), first * c - second * s)
            store(x, (0, token, head, half + i), second * c + first * s)
