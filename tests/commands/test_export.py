import shutil

import pytest
import torch
from peft import AutoPeftModelForCausalLM
from transformers import AutoModelForCausalLM, AutoTokenizer

import erpo
from erpo.runs.models import find_weights
from erpo.sampling.local.model import LocalModel
from erpo.sampling.local.prefix_tree import PrefixTree

TINY = {"limit": 1, "steps": 1, "n": 2, "group_size": 2, "max_tokens": 8, "probe_count": 0}
TINY |= {"method": "erpo"}  # Replay would leave a random model as it is.


def test_a_run_adapted_from_a_run_stands_alone_and_a_changed_model_is_noticed(
    random_model, tmp_path
):
    first, second = tmp_path / "first", tmp_path / "second"
    erpo.adapt(model=random_model(), out=first, **TINY)
    erpo.adapt(model=first, out=second, **TINY)
    judged = {"model": first, "out": tmp_path / "eval", "limit": 1, "n": 1, "max_tokens": 2}
    erpo.eval(**judged)
    shutil.rmtree(first)
    assert (erpo.export(second, out=tmp_path / "model") / "model.safetensors").exists()
    shutil.copytree(second, first)
    with pytest.raises(erpo.InputError, match="its model changed"):
        erpo.eval(**judged)


@pytest.fixture
def loaded_models(monkeypatch):
    models, load = [], LocalModel.__init__

    def noting(model, *arguments, **options):
        load(model, *arguments, **options)
        models.append(model)

    monkeypatch.setattr(LocalModel, "__init__", noting)
    return models


@pytest.mark.parametrize(("lora_rank", "adapter"), [(4, False), (4, True), (0, False)])
def test_an_export_gives_the_trainers_logits_in_plain_transformers(
    random_model, loaded_models, tmp_path, command, lora_rank, adapter
):
    base, run, out = random_model(), tmp_path / "run", tmp_path / "model"
    exact = {"precision": "float32", "device": "cpu"}
    erpo.adapt(model=base, out=run, lora_rank=lora_rank, learning_rate=1e-3, **exact, **TINY)
    trained = loaded_models[0]
    assert command("export", run, "--out", out, *["--adapter"] * adapter)[0] == 0

    tokenizer = AutoTokenizer.from_pretrained(out)
    tokens = tokenizer.apply_chat_template([{"role": "user", "content": "Add."}])["input_ids"]
    tree = PrefixTree.of([tuple(tokens)])
    logits = trained.head(trained.hidden_states(tokens, tree.depths, trained.tree_attention(tree)))

    def gap(network):
        return (network(input_ids=torch.tensor([tokens])).logits[0] - logits).abs().max()

    loader = AutoPeftModelForCausalLM if adapter else AutoModelForCausalLM
    assert gap(loader.from_pretrained(out)) < 1e-4
    assert gap(AutoModelForCausalLM.from_pretrained(base)) > 1e-2
    assert find_weights(str(out)).fully_trained != adapter
    card = (out / "README.md").read_text()
    assert "pass@1" in card
    assert str(tmp_path.parent) not in card
    with pytest.raises(erpo.InputError, match="not empty"):
        erpo.export(run, out=out)
