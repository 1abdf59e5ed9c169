"""The demo: a model that a BPU's converter refuses three times over, from file to verdict.

Its convolutions reach along time, so padding an input by hand would change the answer.
"""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import tritonclient.grpc as triton

from tools.harness import HOST, Reference, Tensors, serve, triton_inputs, write_case

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
demo (float[batch, 4, 1, time] audio) => (float[batch, 8, 1, time] features)
<int64[8] more_channels = {0, 0, 0, 0, 0, 4, 0, 0}, int64 trips = {3}>
{
  [embed] embedded = Conv<pads = [0, 1, 0, 1]>(audio, embed_weights)
  [widen] widened = Pad(audio, more_channels)
  [skip] start = Add(embedded, widened)
  [refine] features = Loop(trips, "", start) <body =
    step (int64 trip, bool go, float[?, 8, 1, ?] state) => (bool go_on, float[?, 8, 1, ?] next) {
      go_on = Identity(go)
      [mix] mixed = Conv<pads = [0, 1, 0, 1]>(state, mix_weights)
      [squash] next = Tanh(mixed)
    }>
}
"""


def write_model(path: Path, random: np.random.Generator) -> None:
    model = onnx.parser.parse_model(MODEL)
    for name, shape in {"embed_weights": (8, 4, 1, 3), "mix_weights": (8, 8, 1, 3)}.items():
        weights = random.normal(0, 0.25, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    onnx.save(model, path)


def show(program: Sequence[str], folder: Path, *arguments: str) -> None:
    print("\n$ seam", *arguments, flush=True)
    subprocess.run([*program, *arguments], cwd=folder, check=True)


def show_leak(inputs: Tensors, reference: Reference) -> None:
    length = inputs["audio"].shape[-1]
    padded = {"audio": np.pad(inputs["audio"], [(0, 0)] * 3 + [(0, 64 - length)])}
    cropped = reference(padded)["features"][..., :length]
    error = np.abs(cropped - reference(inputs)["features"]).max()
    print(f"Padded by hand from {length} frames to 64, this model's answer is off by {error:.2f}.")


def send_concurrently(address: str, requests: Sequence[Tensors], reference: Reference) -> None:
    with triton.InferenceServerClient(address) as client, ThreadPoolExecutor(16) as callers:
        results = list(callers.map(lambda one: client.infer("demo", triton_inputs(one)), requests))
        batches = client.get_inference_statistics("demo").model_stats[0].execution_count
    if any("seam_fallback_steps" in result.get_response().parameters for result in results):
        sys.exit("A request fitted none of the device's shapes.")
    pairs = zip(requests, results, strict=True)
    error = max(
        np.abs(result.as_numpy("features") - reference(inputs)["features"]).max()
        for inputs, result in pairs
    )
    print(f"{len(requests)} concurrent requests of 1 to 64 frames ran in {batches} batches.")
    print(f"The largest difference from ONNX Runtime on each alone is {error:.1e}.")
    if not error < 1e-5:
        sys.exit("That is too large.")


def main(program: Sequence[str] = HOST) -> None:
    random = np.random.default_rng(0)
    lengths = random.integers(1, 65, 64)
    requests = [{"audio": random.normal(size=(1, 4, 1, n)).astype(np.float32)} for n in lengths]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_model(folder / "demo.onnx", random)
        reference = Reference(folder / "demo.onnx")
        for number, inputs in enumerate(requests[:4]):
            write_case(folder / "cases" / str(number), inputs, reference(inputs))

        show_leak(requests[0], reference)
        flags = "--target rdk-x5 --dim batch=1,4 --dim time=16~64 --no-convert -o demo.seam"
        show(program, folder, "pack", "demo.onnx", *flags.split())
        print("\n$ seam serve demo.seam --device cpu  # no board: the same cuts, on the CPU")
        with serve(folder / "demo.seam", "--device", "cpu", program=program) as daemon:
            send_concurrently(daemon.address, requests, reference)
            show(program, folder, "verify", "demo", "cases", "--server", daemon.address)


if __name__ == "__main__":
    main()
