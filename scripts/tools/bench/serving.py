"""The daemon under load."""

import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tools import minilm, siege
from tools.bench.measure import (
    CORES,
    load,
    medians,
    on_sleeping_device,
    rate,
    seconds_of,
    write_model,
    write_samples,
)
from tools.harness import Reference, Tensors, serve
from tools.triton_peer import serve_on_triton

LENGTHS = np.clip(np.random.default_rng(0).lognormal(3.0, 0.7, 500).round(), 4, 128).astype(int)


def minilm_row(folder: Path, rounds: int) -> None:
    random = np.random.default_rng(0)
    requests = [minilm.sentence(random, int(length)) for length in LENGTHS]
    model = minilm.download()

    def in_process(session: Reference, at_once: int, batches: Sequence[Tensors]) -> float:
        with ThreadPoolExecutor(at_once) as threads:
            return len(requests) / seconds_of(
                lambda: list(threads.map(lambda batch: len(session(batch)), batches))
            )

    limits = {}
    for threads, at_once in {(1, CORES), (CORES, 1)}:
        session = Reference(model, threads)
        for size in (2, 4, 8, 16, 32):
            limits[f"batches of {size}, {at_once} at once"] = partial(
                in_process, session, at_once, minilm.sorted_batches(requests, size)
            )
    best = max((trial := medians(3, limits)), key=lambda name: trial[name])
    flags = ("--samples", write_samples(folder, requests), "--concurrency", 16, "--seconds", 4)
    with serve(model) as daemon, serve_on_triton(model, CORES) as triton:
        rates = medians(
            rounds,
            {
                "limit": limits[best],
                "seam": partial(rate, daemon.address, "model", *flags),
                "triton": partial(rate, triton, "model", *flags),
            },
        )
    print(
        f"MiniLM: {rates['seam']:.0f}/s, {rates['seam'] / rates['limit']:.2f} of the limit", end=" "
    )
    print(f"({rates['limit']:.0f}/s in {best}), {rates['seam'] / rates['triton']:.2f} times Triton")


def buckets_row(folder: Path, rounds: int) -> None:
    model = write_model(folder / "m.onnx", "(float[n, t] x) => (y) { y = Neg(x) }")
    samples = write_samples(folder, [{"x": np.ones((1, length), np.float32)} for length in LENGTHS])
    buckets = np.array([16, 32, 64, 128])
    limit = 1e6 / np.mean(2000 / 8 + 20 * buckets[np.searchsorted(buckets, LENGTHS)])
    with on_sleeping_device(model, "2000 20", "--dim n=1~8 --dim t=16~128") as daemon:
        runs = [
            load(daemon.address, "m", "--samples", samples, "--concurrency", 32, "--seconds", 3)
            for _ in range(rounds)
        ]
    own = statistics.median(run["requests_per_second"] for run in runs)
    slowest = statistics.median(run["latency_ms"]["p99"] for run in runs)
    print(f"Buckets: {own:.0f}/s, {own / limit:.3f} of {limit:.0f}/s; p99 {slowest:.0f} ms")


def overlap_row(folder: Path, rounds: int) -> None:
    def model_of(side: int) -> Path:
        return write_model(
            folder / "m.onnx",
            f"""(float[1, 2] x) => (y) <int64[2] square = {{{side}, {side}}}> {{
            a = Neg(x) one = ReduceMax(a) all = Expand(one, square) product = MatMul(all, all)
            most = ReduceMax(product) y = Mul(a, most) }}""",
        )

    def cpu_milliseconds(profile: Any) -> float:
        step = next(step for step in profile["steps"] if not step["accelerated"])
        return float(1e3 * step["seconds"] / step["calls"])

    packing = "--cpu ReduceMax --cpu Expand --cpu MatMul"
    side = 500
    for _ in range(3):  # Towards a CPU step of 5 ms.
        with on_sleeping_device(model_of(side), "5000 0", packing) as daemon:
            profile = load(daemon.address, "m", "--concurrency", 8, "--seconds", 1)["profile"]
        side = round(side * (5 / cpu_milliseconds(profile)) ** (1 / 3))
    with on_sleeping_device(model_of(side), "5000 0", packing) as daemon:
        runs = [
            load(daemon.address, "m", "--concurrency", 8, "--seconds", 2) for _ in range(rounds)
        ]
    busy = statistics.median(run["requests_per_second"] for run in runs) * 2 * 0.005
    step = cpu_milliseconds(runs[0]["profile"])
    print(f"Overlap: the device is busy {busy:.1%}; a CPU step takes {step:.1f} ms")


def overload_row(folder: Path, rounds: int) -> None:
    model = write_model(folder / "m.onnx", "(float[1, 65536] x) => (y) { y = Neg(x) }")
    with on_sleeping_device(model, "20000 0", "", "--max-queued-mb", 8) as daemon:
        usual, idle = rate(daemon.address, "m", "--concurrency", 4, "--seconds", 2), daemon.memory()
        runs = [
            load(daemon.address, "m", "--rate", 10 * usual, "--seconds", 3) for _ in range(rounds)
        ]
        grown = daemon.memory("VmHWM") - idle
    kept = statistics.median(run["requests_per_second"] for run in runs) / usual
    refusal = statistics.median(run["refusal_ms"]["p99"] for run in runs)
    print(f"Overload: keeps {kept:.1%} of {usual:.1f}/s; p99 refusal {refusal:.1f} ms;", end=" ")
    print(f"grows {grown} MiB")


def siege_row(folder: Path, rounds: int) -> None:
    for name, graph in siege.MODELS.items():
        write_model(folder / f"{name}.onnx", graph)
    with serve(folder) as daemon:
        capacity = rate(daemon.address, "slow", "--concurrency", 4, "--seconds", 1)
    for _ in range(min(rounds, 3)):
        siege.report_siege(folder, capacity)
