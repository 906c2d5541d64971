"""The `Sampler` whose tokens vLLM writes, and the choice between it and our own."""

import itertools
import math
from collections import deque
from collections.abc import Generator
from importlib.metadata import distributions
from importlib.util import find_spec
from typing import Any

import torch
import torch.distributed as dist

from erpo.errors import BrokenModelError, ErpoError, InputError
from erpo.progress import say
from erpo.ranks import ALONE, Ranks
from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.replies import Reply, Request
from erpo.sampling.local.sampler import LocalSampler
from erpo.sampling.local.vllm_engine import MOST_SEQUENCES, Engine, cache_bytes
from erpo.sampling.sampler import Decoding

KNOWN_RELEASE = "0.32."


def sampler_for(model: LocalModel, name: str, ranks: Ranks = ALONE) -> LocalSampler:
    """`name` is the setting `sampler`. Every rank must call this at the same point."""
    if name == "vllm" or (name == "auto" and _suits_vllm(model) and not _obstacle(model, ranks)):
        return VllmSampler(model, ranks)
    return LocalSampler(model)


def _suits_vllm(model: LocalModel) -> bool:
    """Its adapter kernels take no float32, and a small cache would cost more than it gains."""
    return (
        model.device.type == "cuda"
        and model.dtype == torch.bfloat16
        and model.fast
        and cache_bytes(model) > model.working_memory // 2
        and any(found.version.startswith(KNOWN_RELEASE) for found in distributions(name="vllm"))
    )


def _obstacle(model: LocalModel, ranks: Ranks) -> str | None:
    if not find_spec("vllm"):
        return "vLLM is not installed; erpo's extra 'vllm' brings it."
    if cache_bytes(model) <= 0:
        return "There is no room for vLLM's copy of the model."
    if dist.is_initialized() and dist.get_world_size() != ranks.size:
        return "vLLM would wait for the other processes of the job that called erpo."
    return None


class VllmSampler(LocalSampler):
    """Every call of `sample` starts from the model's weights as they are then."""

    def __init__(self, model: LocalModel, ranks: Ranks = ALONE) -> None:
        if obstacle := _obstacle(model, ranks):
            raise InputError(f"{obstacle} Pass --sampler local to do without it.")
        super().__init__(model)
        say("Starting vLLM")
        self._engine = Engine(model, launched=ranks.size > 1)
        self._names = map(str, itertools.count())

    def _write(self, waiting: deque[Request], decoding: Decoding) -> Generator[None, None, None]:
        """Write every request's replies, pausing after each of vLLM's steps."""
        core = self._engine.core
        running: dict[str, tuple[Request, Reply]] = {}
        with self._engine.awake(self.model, decoding.temperature or 1.0) as adapter:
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
    """Add the tokens that vLLM has reported, and say whether the reply is done."""
    tokens = list(written.token_ids)
    logprobs = [row[token].logprob for token, row in zip(tokens, written.logprobs, strict=True)]
    if not all(map(math.isfinite, logprobs)):
        raise BrokenModelError("The model's logits are not finite.")
    request.extend_until_done(reply, tokens, logprobs)
    if written.finish_reason and not reply.done:
        raise ErpoError(f"vLLM ended a reply unasked, giving the reason '{written.finish_reason}'.")
    return reply.done
