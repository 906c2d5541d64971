"""The `Sampler` whose tokens vLLM writes, and the choice between it and our own."""

import itertools
import math
from collections import deque
from collections.abc import Generator
from importlib.metadata import distributions
from importlib.util import find_spec
from typing import Any

import torch

from erpo.errors import BrokenModelError, ErpoError, InputError
from erpo.progress import say
from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.replies import Reply, Request
from erpo.sampling.local.sampler import LocalSampler
from erpo.sampling.local.vllm_engine import MOST_SEQUENCES, Engine, cache_bytes
from erpo.sampling.sampler import Decoding

KNOWN_RELEASE = "0.32."


def sampler_for(model: LocalModel, name: str) -> LocalSampler:
    """`name` is the setting `sampler`. Under a launcher, every rank must call this together."""
    if name == "vllm" or (name == "auto" and _suits_vllm(model)):
        return VllmSampler(model)
    return LocalSampler(model)


def _suits_vllm(model: LocalModel) -> bool:
    """Its adapter kernels take no float32, and its weights and cache must fit beside ours."""
    return (
        model.device.type == "cuda"
        and model.dtype == torch.bfloat16
        and cache_bytes(model) > model.working_memory // 2
        and any(found.version.startswith(KNOWN_RELEASE) for found in distributions(name="vllm"))
    )


class VllmSampler(LocalSampler):
    """Every call of `sample` starts from the model's weights as they are then."""

    def __init__(self, model: LocalModel) -> None:
        if not find_spec("vllm"):
            raise InputError(
                "vLLM is not installed. Install erpo's extra 'vllm', or pass --sampler local."
            )
        if cache_bytes(model) <= 0:
            raise InputError(
                "There is no room for vLLM's copy of the model. Pass --sampler local, "
                "which needs none."
            )
        super().__init__(model)
        say("Starting vLLM")
        self._engine = Engine(model)
        self._names = map(str, itertools.count())

    def _write(self, waiting: deque[Request], decoding: Decoding) -> Generator[None, None, None]:
        """Write every request's replies, pausing after each of vLLM's steps."""
        core = self._engine.core
        running: dict[str, tuple[Request, Reply]] = {}
        with self._engine.awake(decoding.temperature or 1.0) as adapter:
            try:
                while waiting or running:
                    while waiting and len(running) < 2 * MOST_SEQUENCES:
                        running |= self._submit(waiting.popleft(), decoding, adapter)
                    for output in core.step():
                        if _extend(*running[output.request_id], output.outputs[0]):
                            # vLLM sees no text, so it does not know of stop strings.
                            core.abort_request([output.request_id])
                            del running[output.request_id]
                    yield
            finally:
                core.abort_request(list(running))

    def _submit(
        self, request: Request, decoding: Decoding, adapter: Any
    ) -> dict[str, tuple[Request, Reply]]:
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        core = self._engine.core
        length, longest = len(request.prompt) + request.max_tokens, core.model_config.max_model_len
        if length > longest:
            raise InputError(
                f"A prompt and its reply may come to {length:,} tokens, and vLLM has room for "
                f"{longest:,}. Lower --max-tokens, or pass --sampler local."
            )
        named = {next(self._names): (request, reply) for reply in request.replies}
        for name, (_, reply) in named.items():
            parameters = SamplingParams(
                temperature=1.0 if decoding.temperature else 0.0,  # `Engine` has applied it.
                top_p=decoding.top_p,
                top_k=decoding.top_k,
                seed=reply.seed,
                max_tokens=request.max_tokens,
                stop_token_ids=sorted(self.model.end_tokens),
                ignore_eos=True,
                logprobs=0,  # The drawn token's alone.
                detokenize=False,
                output_kind=RequestOutputKind.DELTA,
            )
            prompt = {"type": "token", "prompt_token_ids": list(request.prompt)}
            core.add_request(name, prompt, parameters, lora_request=adapter)
        return named


def _extend(request: Request, reply: Reply, written: Any) -> bool:
    """Add the tokens of one step, and say whether the reply is done."""
    for token, candidates in zip(written.token_ids, written.logprobs, strict=True):
        if not math.isfinite(logprob := candidates[token].logprob):
            raise BrokenModelError("The model's logits are not finite.")
        request.extend([reply], token, logprob)
        if reply.done:
            return True
    if written.finish_reason:
        raise ErpoError(f"vLLM ended a reply unasked, giving the reason '{written.finish_reason}'.")
    return False
