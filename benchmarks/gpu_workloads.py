"""What the GPU checks run: random weights in Qwen3-4B's shape, and replies of fixed lengths."""

import random
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import torch

from erpo.sampling.local.cuda.writing import write_in_rounds
from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.replies import Reply, Request
from erpo.sampling.sampler import Decoding
from erpo.training.micro_batches import Rollout

QWEN3_4B = {
    "hidden_size": 2560,
    "intermediate_size": 9728,
    "num_hidden_layers": 36,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "vocab_size": 151936,
    "tie_word_embeddings": True,
    "max_position_embeddings": 40960,
    "initializer_range": 0.02,
    "dtype": "bfloat16",
}
GROUP_SIZE = 16

T = TypeVar("T")


@dataclass(frozen=True)
class Task:
    prompt: tuple[int, ...]
    reply_lengths: Sequence[int]


def random_tokens(count: int, seed: object) -> tuple[int, ...]:
    return tuple(random.Random(repr(seed)).choices(range(QWEN3_4B["vocab_size"]), k=count))


def spread_lengths(shortest: int, longest: int) -> list[int]:
    """A group's replies, each the same factor longer than the last."""
    factor = (longest / shortest) ** (1 / (GROUP_SIZE - 1))
    return [round(shortest * factor**i) for i in range(GROUP_SIZE)]


def advantage_of(index: int) -> float:
    """Never zero, so that no reply can be left out of a backward pass."""
    return 1.0 if index % 2 else -1.0


def random_rollouts(tasks: Sequence[Task]) -> list[Rollout]:
    return [
        Rollout(task.prompt, random_tokens(n, (task.prompt, i)), (0.0,) * n, advantage_of(i))
        for task in tasks
        for i, n in enumerate(task.reply_lengths)
    ]


def sample(model: LocalModel, tasks: Sequence[Task], max_tokens: int) -> list[list[Rollout]]:
    """The sampler is not told the lengths: it meets each as it would an end token."""
    groups = [
        [
            Request(task.prompt, [Reply(seed)], max_tokens, partial(_has_reached, length))
            for seed, length in enumerate(task.reply_lengths, GROUP_SIZE * place)
        ]
        for place, task in enumerate(tasks)
    ]
    waiting = deque(request for group in groups for request in group)
    for _ in write_in_rounds(model, waiting, Decoding(max_tokens)):
        pass
    return [
        [
            Rollout(r.prompt, tuple(reply.tokens), tuple(reply.logprobs), advantage_of(i))
            for i, r in enumerate(group)
            for reply in r.replies
        ]
        for group in groups
    ]


def _has_reached(length: int, tokens: list[int], new: int = 1) -> bool:
    return len(tokens) >= length


def timed(work: Callable[[], T]) -> tuple[float, T]:
    torch.cuda.synchronize()
    start = time.perf_counter()
    result = work()
    torch.cuda.synchronize()
    return time.perf_counter() - start, result


def forward_operations(config: Any, tasks: Sequence[Task]) -> tuple[int, int]:
    """In products with weights, and in attention. A prompt counts once, and an adapter not."""
    queries = config.num_attention_heads * config.head_dim
    keys = config.num_key_value_heads * config.head_dim
    layer = config.hidden_size * (2 * queries + 2 * keys + 3 * config.intermediate_size)
    products = attention = 0
    for task in tasks:
        prompt, replies = len(task.prompt), task.reply_lengths
        products += 2 * config.num_hidden_layers * layer * (prompt + sum(replies))
        products += 2 * config.hidden_size * config.vocab_size * sum(replies)
        pairs = prompt**2 // 2 + sum(prompt * n + n**2 // 2 for n in replies)
        attention += 4 * config.num_hidden_layers * queries * pairs
    return products, attention


def peak_operations() -> float:
    """A second, in one large bfloat16 product."""
    size, repeats = 8192, 20
    a, b = torch.randn(2, size, size, dtype=torch.bfloat16, device="cuda")
    seconds = min(timed(lambda: [(a @ b).shape for _ in range(repeats)])[0] for _ in range(3))
    return 2 * size**3 * repeats / seconds
