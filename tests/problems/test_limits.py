"""The stated limits at their real sizes: the manual agrees with the code, and refusal is quick."""

import gzip
import json
import os
import time
from pathlib import Path

import pytest

from erpo.errors import InputError
from erpo.problems import limits
from erpo.problems.files import read_toml
from erpo.problems.hidden import has_hidden_tests
from erpo.problems.loading import load_problems
from erpo.problems.probe_files import load_probes
from erpo.problems.problem import Problem
from erpo.problems.samples import load_samples

MANUAL = (Path(__file__).parents[2] / "docs/limits.md").read_text()
PROBLEMS = [Problem("a", "a")]


def with_tests(path):
    return has_hidden_tests(path, load_problems(path))


def nested(depth):
    output = json.loads("[" * depth + "]" * depth)
    return [{"task_id": 1, "prompt": "def f(x):", "tests": [{"input": "1", "output": output}]}]


CASES = {
    "A statement": (
        limits.STATEMENT_CHARACTERS,
        lambda size: [{"task_id": "a", "prompt": "a" * size}],
        load_problems,
    ),
    "A sample": (
        limits.SAMPLE_CHARACTERS,
        lambda size: [{"task_id": "a", "solution": "a" * size}],
        lambda path: load_samples(path, PROBLEMS),
    ),
    "A probe in a file": (
        limits.PROBE_CHARACTERS,
        lambda size: [{"task_id": "a", "inputs": ["1" * size]}],
        lambda path: load_probes(path, PROBLEMS),
    ),
    "An integer in JSON": (
        limits.INTEGER_DIGITS,
        lambda size: '{"task_id": "a", "prompt": "a", "n": ' + "9" * size + "}",
        load_problems,
    ),
    "Nesting of a test's value": (limits.NESTING, nested, with_tests),
}


def stated(what):
    (row,) = (line for line in MANUAL.splitlines() if line.startswith(f"| {what}"))
    return row.split(" | ")[1]


def refused_within(seconds, read, path, message):
    start = time.process_time()
    with pytest.raises(InputError, match=f"{path.name}.*{message}"):
        read(path)
    assert time.process_time() - start < seconds


@pytest.mark.parametrize("what", CASES)
def test_the_limit_itself_is_read_and_one_more_is_not(write, what):
    limit, content, read = CASES[what]
    assert stated(what).startswith(f"{limit:,} ")
    assert read(write(content(limit)))
    refused_within(1, read, write(content(limit + 1)), f"{limit:,}")


def test_a_huge_file_is_refused_unread(write):
    assert stated("A file") == f"{limits.FILE_BYTES >> 30} GiB"
    os.truncate(path := write("{"), limits.FILE_BYTES + 1)  # A hole, which takes no room.
    refused_within(1, load_problems, path, "over the limit")


@pytest.mark.services
def test_a_line_that_unpacks_to_ten_times_the_limit(write):
    assert stated("A line") == f"{limits.RECORD_BYTES >> 30} GiB"
    part = gzip.compress(b"x" * 16 * limits.MIB)
    path = write(gzip.compress(b'{"a": "') + part * (10 * limits.RECORD_BYTES >> 24))
    refused_within(30, load_problems, path, "line 1: over the limit")


def test_settings_files(write):
    assert stated("A settings") == f"{limits.SETTINGS_BYTES >> 20} MiB"
    assert read_toml(write("\ufeffseed = 1\r\n\r\n")) == {"seed": 1}
    refused_within(1, read_toml, write("#" * (limits.SETTINGS_BYTES + 1)), "over the limit")
    refused_within(1, read_toml, write("a = " + "[" * 100_000), "nested")
    refused_within(1, read_toml, write("seed = 1".encode("utf-16")), "Save it as UTF-8")
