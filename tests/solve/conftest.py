import json
import threading
from types import SimpleNamespace

import pytest


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ERPO_API_KEY", raising=False)


@pytest.fixture
def command(command):
    """Runs `erpo` with these words, and gives its exit status and what it printed."""

    def run(words):
        status, out, err = command(*words.split())
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def write(tmp_path):
    def write(name, *rows):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))

    return write


@pytest.fixture
def read(tmp_path):
    return lambda name: [json.loads(line) for line in (tmp_path / name).read_text().splitlines()]


@pytest.fixture
def task(write):
    """Writes problems.jsonl, samples.jsonl and probes.jsonl for one function `f`."""

    def task(bodies, inputs, examples=(), **more):
        prompt = "Write `def f(x)`, which returns the absolute value of x."
        write("problems.jsonl", {"task_id": "t", "prompt": prompt, "examples": list(examples)})
        programs = [f"def f(x):\n    return {body}\n" for body in bodies]
        write("samples.jsonl", *({"task_id": "t", "solution": code} for code in programs))
        write("probes.jsonl", {"task_id": "t", "inputs": inputs, **more})
        return "solve problems.jsonl --samples samples.jsonl --probes probes.jsonl"

    return task


@pytest.fixture
def server(mock_endpoint):
    """An endpoint whose `script(prompt, seed)` writes the replies, until it `leaves_after` some."""
    mock, lock = mock_endpoint, threading.Lock()

    def respond(body):
        request = body["messages"][0]["content"], body["seed"]
        with lock:
            if len(mock.answered) >= mock.leaves_after:
                return 503, {"error": {"message": "shutting down"}}
            mock.answered.append(request)
        message = {"content": mock.script(*request)}
        return 200, {"choices": [{"message": message, "finish_reason": "stop"}]}

    mock.flags = f"--endpoint {mock.url} --model coder"
    mock.respond, mock.answered, mock.leaves_after = respond, [], float("inf")
    return mock
