"""Converts as hb_mapper and hb_compile do, into files for the stand-in libdnn.

Like the device, its models round and saturate after every node, and give junk for a bad index.
SEAM_STANDIN_FAULT injects a fault: named:OP, silent:OP, kernel:OP, wrong:OP or broken.
"""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

Array = NDArray[Any]
Tensors = dict[str, Array]

TYPES = {1: "f32", 6: "s32", 7: "s64", 9: "bool"}
UNKNOWN = {"Loop", "If", "Scan", "IsNaN", "IsInf", "NonZero", "Einsum", "Xor", "Mean", "Shrink"}
FAULT, _, FAULTY_OP = os.environ.get("SEAM_STANDIN_FAULT", "").partition(":")


def fail(message: str) -> NoReturn:
    print(message)
    sys.exit(255)


def shape_of(value: onnx.ValueInfoProto) -> list[int]:
    return [dim.dim_value for dim in value.type.tensor_type.shape.dim]


def check(model: onnx.ModelProto, nash: bool) -> None:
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
        fault = FAULT if node.op_type == FAULTY_OP else ""
        if node.op_type in UNKNOWN or fault == "kernel":
            fail(f"HorizonRT not support these cpu operators: {node.op_type}")
        if fault == "named":
            fail(f"The node name is {node.name} and the node type is {node.op_type}.")
        if fault == "silent":
            fail("There is an error in pass: quantize. Error message: assertion failed")
        if fault == "wrong":
            node.op_type = "Cos"


def lose_constants(graph: onnx.GraphProto) -> None:
    """The BPU's lookup tables ignore these nodes' attributes."""
    for node in graph.node:
        if node.op_type in ("HardSigmoid", "Selu"):
            del node.attribute[:]
        if node.op_type == "HardSigmoid":
            node.attribute.append(helper.make_attribute("alpha", 1 / 6))


def read_samples(folders: str, graph: onnx.GraphProto, nash: bool) -> list[Tensors]:
    columns = {}
    for value, folder in zip(graph.input, folders.split(";"), strict=True):
        dtype = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        files = sorted(Path(folder).iterdir())
        arrays = [np.load(file) if nash else np.fromfile(file, dtype) for file in files]
        columns[value.name] = [array.reshape(shape_of(value)) for array in arrays]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def measure(model: onnx.ModelProto, samples: list[Tensors]) -> Tensors:
    """Each tensor's values over the samples, which may have any number of rows."""
    probe = onnx.ModelProto.FromString(model.SerializeToString())
    del probe.graph.output[:], probe.graph.value_info[:]
    for value in probe.graph.input:
        value.type.tensor_type.ClearField("shape")
    names = [name for node in probe.graph.node for name in node.output if name]
    probe.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(probe.SerializeToString(), options)
    runs = [dict(zip(names, session.run(names, feed), strict=True)) | feed for feed in samples]
    constants = {c.name: onnx.numpy_helper.to_array(c)[None] for c in model.graph.initializer}
    return constants | {name: np.array([run[name] for run in runs]) for name in runs[0]}


def measure_stacked(model: onnx.ModelProto, samples: list[Tensors]) -> Tensors | None:
    """If every input has one row, hb_mapper first tries eight samples at once."""
    if any(shape_of(value)[0] != 1 for value in model.graph.input):
        return None
    print("Calibration using batch 8")
    rows = min(len(samples), 8)
    stacks = [
        {
            name: np.concatenate([samples[(first + i) % len(samples)][name] for i in range(rows)])
            for name in samples[0]
        }
        for first in range(0, len(samples), 8)
    ]
    with suppress(Fail, InvalidArgument, RuntimeException):
        return measure(model, stacks)
    print("Reset batch_size=1 and execute forward again...")
    return None


class Colours:
    """What the device makes of an image's bytes, by the configuration's input_parameters."""

    def __init__(self, parameters: dict[str, str]) -> None:
        self.order = parameters["input_type_train"]
        self.mean = np.array(parameters.get("mean_value", "0").split(), np.float32)
        self.scale = np.array(parameters.get("scale_value", "1").split(), np.float32)

    def normalize(self, pixels: Array) -> Array:
        normalized: Array = (pixels - self.mean[:, None, None]) * self.scale[:, None, None]
        return normalized

    def from_yuv(self, channels: int) -> tuple[Array, Array]:
        """A matrix and a bias. Only BT.601's narrow range is known here."""
        matrix, zero = np.eye(channels), np.zeros(channels)
        if self.order in ("rgb", "bgr"):
            rgb = np.array([[1.164, 0, 1.596], [1.164, -0.392, -0.813], [1.164, 2.017, 0]])
            matrix, zero = rgb if self.order == "rgb" else rgb[::-1], np.array([16, 128, 128])
        return matrix * self.scale[:, None], (-matrix @ zero - self.mean) * self.scale


class Rewriter:
    """Turns a float graph into one that computes on what the device stores."""

    def __init__(self, graph: onnx.GraphProto, calibrated: Tensors) -> None:
        self.graph, self.calibrated = graph, calibrated
        self.nodes: list[onnx.NodeProto] = []
        self.ports = {value.name: describe(value) for value in [*graph.input, *graph.output]}

    def constant(self, value: Any, dtype: Any = np.float32) -> str:
        name = f"standin_constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(onnx.numpy_helper.from_array(np.array(value, dtype), name))
        return name

    def op(self, op: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"standin_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def scale_of(self, name: str, steps: int = 127) -> float:
        return float(np.float32(max(np.abs(self.calibrated[name]).max() / steps, 1e-30)))

    def int8_step(self, name: str) -> list[str]:
        return [self.constant(self.scale_of(name)), self.constant(0, np.int8)]

    def round(self, exact: str, name: str, wide: bool) -> None:
        if wide:
            scale = self.constant(self.scale_of(name, 32767))
            steps = self.op("Round", self.op("Div", exact, scale))
            held = self.op("Clip", steps, self.constant(-32768), self.constant(32767))
            self.op("Mul", held, scale, output=name)
        else:
            step = self.int8_step(name)
            self.op("DequantizeLinear", self.op("QuantizeLinear", exact, *step), *step, output=name)

    def truncate(self, convolution: onnx.NodeProto, name: str, wide: set[str]) -> str:
        """The X5's simulator truncates int16 sums, at no finer a step than one product's."""
        x, weights = convolution.input[:2]
        step = self.scale_of(name, 32767)
        for constant in self.graph.initializer:
            if constant.name == weights and x in wide:
                largest = float(np.abs(onnx.numpy_helper.to_array(constant)).max())
                step = max(step, self.scale_of(x, 32767) * largest)
        steps = self.op("Floor", self.op("Div", convolution.output[0], self.constant(step)))
        return self.op("Mul", steps, self.constant(step))

    def round_every_node(
        self, values: Tensors, in_float: list[str], wide: set[str], truncates: bool
    ) -> None:
        for node in self.graph.node:
            if node.op_type == "Gather":
                axis = next((a.i for a in node.attribute if a.name == "axis"), 0)
                size = values[node.input[0]][0].shape[axis]
                divisor = self.constant(size, values[node.input[1]].dtype)
                node.input[1] = self.op("Mod", node.input[1], divisor)
            self.nodes.append(node)
            for i, name in enumerate(node.output):
                if name and values[name].dtype == np.float32 and node.name not in in_float:
                    result = node.output[i] = f"{name} exact"
                    if truncates and node.op_type == "Conv" and wide & {node.input[0], name}:
                        result = self.truncate(node, name, wide)
                    self.round(result, name, name in wide)

    def redirect_readers(self, name: str) -> str:
        """Has the graph's nodes read another tensor in place of an input, and names it."""
        for node in self.graph.node:
            node.input[:] = [f"{name} real" if read == name else read for read in node.input]
        return f"{name} real"

    def take_pixels(self, image: onnx.ValueInfoProto, kind: str, colours: "Colours") -> None:
        name, (_, _, height, width) = image.name, shape_of(image)
        rows = height * 3 // 2 if kind == "nv12" else height
        image.CopyFrom(helper.make_tensor_value_info(name, TensorProto.UINT8, [1, rows, width]))
        self.ports[name] = describe(image, kind)
        places = np.arange(rows * width).reshape(rows, width)
        planes = [places[:height]]
        if kind == "nv12":
            planes += [places[height:, i::2].repeat(2, 0).repeat(2, 1) for i in (0, 1)]
        real = self.op("Cast", name, to=TensorProto.FLOAT)
        flat = self.op("Reshape", real, self.constant([-1], np.int64))
        pixels = self.op("Gather", flat, self.constant([planes], np.int64))
        weights, bias = colours.from_yuv(len(planes))
        inputs = pixels, self.constant(weights[..., None, None]), self.constant(bias)
        self.op("Conv", *inputs, output=self.redirect_readers(name))

    def take_int8(self, value: onnx.ValueInfoProto, as_float: bool) -> None:
        real = self.redirect_readers(value.name)
        if as_float:
            step = self.int8_step(value.name)
            self.op(
                "DequantizeLinear", self.op("QuantizeLinear", value.name, *step), *step, output=real
            )
            return
        self.op("DequantizeLinear", value.name, *self.int8_step(value.name), output=real)
        self.store_as_int8(value)

    def give_int8(self, value: onnx.ValueInfoProto) -> None:
        real = f"{value.name} real"
        for node in self.nodes:
            for names in (node.input, node.output):
                names[:] = [real if name == value.name else name for name in names]
        self.op("QuantizeLinear", real, *self.int8_step(value.name), output=value.name)
        self.store_as_int8(value)

    def store_as_int8(self, value: onnx.ValueInfoProto) -> None:
        value.type.tensor_type.elem_type = TensorProto.INT8
        self.ports[value.name] = describe(value, "s8", f"scale 0 1 {self.scale_of(value.name)} 0")

    def finish(self) -> None:
        graph = self.graph
        graph.CopyFrom(
            helper.make_graph(self.nodes, graph.name, graph.input, graph.output, graph.initializer)
        )


def describe(value: onnx.ValueInfoProto, kind: str = "", quantization: str = "none 0 0 0") -> str:
    """A tensor's line. See horizon/model.h."""
    shape = shape_of(value) or [1]
    aligned = [*shape[:-1], -(-shape[-1] // 8) * 8]
    words = [json.dumps(value.name), kind or TYPES[value.type.tensor_type.elem_type], len(shape)]
    return " ".join(map(str, [*words, *shape, *aligned, quantization])) + "\n"


def print_table(*rows: list[str]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = "+" + "+".join("-" * (width + 2) for width in widths) + "+"
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows]
    print(rule, lines[0], rule, *lines[1:], rule, sep="\n")


def nodes_without_x3_kernel(graph: onnx.GraphProto) -> list[str]:
    """Of the nodes that do arithmetic, hb_mapper leaves products of two activations on the CPU."""
    weights = {constant.name for constant in graph.initializer}
    return [n.name for n in graph.node if n.op_type == "MatMul" and n.input[1] not in weights]


def print_placement(graph: onnx.GraphProto, in_float: list[str], nash: bool) -> None:
    if not nash:
        for node in graph.node:
            print(node.name, "CPU --" if node.name in in_float else "BPU id(0)", node.op_type)
        return
    figures = ["Threshold", "Calibrated Cosine", "Quantized Cosine", "Output Data Type"]
    rows = [
        [node.name, node.op_type, "CPU" if node.name in in_float else "BPU", *["--"] * len(figures)]
        for node in graph.node
    ]
    print_table(["Node", "NodeType", "ON", *figures], *rows)


def print_cosines(outputs: list[str], exact: Tensors, rounded: Tensors) -> None:
    rows = []
    for name in outputs:
        a, b = (values[name].astype(np.float64).ravel() for values in (exact, rounded))
        cosine = a @ b / max(float(np.linalg.norm(a) * np.linalg.norm(b)), 1e-300)
        rows.append([name, f"{cosine:.6f}", f"{cosine:.6f}"])
    print_table(["TensorName", "Calibrated Cosine", "Quantized Cosine"], *rows)


def protobuf_field(number: int, payload: bytes) -> bytes:
    length = bytes((len(payload) >> shift) & 0x7F | 0x80 for shift in (0, 7, 14, 21))
    return bytes([number << 3 | 2]) + length + b"\0" + payload


def write_files(
    model: onnx.ModelProto, ports: dict[str, str], parameters: dict[str, Any], nash: bool
) -> None:
    graph, body = model.graph, model.SerializeToString()
    prefix, march = parameters["output_model_file_prefix"], parameters["march"]
    text = f"SEAM-STANDIN {march}\n"
    text += f"model {prefix} {len(graph.input)} {len(graph.output)} {len(body)}\n"
    text += "".join(ports[value.name] for value in [*reversed(graph.input), *graph.output])
    folder = Path(parameters["working_dir"])
    folder.mkdir(exist_ok=True)
    if nash:
        (folder / f"{prefix}.hbm").write_bytes(text.encode() + body)
        return
    note = protobuf_field(1, protobuf_field(1, b"MARCH") + protobuf_field(2, march.encode()))
    fields = [(5, b""), (6, note), (15, text.encode() + body)]
    (folder / f"{prefix}.bin").write_bytes(b"".join(protobuf_field(*field) for field in fields))


def tensors_in_int16(graph: onnx.GraphProto, config: dict[str, Any]) -> set[str]:
    calibration = config["calibration_parameters"]
    node_type = calibration.get("quant_config", {}).get("model_config", {}).get("all_node_type")
    all_wide = node_type == "int16" or calibration.get("optimization") == "set_all_nodes_int16"
    wide: set[str] = set()
    for node in graph.node:
        info = config["model_parameters"].get("node_info", {}).get(node.name, {})
        if all_wide or info.get("InputType") == "int16":
            wide.update(node.input)
        if all_wide or info.get("OutputType") == "int16":
            wide.update(node.output)
    return wide


def quantize(
    original: onnx.ModelProto,
    config: dict[str, Any],
    values: Tensors,
    calibrated: Tensors,
    in_float: list[str],
    float_edges: bool,
) -> tuple[onnx.ModelProto, dict[str, str]]:
    """The quantised model always has float edges. The compiled file may have lost them."""
    model = onnx.ModelProto.FromString(original.SerializeToString())
    graph = model.graph
    wide = tensors_in_int16(graph, config)
    exact = {name for n in graph.node if n.name in in_float for name in [*n.input, *n.output]}
    edges = [*graph.input, *graph.output]
    narrow = {v.name for v in edges if v.type.tensor_type.elem_type == 1} - wide - exact
    removed = config["model_parameters"].get("remove_node_type", "").split(";")
    kinds = config["input_parameters"]["input_type_rt"].split(";")
    rewriter = Rewriter(graph, calibrated)
    for value, kind in zip(graph.input, kinds, strict=True):
        if kind != "featuremap":
            rewriter.take_pixels(value, kind, Colours(config["input_parameters"]))
        elif "Quantize" in removed and value.name in narrow:
            rewriter.take_int8(value, as_float=float_edges)
    is_bayes = config["model_parameters"]["march"].startswith("bayes")
    rewriter.round_every_node(values, in_float, wide, truncates=is_bayes)
    for value in graph.output:
        if "Dequantize" in removed and value.name in narrow and not float_edges:
            rewriter.give_int8(value)
    rewriter.finish()
    return model, rewriter.ports


def print_estimate(graph: onnx.GraphProto, values: Tensors) -> None:
    """In hb_mapper's words, but from nothing more than the tensors' sizes."""
    size = sum(values[name][0].size for node in graph.node for name in node.output if name)
    time = 20 + size / 1000
    print(f"FPS={1e6 / time:.2f}, latency = {time:.1f} us, DDR = {size} bytes")


def convert(config_file: str, nash: bool) -> None:
    config = json.loads(Path(config_file).read_text())
    parameters, calibration = config["model_parameters"], config["calibration_parameters"]
    model = onnx.load(parameters["onnx_model"])
    graph = model.graph
    check(model, nash)
    if not nash:
        lose_constants(graph)
    samples = read_samples(calibration["cal_data_dir"], graph, nash)
    takes_pixels = set(config["input_parameters"]["input_type_rt"].split(";")) != {"featuremap"}
    if takes_pixels:
        colours, image = Colours(config["input_parameters"]), graph.input[0].name
        samples = [sample | {image: colours.normalize(sample[image])} for sample in samples]
    values = measure(model, samples)
    calibrated = (None if nash else measure_stacked(model, samples)) or values
    in_float = calibration.get("run_on_cpu", "").split(";")
    if parameters["march"] == "bernoulli2":
        in_float += nodes_without_x3_kernel(graph)
    print_placement(graph, in_float, nash)

    compiled, ports = quantize(model, config, values, calibrated, in_float, float_edges=False)
    quantized, _ = quantize(model, config, values, calibrated, in_float, float_edges=True)
    write_files(compiled, ports, parameters, nash)
    if not nash:
        print_estimate(graph, values)
        prefix = Path(parameters["working_dir"], parameters["output_model_file_prefix"])
        onnx.save(quantized, f"{prefix}_quantized_model.onnx")
    elif not takes_pixels:
        print_cosines([value.name for value in graph.output], values, measure(quantized, samples))
