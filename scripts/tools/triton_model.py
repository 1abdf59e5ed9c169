"""A model for Triton's Python back end, which runs the model.onnx beside it on ONNX Runtime."""

import json
import sys
from pathlib import Path
from typing import Any

# Triton ignores PYTHONPATH. See make_peers in scripts/setup.
sys.path.insert(0, f"{sys.prefix}/numpy1")

import onnxruntime
import triton_python_backend_utils as backend


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        config = json.loads(arguments["model_config"])
        self.inputs = [tensor["name"] for tensor in config["input"]]
        self.outputs = [tensor["name"] for tensor in config["output"]]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(Path(__file__).with_name("model.onnx"), options)

    def execute(self, requests: list[Any]) -> list[Any]:
        responses = []
        for request in requests:
            feed = {
                name: backend.get_input_tensor_by_name(request, name).as_numpy()
                for name in self.inputs
            }
            results = zip(self.outputs, self.session.run(self.outputs, feed), strict=True)
            responses.append(
                backend.InferenceResponse([backend.Tensor(*result) for result in results])
            )
        return responses
