"""Many tokens for every row while the host only waits, each token one replay of a CUDA graph.

Tensor names end in their axes: T tokens of a round, R rows, V the vocabulary, C candidates.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from erpo.sampling.local import draw
from erpo.sampling.local.cuda.slots import Run, SlotAttention, Slots
from erpo.sampling.local.model import LocalModel
from erpo.sampling.sampler import Decoding


def draw_on_device(
    logits_RV: Tensor, uniforms_R: Tensor, decoding: Decoding
) -> tuple[Tensor, Tensor]:
    """`draw`, a token a row. Logits that are not finite show in the log-probability."""
    logprobs_RV = draw.tempered_logprobs(logits_RV, decoding.temperature or 1.0)
    if decoding.top_p < 1 and not decoding.top_k:
        # Otherwise the host would be asked whether the likeliest tokens hold the nucleus.
        decoding = replace(decoding, top_k=logits_RV.shape[1])
    mass_RC, tokens_RC = draw.candidates(logprobs_RV, decoding)
    cumulative_RC = mass_RC.cumsum(-1)
    points_R1 = (1 - uniforms_R[:, None]) * cumulative_RC[:, -1:]
    choice_R1 = torch.searchsorted(cumulative_RC, points_R1.float())
    tokens_R1 = tokens_RC.gather(1, choice_R1.clamp_(max=mass_RC.shape[1] - 1))
    return tokens_R1[:, 0], logprobs_RV.gather(1, tokens_R1)[:, 0]


class Rounds:
    """Serves up to `rows` rows."""

    def __init__(
        self, model: LocalModel, slots: Slots, rows: int, longest_run: int, decoding: Decoding
    ) -> None:
        self._model, self._decoding = model, decoding
        self._attention = SlotAttention(model, slots, rows, longest_run)
        self._token_R = torch.zeros(rows, dtype=torch.int64, device=model.device)
        self._logprob_R = torch.zeros(rows, device=model.device)
        self._uniform_R = torch.zeros(rows, dtype=torch.float64, device=model.device)
        self._replay: Callable[[], None] | None = None

    def write(
        self, runs: Sequence[tuple[Run, Run]], last_tokens: list[int], uniforms_RT: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For each row, a token and its log-probability for each of its uniform numbers."""
        rows = len(runs)
        self._attention.seat(runs)
        self._token_R[:rows] = torch.tensor(last_tokens)
        uniforms_TR = F.pad(uniforms_RT.T, (0, len(self._token_R) - rows)).contiguous()
        tokens, logprobs = [], []
        for uniform_R in uniforms_TR:
            self._uniform_R.copy_(uniform_R)
            if self._replay:
                self._replay()
            else:
                self._replay = run_and_record(self._next_token)
            tokens.append(self._token_R[:rows].clone())
            logprobs.append(self._logprob_R[:rows].clone())
        return torch.stack(tokens, 1), torch.stack(logprobs, 1)

    def _next_token(self) -> None:
        model, attention = self._model, self._attention
        hidden = model.hidden_states(self._token_R, attention.advance(), attention)
        token_R, logprob_R = draw_on_device(model.head(hidden), self._uniform_R, self._decoding)
        self._token_R.copy_(token_R)
        self._logprob_R.copy_(logprob_R)


def run_and_record(work: Callable[[], None]) -> Callable[[], None]:
    """Does the work once, which also sets the libraries up. The result does it again."""
    stream, graph = _recording_stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()
    # Other threads, such as NCCL's watchdog, may go on calling CUDA.
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        work()
    return graph.replay


@cache
def _recording_stream() -> torch.cuda.Stream:
    """Only one, since cuBLAS keeps a workspace for each stream it has seen."""
    return torch.cuda.Stream()
