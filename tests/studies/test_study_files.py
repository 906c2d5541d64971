"""What a study's file means, short of running it."""

from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import erpo
from erpo.problems.hub import BENCHMARKS
from erpo.runs.files import write_rows
from erpo.studies import keys
from erpo.studies.definition import load_study, shipped_studies
from erpo.studies.describing import plan_text
from erpo.studies.estimate import estimate
from erpo.studies.jobs import plan_jobs
from erpo.studies.plan import make_plan

GOOD = """\
model = "model"
steps = 3

[sets.mine]
source = "problems.jsonl"

[arms.erpo]
"""


def planned(path, **flags):
    return make_plan(load_study(path, flags, {}), path.parent / "out")


@pytest.mark.parametrize("name", shipped_studies())
def test_every_shipped_study_loads_and_the_papers_come_at_both_scales(name):
    study = load_study(name, {}, {})
    jobs = plan_jobs(study, Path("/out"), 96)
    at_paper_scale = f"{name}-small" in shipped_studies()
    assert (
        at_paper_scale
        or name.startswith("replay")
        or name.removesuffix("-small") in shipped_studies()
    )
    assert study.description
    assert all(problem_set.source in BENCHMARKS for problem_set in study.sets)
    trained = [job.settings for job in jobs if job.command == "adapt"]
    assert len({str(run) for run in trained}) == len(trained) > 0
    assert all((run.steps == 150 and not run.lora_rank) == at_paper_scale for run in trained)
    names = [job.name for job in jobs]
    assert all(need in names[:place] for place, job in enumerate(jobs) for need in job.needs)


@pytest.mark.shared
def test_local_files_stand_in_for_the_small_main_study(shared_data, study_file):
    data = {
        "mbpp+": shared_data / "mbpp/MbppPlus.jsonl.gz",
        "humaneval+": shared_data / "humaneval/HumanEvalPlus.jsonl.gz",
    }
    folder = study_file("").parent
    plan = make_plan(load_study("main-small", {"model": folder / "model"}, data), folder / "out")
    numbers = [int(problem.task_id.removeprefix("Mbpp/")) for problem in plan.problems["mbpp+"]]
    assert (len(numbers), numbers[0], {number % 2 for number in numbers}) == (96, 3, {1})
    assert len(plan.problems["humaneval+"]) == 164
    trained = {(j.settings.method, j.settings.steps) for j in plan.jobs if j.command == "adapt"}
    assert trained == {(name, 16) for name in ("erpo", "grpo-pcr", "nsr-pcr", "grpo-public")}


def test_lists_are_crossed_and_arms_share_what_they_can(study_file):
    grid = "[arms.grid]\nmethod = 'erpo'\nmasked-share = [0.25, 0.75]\nprobe_count = [3, 10]\n"
    plan = planned(study_file(f"seeds = [4, 5]\n{GOOD}{grid}"))
    arms = ["erpo", "grid-0.25-3", "grid-0.25-10", "grid-0.75-3", "grid-0.75-10"]
    assert [job.name for job in plan.jobs if job.command == "adapt"] == [
        f"arms/{arm}/seed-{seed}/run" for seed in (4, 5) for arm in arms
    ]
    assert [job.name for job in plan.jobs if job.command != "adapt" and job.seed == 5] == [
        "probes/10-together/seed-5.jsonl",
        "arms/base/seed-5/mine",
        "probes/3-together/seed-5.jsonl",
    ]
    last = plan.jobs[-2].settings
    assert (last.masked_share, last.probe_count, last.seed, last.steps) == (0.75, 3, 5, 3)
    assert last.probes == plan.out / "probes/3-together/seed-5.jsonl"


def test_flags_beat_sets_and_arms_which_beat_the_top_of_the_file(study_file):
    text = "n = 3\nmax_tokens = 9\n" + GOOD.replace("[arms", "n = 5\n[arms") + "steps = 7\n"
    probe, _, run = (job.settings for job in planned(study_file(text)).jobs)
    assert (run.n, run.steps, run.max_tokens, probe.max_tokens) == (5, 7, 9, None)
    run = planned(study_file(text), n=2, steps=1, seed=8).jobs[-1].settings
    assert (run.n, run.steps, run.seed) == (2, 1, 8)


def test_the_flag_n_leaves_a_selecting_arm_its_own(study_file):
    plan = planned(study_file(GOOD.replace("erpo]", "pcr]\nn = '4'")), n=8)
    assert [job.settings.n for job in plan.jobs[1:3]] == [8, 4]


def test_a_benchmark_that_cannot_be_downloaded_points_to_the_flag(study_file, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    path = study_file(GOOD.replace("problems.jsonl", "taco"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(path.parent / "cache"))
    with pytest.raises(erpo.InputError, match=r"cannot download .* --data mine=PATH"):
        planned(path)


def test_paths_are_relative_to_the_file_and_flags_to_here(study_file, tmp_path, monkeypatch):
    path = study_file(
        "\ufeff" + GOOD.replace("[arms", 'tasks = "ids"\n[arms').replace("\n", "\r\n")
    )
    (path.parent / "ids").write_text("t2\n")
    (tmp_path / "ids").write_text("t5\n")
    monkeypatch.chdir(tmp_path)
    assert [p.task_id for p in planned(Path("files/mine.toml")).problems["mine"]] == ["t2"]
    assert [p.task_id for p in planned(path, tasks="ids").problems["mine"]] == ["t5"]


def test_the_limit_counts_the_odd_numbered_tasks(study_file):
    plan = planned(study_file(GOOD.replace("[arms", 'numbers = "odd"\nlimit = 2\n[arms')))
    assert [problem.task_id for problem in plan.problems["mine"]] == ["t1", "t3"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("steps", "stesp", "line 2: Unknown key 'stesp'. Did you mean 'steps'?"),
        ("steps = 3", "steps = 0", "line 2: steps = 0 is wrong"),
        ("steps = 3", "steps = [\n1,\n2]", "line 2: steps = [1, 2] is wrong"),
        ("steps = 3", "seed = 3", "line 2: 'seed' is a list in a study"),
        ("steps = 3", "seeds = [1, 1]", "line 2: seeds must list different"),
        ("steps = 3", "top_k = 1\ntop-k = 2", "line 3: 'top_k' is given twice"),
        ("steps = 3", "steps = ", "line 2"),
        ("source", "sorce", "line 5: Unknown key 'sorce'. Did you mean 'source'?"),
        ("problems.jsonl", "problem.jsonl", "problems.jsonl'?"),
        ("problems.jsonl", "mbp+", "Did you mean 'mbpp+'?"),
        ("sets.mine", 'sets."../up"', "line 4: The name '../up' must be"),
        ("arms.erpo", "arm.erpo", "line 7: Unknown key 'arm'. Did you mean 'arms'?"),
        ("[arms.erpo]", "", "at least one table [arms.NAME]"),
        ("arms.erpo", "arms.base", "line 7: The name 'base' is taken"),
        ("arms.erpo", "arms.grpo-pcs", "Did you mean 'grpo-pcr'?"),
        ("erpo]", "x]\nmethod = ['erpo', 'nsr']", "line 8: method = 'nsr' is wrong"),
        ("erpo]", "grpo_pcr]\nsteps = 2", "no method or selector. Did you mean 'grpo-pcr'?"),
        ("erpo]", "long]\nsteps = 9", "line 7: The arm long names no method or selector. The"),
        ("erpo]", "erpo]\ntrackers = ['wanb']", "Did you mean 'wandb'?"),
        ("steps = 3", "method = 'erpo'", "line 2: 'method' belongs in an arm"),
        ("steps = 3", "steps = [1, 2]", "Only an arm can have a list"),
        ("sets.mine", "sets.mbpp+", "needs quotes"),
        ("arms.erpo", "arms.mask-0.5", "needs quotes"),
        ("sets.mine", 'sets."livecodebench:v6"', "benchmark's name in source"),
        ("erpo]", "x]\nmethod = 'grpo_pcr'", "Did you mean 'grpo-pcr'?"),
        ("erpo]", "erpo]\nsteps = []", "line 8: steps is an empty list"),
        ("erpo]", "erpo]\nsteps = [1, 1]", "Two arms are named erpo-1"),
        ("erpo]", "erpo]\ntemperature = 1", "line 8: 'temperature' holds for the whole study"),
        ("erpo]", "erpo]\n[arms.twin]\nmethod = 'erpo'", "its settings are those of erpo"),
        ("erpo]", "codet]\nsteps = 2", "line 8: 'steps' belongs at the top of the file, or in an"),
        ("erpo]", "codet]\nn = 17", "picks among 17 programs, but n is 16"),
        ("erpo]", "reward-model]", "reward_model go together"),
        ("erpo]", "erpo]\nprobes = 'none.jsonl'", "none.jsonl: no such file"),
        ("erpo]", f"erpo]\nsteps = {[*range(1, 41)]}\nlora_rank = {[*range(40)]}", "at most 1,000"),
        ('model = "model"', "", "names no model"),
    ],
)
def test_a_fault_is_named_before_anything_is_written(study_file, command, old, new, message):
    path = study_file(GOOD.replace(old, new))
    status, output, error = command("study", path, "--out", path.parent / "out")
    assert (status, output) == (2, "")
    assert message in error
    assert not (path.parent / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["main-smal"], "Did you mean 'main-small'?"),
        (["main-small", "--data", "mbpp=x.jsonl"], "Did you mean 'mbpp+'?"),
        (["main-small", "--data", "x.jsonl"], "SET=PATH"),
        (["main-small", "--steps", "0"], "steps"),
        (["main-small", "--method", "nsr-pcr"], "'method' belongs in an arm"),
        (["ceiling", "--entropy-ceiling", "0.3"], "differ in entropy_ceiling"),
        (["main-small", "--processes", "0"], "at least 1"),
    ],
)
def test_a_wrong_command_is_explained(command, tmp_path, arguments, message):
    status, _, error = command("study", *arguments, "--out", tmp_path / "out")
    assert status == 2
    assert message in error


def test_a_study_under_a_launcher_is_refused(study_file, tmp_path, monkeypatch):
    for name, value in {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "2"}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(erpo.InputError, match="give it --processes"):
        erpo.study(study_file(GOOD), out=tmp_path / "out")


def test_a_set_without_hidden_tests_is_refused(study_file):
    path = study_file(GOOD)
    write_rows(path.parent / "problems.jsonl", [{"task_id": "a", "prompt": "assert f(1) == 2"}])
    with pytest.raises(erpo.InputError, match="set mine: no problem has tests beyond"):
        planned(path)


VALUES = [
    "0",
    "2",
    "-1",
    "0.5",
    "nan",
    "true",
    "''",
    "'2'",
    "'erpo'",
    "[]",
    "[1, 2]",
    "[[1]]",
    "{a = 1}",
]
# A model's name would be looked up on the hub.
ANY_KEY = sorted({*keys.MISPLACED, "sets", "arms"} - {"model", "reward_model"})


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from([2, 5, 7]), st.sampled_from(ANY_KEY), st.sampled_from(VALUES))
def test_any_line_gives_jobs_or_a_message_that_names_the_file(study_file, place, key, value):
    lines = GOOD.split("\n")
    path = study_file("\n".join([*lines[:place], f"{key} = {value}", *lines[place:]]))
    try:
        assert plan_text(planned(path))
    except erpo.InputError as error:
        assert str(path.parent) in str(error)


def test_a_dry_run_prints_the_plan_and_writes_nothing(study_file, command):
    path = study_file(GOOD)
    status, output, _ = command("study", path, "--out", path.parent / "out", "--dry-run")
    assert status == 0
    assert "Adapt on mine: 6 problems x 16 samples" in output
    assert "3 jobs to run: about " in output
    assert "a rough guess from the pace of" in output
    assert not (path.parent / "out").exists()


def test_the_first_estimate_grows_with_the_model(study_file):
    plan = replace(planned(study_file(f"max_tokens = 50\n{GOOD}")), device="cpu")
    small, large = (
        estimate(replace(plan, parameters=size)).seconds["arms/base/seed-0/mine"]
        for size in (362e6, 724e6)
    )
    assert large - small == pytest.approx(6 * 16 * 50 / 880)


def test_the_papers_run_is_guessed_to_take_the_papers_time(study_file):
    sizes = "preset = 'paper'\nproblems_per_step = 4\ngroup_size = 64"
    plan = planned(study_file(GOOD.replace("steps = 3", sizes)))
    left = estimate(replace(plan, device="cuda", processes=8, parameters=4.02e9))
    assert left.seconds["arms/erpo/seed-0/run"] / 3600 == pytest.approx(12, rel=0.02)


def test_the_estimate_follows_the_finished_jobs_most_like_each_one(study_file):
    plan = planned(study_file(f"seeds = [0, 1]\n{GOOD}[arms.nsr-pcr]\n[arms.grpo-pcr]\n"))
    guessed = estimate(plan).seconds
    plan.out.mkdir()
    took = {"arms/erpo/seed-0/run": 1000, "arms/nsr-pcr/seed-0/run": 10}
    write_rows(plan.out / "jobs.jsonl", ({"job": job, "seconds": s} for job, s in took.items()))
    left = estimate(plan).seconds
    assert [left[f"arms/{arm}/seed-1/run"] for arm in ("erpo", "nsr-pcr", "grpo-pcr")] == (
        pytest.approx([1000, 10, 505])
    )
    pace = 505 / guessed["arms/erpo/seed-0/run"]
    assert left["arms/base/seed-1/mine"] == pytest.approx(guessed["arms/base/seed-1/mine"] * pace)
