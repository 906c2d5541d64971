"""A micro-batch through the model, without ever holding all its logits.

Tensor names end in their axes: N distinct prefixes, T response tokens, V the vocabulary.
"""

import bisect
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from erpo.sampling.local.draw import tempered_logprobs
from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.prefix_tree import PrefixTree
from erpo.training.micro_batches import Rollout, micro_batches
from erpo.training.objective import token_entropy

USUAL_TOKENS = {"cpu": 1024, "cuda": 16384}
MOST_TOKENS = 16384
LOGITS_AT_ONCE = {"cpu": 6 * 2**20, "cuda": 2**27}
FEWEST_LOGIT_ROWS = 32
# Of working memory: a logit and its gradients take about 32, which have to fit beside it.
BYTES_TO_A_LOGIT = 192
KEY_COPIES_SHARE = 1 / 8


@dataclass(frozen=True)
class Chunk:
    """Some of a micro-batch's prefixes, and the response tokens that follow them."""

    prefixes: slice
    tokens: slice
    prefix_T: Tensor
    """Counted from the chunk's first prefix."""
    token_T: Tensor


class MicroBatch:
    def __init__(self, model: LocalModel, rollouts: Sequence[Rollout]) -> None:
        self._model, self._rollouts = model, rollouts
        self._tree = PrefixTree.of([r.prompt + r.tokens[:-1] for r in rollouts])
        nodes: list[int] = []
        advantages: list[float] = []
        for r, path in zip(rollouts, self._tree.paths, strict=True):
            nodes += path[len(r.prompt) - 1 :]
            advantages += [r.advantage * weight for weight in r.importance or [1.0] * len(r.tokens)]
        tokens = [token for r in rollouts for token in r.tokens]
        logprobs = [logprob for r in rollouts for logprob in r.logprobs]
        node_T, self._place_T = torch.tensor(nodes, device=model.device).sort(stable=True)
        token_T, self.sampled_logprobs_T, self.advantages_T = (
            torch.tensor(column, device=model.device)[self._place_T]
            for column in (tokens, logprobs, advantages)
        )
        self._node_N, prefix_T = node_T.unique_consecutive(return_inverse=True)
        self.chunks = list(self._chunks(prefix_T, token_T))

    def _chunks(self, prefix_T: Tensor, token_T: Tensor) -> Iterator[Chunk]:
        model, prefixes = self._model, prefix_T.tolist()
        logits = min(LOGITS_AT_ONCE[model.device.type], model.working_memory // BYTES_TO_A_LOGIT)
        rows = max(FEWEST_LOGIT_ROWS, logits // model.config.vocab_size)
        for first in range(0, len(self._node_N), rows):
            tokens = slice(*(bisect.bisect_left(prefixes, edge) for edge in (first, first + rows)))
            yield Chunk(
                slice(first, first + rows), tokens, prefix_T[tokens] - first, token_T[tokens]
            )

    def states(self) -> Tensor:
        """For each prefix, its hidden state or, on the plain path, its logits."""
        model, tree = self._model, self._tree
        with model.autocast():
            if not model.fast:
                tokens = torch.tensor([tree.tokens], device=model.device)
                logits: Tensor = model.network(input_ids=tokens, use_cache=False).logits
                return logits[0, self._node_N]
            attend = model.tree_attention(tree)
            with _recomputing(model, len(tree.tokens)):
                return model.hidden_states(tree.tokens, tree.depths, attend)[self._node_N]

    def token_logprobs(self, chunk: Chunk, states_N: Tensor, temperature: float) -> Tensor:
        """Of the chunk's tokens, given the states of its prefixes."""
        if self._model.cpu_kernels:
            return self.logprobs_and_entropy(chunk, states_N, temperature)[0]
        return tempered_logprobs(self._logits(states_N), temperature)[chunk.prefix_T, chunk.token_T]

    def logprobs_and_entropy(
        self, chunk: Chunk, states_N: Tensor, temperature: float, *, entropy_gradient: bool = False
    ) -> tuple[Tensor, Tensor]:
        """The same, and the entropy summed over the chunk's tokens."""
        logits_NV = self._logits(states_N)
        if self._model.cpu_kernels:
            from erpo.sampling.local.cpu.vocabulary import scores

            logprobs_T, entropy_N = scores(logits_NV, chunk.prefix_T, chunk.token_T, temperature)
            return logprobs_T, entropy_N[chunk.prefix_T].sum()
        logprobs_NV = tempered_logprobs(logits_NV, temperature)
        entropy_N = token_entropy(logprobs_NV if entropy_gradient else logprobs_NV.detach())
        return logprobs_NV[chunk.prefix_T, chunk.token_T], entropy_N[chunk.prefix_T].sum()

    def _logits(self, states_N: Tensor) -> Tensor:
        with self._model.autocast():
            logits_NV: Tensor = self._model.head(states_N) if self._model.fast else states_N
        return logits_NV

    def by_rollout(self, values_T: Tensor) -> dict[Rollout, list[float]]:
        lengths = [len(rollout.tokens) for rollout in self._rollouts]
        parts = values_T[self._place_T.argsort()].cpu().split(lengths)
        return {r: part.tolist() for r, part in zip(self._rollouts, parts, strict=True)}


def plan(model: LocalModel, rollouts: Sequence[Rollout]) -> Iterator[MicroBatch]:
    """On the plain path nothing is shared or padded: each sample goes alone."""
    if not model.fast:
        return (MicroBatch(model, [rollout]) for rollout in rollouts)
    layers, kept, recomputed = _bytes_a_token(model)
    usual = min(USUAL_TOKENS[model.device.type], _room(model) // (layers * kept))
    most = min(MOST_TOKENS, _room(model) // (layers * recomputed + 2 * kept))
    batches = micro_batches(rollouts, usual, most)
    if model.fused:
        batches = [part for batch in batches for part in _with_few_key_copies(model, batch)]
    return (MicroBatch(model, batch) for batch in batches)


def _with_few_key_copies(model: LocalModel, batch: list[Rollout]) -> list[list[Rollout]]:
    """Fused attention copies a prompt's keys for each reply, however short the replies are."""
    key_heads, head_size = model.key_shape
    # Keys and values, their gradients for each query head, and the sums of those in float32.
    numbers = 2 * head_size * (model.config.num_attention_heads + 3 * key_heads)
    copies = sum(len(r.prompt) + len(r.tokens) for r in batch)
    parts = copies * numbers * model.dtype.itemsize / (KEY_COPIES_SHARE * model.working_memory)
    size = max(1, int(len(batch) / parts))
    return [batch[i : i + size] for i in range(0, len(batch), size)]


def _room(model: LocalModel) -> int:
    """Bytes for activations. On a GPU they share the working memory with autocast's weights."""
    casts = model.fused and model.head.weight.dtype != model.dtype
    return max(model.working_memory - casts * model.size * model.dtype.itemsize, 1)


def _bytes_a_token(model: LocalModel) -> tuple[int, int, int]:
    """The layers, and what one holds for the backward pass: if kept, and if recomputed."""
    config, size = model.config, model.head.weight.dtype.itemsize
    numbers = 9 * config.hidden_size + 4 * config.intermediate_size
    kept = 8 * config.hidden_size + numbers * (model.dtype.itemsize if model.fused else size)
    return config.num_hidden_layers, kept, size * config.hidden_size


@contextmanager
def _recomputing(model: LocalModel, tokens: int) -> Iterator[None]:
    """Checkpoints only as many layers as memory demands."""
    layers, kept, recomputed = _bytes_a_token(model)
    excess = layers * kept - _room(model) / tokens
    count = math.ceil(excess / (kept - recomputed)) if torch.is_grad_enabled() else 0
    chosen = model.network.model.layers[: max(count, 0)]
    for layer in chosen:
        layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)
    try:
        yield
    finally:
        for layer in chosen:
            del layer.forward
