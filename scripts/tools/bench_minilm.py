"""MiniLM's requests per second through the daemon, beside the limit of ONNX Runtime in-process."""

import argparse
import os
import queue
import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import tritonclient.grpc as triton

from tools import minilm
from tools.harness import Reference, Tensors, serve, triton_inputs

CALLERS = 16
BATCH_SIZES = (2, 4, 8, 16, 32)


def length_of(request: Tensors) -> int:
    return int(request["input_ids"].shape[1])


def sorted_batches(requests: Sequence[Tensors], size: int) -> list[Tensors]:
    ordered = sorted(requests, key=length_of)
    batches: list[Tensors] = []
    for start in range(0, len(ordered), size):
        rows = ordered[start : start + size]
        margins = [((0, 0), (0, length_of(rows[-1]) - length_of(row))) for row in rows]
        pairs = list(zip(rows, margins, strict=True))
        batches.append(
            {
                name: np.concatenate([np.pad(row[name], margin) for row, margin in pairs])
                for name in rows[0]
            }
        )
    return batches[::-1]  # Longest first, so that the threads finish together.


def in_process(session: Reference, at_once: int, batches: Sequence[Tensors]) -> None:
    with ThreadPoolExecutor(at_once) as threads:
        list(threads.map(lambda batch: len(session(batch)), batches))


def through_daemon(client: Any, requests: Sequence[list[Any]]) -> None:
    """Each caller sends its next request when it has its answer."""
    errors: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for sent in range(len(requests) + CALLERS):
        if sent >= CALLERS and (error := errors.get()):
            raise error
        if sent < len(requests):
            client.async_infer("model", requests[sent], lambda result, error: errors.put(error))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=21)
    options = parser.parse_args()

    random = np.random.default_rng(0)
    lengths = np.clip(random.lognormal(3.0, 0.7, options.requests).round(), 4, 128)
    requests = [minilm.sentence(random, int(length)) for length in lengths]
    model = minilm.download()
    cores = len(os.sched_getaffinity(0))

    def rate(work: partial[None]) -> float:
        start = time.perf_counter()
        work()
        return len(requests) / (time.perf_counter() - start)

    settings = {}
    for threads, at_once in {(1, cores), (cores, 1)}:
        session = Reference(model, threads)
        for size in BATCH_SIZES:
            name = f"batches of {size}, {at_once} at once on {threads} threads each"
            settings[name] = partial(in_process, session, at_once, sorted_batches(requests, size))
    trials = [{name: rate(work) for name, work in settings.items()} for _ in range(3)]
    best = max(settings, key=lambda name: statistics.median(trial[name] for trial in trials))

    with serve(model) as daemon, triton.InferenceServerClient(daemon.address) as client:
        served = partial(through_daemon, client, [triton_inputs(request) for request in requests])
        served()
        rounds = [(rate(settings[best]), rate(served)) for _ in range(options.rounds)]
        counts = client.get_inference_statistics("model").model_stats[0]

    limit, seam = (statistics.median(column) for column in zip(*rounds, strict=True))
    low, ratio, high = statistics.quantiles((own / peer for peer, own in rounds), n=4)
    print(f"{cores} cores, mean length {lengths.mean():.1f}, median of {options.rounds} rounds")
    print(f"limit  {limit:6.1f} requests/s  ({best})")
    per_batch = counts.inference_count / counts.execution_count
    print(f"seam   {seam:6.1f} requests/s  ({per_batch:.1f} a batch)")
    print(f"ratio  {ratio:6.2f}  (of each round; quartiles {low:.2f} and {high:.2f})")


if __name__ == "__main__":
    main()
