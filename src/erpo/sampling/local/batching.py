"""The fast sampler: equal prefixes share a row, finished rows leave, and new prompts refill."""

from collections import defaultdict, deque
from collections.abc import Callable, Generator
from dataclasses import dataclass

import torch
from torch import Tensor

from erpo.sampling.local.attention import TreeAttention
from erpo.sampling.local.cache import SharedPromptCache
from erpo.sampling.local.draw import draw
from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.prefix_tree import PrefixTree
from erpo.sampling.local.replies import Reply, Request
from erpo.sampling.sampler import Decoding

MOST_REPLIES = 256
MOST_PROMPT_TOKENS = 3072
# So that their logits stay in the processor's cache.
ROWS_DRAWN_AT_ONCE = 32


@dataclass(frozen=True)
class Row:
    """Replies that are equal so far, and so need one forward pass between them."""

    request: Request
    replies: list[Reply]
    parent: int


class Cohort:
    """Requests that started together. Their replies have one length, so nothing is padded."""

    def __init__(self, model: LocalModel, requests: list[Request]) -> None:
        tree = PrefixTree.of([request.prompt for request in requests])
        attend_tree = TreeAttention(tree, model.device, model.dtype)
        self._longest_prompt = max(map(len, tree.paths))
        padded = [path + [0] * (self._longest_prompt - len(path)) for path in tree.paths]
        nodes_GP = torch.tensor(padded, device=model.device)
        prompts_2GKPD = []

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
            prompts_2GKPD.append(
                torch.stack([key, value])[:, nodes_GP].transpose(2, 3).contiguous()
            )
            return attend_tree(layer, query, key, value, scale)

        hidden = model.hidden_states(tree.tokens, tree.depths, attend)
        self.first_hidden = hidden[[path[-1] for path in tree.paths]]
        self.cache = SharedPromptCache(prompts_2GKPD, [len(path) for path in tree.paths])
        self.rows = [Row(request, request.replies, i) for i, request in enumerate(requests)]

    @property
    def replies(self) -> int:
        return sum(len(row.replies) for row in self.rows)

    @property
    def reserved_tokens(self) -> int:
        prompts = len({id(row.request) for row in self.rows})
        own = sum(len(row.replies) * row.request.max_tokens for row in self.rows)
        return prompts * self._longest_prompt + own

    def extend(self, logits_RV: Tensor, decoding: Decoding) -> None:
        self.rows = _in_their_parents_places(extended(self.rows, logits_RV, decoding, draw))


def extended(
    rows: list[Row],
    logits_RV: Tensor,
    decoding: Decoding,
    draw: Callable[[Tensor, list[int], list[float], Decoding], list[tuple[int, float]]],
) -> list[Row]:
    """Draw each reply's next token. A row splits, in its place, where its replies draw apart."""
    branches = defaultdict(list)
    for first in range(0, len(rows), ROWS_DRAWN_AT_ONCE):
        part = slice(first, first + ROWS_DRAWN_AT_ONCE)
        replies = [(i, reply) for i, row in enumerate(rows[part]) for reply in row.replies]
        uniforms = [reply.randomness.random() for _, reply in replies]
        drawn = draw(logits_RV[part], [i for i, _ in replies], uniforms, decoding)
        for (i, reply), (token, logprob) in zip(replies, drawn, strict=True):
            branches[first + i, token, logprob].append(reply)
    children = []
    for (parent, token, logprob), equal_replies in branches.items():
        request = rows[parent].request
        request.extend(equal_replies, token, logprob)
        if not equal_replies[0].done:
            children.append(Row(request, equal_replies, parent))
    return children


def _in_their_parents_places(rows: list[Row]) -> list[Row]:
    """An order in which as few rows as possible must be copied in the cache."""
    staying = {row.parent: row for row in rows if row.parent < len(rows)}
    moving = (row for row in rows if staying.get(row.parent) is not row)
    return [staying.get(place) or next(moving) for place in range(len(rows))]


def write_batched(
    model: LocalModel, waiting: deque[Request], decoding: Decoding
) -> Generator[None, None, None]:
    """Write every request's replies, pausing after each token."""
    cohorts: list[Cohort] = []
    with model.linears.for_sampling():
        while waiting or cohorts:
            with torch.inference_mode():
                replies = sum(cohort.replies for cohort in cohorts)
                tokens = sum(cohort.reserved_tokens for cohort in cohorts)
                if admitted := admit(waiting, replies, tokens, model.cache_tokens):
                    cohorts.append(Cohort(model, admitted))
                    cohorts[-1].extend(model.head(cohorts[-1].first_hidden), decoding)
                else:
                    _next_token(model, cohorts, decoding)
            cohorts = [cohort for cohort in cohorts if cohort.rows]
            yield


def admit(waiting: deque[Request], replies: int, tokens: int, cache_tokens: int) -> list[Request]:
    """As many requests as fit if every reply runs to its limit, once half the batch is free."""
    if replies > MOST_REPLIES // 2 or tokens > cache_tokens // 2:
        return []
    admitted: list[Request] = []
    busy, longest = replies > 0, 0
    while waiting:
        request = waiting[0]
        replies += len(request.replies)
        tokens += len(request.replies) * request.max_tokens
        longest = max(longest, len(request.prompt))
        prompt_tokens = longest * (len(admitted) + 1)
        fits = replies <= MOST_REPLIES and tokens + prompt_tokens <= cache_tokens
        if (admitted and prompt_tokens > MOST_PROMPT_TOKENS) or (not fits and (admitted or busy)):
            break
        admitted.append(waiting.popleft())
    return admitted


def _next_token(model: LocalModel, cohorts: list[Cohort], decoding: Decoding) -> None:
    """One forward pass for all cohorts. Only attention treats them apart."""
    sizes = [len(cohort.rows) for cohort in cohorts]
    tokens = [row.replies[0].tokens[-1] for cohort in cohorts for row in cohort.rows]
    positions = [c.cache.advance([row.parent for row in c.rows], c.replies) for c in cohorts]

    def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        parts = zip(cohorts, query.split(sizes), key.split(sizes), value.split(sizes), strict=True)
        return torch.cat([c.cache.attend(layer, q, k, v, scale) for c, q, k, v in parts])

    hidden = model.hidden_states(
        tokens, torch.cat(positions), attend if sizes[1:] else cohorts[0].cache.attend
    )
    for cohort, logits in zip(cohorts, model.head(hidden).split(sizes), strict=True):
        cohort.extend(logits, decoding)
