"""vLLM in this process, beside a `LocalModel`: it holds memory only while it samples."""

import itertools
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor

from erpo.errors import InputError
from erpo.sampling.local import hardware
from erpo.sampling.local.model import LocalModel

MOST_SEQUENCES = 256
ADAPTER_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
# vLLM's sleep levels. Both empty the prefix cache, so no prompt outlives its weights.
PARK_WEIGHTS_ON_HOST, DROP_WEIGHTS = 1, 2
DEFAULT_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    "VLLM_LOGGING_LEVEL": "WARNING",
}


def cache_bytes(model: LocalModel) -> int:
    """The working memory is half of what is spare, and vLLM's own weights take from both halves."""
    room = model.working_memory - model.size * model.dtype.itemsize // 2
    most_tokens = MOST_SEQUENCES * (model.context_length or model.cache_tokens)
    return min(room, most_tokens * model.working_memory // model.cache_tokens)


class Engine:
    """Under a launcher every rank must make its own at the same point: they meet in doing so."""

    # vLLM allows one engine a process, and one that is collected takes the process group with it.
    _running: ClassVar["Engine | None"] = None

    def __init__(self, model: LocalModel) -> None:
        if Engine._running:
            Engine._running._shut_down()
        self._model, self._launched = model, torch.distributed.is_initialized()
        self._adapter_ids = itertools.count(1)
        self._temperature = 1.0
        self.core = _start(model, self._launched)
        Engine._running = self
        self.core.apply_model(self._temper_logits)
        self._sleep()

    @contextmanager
    def awake(self, temperature: float) -> Iterator[Any]:
        """With the model's weights as they are now. Gives the adapter that requests must name."""
        self._temperature = temperature
        self.core.wake_up(["weights"])
        try:
            with self._current_weights() as adapter:
                self.core.wake_up()
                yield adapter
        finally:
            self._sleep()

    @contextmanager
    def _current_weights(self) -> Iterator[Any]:
        from vllm.lora.request import LoRARequest

        if not self._model.adapter:
            weights = iter(self._model.network.state_dict().items())
            self.core.collective_rpc("reload_weights", kwargs={"weights_iterator": weights})
            yield None
            return
        # Merged into bfloat16 weights, most of a young adapter would be rounded away.
        with tempfile.TemporaryDirectory() as folder:
            self._model.save(Path(folder))
            number = next(self._adapter_ids)
            yield LoRARequest(f"adapter-{number}", number, folder)

    def _temper_logits(self, network: Any) -> None:
        """vLLM reports log-probabilities before temperature, or after top-k and top-p.

        The trainer's lie in between. So its model divides the logits, and it samples at 1.
        """
        compute_logits = network.compute_logits

        def tempered(*arguments: Any) -> Tensor:
            logits: Tensor = compute_logits(*arguments)
            return logits.float() / self._temperature

        network.compute_logits = tempered

    def _sleep(self) -> None:
        self.core.sleep(PARK_WEIGHTS_ON_HOST if self._model.adapter else DROP_WEIGHTS)

    def _shut_down(self) -> None:
        if self._launched:
            raise InputError(
                "Under a launcher, vLLM can start only once in a process. "
                "Launch each command by itself, or pass --sampler local."
            )
        # Its allocator can free only memory that is mapped.
        self.core.wake_up()
        self.core.engine_core.shutdown()
        del self.core
        Engine._running = None


def _start(model: LocalModel, launched: bool) -> Any:
    for name, value in DEFAULT_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    # Weights are handed over by reference, so the engine cannot have a process of its own.
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
    from vllm import LLM

    cache, on_gpu = cache_bytes(model), model.device.type == "cuda"
    needed = cache + model.size * model.dtype.itemsize
    return LLM(
        model.network.name_or_path,
        dtype=model.dtype,
        skip_tokenizer_init=True,
        generation_config="vllm",
        logprobs_mode="raw_logprobs",
        distributed_executor_backend="external_launcher" if launched else "uni",
        enable_sleep_mode=on_gpu,
        enforce_eager=not on_gpu,
        enable_prefix_caching=True,
        kv_cache_memory_bytes=cache,
        # With the cache's size given, this is only how much vLLM insists on finding free.
        gpu_memory_utilization=needed / hardware.installed_memory(model.device),
        max_model_len=-1,  # The model's context, or what the cache holds if that is less.
        max_num_seqs=MOST_SEQUENCES,
        **_adapter_options(model),
    ).llm_engine


def _adapter_options(model: LocalModel) -> dict[str, Any]:
    if not model.adapter:
        return {}
    config = model.adapter.active_peft_config
    rank = max([config.r, *config.rank_pattern.values()])
    if rank > ADAPTER_RANKS[-1]:
        raise InputError(
            f"vLLM takes adapters up to rank {ADAPTER_RANKS[-1]}, not {rank}. Pass --sampler local."
        )
    return {"enable_lora": True, "max_lora_rank": min(r for r in ADAPTER_RANKS if r >= rank)}
