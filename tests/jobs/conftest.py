import multiprocessing
import socket
import sys
import time
from importlib import import_module
from pathlib import Path

import psutil
import pytest

from erpo.runs.files import read_rows, write_rows

IMPORTED_ONCE = [
    *("pytest", "peft", "torch.distributed.fsdp", "matplotlib.figure", "scipy.stats"),
    *("erpo.commands.adapt", "erpo.commands.terminal", "erpo.training.replay.trainer"),
    "transformers.models.qwen3.modeling_qwen3",
]
LINES = ["x += 1\n", "x *= 2\n", "x = -x\n", "x //= 0\n", "# so\n"]
ANSWERS = {"same": 3, "next": 4, "double": 6}


@pytest.fixture(scope="session")
def forked():
    sys.path.append(str(Path(__file__).with_name("processes")))
    multiprocessing.set_forkserver_preload(IMPORTED_ONCE)
    return import_module("forked")


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            return str(listener.getsockname()[1])

    return find


class Job:
    """Processes forked from one that has imported torch, told their ranks as torchrun would."""

    def __init__(self, forked, folder, port, function, arguments, ranks):
        self.temporary = folder / "temporary"
        self.temporary.mkdir()
        self.logs = [folder / f"rank-{rank}.log" for rank in range(ranks)]
        self.processes = []
        for rank, log in enumerate(self.logs):
            log.touch()
            environment = {"TMPDIR": str(self.temporary)}
            if ranks > 1:
                environment |= dict.fromkeys(("RANK", "LOCAL_RANK"), str(rank))
                environment |= dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(ranks))
                environment |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
                environment |= {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
            process = multiprocessing.get_context("forkserver").Process(
                target=forked.enter, args=(function, arguments, environment, log), daemon=True
            )
            process.start()
            self.processes.append(process)

    @property
    def said(self):
        return "".join(log.read_text() for log in self.logs)

    def wait_for(self, text):
        while text not in self.said:
            assert all(process.is_alive() for process in self.processes), self.said
            time.sleep(0.005)

    def statuses(self, seconds=600):
        deadline = time.monotonic() + seconds
        for process in self.processes:
            process.join(max(0, deadline - time.monotonic()))
        return [process.exitcode for process in self.processes]

    def succeed(self):
        assert self.statuses() == [0] * len(self.processes), self.said
        assert not self.leftovers()
        return self.said

    def leftovers(self):
        """Temporary files, and sandbox processes, which name their folder."""
        deadline = time.monotonic() + 20
        while True:
            found = [p for p in self.temporary.iterdir() if not p.match("torchinductor_*")]
            for process in psutil.process_iter(["cmdline"]):
                if any(str(self.temporary) in word for word in process.info["cmdline"] or ()):
                    found.append(process)
            if not found or time.monotonic() > deadline:
                return found
            time.sleep(0.05)


@pytest.fixture(scope="session")
def start(forked, free_port, tmp_path_factory):
    """`start(name, *arguments)` runs that function of `forked`."""

    def start(function, *arguments, ranks=1):
        return Job(forked, tmp_path_factory.mktemp("job"), free_port(), function, arguments, ranks)

    return start


@pytest.fixture(scope="session")
def coder(random_model):
    """A tiny model whose tokens are lines, so that its programs run, differ and earn rewards."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    first, last = "x = int(input())\n", "print(x)\n"
    folder = random_model(vocab_size=257 + len(LINES) + 2, initializer_range=0.1)
    tokenizer, network = (k.from_pretrained(folder) for k in (AutoTokenizer, AutoModelForCausalLM))
    tokenizer.add_tokens([first, last, *LINES])
    reads, prints, *lines = tokenizer.convert_tokens_to_ids([first, last, *LINES])
    # Three dimensions of the embedding say what comes next: the start, more lines, or the end.
    with torch.no_grad():
        embedding, head = network.get_input_embeddings().weight, network.lm_head.weight
        embedding[:, :3], head[:, :3] = torch.tensor([4.0, 0, 0]), 0
        embedding[[reads, *lines], :3], embedding[prints, :3] = torch.eye(3)[1:] * 4
        head[reads, 0] = head[[*lines, prints], 1] = head[tokenizer.eos_token_id, 2] = 3
        head[prints, 1] += 0.2
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def problems(tmp_path_factory):
    path = tmp_path_factory.mktemp("problems") / "problems.jsonl"
    rows = [
        {
            "task_id": name,
            "prompt": f"Print the {name} number.",
            "examples": [{"input": "3\n", "output": f"{answer}\n"}],
            "tests": [{"input": "0\n", "output": f"{answer % 3}\n"}],
        }
        for name, answer in ANSWERS.items()
    ]
    write_rows(path, rows)
    return path


@pytest.fixture(scope="session")
def adapt_line(coder, problems):
    def line(out, flags=""):
        usual = (
            "--steps 4 --group-size 4 -n 2 --updates-per-step 2 --max-tokens 8 --probe-count 1 "
            f"--top-p 1 --learning-rate 0.002 --workers 1 --device cpu --precision float32 {flags}"
        )
        return ["adapt", str(problems), "--model", coder, "--out", str(out), *usual.split()]

    return line


@pytest.fixture(scope="session")
def training_of():
    """A finished run's reward and loss at each step, and its weights."""

    def read(run):
        from safetensors.torch import load_file

        lines = [(row["reward"], row["loss"]) for row in read_rows(run / "metrics.jsonl")]
        (weights,) = run.glob("checkpoints/step-4/*model.safetensors")
        return lines, {name: weight.tolist() for name, weight in load_file(weights).items()}

    return read
