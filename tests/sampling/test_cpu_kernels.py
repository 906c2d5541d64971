"""The compiled kernels against plain transformers. Other tests' models are too narrow for them."""

import random
from collections import Counter
from dataclasses import replace

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

from erpo.errors import BrokenModelError
from erpo.sampling.local import batching, cpu
from erpo.sampling.local.attention import FAST_ARCHITECTURES
from erpo.sampling.local.cpu import vocabulary
from erpo.sampling.local.cpu.products import Panels
from erpo.sampling.local.cpu.trees import TiledTreeAttention
from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.prefix_tree import PrefixTree
from erpo.sampling.local.sampler import LocalSampler
from erpo.sampling.sampler import Decoding, Prompt
from erpo.sampling.weights import Weights
from erpo.settings import AdaptSettings
from erpo.training.methods import objective_of
from erpo.training.micro_batches import Rollout
from erpo.training.policy import Policy

WIDE = {"head_dim": 64, "hidden_size": 64, "vocab_size": 288, "initializer_range": 0.1}
# With the chat template, one ends a token before a tile's edge, one on it and one after it.
PROMPTS = [Prompt("x" * length, stop=tuple("abcd")) for length in (0, 1, 2, 75)]
needs_products = pytest.mark.skipif(
    not cpu.can_multiply(torch.bfloat16), reason="needs AVX-512 bfloat16"
)


@pytest.fixture
def wide_model(random_model):
    def make(model_type="qwen3", **sizes):
        name = random_model(model_type, sliding_window=None, **WIDE | sizes)
        network = AutoModelForCausalLM.from_pretrained(name)
        chance = torch.Generator().manual_seed(0)
        for weight in network.parameters():
            if weight.ndim == 1:  # Norms and biases start at values that would hide a fault.
                weight.data += torch.randn(weight.shape, generator=chance) / 5
        network.save_pretrained(name)
        return name

    return make


def policy_of(name, precision="float32", **chosen):
    settings = AdaptSettings(**chosen)
    model = LocalModel(Weights(name), lora_rank=settings.lora_rank, precision=precision)
    assert model.cpu_kernels
    return Policy(model, objective_of(settings), settings)


def rollouts_of(model, prompts=PROMPTS):
    groups = LocalSampler(model).sample(prompts, 5, Decoding(70, top_k=3, top_p=0.7))
    return [
        Rollout(group.prompt_tokens, c.tokens, c.logprobs, (1.3, 0, -0.7)[i % 3])
        for group in groups
        for i, c in enumerate(group.completions)
    ]


def gradient_of(weights):
    return torch.cat([weight.grad.flatten() for weight in weights if weight.requires_grad])


@pytest.mark.parametrize(
    ("model_type", "sizes"),
    [
        *[(model_type, {"num_hidden_layers": 4}) for model_type in sorted(FAST_ARCHITECTURES)],
        ("llama", {"num_attention_heads": 2, "head_dim": 128}),
        ("qwen2", {"num_attention_heads": 14}),
    ],
)
def test_samples_have_the_logprobs_of_plain_transformers(
    wide_model, plain_logprobs, model_type, sizes
):
    name = wide_model(model_type, **sizes)
    model = LocalModel(Weights(name), precision="float32")
    rollouts, network = rollouts_of(model), AutoModelForCausalLM.from_pretrained(name)
    assert model.cpu_kernels
    assert {len(r.prompt) for r in rollouts} > {31, 32, 33}
    assert max(len(r.tokens) for r in rollouts) > 32
    for r in rollouts:
        expected, _ = plain_logprobs(network, r.prompt, r.tokens, 0.8)
        assert r.logprobs == pytest.approx(expected.tolist(), abs=1e-4)


def test_samples_do_not_depend_on_batches_or_threads(wide_model, monkeypatch):
    model, threads = LocalModel(Weights(wide_model()), precision="float32"), torch.get_num_threads()

    def tokens(prompts=PROMPTS):
        return [rollout.tokens for rollout in rollouts_of(model, prompts)]

    together = tokens()
    assert [reply for prompt in PROMPTS for reply in tokens([prompt])] == together
    monkeypatch.setattr(batching, "MOST_REPLIES", 11)
    assert tokens() == together
    model.working_memory = 600_000
    torch.set_num_threads(3)
    try:
        assert tokens() == together
    finally:
        torch.set_num_threads(threads)


@pytest.mark.parametrize(
    ("model_type", "precision", "memory", "tolerance"),
    [
        ("qwen3", "float32", 2**30, 1e-4),
        ("olmo2", "float32", 600_000, 1e-4),
        ("qwen2", "bfloat16", 2**30, 0.04),
        ("qwen3", "bfloat16", 600_000, 0.04),
    ],
)
def test_an_adapters_gradient_and_samples_are_the_naive_ones(
    wide_model, plain_logprobs, tmp_path, model_type, precision, memory, tolerance
):
    name = wide_model(model_type)
    policy = policy_of(name, precision, lora_rank=5, kl_weight=0.3)
    policy.model.working_memory = memory
    policy.update(rollouts_of(policy.model), 0.01)
    rollouts = rollouts_of(policy.model)
    policy.accumulate_gradient(rollouts)

    policy.model.save(tmp_path / "adapter")
    starting, base = (AutoModelForCausalLM.from_pretrained(name) for _ in range(2))
    network = PeftModel.from_pretrained(base, tmp_path / "adapter", is_trainable=True).eval()
    terms, entropies = [], []
    for r in rollouts:
        logprobs, everything = plain_logprobs(network, r.prompt, r.tokens, 0.8)
        assert r.logprobs == pytest.approx(logprobs.tolist(), abs=2 * tolerance)
        gap = plain_logprobs(starting, r.prompt, r.tokens, 0.8)[0].detach() - logprobs
        ratio = (logprobs - torch.tensor(r.logprobs)).exp()
        terms.append(-ratio * r.advantage + 0.3 * (gap.exp() - gap - 1).clamp(max=10))
        entropies.append(-(everything.exp() * everything).sum(-1))
    (torch.cat(terms).mean() + 0.5 * (torch.cat(entropies).mean() - 0.5).relu() ** 2).backward()
    ours, naive = gradient_of(policy.weights.values()), gradient_of(network.parameters())
    assert (ours - naive).norm() < tolerance * naive.norm()


def test_a_resumed_policy_goes_on_bit_for_bit(wide_model, tmp_path):
    name = wide_model()
    policy, resumed = (policy_of(name, "bfloat16") for _ in range(2))
    first = rollouts_of(policy.model)
    policy.update(first, 0.01)
    policy.save(tmp_path / "saved")
    resumed.restore(tmp_path / "saved")
    second = rollouts_of(policy.model)
    assert second == rollouts_of(resumed.model) != first
    assert policy.update(second, 0.01) == resumed.update(second, 0.01)
    assert all(map(torch.equal, policy.weights.values(), resumed.weights.values()))
    assert policy.update([replace(second[0], advantage=float("nan"))], 0.01).skipped


@needs_products
def test_a_product_is_exact_until_its_one_rounding():
    chance = torch.Generator().manual_seed(0)
    x, weight, low, up, bias = (
        torch.randint(-20, 20, shape, generator=chance).bfloat16()
        for shape in ((40, 70), (96, 70), (40, 32), (96, 7), (96,))
    )
    exact = x.double() @ weight.double().T + bias + low[:, :7].double() @ up.double().T
    for rows in range(41):
        ours = Panels(weight, bias).times(x[:rows], low[:rows], Panels(up))
        assert torch.equal(ours, exact[:rows].bfloat16())


@needs_products
@pytest.mark.parametrize("seed", range(12))
def test_attention_over_a_tree_and_its_gradients_are_the_dense_ones(seed):
    chance, sequences = random.Random(seed), [()]
    for _ in range(seed + 1):
        stem = chance.choice(sequences)[: chance.randrange(90)]
        sequences.append(stem + tuple(chance.choices(range(9), k=chance.randint(1, 70))))
    tree = PrefixTree.of(sequences[1:])
    visible = torch.zeros(len(tree.tokens), len(tree.tokens), dtype=torch.bool)
    for path in tree.paths:
        for depth, node in enumerate(path):
            visible[node, path[: depth + 1]] = True
    size, numbers = chance.choice([64, 128]), torch.Generator().manual_seed(seed)
    *inputs, d_output = (
        torch.randn(len(visible), heads, size, generator=numbers).bfloat16().requires_grad_()
        for heads in (6, 2, 2, 6)
    )
    ours = TiledTreeAttention(tree)(0, *inputs, 0.2)
    dense = torch.nn.functional.scaled_dot_product_attention(
        *(x.float().transpose(0, 1) for x in inputs), visible, scale=0.2, enable_gqa=True
    ).transpose(0, 1)
    found, expected = ((y, *torch.autograd.grad(y, inputs, d_output)) for y in (ours, dense))
    for a, b in zip(found, expected, strict=True):
        assert (a - b).abs().max() < 0.02 * b.abs().max()


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p"), [(0.8, 20, 1), (0.8, 64, 0.8), (1.5, 0, 0.9), (0, 20, 1)]
)
def test_draws_follow_the_stated_distribution(temperature, top_k, top_p):
    logits = 2 * torch.randn(1, 640, generator=torch.Generator().manual_seed(0))
    logprobs = (logits[0] / (temperature or 1)).log_softmax(-1)
    best, tokens = logprobs.topk((top_k or 640) if temperature else 1)
    mass = best.softmax(-1)
    mass *= mass.cumsum(-1) - mass < top_p
    steps, decoding = 20_000, Decoding(1, temperature, top_p, top_k)
    drawn = vocabulary.draw(logits, [0] * steps, [i / steps for i in range(steps)], decoding)
    counts = Counter(token for token, _ in drawn)
    assert set(counts) <= set(tokens[mass > 0].tolist())
    assert [counts[token] / steps for token in tokens.tolist()] == pytest.approx(
        (mass / mass.sum()).tolist(), abs=2 / steps
    )
    assert all(abs(logprob - logprobs[token]) < 1e-5 for token, logprob in set(drawn))


@pytest.mark.parametrize("broken", [torch.nan, torch.inf])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_nothing_is_drawn_from_logits_that_are_not_finite(broken, dtype):
    logits = torch.zeros(1, 64, dtype=dtype)
    logits[0, 40] = broken
    with pytest.raises(BrokenModelError):
        vocabulary.draw(logits, [0], [0.5], Decoding(1, top_k=3))
