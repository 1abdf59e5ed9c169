"""Converts a model as the vendor's model zoo does: opset 11, NV12, and default calibration."""

import json
import re
import subprocess
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime

from tools.zoo_models import Array, Outputs, ZooModel


def fold_at_fixed_size(model: ZooModel, source: Path, folded: Path) -> None:
    graph = onnx.load(source)
    dims = graph.graph.input[0].type.tensor_type.shape.dim
    for dim, size in zip(dims, (1, 3, model.height, model.width), strict=True):
        dim.dim_value = size
    del graph.graph.value_info[:]
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folded)
    onnxruntime.InferenceSession(graph.SerializeToString(), options)


def respell_for_opset_11(graph: onnx.ModelProto) -> None:
    """These models differ from opset 11 in no more than this."""
    constants = {constant.name: constant for constant in graph.graph.initializer}
    graph.graph.initializer.append(onnx.numpy_helper.from_array(np.zeros(0, np.float32), "no_roi"))
    for node in graph.graph.node:
        if node.op_type == "Split" and len(node.input) == 2:
            sizes = onnx.numpy_helper.to_array(constants[node.input.pop()])
            node.attribute.append(onnx.helper.make_attribute("split", sizes.tolist()))
        if node.op_type == "Resize" and not node.input[1]:
            node.input[1] = "no_roi"
    del graph.opset_import[:]
    graph.opset_import.add(version=11)
    graph.ir_version = 7


def to_full_range_nv12(bgr: Array) -> Array:
    """The tool's default colour space."""
    luma, red, blue = cv2.split(cv2.cvtColor(bgr, cv2.COLOR_BGR2YCrCb))
    chroma = cv2.resize(np.dstack([blue, red]), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.vstack([luma, chroma.reshape(len(chroma), -1)])[None]


def pixels_of(model: ZooModel, bgr: Array) -> Array:
    ordered = bgr[..., ::-1] if model.colours == "rgb" else bgr
    return ordered.transpose(2, 0, 1)[None].astype(np.float32)


def normalized(model: ZooModel, bgr: Array) -> Array:
    mean, deviation = (np.reshape(values, (3, 1, 1)) for values in (model.mean, model.deviation))
    result: Array = ((pixels_of(model, bgr) - mean) / deviation).astype(np.float32)
    return result


class Recipe:
    def __init__(self, model: ZooModel, source: Path, folder: Path) -> None:
        self.model, self.folder = model, folder
        self.file = folder / "out/recipe.bin"
        folder.mkdir(parents=True, exist_ok=True)
        whole, front = folder / "whole.onnx", folder / "front.onnx"
        fold_at_fixed_size(model, source, whole)
        graph = onnx.load(whole).graph
        self.input = graph.input[0].name
        self.outputs = ends = [value.name for value in graph.output]
        self.decoder = None
        if model.recipe_ends_at:
            heads = [node for node in graph.node if re.fullmatch(model.recipe_ends_at, node.name)]
            self.outputs = [node.output[0] for node in heads]
            onnx.utils.extract_model(whole, folder / "decoder.onnx", self.outputs, ends)
            self.decoder = onnxruntime.InferenceSession(folder / "decoder.onnx")
        onnx.utils.extract_model(whole, front, [self.input], self.outputs)
        respell_for_opset_11(respelled := onnx.load(front))
        onnx.save(respelled, front)

    def input_parameters(self) -> dict[str, str]:
        if not self.model.recipe_takes_nv12:
            types = dict.fromkeys(("input_type_rt", "input_type_train"), "featuremap")
            return types | dict.fromkeys(("input_layout_rt", "input_layout_train"), "NCHW")
        return {
            "input_type_rt": "nv12",
            "input_type_train": self.model.colours,
            "input_layout_train": "NCHW",
            "norm_type": "data_mean_and_scale",
            "mean_value": " ".join(map(str, self.model.mean)),
            "scale_value": " ".join(str(1 / deviation) for deviation in self.model.deviation),
        }

    def convert(self, pictures: list[Array], level: str) -> str:
        """Gives the tool's log. A folder is converted only once."""
        log = self.folder / "log"
        if log.exists():
            return log.read_text()
        (self.folder / "calibration").mkdir(exist_ok=True)
        prepare = pixels_of if self.model.recipe_takes_nv12 else normalized
        for number, picture in enumerate(pictures):
            prepare(self.model, picture).tofile(self.folder / f"calibration/{number}.raw")
        config = {
            "model_parameters": {
                "onnx_model": "front.onnx",
                "march": "bayes-e",
                "working_dir": "out",
                "output_model_file_prefix": "recipe",
                "remove_node_type": "Dequantize",
            },
            "input_parameters": self.input_parameters(),
            "calibration_parameters": {"cal_data_dir": "calibration", "cal_data_type": "float32"},
            "compiler_parameters": {"compile_mode": "latency", "optimize_level": level},
        }
        (self.folder / "config.yaml").write_text(json.dumps(config))
        command = ["hb_mapper", "makertbin", "--config", "config.yaml", "--model-type", "onnx"]
        run = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        if run.returncode != 0:
            raise RuntimeError(run.stderr[-2000:])
        log.write_text(run.stdout + run.stderr)
        return log.read_text()

    def request(self, bgr: Array) -> Array:
        if self.model.recipe_takes_nv12:
            return to_full_range_nv12(bgr)
        return normalized(self.model, bgr)

    def decode(self, outputs: Outputs) -> Outputs:
        if self.decoder is None:
            return outputs
        decoded: Outputs = self.decoder.run(None, dict(zip(self.outputs, outputs, strict=True)))
        return decoded
