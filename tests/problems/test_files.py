import csv
import gzip
import io
import json
import os
import pickle
from datetime import date

import pyarrow
import pyarrow.parquet
import pytest

from erpo.errors import InputError
from erpo.problems import limits
from erpo.problems.hidden import has_hidden_tests
from erpo.problems.loading import load_problems
from erpo.problems.pickles import load_pickle
from erpo.problems.problem import Case

RECORDS = [
    {
        "task_id": "1",
        "prompt": "Double it;\nthen, print “it”.",
        "tests": [{"input": "2", "output": "4"}],
    },
    {"task_id": "2", "prompt": "Negate it.", "tests": [{"input": "2", "output": "-2"}]},
]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


def table(delimiter, header):
    text = io.StringIO()
    rows = [
        [record["task_id"], record["prompt"], json.dumps(record["tests"])] for record in RECORDS
    ]
    csv.writer(text, delimiter=delimiter).writerows([header, *rows, ["", "", ""]])
    return text.getvalue()


def parquet():
    stream = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), stream)
    return stream.getvalue()


SAVED = {
    "lines": LINES,
    "bom, crlf and blank lines": "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n"),
    "array": json.dumps(RECORDS),
    "indented array": json.dumps(RECORDS, indent=2),
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "numeric ids": [{**RECORDS[0], "task_id": 1}, {**RECORDS[1], "task_id": 2.0}],
    "more fields": [{**record, "tags": [], "title": "x"} for record in RECORDS],
    "gzip": gzip.compress(LINES.encode()),
    "csv": table(",", ["task_id", "prompt", "tests"]),
    "spreadsheet": "\ufeffsep=;\r\n" + table(";", ["Task ID", " Prompt", "TESTS"]),
    "tabs": table("\t", ["task_id", "prompt", "tests"]),
    "pandas": "id,prompt,tests\n"
    + "".join(f'{r["task_id"]},"{r["prompt"]}","{r["tests"]}"\n' for r in RECORDS),
    "a space after each separator": table("|", ["task_id", "prompt", "tests"]).replace("|", ", "),
    "parquet": parquet(),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_problems(write, load, way):
    loaded = load(write(SAVED[way], "saved"))
    assert [(p.task_id, p.prompt, suite.tests) for p, suite in loaded] == [
        ("1", RECORDS[0]["prompt"], [Case("2", "4")]),
        ("2", "Negate it.", [Case("2", "-2")]),
    ]


@pytest.mark.parametrize("field", ["tests", "examples"])
def test_a_cell_of_assert_statements(write, load, field):
    cell = "assert f(1) == 2\r\n\r\nassert f(\n  'a') == 'b'\n"
    ((_, suite),) = load(write([{"task_id": 1, "prompt": "def f(x):", field: cell}]))
    assert suite.tests == [Case("1", "2"), Case("'a'", "'b'")]


@pytest.mark.parametrize("field", ["tests", "test"])
def test_a_test_that_nothing_calls_is_refused(write, load, field):
    source = "import math\nN = 2\ndef test_f():\n    assert f(1) == N\n"
    problem = {"task_id": 1, "prompt": "def f(x):"}
    with pytest.raises(InputError, match="every program would pass"):
        load(write([problem | {field: source}]))
    ((_, suite),) = load(write([problem | {field: source + "test_f()"}]))
    assert len(suite.tests) == 1


def test_an_array_larger_than_the_read_buffer_is_read_whole(write):
    records = [{"task_id": n, "prompt": "é", "notes": [True, "é\n" * 9 * n]} for n in range(300)]
    problems = load_problems(write(json.dumps(records, indent=1)))
    assert [problem.task_id for problem in problems] == [str(n) for n in range(300)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no problems found"),
        ("[]", "no problems found"),
        (LINES + "{oops\n", "line 3: not valid JSON"),
        (LINES + LINES, "line 3: duplicate id '1', first seen at .*line 1"),
        (LINES + "7\n", "line 3: a record must be an object"),
        (LINES.encode() + b'{"prompt": "\xe9"}', "line 3: not UTF-8"),
        (json.dumps(RECORDS, indent=1)[:-1], "not valid JSON"),
        ('[\n{"task_id": 1, "prompt": "a"},\n{"task_id" 2}]', "line 3: not valid JSON"),
        (gzip.compress(LINES.encode())[:-12], "cut short"),
        (b"PAR1 and no more", "not a readable Parquet file"),
        ([{"task_id": 1, "promt": "a"}], "has 'promt'. Did you mean 'prompt'"),
        ([{"task_id": 1, "prompt": "a", "exmaples": []}], "Did you mean 'examples'"),
        ([{"task_id": 1, "prompt": "a", "entrypoint": "f"}], "Did you mean 'entry_point'"),
        ([{"task_id": 1, "prompt": "a", "tets": []}], "Did you mean 'tests'"),
        ([{"task_id": 1, "prompt": "a", "test_cases": [{"input": "1"}]}], "Name it 'tests'"),
        ([{"task_id": 1, "prompt": "a", "hiddenTests": ["f(1) == 2"]}], "Name it 'tests'"),
        ([{"task_id": 1, "prompt": "a", "test_code": "x = 1\nassert f(x)"}], "Name it 'tests'"),
        ('task_id,prompt,Unit Tests\n1,a,"[{""input"": 1}]"\n', "'unit_tests' seems to hold"),
        ([{"task_id": 1, "prompt": "a", "tests": [{"input": "1", "ouput": "1"}]}], "'output'"),
        ([{"task_id": 1, "prompt": "a", "tests": ["assert f(1) == 2"]}], "Add 'entry_point'"),
        ([{"task_id": 1, "prompt": "a", "checker": "x = 1"}], "defines check"),
        ([{"task_id": 1, "prompt": " "}], "'prompt' is empty"),
        ([{"task_id": 1, "prompt": "a" * 200_001}], "over 200,000 characters"),
        ("task_id,prompt\n1,a,b\n", "line 2: not valid CSV"),
        ('{"a": ' + "[" * 100_000, "nested more than"),
        ('{"a": ' + "9" * 100_001 + "}", "more than 100,000 digits"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_bad_input_names_the_file_and_the_cause(write, load, content, message):
    with pytest.raises(InputError, match=f"bad.*{message}"):
        load(write(content, "bad"))


@pytest.mark.parametrize("content", ['{"a": "' + "x" * 9000, '[{"a": "' + "x" * 9000])
@pytest.mark.parametrize("limit", ["RECORD_BYTES", "FILE_BYTES"])
def test_limits_hold_after_decompression(write, monkeypatch, limit, content):
    monkeypatch.setattr(limits, limit, 1000)
    with pytest.raises(InputError, match="over the limit"):
        load_problems(write(gzip.compress(content.encode())))


def test_ids_and_dates_filter_before_the_limit(write):
    path = write(
        [{"task_id": f"t{n}", "prompt": "a", "contest_date": f"2025-01-0{n}"} for n in range(1, 6)]
    )

    def ids(**options):
        return [problem.task_id for problem in load_problems(path, **options)]

    assert ids(since=date(2025, 1, 2), until=date(2025, 1, 3)) == ["t2", "t3"]
    assert ids(tasks=write("\ufefft5\r\n\r\nt2\nt4", "ids"), limit=2) == ["t2", "t4"]
    with pytest.raises(InputError, match=r"ids, line 2: .*'t55'. Did you mean 't5'"):
        ids(tasks=write("t1\nt55\n", "ids"))
    with pytest.raises(InputError, match="no problem among the 5 is within the dates"):
        ids(since=date(2026, 1, 1))


def test_fields_that_only_mention_tests_are_welcome(write, load):
    more = {"num_tests": 5, "test_split": "a", "contests": ["abc"], "test_cases": []}
    ((_, suite),) = load(write([{"task_id": 1, "prompt": "a", **more}]))
    assert not suite.tests


def test_a_folder_of_statements_keeps_tests_apart_from_samples(write, load, tmp_path):
    files = {"README.md": "About", "sum.md": "Add.", "sum_2.md": "Add twice."}
    files |= {"max/statement.md": "Largest.", "bare.txt": "Nothing."}
    for name in ["sum", "sum.sample", "sum_2.1", "max/tests/1"]:
        files |= {f"{name}.in": name, f"{name}.out": "ok"}
    for name, text in files.items():
        write(text, name)
    inputs = {p.task_id: [test.input for test in suite.tests] for p, suite in load(tmp_path)}
    assert inputs == {
        "bare": [],
        "max": ["max/tests/1"],
        "sum": ["sum.sample", "sum"],
        "sum_2": ["sum_2.1"],
    }
    ((alone, suite),) = load(tmp_path / "sum.md")
    assert alone.examples == (Case("sum.sample", "ok"),)
    assert len(suite.tests) == 2
    assert has_hidden_tests(tmp_path, [alone])


def test_examples_alone_are_not_hidden_tests(write):
    path = write("Echo.\n\nSample Input\n1\n\nSample Output\n1\n", "echo.md")
    assert load_problems(path)[0].examples == (Case("1\n", "1\n"),)
    assert not has_hidden_tests(path, load_problems(path))


def test_a_pickle_runs_nothing_that_it_names(tmp_path):
    class Touches:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    assert load_pickle(pickle.dumps([1, Touches()]))[0] == 1
    assert not (tmp_path / "touched").exists()


def test_a_pickle_cannot_claim_memory_that_it_does_not_fill():
    with pytest.raises(ValueError, match="memo index"):
        load_pickle(b"\x80\x04]r\xff\xff\xff\x7f.")


@pytest.mark.parametrize(
    "ids",
    [
        " 2 \r\n\r\n",
        "Task ID\n2\n",
        'title;TASK_ID\nx;"2"\n',
        "[2]",
        '[\n  "2"\n]\n',
        '{"task_id": 2, "passed": false}\n{"task_id": "2", "passed": false}\n',
    ],
)
def test_every_way_of_listing_ids_chooses_the_same_problem(write, ids):
    (problem,) = load_problems(write(LINES), tasks=write(ids, "ids"))
    assert problem.prompt == "Negate it."


def test_a_pipe_is_refused_rather_than_read_once(tmp_path):
    os.mkfifo(tmp_path / "pipe.jsonl")
    with pytest.raises(InputError, match="cannot be read twice"):
        load_problems(tmp_path / "pipe.jsonl")
