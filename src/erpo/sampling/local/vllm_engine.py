"""vLLM in this process, beside a `LocalModel`: it holds memory only while it samples."""

import gc
import itertools
import os
import sys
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
TOKENS_A_REPORT = 8
ADAPTER_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
# vLLM's sleep levels. Both empty the prefix cache, so no prompt outlives its weights.
PARK_WEIGHTS_ON_HOST, DROP_WEIGHTS = 1, 2
DEFAULT_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    # It warns at every step of things that are as they should be, such as an absent tokenizer.
    "VLLM_LOGGING_LEVEL": "ERROR",
}
# Even alone, vLLM opens process groups, and they would listen on the machine's own address.
LOOPBACK_ONLY = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}


def cache_bytes(model: LocalModel) -> int:
    """The room for keys and values beside vLLM's copy of the weights."""
    weights, copy = list(model.network.parameters()), model.size * model.dtype.itemsize
    # No gradient exists while it samples. But it starts before any weight has been sharded.
    while_sampling = model.working_memory + sum(w.nbytes for w in weights if w.requires_grad)
    at_start = hardware.working_memory(model.device, copy, sum(w.nbytes for w in weights))
    most_tokens = MOST_SEQUENCES * (model.context_length or model.cache_tokens)
    useful = most_tokens * model.working_memory // model.cache_tokens
    return min(while_sampling - copy, at_start - copy, useful)


class Engine:
    """If `launched`, every rank must make its own at the same point: they meet in doing so."""

    # vLLM allows one engine a process, and one that is collected takes the process group with it.
    _running: ClassVar["Engine | None"] = None

    def __init__(self, model: LocalModel, launched: bool) -> None:
        if Engine._running:
            Engine._running._shut_down()
        self._launched, self._adapter_ids, self._temperature = launched, itertools.count(1), 1.0
        self._reloads = model.head.weight.requires_grad and not model.adapter
        # On a GPU vLLM leaves torch one thread, but an offloaded optimiser needs them all.
        self._usual_threads = torch.get_num_threads()
        self.core = _start(model, launched)
        self._engine_threads = torch.get_num_threads()
        Engine._running = self
        # Its teardown at exit would close the job's process groups, and wait for any dead rank.
        self.core.engine_core._finalizer.atexit = False
        self.core.apply_model(self._temper_logits)
        self._sleep()

    @contextmanager
    def awake(self, model: LocalModel, temperature: float) -> Iterator[Any]:
        """With the model's weights as they are now. Gives the adapter that requests must name."""
        self._temperature = temperature
        _use_threads(self._engine_threads)
        self.core.wake_up(["weights"])
        try:
            if self._reloads:
                weights = iter(model.network.state_dict().items())
                self.core.collective_rpc("reload_weights", kwargs={"weights_iterator": weights})
            self.core.wake_up()
            with self._current_adapter(model) as adapter:
                yield adapter
        finally:
            self._sleep()

    @contextmanager
    def _current_adapter(self, model: LocalModel) -> Iterator[Any]:
        """Merged into bfloat16 weights, most of a young adapter would be rounded away."""
        from vllm.lora.request import LoRARequest

        if not model.adapter:
            yield None
            return
        with tempfile.TemporaryDirectory() as folder:
            model.save(Path(folder))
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
        self.core.sleep(DROP_WEIGHTS if self._reloads else PARK_WEIGHTS_ON_HOST)
        _use_threads(self._usual_threads)

    def _shut_down(self) -> None:
        if self._launched:
            raise InputError(
                "Under a launcher, vLLM can start only once in a process. "
                "Launch each command by itself, or pass --sampler local."
            )
        self.core.wake_up()  # Its allocator can free only memory that is mapped.
        self.core.engine_core.shutdown()
        del self.core
        Engine._running = None
        gc.collect()


def _use_threads(count: int) -> None:
    if count != torch.get_num_threads():
        torch.set_num_threads(count)


def _start(model: LocalModel, launched: bool) -> Any:
    for name, value in (DEFAULT_ENVIRONMENT | ({} if launched else LOOPBACK_ONLY)).items():
        os.environ.setdefault(name, value)
    # Weights are handed over by reference, so the engine cannot have a process of its own.
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
    # On a CPU vLLM reads `__dict__` of all modules' objects. numba's takes it for a C function.
    if numba_binding := sys.modules.get("llvmlite.binding.ffi"):
        numba_binding.lib._fntab["__dict__"] = {}
    from vllm import LLM

    cache, on_gpu = cache_bytes(model), model.device.type == "cuda"
    needed = cache + model.size * model.dtype.itemsize
    try:
        return LLM(
            model.network.name_or_path,
            dtype=model.dtype,
            trust_remote_code=False,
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
            stream_interval=TOKENS_A_REPORT,
            use_tqdm_on_load=False,
            **_adapter_options(model),
        ).llm_engine
    except ValueError as error:
        cause = " ".join(str(error).split())[:400]
        raise InputError(f"vLLM cannot start, but --sampler local may. It says: {cause}") from error


def _adapter_options(model: LocalModel) -> dict[str, Any]:
    if not model.adapter:
        return {}
    config = model.adapter.active_peft_config
    rank = max([config.r, *config.rank_pattern.values()])
    room = min((allowed for allowed in ADAPTER_RANKS if allowed >= rank), default=rank)
    return {"enable_lora": True, "max_lora_rank": room}
