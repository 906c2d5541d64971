"""From logits to tokens: temperature, then top-k, then top-p."""

from collections.abc import Sequence

import torch
from torch import Tensor

from erpo.errors import BrokenModelError
from erpo.sampling.sampler import Decoding

LIKELY_NUCLEUS = 256


def draw(
    logits_RV: Tensor, rows: Sequence[int], uniforms: Sequence[float], decoding: Decoding
) -> list[tuple[int, float]]:
    """For each (row, uniform number), a token and its log-probability before any truncation.

    The caller brings the randomness, so a sample does not depend on what shares its batch.
    """
    device = logits_RV.device
    logprobs_RV = tempered_logprobs(logits_RV, decoding.temperature or 1.0)
    mass_RC, tokens_RC = candidates(logprobs_RV, decoding)
    rows_S = torch.tensor(rows, device=device)
    cumulative_SC = mass_RC.cumsum(-1)[rows_S]
    total_S1 = cumulative_SC[:, -1:]
    if not total_S1.isfinite().all():
        raise BrokenModelError("The model's logits are not finite.")
    # In (0, total], so that the choice is never a token without mass.
    points_S1 = (1 - torch.tensor(uniforms, dtype=torch.float64, device=device)[:, None]) * total_S1
    tokens_S = tokens_RC[rows_S, torch.searchsorted(cumulative_SC, points_S1.float())[:, 0]]
    return list(zip(tokens_S.tolist(), logprobs_RV[rows_S, tokens_S].tolist(), strict=True))


def tempered_logprobs(logits: Tensor, temperature: float) -> Tensor:
    return logits.to(torch.float32, copy=True).div_(temperature).log_softmax(-1)


def candidates(logprobs_RV: Tensor, decoding: Decoding) -> tuple[Tensor, Tensor]:
    """The mass of the tokens that may be drawn, and which they are."""
    vocabulary = logprobs_RV.shape[-1]
    top_k = min(decoding.top_k, vocabulary) if decoding.temperature else 1
    if not top_k and decoding.top_p == 1:
        tokens_V = torch.arange(vocabulary, device=logprobs_RV.device)
        return logprobs_RV.exp(), tokens_V.expand_as(logprobs_RV)
    best_RC, tokens_RC = logprobs_RV.topk(top_k or min(LIKELY_NUCLEUS, vocabulary))
    if not top_k and best_RC.exp().sum(-1).min() < decoding.top_p:
        best_RC, tokens_RC = logprobs_RV.sort(descending=True)
    mass_RC = best_RC.softmax(-1) if top_k else best_RC.exp()
    return mass_RC * (mass_RC.cumsum(-1) - mass_RC < decoding.top_p), tokens_RC
