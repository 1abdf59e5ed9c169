"""Running `seam` from Python, for the demo, the benchmarks and the end-to-end tests."""

import os
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import tritonclient.grpc as triton
from numpy.typing import NDArray
from tritonclient.utils import np_to_triton_dtype

Tensors = Mapping[str, NDArray[Any]]

ROOT = Path(__file__).resolve().parents[2]
HOST = (str(ROOT / "build" / os.environ.get("SEAM_PRESET", "host") / "bin/seam"),)
ON_X5 = (str(ROOT / "scripts/with-sdk"), "real/rdk-x5", *HOST)
TEST_TOOLS = ROOT / ".deps/test-tools/scripts"
BOARD = (
    str(ROOT / ".deps/qemu/qemu-aarch64"),
    "-cpu",
    "cortex-a53",
    str(ROOT / "build/board/bin/seam"),
)


def seam(*arguments: object, program: Sequence[str] = HOST) -> subprocess.CompletedProcess[str]:
    return subprocess.run([*program, *map(str, arguments)], capture_output=True, text=True)


@dataclass
class Daemon:
    address: str
    process: subprocess.Popen[bytes]
    log: Path

    def memory(self, field: str = "VmRSS") -> int:
        """In MiB, as /proc names it."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) // 1024


@contextmanager
def serve(
    *arguments: object, program: Sequence[str] = HOST, listen: str = "127.0.0.1:0"
) -> Iterator[Daemon]:
    """Runs a daemon on a free loopback port. It must end cleanly, unless the caller ends it."""
    command = [*program, "serve", "--listen", listen, *map(str, arguments)]
    with tempfile.NamedTemporaryFile() as file, subprocess.Popen(command, stderr=file) as process:
        log = Path(file.name)
        try:
            while not (ready := re.search(r'listening on ([^\s"]+)"?}?\n', log.read_text())):
                if process.poll() is not None:
                    raise RuntimeError(f"the daemon did not start:\n{log.read_text()}")
                time.sleep(0.02)
            yield Daemon(ready[1], process, log)
            if process.returncode is not None:
                return
            process.terminate()
            if process.wait(timeout=60) != 0:
                raise RuntimeError(
                    f"the daemon ended with {process.returncode}:\n{log.read_text()}"
                )
        finally:
            process.kill()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_until(holds: Callable[[], object], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s")
        time.sleep(0.02)


def peers() -> Path:
    """Other people's programs, installed on first use."""
    subprocess.run([ROOT / "scripts/setup", "--peers"], check=True)
    return ROOT / ".deps/peers"


def triton_inputs(inputs: Tensors) -> list[Any]:
    return [
        triton.InferInput(
            name, list(array.shape), np_to_triton_dtype(array.dtype)
        ).set_data_from_numpy(array)
        for name, array in inputs.items()
    ]


def infer(client: Any, model: str, inputs: Tensors, **options: Any) -> Tensors:
    result = client.infer(model, triton_inputs(inputs), **options)
    return {output.name: result.as_numpy(output.name) for output in result.get_response().outputs}


def infer_at_once(
    daemon: Daemon, model: str, requests: Sequence[Tensors]
) -> tuple[list[Tensors], int]:
    """The answers to concurrent requests, and how many batches the model has run."""
    with triton.InferenceServerClient(daemon.address) as client, ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda inputs: infer(client, model, inputs), requests))
        return answers, client.get_inference_statistics(model).model_stats[0].execution_count


class Reference:
    """ONNX Runtime on the uncut model."""

    def __init__(self, model: Path, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        self.session = onnxruntime.InferenceSession(model, options)

    def __call__(self, inputs: Tensors) -> Tensors:
        names = [output.name for output in self.session.get_outputs()]
        return dict(zip(names, self.session.run(names, inputs), strict=True))


def write_case(folder: Path, inputs: Tensors, expected: Tensors) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "inputs.npz", allow_pickle=False, **inputs)
    np.savez(folder / "expected.npz", allow_pickle=False, **expected)
