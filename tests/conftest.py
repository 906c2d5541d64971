import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public benchmark files that tests marked `shared` read in place."""
    return Path(os.environ["ERPO_SHARED_DATA"])


@pytest.fixture(scope="session")
def endpoint_url():
    """The llama.cpp server of `.ci/llama-server`, for tests marked `services`."""
    return os.environ["ERPO_TEST_ENDPOINT"]


@pytest.fixture(scope="session")
def small_model():
    return "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session")
def random_model(tmp_path_factory):
    """Makes a tiny random model of an architecture, and gives its folder."""
    from erpo.sampling.local.random_model import save_random_model

    def make(model_type="qwen3", **sizes):
        return save_random_model(tmp_path_factory.mktemp(model_type), model_type, **sizes)

    return make


@pytest.fixture(scope="session")
def plain_logprobs():
    """Every next-token distribution of a reply, from one ordinary forward pass."""
    import torch

    def compute(network, prompt, reply, temperature):
        tokens = torch.tensor([prompt + reply], device=network.device)
        logits = network(input_ids=tokens).logits[0, len(prompt) - 1 : -1].cpu()
        logprobs = (logits.float() / temperature).log_softmax(-1)
        return logprobs[range(len(reply)), reply], logprobs

    return compute


@pytest.fixture
def command(capsys):
    """Runs the command line in this process. Gives its exit status, output and error text."""
    from erpo.cli import main

    def run(*arguments):
        status = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


class EndpointHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.headers.append(self.headers)
        self.reply(*self.server.models)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.headers.append(self.headers)
        self.server.bodies.append(body)
        self.reply(*self.server.respond(body))

    def reply(self, status, content):
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


class EndpointServer(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # Interrupted clients hang up.
            super().handle_error(request, client_address)


@pytest.fixture
def mock_endpoint():
    """A server on loopback. Set its `respond(body)`, which gives a status and the content."""
    with EndpointServer(("127.0.0.1", 0), EndpointHandler) as mock:
        mock.url = f"http://127.0.0.1:{mock.server_port}/v1"
        mock.bodies, mock.headers = [], []
        mock.models = (200, {"data": [{"id": "coder"}]})
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.shutdown()
