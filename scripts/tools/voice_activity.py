"""How far Silero VAD drifts from float on an X5, by the vendor's converter and simulator.

See docs/performance.md.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tritonclient.grpc as triton
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tools.harness import ON_X5, Reference, infer, seam, serve, write_case
from tools.speech import SENTENCES, speak

RATE = 16000
# The model hears each chunk together with the end of the one before.
CHUNK = 512
CONTEXT = 64
CHUNKS_PER_STREAM = 100
WORDS = " ".join(SENTENCES).split()

Stream = NDArray[np.float32]  # [chunks, 1, samples]


def streams(seed: int, count: int) -> Iterator[Stream]:
    """Each has a pause and then a few words, at a loudness of its own, over faint noise."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        audio = random.normal(0, 0.002, CONTEXT + CHUNKS_PER_STREAM * CHUNK)
        after_pause = audio[random.integers(RATE) :]
        words = speak(" ".join(random.choice(WORDS, 5)))[: len(after_pause)]
        after_pause[: len(words)] += random.uniform(0.3, 1) * words
        windows = sliding_window_view(audio.astype(np.float32), CONTEXT + CHUNK)
        yield windows[::CHUNK, np.newaxis].copy()


def in_float(reference: Reference, stream: Stream) -> Iterator[float]:
    state = np.zeros((2, 1, 128), np.float32)
    for chunk in stream:
        outputs = reference({"input": chunk, "state": state, "sr": np.array(RATE)})
        state = outputs["stateN"]
        yield outputs["output"].item()


def served(client: Any, sequence: int, stream: Stream) -> Iterator[float]:
    for step, chunk in enumerate(stream):
        ends = {"sequence_start": step == 0, "sequence_end": step == len(stream) - 1}
        yield infer(client, "m", {"input": chunk}, sequence_id=sequence, **ends)["output"].item()


def pack(model: Path, bundle: Path, samples: Path) -> None:
    fixed = ["--fix", f"sr={RATE}", "--fix", f"input[1]={CONTEXT + CHUNK}"]
    arguments = ["--target", "rdk-x5", "--state", "stateN=state", "--samples", samples, *fixed]
    result = seam("pack", model, *arguments, "--json", "-o", bundle, program=ON_X5)
    if result.returncode != 0:
        raise RuntimeError(result.stderr)
    print(*json.loads(result.stdout)["conversion"], sep="\n")


def measure(model: Path, folder: Path) -> None:
    for number, stream in enumerate(streams(seed=1, count=8)):
        steps = {f"input@{step}": chunk for step, chunk in enumerate(stream)}
        write_case(folder / "samples" / str(number), steps, {})
    pack(model, folder / "m.seam", folder / "samples")

    reference = Reference(model)
    with (
        serve(folder / "m.seam", program=ON_X5) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):
        for number, stream in enumerate(streams(seed=2, count=4), 1):
            wanted = np.fromiter(in_float(reference, stream), float)
            errors = np.abs(np.fromiter(served(client, number, stream), float) - wanted)
            speech = np.count_nonzero(wanted > 0.5)
            print(f"stream {number}: speech in {speech} chunks, largest error {errors.max():.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="silero_vad.onnx")
    with tempfile.TemporaryDirectory() as folder:
        measure(parser.parse_args().model, Path(folder))


if __name__ == "__main__":
    main()
