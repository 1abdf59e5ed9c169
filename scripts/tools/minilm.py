"""The sentence encoder that the end-to-end test and the benchmark serve."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

from tools.harness import Tensors

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


def download() -> Path:
    return Path(hf_hub_download(REPOSITORY, "onnx/model.onnx"))


def request_of(ids: NDArray[np.int64]) -> Tensors:
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }


def sentence(random: np.random.Generator, length: int) -> Tensors:
    return request_of(random.integers(1000, 30000, (1, length)))


def sorted_batches(requests: Sequence[Tensors], size: int) -> list[Tensors]:
    """Longest first, so that threads finish together."""
    ordered = sorted(requests, key=lambda request: -request["input_ids"].size)
    batches: list[Tensors] = []
    for start in range(0, len(ordered), size):
        rows = ordered[start : start + size]
        longest = rows[0]["input_ids"].size
        padded = [
            {
                name: np.pad(array, ((0, 0), (0, longest - array.size)))
                for name, array in row.items()
            }
            for row in rows
        ]
        batches.append({name: np.concatenate([row[name] for row in padded]) for name in rows[0]})
    return batches
