import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from erpo.judging.judge import Judge
from erpo.judging.types import Status, Suite
from erpo.problems.problem import Case, Problem

DOUBLE = Problem("double", "", "function", "f")
SUITE = Suite([Case("1", "2"), Case("2", "4")])


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


def running(folder):
    """The processes whose program has made the file `running`: keeper, server and fork."""
    if not any(folder.glob("erpo-*/running")) and "landlock" in Judge().layers:
        return None
    ours = [p for p in psutil.Process().children(recursive=True) if str(folder) in command(p)]
    return ours if len(ours) == 3 else None


def command(process):
    try:
        return " ".join(process.cmdline())
    except psutil.NoSuchProcess:
        return ""


def marked(body):
    return f"import time\ntry: open('running', 'w')\nexcept OSError: pass\n{body}"


@pytest.mark.parametrize("victim", range(3), ids=["keeper", "server", "fork"])
def test_a_killed_process_changes_no_verdict(tmp_path, monkeypatch, victim):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    slow = marked("def f(x):\n    time.sleep(0.3)\n    return 2 * x")
    with Judge(workers=1) as judge, ThreadPoolExecutor(1) as thread:
        verdicts = thread.submit(list, judge.verdicts([(DOUBLE, [slow, "def f(x): 0"], SUITE)]))
        wait_until(lambda: running(tmp_path))[victim].kill()
        assert [v.status for v in verdicts.result()[0]] == [Status.PASSED, Status.WRONG_ANSWER]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_when_the_host_is_interrupted_or_killed(tmp_path, ending):
    program = marked("time.sleep(60)")
    script = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
from erpo.judging.api import run
run([{program!r}], [''], workers=1, probe_time_limit=60)
"""
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], env=environment) as host:
        processes = wait_until(lambda: running(tmp_path))
        host.send_signal(ending)
        host.wait(10)
    wait_until(lambda: not any(map(command, processes)))
    assert not list(tmp_path.iterdir())


def test_a_user_who_is_not_root_gets_the_same_verdicts():
    script = """
import os, sys
from erpo.judging.api import judge
programs = ["print(2)", "print(3)", "import os; os.fork()"]
verdicts = lambda **options: judge(programs, [{"input": "", "output": "2"}], **options)
print(*[v.status for v in verdicts()])
if os.getuid() == 0:
    import shutil, tempfile, erpo.sandbox.server as server
    copy = tempfile.mkdtemp(dir="/tmp")
    shutil.copytree(os.path.dirname(server.__file__) + "/guest", copy + "/guest")
    os.chmod(copy, 0o755)
    server.__file__, tempfile.tempdir = copy + "/server.py", "/tmp"
    if os.fork():
        os.wait()
        sys.exit(shutil.rmtree(copy))
    os.setgid(65534), os.setuid(65534)
print(*[v.status for v in verdicts(python=sys.argv[1])])
"""
    # Root's own interpreter may lie where no other user can read it.
    python = "/usr/bin/python3" if os.getuid() == 0 else sys.executable
    if not Path(python).exists():
        pytest.skip("there is no interpreter that every user can run")
    done = subprocess.run([sys.executable, "-c", script, python], capture_output=True, text=True)
    assert done.stdout == "passed wrong_answer runtime_error\n" * 2, done.stderr
