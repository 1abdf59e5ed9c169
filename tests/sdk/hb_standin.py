"""Stands in for hb_mapper and hb_compile, and writes files for the stand-in libdnn.

Like the device, its models round and saturate after every node, and give junk for a bad index.
SEAM_STANDIN_FAULT injects a fault: named:OP, silent:OP, kernel:OP or broken.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper

TYPES = {1: "f32", 6: "s32", 7: "s64", 9: "bool"}
UNKNOWN = {"Loop", "If", "Scan", "IsNaN", "IsInf", "NonZero", "Einsum", "Xor", "Mean", "Shrink"}
FAULT, _, FAULTY_OP = os.environ.get("SEAM_STANDIN_FAULT", "").partition(":")


def fail(message):
    print(message)
    sys.exit(255)


def shape_of(value):
    return [dim.dim_value for dim in value.type.tensor_type.shape.dim]


def check(model, nash):
    if FAULT == "broken":
        fail("can not find hbdk library")
    if model.opset_import[0].version > (19 if nash else 11):
        fail("the maximum supported version is 11")
    read = {name for node in model.graph.node for name in node.input}
    for value in model.graph.input:
        if value.type.tensor_type.elem_type not in (1, 6) or value.name not in read:
            fail(f"Unexpected data type for input {value.name}")
        if min(shape_of(value), default=0) < 1:
            fail(f"The shape of model input:{value.name} has dimensions of 0")
    for node in model.graph.node:
        faulty = node.op_type == FAULTY_OP
        if node.op_type in UNKNOWN or (faulty and FAULT == "kernel"):
            fail(f"HorizonRT not support these cpu operators: {node.op_type}")
        if faulty and FAULT == "named":
            fail(f"The node name is {node.name} and the node type is {node.op_type}.")
        if faulty:
            fail("There is an error in pass: quantize. Error message: assertion failed")


def read_samples(config, graph, nash):
    folders = config["calibration_parameters"]["cal_data_dir"].split(";")
    columns = {}
    for value, folder in zip(graph.input, folders, strict=True):
        dtype = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        files = sorted(Path(folder).iterdir())
        arrays = [np.load(file) if nash else np.fromfile(file, dtype) for file in files]
        columns[value.name] = [array.reshape(shape_of(value)) for array in arrays]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def measure(model, samples):
    """Each tensor's values over the samples."""
    probe = onnx.ModelProto.FromString(model.SerializeToString())
    del probe.graph.output[:]
    names = [name for node in probe.graph.node for name in node.output if name]
    probe.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = onnxruntime.InferenceSession(probe.SerializeToString())
    runs = [dict(zip(names, session.run(names, feed), strict=True)) | feed for feed in samples]
    constants = {c.name: onnx.numpy_helper.to_array(c)[None] for c in model.graph.initializer}
    return constants | {name: np.array([run[name] for run in runs]) for name in runs[0]}


def quantize(graph, values, in_float):
    nodes = []

    def constant(array):
        name = f"standin_{len(graph.initializer)}"
        graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        return name

    for node in graph.node:
        if node.op_type == "Gather":
            axis = next((a.i for a in node.attribute if a.name == "axis"), 0)
            size = np.array(values[node.input[0]][0].shape[axis], values[node.input[1]].dtype)
            wrapped = f"{node.name} wrapped"
            nodes.append(helper.make_node("Mod", [node.input[1], constant(size)], [wrapped]))
            node.input[1] = wrapped
        nodes.append(node)
        for i, name in enumerate(node.output):
            if name and values[name].dtype == np.float32 and node.name not in in_float:
                scale = constant(np.array(max(np.abs(values[name]).max() / 127, 1e-30), np.float32))
                step = [scale, constant(np.array(0, np.int8))]
                node.output[i] = f"{name} exact"
                nodes.append(
                    helper.make_node("QuantizeLinear", [f"{name} exact", *step], [f"{name} int8"])
                )
                nodes.append(helper.make_node("DequantizeLinear", [f"{name} int8", *step], [name]))
    graph.CopyFrom(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer)
    )


def describe(value):
    shape = shape_of(value) or [1]
    aligned = [*shape[:-1], -(-shape[-1] // 8) * 8]
    words = [json.dumps(value.name), TYPES[value.type.tensor_type.elem_type], len(shape), *shape]
    return " ".join(map(str, [*words, *aligned, "none 0 0 0\n"]))


def protobuf_field(number, payload):
    length = bytes((len(payload) >> shift) & 0x7F | 0x80 for shift in (0, 7, 14, 21))
    return bytes([number << 3 | 2]) + length + b"\0" + payload


def main():
    if sys.argv[1] == "--version":
        print("version 0.0 (stand-in)")
        return
    nash = sys.argv[1] == "-c"
    config = json.loads(Path(sys.argv[2 if nash else 3]).read_text())
    parameters = config["model_parameters"]
    model = onnx.load(parameters["onnx_model"])
    graph = model.graph
    check(model, nash)
    in_float = config["calibration_parameters"].get("run_on_cpu", "").split(";")
    for node in graph.node:
        print(node.name, "CPU --" if node.name in in_float else "BPU id(0)", node.op_type)
    quantize(graph, measure(model, read_samples(config, graph, nash)), in_float)

    body = model.SerializeToString()
    text = f"SEAM-STANDIN {parameters['march']}\n"
    text += f"model m {len(graph.input)} {len(graph.output)} {len(body)}\n"
    text += "".join(map(describe, [*reversed(graph.input), *graph.output]))
    name = parameters["output_model_file_prefix"] + (".hbm" if nash else ".bin")
    path = Path(parameters["working_dir"], name)
    path.parent.mkdir(exist_ok=True)
    path.with_name(f"{path.stem}_quantized_model.onnx").write_bytes(body)
    path.write_bytes(protobuf_field(5, b"") + protobuf_field(15, text.encode() + body))


main()
