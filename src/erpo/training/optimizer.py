"""AdamW whose moments may live in host memory, and visit the GPU one weight at a time."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.optim.adamw import adamw

MOMENTS = ("exp_avg", "exp_avg_sq")


class AdamW:
    def __init__(self, weights: Mapping[str, Tensor], weight_decay: float, offloaded: bool) -> None:
        self._weights, self._weight_decay, self._offloaded = weights, weight_decay, offloaded
        self.state: dict[str, Tensor] = {}
        """By `weight's name/part`, as checkpoints hold it."""
        for name, weight in weights.items():
            self.state[f"{name}/step"] = weight.new_zeros(())
            for moment in MOMENTS:
                self.state[f"{name}/{moment}"] = room_for(weight, offloaded).zero_()

    @torch.no_grad()
    def step(self, gradients: Mapping[str, Tensor], learning_rate: float) -> None:
        turns = [[name] for name in gradients] if self._offloaded else [list(gradients)]
        for names in turns:
            weights = [self._weights[name] for name in names]
            kept = [self.state[f"{name}/{moment}"] for name in names for moment in MOMENTS]
            moments = [moment.to(weights[0].device, non_blocking=True) for moment in kept]
            adamw(
                weights,
                [gradients[name] for name in names],
                exp_avgs=moments[0::2],
                exp_avg_sqs=moments[1::2],
                max_exp_avg_sqs=[],
                state_steps=[self.state[f"{name}/step"] for name in names],
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=learning_rate,
                weight_decay=self._weight_decay,
                eps=1e-8,
                maximize=False,
            )
            for home, moment in zip(kept, moments, strict=True):
                home.copy_(moment)


def room_for(tensor: Tensor, offloaded: bool) -> Tensor:
    """An empty tensor like it. On the host it is pinned, which a GPU copies fastest."""
    if offloaded and tensor.is_cuda:
        return torch.empty_like(tensor, device="cpu", pin_memory=True)
    return torch.empty_like(tensor)
