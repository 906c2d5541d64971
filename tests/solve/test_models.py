"""`erpo solve` with a model: a scripted endpoint, a random local one, and llama.cpp's server."""

import json
from pathlib import Path

import pytest

KEY = "made-up-key-0123456789"
STATEMENT = "Write `def f(xs)`: how many different numbers the list holds.\n\nassert f([1, 1]) == 1"
QUADRATIC = "def f(xs):\n    return sum(x not in xs[:i] for i, x in enumerate(xs))\n"
LINEAR = "def f(xs):\n    return len(set(xs))\n"
GENERATOR = "def generate():\n    return (random.sample(range(10**6), 20000),)\n"
STAGES = {"### Question": 4, "Invent one test input": 2, "`generate()`": 3, "new tests": 8}


def script(prompt, seed):
    if "`generate()`" in prompt:
        return f"```python\n{GENERATOR}```" if seed % 3 else "I would rather not."
    if "Invent one test input" in prompt:
        return f"```python\nf([{seed % 50}, 2, 2])\n```"
    if "new tests" in prompt:
        return "```python\nassert f([]) == 0\nassert f([1, 2]) == 2\n```"
    return f"```python\n{QUADRATIC if seed % 4 else LINEAR}```"


def files_with(text):
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert files
    return [path for path in files if text in path.read_text()]


@pytest.fixture
def solve(command, server):
    server.script = script
    Path("count.md").write_text(STATEMENT)
    return lambda flags: command(f"solve count.md {server.flags} --probe-count 2 {flags}")


def test_a_linear_program_beats_quadratic_ones_that_agree_on_small_probes(solve, write, read):
    programs = [QUADRATIC, QUADRATIC, QUADRATIC, LINEAR]
    write("samples.jsonl", *({"task_id": "count", "solution": code} for code in programs))
    solve("--samples samples.jsonl --out off --no-large-inputs")
    assert not Path("off/generators.jsonl").exists()
    assert solve("--samples samples.jsonl --out on").out == LINEAR
    assert read("on/generators.jsonl") == [{"task_id": "count", "generators": [GENERATOR]}]
    off, on = (read(f"{folder}/picks.jsonl")[0]["chances"] for folder in ("off", "on"))
    assert off[0] == pytest.approx(off[3], abs=0.05)
    assert on[3] == off[3]
    assert on[0] < off[0] - 0.1


def test_with_samples_the_model_writes_no_programs(solve, server, write, read):
    write("samples.jsonl", {"task_id": "count", "solution": LINEAR})
    assert solve("--samples samples.jsonl --out run").out == LINEAR
    assert len(read("run/probes.jsonl")[0]["inputs"]) == 2
    assert not any("### Question" in prompt for prompt, _ in server.answered)


def test_an_endpoint_that_goes_away_in_every_stage_is_paid_once(solve, server, read, monkeypatch):
    monkeypatch.setenv("ERPO_API_KEY", KEY)
    flags = "-n 4 --selector codet --concurrency 2 --out"
    whole = solve(f"{flags} whole")
    asked, server.answered = server.answered, []
    assert {mark: sum(mark in prompt for prompt, _ in asked) for mark in STAGES} == STAGES

    for server.leaves_after in (2, 5, 7, 12):
        stopped = solve(f"{flags} run")
        assert (stopped.status, stopped.out) == (1, "")
        assert KEY not in stopped.err
    server.leaves_after = len(asked)
    assert solve(f"{flags} run").out == whole.out
    assert solve(f"{flags} run").out == whole.out
    assert sorted(server.answered) == sorted(asked)
    assert read("run/solutions.jsonl") == read("whole/solutions.jsonl")
    assert len(read("run/guessed-tests.jsonl")[0]["guessed_tests"]) == 16
    assert {headers["Authorization"] for headers in server.headers} == {f"Bearer {KEY}"}
    assert files_with(KEY) == []


def test_a_local_model_that_writes_noise_is_survived(command, random_model, read):
    flags = "--limit 2 -n 2 --max-tokens 8 --probe-count 1 --selector codet --out run"
    words = f"solve --model {random_model()} {flags}"
    first = command(words)
    assert first.status == 0
    assert first.err.count("Loading") == 1
    assert len(read("run/samples.jsonl")) == 4
    assert [row["confidence"] < 0.2 for row in read("run/solutions.jsonl")] == [True, True]
    again = command(words)
    assert again.out == first.out
    assert "Loading" not in again.err


@pytest.mark.services
def test_probe_solve_and_eval_against_llama_cpp(command, endpoint_url, write, read, monkeypatch):
    monkeypatch.setenv("ERPO_API_KEY", KEY)
    prompt = "Write a Python function `def add(a, b)` that returns a + b."
    tests = {"examples": ["assert add(1, 2) == 3"], "tests": ["assert add(-4, 9) == 5"]}
    write("problems.jsonl", {"task_id": "add", "prompt": prompt, **tests})
    common = f"problems.jsonl --endpoint {endpoint_url} --model smollm2"

    one_request = "--probe-count 1 --probe-writing one-at-a-time"
    assert command(f"probe {common} {one_request} --out probes.jsonl").status == 0
    (probes,) = read("probes.jsonl")
    assert len(probes["inputs"]) + probes["unreadable"] == 1

    sampling = "-n 1 --temperature 0 --max-tokens 24"
    assert command(f"solve {common} {sampling} --probes probes.jsonl --out solved").status == 0
    assert len(read("solved/replies.jsonl")) == 1 + 3
    assert command("eval problems.jsonl --samples solved/solutions.jsonl --out picked").status == 0
    assert read("picked/verdicts.jsonl")[0]["passed"]

    assert command(f"eval {common} {sampling} --out judged").status == 0
    assert 0 < json.loads(Path("judged/summary.json").read_text())["sampled_tokens"] <= 24
    assert files_with(KEY) == []
