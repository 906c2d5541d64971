import random
from dataclasses import replace

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

from erpo.runs.models import find_weights
from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.sampler import LocalSampler
from erpo.sampling.sampler import Decoding, Prompt
from erpo.sampling.weights import Weights
from erpo.settings import AdaptSettings
from erpo.training import forward
from erpo.training.methods import objective_of
from erpo.training.micro_batches import Rollout
from erpo.training.policy import Policy

PROMPTS = [Prompt("Add."), Prompt("Sort a list of numbers. " * 4)]


def policy_of(name, precision="float32", **chosen):
    settings = AdaptSettings(**chosen)
    model = LocalModel(Weights(name), lora_rank=settings.lora_rank, precision=precision)
    return Policy(model, objective_of(settings), settings)


def rollouts_of(policy, seed=0):
    """Of uneven length, with shared prefixes, a duplicate and masked samples."""
    chance = random.Random(seed)
    prompts = [replace(prompt, stop=tuple("abcdefghij")) for prompt in PROMPTS]
    groups = LocalSampler(policy.model).sample(
        prompts, 6, Decoding(24, top_k=3, top_p=1, seed=seed)
    )
    rollouts = [
        Rollout(group.prompt_tokens, c.tokens, c.logprobs, chance.choice([0, 0, 1.3, -0.7, -2.0]))
        for group in groups
        for c in group.completions
    ]
    return [*rollouts, replace(rollouts[0], advantage=0.4)]


def plain_copy(policy, name, folder):
    policy.model.save(folder)
    if not policy.model.adapter:
        return AutoModelForCausalLM.from_pretrained(folder)
    return PeftModel.from_pretrained(
        AutoModelForCausalLM.from_pretrained(name), folder, is_trainable=True
    ).eval()


def naive_loss(network, starting, rollouts, plain_logprobs, kl_weight, ceiling):
    """Straight from the paper's formulas, a sample at a time, with full logits."""
    terms, entropies = [], []
    for r in rollouts:
        logprobs, everything = plain_logprobs(network, r.prompt, r.tokens, 0.8)
        gap = plain_logprobs(starting, r.prompt, r.tokens, 0.8)[0].detach() - logprobs
        ratio = (logprobs - torch.tensor(r.logprobs)).exp()
        loss = -torch.minimum(ratio * r.advantage, ratio.clamp(0.8, 1.2) * r.advantage)
        if r.advantage < 0:
            loss = loss.clamp(max=3 * abs(r.advantage))
        terms.append(loss + kl_weight * (gap.exp() - gap - 1).clamp(max=10))
        entropies.append(-(everything.exp() * everything).sum(-1))
    return torch.cat(terms).mean() + 0.5 * (torch.cat(entropies).mean() - ceiling).relu() ** 2


def gradient_of(weights):
    return torch.cat([weight.grad.flatten().cpu() for weight in weights if weight.requires_grad])


@pytest.mark.parametrize(("kl_weight", "ceiling"), [(0.3, 0.5), (0, 0.5), (0.3, 99), (0, 99)])
@pytest.mark.parametrize(
    ("model_type", "lora_rank"), [("qwen3", 4), ("qwen3", 0), ("qwen2", 4), ("gemma2", 4)]
)
def test_loss_and_gradient_equal_the_naive_ones(
    random_model, plain_logprobs, tmp_path, model_type, lora_rank, kl_weight, ceiling
):
    name = random_model(model_type)
    policy = policy_of(name, lora_rank=lora_rank, kl_weight=kl_weight, entropy_ceiling=ceiling)
    rollouts = rollouts_of(policy)
    policy.update(rollouts, learning_rate=0.01)  # So that ratios clip and the KL is not zero.

    loss, kl, _ = policy.accumulate_gradient(rollouts)
    network, starting = (
        plain_copy(policy, name, tmp_path),
        AutoModelForCausalLM.from_pretrained(name),
    )
    expected = naive_loss(network, starting, rollouts, plain_logprobs, kl_weight, ceiling)
    expected.backward()
    assert loss == pytest.approx(expected.item(), abs=1e-4)
    assert (kl > 1e-3) == bool(kl_weight)
    ours, naive = gradient_of(policy.weights.values()), gradient_of(network.parameters())
    assert (ours - naive).norm() < 1e-4 * naive.norm()


@pytest.mark.parametrize("lora_rank", [0, 4])
@pytest.mark.parametrize("memory", [1, 300_000, 600_000])
def test_the_gradient_does_not_depend_on_memory(random_model, monkeypatch, lora_rank, memory):
    policy = policy_of(random_model(num_hidden_layers=4), lora_rank=lora_rank)
    rollouts = rollouts_of(policy)
    # The first call finds the ceiling coming on, and the second expects it.
    figures, whole = policy.accumulate_gradient(rollouts), gradient_of(policy.weights.values())
    policy.model.working_memory = memory
    monkeypatch.setitem(forward.LOGITS_AT_ONCE, policy.model.device.type, 1)
    assert len(list(forward.plan(policy.model, rollouts))) > 1
    assert policy.accumulate_gradient(rollouts) == pytest.approx(figures, abs=1e-4)
    assert (gradient_of(policy.weights.values()) - whole).norm() < 1e-4 * whole.norm()


@pytest.mark.parametrize("lora_rank", [0, 4])
def test_bfloat16_keeps_float32_weights_and_nearly_the_same_gradient(random_model, lora_rank):
    name = random_model()
    exact, fast = (policy_of(name, p, lora_rank=lora_rank) for p in ("float32", "bfloat16"))
    rollouts = rollouts_of(exact)
    for policy in (exact, fast):
        policy.accumulate_gradient(rollouts)
    assert {weight.dtype for weight in fast.weights.values()} == {torch.float32}
    assert (
        torch.cosine_similarity(*(gradient_of(p.weights.values()) for p in (exact, fast)), 0) > 0.98
    )


@pytest.mark.parametrize("lora_rank", [0, 4])
def test_the_sampler_follows_an_update_and_a_resume(
    random_model, plain_logprobs, tmp_path, lora_rank
):
    name = random_model()
    policy, resumed = (policy_of(name, lora_rank=lora_rank) for _ in range(2))
    first = rollouts_of(policy)
    policy.update(first, 0.01)
    policy.save(tmp_path / "saved")
    resumed.restore(tmp_path / "saved")
    second = rollouts_of(policy)
    assert second == rollouts_of(resumed) != first

    network = plain_copy(policy, name, tmp_path / "plain")
    for r in second:
        assert plain_logprobs(network, r.prompt, r.tokens, 0.8)[0].tolist() == pytest.approx(
            r.logprobs, abs=1e-3
        )
    assert policy.update(second, 0.01) == resumed.update(second, 0.01)
    assert all(map(torch.equal, policy.weights.values(), resumed.weights.values()))


def test_a_saved_adapter_loads_without_rounding(random_model, tmp_path):
    policy = policy_of(random_model(), "bfloat16")
    policy.update(rollouts_of(policy), 1e-3)
    policy.save(tmp_path)
    loaded = dict(
        LocalModel(find_weights(str(tmp_path)), precision="bfloat16").network.named_parameters()
    )
    assert all(torch.equal(loaded[name], weight) for name, weight in policy.weights.items())


def test_an_update_that_is_not_finite_changes_nothing(random_model):
    policy = policy_of(random_model())
    rollouts = rollouts_of(policy)
    before = [weight.clone() for weight in policy.weights.values()]
    assert policy.update([*rollouts, replace(rollouts[0], advantage=float("nan"))], 0.01).skipped
    assert all(map(torch.equal, before, policy.weights.values()))
    assert not policy.update(rollouts, 0.01).skipped
