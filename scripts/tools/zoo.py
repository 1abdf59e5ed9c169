"""Converts models for an X5 with Seam and by the vendor's own recipe, and compares the results.

Both sides run in the vendor's simulator. See docs/performance.md.
"""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import tritonclient.grpc as triton

from tools.camera import frame_request, frames_per_second, jpeg_request, raw_request
from tools.harness import HOST, ROOT, Reference, Tensors, seam, serve, triton_inputs
from tools.instructions import instructions_per_request
from tools.zoo_encoder import measure_encoder
from tools.zoo_images import public_images
from tools.zoo_models import MODELS, Array, Outputs, ZooModel
from tools.zoo_recipe import Recipe, normalized

WORK = ROOT / "build/zoo"
# Places in the order of the public images.
SAMPLES = range(50)
TEST_SETS = {"development": range(50, 150), "confirmation": range(650, 950)}

# The zoo needs an export at opset 11. Seam gets the exporter's default.
EXPORT = """import sys, timm, torch
model = timm.create_model(sys.argv[1], pretrained=True).eval()
inputs = (torch.zeros(1, 3, 224, 224),)
torch.onnx.export(model, inputs, sys.argv[2], input_names=["x"], external_data=False)
torch.onnx.export(model, inputs, sys.argv[3], input_names=["x"], opset_version=11, dynamo=False)
"""

# What the vendor's CPU kernels do in a file, which runs in the converter's own Python.
LIST_NODES = """import sys
from horizon_tc_ui.hbdtort.runtime_pb2 import ModelProto
for file in sys.argv[1:]:
    print(*(node.op_type for node in ModelProto.FromString(open(file, "rb").read()).graphs[0].node))
"""


def files_of(model: ZooModel, folder: Path) -> tuple[Path, Path]:
    """For Seam, and for the recipe."""
    if not model.timm_name:
        return (folder / f"{model.name}.onnx",) * 2
    files = WORK / f"{model.name}.onnx", WORK / f"{model.name}_opset11.onnx"
    if not files[1].exists():
        python = ROOT / ".deps/exporters/bin/python"
        subprocess.run(
            [python, "-c", EXPORT, model.timm_name, *files], check=True, capture_output=True
        )
    return files


def read_pictures(model: ZooModel, places: range) -> list[Array]:
    pictures = []
    for seed, image in islice(enumerate(public_images()), places.start, places.stop):
        picture = cv2.resize(image, (model.width, model.height))
        pictures.append(
            model.paint(picture, np.random.default_rng(seed)) if model.paint else picture
        )
    return pictures


def write_pictures(folder: Path, pictures: list[Array]) -> None:
    folder.mkdir(exist_ok=True)
    for number, picture in enumerate(pictures):
        cv2.imwrite(str(folder / f"{number:02}.png"), picture)


def describe(logs: str, files: Iterable[Path], scores: list[float]) -> str:
    python = ROOT / ".deps/horizon/bin/python"
    nodes = Counter(subprocess.check_output([python, "-c", LIST_NODES, *files], text=True).split())
    pieces = nodes.pop("BPU")
    on_cpu = ", ".join(f"{count} {op}" for op, count in nodes.items()) or "none"
    time = sum(map(float, re.findall(r"latency = ([\d.]+) us", logs)))
    return f"{time:,.0f} µs in {pieces} | {on_cpu} | {np.mean(scores):.3f}"


def answers(served: Path, requests: Iterable[Tensors], names: list[str]) -> list[Outputs]:
    with serve(served) as daemon, triton.InferenceServerClient(daemon.address) as client:
        results = [client.infer(served.stem, triton_inputs(request)) for request in requests]
    return [[result.as_numpy(name) for name in names] for result in results]


class Comparison:
    def __init__(self, model: ZooModel, arguments: argparse.Namespace) -> None:
        self.model, self.level = model, arguments.level
        self.folder = WORK / f"{model.name}_{self.level}"
        self.source, self.recipe_source = files_of(model, arguments.models)
        self.samples = read_pictures(model, SAMPLES)
        self.tests = read_pictures(model, TEST_SETS[arguments.tests])
        self.accuracy = arguments.accuracy
        self.release: Path | None = arguments.release
        self.recipe = Recipe(model, self.recipe_source, self.folder / "recipe")
        reference = Reference(self.source)
        self.expected = [reference({self.recipe.input: normalized(model, p)}) for p in self.tests]

    def scores(self, results: Iterable[Outputs]) -> list[float]:
        pairs = zip(results, self.expected, strict=True)
        return [self.model.score(actual, list(wanted.values())) for actual, wanted in pairs]

    def by_recipe(self) -> str:
        recipe = self.recipe
        log = recipe.convert(self.samples, self.level)
        requests = [{recipe.input: recipe.request(picture)} for picture in self.tests]
        results = map(recipe.decode, answers(recipe.file, requests, recipe.outputs))
        return describe(log, [recipe.file], self.scores(results))

    def by_verify(self) -> str:
        """Of the bundle that `by_seam` has packed, on pictures that played no part in it."""
        others, cases, bundle = (self.folder / name for name in ("others", "cases", "m.seam"))
        write_pictures(others, self.tests)
        seam("record", bundle, "--samples", others, "--outputs-only", "-o", cases)
        return seam("verify", bundle, cases).stdout.partition("\n")[0]

    def pack(self, bundle: Path, *more_flags: object, program: Sequence[str] = HOST) -> str:
        """Gives the plan as JSON."""
        model, samples = self.model, self.folder / "samples"
        write_pictures(samples, self.samples)
        flags = ["--image", model.colours, "--size", f"{model.width}x{model.height}"]
        flags += ["--mean", ",".join(map(str, model.mean))]
        flags += ["--std", ",".join(map(str, model.deviation))]
        flags += ["--converter-option", f"optimize_level={self.level}", "--samples", str(samples)]
        flags += ["--accuracy", self.accuracy] if self.accuracy else []
        flags += ["--json", "-o", str(bundle)]
        packed = seam(
            "pack", self.source, "--target", "rdk-x5", *flags, *more_flags, program=program
        )
        if packed.returncode != 0:
            raise RuntimeError(packed.stderr)
        return packed.stdout

    def pack_with_boxes(self, checkout: Path, bundle: Path, program: Sequence[str]) -> str:
        """Only for YOLO, whose boxes the example's post-processing model gives."""
        post = self.folder / "post.onnx"
        self.folder.mkdir(exist_ok=True)
        subprocess.run([sys.executable, checkout / "examples/tails.py", "yolo", post], check=True)
        return self.pack(bundle, "--post", post, program=program)

    def by_camera(self) -> str:
        bundle = self.folder / "camera.seam"
        [variant] = json.loads(self.pack_with_boxes(ROOT, bundle, HOST))["variants"]
        estimate = variant["estimated_microseconds"]
        rate = frames_per_second(bundle, self.recipe.input, self.tests[0], estimate)
        return f"{rate:.0f} frames a second, {rate * estimate / 1e6:.2f} of the estimate's rate"

    def by_instructions(self) -> str:
        bundle, name, image = self.folder / "camera.seam", self.recipe.input, self.tests[0]
        self.pack_with_boxes(ROOT, bundle, HOST)
        frame = frame_request(bundle.stem, name, image)
        counts = {"an NV12 frame": instructions_per_request(ROOT, bundle, frame)}
        if self.release:
            bundle = self.folder / "released.seam"
            self.pack_with_boxes(self.release, bundle, [f"{self.release}/build/host/bin/seam"])
            # It takes no raw frames.
            requests = {
                "a JPEG": jpeg_request(bundle.stem, name, image),
                "a tensor": raw_request(bundle.stem, name, "FP32", normalized(self.model, image)),
            }
            for form, request in requests.items():
                counts[f"{form} in 0.1.0"] = instructions_per_request(self.release, bundle, request)
        return ", ".join(f"{count / 1e6:.1f} million for {what}" for what, count in counts.items())

    def by_seam(self) -> str:
        bundle = self.folder / "m.seam"
        plan = self.pack(bundle)
        (self.folder / "plan.json").write_text(plan)
        files = [cv2.imencode(".png", picture)[1].tobytes() for picture in self.tests]
        requests = [{self.recipe.input: np.array([file], object)} for file in files]
        scores = self.scores(answers(bundle, requests, list(self.expected[0])))
        logs = "".join(log.read_text() for log in bundle.glob("logs/device_*.log"))
        share = json.loads(plan)["device_share"]
        return f"{describe(logs, bundle.glob('*.bin'), scores)} | {share:.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these models")
    parser.add_argument("--models", type=Path, default=WORK, help="a folder with NAME.onnx files")
    parser.add_argument("--level", default="O2", help="the compiler's optimize_level")
    parser.add_argument("--only", choices=["recipe", "seam", "verify", "camera", "instructions"])
    parser.add_argument(
        "--release", type=Path, help="a checkout of 0.1.0, built for host and board"
    )
    parser.add_argument("--accuracy", help="another goal for seam pack")
    parser.add_argument(
        "--tests",
        choices=TEST_SETS,
        default="development",
        help="the test images. Tune nothing on the confirmation set",
    )
    arguments = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    print("| Model | Measure | By | BPU time, pieces | CPU nodes | Accuracy | On the BPU |")
    print("|---" * 7 + "|")
    for model in MODELS:
        if model.name not in (arguments.names or [model.name]):
            continue
        if not files_of(model, arguments.models)[0].exists():
            print(f"| {model.name} | not measured: --models has no {model.name}.onnx |")
            continue
        comparison = Comparison(model, arguments)
        sides: dict[str, Callable[[], str]] = {
            "recipe": comparison.by_recipe,
            "seam": comparison.by_seam,
            "verify": comparison.by_verify,
        }
        if model.name == "yolov8n":
            sides["camera"] = comparison.by_camera
            sides["instructions"] = comparison.by_instructions
        for side in [arguments.only] if arguments.only else sides:
            print(f"| {model.name} | {model.measure} | {side} | {sides[side]()} |", flush=True)
    if "minilm" in (arguments.names or ["minilm"]) and arguments.only in (None, "seam"):
        result = measure_encoder(WORK / f"minilm_{arguments.level}", arguments.level)
        print(f"| minilm | cosine | seam | {result} |")


if __name__ == "__main__":
    main()
