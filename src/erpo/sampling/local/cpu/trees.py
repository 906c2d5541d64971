"""Attention over a prefix tree in bfloat16, eight nodes against a tile of 32 at a time.

As in FlashAttention no weights are kept: the backward pass makes them again, once from the side of
the queries and once from that of the keys.

Tensor names end in their axes: T nodes, H query heads, K key heads, D head size.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from erpo.sampling.local.cpu import LANES
from erpo.sampling.local.cpu.lanes import (
    carray,
    exp,
    largest,
    load,
    maximum,
    paired,
    pointer,
    spread,
    store,
    total,
)
from erpo.sampling.local.cpu.launching import array_of, called, inlined, kernel
from erpo.sampling.local.cpu.products import ROWS_AT_ONCE, add_products
from erpo.sampling.local.prefix_tree import PrefixTree

HIDDEN = 1e30


class TiledTreeAttention:
    def __init__(self, tree: PrefixTree) -> None:
        ends = tree.ends + [0] * (-len(tree.ends) % LANES)
        self._spans = np.array([range(len(ends)), ends], np.float32)

    def __call__(
        self, layer: int, query_THD: Tensor, key_TKD: Tensor, value_TKD: Tensor, scale: float
    ) -> Any:
        inputs = (x.contiguous() for x in (query_THD, key_TKD, value_TKD))
        return _Attention.apply(*inputs, self._spans, scale)  # type: ignore[no-untyped-call]


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, query: Tensor, key: Tensor, value: Tensor, spans: Any, scale: float
    ) -> Tensor:
        output, log_sums = torch.empty_like(query), torch.zeros(query.shape[1], spans.shape[1])
        laid = _pairs(query), _panels(key)[0], _panels(value)[1]
        _forward(_tasks(query), *laid, spans, scale, log_sums, output)
        ctx.save_for_backward(query, key, value, output, log_sums)
        ctx.tree = spans, scale
        return output

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        query, key, value, output, log_sums = ctx.saved_tensors
        d_output, means = d_output.contiguous(), torch.zeros_like(log_sums)
        d_query, d_key, d_value = map(torch.empty_like, (query, key, value))
        common = *ctx.tree, log_sums, means
        laid: tuple[Any, ...] = _pairs(query), _pairs(d_output), *_panels(key), _panels(value)[0]
        _back_to_queries(_tasks(query), *laid, *common, output, d_output, d_query)
        laid = _pairs(key), _pairs(value), *_panels(query), *_panels(d_output)
        _back_to_keys(_tasks(key), *laid, *common, d_key, d_value)
        return d_query, d_key, d_value, None, None


def _tasks(x_THD: Tensor) -> int:
    return math.ceil(len(x_THD) / ROWS_AT_ONCE) * x_THD.shape[1]


def _pairs(x_THD: Tensor) -> Any:
    return array_of(x_THD).view(np.float32)


def _panels(x_THD: Tensor) -> tuple[Any, Any]:
    """Each head's tiles as the weights of a product: summing over the head size, and over nodes."""
    nodes, heads, size = x_THD.shape
    tiles = math.ceil(nodes / LANES)
    across, along = array_of(torch.empty(2, heads, tiles, size // 2, LANES))
    along = along.reshape(heads, tiles, size // LANES, LANES // 2, LANES)
    _lay_out(heads * tiles, x_THD, _pairs(x_THD), across, along)
    return across, along


@kernel
def _lay_out(task: int, x: Any, pairs: Any, across: Any, along: Any) -> None:
    """The last node also fills the rest of its tile."""
    head, tile = divmod(task, across.shape[1])
    for n in range(0, LANES, 2):
        even, odd = min(tile * LANES + n, len(x) - 1), min(tile * LANES + n + 1, len(x) - 1)
        first, second, out = pairs[even, head], pairs[odd, head], across[head, tile]
        for i in range(len(first)):
            out[i, n], out[i, n + 1] = first[i], second[i]
        for panel in range(along.shape[2]):
            d = panel * LANES
            both = paired(load(x, (even, head, d)), load(x, (odd, head, d)))
            store(along, (head, tile, panel, n // 2, 0), both)


@kernel
def _forward(
    task: int,
    query: Any,
    keys_across: Any,
    values_along: Any,
    spans: Any,
    scale: float,
    log_sums: Any,
    output: Any,
) -> None:
    head, first, rows = _place(task, query)
    shared, tiles = head * len(keys_across) // query.shape[1], _tiles_above(spans, first)
    scores = np.empty((len(tiles), ROWS_AT_ONCE, LANES), np.float32)
    peaks = _filled(LANES, -HIDDEN)
    for i, tile in enumerate(tiles):
        _times_tile(scores[i], query[:, head], first, rows, keys_across[shared], tile)
        starts, ends = load(spans, (0, tile * LANES)), load(spans, (1, tile * LANES))
        for row in range(rows):
            score = load(scores, (i, row, 0)) * scale - _mask(starts, ends, first + row)
            store(scores, (i, row, 0), score)
            store(peaks, (row, 0), maximum(load(peaks, (row, 0)), score))
    for row in range(rows):
        peaks[row, 0] = largest(load(peaks, (row, 0)))
    masses, sums = _filled(LANES, 0.0), _filled(output.shape[2], 0.0)
    weights = np.empty((ROWS_AT_ONCE, LANES), np.uint16)
    for i, tile in enumerate(tiles):
        for row in range(rows):
            mass = exp(load(scores, (i, row, 0)) - peaks[row, 0])
            store(masses, (row, 0), load(masses, (row, 0)) + mass)
            store(weights, (row, 0), mass)
        _add_tile(sums, weights, rows, values_along[shared, tile])
    for row in range(rows):
        mass_sum = total(load(masses, (row, 0)))
        log_sums[head, first + row] = peaks[row, 0] + math.log(mass_sum)
        _write(output[first + row, head], sums[row], 1 / mass_sum)


@kernel
def _back_to_queries(
    task: int,
    query: Any,
    d_pairs: Any,
    keys_across: Any,
    keys_along: Any,
    values_across: Any,
    spans: Any,
    scale: float,
    log_sums: Any,
    means: Any,
    output: Any,
    d_output: Any,
    d_query: Any,
) -> None:
    """Also finds `means`: each query's weighted mean of its weights' gradients."""
    head, first, rows = _place(task, query)
    shared, size = head * len(keys_across) // query.shape[1], output.shape[2]
    for node in range(first, first + rows):
        along = spread(0)
        for d in range(0, size, LANES):
            along += load(output, (node, head, d)) * load(d_output, (node, head, d))
        means[head, node] = total(along)
    found = np.empty((2, ROWS_AT_ONCE, LANES), np.float32)
    d_scores = np.empty((ROWS_AT_ONCE, LANES), np.uint16)
    sums = _filled(size, 0.0)
    for tile in _tiles_above(spans, first):
        _times_tile(found[0], query[:, head], first, rows, keys_across[shared], tile)
        _times_tile(found[1], d_pairs[:, head], first, rows, values_across[shared], tile)
        starts, ends = load(spans, (0, tile * LANES)), load(spans, (1, tile * LANES))
        for row in range(rows):
            score = load(found, (0, row, 0)) * scale - _mask(starts, ends, first + row)
            weight = exp(score - log_sums[head, first + row])
            store(
                d_scores, (row, 0), weight * (load(found, (1, row, 0)) - means[head, first + row])
            )
        _add_tile(sums, d_scores, rows, keys_along[shared, tile])
    for row in range(rows):
        _write(d_query[first + row, head], sums[row], scale)


@kernel
def _back_to_keys(
    task: int,
    key: Any,
    value: Any,
    queries_across: Any,
    queries_along: Any,
    d_outputs_across: Any,
    d_outputs_along: Any,
    spans: Any,
    scale: float,
    log_sums: Any,
    means: Any,
    d_key: Any,
    d_value: Any,
) -> None:
    shared, first, rows = _place(task, key)
    group, last = len(means) // key.shape[1], 0
    for node in range(first, first + rows):
        last = max(last, int(spans[1, node]) - 1)
    found = np.empty((2, ROWS_AT_ONCE, LANES), np.float32)
    factors = np.empty((2, ROWS_AT_ONCE, LANES), np.uint16)
    sums = _filled(d_key.shape[2], 0.0), _filled(d_key.shape[2], 0.0)
    for head in range(shared * group, (shared + 1) * group):
        for tile in range(first // LANES, last // LANES + 1):
            _times_tile(found[0], key[:, shared], first, rows, queries_across[head], tile)
            _times_tile(found[1], value[:, shared], first, rows, d_outputs_across[head], tile)
            nodes, place = load(spans, (0, tile * LANES)), (head, tile * LANES)
            for row in range(rows):
                mask = _mask(first + row, spans[1, first + row], nodes)
                weight = exp(load(found, (0, row, 0)) * scale - mask - load(log_sums, place))
                store(
                    factors, (0, row, 0), weight * (load(found, (1, row, 0)) - load(means, place))
                )
                store(factors, (1, row, 0), weight)
            _add_tile(sums[0], factors[0], rows, queries_along[head, tile])
            _add_tile(sums[1], factors[1], rows, d_outputs_along[head, tile])
    for row in range(rows):
        _write(d_key[first + row, shared], sums[0][row], scale)
        _write(d_value[first + row, shared], sums[1][row], 1.0)


@inlined
def _place(task: int, x: Any) -> tuple[int, int, int]:
    """A task's head, first node and count of nodes."""
    head, block = divmod(task, (len(x) + ROWS_AT_ONCE - 1) // ROWS_AT_ONCE)
    return head, block * ROWS_AT_ONCE, min(ROWS_AT_ONCE, len(x) - block * ROWS_AT_ONCE)


@called
def _filled(width: int, value: float) -> Any:
    block = np.empty((ROWS_AT_ONCE, width), np.float32)
    for row in range(ROWS_AT_ONCE):
        for i in range(0, width, LANES):
            store(block, (row, i), spread(value))
    return block


@called
def _tiles_above(spans: Any, node: int) -> Any:
    """The node's tile and its ancestors', in which the later nodes of its tile have theirs too."""
    tiles, count = np.empty(node // LANES + 1, np.int64), 0
    for tile in range(len(tiles)):
        tiles[count] = tile
        count += largest(load(spans, (1, tile * LANES))) > node
    return tiles[:count]


@inlined
def _mask(key: Any, key_end: Any, query: Any) -> Any:
    return maximum(maximum(key - query, query + 1 - key_end), 0) * HIDDEN


@called
def _times_tile(product: Any, x: Any, first: int, rows: int, across: Any, tile: int) -> None:
    z = spread(0)
    sums = add_products((z, z, z, z, z, z, z, z), x, first, rows, across, tile, 0, 0)
    for row in range(ROWS_AT_ONCE):
        store(product, (row, 0), sums[row])


@called
def _add_tile(totals: Any, factors: Any, rows: int, along: Any) -> None:
    pairs = carray(pointer(factors.ctypes.data, totals), (ROWS_AT_ONCE, LANES // 2))
    z = spread(0)
    for panel in range(len(along)):
        sums = add_products((z, z, z, z, z, z, z, z), pairs, 0, rows, along, panel, 0, 0)
        for row in range(ROWS_AT_ONCE):
            place = row, panel * LANES
            store(totals, place, load(totals, place) + sums[row])


@inlined
def _write(output: Any, sums: Any, factor: float) -> None:
    for d in range(0, len(sums), LANES):
        store(output, (d,), load(sums, (d,)) * factor)
