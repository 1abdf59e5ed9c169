"""Continues a prompt with a language model that was packed with --generate, token by token.

python prompt_to_text.py HOST:PORT MODEL tokenizer.json PROMPT
"""

import queue
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import tritonclient.grpc as triton
from tokenizers import Tokenizer

MAX_NEW_TOKENS = 30


def stream_tokens(server: str, model: str, prompt: list[int]) -> Iterator[int]:
    tensors = {"input_ids": np.array([prompt]), "max_new_tokens": np.array([MAX_NEW_TOKENS])}
    inputs = [
        triton.InferInput(name, array.shape, "INT64").set_data_from_numpy(array)
        for name, array in tensors.items()
    ]
    responses: queue.SimpleQueue[Any] = queue.SimpleQueue()
    with triton.InferenceServerClient(server) as client:
        client.start_stream(lambda result, error: responses.put(error or result))
        client.async_stream_infer(model, inputs, parameters={"seam_stream_iterations": True})
        while True:
            result = responses.get()
            if isinstance(result, Exception):
                raise result
            # The final response repeats all the tokens.
            if result.get_response().parameters["triton_final_response"].bool_param:
                return
            yield from result.as_numpy("tokens")[0].tolist()


def main(server: str, model: str, tokenizer_file: str, prompt: str) -> None:
    tokenizer = Tokenizer.from_file(tokenizer_file).compile()
    tokens: list[int] = []
    shown = ""
    for token in stream_tokens(server, model, tokenizer.encode(prompt).ids):
        tokens.append(token)
        # A character may take several tokens, and is shown once it is whole.
        text = tokenizer.decode(tokens).rstrip("\N{REPLACEMENT CHARACTER}")
        print(text[len(shown) :], end="", flush=True)
        shown = text
    print()


if __name__ == "__main__":
    main(*sys.argv[1:])
