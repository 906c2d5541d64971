"""The sampler for compiled kernels: rows of any length share a pass, each with its own tiles."""

from collections import deque
from collections.abc import Generator

import torch
from torch import Tensor

from erpo.sampling.local.batching import Row, admit, extended
from erpo.sampling.local.cpu import vocabulary
from erpo.sampling.local.cpu.tiles import TILE_TOKENS, History, PromptTiles, attending_to
from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.prefix_tree import PrefixTree
from erpo.sampling.local.replies import Request
from erpo.sampling.sampler import Decoding


def write_in_tiles(
    model: LocalModel, waiting: deque[Request], decoding: Decoding
) -> Generator[None, None, None]:
    """Write every request's replies, pausing after each token."""
    rows: list[Row] = []
    histories: list[History] = []
    with model.linears.for_sampling():
        while waiting or rows:
            with torch.inference_mode():
                replies = sum(len(row.replies) for row in rows)
                if admitted := admit(waiting, replies, _reserved_tokens(rows), model.cache_tokens):
                    hidden, computed = _read_prompts(model, admitted)
                    parents = [Row(request, request.replies, 0) for request in admitted]
                else:
                    tokens = [row.replies[0].tokens[-1] for row in rows]
                    positions = [history.length - 1 for history in histories]
                    hidden = model.hidden_states(tokens, positions, attending_to(histories))
                    parents, computed, rows, histories = rows, histories, [], []
                previous = None
                for row in extended(parents, model.head(hidden), decoding, vocabulary.draw):
                    rows.append(row)
                    histories.append(computed[row.parent].longer(in_place=row.parent != previous))
                    previous = row.parent
            yield


def _reserved_tokens(rows: list[Row]) -> int:
    prompts = {id(row.request): len(row.request.prompt) for row in rows}
    own = (len(row.replies) * (row.request.max_tokens + TILE_TOKENS) for row in rows)
    return sum(prompts.values()) + sum(own)


def _read_prompts(model: LocalModel, requests: list[Request]) -> tuple[Tensor, list[History]]:
    """Each prompt's last hidden state, and its keys and values."""
    tree = PrefixTree.of([request.prompt for request in requests])
    attend_tree, layers = model.tree_attention(tree), model.config.num_hidden_layers
    prompts = [PromptTiles(path, layers, model.key_shape, model.dtype) for path in tree.paths]

    def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        for prompt in prompts:
            prompt.write(layer, key, value)
        return attend_tree(layer, query, key, value, scale)

    hidden = model.hidden_states(tree.tokens, tree.depths, attend)
    return hidden[[path[-1] for path in tree.paths]], [prompt.history for prompt in prompts]
