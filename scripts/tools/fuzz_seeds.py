"""Writes a first, valid input or two for each parser that scripts/fuzz tries."""

import io
import sys
from pathlib import Path

import numpy as np
import onnx
from tritonclient.grpc import service_pb2

from tools.harness import ROOT

MODEL = """<ir_version: 8, opset_import: ["" : 17]>
m (float[n, 2] x, string[n] s, int8[1] k) => (y, t, j) { y = Neg(x) t = Identity(s) j = Abs(k) }"""
BRANCH = """format_version: 1
inputs [{ name: "c" type: "bool" }, { name: "x" type: "float32" shape: ["n", "2"] }]
outputs { name: "y" type: "float32" shape: ["n", "?"] }
axes { name: "n" buckets: [1, 4] }
batching { row_axis: "n" }
steps { if { condition: "c" outputs { name: "y" type: "float32" shape: ["n", "?"] }
  then { steps { cpu { inputs { name: "x" } outputs { name: "p" }
    moves { inputs: "x" pad { amounts: [0, 1, 0, 1] mode: EDGE }
            output { name: "p" type: "float32" shape: ["n", "(4+n)/2"] } } } } outputs: "p" }
  else { outputs: "x" } } }"""


def npy(array: object) -> bytes:
    file = io.BytesIO()
    np.save(file, np.asarray(array))
    return file.getvalue()


def request(raw: bool) -> bytes:
    message = service_pb2.ModelInferRequest(model_name="m")
    x = message.inputs.add(name="x", datatype="FP32", shape=[1, 2])
    s = message.inputs.add(name="s", datatype="BYTES", shape=[1])
    k = message.inputs.add(name="k", datatype="INT8", shape=[1])
    message.outputs.add(name="y").parameters["classification"].int64_param = 1
    message.parameters["timeout"].int64_param = 10**7
    if raw:
        message.raw_input_contents.extend([bytes(8), b"\1\0\0\0a", b"\1"])
    else:
        x.contents.fp32_contents.extend([1, 2])
        s.contents.bytes_contents.append(b"a")
        k.contents.int_contents.append(1)
    return bytes(message.SerializeToString())


def main() -> None:
    folder = Path(sys.argv[1])
    loop = (ROOT / "examples/three_files/manifest.txtpb").read_text()
    loop = loop.replace("device { variants", 'device { onnx: "a.onnx" variants')
    for name in ("before", "body", "after"):
        loop = loop.replace(f'file: "{name}.om"', "")
    seeds = {
        "npy": [npy([[1.5, 2]]), npy(np.ones((2, 3), ">i4", order="F")), npy(["a", "bc"])],
        "text": [b"[[1, 2], [3, 4]]", b"# two\n1,2\r\n3e0,true\n"],
        "manifest": [BRANCH.encode(), loop.replace(', { name: "input2" }', "").encode()],
        "request": [request(raw=True), request(raw=False)],
        "log": [b"Name: a OpType: Pad\nFailed to compile Op a_1. oppath is\na BPU id(0) Conv\n"],
    }
    for parser, inputs in seeds.items():
        (folder / parser).mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(inputs):
            (folder / parser / f"seed{number}").write_bytes(content)
    (folder / "models").mkdir(exist_ok=True)
    onnx.save(onnx.parser.parse_model(MODEL), folder / "models/m.onnx")


if __name__ == "__main__":
    main()
