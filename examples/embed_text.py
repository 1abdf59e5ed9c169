"""Embeds a sentence with a sentence encoder that was packed with the pooling tail.

python embed_text.py HOST:PORT MODEL tokenizer.json SENTENCE
"""

import sys
from typing import Any

import numpy as np
import tritonclient.grpc as triton
from tokenizers import Tokenizer


def embed(server: str, model: str, tokenizer_file: str, sentence: str) -> Any:
    tokenizer = Tokenizer.from_file(tokenizer_file)
    tokenizer.padding = None  # The daemon pads, and only as far as it must.
    ids = np.array([tokenizer.compile().encode(sentence).ids], np.int64)
    tensors = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    inputs = [
        triton.InferInput(name, ids.shape, "INT64").set_data_from_numpy(array)
        for name, array in tensors.items()
    ]
    with triton.InferenceServerClient(server) as client:
        return client.infer(model, inputs).as_numpy("embedding")[0]


if __name__ == "__main__":
    print(embed(*sys.argv[1:]))
