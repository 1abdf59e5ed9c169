"""What masks cost PaddleOCR's text recogniser on an X5, by the vendor's converter and simulator.

See docs/performance.md.
"""

import argparse
import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tritonclient.grpc as triton
from PIL import Image, ImageDraw, ImageFont

from tools.harness import ON_X5, Reference, Tensors, seam, serve, triton_inputs, write_case

BUCKETS = (80, 160, 320)
HEIGHT = 32
# The model's classes after its blank, as far as the drawn lines use them.
CHARACTERS = "".join(map(chr, range(ord("0"), ord("~") + 1)))
VOCABULARY = """
board cable delta eight frame green house input japan kernel lemon metal north ocean paper
queen river stone table under video water yellow zebra go we at 7 42 365 2048 90210
"""
WORDS = VOCABULARY.split()


def draw(text: str, random: np.random.Generator) -> Image.Image:
    font = ImageFont.load_default(int(random.integers(22, 28)))
    margin = int(random.integers(2, 7))
    paper, ink = int(random.integers(190, 256)), int(random.integers(0, 70))
    image = Image.new("L", (int(font.getlength(text)) + 2 * margin, HEIGHT), paper)
    ImageDraw.Draw(image).text((margin, HEIGHT // 2), text, ink, font, anchor="lm")
    return image


def lines(seed: int, count: int) -> list[tuple[str, Image.Image]]:
    random = np.random.default_rng(seed)
    drawn: list[tuple[str, Image.Image]] = []
    while len(drawn) < count:
        text = "".join(word.capitalize() for word in random.choice(WORDS, 1 + len(drawn) % 4))
        image = draw(text, random)
        if image.width <= BUCKETS[-1]:
            drawn.append((text, image))
    return drawn


def request(image: Image.Image, widened: bool = False) -> Tensors:
    """If `widened`, more paper is added up to the bucket's own width."""
    pixels = np.asarray(image, np.float32) / 127.5 - 1
    if widened:
        bucket = min(size for size in BUCKETS if size >= image.width)
        pixels = np.pad(pixels, ((0, 0), (0, bucket - image.width)), "edge")
    return {"x": np.tile(pixels, (1, 3, 1, 1))}


def read(outputs: Tensors) -> str:
    [scores] = outputs.values()
    best = scores[0].argmax(-1)
    kept = best[(best != 0) & (np.diff(best, prepend=-1) != 0)]
    return "".join(CHARACTERS[index - 1] for index in kept if index <= len(CHARACTERS))


def edits(a: str, b: str) -> int:
    row = list(range(len(b) + 1))
    for i, letter in enumerate(a, 1):
        above, row = row, [i]
        for j, other in enumerate(b, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (letter != other)))
    return row[-1]


def score(readings: Sequence[str], texts: Sequence[str]) -> str:
    errors = [edits(reading, text) for reading, text in zip(readings, texts, strict=True)]
    share = sum(errors) / sum(map(len, texts))
    return f"{errors.count(0)} of {len(texts)} lines, {share:.1%} of characters wrong"


def pack(model: Path, bundle: Path, samples: Path, *flags: str) -> list[float]:
    """The compiler's estimate for each bucket, in microseconds, over the device steps."""
    dims = f"x[3]={','.join(map(str, BUCKETS))}"
    arguments = ["--target", "rdk-x5", "--dim", dims, "--samples", samples, "--json", *flags]
    # The search would widen other layers with masks than without.
    result = seam("pack", model, *arguments, "--accuracy=off", "-o", bundle, program=ON_X5)
    if result.returncode != 0:
        raise RuntimeError(result.stderr)
    print(bundle.name, *json.loads(result.stdout)["conversion"], sep="\n  ")
    logs = [bundle.glob(f"logs/device_*_{bucket}.log") for bucket in range(len(BUCKETS))]
    texts = ["".join(log.read_text() for log in of_bucket) for of_bucket in logs]
    return [sum(map(float, re.findall(r"latency = ([\d.]+) us", text))) for text in texts]


def measure(model: Path, folder: Path) -> None:
    for number, (_, image) in enumerate(lines(seed=1, count=24)):
        write_case(folder / "samples" / str(number), request(image), {})
    masked = pack(model, folder / "m.seam", folder / "samples")
    plain = pack(model, folder / "unmasked.seam", folder / "samples", "--pad", "x[3]=0")
    for bucket, with_masks, without in zip(BUCKETS, masked, plain, strict=True):
        print(f"width {bucket}: {with_masks:.0f} us with masks, {without:.0f} us without")

    texts, images = zip(*lines(seed=2, count=60), strict=True)
    reference = Reference(model)
    with (
        serve(folder / "m.seam", program=ON_X5) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):
        for label, widened in (("any width", False), ("a bucket's own width", True)):
            requests = [request(image, widened) for image in images]
            results = [client.infer("m", triton_inputs(one)) for one in requests]
            responses = [result.get_response() for result in results]
            name = responses[0].outputs[0].name
            print(label)
            print("  float:", score([read(reference(one)) for one in requests], texts))
            print("  int8: ", score([read({name: one.as_numpy(name)}) for one in results], texts))
            print("  fell back:", sum("seam_fallback_steps" in one.parameters for one in responses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="en_number_mobile_v2.0_rec_infer.onnx")
    with tempfile.TemporaryDirectory() as folder:
        measure(parser.parse_args().model, Path(folder))


if __name__ == "__main__":
    main()
