"""What is needed from logits, without ever writing out their softmax.

Tensor names end in their axes: N rows of logits, T tokens that follow them, V the vocabulary.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from erpo.sampling.local import draw as general
from erpo.sampling.local.cpu import LANES
from erpo.sampling.local.cpu.lanes import (
    exp,
    largest,
    load,
    maximum,
    spread,
    store,
    total,
)
from erpo.sampling.local.cpu.launching import kernel
from erpo.sampling.sampler import Decoding

# Keeping more than this in order by insertion would be slow.
MOST_CANDIDATES = 256


def draw(
    logits_NV: Tensor, rows: Sequence[int], uniforms: Sequence[float], decoding: Decoding
) -> list[tuple[int, float]]:
    """The general `draw`, shown only the likeliest tokens where no other can be drawn."""
    top_k = min(decoding.top_k, logits_NV.shape[1]) if decoding.temperature else 1
    if not 0 < top_k <= MOST_CANDIDATES:
        return general.draw(logits_NV, rows, uniforms, decoding)
    temperature = decoding.temperature or 1.0
    best = torch.full((len(logits_NV), top_k), -math.inf)
    tokens = torch.zeros_like(best, dtype=torch.int64)
    _likeliest(len(logits_NV), logits_NV, best, tokens)
    peak_N, log_sum_N, _ = _statistics(logits_NV, temperature)
    logprobs = (best - peak_N[:, None]) / temperature - log_sum_N[:, None]
    drawn = general.draw(logprobs * temperature, rows, uniforms, decoding)
    chosen = torch.tensor(rows), torch.tensor([place for place, _ in drawn])
    return list(zip(tokens[chosen].tolist(), logprobs[chosen].tolist(), strict=True))


def _statistics(logits_NV: Tensor, temperature: float) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's peak, log sum and entropy. logprob = (logit - peak) / temperature - log sum."""
    found_3N = torch.empty(3, len(logits_NV))
    _summarise(len(logits_NV), logits_NV, 1 / temperature, found_3N)
    return found_3N[0], found_3N[1], found_3N[2]


def scores(
    logits_NV: Tensor, row_T: Tensor, token_T: Tensor, temperature: float
) -> tuple[Tensor, Tensor]:
    """The tokens' log-probabilities and the rows' entropies. `row_T` is sorted."""
    logprobs_T, entropy_N = _Scores.apply(logits_NV, row_T, token_T, temperature)  # type: ignore[no-untyped-call]
    return logprobs_T, entropy_N


class _Scores(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, logits_NV: Tensor, row_T: Tensor, token_T: Tensor, temperature: float
    ) -> tuple[Tensor, Tensor]:
        peak_N, log_sum_N, entropy_N = _statistics(logits_NV, temperature)
        edges = torch.searchsorted(row_T, torch.arange(len(logits_NV) + 1))
        ctx.save_for_backward(logits_NV, peak_N, log_sum_N, entropy_N, edges, token_T)
        ctx.temperature = temperature
        logprobs_T = (logits_NV[row_T, token_T] - peak_N[row_T]) / temperature - log_sum_N[row_T]
        return logprobs_T, entropy_N.clone()

    @staticmethod
    def backward(ctx: Any, d_logprobs_T: Tensor, d_entropy_N: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        d_logits_NV = saved[0].new_empty(saved[0].shape)
        _differentiate(
            len(saved[0]), *saved, 1 / ctx.temperature, d_logprobs_T, d_entropy_N, d_logits_NV
        )
        return d_logits_NV, None, None, None


@kernel
def _summarise(row: int, logits: Any, scale: float, found: Any) -> None:
    width = logits.shape[-1]
    peaks = spread(-math.inf)
    for i in range(0, width, LANES):
        peaks = maximum(peaks, load(logits, (row, i)))
    peak, masses, moments = largest(peaks), spread(0), spread(0)
    for i in range(0, width, LANES):
        below = (load(logits, (row, i)) - peak) * scale
        mass = exp(below)
        masses += mass
        moments += mass * below
    log_sum = math.log(total(masses))
    found[0, row], found[1, row] = peak, log_sum
    found[2, row] = log_sum - total(moments) / total(masses)


@kernel
def _differentiate(
    row: int,
    logits: Any,
    peak: Any,
    log_sum: Any,
    entropy: Any,
    edges: Any,
    tokens: Any,
    scale: float,
    d_logprobs: Any,
    d_entropy: Any,
    d_logits: Any,
) -> None:
    width = logits.shape[-1]
    # In float32, since for a likely token the two terms all but cancel.
    chosen, pull = np.zeros(width, np.float32), 0.0
    for t in range(edges[row], edges[row + 1]):
        chosen[tokens[t]] += d_logprobs[t]
        pull += d_logprobs[t]
    top, offset, mean, slope = peak[row], log_sum[row], entropy[row], d_entropy[row]
    for i in range(0, width, LANES):
        logprobs = (load(logits, (row, i)) - top) * scale - offset
        push = exp(logprobs) * (pull + slope * (logprobs + mean))
        store(d_logits, (row, i), (load(chosen, (i,)) - push) * scale)


@kernel
def _likeliest(row: int, logits: Any, best: Any, tokens: Any) -> None:
    """Best first. Of equal logits, the lower token is the better."""
    block = np.empty(LANES, np.float32)
    for first in range(0, logits.shape[1], LANES):
        if largest(load(logits, (row, first))) > best[row, -1]:
            store(block, (0,), load(logits, (row, first)))
            for lane, logit in enumerate(block):
                place = best.shape[1] - 1
                if logit > best[row, place]:
                    while place and logit > best[row, place - 1]:
                        best[row, place] = best[row, place - 1]
                        tokens[row, place] = tokens[row, place - 1]
                        place -= 1
                    best[row, place], tokens[row, place] = logit, first + lane
