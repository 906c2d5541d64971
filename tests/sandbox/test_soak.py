"""Many runs, a tenth of them misbehaving. ERPO_SOAK_RUNS says how many; each is one execution."""

import os
import tempfile
from collections import Counter

import psutil

from erpo.judging.judge import Judge
from erpo.judging.types import Status, Suite
from erpo.problems.problem import Case, Problem, Rules

SUITE = Suite([Case("7", "7")])
RUNS_A_ROUND = 100
SAMPLINGS = 10


def scripts(salt):
    programs = {
        "x = bytes(1 << 33)": Status.MEMORY_LIMIT,
        "while True: print('x' * 10**6)": Status.OUTPUT_LIMIT,
        "import os; os.fork(); print(7)": Status.RUNTIME_ERROR,
        "import os; os.posix_spawn('/bin/true', ['true'], {}); print(7)": Status.RUNTIME_ERROR,
    }
    for n in range(45):
        right = n % 3 > 0
        programs[f"n = {n}\nprint(int(input()) + {int(not right)})"] = verdict(right)
    return Problem("script", ""), salted(programs, salt)


def functions(salt):
    programs = {
        "def f(x, kept=[]):\n    while True: kept.append(b'x' * (1 << 23))": Status.MEMORY_LIMIT,
        "def f(x): return 'x' * 9_000_000": Status.OUTPUT_LIMIT,
        "import os\ndef f(x):\n    while True: os.fork()": Status.RUNTIME_ERROR,
        "import os\ndef f(x): os._exit(0)": Status.RUNTIME_ERROR,
    }
    for n in range(45):
        right = n % 3 > 0
        programs[f"n = {n}\ndef f(x): return x + {int(not right)}"] = verdict(right)
    return Problem("function", "", "function", "f"), salted(programs, salt)


def loops(salt):
    programs = dict.fromkeys(["while True: pass", "while True: n = 1"], Status.TIME_LIMIT)
    return Problem("loop", "", rules=Rules(time_limit=0.02)), salted(programs, salt)


def verdict(right):
    return Status.PASSED if right else Status.WRONG_ANSWER


def salted(programs, salt):
    """No two programs of the whole test are alike, so a cache can neither help nor hide a leak."""
    return {f"salt = {salt}\n{source}": status for source, status in programs.items()}


def in_use():
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return {
        "bytes": sum(process.memory_info().rss for process in family),
        "descriptors": sum(process.num_fds() for process in family),
        "processes": len(family),
    }


def test_misbehaving_programs_cause_no_wrong_verdict_and_no_growth(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    runs = int(os.environ.get("ERPO_SOAK_RUNS", 1000))
    rounds = runs // RUNS_A_ROUND // SAMPLINGS
    before, usage, statuses = in_use(), [], Counter()
    with Judge(workers=2, memory_mb=64) as judge:
        for salt in range(rounds * SAMPLINGS):
            groups = [make(salt) for make in (scripts, loops, functions)]
            jobs = [(problem, list(programs), SUITE) for problem, programs in groups]
            for (_, programs), verdicts in zip(groups, judge.verdicts(jobs), strict=True):
                found = [v.status for v in verdicts]
                assert dict(zip(programs, found, strict=True)) == programs
                statuses.update(map(str, found))
            if (salt + 1) % rounds == 0:
                usage.append(in_use())
    print(dict(statuses), *usage, sep="\n")

    assert statuses.total() == runs
    assert statuses["passed"] + statuses["wrong_answer"] == runs * 9 // 10
    warm, last = usage[1], usage[-1]
    assert last["bytes"] < warm["bytes"] + 8_000_000
    assert (last["descriptors"], last["processes"]) == (warm["descriptors"], warm["processes"])
    assert in_use() | {"bytes": 0} == before | {"bytes": 0}
    assert not list(tmp_path.iterdir())
