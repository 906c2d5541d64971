"""The GPU's sampler: rounds of tokens, between which finished replies leave and others start.

Replies get room a little at a time, since few reach their limit. When the cache is full the
youngest are set aside, and later continue from their tokens so far.
"""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from erpo.errors import BrokenModelError
from erpo.sampling.local.batching import MOST_REPLIES
from erpo.sampling.local.cuda.rounds import Rounds, draw_on_device
from erpo.sampling.local.cuda.slots import Run, Slots
from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.prefix_tree import PrefixTree
from erpo.sampling.local.replies import Reply, Request
from erpo.sampling.sampler import Decoding

# A reply runs on for half as many past its end, on average.
ROUND_TOKENS = 32
# Making room copies the cache, which costs about as much as four tokens.
GROWTH_TOKENS = 256
MOST_TOKENS_READ = 16384
# Each number of rows needs its own graph, so they are powers of two.
FEWEST_ROWS = 4


@dataclass(frozen=True)
class Row:
    request: Request
    reply: Reply
    prompt: Run
    own: Run

    @property
    def sequence(self) -> tuple[int, ...]:
        return self.request.prompt + tuple(self.reply.tokens)


def write_in_rounds(
    model: LocalModel, waiting: deque[Request], decoding: Decoding
) -> Generator[None, None, None]:
    """Write every request's replies, pausing after each round."""
    torch.cuda.empty_cache()
    with model.linears.for_sampling():
        yield from _Writer(model, waiting, decoding).rounds()


class _Writer:
    def __init__(self, model: LocalModel, waiting: deque[Request], decoding: Decoding) -> None:
        self._model, self._decoding = model, decoding
        self._waiting = deque((request, reply) for request in waiting for reply in request.replies)
        self._rows: list[Row] = []
        self._longest = max(len(r.prompt) + _largest_size(r) for r in waiting)
        everything = sum(len(r.prompt) + len(r.replies) * _largest_size(r) for r in waiting)
        self._capacity = max(self._longest, min(everything, model.cache_tokens))
        self._slots = Slots(model, self._capacity, ROUND_TOKENS)
        self._rounds: dict[int, Rounds] = {}

    def rounds(self) -> Iterator[None]:
        seated = 0
        while self._rows or self._waiting:
            cramped = any(row.own.length + ROUND_TOKENS > row.own.size for row in self._rows)
            with torch.inference_mode():
                if cramped or (self._waiting and len(self._rows) <= seated * 3 // 4):
                    self._seat()
                    seated = len(self._rows)
                else:
                    self._round()
            self._rows = [row for row in self._rows if not row.reply.done]
            yield

    def _seat(self) -> None:
        """Give room to as many replies as fit, the oldest first."""
        prompts = {row.request.prompt: row.prompt for row in self._rows}
        running = self._rows
        self._waiting.extendleft((row.request, row.reply) for row in reversed(running))
        self._rows, free = [], self._capacity
        runs: dict[Run, None] = {}
        while self._waiting and len(self._rows) < MOST_REPLIES:
            request, reply = self._waiting[0]
            prompt = prompts.setdefault(request.prompt, Run(len(request.prompt)))
            place = len(self._rows)
            own = running[place].own if place < len(running) else Run(0)
            own.size = min(len(reply.tokens) + GROWTH_TOKENS, _largest_size(request))
            free -= own.size + (0 if prompt in runs else prompt.size)
            if free < 0:
                break
            runs |= dict.fromkeys([prompt, own])
            self._rows.append(Row(*self._waiting.popleft(), prompt, own))
        self._slots.arrange(list(runs))
        for rows in _in_parts(self._rows[len(running) :]):
            self._read(rows)

    def _read(self, rows: list[Row]) -> None:
        """Put the rows' tokens so far in the cache, and draw one more."""
        model, sequences = self._model, [row.sequence for row in rows]
        distinct = list(dict.fromkeys(sequences))
        tree = PrefixTree.of(distinct)
        paths = dict(zip(distinct, tree.paths, strict=True))
        nodes_of_run: dict[Run, list[int]] = {}
        for row, sequence in zip(rows, sequences, strict=True):
            path, edge = paths[sequence], row.prompt.size
            nodes_of_run |= {row.prompt: path[:edge], row.own: path[edge:]}
        nodes: list[int] = []
        slots: list[int] = []
        for run, run_nodes in nodes_of_run.items():
            run.length = len(run_nodes)
            nodes += run_nodes
            slots += range(run.start, run.start + run.length)
        node_S, slot_S = torch.tensor([nodes, slots], device=model.device)
        attend_tree = model.tree_attention(tree)

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
            self._slots.write(layer, slot_S, key[node_S], value[node_S])
            return attend_tree(layer, query, key, value, scale)

        hidden = model.hidden_states(tree.tokens, tree.depths, attend)
        logits_RV = model.head(hidden[[paths[sequence][-1] for sequence in sequences]])
        token_R, logprob_R = draw_on_device(
            logits_RV, self._uniforms(rows, 1)[:, 0], self._decoding
        )
        _extend(rows, token_R[:, None], logprob_R[:, None])

    def _round(self) -> None:
        rows = self._rows
        size = max(FEWEST_ROWS, 1 << (len(rows) - 1).bit_length())
        if size not in self._rounds:
            self._rounds[size] = Rounds(
                self._model, self._slots, size, self._longest, self._decoding
            )
        tokens = min(ROUND_TOKENS, max(r.request.max_tokens - len(r.reply.tokens) for r in rows))
        drawn = self._rounds[size].write(
            [(row.prompt, row.own) for row in rows],
            [row.reply.tokens[-1] for row in rows],
            self._uniforms(rows, tokens),
        )
        for row in rows:
            row.own.length += tokens
        _extend(rows, *drawn)

    def _uniforms(self, rows: Sequence[Row], count: int) -> Tensor:
        numbers = [[row.reply.randomness.random() for _ in range(count)] for row in rows]
        return torch.tensor(numbers, dtype=torch.float64, device=self._model.device)


def _largest_size(request: Request) -> int:
    return request.max_tokens + ROUND_TOKENS


def _in_parts(rows: list[Row]) -> Iterator[list[Row]]:
    """Parts that one forward pass can read."""
    part: list[Row] = []
    sequences: set[tuple[int, ...]] = set()
    for row in rows:
        if part and sum(map(len, sequences | {row.sequence})) > MOST_TOKENS_READ:
            yield part
            part, sequences = [], set()
        part.append(row)
        sequences.add(row.sequence)
    if part:
        yield part


def _extend(rows: Sequence[Row], tokens_RT: Tensor, logprobs_RT: Tensor) -> None:
    if not logprobs_RT.isfinite().all():
        raise BrokenModelError("The model's logits are not finite.")
    for row, tokens, logprobs in zip(rows, tokens_RT.tolist(), logprobs_RT.tolist(), strict=True):
        row.request.extend_until_done(row.reply, tokens, logprobs)
