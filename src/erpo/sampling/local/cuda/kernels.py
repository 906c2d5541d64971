"""Torch's fused kernels in place of runs of small operations.

Tensor names end in their axes: T tokens, S tokens seen, H query heads, K key heads, D head size.
"""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from types import MethodType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from erpo.sampling.local.prefix_tree import PrefixTree

LARGEST_HEAD = 256


def can_fuse(device: torch.device, dtype: torch.dtype, head_size: int) -> bool:
    """What FlashAttention 2 asks for."""
    return (
        device.type == "cuda"
        and torch.version.hip is None
        and torch.backends.cuda.is_flash_attention_available()
        and torch.cuda.get_device_capability(device) >= (8, 0)
        and dtype == torch.bfloat16
        and head_size % 8 == 0
        and head_size <= LARGEST_HEAD
    )


def fuse_norms(network: nn.Module, dtype: torch.dtype) -> None:
    def norm(module: Any, x: Tensor) -> Tensor:
        # Autocast would copy the input to float32, which the kernel computes in anyway.
        with torch.autocast(x.device.type, enabled=False):
            weight = module.weight.to(x.dtype)
            return F.rms_norm(x, weight.shape, weight, module.variance_epsilon).to(dtype)

    for module in network.modules():
        if type(module).__name__.endswith("RMSNorm"):
            module.forward = MethodType(norm, module)


@dataclass(frozen=True)
class Spans:
    """Span i of the queries attends to span i of the keys. The tensors are int32.

    Edges are each span's start, and then the last one's end.
    """

    query_edges: Tensor
    key_edges: Tensor
    most_queries: int
    most_keys: int
    key_counts: Tensor | None = None
    """For spans of keys that do not end where the next one starts."""


def flash(
    query_THD: Tensor,
    key_SKD: Tensor,
    value_SKD: Tensor,
    spans: Spans,
    scale: float,
    *,
    causal: bool = False,
) -> tuple[Tensor, Tensor]:
    """The output, and by head and token the log of the softmax's denominator.

    If `causal`, a span's queries are its last tokens. The public `varlen_attn` calls this same
    operator, but in torch 2.11 it cannot count keys.
    """
    output_THD, log_mass_HT, *_ = torch.ops.aten._flash_attention_forward(
        query_THD,
        key_SKD,
        value_SKD,
        spans.query_edges,
        spans.key_edges,
        spans.most_queries,
        spans.most_keys,
        dropout_p=0.0,
        is_causal=causal,
        return_debug_mask=False,
        scale=scale,
        seqused_k=spans.key_counts,
    )
    return output_THD, log_mass_HT


class FlashTreeAttention:
    """Each node of a prefix tree attends to its ancestors.

    In depth-first order a leaf ends a run of nodes that are the last on its path. So each such run
    attends causally to a copy of that path's keys.
    """

    def __init__(self, tree: PrefixTree, device: torch.device) -> None:
        to_leaf = {path[-1]: path for path in tree.paths if tree.ends[path[-1]] == path[-1] + 1}
        paths = [to_leaf[leaf] for leaf in sorted(to_leaf)]
        query_edges = [0, *(path[-1] + 1 for path in paths)]
        key_edges = list(accumulate(map(len, paths), initial=0))
        edges = torch.tensor([query_edges, key_edges], dtype=torch.int32, device=device)
        most_queries = max(end - start for start, end in pairwise(query_edges))
        self._spans = Spans(edges[0], edges[1], most_queries, max(map(len, paths)))
        self._node_S = torch.tensor([node for path in paths for node in path], device=device)

    def __call__(
        self, layer: int, query_THD: Tensor, key_TKD: Tensor, value_TKD: Tensor, scale: float
    ) -> Tensor:
        output_THD: Tensor = _PathAttention.apply(  # type: ignore[no-untyped-call]
            query_THD, key_TKD, value_TKD, self._node_S, self._spans, scale
        )
        return output_THD


class _PathAttention(torch.autograd.Function):
    """The copies are made again for the backward pass: a prompt has one for each of its replies."""

    @staticmethod
    def forward(
        ctx: Any,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        node_S: Tensor,
        spans: Spans,
        scale: float,
    ) -> Tensor:
        copies = key.index_select(0, node_S), value.index_select(0, node_S)
        output, log_mass = flash(query, *copies, spans, scale, causal=True)
        ctx.save_for_backward(query, key, value, node_S, output, log_mass)
        ctx.spans, ctx.scale = spans, scale
        return output

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        query, key, value, node_S, output, log_mass = ctx.saved_tensors
        spans, no_dropout = ctx.spans, query.new_zeros(2, dtype=torch.int64).view(torch.uint64)
        d_query, *d_copies = torch.ops.aten._flash_attention_backward(
            d_output,
            query,
            key.index_select(0, node_S),
            value.index_select(0, node_S),
            output,
            log_mass,
            spans.query_edges,
            spans.key_edges,
            spans.most_queries,
            spans.most_keys,
            dropout_p=0.0,
            is_causal=True,
            rng_state=no_dropout,
            unused=no_dropout,
            scale=ctx.scale,
        )
        d_key, d_value = (
            torch.zeros_like(key, dtype=torch.float32).index_add_(0, node_S, d.float())
            for d in d_copies
        )
        return d_query, d_key, d_value, None, None, None
