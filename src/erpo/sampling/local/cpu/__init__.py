"""Kernels that numba compiles for this processor, and the code that puts them to use."""

import ctypes
import sys
from typing import Any

import torch

LANES = 32


def can_serve(device: torch.device, config: Any, head_size: int) -> bool:
    """The kernels take 32 numbers at a time, on torch's OpenMP threads."""
    widths = (config.hidden_size, config.intermediate_size, config.vocab_size, head_size // 2)
    return (
        device.type == "cpu"
        and sys.platform == "linux"
        and hasattr(ctypes.CDLL(None), "GOMP_parallel")
        and config.hidden_act == "silu"
        and not any(width % LANES for width in widths)
    )


def can_multiply(dtype: torch.dtype) -> bool:
    """With AMX, oneDNN has faster instructions than those that our product uses."""
    features = torch.cpu.get_capabilities()
    usable = bool(features.get("avx512_bf16")) and not features.get("amx_bf16")
    return usable and dtype == torch.bfloat16
