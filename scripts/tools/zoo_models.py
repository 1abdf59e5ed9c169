"""The models of the comparison with the vendor's zoo: their pictures, and what counts as right."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from tools.recognizer import WORDS

Array = NDArray[Any]
Outputs = Sequence[Array]


def same_class(actual: Outputs, expected: Outputs) -> float:
    return float(actual[0].argmax() == expected[0].argmax())


def same_text(actual: Outputs, expected: Outputs) -> float:
    def labels(scores: Array) -> list[int]:
        best = scores[0].argmax(-1)
        return list(best[(best != 0) & (np.diff(best, prepend=-1) != 0)])

    return float(labels(actual[0]) == labels(expected[0]))


def overlap_of_text_areas(actual: Outputs, expected: Outputs) -> float:
    found, wanted = actual[0] > 0.3, expected[0] > 0.3
    return float(((found & wanted).sum() + 1) / ((found | wanted).sum() + 1))


def overlap_of_best_boxes(actual: Outputs, expected: Outputs) -> float:
    """Of the 20 anchors that score highest in float."""
    anchors = expected[0][0, 4:].max(0).argsort()[-20:]
    a, b = (head[0][0, :4, anchors] for head in (actual, expected))
    first = np.maximum(a[:, :2] - a[:, 2:] / 2, b[:, :2] - b[:, 2:] / 2)
    last = np.minimum(a[:, :2] + a[:, 2:] / 2, b[:, :2] + b[:, 2:] / 2)
    shared = np.maximum(last - first, 0).prod(1)
    return float(np.mean(shared / (a[:, 2:].prod(1) + b[:, 2:].prod(1) - shared)))


def cosine(a: Array, b: Array) -> float:
    return float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-30))


def lowest_cosine(actual: Outputs, expected: Outputs) -> float:
    return min(cosine(a, b) for a, b in zip(actual, expected, strict=True))


def write_words(picture: Array, random: np.random.Generator, place: tuple[int, int]) -> None:
    text = " ".join(random.choice(WORDS, int(random.integers(1, 4))))
    font = int(random.choice([cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX]))
    ink = random.integers(0, 70, 3).tolist()
    cv2.putText(picture, text, place, font, random.uniform(0.7, 1), ink, 2, cv2.LINE_AA)


def as_page(picture: Array, random: np.random.Generator) -> Array:
    page: Array = picture // 3 + 160
    for baseline in range(40, len(page), 70):
        write_words(page, random, (int(random.integers(5, 80)), baseline))
    return page


def as_line(picture: Array, random: np.random.Generator) -> Array:
    line: Array = picture // 8 + 210
    write_words(line, random, (6, 33))
    return line


@dataclass(frozen=True)
class ZooModel:
    name: str
    width: int
    height: int
    colours: str
    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    measure: str
    score: Callable[[Outputs, Outputs], float]
    timm_name: str = ""  # If Hugging Face has it.
    paint: Callable[[Array, np.random.Generator], Array] | None = None
    recipe_takes_nv12: bool = True
    recipe_ends_at: str = ""  # A pattern for the nodes whose results the recipe leaves to the CPU.


IMAGENET = (224, 224, "rgb", (123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
PADDLE = ("bgr", (127.5,) * 3, (127.5,) * 3)
TOP_1 = ("top-1 kept", same_class)

MODELS = [
    ZooModel("blazeface", 128, 128, "rgb", (0,) * 3, (255,) * 3, "lowest cosine", lowest_cosine),
    ZooModel("yunet", 320, 320, "bgr", (0,) * 3, (1,) * 3, "lowest cosine", lowest_cosine),
    ZooModel(
        "yolov8n",
        *(320, 320, "rgb", (0,) * 3, (255,) * 3, "IoU of boxes", overlap_of_best_boxes),
        recipe_ends_at=r"/model\.22/cv[23]\.\d/cv[23]\.\d\.2/Conv",
    ),
    ZooModel("resnet18", *IMAGENET, *TOP_1, timm_name="resnet18.a1_in1k"),
    ZooModel("mobilenetv2", *IMAGENET, *TOP_1, timm_name="mobilenetv2_100.ra_in1k"),
    ZooModel("mobilenetv3_small", *IMAGENET, *TOP_1, timm_name="mobilenetv3_small_100.lamb_in1k"),
    ZooModel("ppocr_det", 320, 320, *PADDLE, "IoU of text", overlap_of_text_areas, paint=as_page),
    ZooModel(
        "ppocr_rec",
        *(320, 48, *PADDLE, "lines kept", same_text),
        paint=as_line,
        recipe_takes_nv12=False,
    ),
]
