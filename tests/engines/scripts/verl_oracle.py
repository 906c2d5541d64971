"""Our formulas and verl's on the same random batches. Writes the largest difference of each."""

import itertools
import json
import math
import random
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM
from verl.trainer.ppo import core_algos
from verl.trainer.ppo.rollout_corr_helper import compute_rollout_correction_weights
from verl.utils.torch_functional import entropy_from_logits
from verl.workers.config import ActorConfig

from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.random_model import save_random_model
from erpo.sampling.weights import Weights
from erpo.settings import AdaptSettings
from erpo.training.advantages import group_normalised, rank_masked
from erpo.training.correction import corrected
from erpo.training.micro_batches import Rollout
from erpo.training.objective import Objective, clipped_policy_loss, k3_kl
from erpo.training.policy import Policy

BATCHES = 300
VERL_DEFAULTS = ActorConfig(strategy="fsdp", rollout_n=1, use_dynamic_bsz=True)
random.seed(0)
torch.manual_seed(0)


def apart(ours, theirs):
    ours, theirs = (torch.as_tensor(x, dtype=torch.float64).detach() for x in (ours, theirs))
    assert ours.shape == theirs.shape
    return (ours - theirs).abs().max().nan_to_num(math.inf).item()


def apart_with_gradient(ours, theirs, logprobs):
    gradients = [torch.autograd.grad(loss, logprobs)[0] for loss in (ours, theirs)]
    return max(apart(ours, theirs), apart(*gradients))


def token_mean(values, mask):
    return core_algos.agg_loss(values, mask, "token-mean")


def verl_advantages(groups):
    rewards = torch.tensor([[r] for group in groups for r in group], dtype=torch.float64)
    index = np.array([i for i, group in enumerate(groups) for _ in group])
    found, _ = core_algos.compute_grpo_outcome_advantage(rewards, torch.ones_like(rewards), index)
    return found[:, 0].tolist()


def verl_policy_loss(old, logprobs, advantages, mask, weights=None):
    return core_algos.compute_policy_loss_vanilla(
        old, logprobs, advantages, mask, config=VERL_DEFAULTS, rollout_is_weights=weights
    )[0]


def scores(size):
    probes = random.randint(1, 12)
    return [random.randint(0, probes) / probes for _ in range(size)]


def advantages():
    groups = [scores(random.randint(2, 32)) for _ in range(4)]
    return apart([a for group in groups for a in group_normalised(group)], verl_advantages(groups))


def mask():
    """verl's advantages with the best half zeroed, as the mean over all orders of the ties."""
    group = scores(random.randint(2, 5))
    theirs, orders = verl_advantages([group]), list(itertools.permutations(range(len(group))))
    mean = [0.0] * len(group)
    for order in orders:
        for kept in sorted(order, key=group.__getitem__)[: len(group) // 2]:
            mean[kept] += theirs[kept] / len(orders)
    return apart(rank_masked(group), mean)


def token_batch():
    """At the widest spread the ratio passes every clip, cap and bound."""
    shape, spread = (8, 24), random.choice([0.1, 1, 15])
    other = -5 * torch.rand(shape, dtype=torch.float64)
    logprobs = (other + spread * torch.randn(shape)).requires_grad_()
    return logprobs, other, torch.arange(24) < torch.randint(1, 25, (8, 1))


def clipped_loss():
    logprobs, old, mask = token_batch()
    given = (torch.randn(8, 1) * torch.randint(2, (8, 1))).double().expand_as(old)
    ours = clipped_policy_loss(logprobs, old, given, 0.2)[mask].mean()
    return apart_with_gradient(ours, verl_policy_loss(old, logprobs, given, mask), logprobs)


def kl():
    logprobs, starting, mask = token_batch()
    theirs = token_mean(core_algos.kl_penalty(logprobs, starting, "k3"), mask)
    return apart_with_gradient(k3_kl(logprobs, starting)[mask].mean(), theirs, logprobs)


def importance():
    own, sampled, _ = token_batch()
    theirs, _ = compute_rollout_correction_weights(own - sampled, torch.ones_like(sampled))
    rollout = Rollout((0,), (0,) * sampled.numel(), tuple(sampled.flatten().tolist()), 1.0)
    return apart(corrected(rollout, own.flatten().tolist()).importance, theirs.flatten())


def whole_update():
    """`Policy` against a padded pass and verl's terms, with one hinge for the whole update."""
    name, objective = save_random_model(Path("model")), Objective(0.8, 0.2, 0.1, 0.5, 0.5)
    model = LocalModel(Weights(name), lora_rank=0, precision="float32")
    policy = Policy(model, objective, AdaptSettings(lora_rank=0))
    starting, plain = (AutoModelForCausalLM.from_pretrained(name) for _ in range(2))
    for weight in model.network.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    plain.load_state_dict(model.network.state_dict())

    tokens, lengths = torch.randint(256, (8, 17)), torch.randint(1, 13, (8,))
    prompts, replies, mask = tokens[:, :5], tokens[:, 5:], torch.arange(12) < lengths[:, None]
    prompts[:] = prompts[[0, 0, 0, 0, 4, 4, 4, 4]]

    def forward(network):
        logits = network(input_ids=tokens).logits[:, 4:-1] / objective.temperature
        return logits, logits.log_softmax(-1).gather(-1, replies[..., None])[..., 0]

    (logits, logprobs), (_, reference) = forward(plain), forward(starting)
    old = logprobs.detach() + torch.randn(8, 12)
    sampled = old + 0.5 * torch.randn(8, 12)
    groups = [[0, 0.2, 0.2, 1], [0.5, 0.1, 0.9, 0.7]]
    given = torch.tensor(verl_advantages(groups))[:, None].expand_as(old)
    weights, _ = compute_rollout_correction_weights(old - sampled, mask)
    theirs = (
        verl_policy_loss(old, logprobs, given, mask, weights)
        + 0.1 * token_mean(core_algos.kl_penalty(logprobs, reference.detach(), "k3"), mask)
        + 0.5 * (token_mean(entropy_from_logits(logits), mask) - 0.5).relu() ** 2
    )
    theirs.backward()

    def rollout(row, advantage):
        reply, drawn, own = (tuple(x[row][mask[row]].tolist()) for x in (replies, sampled, old))
        return corrected(Rollout(tuple(prompts[row].tolist()), reply, drawn, advantage), own)

    ours = [a for group in groups for a in group_normalised(group)]
    loss, _, _ = policy.accumulate_gradient([rollout(*pair) for pair in enumerate(ours)])
    gradients = [
        torch.cat([w.grad.flatten() for w in n.parameters()]) for n in (model.network, plain)
    ]
    return {
        "loss": apart(loss, theirs) / theirs.item(),
        "gradient": apart(*gradients) / gradients[1].abs().max().item(),
    }


found = {
    check.__name__: max(check() for _ in range(BATCHES))
    for check in (advantages, mask, clipped_loss, kl, importance)
}
far = torch.tensor([-30.0]), torch.tensor([-1.0])
found["kl_cap"] = [k3_kl(*far).item(), core_algos.kl_penalty(*far, "k3").item()]
Path("0.json").write_text(json.dumps(found | {"update": whole_update()}))
