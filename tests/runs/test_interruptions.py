"""A full disk, Ctrl-C or a lost endpoint: one message, and the same command finishes the job."""

import os
import resource
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from erpo.runs.files import read_rows, sole_writer

pytestmark = pytest.mark.usefixtures("released")
COMMANDS = {
    "eval": ("-n 3", "out/verdicts.jsonl"),
    "solve": ("-n 3 --probe-count 2 --no-large-inputs --no-mutations", "out/solutions.jsonl"),
    "probe": ("--probe-count 2", "out"),
}
TALK = "Here is some talk. " * 200


def answer(body):
    prompt, number = body["messages"][0]["content"], body["seed"] % 1000
    if "Do not solve" in prompt:
        code = f"f('{number}{'9' * 4900}')" if "negates" in prompt else f"{number}{'9' * 4900}"
    else:
        code = f"def f(x): return {'-x' if number % 2 else 1}\n# {TALK}"
        code = code if "negates" in prompt else f"print(input())\n# {TALK}"
    message = {"content": f"```python\n{code}\n```"}
    return 200, {"choices": [{"message": message, "finish_reason": "stop"}]}


@pytest.fixture(params=COMMANDS)
def job(request, command, mock_endpoint, monkeypatch):
    """Runs a command against the mock. `job.finish()` resumes it and checks the result."""
    monkeypatch.delenv("ERPO_API_KEY", raising=False)
    flags, result = COMMANDS[request.param]
    flags += f" --endpoint {mock_endpoint.url} --model coder --concurrency 1"
    mock_endpoint.respond = answer

    def job(out="out"):
        return command(request.param, "problems.jsonl", *flags.split(), "--out", out)

    def finish():
        mock_endpoint.respond = answer
        assert job()[0] == 0
        assert read_rows(Path(result)) == whole
        assert not [*Path().rglob(".*")]

    assert job("whole")[0] == 0
    whole = read_rows(Path(result.replace("out", "whole")))
    job.requests, job.finish = len(mock_endpoint.bodies), finish
    mock_endpoint.bodies.clear()
    return job


@contextmanager
def room_for(size):
    """No file can grow past `size` bytes: the kernel writes what fits, and then refuses."""
    limits, writes_bytecode = resource.getrlimit(resource.RLIMIT_FSIZE), sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        sys.dont_write_bytecode = writes_bytecode


@pytest.fixture
def ctrl_c():
    """Also where the tests were started with the signal ignored, as in a background job."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, before)


def test_a_full_disk(job):
    with room_for(18_000):
        status, printed, said = job()
    assert (status, printed) == (1, "")
    assert "File too large" in said
    job.finish()


def test_ctrl_c_loses_no_reply(job, mock_endpoint, ctrl_c):
    def respond(body):
        if len(mock_endpoint.bodies) == 3:
            ctrl_c()
        return answer(body)

    mock_endpoint.respond = respond
    assert job()[:2] == (130, "")
    job.finish()
    assert len(mock_endpoint.bodies) == job.requests


def test_ctrl_c_in_each_write(job, ctrl_c, monkeypatch):
    """Each start gets one file further than the last."""
    synced, sync = set(), os.fsync

    def interrupting(descriptor):
        if (name := Path(f"/proc/self/fd/{descriptor}").readlink()) not in synced:
            synced.add(name)
            ctrl_c()
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", interrupting)
    starts = 0
    while (status := job()[0]) == 130:
        starts += 1
    assert (status, starts) == (0, len(synced))
    assert starts
    job.finish()


def test_an_endpoint_that_goes_away(job, mock_endpoint):
    answered = []

    def respond(body):
        if len(answered) == 3:
            raise ConnectionResetError
        answered.append(body)
        return answer(body)

    mock_endpoint.respond = respond
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("erpo.sampling.chat_server._RETRIES", 0)
        status, printed, said = job()
    assert (status, printed) == (1, "")
    assert f"No answer from {mock_endpoint.url}" in said
    mock_endpoint.bodies.clear()
    job.finish()
    assert len(mock_endpoint.bodies) == job.requests - 3


@pytest.mark.parametrize("line", ["probe problems.jsonl --model model", "export finished"])
def test_two_commands_cannot_share_an_output(command, line):
    with sole_writer(Path("out")):
        status, _, said = command(*line.split(), "--out", "out")
    assert (status, said.splitlines()[-1]) == (2, "erpo: Another command is using out.")
    assert not Path("out").exists()


@pytest.mark.parametrize("line", ["probe problems.jsonl --model model", "export finished"])
def test_a_pipe_is_not_replaced(command, line):
    os.mkfifo("pipe")
    assert command(*line.split(), "--out", "pipe")[0] == 2
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize("room", [3000, 5800])  # Full in the weights, and in the tokenizer.
def test_an_export_to_a_full_disk_leaves_nothing(command, room):
    before = set(Path().iterdir())
    with room_for(room):
        status, _, said = command("export", "finished", "--out", "out")
    assert status == 1
    assert "File too large" in said
    assert set(Path().iterdir()) == before


def test_an_interrupted_or_killed_export_is_made_again(command, ctrl_c, monkeypatch):
    before = set(Path().iterdir())
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: ctrl_c())
        assert command("export", "finished", "--out", "out")[0] == 130
    assert set(Path().iterdir()) == before

    Path(".out.partial").mkdir()
    Path(".out.partial/half-written").touch()
    Path(".out.lock").touch()
    assert command("export", "finished", "--out", "out")[0] == 0
    assert set(Path().iterdir()) == {*before, Path("out")}
    assert Path("out/model.safetensors").exists()
    assert not Path("out/half-written").exists()


def test_a_damaged_line_is_named(command):
    Path("eval/verdicts.jsonl").write_bytes(b'{"task_id": "echo"}\n\0\0\0\n')
    status, _, said = command(
        "eval", "problems.jsonl", "--samples", "samples.jsonl", "--out", "eval"
    )
    assert status == 2
    assert "verdicts.jsonl, line 2: damaged" in said
