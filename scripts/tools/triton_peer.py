"""The real tritonserver, from PyPI's nvidia-pytriton, at the settings where it does best."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx
from tritonclient.grpc import model_config_pb2

from tools.harness import free_port, peers, seam, wait_until


def config_of(model: Path, instances: int) -> str:
    """One instance for each core, and no batching."""
    graph = onnx.load(model).graph
    config = model_config_pb2.ModelConfig(backend="python")
    config.instance_group.add(count=instances, kind="KIND_CPU")
    for values, tensors in ((graph.input, config.input), (graph.output, config.output)):
        for value in values:
            kind = value.type.tensor_type
            dims = [dim.dim_value or -1 for dim in kind.shape.dim]
            data_type = "TYPE_INT64" if kind.elem_type == onnx.TensorProto.INT64 else "TYPE_FP32"
            tensors.add(name=value.name, data_type=data_type, dims=dims)
    return str(config)


@contextmanager
def serve_on_triton(model: Path, instances: int) -> Iterator[str]:
    """Serves the model under its file's stem, and gives the address."""
    home = peers() / "nvidia/pytriton/tritonserver"
    shutil.copy(
        home / "python_backend_stubs/3.11/triton_python_backend_stub", home / "backends/python"
    )
    with tempfile.TemporaryDirectory() as repository:
        folder = Path(repository, model.stem, "1")
        folder.mkdir(parents=True)
        shutil.copy(Path(__file__).with_name("triton_model.py"), folder / "model.py")
        (folder / "model.onnx").symlink_to(model.resolve())
        (folder.parent / "config.pbtxt").write_text(config_of(model, instances))
        port = free_port()
        flags = {
            "model-repository": repository,
            "backend-directory": home / "backends",
            "grpc-address": "127.0.0.1",
            "grpc-port": port,
            "allow-http": "false",
            "allow-metrics": "false",
            "log-info": "false",
        }
        command = [
            str(home / "bin/tritonserver"),
            *(f"--{key}={value}" for key, value in flags.items()),
        ]
        python = {"PYTHONHOME": str(peers()), "LD_LIBRARY_PATH": f"{home}/lib:{peers()}/lib"}
        with subprocess.Popen(
            command, env=os.environ | python, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as server:
            try:
                wait_until(
                    lambda: (
                        seam("info", model.stem, "--server", f"127.0.0.1:{port}").returncode == 0
                    )
                )
                yield f"127.0.0.1:{port}"
            finally:
                server.terminate()
