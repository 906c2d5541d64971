"""torch.compile for training: it joins the small operations around each matrix product.

All layers share what is compiled for the first. Attention stays outside, so that nothing compiled
depends on a layer's index or on the shape of a prefix tree.
"""

from collections.abc import Callable
from functools import cache
from types import MethodType
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from erpo.sampling.local import attention

# Smaller models finish a usual run before compiling has paid for itself.
FEWEST_WEIGHTS = 10**9
IMPLEMENTATION = "erpo_between_graphs"

Function = TypeVar("Function", bound=Callable[..., Any])


def prepare(network: Any) -> None:
    """Linear layers and adapters get their own `forward` back, which compiles without a break."""
    for module in network.modules():
        if isinstance(module, nn.Linear) or hasattr(module, "lora_A"):
            module.forward = MethodType(type(module).forward, module)
    _keep_attention_outside(network)


def _keep_attention_outside(network: Any) -> None:
    delegate = AttentionInterface()[attention.IMPLEMENTATION]
    AttentionInterface.register(IMPLEMENTATION, torch.compiler.disable(delegate))
    network.set_attn_implementation(IMPLEMENTATION)


def compiled(function: Function) -> Function:
    return cast(Function, _compiled(function))


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return torch.compile(function, dynamic=True)


def layer_forward(layer: Any, hidden: Tensor, **arguments: Any) -> Any:
    # Behind a frozen embedding, the first layer would need graphs of its own.
    if torch.is_grad_enabled():
        hidden.requires_grad_()
    return compiled(type(layer).forward)(layer, hidden, **arguments)
