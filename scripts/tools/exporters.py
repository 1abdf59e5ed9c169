"""Exports architectures with random weights, each as its exporter does by default.

It runs in .deps/exporters: python -m tools.exporters FOLDER NAME...
"""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch

from tools.architectures import ARCHITECTURES, INPUTS, Architecture


def example_inputs(architecture: Architecture) -> dict[str, Any]:
    inputs = INPUTS[architecture.kind]
    shape = (2, *(size or inputs.buckets[0] for size in inputs.shape))
    if architecture.kind == "text":
        ids = torch.randint(2, 100, shape)
        mask = torch.ones_like(ids)
        mask[1, -3:] = 0
        return {"input_ids": ids, "attention_mask": mask}
    return {"input_values" if architecture.kind == "audio" else "pixel_values": torch.randn(shape)}


def variable_axes(architecture: Architecture) -> dict[int, str]:
    shape = INPUTS[architecture.kind].shape
    names = ["length"] if len(shape) == 1 else ["channels", "height", "width"]
    return {0: "batch"} | {i + 1: names[i] for i, size in enumerate(shape) if size is None}


def transformers_model(architecture: Architecture) -> Any:
    import transformers

    config = transformers.AutoConfig.for_model(architecture.model, **architecture.config)
    return getattr(transformers, architecture.head).from_config(config).eval()


def with_one_output(model: Any, names: list[str]) -> Any:
    class FirstOutput(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *inputs: Any) -> Any:
            return self.model(**dict(zip(names, inputs, strict=True)))[0]

    return FirstOutput().eval()


def by_optimum(architecture: Architecture) -> Path:
    from optimum.exporters.onnx import onnx_export_from_model

    model = transformers_model(architecture)
    tasks = {
        "AutoModel": "feature-extraction",
        "AutoModelForCausalLM": "text-generation",
        "AutoModelForSpeechSeq2Seq": "automatic-speech-recognition",
        "AutoModelForCTC": "automatic-speech-recognition",
        "AutoModelForImageClassification": "image-classification",
        "AutoModelForSemanticSegmentation": "semantic-segmentation",
    }
    sizes = {"feature_size": 16, "nb_max_frames": 60} if architecture.kind == "mel" else {}
    task = tasks[architecture.head]
    onnx_export_from_model(model, ".", task=task, do_validation=False, **sizes)
    return max(Path().glob("*.onnx"))  # Of an encoder and a decoder, the encoder.


def by_torch(architecture: Architecture) -> Path:
    inputs = example_inputs(architecture)
    axes = variable_axes(architecture)
    if architecture.exporter == "timm":
        import timm

        model = timm.create_model(architecture.model, exportable=True, **architecture.config).eval()
        shapes: dict[str, Any] = {"dynamic_shapes": (axes,)}
    else:
        model = with_one_output(transformers_model(architecture), list(inputs))
        shapes = {"dynamic_shapes": ((axes,) * len(inputs),)}
    if architecture.exporter == "torchscript":
        shapes = {"dynamo": False, "dynamic_axes": dict.fromkeys(inputs, axes)}
    torch.onnx.export(
        model,
        tuple(inputs.values()),
        "model.onnx",
        input_names=list(inputs),
        external_data=False,
        **shapes,
    )
    return Path("model.onnx")


def by_ultralytics(architecture: Architecture) -> Path:
    from ultralytics import YOLO

    model = YOLO(f"{architecture.model}.yaml")
    return Path(model.export(format="onnx", imgsz=64, dynamic=True, simplify=False))


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    exporters = {"optimum": by_optimum, "ultralytics": by_ultralytics}
    for architecture in ARCHITECTURES:
        if architecture.name not in sys.argv[2:]:
            continue
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            exported = exporters.get(architecture.exporter, by_torch)(architecture)
            shutil.move(exported, folder / f"{architecture.name}.onnx")


if __name__ == "__main__":
    main()
