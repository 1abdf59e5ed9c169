"""Several callers who generate text at once."""

import json
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tritonclient.grpc as triton

from tools.bench.measure import (
    CORES,
    medians,
    on_sleeping_device,
)
from tools.decoding import Decoder, export, run_with_optimum
from tools.harness import (
    Tensors,
    infer,
    seam,
    serve,
)
from tools.triton_peer import serve_on_triton

CALLERS = 8

# It prints the tokens a second of one prompt at a time, and of all of them as one batch.
OPTIMUM_LOOP = """import json, sys, time, torch
from optimum.onnxruntime import ORTModelForCausalLM
model = ORTModelForCausalLM.from_pretrained(sys.argv[1])
prompts, count = json.loads(sys.argv[2]), int(sys.argv[3])
def rate(batches):
    start = time.perf_counter()
    for batch in batches:
        missing = [max(map(len, batch)) - len(prompt) for prompt in batch]
        ids = torch.tensor([[0] * n + prompt for n, prompt in zip(missing, batch)])
        model.generate(input_ids=ids, attention_mask=(ids > 0).long(), do_sample=False,
                       min_new_tokens=count, max_new_tokens=count, pad_token_id=0)
    return count * len(prompts) / (time.perf_counter() - start)
rate([prompts[:1]])
print(rate([[prompt] for prompt in prompts]), rate([prompts]))
"""


def requests_of(vocabulary: int, count: int) -> list[Tensors]:
    random = np.random.default_rng(1)
    return [
        {
            "input_ids": random.integers(3, vocabulary, (1, length)),
            "max_new_tokens": np.array([count]),
        }
        for length in random.integers(4, 24, CALLERS)
    ]


def tokens_per_second(
    address: str, callers: int, generate: Callable[[Any, int], Sequence[int]], stagger: float = 0
) -> float:
    def call(number: int) -> int:
        time.sleep(number * stagger)
        with triton.InferenceServerClient(address) as client:
            return len(generate(client, number))

    start = time.perf_counter()
    with ThreadPoolExecutor(callers) as threads:
        return sum(threads.map(call, range(callers))) / (time.perf_counter() - start)


def by_loop(requests: list[Tensors], client: Any, number: int) -> Any:
    return infer(client, "m", requests[number])["tokens"][0]


def decoders_row(folder: Path, rounds: int) -> None:
    exported = folder / "m"
    run_with_optimum("-m", "tools.export_decoder", "gpt2", exported)
    (exported / "generation_config.json").write_text('{"eos_token_id": 96}')  # It never comes.
    generate = partial(by_loop, requests_of(96, 200))
    with on_sleeping_device(exported, "5000 0 200", "--generate") as daemon:
        measure = partial(tokens_per_second, daemon.address, generate=generate, stagger=0.023)
        rates = medians(rounds, {"one": partial(measure, 1), "all": partial(measure, CALLERS)})
    print(f"Decoders: {rates['all']:.0f} tokens/s, {rates['all'] / rates['one']:.2f} times one's")


def distilgpt2_row(folder: Path, rounds: int) -> None:
    count = 32
    exported = export("distilbert/distilgpt2")
    decoder, requests = Decoder(exported), requests_of(20000, count)

    def in_sequence(client: Any, number: int) -> list[int]:
        return decoder.in_sequence(requests[number], client, "step", number + 1)

    def with_own_cache(client: Any, number: int) -> list[int]:
        return decoder.with_own_cache(requests[number], partial(infer, client, "model"))[0]

    for name, source in {"m": [str(exported), "--generate"], "step": [str(decoder.file)]}.items():
        seam("pack", *source, "--target=cpu", "-o", folder / f"{name}.seam").check_returncode()
    with serve(folder) as daemon, serve_on_triton(decoder.file, CORES) as peer:
        on_seam = partial(tokens_per_second, daemon.address, CALLERS)
        rates = medians(
            rounds,
            {
                "--generate": partial(on_seam, partial(by_loop, requests)),
                "sequences": partial(on_seam, in_sequence),
                "Triton": partial(tokens_per_second, peer, CALLERS, with_own_cache),
            },
        )
    for name, own in rates.items():
        print(f"distilgpt2, {name}: {own:.0f} tokens/s, {own / rates['Triton']:.2f} times Triton")
    prompts = json.dumps([request["input_ids"][0].tolist() for request in requests])
    in_turn, together = run_with_optimum("-c", OPTIMUM_LOOP, exported, prompts, count).split()[-2:]
    print(f"optimum: {float(in_turn):.0f} in turn, {float(together):.0f} as one batch")
