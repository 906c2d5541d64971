from dataclasses import replace

import pytest

from erpo.consensus.pcr import probe_consensus_reward
from erpo.judging.judge import Judge
from erpo.problems.problem import Case, Problem
from erpo.selection.appraisal import Candidates, ProbeSources, Split, appraise

PAPER = ProbeSources(fit=False, mutations=False, telling=False)
PROBES = ["[1, 2, 5]", "[3, 4]", "[2, 6, 7]"]


def returning(expression):
    return f"def f(xs):\n    return {expression}\n"


LARGEST = [returning(e) for e in ("max(xs)", "sorted(xs)[-1]", "-min(-x for x in xs)")]
LAST = returning("xs[-1]")


def largest(*examples, **fields):
    signature = "def f(xs: list[int]) -> int:\n"
    cases = tuple(Case(*example) for example in examples)
    return Problem("t", "The largest item.", "function", "f", signature, examples=cases, **fields)


@pytest.fixture(scope="module")
def appraised():
    with Judge(workers=2) as judge:

        def run(programs, probes=PROBES, problem=None, large=(), **options):
            group = Candidates(problem or largest(), programs, probes, large)
            [appraisal] = appraise(judge, [group], **options)
            assert all(0 <= chance < 1 for chance in appraisal.chances)
            return appraisal

        yield run


def test_mutations_expose_a_program_that_the_given_probes_miss(appraised):
    assert appraised([LAST, *LARGEST], sources=PAPER).evidence.scores == [1, 1, 1, 1]
    appraisal = appraised([LAST, *LARGEST])
    assert appraisal.evidence.scores[0] < 1 == appraisal.evidence.scores[1]
    assert appraisal.chances[0] < 0.5 < appraisal.chances[appraisal.best]
    assert any("outvoted" in reason for reason in appraisal.reasons(0))


def test_with_every_source_off_the_papers_probes_and_scores_stand(appraised):
    probes = ["[2, 1]", "'no list'", "[]", "[4, 1]"]
    appraisal = appraised([LAST, LARGEST[0], returning("0")], probes, sources=PAPER)
    votes = [["1", "'t'", None, "1"], ["2", "'t'", None, "4"], ["0"] * 4]
    assert (appraisal.probes, appraisal.evidence.votes) == (probes, votes)
    assert appraisal.evidence.scores == probe_consensus_reward(votes)


@pytest.mark.parametrize(
    ("sources", "kept"),
    [
        (ProbeSources(mutations=False, telling=False), ["[2, 1]", "[]", "[40, 1]"]),
        (ProbeSources(fit=False, mutations=False), ["[2, 1]", "'az'"]),
    ],
)
def test_each_source_has_its_own_switch(appraised, sources, kept):
    probes = ["[2, 1]", "'az'", "[]", "[40, 1]"]
    assert appraised([LAST, *LARGEST], probes, sources=sources).probes == kept


def test_examples_count_before_any_majority(appraised):
    appraisal = appraised([LAST] * 9 + LARGEST[:1], problem=largest(("[5, 1]", "5")))
    assert appraisal.best == 9
    assert appraisal.reasons(9)[0] == "passes the public example"
    assert appraisal.reasons(0)[0] == "fails a public example"
    assert appraisal.chances[0] < 0.01


def test_a_pick_that_fails_the_example_gets_little_confidence(appraised):
    appraisal = appraised([LAST] * 5, problem=largest(("[5, 1]", "5")))
    assert appraisal.chances[appraisal.best] < 0.05
    assert appraisal.reasons(0)[0] == "fails a public example, as every sample does"


@pytest.mark.parametrize("trivial", ["0", "None", "xs", "xs[99]"])
def test_a_trivial_majority_loses(appraised, trivial):
    appraisal = appraised([returning(trivial)] * 10 + LARGEST[:1])
    assert appraisal.best == 10
    assert any("set aside" in reason for reason in appraisal.reasons(0))


def test_the_split_is_small_and_shows_each_side(appraised):
    probes = ["[1, 2]", "[9, 8, 7, 6]", "[2, 1]"]
    appraisal = appraised([*LARGEST, LAST], probes, sources=PAPER)
    assert appraisal.split(0) == Split("[2, 1]", [("2", 3), ("1", 1)])
    assert appraisal.split(3) == Split("[2, 1]", [("1", 1), ("2", 3)])
    assert appraised(LARGEST).split(0) is None


def test_a_split_names_truth_values_and_failures(appraised):
    programs = [returning("xs[0] > 2"), returning("xs[1] > 2")]
    split = appraised(programs, ["[3]", "[1, 1]", "[3, 3]", "[4, 4]"], sources=PAPER).split(0)
    assert split == Split("[3]", [("True", 1), ("(runtime error)", 1)])


def test_a_slow_program_loses_to_one_that_behaves_alike(appraised):
    slow = returning("[x for x in xs if all(x >= y for y in xs)][0]")
    appraisal = appraised([slow, slow, LARGEST[0]], large=[str(list(range(20_000)))])
    assert appraisal.best == 2
    assert any("large input" in reason for reason in appraisal.reasons(0))
    alone = appraised([slow], large=[str(list(range(20_000)))])
    assert not any("large input" in reason for reason in alone.reasons(0))


def test_agreement_raises_the_confidence(appraised):
    assert appraised(LARGEST[:1]).chances[0] < appraised(LARGEST).chances[0]


def test_different_programs_that_agree_count_for_more_than_copies(appraised):
    copies, different = appraised(LARGEST[:1] * 3), appraised(LARGEST)
    assert max(copies.chances) + 0.03 < max(different.chances)


def test_different_programs_count_for_nothing_where_none_was_run(appraised):
    copies, different = (appraised(group, [], sources=PAPER) for group in ([LAST] * 3, LARGEST))
    assert max(different.chances) == pytest.approx(max(copies.chances), abs=0.03)


@pytest.mark.parametrize("others", [["xs[0]", "min(xs)", "sum(xs)"], ["xs[99]", "y", "xs + 1"]])
def test_samples_that_disagree_or_crash_lower_the_confidence(appraised, others):
    beside_others = appraised([*LARGEST, *map(returning, others)])
    assert beside_others.best < len(LARGEST)
    assert max(beside_others.chances) + 0.1 < max(appraised(LARGEST * 2).chances)


@pytest.mark.parametrize(("examples", "doubted"), [([], True), ([("[5, 1]", "5")], False)])
def test_a_short_program_for_a_long_statement_is_doubted_unless_an_example_backs_it(
    appraised, examples, doubted
):
    brief = largest(*examples)
    long = replace(brief, prompt=brief.prompt + " Mind this further rule too." * 20)
    first, second = (max(appraised(LARGEST, problem=problem).chances) for problem in (brief, long))
    assert second < first if doubted else second == first


def test_a_lone_programs_crashes_are_told(appraised):
    appraisal = appraised([returning("xs[2]")], sources=ProbeSources(mutations=False))
    assert "fails on 1 of 3 probes (runtime error)" in appraisal.reasons(0)


def test_annotations_stand_in_for_missing_probes(appraised):
    appraisal = appraised([LAST, *LARGEST], [])
    assert appraisal.probes
    assert appraisal.best != 0


@pytest.mark.parametrize("sources", [ProbeSources(), PAPER])
@pytest.mark.parametrize("probes", [PROBES, []])
@pytest.mark.parametrize(
    ("programs", "best"), [([None, " "], None), ([None, "def f("], 1), ([None, LAST], 1)]
)
def test_samples_without_working_code(appraised, programs, best, probes, sources):
    appraisal = appraised(programs, probes, sources=sources)
    assert (appraisal.best, appraisal.chances[0]) == (best, 0)
    assert appraisal.reasons(0) == ["holds no code"]
    assert appraisal.reasons(1)
    assert appraisal.split(1) is None


def test_a_problem_with_nothing_to_run_on_still_gets_a_pick(appraised):
    appraisal = appraised(["x = 1"], [], Problem("t", "Set x.", "snippet"))
    assert appraisal.best == 0
    assert "has no probe to be compared on" in appraisal.reasons(0)


def test_standard_input_is_probed_from_its_example_alone(appraised):
    read = "input()\nxs = list(map(int, input().split()))\n"
    programs = [read + f"print({e})" for e in ("xs[-1]", "max(xs)", "sorted(xs)[-1]")]
    problem = Problem("t", "Print the largest.", examples=(Case("3\n1 4 9\n", "9\n"),))
    appraisal = appraised(programs, ["3\n1 4 9\n", "5\n1 2\n"], problem)
    assert appraisal.best != 0
    count, numbers = appraisal.split(1).input.splitlines()
    assert int(count) == len(numbers.split())


def test_problems_come_back_in_order():
    groups = [Candidates(largest(), [None] * n + [LAST], PROBES) for n in range(12)]
    with Judge(workers=2) as judge:
        assert [appraisal.best for appraisal in appraise(judge, iter(groups))] == list(range(12))
