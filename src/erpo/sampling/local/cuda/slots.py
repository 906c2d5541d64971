"""Keys and values in one flat array of slots: a run for each prompt, and a run for each reply.

Tensor names end in their axes: R rows, N slots, H query heads, K key heads, Q query heads to a
key head, D head size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

import torch
from torch import Tensor

from erpo.sampling.local.cuda.kernels import Spans, flash
from erpo.sampling.local.model import LocalModel

# Rows of one prompt that read its keys together.
ROWS_TO_A_SPAN = 32


@dataclass(eq=False)
class Run:
    """Consecutive slots, of which the first `length` are written."""

    size: int
    length: int = 0
    start: int = 0


class Slots:
    def __init__(self, model: LocalModel, count: int, spare: int) -> None:
        """`spare` more slots at the end take what is written for rows that only fill a batch."""
        shape = (count + spare, *model.key_shape)
        self._device, self.spare = model.device, Run(spare, start=count)
        self._layers = [
            [torch.empty(shape, dtype=model.dtype, device=model.device) for _ in ("keys", "values")]
            for _ in range(model.config.num_hidden_layers)
        ]

    def arrange(self, runs: Sequence[Run]) -> None:
        """Pack the runs side by side, each with what it holds. All other slots become free."""
        sources = []
        for run, start in zip(runs, accumulate((r.size for r in runs), initial=0), strict=False):
            sources.append(torch.arange(run.size).clamp_(max=run.length) + run.start)
            run.start = start
        if any(run.length for run in runs):
            source_N = torch.cat(sources).to(self._device)
            for layer in self._layers:
                for states in layer:
                    states[: len(source_N)] = states.index_select(0, source_N)

    def write(self, layer: int, slots: Tensor, key: Tensor, value: Tensor) -> None:
        for states, new in zip(self._layers[layer], (key, value), strict=True):
            states[slots] = new

    def read(self, layer: int, query: Tensor, spans: Spans, scale: float) -> tuple[Tensor, Tensor]:
        keys, values = self._layers[layer]
        return flash(query, keys, values, spans, scale)


class SlotAttention:
    """Attention for the next token of each of `rows` rows.

    Where the rows lie is held in tensors that are changed in place, as a CUDA graph needs.
    """

    def __init__(self, model: LocalModel, slots: Slots, rows: int, longest_run: int) -> None:
        self._slots, self._rows = slots, rows
        self._queries_a_key = model.config.num_attention_heads // model.key_shape[0]
        self._table = torch.zeros(6, rows + 1, dtype=torch.int32, device=model.device)
        query_edges, prompt_starts, prompt_counts, own_starts, own_counts, offsets = self._table
        self._own_start_R, self._own_count_R = own_starts[:-1], own_counts[:-1]
        self._prompt_length_R = offsets[:-1]
        most_queries = min(rows, ROWS_TO_A_SPAN) * self._queries_a_key
        self._on_prompts = Spans(
            query_edges, prompt_starts, most_queries, longest_run, prompt_counts[:-1]
        )
        each_row = torch.arange(rows + 1, dtype=torch.int32, device=model.device)
        self._on_own = Spans(each_row, own_starts, 1, longest_run, self._own_count_R)

    def seat(self, rows: Sequence[tuple[Run, Run]]) -> None:
        """Takes each row's prompt and own run."""
        spare = self._slots.spare
        nothing = Run(1, length=1, start=spare.start)
        rows = [*rows, *[(nothing, spare)] * (self._rows - len(rows))]
        spans = []
        for prompt, alike in groupby(prompt for prompt, _ in rows):
            count = len(list(alike))
            spans += [
                (prompt, min(ROWS_TO_A_SPAN, count - i)) for i in range(0, count, ROWS_TO_A_SPAN)
            ]
        spans += [(nothing, 0)] * (self._rows - len(spans))
        columns = [
            list(accumulate((count * self._queries_a_key for _, count in spans), initial=0)),
            [*(prompt.start for prompt, _ in spans), spare.start],
            [*(prompt.length for prompt, _ in spans), 0],
            [*(own.start for _, own in rows), spare.start],
            [*(own.length for _, own in rows), 0],
            [*(prompt.length for prompt, _ in rows), 0],
        ]
        self._table.copy_(torch.tensor(columns, dtype=torch.int32))

    def advance(self) -> Tensor:
        """Make room for one more token in each row, and return its position."""
        self._slot_R = (self._own_start_R + self._own_count_R).long()
        position_R: Tensor = self._prompt_length_R + self._own_count_R
        self._own_count_R += 1
        return position_R

    def __call__(
        self, layer: int, query_RHD: Tensor, key_RKD: Tensor, value_RKD: Tensor, scale: float
    ) -> Tensor:
        """A softmax over the prompt and one over the reply, weighed by their denominators."""
        rows, heads, size = key_RKD.shape
        self._slots.write(layer, self._slot_R, key_RKD, value_RKD)
        own_RHD, own_mass_HR = self._slots.read(layer, query_RHD, self._on_own, scale)
        # The query heads of a key head pass for tokens, so that the kernel reads each key once.
        folded = query_RHD.view(rows, heads, -1, size).transpose(1, 2).reshape(-1, heads, size)
        output, log_mass = self._slots.read(layer, folded, self._on_prompts, scale)
        prompt_RKQD = output.view(rows, -1, heads, size).transpose(1, 2)
        prompt_mass_RKQ = log_mass.view(heads, rows, -1).transpose(0, 1)
        share_RKQ = (prompt_mass_RKQ - own_mass_HR.T.unflatten(1, (heads, -1))).sigmoid()
        own_RKQD: Tensor = own_RHD.unflatten(1, (heads, -1))
        return own_RKQD.lerp_(prompt_RKQD, share_RKQ[..., None].to(output.dtype)).flatten(1, 2)
