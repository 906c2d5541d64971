"""What happens before vLLM runs. A stand-in takes its place, so these need no install."""

import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from unittest.mock import patch

import pytest
import torch

from erpo.errors import InputError
from erpo.sampling.local import hardware, vllm_sampler
from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.sampler import LocalSampler
from erpo.sampling.local.vllm_engine import cache_bytes
from erpo.sampling.local.vllm_sampler import sampler_for
from erpo.sampling.weights import Weights


@pytest.fixture(scope="module")
def model(random_model):
    return LocalModel(Weights(random_model()), device="cpu")


@pytest.fixture
def refusing_vllm():
    def refuse(*_, **__):
        raise ValueError("This architecture\n  is not supported.")

    module = ModuleType("vllm")
    module.__spec__, module.LLM = ModuleSpec("vllm", None), refuse
    with pytest.MonkeyPatch.context() as patches, patch.dict(os.environ, clear=True):
        patches.setitem(sys.modules, "vllm", module)
        yield


def test_without_vllm_asking_for_it_is_bad_input(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", None)
    with pytest.raises(InputError, match="extra 'vllm'"):
        sampler_for(model, "vllm")


def test_on_a_cpu_our_own_sampler_is_the_default(model, refusing_vllm):
    assert type(sampler_for(model, "auto")) is LocalSampler


def test_vllm_starts_on_loopback_without_statistics_and_its_refusal_is_told(model, refusing_vllm):
    with pytest.raises(InputError, match="This architecture is not supported"):
        sampler_for(model, "vllm")
    assert os.environ["VLLM_NO_USAGE_STATS"] == "1"
    assert os.environ["VLLM_HOST_IP"] == "127.0.0.1"
    assert os.environ["GLOO_SOCKET_IFNAME"] == os.environ["NCCL_SOCKET_IFNAME"] == "lo"


def test_inside_someone_else_s_job_vllm_is_refused(model, refusing_vllm, monkeypatch):
    job = SimpleNamespace(is_initialized=lambda: True, get_world_size=lambda: 8)
    monkeypatch.setattr(vllm_sampler, "dist", job)
    with pytest.raises(InputError, match="would wait for the other processes"):
        sampler_for(model, "vllm")


@pytest.mark.parametrize(("billions", "bytes_a_weight"), [(4, 9.5), (8, 6.5), (4, 10)])
def test_weights_and_cache_fit_in_what_training_leaves(billions, bytes_a_weight, monkeypatch):
    """All weights trained on 80 GB: sharded, sharded and offloaded, and offloaded alone."""
    installed, size, gpu = 80 * 2**30, billions * 10**9, torch.device("cuda")
    monkeypatch.setattr(hardware, "installed_memory", lambda _: installed)
    weights = [torch.empty(size, device="meta", requires_grad=True)]
    working = hardware.working_memory(gpu, 2 * size, int(bytes_a_weight * size))
    model = SimpleNamespace(
        network=SimpleNamespace(parameters=lambda: weights),
        size=size,
        dtype=torch.bfloat16,
        device=gpu,
        working_memory=working,
        cache_tokens=working // 147_456,
        context_length=40_960,
    )
    engine, gradients = cache_bytes(model) + 2 * size, 4 * size
    assert engine + weights[0].nbytes < 0.9 * installed
    assert engine + bytes_a_weight * size - gradients < 0.95 * installed
    assert cache_bytes(model) // 147_456 > 16 * 8192
