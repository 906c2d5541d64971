import math
import random
import re

import pytest
import torch
from safetensors.torch import load_file

import erpo
from erpo.errors import InputError
from erpo.judging.judge import Judge
from erpo.problems.problem import Case, Problem
from erpo.runs.directory import refuse_differences
from erpo.runs.files import read_json, read_rows, write_rows
from erpo.sampling.prompts import solution_prompt
from erpo.sampling.sampler import Completion, Group
from erpo.settings import AdaptSettings, unused_by
from erpo.training.objective import imitation_loss
from erpo.training.replay.lessons import lesson
from erpo.training.replay.openings import FIRST_WORDS, opening, rest_of_signature
from erpo.training.replay.pool import Pool, Reply, Winner
from erpo.training.replay.search import Search

SPREAD = Problem(
    "spread",
    '"""\nWrite spread(xs): the largest minus the smallest.\nassert spread([4, 1]) == 3\n"""',
    "function",
    "spread",
    examples=(Case("[4, 1]", "3"),),
)
PROBES = {"spread": ["[4, 1]", "[1, 9, 3]", "[5, 5]", "[2, 8]", "[7, 0, 4]"]}


class Scripted:
    """Continues every prompt with the given texts. A token is a byte."""

    default_max_tokens = 60

    def __init__(self, *texts):
        self.texts, self.prompts = texts, []
        self.model = self.tokenizer = self

    def encode(self, text, add_special_tokens):
        return list(text.encode())

    def decode(self, tokens):
        return bytes(tokens).decode()

    def sample(self, prompts, n, decoding):
        for prompt in prompts:
            self.prompts.append(prompt)
            replies = [
                Completion(
                    prompt.reply_start + t.removesuffix('"""'),
                    len(t),
                    "..." in t,
                    tuple(t.encode()),
                    (-1.0,),
                )
                for t in self.texts
            ]
            yield Group(tuple(replies), (1, 2))


def searched(sampler, pool, problem=SPREAD):
    with Judge(workers=1) as judge:
        return Search(sampler, judge, PROBES, AdaptSettings()).extend([(problem, pool)], 1)[0]


def taught(pool):
    return [bytes(winner.tokens).decode() for winner in pool.winners]


def test_the_shortest_program_of_the_likeliest_behaviour_wins():
    right = ["(xs):\n    return max(xs) - min(xs)  # range", "(xs):\n    return max(xs) - min(xs)"]
    fails, constant = "(xs):\n    return sum(xs)", "(xs):\n    return 3"
    cut_off = "(x):\n  return max(x)-min(x)#..."
    pool = searched(Scripted(*right, *right, fails, constant, cut_off), Pool())
    assert taught(pool) == [right[1]]
    assert (pool.samples, len(pool.finds), len(pool.first_replies)) == (7, 5, 7)


def test_of_programs_that_behave_alike_the_likeliest_is_taught_however_late_it_is_found():
    odd, usual = (
        "(xs):\n    return max(xs) - min(xs) + 77 - 77",
        "(xs):\n    return max(xs) - min(xs)",
    )
    first = searched(Scripted(odd), Pool())
    assert taught(first) == [odd]
    first.signatures.clear()
    assert taught(searched(Scripted(usual), first)) == [usual]


def test_a_later_search_shows_the_statement_as_a_docstring_but_does_not_teach_it():
    first = searched(Scripted("(a, b):\n    return a", "(xs):\n    return 0"), Pool())
    assert (first.signatures, first.winners) == (["(xs):"], [])
    sampler = Scripted(" return max(xs) - min(xs)")
    assert taught(searched(sampler, first)) == ["(xs):\n    return max(xs) - min(xs)"]
    assert "    Write spread(xs): the largest" in sampler.prompts[0].reply_start
    too_long_with_its_opening = Scripted(" return max(xs) - min(xs)".ljust(55))
    assert not searched(too_long_with_its_opening, first).finds
    assert not searched(Scripted(' return max(xs) - min(xs)\n"""'), first).finds


def test_without_examples_agreement_picks_the_winner():
    bare = Problem("spread", "Write spread(xs).", "function", "spread")
    agreeing = ["(xs):\n    return max(xs) - min(xs)", "(v):\n    return -(min(v) - max(v))"]
    pool = searched(Scripted("(xs):\n    return sum(xs)", *agreeing, *agreeing), Pool(), bare)
    assert taught(pool) == [agreeing[0]]


@pytest.mark.parametrize("turn", range(len(FIRST_WORDS)))
@pytest.mark.parametrize(
    ("entry_point", "starter", "written"),
    [
        ("f", "", "(a, b=(1, 2)) -> int:\n    pass"),
        ("Solution.f", "", "(self, a):\n        pass"),
        ("Solution.f", "class Solution:\n    def f(self, a):\n", "\n        pass"),
    ],
)
def test_every_opening_can_be_continued_to_a_program(turn, entry_point, starter, written):
    problem = Problem("t", 'Say """hi""".\n\n  Twice.', "function", entry_point, starter)
    start = solution_prompt(problem, begin_reply=True).reply_start
    begun = opening(problem, rest_of_signature(start, start + written), turn)
    rest = {"": written, "for": " x in a: pass"}.get(FIRST_WORDS[turn], " math")
    for text in (begun.words, begun.words + begun.aside):
        namespace = {}
        exec((start + text + rest).removeprefix("```python\n"), namespace)
        assert entry_point.partition(".")[0] in namespace


@pytest.mark.parametrize("seed", range(20))
def test_winners_are_taught_in_proportion_to_their_chances(seed):
    draw = random.Random(seed)
    replies = {(*draw.choices([1, 2], k=draw.randrange(5)), 0) for _ in range(4)}
    pool = Pool(winners=[Winner(tokens, draw.uniform(0.1, 1)) for tokens in sorted(replies)])
    total = sum(winner.chance for winner in pool.winners)
    shares = [math.exp(sum(r.logprobs)) for r in lesson(pool, 0, AdaptSettings(slack=False))]
    assert shares == pytest.approx([winner.chance / total for winner in pool.winners])


@pytest.mark.parametrize(("top_p", "taught_to"), [(0.512, 0.8), (0.8, 0.9283), (1, 1)])
def test_slack_leaves_other_tokens_only_what_top_p_cuts_off(top_p, taught_to):
    (rollout,) = lesson(Pool(winners=[Winner((5, 6), 0.9)]), 0, AdaptSettings(top_p=top_p))
    assert [*map(math.exp, rollout.logprobs)] == pytest.approx([taught_to] * 2, abs=1e-4)


def test_an_anchor_holds_only_what_follows_the_parting_from_the_winners():
    replies = [Reply((5, 6, 0), (-0.1, -0.2, -0.3)), Reply((5, 7, 8, 0), (-0.1, -0.4, -0.5, -0.6))]
    pool = Pool((1,), winners=[Winner((5, 6, 0), 0.9)], first_replies=replies)
    for turn in range(2):
        _, anchor = lesson(pool, turn, AdaptSettings(anchor_weight=2))
        assert (anchor.prompt, anchor.tokens) == ((1, 5, 7), (8, 0))
        assert (anchor.logprobs, anchor.advantage) == ((-0.5, -0.6), 2.0)
    assert len(lesson(pool, 0, AdaptSettings(anchor_weight=0))) == 1
    assert lesson(Pool((1,), first_replies=replies), 0, AdaptSettings())[0].tokens == (5, 6, 0)


def test_imitation_pulls_like_cross_entropy_from_afar_and_not_at_all_at_the_goal():
    logprobs = torch.tensor([-9.0, -0.7, -0.1], requires_grad=True)
    imitation_loss(logprobs, torch.tensor([0.0, -0.7, -2.0])).sum().backward()
    assert logprobs.grad.tolist() == [-1, 0, 1]


def test_each_method_has_its_own_defaults_and_flags_beat_them():
    replay = AdaptSettings.resolve({"steps": 3}).for_method("replay", 96)
    assert (replay.steps, replay.problems_per_step, replay.kl_weight) == (3, 96, 0)
    assert AdaptSettings.resolve({}).for_method("erpo", 96) == AdaptSettings(method="erpo")
    assert AdaptSettings.resolve({}).for_method("erpo", 175).steps == 15
    assert AdaptSettings.resolve({"steps": 12}).for_method("erpo", 175).steps == 12


def record(method, **settings):
    return {"command": "adapt", "settings": {"method": method, **settings}, "hashes": {}}


def test_replays_settings_bind_only_a_run_of_replay(tmp_path):
    now = {"winners": 4, "slack": True}
    refuse_differences(tmp_path, record("erpo", winners=2), record("erpo", **now))
    with pytest.raises(InputError, match="--slack was False and is now True; --winners was 2"):
        refuse_differences(tmp_path, record("replay", winners=2), record("replay", **now))


@pytest.mark.parametrize(
    ("method", "named"),
    [
        ("replay", ["slack", "winners"]),
        ("erpo", ["clip", "masked-share"]),
        ("grpo-pcr", ["clip"]),
    ],
)
def test_a_run_is_bound_only_by_the_settings_that_its_method_uses(tmp_path, method, named):
    earlier = record(method, winners=2, clip=0.1, masked_share=0.25)
    with pytest.raises(InputError) as refusal:
        refuse_differences(
            tmp_path, earlier, record(method, winners=4, slack=True, clip=0.2, masked_share=0.5)
        )
    assert re.findall(r"--(\S+) was", str(refusal.value)) == named


def test_a_model_of_a_billion_parameters_gets_the_papers_method(
    random_model, tmp_path, command, monkeypatch
):
    monkeypatch.setattr("erpo.sampling.local.sampler.SMALL_MODEL_SIZE", 1000)
    small = [
        "--limit=1",
        "--steps=1",
        "-n=2",
        "--group-size=2",
        "--max-tokens=4",
        "--probe-count=0",
        "--winners=2",
        "--clip=0.1",
    ]
    _, _, progress = command("adapt", "--model", random_model(), "--out", tmp_path / "run", *small)
    assert "Method: erpo" in progress
    assert re.findall(r"--(\S+) has no effect with --method erpo", progress) == ["winners"]
    assert read_json(tmp_path / "run/run.json")["settings"]["method"] == "erpo"


def test_a_small_model_learns_its_winner_whatever_the_hidden_tests_and_unused_settings(
    small_model, tmp_path
):
    def run(name, expected, **settings):
        prompt = "Write odd_sum(numbers): add the odd ones.\nassert odd_sum([1, 2, 3]) == 4"
        tests = [{"input": "[5, 7, 8]", "output": expected}]
        write_rows(tmp_path / f"{name}.jsonl", [{"task_id": "a", "prompt": prompt, "tests": tests}])
        small = {"steps": 5, "n": 8, "group_size": 8, "max_tokens": 32, "probe_count": 2}
        small |= {"temperature": 1.2, "top_p": 0.9}  # Hot enough to go wrong.
        summary = erpo.adapt(
            tmp_path / f"{name}.jsonl", model=small_model, out=tmp_path / name, **small | settings
        )
        losses = [row["loss"] for row in read_rows(tmp_path / name / "metrics.jsonl")]
        weights = tmp_path / name / "checkpoints/step-5/adapter_model.safetensors"
        return summary, (losses, weights.read_bytes())

    summary, training = run("honest", "12")
    assert summary["method"] == "replay"
    assert summary["change"]["1"]["mean"] > 0
    unused = {"clip": 0.01, "updates_per_step": 1, "masked_share": 0.9}
    unused |= {"entropy_ceiling": 0, "ceiling_weight": 9}
    assert set(unused) == unused_by("replay")
    assert run("scrambled", "'nonsense'", **unused)[1] == training


def test_a_model_that_finds_nothing_is_left_as_it_was(random_model, tmp_path):
    small = {"limit": 2, "steps": 2, "n": 2, "group_size": 2, "max_tokens": 4, "probe_count": 0}
    erpo.adapt(model=random_model(), out=tmp_path, **small)
    adapter = load_file(tmp_path / "checkpoints/step-2/adapter_model.safetensors")
    assert [row["reward"] for row in read_rows(tmp_path / "metrics.jsonl")] == [0, 0]
    assert {bool(weight.any()) for name, weight in adapter.items() if "lora_B" in name} == {False}
