"""Faster products for a model's linear layers, with or without a LoRA adapter.

The adapter is never merged: in bfloat16 that would round a small update away. For the same reason
its output joins the main product's float32 accumulator, before the one rounding.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

ADAPTER = "default"
# oneDNN picks a weight layout for a typical batch; it then serves every batch.
TYPICAL_ROWS = 64
# In the order in which the fast architectures call them.
SHARING_AN_INPUT = (("q_proj", "k_proj", "v_proj"), ("gate_proj", "up_proj"))

Product = Callable[[Tensor, Tensor | None], Tensor]
"""(x, addend) -> x @ weight.T + bias + addend"""


def has_plain_adapters(model: nn.Module) -> bool:
    """Whether every adapter layer is two matrices beside a linear one: no DoRA, say."""
    from_peft = (m for m in model.modules() if type(m).__module__.startswith("peft."))
    layers: list[Any] = list(from_peft)
    return all(
        isinstance(getattr(layer, "base_layer", None), nn.Linear)
        and not layer.lora_variant
        and layer.lora_B[ADAPTER].bias is None
        for layer in layers
    )


class Linears:
    """Takes over the forward pass of every frozen linear layer and of its adapter.

    With `pack`, weights are copied once into the layout that the processor multiplies fastest,
    and layers that read the same input become one product.
    """

    def __init__(
        self,
        model: nn.Module,
        dtype: torch.dtype,
        *,
        pack: bool,
        kind: "Callable[..., Unit] | None" = None,
    ) -> None:
        product, kind = _packed_product if pack else _plain_product, kind or Unit
        self._units = [kind(layers, dtype, product) for layers in _linear_layers(model, pack)]
        for unit in self._units:
            if unit.frozen:
                unit.install(unit.training_forward)

    def side_by_side(self, *layers: nn.Module) -> Callable[[Tensor], Tensor]:
        """The layers' outputs as one tensor, which for one product takes no copy."""
        for unit in self._units:
            if unit.layers == list(layers):
                return unit
        return lambda x: torch.cat([layer(x) for layer in layers], -1)

    @contextmanager
    def for_sampling(self) -> Iterator[None]:
        """Inside, the model computes with its weights as they are on entry, without gradients."""
        usual = {x: x.forward for unit in self._units for x in (unit, *unit.layers)}
        try:
            for unit in self._units:
                unit.install(unit.sampling_forward())
            yield
        finally:
            for holder, forward in usual.items():
                holder.forward = forward


class Unit:
    """Linear layers that the model calls in turn on one input, computed together."""

    def __init__(
        self,
        layers: list[Any],
        dtype: torch.dtype,
        product: Callable[[Tensor, Tensor | None], Product],
    ) -> None:
        self.layers, self._dtype, self._product = layers, dtype, product
        self.frozen = not layers[0].weight.requires_grad
        self.adapted = hasattr(layers[0], "lora_A")
        self.forward: Callable[[Tensor], Tensor] = self.training_forward

    def __call__(self, x: Tensor) -> Tensor:
        return self.forward(x)

    def install(self, forward: Callable[[Tensor], Tensor]) -> None:
        self.forward = forward
        widths = [layer.out_features for layer in self.layers]
        outputs: list[Tensor] = []

        def compute_all(x: Tensor) -> Tensor:
            first, *outputs[:] = forward(x).split_with_sizes(widths, -1)
            return first

        self.layers[0].forward = compute_all if widths[1:] else forward
        for layer in self.layers[1:]:
            layer.forward = lambda _: outputs.pop(0)

    def training_forward(self, x: Tensor) -> Any:
        addend = None
        if self.adapted:
            down, up = self.adapter_weights()
            addend = F.linear(F.linear(x, down), up)
        return _FrozenProduct.apply(x, addend, self)  # type: ignore[no-untyped-call]

    @torch.no_grad()
    def sampling_forward(self) -> Callable[[Tensor], Tensor]:
        if not self.frozen:
            trained = self._product(self.joined("weight"), self.bias())
            return lambda x: trained(x.to(self._dtype), None)
        main = self.forward_product
        if self.adapter_counts():
            down, up = (self._product(weight, None) for weight in self.adapter_weights())
            return lambda x: main(x, up(down(x, None), None))
        return lambda x: main(x, None)

    @cached_property
    def forward_product(self) -> Product:
        return self._product(self.joined("weight"), self.bias())

    @cached_property
    def backward_product(self) -> Product:
        return self._product(self.joined("weight").T, None)

    def bias(self) -> Tensor | None:
        return None if self.layers[0].bias is None else self.joined("bias")

    def joined(self, name: str) -> Tensor:
        parts: list[Tensor] = [getattr(layer, name).to(self._dtype) for layer in self.layers]
        return torch.cat(parts) if parts[1:] else parts[0]

    def adapter_counts(self) -> bool:
        return self.adapted and any(layer.lora_B[ADAPTER].weight.any() for layer in self.layers)

    def adapter_weights(self) -> tuple[Tensor, Tensor]:
        down = torch.cat([x.lora_A[ADAPTER].weight * x.scaling[ADAPTER] for x in self.layers])
        up = torch.block_diag(*(layer.lora_B[ADAPTER].weight for layer in self.layers))
        return down.to(self._dtype), up.to(self._dtype)


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, addend: Tensor | None, unit: Unit) -> Tensor:
        ctx.unit = unit
        return unit.forward_product(x, addend)

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        needs_x, needs_addend, _ = ctx.needs_input_grad
        d_x = ctx.unit.backward_product(d_output, None) if needs_x else None
        return d_x, d_output if needs_addend else None, None


def _plain_product(weight: Tensor, bias: Tensor | None) -> Product:
    def product(x: Tensor, addend: Tensor | None) -> Tensor:
        if addend is None:
            return F.linear(x, weight, bias)
        output = addend.flatten(0, -2).addmm(x.flatten(0, -2), weight.T).view_as(addend)
        return output if bias is None else output + bias

    return product


def _packed_product(weight: Tensor, bias: Tensor | None) -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), TYPICAL_ROWS)
    linear = torch.ops.mkldnn._linear_pointwise.default
    linear_add = torch.ops.mkldnn._linear_pointwise.binary

    def product(x: Tensor, addend: Tensor | None) -> Any:
        if addend is None:
            return linear(x, packed, bias, "none", [], "")
        return linear_add(x, addend, packed, bias, "add")

    return product


def _linear_layers(module: nn.Module, join: bool) -> Iterator[list[Any]]:
    """In lists that share an input. A layer with its adapter counts as one."""
    if isinstance(module, nn.Linear) or hasattr(module, "lora_A"):
        yield [module]
        return
    children: dict[str, Any] = dict(module.named_children())
    for names in SHARING_AN_INPUT:
        found = [children[name] for name in names if join and name in children]
        alike = len({(type(layer), layer.bias is None) for layer in found}) == 1
        if alike and len(found) == len(names):
            yield [children.pop(name) for name in names]
    for child in children.values():
        yield from _linear_layers(child, join)
