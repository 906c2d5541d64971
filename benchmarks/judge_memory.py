"""The peak memory of `erpo eval`, with all its processes, on gigabytes of hidden tests."""

import argparse
import base64
import itertools
import json
import pickle
import random
import sys
import tempfile
import time
import zlib
from collections import Counter
from functools import cache
from pathlib import Path

import timing
from peak_memory import peak_bytes

from erpo.runs.files import Row, read_rows, write_rows

MEGABYTE = 10**6
TESTS_A_PROBLEM = 40
# Problems cycle through these sizes of decoded tests, in megabytes; the two kinds alternate.
SIZES = (200, 200, *[50] * 8, *[4] * 50)
STARTER = "class Solution:\n    def total(self, numbers: List[int]) -> int:\n        "
PROGRAMS = {
    "stdin": "print(input().count('7'))",
    "functional": f"{STARTER}return sum(numbers)",
}
WRONG = f"{STARTER}return 0"


@cache
def hidden_tests(kind: str, megabytes: int) -> tuple[str, int]:
    """As LiveCodeBench stores them, and their decoded size. Equal sizes share their tests."""
    draw = random.Random(megabytes).randrange
    numbers = [draw(10**8, 10**9) for _ in range(megabytes * MEGABYTE // TESTS_A_PROBLEM // 11 + 1)]
    text = json.dumps(numbers)
    tests = []
    for index in range(TESTS_A_PROBLEM):
        given = f"[{index}, {text[1:]}"
        expected = given.count("7") if kind == "stdin" else index + sum(numbers)
        tests.append({"input": given, "output": str(expected), "testtype": kind})
    decoded = json.dumps(tests)
    return base64.b64encode(zlib.compress(pickle.dumps(decoded), 1)).decode(), len(decoded)


def write_problems(path: Path, gigabytes: float) -> tuple[list[Row], int]:
    """Returns a right and a wrong sample for each problem, and the tests' decoded size."""
    samples, total = [], 0
    with path.open("w") as file:
        for number, (size, kind) in enumerate(
            zip(itertools.cycle(SIZES), itertools.cycle(PROGRAMS))
        ):
            if total >= gigabytes * 1000 * MEGABYTE:
                break
            encoded, decoded_size = hidden_tests(kind, size)
            total += decoded_size
            record = {
                "question_id": str(number),
                "question_content": "A generated problem.",
                "starter_code": "" if kind == "stdin" else STARTER,
                "public_test_cases": "[]",
                "metadata": json.dumps({} if kind == "stdin" else {"func_name": "total"}),
            }
            file.write(f'{json.dumps(record)[:-1]}, "private_test_cases": "{encoded}"}}\n')
            samples.append({"question_id": str(number), "code_list": [PROGRAMS[kind], WRONG]})
    hidden_tests.cache_clear()
    return samples, total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=4)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        problems, samples, out = (Path(folder, n) for n in ("p.jsonl", "samples.jsonl", "out"))
        rows, total = write_problems(problems, options.gigabytes)
        write_rows(samples, rows)
        flags = ["--samples", samples, "--out", out, "--workers", options.workers]
        start = time.perf_counter()
        peak = peak_bytes([sys.executable, "-m", "erpo", "eval", *map(str, [problems, *flags])])
        seconds = time.perf_counter() - start
        verdicts = Counter((r["sample"], r["status"]) for r in read_rows(out / "verdicts.jsonl"))
    if verdicts != {(0, "passed"): len(rows), (1, "wrong_answer"): len(rows)}:
        sys.exit(f"The verdicts are wrong: {verdicts}")
    print(f"{options.workers} workers, {timing.hardware()}")
    print(
        f"{len(rows)} problems with {total / MEGABYTE:,.0f} MB of hidden tests: "
        f"{peak / MEGABYTE:.0f} MB of memory, {seconds:.0f} s"
    )


if __name__ == "__main__":
    main()
