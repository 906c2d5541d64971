"""Frozen linear layers and their adapter in one product, for processors with AVX-512 bfloat16.

A general library compiles anew for each count of rows, waits for weights that it could have asked
for earlier, and cannot add an adapter's product to the sums while they are in registers.

Tensor names end in their axes: T tokens, I inputs, O outputs, R the adapters' ranks together.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from erpo.sampling.local.cpu import LANES
from erpo.sampling.local.cpu.lanes import add_pairs, fetch, load, store
from erpo.sampling.local.cpu.launching import array_of, inlined, kernel, lent
from erpo.sampling.local.linears import Unit

ROWS_AT_ONCE = 8
CACHE_LINE = 64
PAIRS_TO_A_CACHE_LINE = CACHE_LINE // 4


class Arena:
    """One block for all frozen weights. numpy asks for huge pages for it, which stream faster."""

    def __init__(self, size: int) -> None:
        block = np.empty(size + CACHE_LINE, np.uint8)
        self._free = block[-block.ctypes.data % CACHE_LINE :]

    def copy_of(self, pairs: Tensor) -> Tensor:
        taken, self._free = np.split(self._free, [pairs.nbytes])
        return torch.from_numpy(taken).view(pairs.dtype).view(pairs.shape).copy_(pairs)


class Panels:
    """A weight in panels of 32 outputs. Two neighbouring inputs' weights pass for one float32."""

    def __init__(
        self, weight_OI: Tensor, bias_O: Tensor | None = None, arena: Arena | None = None
    ) -> None:
        outputs, inputs = weight_OI.shape
        if outputs % LANES or inputs % 2:
            weight_OI = F.pad(weight_OI, (0, inputs % 2, 0, -outputs % LANES))
        pairs = weight_OI.contiguous().view(torch.int32).unflatten(0, (-1, LANES))
        self._pairs = array_of(arena.copy_of(pairs.mT) if arena else pairs.mT).view(np.float32)
        self._bias = array_of(torch.zeros(len(weight_OI)) if bias_O is None else bias_O.float())

    def times(
        self, x_TI: Tensor, low_TR: Tensor | None = None, up: "Panels | None" = None
    ) -> Tensor:
        """x @ weight.T + bias + low @ up.T, rounded once. Outputs are padded to whole panels."""
        x_TI, (*leading, inputs), outputs = x_TI.contiguous(), x_TI.shape, len(self._bias)
        rows, output = math.prod(leading), x_TI.new_empty((*leading, outputs))
        x = lent(x_TI, rows, inputs // 2, kind=torch.float32)
        addend = x, self._pairs[:, :0]
        if low_TR is not None and up is not None:
            low_TR = low_TR.contiguous()
            addend = lent(low_TR, rows, low_TR.shape[-1] // 2, kind=torch.float32), up._pairs
        blocks, result = math.ceil(rows / ROWS_AT_ONCE), lent(output, rows, outputs)
        _multiply(len(self._pairs) * blocks, blocks, x, self._pairs, *addend, self._bias, result)
        return output


class PanelUnit(Unit):
    def __init__(self, arena: Arena, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._arena = arena

    def training_forward(self, x: Tensor) -> Any:
        adapter = self.adapter_weights() if self.adapted else (None, None)
        return _AdaptedProduct.apply(x, *adapter, self)  # type: ignore[no-untyped-call]

    @torch.no_grad()
    def sampling_forward(self) -> Callable[[Tensor], Tensor]:
        main = self.panels
        if not self.adapter_counts():
            return main.times
        down, up = map(Panels, self.adapter_weights())
        return lambda x: main.times(x, down.times(x), up)

    @cached_property
    def panels(self) -> Panels:
        return Panels(self.joined("weight"), self.bias(), self._arena)

    @cached_property
    def backward_panels(self) -> Panels:
        return Panels(self.joined("weight").T, None, self._arena)


class _AdaptedProduct(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x_TI: Tensor, down_RI: Tensor | None, up_OR: Tensor | None, unit: PanelUnit
    ) -> Tensor:
        ctx.unit = unit
        if down_RI is None or up_OR is None:
            return unit.panels.times(x_TI)
        low_TR = Panels(down_RI).times(x_TI)
        ctx.save_for_backward(x_TI, low_TR, down_RI, up_OR)
        return unit.panels.times(x_TI, low_TR, Panels(up_OR))

    @staticmethod
    def backward(ctx: Any, d_TO: Tensor) -> tuple[Tensor | None, ...]:
        main = ctx.unit.backward_panels
        if not (saved := ctx.saved_tensors):
            return main.times(d_TO), None, None, None
        x_TI, low_TR, down_RI, up_OR = saved
        d_low_TR, rank = Panels(up_OR.T).times(d_TO), len(down_RI)
        d_x = main.times(d_TO, d_low_TR, Panels(down_RI.T)) if ctx.needs_input_grad[0] else None
        d_down_RI, d_up_RO = (
            narrow.flatten(0, -2).T[:rank].contiguous() @ wide.flatten(0, -2)
            for narrow, wide in ((d_low_TR, x_TI), (low_TR, d_TO))
        )
        return d_x, d_down_RI, d_up_RO.T, None


@kernel
def _multiply(
    task: int, blocks: int, x: Any, weight: Any, low: Any, up: Any, bias: Any, output: Any
) -> None:
    panel, block = divmod(task, blocks)
    first = len(x) * block // blocks
    rows = len(x) * (block + 1) // blocks - first
    # A panel's blocks share out the fetching of the next panel.
    pace = min(PAIRS_TO_A_CACHE_LINE, (LANES + blocks - 1) // blocks)
    ahead = block * pace * weight.shape[1]
    start = load(bias, (panel * LANES,))
    sums = (start, start, start, start, start, start, start, start)
    sums = add_products(sums, x, first, rows, weight, panel, ahead, pace)
    sums = add_products(sums, low, first, rows, up, panel, 0, 0)
    for row in range(ROWS_AT_ONCE):
        if row < rows:
            store(output, (first + row, panel * LANES), sums[row])


@inlined
def add_products(
    sums: Any, x: Any, first: int, rows: int, weight: Any, panel: int, ahead: int, pace: int
) -> Any:
    a, b, c, d, e, f, g, h = sums
    for i in range(weight.shape[1]):
        fetch(weight, (panel + 1, 0, ahead + i * pace))
        pairs = load(weight, (panel, i, 0))
        a = add_pairs(x, (first, i), pairs, a)
        if rows > 1:
            b = add_pairs(x, (first + 1, i), pairs, b)
        if rows > 2:
            c = add_pairs(x, (first + 2, i), pairs, c)
        if rows > 3:
            d = add_pairs(x, (first + 3, i), pairs, d)
        if rows > 4:
            e = add_pairs(x, (first + 4, i), pairs, e)
        if rows > 5:
            f = add_pairs(x, (first + 5, i), pairs, f)
        if rows > 6:
            g = add_pairs(x, (first + 6, i), pairs, g)
        if rows > 7:
            h = add_pairs(x, (first + 7, i), pairs, h)
    return a, b, c, d, e, f, g, h
