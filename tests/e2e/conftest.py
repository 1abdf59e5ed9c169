import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import onnx
import pytest
import tritonclient.grpc as triton
from huggingface_hub.errors import LocalEntryNotFoundError

from project import Project
from tools import minilm
from tools.harness import TEST_TOOLS, serve

os.environ["PATH"] = f"{TEST_TOOLS}:{os.environ['PATH']}"

MODELS = {
    "double": """(float[batch, n] x) => (float[batch, n] y, float[batch, n] minus) {
        y = Add(x, x)
        minus = Neg(x)
    }""",
    "echo": """(string[n] text, int8[2] small) => (string[n] same, int8[2] size) {
        same = Identity(text)
        size = Abs(small)
    }""",
    "lookup": """(int64[batch] ids) => (float[batch] y) <float[3] table = {5, 6, 7}> {
        y = Gather(table, ids)
    }""",
    "spin": """(int64 trips, float[200, 200] x) => (float[200, 200] y) {
        y = Loop(trips, "", x) <body = b (int64 i, bool go, s) => (bool go, next) {
            product = MatMul(s, x)
            next = Tanh(product)
        }>
    }""",
}


def write_model(path, graph, opset=17, **weights):
    text = f'<ir_version: 7, opset_import: ["" : {opset}]> g {graph}'
    model = onnx.parser.parse_model(text)
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(w, name) for name, w in weights.items()
    )
    onnx.save(model, path)
    return path


def floats(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@contextmanager
def keep_calling(call, callers=4):
    """Gathers the answers while the block runs. Any error is raised at its end."""
    answers, stop = [], threading.Event()

    def caller():
        while not stop.is_set():
            answers.append(call())

    with ThreadPoolExecutor(callers) as pool:
        running = [pool.submit(caller) for _ in range(callers)]
        try:
            yield answers
        finally:
            stop.set()
    for one in running:
        one.result()


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, graph in MODELS.items():
        write_model(folder / f"{name}.onnx", graph)
    return folder


@pytest.fixture(scope="session")
def minilm_file():
    try:
        return minilm.download()
    except LocalEntryNotFoundError as error:
        pytest.skip(f"the hub cannot be reached: {error}")


@pytest.fixture(scope="session")
def daemon(models):
    with serve(models, "--threads", 2) as running:
        yield running


@pytest.fixture
def client(daemon):
    with triton.InferenceServerClient(daemon.address) as connected:
        yield connected


@pytest.fixture
def project(request, tmp_path, monkeypatch):
    """Under the SDK that the test is parametrised with, or else its module's."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return Project(tmp_path, getattr(request, "param", None) or request.module.SDK)
