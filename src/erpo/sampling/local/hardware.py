"""What this machine is good at: its device, its fastest precision and its memory."""

import ctypes
import os
import platform
from pathlib import Path

import psutil
import torch

from erpo.errors import InputError

GIB = 2**30
# The rest is for logits, a layer's passing results and gaps between blocks.
GPU_WORKING_SHARE = 0.75
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no CUDA device.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without instructions of its own, bfloat16 is emulated and slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    features = torch.cpu.get_capabilities()
    return any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


def can_pack(device: torch.device, dtype: torch.dtype, resident_bytes: int) -> bool:
    """Whether oneDNN can lay weights out for this processor, and there is room for the copies."""
    return (
        device.type == "cpu"
        and torch.backends.mkldnn.is_available()
        and torch.cpu.get_capabilities()["architecture"] == "x86_64"
        and (dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported())
        and resident_bytes < installed_memory(device) // 2
    )


def installed_memory(device: torch.device) -> int:
    """Not the memory free: batch shapes decide rounding, and a seed should repeat its run."""
    if device.type == "cuda":
        allowed = torch.cuda.get_per_process_memory_fraction(device.index)
        return int(allowed * torch.cuda.get_device_properties(device).total_memory)
    limits = [path.read_text().strip() for path in map(Path, CGROUP_LIMITS) if path.exists()]
    return int(min([psutil.virtual_memory().total, *(int(x) for x in limits if x.isdigit())]))


def working_memory(device: torch.device, weight_bytes: int, resident_bytes: int) -> int:
    """Bytes for the cache while sampling, and for activations while training."""
    spare = installed_memory(device) - resident_bytes - GIB
    if device.type == "cuda":
        return max(int(GPU_WORKING_SHARE * spare), GIB // 4)
    # Larger batches than this are no faster on a CPU.
    return min(max(spare // 2, GIB // 4), max(5 * weight_bytes // 2, 3 * GIB // 2))


def bound_kernel_caches() -> None:
    """oneDNN keeps a compiled kernel for each shape. Its default of 1,024 of them takes 1.6 GB."""
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "64")


def reuse_freed_memory() -> None:
    """By default glibc hands large blocks back at once, and each new tensor faults its pages in."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(M_TRIM_THRESHOLD, 2 * GIB - 1)
