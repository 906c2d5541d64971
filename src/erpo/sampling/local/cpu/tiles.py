"""Keys and values in tiles of 32 tokens, which rows share for as far as they are equal.

A tile is a tensor (layers, key heads, 2, 32 x head size): keys with the tokens last, then values
with the tokens first. It is freed when no row holds it.

Tensor names end in their axes: R rows, H query heads, K key heads, D head size.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from erpo.sampling.local.attention import Attend
from erpo.sampling.local.cpu import LANES
from erpo.sampling.local.cpu.lanes import (
    carray,
    exp,
    fetch,
    largest,
    load,
    maximum,
    pointer,
    spread,
    store,
    total,
)
from erpo.sampling.local.cpu.launching import inlined, kernel

TILE_TOKENS = LANES


@dataclass(frozen=True)
class History:
    tiles: list[Tensor]
    length: int

    def longer(self, *, in_place: bool) -> "History":
        """With room for one more token. Only one continuation may write in the last tile."""
        *full, last = self.tiles
        if self.length % TILE_TOKENS == 0:
            return History([*full, last, torch.zeros_like(last)], self.length + 1)
        return History([*full, last if in_place else last.clone()], self.length + 1)


class PromptTiles:
    """Collects, a layer at a time, the keys and values of the nodes on a prompt's path."""

    def __init__(
        self, path: list[int], layers: int, key_shape: tuple[int, int], dtype: torch.dtype
    ) -> None:
        heads, size = key_shape
        self._nodes = torch.tensor(path + [0] * (-len(path) % TILE_TOKENS)).view(-1, TILE_TOKENS)
        self._tiles = torch.empty(
            len(self._nodes), layers, heads, 2, TILE_TOKENS * size, dtype=dtype
        )
        self.history = History(list(self._tiles), len(path))

    def write(self, layer: int, key_TKD: Tensor, value_TKD: Tensor) -> None:
        self._tiles[:, layer, :, 0] = key_TKD[self._nodes].permute(0, 2, 3, 1).flatten(2)
        self._tiles[:, layer, :, 1] = value_TKD[self._nodes].transpose(1, 2).flatten(2)


def attending_to(histories: Sequence[History]) -> Attend:
    """For a pass that computes each history's last token."""
    lengths = np.array([history.length for history in histories])
    addresses = np.zeros((len(histories), math.ceil(lengths.max() / TILE_TOKENS)), np.int64)
    for row, history in enumerate(histories):
        addresses[row, : len(history.tiles)] = [tile.data_ptr() for tile in history.tiles]

    # By naming `histories`, this keeps alive the tiles whose addresses it holds.
    def attend(
        layer: int, query_RHD: Tensor, key_RKD: Tensor, value_RKD: Tensor, scale: float
    ) -> Tensor:
        output_RHD = query_RHD.new_empty(query_RHD.shape)
        tasks = len(histories) * key_RKD.shape[1]
        _attend(tasks, query_RHD, key_RKD, value_RKD, addresses, lengths, layer, scale, output_RHD)
        return output_RHD

    return attend


@kernel
def _attend(
    task: int,
    query: Any,
    key: Any,
    value: Any,
    addresses: Any,
    lengths: Any,
    layer: int,
    scale: float,
    output: Any,
) -> None:
    rows, heads, size = key.shape
    # A head's rows are neighbours, so that the tiles they share stay in the processor's cache.
    head, row = divmod(task, rows)
    length, following = lengths[row], min(row + 1, rows - 1)
    group = query.shape[1] // heads
    count = (length + TILE_TOKENS - 1) // TILE_TOKENS
    half = TILE_TOKENS * size * key.itemsize
    start = (layer * heads + head) * 2 * half

    def keys(of: int, tile: int) -> Any:
        return carray(pointer(addresses[of, tile] + start, key), (size, TILE_TOKENS))

    def values(of: int, tile: int) -> Any:
        return carray(pointer(addresses[of, tile] + start + half, key), (TILE_TOKENS, size))

    last_keys, last_values = keys(row, count - 1), values(row, count - 1)
    place = (length - 1) % TILE_TOKENS
    for d in range(size):
        last_keys[d, place] = key[row, head, d]
    for d in range(0, size, LANES):
        store(last_values, (place, d), load(value, (row, head, d)))

    # Three queries at once use each loaded number thrice. Any past the group's end are repeats.
    three = np.empty((3, size), np.float32)
    weights = np.empty((3, count * TILE_TOKENS), np.float32)
    for first in range(head * group, (head + 1) * group, 3):
        last = (head + 1) * group - 1
        own = (first, min(first + 1, last), min(first + 2, last))
        for q in range(3):
            for d in range(0, size, LANES):
                store(three, (q, d), load(query, (row, own[q], d)) * scale)
        for tile in range(count):
            matrices = keys(row, tile), keys(following, tile)
            sums = _add_products((spread(0), spread(0), spread(0)), three, 0, size, matrices, 0)
            for q in range(3):
                store(weights, (q, tile * TILE_TOKENS), sums[q])
        for q in range(3):
            _softmax(weights, q, length)
        for d in range(0, size, LANES):
            sums = (spread(0), spread(0), spread(0))
            for tile in range(count):
                seen = tile * TILE_TOKENS
                tokens = min(TILE_TOKENS, length - seen)
                matrices = values(row, tile), values(following, tile)
                sums = _add_products(sums, weights, seen, tokens, matrices, d)
            for q in range(3):
                store(output, (row, own[q], d), sums[q])


@inlined
def _add_products(
    sums: Any, factors: Any, first: int, count: int, matrices: Any, column: int
) -> Any:
    """With the first matrix, while the second is fetched for the following row."""
    (a, b, c), (matrix, coming) = sums, matrices
    for i in range(count):
        fetch(coming, (i, column))
        lanes, place = load(matrix, (i, column)), np.uint64(first + i)
        a += lanes * factors[0, place]
        b += lanes * factors[1, place]
        c += lanes * factors[2, place]
    return a, b, c


@inlined
def _softmax(weights: Any, row: int, length: int) -> None:
    for i in range(length, weights.shape[1]):
        weights[row, i] = -math.inf
    peaks, masses = spread(-math.inf), spread(0)
    for i in range(0, length, LANES):
        peaks = maximum(peaks, load(weights, (row, i)))
    peak = largest(peaks)
    for i in range(0, length, LANES):
        mass = exp(load(weights, (row, i)) - peak)
        masses += mass
        store(weights, (row, i), mass)
    share = 1 / total(masses)
    for i in range(0, length, LANES):
        store(weights, (row, i), load(weights, (row, i)) * share)
