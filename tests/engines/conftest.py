import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ENVIRONMENTS = Path(__file__).parents[2] / "benchmarks" / "environments.py"
SCRIPTS = Path(__file__).parent / "scripts"
ENVIRONMENT = {
    "HF_HUB_OFFLINE": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "GLOO_SOCKET_IFNAME": "lo",
    "OMP_NUM_THREADS": "1",
    "PYTHONDONTWRITEBYTECODE": "",
}


@pytest.fixture(scope="session")
def with_peer(tmp_path_factory):
    """Runs a script where both erpo and a peer are installed, and gives each process's JSON.

    The peer's environment is built on first use.
    """

    def run(peer, script, *arguments, processes=1):
        python = subprocess.check_output([sys.executable, ENVIRONMENTS, peer], text=True).strip()
        launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        launch = [*launcher, f"--nproc-per-node={processes}"] if processes > 1 else []
        folder, cache = tmp_path_factory.mktemp(peer), str(Path(python).parents[1] / "cache")
        subprocess.run(
            [python, *launch, SCRIPTS / script, *map(str, arguments)],
            cwd=folder,
            env=os.environ | ENVIRONMENT | {"VLLM_CACHE_ROOT": cache, "NUMBA_CACHE_DIR": cache},
            check=True,
            timeout=900,
        )
        return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(processes)]

    return run


@pytest.fixture(scope="session")
def doubling(tmp_path_factory):
    """The files of two problems with three probes each, and of one with none."""
    folder = tmp_path_factory.mktemp("doubling")
    files = {
        "problems": [
            {"task_id": "double", "prompt": "Double x.", "entry_point": "f"},
            {"task_id": "echo", "prompt": "Print the input."},
            {"task_id": "unprobed", "prompt": "Print anything."},
        ],
        "probes": [
            {"task_id": "double", "inputs": ["0", "2", "3"]},
            {"task_id": "echo", "inputs": ["a", "b", "c"]},
        ],
    }
    for name, rows in files.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return [folder / f"{name}.jsonl" for name in files]


@pytest.fixture(scope="session")
def doublers():
    """Four replies to `double` and their scores. Each half by itself would score 1 and 1."""
    bodies = ["2 * x", "x * x", "x + x", "x + 2"]
    replies = [f"Here:\n```python\ndef f(x):\n    return {body}\n```" for body in bodies]
    return replies, [1, 2 / 3, 1, 1 / 3]
