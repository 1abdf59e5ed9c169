"""Stands in for atc, and writes files for the stand-in AscendCL. See ascend/om_file.h.

Like the device, its models round to fp16 at every node, and give junk for a bad index.
SEAM_STANDIN_FAULT injects a fault. Where it has an OP, a node's name will do too.

    named:OP      The parser lacks the operator.
    kernel:OP     The chip has no kernel for it.
    expanded:OP   The same, of one of the parts into which the parser divided it.
    typed:OP      The same, of a node that the compiler named, so that only its type is told.
    compile:OP    Its kernel does not compile, in the words of CANN 7 and 8.0.
    silent:OP     It fails, and the log does not say where.
    aicpu:OP      It converts, but not for the AI Core.
    wrong:OP      It computes something else.
    opset:N       The parser knows no opset above N.
    one-cpu       The operator package is for this machine's processor alone.
    broken        The chip's operator package is missing.
"""

import json
import os
import platform
import re
import sys
from pathlib import Path

import atc_parser
import numpy as np
import onnx
import onnxruntime
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors

FLAGS = set(
    """framework model output soc_version input_shape input_format dynamic_dims dynamic_batch_size
    dynamic_image_size precision_mode keep_dtype host_env_os host_env_cpu insert_op_conf
    op_compiler_cache_mode op_compiler_cache_dir""".split()  # noqa: SIM905
)
GEAR_FLAGS = {"dynamic_dims": "dims", "dynamic_batch_size": "batch", "dynamic_image_size": "size"}
NO_PARSER = {"Loop", "Scan", "RNN", "Gelu", "QuantizeLinear", "DequantizeLinear", "STFT"}
DATA_SIZED = {"NonZero", "NonMaxSuppression", "Compress", "Unique"}
FAULT, _, FAULTY_OP = os.environ.get("SEAM_STANDIN_FAULT", "").partition(":")


def require(holds, message):
    if not holds:
        print(f"ATC run failed\n{message}")
        sys.exit(255)


def check_graph(model, soc):
    require(len(model.opset_import) == 1, "E16005: The model has more than one opset domain")
    opset = model.opset_import[0].version
    newest_opset = int(FAULTY_OP) if FAULT == "opset" else 18
    names = [node.name for node in model.graph.node if node.name]
    require(len(set(names)) == len(names), "E19009: A node's name is repeated")
    for node in model.graph.node:
        op, name = node.op_type, node.name
        fault = FAULT if FAULTY_OP in (op, name) or FAULT == "broken" else ""
        parses = 11 <= opset <= newest_opset and op not in NO_PARSER and fault != "named"
        require(
            parses,
            f"E19010: No parser is registered for Op [{name}, optype [ai.onnx::{opset}::{op}]]",
        )
        runs = fault not in ("kernel", "broken") and not (op in DATA_SIZED and "310B" in soc)
        require(
            runs,
            f"EZ3003: No supported Ops kernel and engine are found for [{name}_fused], optype [X]",
        )
        require(
            fault != "expanded",
            "EZ3003: No supported Ops kernel and engine are found for "
            f"[PartitionedCall_{name}_Part_7], optype [X]",
        )
        require(
            fault != "typed",
            f"EZ3002: Optype [{op}] of Ops kernel [AIcoreEngine] is unsupported. Reason: type.\n"
            f"No supported Ops kernel and engine are found for [trans_{op}_3], optype [{op}].",
        )
        require(fault != "compile", f"E20001: Failed to compile Op [{name}]. (optype: [X])")
        require(fault != "silent" and not atc_parser.is_refused(node), "E19999: Inner error")


def read_shapes(graph, flags):
    """The kind of model, each set of input shapes, and the order in which the flag names them."""
    spelt = dict(part.rsplit(":", 1) for part in flags.get("input_shape", "").split(";") if part)
    sizes = {name: text.split(",") if text else [] for name, text in spelt.items()}
    inputs = [value.name for value in graph.input]
    require(set(sizes) <= set(inputs), "E10016: --input_shape names an input that the model lacks")
    gear_flags = [flag for flag in GEAR_FLAGS if flag in flags]
    require(len(gear_flags) < 2, "E10009: The gear flags exclude each other")
    for value in graph.input:
        dims = value.type.tensor_type.shape.dim
        require(value.name in sizes or dims or not gear_flags, "E10001: A scalar is not listed")
        sizes.setdefault(value.name, [str(dim.dim_value or -1) for dim in dims])
    words = [word for shape in sizes.values() for word in shape]
    require("0" not in words, "E10001: An axis is empty")
    order = [inputs.index(name) for name in spelt]
    if gear_flags:
        return GEAR_FLAGS[gear_flags[0]], read_gears(sizes, gear_flags[0], flags), order
    ranged = any(word == "-1" or "~" in word for word in words)
    require(not ranged or "310B" not in flags["soc_version"], "E10001: This chip has no ranges")
    ends = [
        {name: [abs(int(word.split("~")[end])) for word in shape] for name, shape in sizes.items()}
        for end in (0, -1)
    ]
    return ("range", ends, order) if ranged else ("static", ends[:1], order)


def read_gears(sizes, flag, flags):
    words = [word for shape in sizes.values() for word in shape]
    gears = flags[flag].split("," if flag == "dynamic_batch_size" else ";")
    require(len(gears) >= 2, "E10035: Too few gears")
    require(len(gears) <= 100, "E10036: Too many gears")
    require(len(set(gears)) == len(gears), "E10001: A gear is repeated")
    require(not any("~" in word for word in words), "E10001: Gears exclude ranges")
    require(len(words) <= 128, "E10001: The inputs have too many axes")
    require(flag != "dynamic_dims" or flags.get("input_format") == "ND", "E10001: Dims need ND")
    shapes = []
    for gear in gears:
        values = gear.split(",")
        if flag != "dynamic_dims":
            values *= sum("-1" in shape for shape in sizes.values())
        require(len(values) == words.count("-1"), "E10001: A gear needs one value for each -1")
        shapes.append(
            {
                name: [int(values.pop(0) if word == "-1" else word) for word in shape]
                for name, shape in sizes.items()
            }
        )
    return shapes


def run_on_ones(model, shapes):
    """Every tensor, by name."""
    probe = onnx.ModelProto.FromString(model.SerializeToString())
    del probe.graph.output[:]
    names = [name for node in probe.graph.node for name in node.output if name]
    probe.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(probe.SerializeToString(), options)
    constants = {c.name: onnx.numpy_helper.to_array(c) for c in model.graph.initializer}

    def run(one, fill):
        feed = {
            v.name: np.full(
                one[v.name], fill, helper.tensor_dtype_to_np_dtype(v.type.tensor_type.elem_type)
            )
            for v in model.graph.input
        }
        return constants | feed | dict(zip(names, session.run(names, feed), strict=True))

    for one in shapes:
        try:
            yield run(one, 1)
        except (runtime_errors.Fail, runtime_errors.InvalidArgument):
            # The values are made up, and an index into an axis of size 1 has to be 0.
            yield run(one, 0)


class Rewriter:
    def __init__(self, graph):
        self.graph, self.nodes = graph, []

    def constant(self, value, dtype=np.float32):
        name = f"standin_constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(onnx.numpy_helper.from_array(np.array(value, dtype), name))
        return name

    def op(self, op, *inputs, output=None, **attributes):
        output = output or f"standin_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def to_half(self, name, saturates, output=None):
        if saturates:
            name = self.op("Where", self.op("IsNaN", name), self.constant(0), name)
            name = self.op("Clip", name, self.constant(-65504), self.constant(65504))
        # The Neg keeps ONNX Runtime from dropping the two casts.
        half = self.op("Cast", self.op("Neg", name), to=onnx.TensorProto.FLOAT16)
        half = self.op("Reshape", half, self.op("Shape", name))
        return self.op("Neg", self.op("Cast", half, to=onnx.TensorProto.FLOAT), output=output)

    def round_every_node(self, values, kept, saturates):
        weights = {constant.name for constant in self.graph.initializer}
        rounded = set()
        for node in self.graph.node:
            narrow = node.name not in kept
            for i, name in enumerate(node.input):
                if narrow and name and name not in rounded and values[name].dtype == np.float32:
                    if name in weights:
                        node.input[i] = self.constant(
                            values[name].clip(-65504, 65504).astype(np.float16)
                        )
                    else:
                        node.input[i] = self.to_half(name, saturates)
            if node.op_type == "Gather":
                axis = next((a.i for a in node.attribute if a.name == "axis"), 0)
                size = self.op(
                    "Gather", self.op("Shape", node.input[0]), self.constant(axis, np.int64)
                )
                node.input[1] = self.op("Mod", self.op("Cast", node.input[1], to=7), size)
            if FAULT == "wrong" and node.op_type == FAULTY_OP:
                node.op_type = "Cos"
            self.nodes.append(node)
            for i, name in enumerate(node.output):
                if narrow and name and values[name].dtype == np.float32:
                    node.output[i] = f"{name} exact"
                    rounded.add(self.to_half(node.output[i], saturates, output=name))

    def take_pixels(self, config, shapes):
        """A static AIPP. Without a matrix for NV12, it uses the luma for every channel."""
        image = self.graph.input[0]
        name, (_, channels, height, width) = image.name, shapes[0][image.name]
        nv12 = "YUV420SP_U8" in config
        stored = [height * 3 // 2, width, 1] if nv12 else [height, width, channels]
        for one in shapes:
            one[name] = [one[name][0], *stored]
        image.CopyFrom(helper.make_tensor_value_info(name, onnx.TensorProto.UINT8, [None, *stored]))
        body, self.nodes = self.nodes, []
        for node in body:
            node.input[:] = ["standin_image" if read == name else read for read in node.input]
        settings = {
            key: float(value) for key, value in re.findall(r"(\w+)\s*:\s*(-?[\d.]+)", config)
        }

        def each(key, default):
            return self.constant([settings.get(f"{key}_{c}", default) for c in range(channels)])

        def step(op, *inputs, **attributes):
            return self.op(op, *inputs, output=f"standin_aipp_{len(self.nodes)}", **attributes)

        pixels = step("Cast", name, to=1)
        if nv12:
            places = np.arange(stored[0] * width).reshape(stored[0], width)
            chroma = [places[height:, i::2].repeat(2, 0).repeat(2, 1) for i in (0, 1)]
            planes = [places[:height], *(chroma if "matrix_r0c0" in settings else [])]
            flat = step("Flatten", pixels)
            pixels = step("Gather", flat, self.constant(np.dstack(planes), np.int64), axis=1)
        if "matrix_r0c0" in settings:
            matrix = [[settings[f"matrix_r{r}c{c}"] / 256 for r in range(3)] for c in range(3)]
            colours = step(
                "MatMul", step("Sub", pixels, each("input_bias", 0)), self.constant(matrix)
            )
            pixels = step("Clip", step("Round", colours), self.constant(0), self.constant(255))
        shifted = step("Sub", step("Sub", pixels, each("mean_chn", 0)), each("min_chn", 0))
        centred = step("Mul", shifted, each("var_reci_chn", 1))
        self.op("Transpose", centred, perm=[0, 3, 1, 2], output="standin_image")
        self.nodes += body
        return "nv12" if nv12 else "plain"

    def finish(self):
        graph = self.graph
        read = {name for node in self.nodes for name in node.input}
        constants = [constant for constant in graph.initializer if constant.name in read]
        outputs = [helper.make_empty_tensor_value_info(value.name) for value in graph.output]
        graph.CopyFrom(helper.make_graph(self.nodes, "g", graph.input, outputs, constants))


def read_flags():
    require(all(re.match(r"--\w+=", word) for word in sys.argv[1:]), "E10001: Write --flag=value")
    flags = dict(word[2:].split("=", 1) for word in sys.argv[1:])
    require(set(flags) <= FLAGS and flags.get("framework") == "5", "E10001: A wrong flag")
    known = r"Ascend(310B[1-4]|310P[1357]|910B([1-4]|2C|4-1))"
    require(re.fullmatch(known, flags.get("soc_version", "")), "E10001: Not an exact chip")
    require(".om" not in flags["output"], "E10001: The suffix would land inside the path")
    cpu = flags.get("host_env_cpu", platform.machine())
    require(
        FAULT != "one-cpu" or cpu == platform.machine(),
        f"E10001: Value [{cpu}] for parameter [--host_env_cpu] is invalid. Reason: not installed",
    )
    if cache := flags.get("op_compiler_cache_dir"):
        require(re.fullmatch(r"[\w./-]+", cache), "E10001: The cache's path has a wrong character")
        Path(cache, "kernel_cache").mkdir(parents=True, exist_ok=True)
    return flags


def main():
    if sys.argv[1] == "--help":
        print("A stand-in for atc. It takes", *sorted(FLAGS))
        return
    flags = read_flags()
    soc, model = flags["soc_version"], onnx.load(flags["model"])
    graph = model.graph
    check_graph(model, soc)
    kind, shapes, order = read_shapes(graph, flags)
    unbounded = any(node.op_type in DATA_SIZED for node in graph.node)
    require(not unbounded or kind in ("static", "range"), "E19999: An inner shape is unknown")
    if unbounded:
        kind, shapes = "range", [shapes[0], shapes[-1]]
    kept = Path(flags["keep_dtype"]).read_text().split() if "keep_dtype" in flags else []
    slow = [n.name for n in graph.node if FAULT == "aicpu" and FAULTY_OP in (n.op_type, n.name)]
    if any(node.op_type in atc_parser.NEEDS_RANK for node in graph.node):
        ranks = {name: value.ndim for name, value in next(run_on_ones(model, shapes)).items()}
    else:
        ranks = {}
    atc_parser.Parser(model, ranks).parse()

    results = []
    for values in run_on_ones(model, shapes):
        results.append([(values[v.name].dtype, values[v.name].shape) for v in graph.output])
    rewriter = Rewriter(graph)
    if flags.get("precision_mode") == "must_keep_origin_dtype":
        kept = [node.name for node in graph.node]
    rewriter.round_every_node(values, set(kept), saturates="910" not in soc)
    forms = ["plain"] * len(graph.input) + ["unbounded" if unbounded else "plain"] * len(
        graph.output
    )
    if "insert_op_conf" in flags:
        forms[0] = rewriter.take_pixels(Path(flags["insert_op_conf"]).read_text(), shapes)
    rewriter.finish()

    body = model.SerializeToString()
    words = ["IMOD", soc, kind, len(graph.input), len(graph.output), len(shapes), len(body)]
    types = [value.type.tensor_type.elem_type for value in graph.input]
    types += [helper.np_dtype_to_tensor_dtype(dtype) for dtype, _ in results[0]]
    for value, number, form in zip([*graph.input, *graph.output], types, forms, strict=True):
        words += [json.dumps(value.name), number, form]
    for one, outputs in zip(shapes, results, strict=True):
        for shape in [*(one[value.name] for value in graph.input), *(s for _, s in outputs)]:
            words += [len(shape), *shape]
    suffix = f"_linux_{flags.get('host_env_cpu', platform.machine())}" if kind == "range" else ""
    header = " ".join(map(str, [*words, len(order), *order]))
    Path(f"{flags['output']}{suffix}.om").write_bytes(f"{header}\n".encode() + body)
    print("ATC run success")
    for name in slow:
        print(f"W11001: Op [{name}] does not hit the high-priority operator information library")


main()
