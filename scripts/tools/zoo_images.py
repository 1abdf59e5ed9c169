"""The images of the comparison with the vendor's zoo, from two of Debian's packages."""

import random
from collections.abc import Iterator

import cv2
import numpy as np

from tools.harness import ROOT
from tools.zoo_models import Array

SHARE = ROOT / ".deps/images/usr/share"
SHORTEST_SIDE = 128


def on_white(image: Array) -> Array:
    opacity = image[..., 3:] / 255
    blended: Array = np.rint(image[..., :3] * opacity + 255 * (1 - opacity)).astype(np.uint8)
    return blended


def public_images() -> Iterator[Array]:
    """Tux Paint's stamps of things and OpenCV's JPEG files, as BGR, in a fixed random order."""
    stamps = SHARE.glob("tuxpaint/stamps/**/*.png")
    files = [file for file in stamps if "symbols" not in file.parts]
    files += SHARE.glob("doc/opencv-doc/**/*.jpg")
    # OpenCV's pages repeat some of its examples' files.
    contents = sorted({file.read_bytes() for file in files})
    random.Random(0).shuffle(contents)
    for content in contents:
        image = np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED))
        if image.ndim == 3 and min(image.shape[:2]) >= SHORTEST_SIDE:
            yield on_white(image) if image.shape[2] == 4 else image
