import contextlib
import json
import time
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from erpo.errors import InputError
from erpo.judging.literals import parse_arguments
from erpo.probes.domain import Domain
from erpo.probes.parsing import normal_form, probe_in_reply
from erpo.problems.examples import function_examples, stdin_examples, without_later_outputs
from erpo.problems.extraction import extract_code
from erpo.problems.formats.catalogue import HIDDEN_FIELDS
from erpo.problems.loading import load_problems
from erpo.problems.problem import Case, Problem
from erpo.problems.samples import load_samples

fuzz = settings(
    derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck)
)
PIECES = [
    *("```", "```python\n", "~~~", "<think>", "</think>", "\n", " ", "def f(x):", "f(", ")", "1"),
    *(
        "assert ",
        " == ",
        " => ",
        ">>> ",
        "Sample Input\n",
        "Sample Output\n",
        "Input: ",
        "Output: ",
    ),
    *("Examples\n", "[", "'", "\0", "print(", "absolute error 10^-", "assert f(\n", "-", "f()"),
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join)
CONSTRAINTS = [
    *("1 <= n <= ", "0 < a_i < ", " <= ", " \\leq ", "≤", "n", "a[i]", "len(a)", "|a|", "\n", ", "),
    *("10^", "10^{", "}", "2*", " \\times ", "1e", "-", ".", "0", "5", "999", "9" * 5000, "$", "²"),
]
values = st.recursive(
    st.none() | st.integers() | st.floats() | texts,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["input", "output", "inputs", "outputs"]), inner)
    ),
    max_leaves=4,
)
BASES = [
    {"task_id": "a", "prompt": "a"},
    {"task_id": "Mbpp/115", "prompt": "a", "entry_point": "f", "canonical_solution": "x"},
    {"task_id": 1, "text": "a", "test_list": ["assert f(1)"]},
    {"task_id": "a", "complete_prompt": "a", "libs": "[]"},
    {"question_id": "a", "question_content": "a", "public_test_cases": "[]", "metadata": "{}"},
    {"name": "a", "description": "a", "public_tests": {}, "time_limit": {}},
    {"id": "a", "description": "a", "input_format": "", "output_format": ""},
    {"question": "a", "example_input": [], "test_time_limit": 1},
    {"question": "a", "starter_code": ""},
]
FIELDS = sorted({*HIDDEN_FIELDS, "examples", "checker", "contest_date"}.union(*BASES))
PROBLEMS = [Problem("a", "a"), Problem("b", "b", "function", "f"), Problem("c", "c", "snippet")]


@fuzz
@given(texts, st.sampled_from(PROBLEMS[:2]))
def test_extraction_invents_no_line(reply, problem):
    code = extract_code(reply, problem)
    assert code is None or (code.strip() and all(s.strip() in reply for s in code.split("\n")))


@fuzz
@given(texts)
def test_examples_are_well_formed(statement):
    for example in function_examples(statement, "f"):
        parse_arguments(example.input)
    assert all(case.output.strip() for case in stdin_examples(statement))
    assert len(without_later_outputs(statement)) <= len(statement)


@fuzz
@given(texts, st.sampled_from(PROBLEMS))
def test_a_probe_is_normal_or_dropped(reply, problem):
    probe = probe_in_reply(problem, reply)
    assert probe is None or normal_form(problem, probe) == probe


@fuzz
@given(st.lists(st.sampled_from(CONSTRAINTS), max_size=12).map("".join))
def test_no_stated_constraint_rules_out_an_example(statement):
    for problem, example in ((PROBLEMS[0], "2\n3 4\n"), (PROBLEMS[1], "2, [3, 4]")):
        problem = replace(problem, prompt=statement, examples=(Case(example, "1"),))
        assert Domain(problem, []).fits(example)


@fuzz
@given(st.sampled_from(BASES), st.dictionaries(st.sampled_from(FIELDS), values, max_size=4))
def test_any_record_loads_or_is_refused(write, load, base, changes):
    with contextlib.suppress(InputError):
        assert len(load(write([base | changes]))) == 1


@fuzz
@given(st.sampled_from([b"", b"[", b"{", b"\x1f\x8b", b"\x80\x04", b"task_id,"]), st.binary())
def test_any_bytes_load_or_are_refused(write, head, rest):
    with contextlib.suppress(InputError):
        assert load_problems(write(head + rest, "data"))
    with contextlib.suppress(InputError):
        assert load_samples(write(head + rest, "data"), PROBLEMS)


@pytest.mark.parametrize("piece", PIECES)
def test_a_text_that_repeats_one_piece_is_read_quickly(write, piece):
    text = "a\n" + piece * (30_000 // len(piece))
    start = time.process_time()
    for problem in PROBLEMS:
        extract_code(text, problem)
    records = [{"task_id": 1, "prompt": text}, {"task_id": 2, "prompt": text, "entry_point": "f"}]
    load_problems(write(json.dumps(records)))
    assert time.process_time() - start < 2
