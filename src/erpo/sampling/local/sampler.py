"""The `Sampler` for a model in this process: text to tokens, and tokens back to text."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial

from jinja2 import TemplateError

from erpo.errors import InputError
from erpo.sampling.local.batching import MOST_REPLIES, write_batched
from erpo.sampling.local.cuda.writing import write_in_rounds
from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.plain import write_plainly
from erpo.sampling.local.replies import Reply, Request
from erpo.sampling.sampler import Completion, Decoding, Group, Prompt, derive_seed

SMALL_MODEL_SIZE = 10**9
# Some tokenizers drop a leading space unless the token has others before it.
DECODING_CONTEXT = 4


class LocalSampler:
    begins_replies = True

    def __init__(self, model: LocalModel) -> None:
        self.model = model
        self.default_max_tokens = 384 if model.size < SMALL_MODEL_SIZE else 2048

    def sample(self, prompts: Sequence[Prompt], n: int, decoding: Decoding) -> Iterator[Group]:
        pending = deque((prompt, self._requests(prompt, n, decoding)) for prompt in prompts)
        waiting = deque(request for _, requests in pending for request in requests)
        with closing(self._write(waiting, decoding)) as writing:
            while pending:
                prompt, requests = pending.popleft()
                replies = [reply for request in requests for reply in request.replies]
                for reply in replies:
                    while not reply.done:
                        next(writing)
                tokens = requests[0].prompt if requests else ()
                if not pending:
                    # The caller may train as soon as it has the last group.
                    writing.close()
                yield Group(tuple(self._completion(prompt, tokens, r) for r in replies), tokens)

    def encode(self, prompt: Prompt) -> tuple[int, ...]:
        tokenizer = self.model.tokenizer
        if not tokenizer.chat_template:
            return tuple(tokenizer.encode(f"{prompt.text}\n\n{prompt.reply_start}", verbose=False))
        try:
            text = tokenizer.apply_chat_template(
                [{"role": "user", "content": prompt.text}],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=prompt.thinking,
            )
        except TemplateError as error:
            raise InputError(f"The model's chat template fails: {error}") from None
        return tuple(
            tokenizer.encode(text + prompt.reply_start, add_special_tokens=False, verbose=False)
        )

    def _write(self, waiting: deque[Request], decoding: Decoding) -> Generator[None, None, None]:
        if self.model.fused:
            return write_in_rounds(self.model, waiting, decoding)
        if self.model.cpu_kernels:
            from erpo.sampling.local.cpu.writing import write_in_tiles

            return write_in_tiles(self.model, waiting, decoding)
        write = write_batched if self.model.fast else write_plainly
        return write(self.model, waiting, decoding)

    def _requests(self, prompt: Prompt, n: int, decoding: Decoding) -> list[Request]:
        """The prompt's replies in parts that fit in memory, or none if it is too long."""
        tokens = self.encode(prompt)
        max_tokens = decoding.max_tokens
        if self.model.context_length:
            max_tokens = min(max_tokens, self.model.context_length - len(tokens))
        if max_tokens < 1 or len(tokens) > (decoding.max_prompt_tokens or len(tokens)):
            return []
        seed = derive_seed(decoding.seed, tokens)
        replies = [Reply(derive_seed(seed, index)) for index in range(n)]
        own_tokens = max_tokens if self.model.fast else max_tokens + len(tokens)
        part = max(1, min(MOST_REPLIES, (self.model.cache_tokens - len(tokens)) // own_tokens))
        is_complete = partial(self._is_complete, prompt.stop)
        return [
            Request(tokens, replies[i : i + part], max_tokens, is_complete)
            for i in range(0, n, part)
        ]

    def _is_complete(self, stop: tuple[str, ...], tokens: list[int], new: int = 1) -> bool:
        if not self.model.end_tokens.isdisjoint(tokens[-new:]):
            return True
        tail = self._decode(tokens[-max(map(len, stop)) - new :]) if stop else ""
        return any(string in tail for string in stop)

    def _completion(
        self, prompt: Prompt, prompt_tokens: tuple[int, ...], reply: Reply
    ) -> Completion:
        context = list(prompt_tokens[-DECODING_CONTEXT:])
        written = reply.tokens[:-1] if reply.tokens[-1] in self.model.end_tokens else reply.tokens
        text = self._decode(context + written)[len(self._decode(context)) :]
        end = min((text.find(string) for string in prompt.stop if string in text), default=None)
        return Completion(
            text=prompt.reply_start + text[:end],
            length=len(reply.tokens),
            cut_off=reply.cut_off,
            tokens=tuple(reply.tokens),
            logprobs=tuple(reply.logprobs),
        )

    def _decode(self, tokens: list[int]) -> str:
        return str(self.model.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))
