"""A transformers causal model in this process, ready to sample from and to train."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GenerationConfig

from erpo.sampling.local import attention, cpu, hardware
from erpo.sampling.local.cuda import kernels
from erpo.sampling.local.linears import Linears, has_plain_adapters
from erpo.sampling.local.loading import WITHOUT_CODE, loading
from erpo.sampling.local.prefix_tree import PrefixTree
from erpo.sampling.sampler import derive_seed
from erpo.sampling.weights import Weights

# Gradients, two moments and the starting copy, beside each trained weight.
TRAINING_COPIES = 4
# One for the forward pass and one for the backward pass.
PACKED_COPIES = 2


class LocalModel:
    """`lora_rank` says what will be trained: None nothing, 0 all weights, else an adapter."""

    def __init__(
        self,
        weights: Weights,
        *,
        lora_rank: int | None = None,
        precision: str = "auto",
        device: str = "auto",
        seed: int = 0,
    ) -> None:
        hardware.reuse_freed_memory()
        hardware.bound_kernel_caches()
        self.device = hardware.choose_device(device)
        self.dtype = _compute_dtype(precision, self.device, lora_rank == 0 or weights.fully_trained)
        self.tokenizer, self.network = _load(
            weights.base, torch.float32 if lora_rank == 0 else self.dtype
        )
        self.config = self.network.config.get_text_config()
        self.end_tokens = _end_tokens(self.network, self.tokenizer)
        # The model's own sampling settings must never mix with ours.
        self.network.generation_config = GenerationConfig(eos_token_id=None)
        self.network.to(self.device).requires_grad_(lora_rank == 0)
        self.adapter = _with_adapter(self.network, weights.adapter, lora_rank, seed)
        self.network.eval()
        self.fast = attention.has_fast_path(self.network.config) and has_plain_adapters(
            self.network
        )
        self.fused = self.fast and kernels.can_fuse(self.device, self.dtype, self.key_shape[1])
        frozen = self.fast and lora_rank != 0
        self.cpu_kernels = frozen and cpu.can_serve(self.device, self.config, self.key_shape[1])
        self.head = self.network.get_output_embeddings()
        parameters = list(self.network.parameters())
        self.size = sum(p.numel() for p in parameters)
        weight_bytes = self.size * self.dtype.itemsize
        resident = sum(p.nbytes * (1 + TRAINING_COPIES * p.requires_grad) for p in parameters)
        pack = hardware.can_pack(self.device, self.dtype, resident + PACKED_COPIES * weight_bytes)
        resident += weight_bytes * (PACKED_COPIES if pack else lora_rank == 0)
        self.working_memory = hardware.working_memory(self.device, weight_bytes, resident)
        if self.fast:
            self.network.set_attn_implementation(attention.IMPLEMENTATION)
        if self.cpu_kernels:
            from erpo.sampling.local.cpu.layers import fuse_layers  # numba is slow to import.

            self.linears = fuse_layers(self.network, self.dtype, pack=pack)
        elif self.fast:
            self.linears = Linears(self.network, self.dtype, pack=pack)
        if self.fused:
            kernels.fuse_norms(self.network, self.dtype)

    @property
    def context_length(self) -> int | None:
        return getattr(self.config, "max_position_embeddings", None)

    @property
    def key_shape(self) -> tuple[int, int]:
        """A token's keys in one layer: the heads, and their size."""
        config = self.config
        heads = getattr(config, "num_attention_heads", 1)
        head_size = getattr(config, "head_dim", None) or config.hidden_size // heads
        return getattr(config, "num_key_value_heads", None) or heads, head_size

    @property
    def cache_tokens(self) -> int:
        """How many tokens' keys and values fit in the working memory."""
        numbers = 2 * self.config.num_hidden_layers * math.prod(self.key_shape)
        return int(self.working_memory // (numbers * self.dtype.itemsize))

    def autocast(self) -> torch.autocast:
        """Needed only where float32 weights, all being trained, compute in bfloat16."""
        enabled = self.head.weight.dtype != self.dtype
        return torch.autocast(
            self.device.type, torch.bfloat16, enabled=enabled, cache_enabled=False
        )

    def tree_attention(self, tree: PrefixTree) -> attention.Attend:
        if self.fused:
            return kernels.FlashTreeAttention(tree, self.device)
        if self.cpu_kernels and cpu.can_multiply(self.dtype):
            from erpo.sampling.local.cpu.trees import TiledTreeAttention

            return TiledTreeAttention(tree)
        return attention.TreeAttention(tree, self.device, self.dtype)

    def hidden_states(
        self,
        tokens: Sequence[int] | Tensor,
        positions: Sequence[int] | Tensor,
        attend: attention.Attend,
    ) -> Tensor:
        """The fast path: one flat run of tokens, of which `attend` knows the structure."""
        output = self.network.model(
            input_ids=torch.as_tensor(tokens, device=self.device)[None],
            position_ids=torch.as_tensor(positions, device=self.device)[None],
            use_cache=False,
            attend=attend,
        )
        hidden: Tensor = output.last_hidden_state[0]
        return hidden

    def save(self, folder: Path) -> None:
        """The adapter if there is one, and otherwise the whole model."""
        if self.adapter:
            self.adapter.save_pretrained(folder, save_embedding_layers=False)
            return
        self.network.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        GenerationConfig(eos_token_id=sorted(self.end_tokens)).save_pretrained(folder)


def parameter_count(weights: Weights) -> int:
    """From the model's configuration alone."""
    with loading(weights.base), torch.device("meta"):
        config = AutoConfig.from_pretrained(weights.base, trust_remote_code=False)
        return int(AutoModelForCausalLM.from_config(config, **WITHOUT_CODE).num_parameters())


def _compute_dtype(precision: str, device: torch.device, fully_trained: bool) -> torch.dtype:
    if precision == "auto":
        # A short run on a CPU moves most weights by less than bfloat16 can show.
        exact = fully_trained and device.type == "cpu"
        precision = "bfloat16" if hardware.has_fast_bfloat16(device) and not exact else "float32"
    return torch.bfloat16 if precision == "bfloat16" else torch.float32


def _load(name: str, dtype: torch.dtype) -> tuple[Any, Any]:
    transformers.logging.disable_progress_bar()
    with loading(name):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        network = AutoModelForCausalLM.from_pretrained(
            name, config=config, dtype=dtype, **WITHOUT_CODE
        )
    return tokenizer, network


def _end_tokens(network: Any, tokenizer: Any) -> frozenset[int]:
    sources = (network.generation_config, network.config, tokenizer)
    declared = [getattr(source, "eos_token_id", None) for source in sources]
    return frozenset(
        t for ids in declared if ids is not None for t in (ids if isinstance(ids, list) else [ids])
    )


def _with_adapter(network: Any, saved: Path | None, lora_rank: int | None, seed: int) -> Any:
    """Puts adapter layers into `network`. Returns peft's handle on them, if any stay."""
    if not saved and not lora_rank:
        return None
    import peft

    if lora_rank and not saved:
        config = peft.LoraConfig(
            r=lora_rank,
            lora_alpha=2 * lora_rank,
            target_modules="all-linear",
            task_type="CAUSAL_LM",
        )
        with torch.random.fork_rng():
            torch.manual_seed(derive_seed(seed, "adapter"))
            return peft.get_peft_model(network, config)
    # peft would round the saved float32 weights to the base model's precision on their way in.
    with loading(saved):
        config = peft.LoraConfig.from_pretrained(str(saved))
        config.inference_mode = not lora_rank
        config.megatron_config = None  # With one, peft imports a module that the file names.
        adapter = peft.get_peft_model(network, config)
        peft.set_peft_model_state_dict(adapter, peft.load_peft_weights(str(saved)))
    if lora_rank == 0:
        adapter.merge_and_unload().requires_grad_(True)
        return None
    return adapter
