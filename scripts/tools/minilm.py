"""The sentence encoder that the end-to-end test and the benchmark serve."""

from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from tools.harness import Tensors


def download() -> Path:
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def sentence(random: np.random.Generator, length: int) -> Tensors:
    ids = random.integers(1000, 30000, (1, length))
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }
