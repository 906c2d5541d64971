"""The model being trained: one exact gradient for an update, however it is divided.

Every rank is given all of an update's rollouts, computes its share, and gets the same figures.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from erpo.errors import InputError
from erpo.ranks import ALONE, Ranks
from erpo.sampling.local.model import LocalModel
from erpo.settings import AdaptSettings
from erpo.training.forward import MicroBatch, plan
from erpo.training.micro_batches import Rollout, share_of_rank
from erpo.training.objective import Objective, k3_kl
from erpo.training.optimizer import AdamW, room_for
from erpo.training.parallel import Replicated, Sharded
from erpo.training.placement import place


@dataclass(frozen=True)
class Update:
    """Means over the update's tokens."""

    tokens: int
    loss: float
    kl: float
    entropy: float
    gradient_norm: float

    @property
    def skipped(self) -> bool:
        return not math.isfinite(self.loss + self.gradient_norm)


class Policy:
    def __init__(
        self, model: LocalModel, objective: Objective, settings: AdaptSettings, ranks: Ranks = ALONE
    ) -> None:
        self.model, self._objective, self._settings, self._ranks = model, objective, settings, ranks
        self.placement = place(model, settings, ranks)
        offloaded = self.placement.offloaded
        self._parallel = (Sharded if self.placement.sharded else Replicated)(model, ranks)
        self.weights = self._parallel.weights
        self._starting = {
            name: _smallest_copy(own, model.dtype, offloaded)
            for name, own in self._parallel.own.items()
        }
        self._optimizer = AdamW(self._parallel.own, settings.weight_decay, offloaded)
        self._ceiling_was_active = False

    def update(self, rollouts: Sequence[Rollout], learning_rate: float) -> Update:
        """One optimiser update. One that is not finite leaves the weights as they are."""
        loss, kl, entropy = self.accumulate_gradient(rollouts)
        gradients, norm = self._parallel.take_gradients()
        update = Update(sum(len(r.tokens) for r in rollouts), loss, kl, entropy, norm)
        if not update.skipped:
            if norm > self._settings.gradient_clip:
                torch._foreach_mul_(list(gradients.values()), self._settings.gradient_clip / norm)
            self._optimizer.step(gradients, learning_rate)
        self._parallel.publish()
        return update

    def accumulate_gradient(self, rollouts: Sequence[Rollout]) -> tuple[float, float, float]:
        """Leaves this rank's part of the gradient on the weights. Returns loss, KL and entropy.

        The ceiling's gradient needs the whole update's entropy before any backward pass. That
        costs a forward pass, so it is paid only while the ceiling is active; when the ceiling
        turns out to have come on, the update is computed again.
        """
        objective, tokens = self._objective, sum(len(r.tokens) for r in rollouts)
        own, slope = self._share(rollouts), 0.0
        if self._ceiling_was_active:
            (entropy_sum,) = self._ranks.sum([self._entropy_sum(own)])
            slope = objective.ceiling_slope(entropy_sum / tokens)
        loss, kl, entropy = self._backward(own, slope, tokens)
        if not self._ceiling_was_active and (slope := objective.ceiling_slope(entropy)):
            loss, kl, entropy = self._backward(own, slope, tokens)
        self._ceiling_was_active = slope > 0
        return loss + objective.entropy_ceiling(entropy), kl, entropy

    def logprobs(self, rollouts: Sequence[Rollout]) -> dict[Rollout, list[float]]:
        """Of each rollout's tokens, under the weights as they are now."""
        found: dict[Rollout, list[float]] = {}
        for batch in plan(self.model, self._share(rollouts)):
            found |= batch.by_rollout(self._token_logprobs(batch))
        return {r: values for part in self._ranks.gather(found) for r, values in part.items()}

    def _share(self, rollouts: Sequence[Rollout]) -> list[Rollout]:
        return share_of_rank(rollouts, self._ranks.rank, self._ranks.size)

    def _backward(self, own: Sequence[Rollout], slope: float, tokens: int) -> list[float]:
        # Only with the KL and the ceiling both off does a masked sample have no gradient.
        all_count = bool(self._objective.kl_weight or slope)
        batches = list(plan(self.model, [r for r in own if all_count or r.advantage]))
        silent = [r for r in own if not (all_count or r.advantage)]
        # The starting weights come first, into the memory that the gradients will take.
        self.model.network.zero_grad()
        starting = self._starting_logprobs(batches)
        for weight in self.weights.values():
            weight.grad = torch.zeros_like(weight, dtype=torch.float32)
        sums = torch.tensor(
            [0.0, 0.0, self._entropy_sum(silent)], dtype=torch.float64, device=self.model.device
        )
        for batch, starting_T in zip(batches, starting, strict=True):
            sums += self._backward_micro_batch(batch, starting_T, slope, tokens)
        return [total / tokens for total in self._ranks.sum(sums.tolist())]

    def _backward_micro_batch(
        self, batch: MicroBatch, starting_T: Tensor | None, slope: float, tokens: int
    ) -> Tensor:
        """Each chunk of logits is differentiated and dropped before the next is made."""
        objective = self._objective
        states = batch.states()
        gradients: list[Any] = []
        sums = []
        for chunk in batch.chunks:
            chunk_states = states[chunk.prefixes].detach().requires_grad_()
            logprobs_T, entropy = batch.logprobs_and_entropy(
                chunk, chunk_states, objective.temperature, entropy_gradient=bool(slope)
            )
            sampled_T, advantages_T = (
                batch.sampled_logprobs_T[chunk.tokens],
                batch.advantages_T[chunk.tokens],
            )
            policy = objective.policy_loss(logprobs_T, sampled_T, advantages_T).sum()
            kl = (
                torch.zeros_like(policy)
                if starting_T is None
                else k3_kl(logprobs_T, starting_T[chunk.tokens]).sum()
            )
            loss = policy + objective.kl_weight * kl
            ((loss + slope * entropy) / tokens).backward()
            gradients.append(chunk_states.grad)
            sums.append(torch.stack([loss, kl, entropy]).detach())
        states.backward(torch.cat(gradients))
        return torch.stack(sums).sum(0)

    @torch.no_grad()
    def _entropy_sum(self, rollouts: Sequence[Rollout]) -> float:
        total = torch.zeros((), dtype=torch.float64, device=self.model.device)
        temperature = self._objective.temperature
        for batch in plan(self.model, rollouts):
            states = batch.states()
            for chunk in batch.chunks:
                total += batch.logprobs_and_entropy(chunk, states[chunk.prefixes], temperature)[1]
        return total.item()

    @torch.no_grad()
    def _token_logprobs(self, batch: MicroBatch) -> Tensor:
        states, temperature = batch.states(), self._objective.temperature
        return torch.cat(
            [batch.token_logprobs(c, states[c.prefixes], temperature) for c in batch.chunks]
        )

    def _starting_logprobs(self, batches: Sequence[MicroBatch]) -> Sequence[Tensor | None]:
        if not self._objective.kl_weight:
            return [None] * len(batches)
        with self.at_start():
            return [self._token_logprobs(batch) for batch in batches]

    def at_start(self) -> AbstractContextManager[None]:
        """Inside, the network is the starting model. Every rank must call it."""
        return self._pointing_at(
            [
                self._parallel.whole(name, self._starting[name].to(now.device).to(now.dtype))
                for name, now in self.weights.items()
            ]
        )

    @contextmanager
    def _pointing_at(self, values: Sequence[Tensor]) -> Iterator[None]:
        """Inside, the network has these in place of its trained weights."""
        current = [weight.data for weight in self.weights.values()]
        try:
            for weight, value in zip(self.weights.values(), values, strict=True):
                weight.data = value
            yield
        finally:
            for weight, value in zip(self.weights.values(), current, strict=True):
                weight.data = value

    def save(self, folder: Path) -> None:
        """A model that transformers or peft loads, and beside it what resuming needs."""
        exact, ranks = self._parallel.exact_weights(), self._ranks
        if ranks.first:
            with self._pointing_at(exact):
                self.model.save(folder)
        state = self._state() | {"ceiling_was_active": torch.tensor(self._ceiling_was_active)}
        if self.placement.sharded:
            save_file(state, folder / _shard_name(ranks.rank, ranks.size))
        elif ranks.first:
            save_file(state, folder / _shard_name(0, 1))

    @torch.no_grad()
    def restore(self, folder: Path | None) -> None:
        """Return to a state saved by any number of ranks or, given none, to the start."""
        if folder is None:
            for name, own in self._parallel.own.items():
                own.copy_(self._starting[name])
        else:
            self._load(folder)
        self._parallel.publish()

    def _load(self, folder: Path) -> None:
        """A tensor at a time, since all of them may not fit in the host's memory."""
        files = [safe_open(path, "pt") for path in _state_files(folder)]
        self._ceiling_was_active = bool(files[0].get_tensor("ceiling_was_active"))
        state = self._state()
        for key in set(files[0].keys()) - {"ceiling_was_active"}:
            parts = [file.get_tensor(key) for file in files]
            state[key].copy_(
                self._parallel.own_part(torch.cat(parts)) if parts[0].ndim else parts[0]
            )

    def _state(self) -> dict[str, Tensor]:
        return self._parallel.own | self._optimizer.state


def _shard_name(rank: int, size: int) -> str:
    return f"trainer-{rank:05}-of-{size:05}.safetensors" if size > 1 else "trainer.safetensors"


def _state_files(folder: Path) -> list[Path]:
    found = sorted(folder.glob("trainer*.safetensors"))
    if not found or found[0].name != _shard_name(0, len(found)):
        raise InputError(f"{folder} has lost trainer state, so training cannot resume.")
    return found


def _smallest_copy(weight: Tensor, dtype: torch.dtype, offloaded: bool) -> Tensor:
    """In the compute dtype where that loses nothing, as with a model published in bfloat16."""
    exact, small = weight.detach(), weight.detach().to(dtype)
    kept = small if torch.equal(small.to(exact.dtype), exact) else exact
    return room_for(kept, offloaded).copy_(kept)
