"""The demo: a model that a BPU's converter refuses three times over, from file to verdict."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import tritonclient.grpc as triton

from tools.harness import HOST, Reference, Tensors, infer, serve, write_case

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
demo (float[batch, 4, 1, time] audio) => (float[batch, 8, 1, time] features)
<int64[8] more_channels = {0, 0, 0, 0, 0, 4, 0, 0}, int64 trips = {3}>
{
  [embed] embedded = Conv(audio, embed_weights)
  [widen] widened = Pad(audio, more_channels)
  [skip] start = Add(embedded, widened)
  [refine] features = Loop(trips, "", start) <body =
    step (int64 trip, bool go, float[?, 8, 1, ?] state) => (bool go_on, float[?, 8, 1, ?] next) {
      go_on = Identity(go)
      [mix] mixed = Conv(state, mix_weights)
      [squash] next = Tanh(mixed)
    }>
}
"""


def write_model(path: Path, random: np.random.Generator) -> None:
    model = onnx.parser.parse_model(MODEL)
    for name, shape in {"embed_weights": (8, 4, 1, 1), "mix_weights": (8, 8, 1, 1)}.items():
        weights = random.normal(0, 0.4, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    onnx.save(model, path)


def show(program: Sequence[str], folder: Path, *arguments: str) -> None:
    print("\n$ seam", *arguments, flush=True)
    subprocess.run([*program, *arguments], cwd=folder, check=True)


def send_concurrently(address: str, requests: Sequence[Tensors], reference: Reference) -> None:
    with triton.InferenceServerClient(address) as client, ThreadPoolExecutor(16) as callers:
        answers = list(callers.map(lambda inputs: infer(client, "demo", inputs), requests))
        batches = client.get_inference_statistics("demo").model_stats[0].execution_count
    pairs = zip(requests, answers, strict=True)
    error = max(
        np.abs(answer["features"] - reference(inputs)["features"]).max() for inputs, answer in pairs
    )
    print(f"{len(requests)} concurrent requests of mixed lengths ran in {batches} batches.")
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

        flags = "--target rdk-x3 --dim batch=1,4 --dim time=16~64 --no-convert -o demo.seam"
        show(program, folder, "pack", "demo.onnx", *flags.split())
        print("\n$ seam serve demo.seam --device cpu  # no board: the same cuts, on the CPU")
        with serve(folder / "demo.seam", "--device", "cpu", program=program) as daemon:
            send_concurrently(daemon.address, requests, reference)
            show(program, folder, "verify", "demo", "cases", "--server", daemon.address)


if __name__ == "__main__":
    main()
