"""Any number of different problems, with samples and probes, that no rule of erpo's was fitted to.

Each keeps some numbers of a list, changes them and sums them up. Half read standard input.
"""

import random
from pathlib import Path

from erpo.runs.files import Row, write_rows

KEEP = {"over {}": "x > {}", "under {}": "x < {}", "not divisible by {}": "x % {} != 0"}
CHANGE = {"plus {}": "x + {}", "times {}": "x * {}", "modulo {}": "x % {}"}
FINISH = {
    "the sum": "sum(ys)",
    "the largest, or 0": "max(ys, default=0)",
    "how many different ones there are": "len(set(ys))",
    "the three smallest, summed": "sum(sorted(ys)[:3])",
}
BODIES = (
    "    ys = [{change} for x in xs if {keep}]\n",
    "    ys = []\n    for x in xs:\n        if {keep}:\n            ys.append({change})\n",
    "    ys = list(map(lambda x: {change}, filter(lambda x: {keep}, xs)))\n",
)
READING = "input()\nprint(digest(list(map(int, input().split()))))\n"
TESTS, PROBES, RIGHT_SHARE = 5, 10, 0.4


def write_set(folder: Path, problems: int, samples: int) -> None:
    """A larger set begins with a smaller one's problems."""
    folder.mkdir()
    made = [_task(number, samples) for number in range(problems)]
    write_rows(folder / "problems.jsonl", (problem for problem, _, _ in made))
    write_rows(folder / "samples.jsonl", (sample for _, group, _ in made for sample in group))
    write_rows(folder / "probes.jsonl", (probes for _, _, probes in made))


def _task(number: int, samples: int) -> tuple[Row, list[Row], Row]:
    draw, reads = random.Random(number), bool(number % 2)
    keep, change, finish = (draw.choice(list(part)) for part in (KEEP, CHANGE, FINISH))
    right = draw.randint(2, 30), draw.randint(2, 30)

    def program(first: int, second: int) -> str:
        body = draw.choice(BODIES).format(
            keep=KEEP[keep].format(first), change=CHANGE[change].format(second)
        )
        # Names differ, as among a model's samples, so few programs can share a run.
        source = f"def digest(xs):\n{body}    return {FINISH[finish]}\n{READING * reads}"
        return source.replace("ys", f"kept{draw.randrange(samples)}")

    def given(numbers: list[int]) -> str:
        return f"{len(numbers)}\n{' '.join(map(str, numbers))}\n" if reads else str(numbers)

    reference = eval(
        f"lambda xs: (lambda ys: {FINISH[finish]})"
        f"([{CHANGE[change].format(right[1])} for x in xs if {KEEP[keep].format(right[0])}])"
    )
    lists = [draw.choices(range(60), k=draw.randint(3, 20)) for _ in range(1 + TESTS + PROBES)]
    cases = [{"input": given(xs), "output": str(reference(xs))} for xs in lists[: 1 + TESTS]]
    opening = (
        "Read n, then n integers, from standard input." if reads else "Write `def digest(xs)`."
    )
    task = {"task_id": f"digest-{number}"}
    problem = task | {
        "prompt": f"{opening} Of the numbers {keep.format(right[0])}, take each "
        f"{change.format(right[1])}. The answer is {finish}.",
        "examples": cases[:1],
        "tests": cases[1:],
    }
    constants = (
        right if draw.random() < RIGHT_SHARE else [n + draw.randint(-2, 3) for n in right]
        for _ in range(samples)
    )
    group = [task | {"solution": program(*pair)} for pair in constants]
    return problem, group, task | {"inputs": list(map(given, lists[-PROBES:]))}
