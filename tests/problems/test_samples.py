import json

import pytest

from erpo.errors import InputError
from erpo.problems.probe_files import load_probes
from erpo.problems.problem import Problem
from erpo.problems.samples import Sample, load_samples

HEAD, BODY = "def f(x):\n", "    return x\n"
CODE, REPLY = HEAD + BODY, f"So:\n```python\n{HEAD}{BODY}```"
PROBLEMS = [
    Problem("Mbpp/2", "Return it.", "function", "f", completion_prefix=HEAD, benchmark="mbpp+")
]


@pytest.mark.parametrize(
    "record",
    [
        {"task_id": "Mbpp/2", "solution": CODE},
        {"task_id": "Mbpp/2", "solution": REPLY},
        {"task_id": "Mbpp/2", "completion": BODY},
        {"task_id": "Mbpp/2", "completion": CODE},
        {"task_id": "Mbpp/2", "completion": REPLY},
        {"task_id": 2, "response": REPLY},
        {"question_id": "Mbpp/2", "code_list": [CODE], "output_list": ["other"]},
        {"question_id": "Mbpp/2", "output_list": [REPLY]},
        {"id": 2, "code": [CODE]},
        {"date": "today", "eval": {"Mbpp/2": [{"solution": CODE}]}},
    ],
)
def test_layouts(write, record):
    assert load_samples(write([record]), PROBLEMS) == {"Mbpp/2": [Sample(CODE)]}


def test_our_own_lines_keep_no_code_and_cut_off(write):
    lines = [{"task_id": "Mbpp/2", "solution": None, "cut_off": True, "length": 9}]
    lines.append({"task_id": "Mbpp/3", "solution": CODE})
    assert load_samples(write(lines), PROBLEMS) == {"Mbpp/2": [Sample(None, True, 9)]}


def test_a_folder_is_read_in_numeric_order(write, tmp_path):
    for number in (10, 2):
        write(f"x = {number}", f"Mbpp_2/{number}.py")
    assert load_samples(tmp_path, PROBLEMS) == {"Mbpp/2": [Sample("x = 2"), Sample("x = 10")]}


@pytest.mark.parametrize(
    ("read", "records", "message"),
    [
        (load_samples, [], "no samples found"),
        (load_samples, [{"task_id": "MBPP/2", "solution": CODE}], "no id matches.*'Mbpp/2'"),
        (load_samples, [{"task_id": "Mbpp/2", "soluton": CODE}], "Did you mean 'solution'"),
        (load_samples, [{"task_id": "Mbpp/2", "solution": 3}], "line 1: 'solution' must be text"),
        (load_probes, [{"task_id": "Mbpp/2", "input": []}], "Did you mean 'inputs'"),
        (load_probes, [{"task_id": "Mbpp/2", "inputs": [1]}], "a list of strings"),
        (load_probes, [{"task_id": "Mbpp/2", "inputs": ["1" * 2_000_001]}], "a probe is over"),
    ],
)
def test_bad_files(write, read, records, message):
    with pytest.raises(InputError, match=message):
        read(write(records), PROBLEMS)


def test_probes_of_loaded_problems_add_up(write):
    lines = [
        {"task_id": f"Mbpp/{n}", "inputs": [text]} for n, text in [(2, "1"), (3, "2"), (2, "3")]
    ]
    assert load_probes(write(json.dumps(lines)), PROBLEMS) == {"Mbpp/2": ["1", "3"]}


def test_numbers_as_pandas_writes_them(write):
    table = "task_id,solution,length,cut_off\na,x,12.0,1.0\na, y,,\n"
    samples = load_samples(write(table, "samples.csv"), [Problem("a", "a")])["a"]
    assert [(s.program, s.length, s.cut_off) for s in samples] == [
        ("x", 12, True),
        (" y", None, False),
    ]
