"""Counting a model's multiply-adds from ONNX Runtime's profile, which knows nothing of Seam."""

import json
import math
import tempfile
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Any

import onnx
import onnxruntime

from tools.harness import Tensors


def multiply_adds(node: onnx.NodeProto, inputs: list[list[int]], result: list[int]) -> int:
    if node.op_type == "Conv":
        return math.prod(result) * math.prod(inputs[1][1:])
    if node.op_type == "ConvTranspose":
        return math.prod(inputs[0]) * math.prod(inputs[1][1:])
    if node.op_type == "MatMul":
        return math.prod(result) * inputs[0][-1]
    if node.op_type == "Gemm":
        return math.prod(inputs[0]) * result[1]
    if node.op_type == "Einsum":
        terms = onnx.helper.get_node_attr_value(node, "equation").decode().split("->")[0]
        labels = terms.replace(",", "").replace(" ", "")
        return math.prod(dict(zip(labels, chain(*inputs), strict=True)).values())
    return 0


def profile_work(model: Path, inputs: Tensors) -> Counter[str]:
    """The multiply-adds of one run, by the name of the node."""
    graph = onnx.load(model)
    for node in graph.graph.node:
        node.name = node.name or node.output[0]
    nodes = {node.name: node for node in graph.graph.node}
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")  # It hides the weights.
    options.enable_profiling = True
    options.log_severity_level = 4
    with tempfile.TemporaryDirectory() as scratch:
        options.profile_file_prefix = f"{scratch}/profile"
        session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
        session.run(None, inputs)
        events = json.loads(Path(session.end_profiling()).read_text())
    work: Counter[str] = Counter()
    for event in events:
        name = event["name"].removesuffix("_kernel_time")
        if name in nodes and event["args"].get("output_type_shape"):
            read, given = (
                [next(iter(tensor.values())) for tensor in event["args"][side]]
                for side in ("input_type_shape", "output_type_shape")
            )
            work[name] += multiply_adds(nodes[name], read, given[0])
    return work


def share_in_device_steps(work: Counter[str], plan: dict[str, Any]) -> float:
    """Any layer that sums products in a CPU step counts as wholly on the CPU."""
    products = {"Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"}
    on_cpu = {layer["name"] for layer in plan["fallbacks"] if layer["op"] in products}
    return 1 - sum(work[name] for name in on_cpu) / work.total()
