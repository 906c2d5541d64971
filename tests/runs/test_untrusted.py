"""Opening someone else's run, model or problems runs none of their code."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForSequenceClassification, PreTrainedModel

from erpo.errors import InputError
from erpo.problems.hidden import load_suites
from erpo.problems.loading import load_problems
from erpo.runs.files import read_json, write_text
from erpo.sampling.local.reward_model import RewardModel

pytestmark = pytest.mark.usefixtures("released")
ADAPTER = Path("finished/checkpoints/step-2")
MARKING = "open('marked', 'w').close()"


class Marks:
    def __reduce__(self):
        return exec, (MARKING,)


def change(path, **fields):
    Path(path).write_text(json.dumps(read_json(Path(path)) | fields))


@pytest.fixture
def use_run(command, monkeypatch):
    """Samples from the run, with a module `planted` there for the taking. Gives any refusal."""
    for folder in (".", "model"):
        Path(folder, "planted.py").write_text(MARKING)
    monkeypatch.syspath_prepend(Path.cwd())

    def use():
        shutil.rmtree("judged", ignore_errors=True)
        line = "eval problems.jsonl --model finished --out judged -n 1 --max-tokens 2"
        status, _, said = command(*line.split())
        assert not Path("marked").exists()
        assert "planted" not in sys.modules
        assert status in (0, 2)
        return said.splitlines()[-1] if status else None

    return use


@pytest.mark.parametrize(
    ("safe", "pickled"),
    [
        (Path("model/model.safetensors"), "pytorch_model.bin"),
        (ADAPTER / "adapter_model.safetensors", "adapter_model.bin"),
    ],
)
def test_pickled_weights(use_run, safe, pickled):
    safe.unlink()
    torch.save({"weight": Marks()}, safe.with_name(pickled))
    assert "Cannot load" in use_run()


def test_classes_that_a_model_brings(use_run):
    classes = {"AutoConfig": "planted.Config", "AutoModelForCausalLM": "planted.Model"}
    change("model/config.json", auto_map=classes)
    change("model/tokenizer_config.json", auto_map={"AutoTokenizer": ["planted.Tokenizer", None]})
    Path("model/custom_generate").mkdir()
    Path("model/custom_generate/generate.py").write_text(MARKING)
    assert use_run() is None
    change("model/config.json", model_type="planted")
    assert "Cannot load" in use_run()


@pytest.fixture
def attention_asked_for(monkeypatch):
    asked, choose = [], PreTrainedModel._check_and_adjust_attn_implementation

    def noting(model, attn_implementation, *more, **options):
        asked.append(attn_implementation)
        assert "/" not in (attn_implementation or "")  # Before anything could be fetched.
        return choose(model, attn_implementation, *more, **options)

    monkeypatch.setattr(PreTrainedModel, "_check_and_adjust_attn_implementation", noting)
    return asked


def test_a_kernel_that_a_model_names(use_run, attention_asked_for):
    change("model/config.json", attn_implementation="someone/planted")
    assert use_run() is None
    assert attention_asked_for


def test_a_reward_model(attention_asked_for):
    AutoModelForSequenceClassification.from_pretrained("model").save_pretrained("model")
    change("model/config.json", attn_implementation="someone/planted")
    attention_asked_for.clear()
    RewardModel("model")
    assert attention_asked_for

    Path("model/model.safetensors").unlink()
    torch.save({"weight": Marks()}, "model/pytorch_model.bin")
    with pytest.raises(InputError, match="Cannot load the reward model"):
        RewardModel("model")
    assert not Path("marked").exists()


def test_a_module_that_an_adapter_names(use_run):
    change(ADAPTER / "adapter_config.json", megatron_core="planted", megatron_config={"a": 1})
    assert use_run() is None


def test_a_chat_template(use_run):
    reach = "cycler.__init__.__globals__['__builtins__']['exec']"
    Path("model/chat_template.jinja").write_text(f"{{{{ {reach}({MARKING!r}) }}}}")
    assert "chat template" in use_run()


@pytest.mark.parametrize("base", ["finished", None, ["model"]])
def test_a_base_that_is_no_model(use_run, base):
    change(ADAPTER / "adapter_config.json", base_model_name_or_path=base)
    assert use_run()


@pytest.mark.parametrize("start", ["finished", 7])
def test_a_starting_model_that_is_no_model(use_run, start):
    change("finished/training.json", kept_step=0)
    change("finished/run.json", starting_model=start)
    assert use_run()


def test_a_link_where_a_file_is_about_to_be_written():
    Path("mine").write_text("kept")
    Path("finished/.summary.json.partial").symlink_to("../mine")
    write_text(Path("finished/summary.json"), "{}")
    assert (Path("mine").read_text(), Path("finished/summary.json").read_text()) == ("kept", "{}")


def test_code_in_a_problems_file():
    call = "open('marked', 'w')"
    problem = {
        "task_id": "a",
        "prompt": f"{call}\ndef f(x={call}):\n    '''\n    >>> f({call})\n    {call}\n    '''",
        "starter_code": f"{call}\ndef f(x: {call}):",
        "examples": [f"assert f({call}) == {call}"],
        "tests": [f"assert f(1) == {call}"],
        "checker": f"{call}\ndef check(input, expected, output): return True",
        "canonical_solution": f"    return {call}",
    }
    Path("code.jsonl").write_text(json.dumps(problem))
    ((_, suite),) = load_suites("code.jsonl", load_problems("code.jsonl"))
    assert len(suite.tests) == 2
    assert not Path("marked").exists()
