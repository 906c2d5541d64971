"""Whatever a program leaves in its report, the host reads an outcome and does not crash."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from erpo.judging.comparing import same_text, same_value
from erpo.judging.details import difference
from erpo.judging.judge import Judge
from erpo.judging.types import Status, Suite
from erpo.judging.votes import text_vote, value_vote
from erpo.problems.problem import Case, Problem, Rules
from erpo.sandbox.types import SPOILED, Result

fuzz = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
TAGS = ["int", "tuple", "tuples", "dict", "set", "frozenset", "bytes", "complex", "opaque", "other"]
tagged = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["ff", "\ud800", ""]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(TAGS), inner, max_size=1)
    ),
    max_leaves=6,
)
rules = st.builds(Rules, json_values=st.booleans(), ignore_case=st.booleans())
FORGER = """
import os, sys
def f(x):
    token = sys._getframe(2).f_locals["job"]["token"]
    os.write(255, {line!r}.replace(b"TOKEN", token))
    os._exit(0)
"""


@settings(fuzz, max_examples=400)
@given(tagged, rules)
def test_any_tagged_value_is_spoiled_or_can_be_voted_on_and_compared(value, rules):
    result = Result("ok", json.dumps(value).encode()).decoded()
    if result is not SPOILED:
        assert value_vote(result.value, rules, "voter").encode()
        for expected in ("a text of its own", [123.456, {"key": 2}], {1: (2, 3, 4, 5)}):
            assert not same_value(expected, result.value, rules)
            assert difference(expected, result.value).encode()


@fuzz
@given(st.lists(st.sampled_from([*"019.eE+-_ \n\r\0é", "nan", "inf", "999"])).map("".join), rules)
def test_any_output_equals_itself_and_votes_briefly(output, rules):
    assert same_text(output, output + "\n", rules)
    assert not same_text("a text", output, rules)
    assert len(text_vote(output, rules)) <= 400


@pytest.fixture(scope="module")
def status_after():
    with Judge(workers=1) as judge:

        def status_after(line):
            job = Problem("t", "", "function", "f"), [FORGER.format(line=line)]
            ((verdict,),) = judge.verdicts([(*job, Suite([Case("1", "'the answer'")]))])
            return verdict.status

        yield status_after


def test_the_forger_reaches_the_parser(status_after):
    assert status_after(b'TOKEN ok 0 "the answer"\n') == Status.PASSED


@settings(fuzz, max_examples=150)
@given(
    st.sampled_from([b"TOKEN", b"TOKEN", b"TOKEN", b"", b"\xff"]),
    st.sampled_from([b"ok", b"ok", b"failed", b"cannot_run", b"memory_limit", b"passed", b""]),
    st.sampled_from([b"0", b"0", b"-1", b"nan", b"-inf", b"1e999", b"x", b""]),
    st.binary(max_size=8) | tagged.map(lambda value: json.dumps(value).encode()),
    st.sampled_from([b"\n", b"\n\n\n", b""]),
)
def test_a_made_up_report_neither_passes_nor_is_counted_apart(
    status_after, token, ending, seconds, value, end
):
    status = status_after(b" ".join([token, ending, seconds, value]) + end)
    assert status not in (Status.PASSED, Status.CANNOT_RUN, Status.NO_TESTS)
