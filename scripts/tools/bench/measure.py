"""What the benchmarks share."""

import json
import os
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx

from tools.harness import HOST, ROOT, Tensors, seam, serve, write_case

CORES = len(os.sched_getaffinity(0))
ON_STANDIN = (str(ROOT / "scripts/with-sdk"), "standin/ascend-310b", *HOST)


def medians(rounds: int, contenders: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    results = [{name: run() for name, run in contenders.items()} for _ in range(rounds)]
    return {name: statistics.median(result[name] for result in results) for name in contenders}


def load(server: str, model: str, *flags: object) -> Any:
    """Without a server, `model` is a path, and runs in the process of `seam bench`."""
    where = ["--server", server] if server else []
    result = seam("bench", model, *where, "--json", *flags)
    if result.returncode != 0:
        raise RuntimeError(result.stderr)
    return json.loads(result.stdout)


def rate(server: str, model: str, *flags: object) -> float:
    return float(load(server, model, *flags)["requests_per_second"])


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def write_model(path: Path, graph: str, **weights: Any) -> Path:
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> g {graph}')
    for name, values in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.save(model, path)
    return path


def write_samples(folder: Path, requests: Sequence[Tensors]) -> Path:
    for number, inputs in enumerate(requests):
        write_case(folder / "samples" / str(number), inputs, {})
    return folder / "samples"


@contextmanager
def on_sleeping_device(model: Path, sleep: str, packing: str, *serving: object) -> Iterator[Any]:
    bundle = model.with_suffix(".seam")
    seam(
        "pack", model, "--target", "ascend-310b", "-o", bundle, *packing.split(), program=ON_STANDIN
    )
    with serve(
        bundle, *serving, program=("env", f"SEAM_STANDIN_SLEEP={sleep}", *ON_STANDIN)
    ) as daemon:
        yield daemon


def calls_per_second(call: Callable[[], object], seconds: float = 1) -> float:
    call()
    count = 0
    start = time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        call()
        count += 1
    return count / elapsed
