"""What `erpo report` says of runs whose verdicts are known."""

import csv
import shutil
from pathlib import Path

import pytest

import erpo
from erpo.runs.files import read_json, write_json, write_rows

pytestmark = pytest.mark.usefixtures("undrawn")
BEFORE = ["Pwww"] * 10 + ["wwww"] * 10
BETTER = ["PPPw"] * 10 + ["Pwww"] * 10
WORSE = ["wwww"] * 20


def rows_of(report, table):
    """By their first cell."""
    return {name: cells for name, *cells in report["tables"][table]["rows"]}


def change_of(report, arm, measure="pass@1"):
    return next(c for c in report["changes"] if (c["arm"], c["measure"]) == (arm, measure))


def test_the_comparison_names_each_method_and_corrects_for_their_number(runs, command):
    arms = {"erpo": BETTER, "nsr-pcr": WORSE, "grpo-pcr": BEFORE}
    folders = [runs.adapt(f"run{i}", BEFORE, arms[m], method=m) for i, m in enumerate(arms)]
    status, printed, _ = command("report", *folders)
    assert status == 0
    assert printed.startswith(
        "pass@1 is 12.5% for base; higher for erpo (+37.5); lower for nsr-pcr (-12.5); "
        "not clearly different for grpo-pcr (+0.0).\n"
    )
    report = erpo.report(*folders)
    for arm, factor in (("erpo", 3), ("nsr-pcr", 2)):
        change = change_of(report, arm)
        assert change["corrected_p_value"] == pytest.approx(factor * change["p_value"])
    assert rows_of(report, "results-tasks")["erpo"][:3] == ["1", "50.0", "+37.5"]


def test_seeds_join_one_arm_and_their_spread_widens_the_interval(runs):
    folders = [
        runs.adapt(f"run{seed}", BEFORE, after, seed=seed)
        for seed, after in enumerate([BETTER, WORSE, BETTER])
    ]
    change = change_of(erpo.report(*folders), "erpo")
    assert (change["seeds"], change["mean"]) == (3, pytest.approx(0.625 / 3))
    assert change["low"] < 0 < change_of(erpo.report(folders[0]), "erpo")["low"]


@pytest.mark.parametrize(
    ("method", "arms"),
    [("erpo", ["erpo"]), ("replay", ["replay (slack False)", "replay (slack True)"])],
)
def test_a_run_from_before_a_setting_joins_a_later_one_only_if_it_has_no_say(runs, method, arms):
    earlier = runs.adapt("a", BEFORE, BETTER, method=method)
    later = runs.adapt("b", BEFORE, BETTER, method=method, seed=1, slack=True)
    assert list(rows_of(erpo.report(earlier, later), "results-tasks")) == ["base", *arms]


def test_runs_that_differ_are_never_merged(runs):
    folders = [
        runs.adapt("a", BEFORE, BETTER, entropy_ceiling=0.2),
        runs.adapt("b", BEFORE, WORSE, seed=1),
        runs.adapt("c", BEFORE, BEFORE, seed=1),
        runs.eval("d", BETTER, model=None, samples="samples.jsonl"),
        runs.eval("e", WORSE, model=None, samples="samples.jsonl"),
    ]
    rows = rows_of(erpo.report(*folders), "results-tasks")
    assert {name: cells[1] for name, cells in rows.items()} == {
        "base": "12.5",
        "erpo (entropy_ceiling 0.2)": "50.0",
        "erpo (entropy_ceiling 0.5) (b)": "0.0",
        "erpo (entropy_ceiling 0.5) (c)": "12.5",
        "samples.jsonl (d)": "50.0",
        "samples.jsonl (e)": "0.0",
    }


def test_an_evaluation_of_a_run_is_its_transfer(runs):
    folders = [
        runs.eval("trained", WORSE, model="run", source="other"),
        runs.eval("start", BEFORE, source="other"),
        runs.adapt("run", BEFORE, BETTER),
    ]
    report = erpo.report(*folders)
    assert (
        "On other (transfer), pass@1 went from 12.5% to 0.0% with erpo: a loss." in report["answer"]
    )
    assert rows_of(report, "all-sets")["erpo"] == ["↑ 50.0", "↑ 100.0", "↓ 0.0", "↓ 0.0"]


def test_arms_can_be_compared_with_each_other(runs):
    folders = runs.adapt("a", BEFORE, BETTER), runs.adapt("b", BEFORE, WORSE, method="nsr-pcr")
    change = change_of(erpo.report(*folders, against="nsr-pcr"), "erpo")
    assert (change["reference"], change["mean"]) == ("nsr-pcr", 0.5)


def test_gained_and_lost_problems_are_named(runs):
    report = erpo.report(runs.adapt("run", ["ww", "Pw", "Pe", "cc"], ["Pw", "PP", "ec", "cP"]))
    assert rows_of(report, "sources-tasks")["erpo"][:5] == ["2", "1", "12.5", "25.0", "12.5"]
    assert "erpo gained (t0, t3) and lost (t2)." in report["tables"]["sources-tasks"]["notes"]
    with Path("run/tables/problems-tasks.csv").open() as file:
        moves = [(row["gained by"], row["lost by"]) for row in csv.DictReader(file)]
    assert moves == [("erpo", ""), ("", ""), ("", "erpo"), ("erpo", "")]


@pytest.mark.parametrize(
    ("before", "after", "warned"),
    [("Pwec", "PPww", True), ("Pwww", "PPww", False), ("Pwwe", "PPPw", False)],
)
def test_a_gain_that_is_only_fewer_failures_is_called_so(runs, before, after, warned):
    answer = erpo.report(runs.adapt("run", [before] * 20, [after] * 20))["answer"]
    assert answer[0].endswith("a gain.")
    assert any("only fewer crashes" in sentence for sentence in answer) == warned


def test_results_are_split_by_contest_date(runs):
    dates = ["2025-01-04"] * 10 + ["2025-03-01"] * 9 + [None]
    report = erpo.report(runs.adapt("run", BEFORE, BETTER, dates=dates), cutoff="2025-01-04")
    table = report["tables"]["dates-tasks"]
    assert [row[1:5] for row in table["rows"] if row[0] == "erpo"] == [
        ["2025-01-04 to 2025-01-04", "10", "75.0", "+50.0"],
        ["2025-03-01 to 2025-03-01", "9", "25.0", "+25.0"],
    ]
    assert table["notes"] == ["1 problem(s) have no date."]


def test_training_is_set_against_plain_voting(runs):
    report = erpo.report(runs.adapt("run", BEFORE, BETTER))
    rows = rows_of(report, "selection-tasks")
    assert (rows["base + voting"][0], rows["erpo, one sample"][:2]) == ("50.0", ["50.0", "+0.0"])
    assert "No trained model's single sample is shown to beat that." in report["answer"][2]


def test_a_method_need_not_log_every_metric(runs):
    bare = runs.adapt("bare", BEFORE, BETTER, method="replay", metrics=[{"entropy": None}, {}])
    assert rows_of(erpo.report(bare, runs.adapt("full", BEFORE, BETTER)), "training") == {
        "replay": ["2", "2", "", "", "50", "1.0"],
        "erpo": ["4", "4", "25.0", "12.5", "50", "2.0"],
    }
    assert "tied groups" not in erpo.report(bare)["tables"]["training"]["header"]
    assert not list(bare.glob("figures/*tied*"))


def test_a_collapse_is_in_the_answer(runs):
    answer = erpo.report(runs.adapt("run", BEFORE, BEFORE, collapse="replies shrank"))["answer"]
    assert answer[-1].endswith("replies shrank. Its results are those of step 1.")


def test_an_unfinished_run_shows_its_training_and_no_result(runs):
    run = runs.adapt("run", BEFORE, BETTER, steps=9)
    (run / "summary.json").unlink()
    report = erpo.report(run)
    assert "unfinished, at step 4 of 9" in report["answer"][-1]
    assert (list(rows_of(report, "results-tasks")), list(rows_of(report, "training"))) == (
        ["base"],
        ["erpo"],
    )


def test_problems_that_one_run_lacks_count_in_none(runs):
    first, second = runs.eval("a", ["PP", "ww"], model="a"), runs.eval("b", ["", "Pw"], model="b")
    report = erpo.report(first, second)
    assert [cells[1] for cells in rows_of(report, "results-tasks").values()] == ["0.0", "50.0"]
    assert "not every run judged them (t0)" in report["tables"]["results-tasks"]["notes"][-1]


def test_probe_sets_are_compared_on_the_same_samples(runs):
    blind = dict.fromkeys("Pwec", 1.0)
    one = runs.adapt("one", BEFORE, BETTER, probe_count=1, scores=blind)
    rows = rows_of(
        erpo.report(one, runs.adapt("ten", BEFORE, BETTER, probe_count=10)), "calibration"
    )
    aucs = [rows[f"base, on the probes of erpo (probe_count {n})"][0] for n in (1, 10)]
    assert aucs == ["0.500", "1.000"]


def test_a_study_reports_what_finished_and_names_what_did_not(runs):
    runs.eval("study/base", BEFORE)
    runs.adapt("study/mine", BEFORE, BETTER)
    runs.eval("study/picks", ["P"] * 5 + ["w"] * 15, samples="solutions.jsonl")

    def arm(name, kind, run, folder, error=None):
        done = {"evaluations": {"set": folder} if folder else {}, "error": error}
        return {"name": name, "kind": kind, "runs": [{"seed": 0, "run": run} | done]}

    arms = [
        arm("base", "base", None, "base"),
        arm("my arm", "train", "mine", "mine/after"),
        arm("codet", "select", "solve", "picks"),
        arm("big", "train", None, None, "It was killed."),
    ]
    sets = [{"name": "set", "source": "tasks", "adapted": True, "problems": "base/problems.jsonl"}]
    study = Path("study")
    write_json(study / "run.json", {"erpo_format": 1, "command": "study"})
    write_json(study / "study.json", {"name": "s", "description": "", "sets": sets, "arms": arms})
    report = erpo.report(study)
    assert report["answer"][0] == "pass@1 went from 12.5% to 50.0% with my arm: a gain."
    assert report["answer"][-1] == "Left out: big, seed 0, failed: It was killed."
    assert rows_of(report, "selection-set")["codet"][0] == "25.0"


def test_calibration_and_picks_of_real_programs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bodies = {
        "double": ["2 * x", "x + x", "x + 1", "1 / 0"],
        "square": ["x * x", "x", "+x", "x + 0"],
    }
    tests = {"double": "assert f(5) == 10", "square": "assert f(5) == 25"}
    files = {
        "problems": [
            {"task_id": t, "prompt": "Write f.", "entry_point": "f", "tests": [tests[t]]}
            for t in tests
        ],
        "samples": [
            {"task_id": t, "solution": f"def f(x): return {body}"}
            for t in bodies
            for body in bodies[t]
        ],
        "probes": [{"task_id": t, "inputs": ["1", "3"]} for t in bodies],
    }
    for name, rows in files.items():
        write_rows(Path(f"{name}.jsonl"), rows)
    given = {"samples": "samples.jsonl", "probes": "probes.jsonl", "workers": 1}
    summary = erpo.eval("problems.jsonl", out="eval", **given)
    # Right programs score 1, 1 and 0.5, and wrong ones 0.5, 0, 1, 1 and 1.
    assert (summary["auc"], summary["auc_within_problems"]) == (pytest.approx(8.5 / 15), 0.5)
    assert "Reliability of consensus" in Path("eval/report.html").read_text()

    erpo.solve("problems.jsonl", out="solve", selector="pcr", **given)
    report = erpo.report("eval", "solve")
    assert rows_of(report, "calibration") == {
        "samples.jsonl": ["0.567", "0.500", "100.0 of 1", "66.7 of 3", "60.0 of 5", "60.0 of 5"]
    }
    assert rows_of(report, "selection-problems-jsonl")["pcr selector"][0] == "50.0"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name one or more"),
        ("absent", "absent is not a run directory"),
        ("run --against erpi", "Did you mean 'erpo'?"),
        ("run --cutoff soon", "'soon' is not a date"),
        ("run --cutoff 2025-01-01", "has a contest date"),
        ("run damaged --out run", "Choose another --out"),
        ("damaged", "damaged is not as erpo wrote it"),
        ("run --out run/run.json", "Cannot write"),
    ],
)
def test_bad_input_is_refused(runs, command, arguments, message):
    shutil.copytree(runs.adapt("run", BEFORE, BETTER), "damaged")
    write_json(Path("damaged/run.json"), read_json(Path("run/run.json")) | {"settings": {}})
    status, printed, error = command("report", *arguments.split())
    assert (status, printed) == (2, "")
    assert message in error


def test_without_hidden_tests_nothing_is_called_right(runs):
    run = runs.adapt("run", BEFORE, BETTER)
    summary = read_json(run / "summary.json") | {"change": {}}
    for side, consensus in (("before", 0.5), ("after", 0.75)):
        (run / side / "verdicts.jsonl").unlink()
        summary[side] = {"problems": 20, "length": 50, "consensus": consensus}
    write_json(run / "summary.json", summary)
    report = erpo.report(run)
    assert report["answer"][0] == "Consensus went from 50.0% to 75.0%."
    assert (list(report["tables"]), report["changes"]) == (["results", "training"], [])
    assert "passed" not in report["page"].read_text()
