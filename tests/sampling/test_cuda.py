"""The GPU's sampler and attention. Without a GPU, plain arithmetic stands in for its kernels."""

import json
import random
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM

from erpo.errors import BrokenModelError
from erpo.sampling.local.attention import FAST_ARCHITECTURES, TreeAttention
from erpo.sampling.local.cuda import kernels, rounds, writing
from erpo.sampling.local.cuda.slots import Run, SlotAttention, Slots
from erpo.sampling.local.draw import draw
from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.prefix_tree import PrefixTree
from erpo.sampling.local.sampler import LocalSampler
from erpo.sampling.sampler import Decoding, Prompt
from erpo.sampling.weights import Weights
from erpo.settings import AdaptSettings
from erpo.training import forward
from erpo.training.methods import objective_of
from erpo.training.micro_batches import Rollout
from erpo.training.policy import Policy

ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if ON_GPU else "cpu")
DTYPE, PRECISION = (torch.bfloat16, "bfloat16") if ON_GPU else (torch.float32, "float32")
ERROR = 0.01 if ON_GPU else 1e-5
LOGPROB_GAP = 0.4 if ON_GPU else 1e-3
PROMPTS = [Prompt("Add."), Prompt("Add two numbers, " * 9, "def"), Prompt("Sort a list.")]


def plain_attention(query, key, value, scale, causal=False):
    key, value = (x.repeat_interleave(query.shape[1] // x.shape[1], 1) for x in (key, value))
    scores = torch.einsum("thd,shd->hts", query.float(), key.float()) * scale
    if causal:
        visible = torch.ones_like(scores[0], dtype=torch.bool).tril(len(key) - len(query))
        scores = scores.masked_fill(~visible, -torch.inf)
    return torch.einsum("hts,shd->thd", scores.softmax(-1), value.float()), scores.logsumexp(-1)


def flash_forward(q, k, v, q_edges, k_edges, most_q, most_k, _p, causal, _mask, **named):
    counts = k_edges.diff() if named.get("seqused_k") is None else named["seqused_k"]
    assert q_edges.diff().max() <= most_q and counts.max() <= most_k
    spans = zip(q.split(q_edges.diff().tolist()), k_edges[:-1], counts, strict=True)
    outputs, masses = zip(
        *(
            plain_attention(part, k[i : i + n], v[i : i + n], named["scale"], causal)
            for part, i, n in spans
            if len(part)
        ),
        strict=True,
    )
    return torch.cat(outputs).to(q.dtype), torch.cat(masses, 1), *(torch.empty(0) for _ in "abc")


def flash_backward(d_output, q, k, v, _output, _mass, *arguments, scale):
    inputs = [x.detach().requires_grad_() for x in (q, k, v)]
    with torch.enable_grad():
        output = flash_forward(*inputs, *arguments[:6], False, scale=scale)[0]
    return torch.autograd.grad(output, inputs, d_output)


@pytest.fixture(autouse=True)
def gpu_or_stand_ins(monkeypatch):
    if ON_GPU:
        yield
        return
    monkeypatch.setattr(kernels, "can_fuse", lambda *_: True)
    monkeypatch.setattr(rounds, "run_and_record", lambda work: work() or work)
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("_flash_attention_forward", flash_forward, "CPU")
        library.impl("_flash_attention_backward", flash_backward, "AutogradCPU")
        yield


def sampler_of(name):
    sampler = LocalSampler(LocalModel(Weights(name), precision=PRECISION))
    assert sampler.model.fused
    return sampler


def error(ours, exact):
    return (ours.float() - exact).norm() / exact.norm().clamp(min=1)


def assert_plain_logprobs(name, groups, plain_logprobs):
    network = AutoModelForCausalLM.from_pretrained(name)
    for group in groups:
        for reply in group.completions:
            exact, _ = plain_logprobs(network, group.prompt_tokens, reply.tokens, 0.8)
            assert reply.logprobs == pytest.approx(exact.tolist(), abs=LOGPROB_GAP)


@settings(derandomize=True, max_examples=25, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=5), min_size=1, max_size=6))
def test_flash_over_a_tree_equals_the_plain_products(sequences):
    stretch = 70 if ON_GPU else 2
    tree = PrefixTree.of([tuple(t for t in s for _ in range(stretch)) for s in sequences])
    torch.manual_seed(0)
    *inputs, d_output = (torch.randn(len(tree.tokens), h, 16).to(DTYPE) for h in (4, 2, 2, 4))

    def output_and_gradients(attend, device, dtype):
        leaves = [x.to(device, dtype, copy=True).requires_grad_() for x in inputs]
        output = attend(0, *leaves, 0.3)
        gradients = torch.autograd.grad(output, leaves, d_output.to(device, dtype))
        return [x.detach().cpu() for x in (output, *gradients)]

    cpu = torch.device("cpu")
    ours = output_and_gradients(kernels.FlashTreeAttention(tree, DEVICE), DEVICE, DTYPE)
    exact = output_and_gradients(TreeAttention(tree, cpu, torch.float32), cpu, torch.float32)
    assert max(map(error, ours, exact)) < ERROR


# On a GPU the kernel divides the keys of few rows among its blocks, and not those of many.
@pytest.mark.parametrize(("rows", "seats"), [(1, 4), (3, 4), (70, 256)])
@pytest.mark.parametrize("key_heads", [1, 2, 4])
def test_a_row_attends_to_its_prompt_and_its_own_tokens(random_model, rows, seats, key_heads):
    model = sampler_of(random_model(num_key_value_heads=key_heads, head_dim=128)).model
    torch.manual_seed(0)
    prompts = [Run(length, length) for length in (300, 1)]
    runs = [(prompts[i > rows // 2], Run(700, 600 * (i + 1) // rows - 8)) for i in range(rows)]
    everything = [*prompts, *(own for _, own in runs)]
    total = sum(run.size for run in everything)
    slots = Slots(model, total, spare=1)
    slots.arrange(everything)
    keys, values = torch.randn(2, total, key_heads, 128).to(DEVICE, DTYPE)
    slots.write(0, torch.arange(total, device=DEVICE), keys, values)
    query, key, value = (
        torch.randn(seats, heads, 128).to(DEVICE, DTYPE) for heads in (4, key_heads, key_heads)
    )

    attention = SlotAttention(model, slots, seats, 700)
    attention.seat(runs)
    assert attention.advance()[:rows].tolist() == [p.length + own.length for p, own in runs]
    output = attention(0, query, key, value, 0.1)
    for i, pair in enumerate(runs):
        seen = [slot for run in pair for slot in range(run.start, run.start + run.length)]
        row_keys, row_values = (
            torch.cat([old[seen], new[i, None]]) for old, new in ((keys, key), (values, value))
        )
        exact, _ = plain_attention(query[i, None], row_keys, row_values, 0.1)
        assert error(output[i], exact[0]) < ERROR


@pytest.mark.parametrize("model_type", sorted(FAST_ARCHITECTURES))
def test_logprobs_are_those_of_plain_transformers(random_model, plain_logprobs, model_type):
    name = random_model(model_type, sliding_window=None, initializer_range=0.1)
    groups = sampler_of(name).sample(PROMPTS, 2, Decoding(36, top_p=1))
    assert_plain_logprobs(name, groups, plain_logprobs)


@pytest.mark.parametrize("cache_tokens", [1, 300, 10_000])
def test_replies_survive_moving_and_being_set_aside(
    random_model, plain_logprobs, monkeypatch, cache_tokens
):
    name = random_model(initializer_range=0.1)
    sampler = sampler_of(name)
    for constant, value in {"ROUND_TOKENS": 4, "GROWTH_TOKENS": 8, "MOST_TOKENS_READ": 90}.items():
        monkeypatch.setattr(writing, constant, value)
    monkeypatch.setattr(writing, "MOST_REPLIES", 10)
    monkeypatch.setattr(LocalModel, "cache_tokens", cache_tokens)
    prompts = [Prompt(f"Task {i % 3}" * (i % 3 + 1), stop=tuple("abcdef")) for i in range(4)]
    groups = list(sampler.sample(prompts, 4, Decoding(50, top_k=0, top_p=1)))
    assert len({reply.length for group in groups for reply in group.completions}) > 5
    assert_plain_logprobs(name, groups, plain_logprobs)
    if not ON_GPU:  # Where rounding is too small to change a draw.
        sampler.model.fused = False
        for ours, usual in zip(
            groups, sampler.sample(prompts, 4, Decoding(50, top_k=0, top_p=1)), strict=True
        ):
            assert [c.tokens for c in ours.completions] == [c.tokens for c in usual.completions]


def test_a_reply_is_cut_at_its_first_end_within_a_round(random_model):
    name, ends = random_model(), list(range(0, 257, 40))
    Path(name, "generation_config.json").write_text(json.dumps({"eos_token_id": ends}))
    sampler, stop = sampler_of(name), tuple("abc")
    (group,) = sampler.sample([Prompt("Add.", stop=stop)], 24, Decoding(45, top_k=0, top_p=1))
    tokenizer = sampler.model.tokenizer
    enders = {*ends, tokenizer.eos_token_id, *tokenizer.convert_tokens_to_ids(list(stop))}
    for reply in group.completions:
        assert enders.isdisjoint(reply.tokens[:-1])
        assert reply.cut_off == (reply.tokens[-1] not in enders)
        assert reply.length == len(reply.logprobs) <= 45
        assert reply.length == 45 or not reply.cut_off
    assert {reply.cut_off for reply in group.completions} == {True, False}


@pytest.mark.parametrize(
    "decoding",
    [
        Decoding(9),
        Decoding(9, 0),
        Decoding(9, 1.2, 1, 0),
        Decoding(9, 1, 0.9, 0),
        Decoding(9, 1, 1),
    ],
)
def test_every_kind_of_draw_is_the_cpus_and_can_be_replayed(decoding):
    torch.manual_seed(0)
    logits, uniforms = torch.randn(50, 600), torch.rand(50, dtype=torch.float64)
    tokens, logprobs = zip(*draw(logits, range(50), uniforms.tolist(), decoding), strict=True)
    logits_there, uniforms_there, drawn = torch.zeros(50, 600).to(DEVICE), uniforms.to(DEVICE), []
    replay = rounds.run_and_record(
        lambda: drawn.append(rounds.draw_on_device(logits_there, uniforms_there, decoding))
    )
    logits_there.copy_(logits)
    replay()
    assert drawn[-1][0].tolist() == list(tokens)
    assert drawn[-1][1].tolist() == pytest.approx(logprobs, abs=1e-5)


@pytest.mark.parametrize("decoding", [Decoding(40), Decoding(40, top_k=0, top_p=1)])
def test_logits_that_stop_being_finite_are_an_error(random_model, decoding):
    sampler = sampler_of(random_model())
    unseen = sorted(set(range(257)) - set(sampler.encode(PROMPTS[0])))
    sampler.model.network.get_input_embeddings().weight[unseen] = torch.nan
    with pytest.raises(BrokenModelError):
        list(sampler.sample(PROMPTS[:1], 3, decoding))


def policy_of(name, lora_rank, **where):
    settings = AdaptSettings(lora_rank=lora_rank, kl_weight=0.1)
    model = LocalModel(Weights(name), lora_rank=lora_rank, **where)
    return Policy(model, objective_of(settings), settings)


def random_rollouts(replies, seed=0):
    chance = random.Random(seed)
    prompts = [tuple(chance.choices(range(256), k=length)) for length in (150, 21)]
    lengths = [chance.randint(2, 40) for _ in range(replies)]
    return [
        Rollout(prompts[i % 2], tuple(chance.choices(range(9), k=n)), (0.0,) * n, i % 3 - 1.2)
        for i, n in enumerate(lengths)
    ]


def gradient_of(policy, rollouts):
    policy.accumulate_gradient(rollouts)
    return torch.cat([weight.grad.flatten().cpu() for weight in policy.weights.values()])


@pytest.mark.parametrize("lora_rank", [0, 4])
def test_the_fused_gradient_is_the_cpus(random_model, lora_rank):
    """In one pass, and in several with recomputed layers."""
    name = random_model(num_hidden_layers=4, initializer_range=0.05)
    exact = policy_of(name, lora_rank, precision="float32", device="cpu")
    exact.model.fused = False
    ours = policy_of(name, lora_rank, precision=PRECISION)
    assert ours.model.fused

    for seed, memory in enumerate([10**9, 400_000]):
        rollouts = random_rollouts(8, seed)
        logprobs = exact.logprobs(rollouts)
        rollouts = [replace(r, logprobs=tuple(logprobs[r])) for r in rollouts]
        ours.model.working_memory = memory
        found, expected = gradient_of(ours, rollouts), gradient_of(exact, rollouts)
        assert (found - expected).norm() < 5 * ERROR * expected.norm()


def test_many_short_replies_to_a_long_prompt_are_divided(random_model):
    """Their tokens fit in one pass, but not a copy of the prompt's keys for each."""
    model = policy_of(random_model(), 4, precision=PRECISION).model
    rollouts = [Rollout((1,) * 500, (i,), (0.0,), 1.0) for i in range(200)]
    model.working_memory = 2**26
    sizes = [len(batch.advantages_T) for batch in forward.plan(model, rollouts)]
    assert sum(sizes) == 200 and max(sizes) < 110
    model.working_memory = 2**32
    assert len(list(forward.plan(model, rollouts))) == 1
