"""Puts ONNX's node tests through `seam pack` and `seam verify`, and prints the counts.

Each runs as it is, and again with its parameter inputs frozen as constants and --keep-crumbs. Only
the second form makes most operators reach a device segment, and so tests our lowering.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from tools.harness import Reference, Tensors, seam, write_case

TESTS = Path(onnx.__file__).parent / "backend/test/data/node"


@dataclass
class NodeTest:
    folder: Path
    inputs: Tensors
    expected: Tensors


@dataclass
class Outcome:
    failure: str = ""
    device_ops: set[str] = field(default_factory=set)


def read(folder: Path) -> NodeTest | None:
    """The test, if its values are numeric tensors and ONNX Runtime passes it."""
    graph = onnx.load(folder / "model.onnx").graph
    if not all(value.type.HasField("tensor_type") for value in [*graph.input, *graph.output]):
        return None

    def tensors(kind: str, values: Any) -> Tensors:
        paths = {
            value.name: folder / f"test_data_set_0/{kind}_{i}.pb" for i, value in enumerate(values)
        }
        return {
            name: onnx.numpy_helper.to_array(onnx.load_tensor(path)) for name, path in paths.items()
        }

    test = NodeTest(folder, tensors("input", graph.input), tensors("output", graph.output))
    arrays = [*test.inputs.values(), *test.expected.values()]
    if not all(array.dtype.isbuiltin == 1 and array.dtype.kind in "biuf" for array in arrays):
        return None
    try:
        for name, actual in Reference(folder / "model.onnx")(test.inputs).items():
            np.testing.assert_allclose(
                actual, test.expected[name], rtol=1e-3, atol=1e-7, strict=True
            )
    except Exception:  # The runtime's errors have no narrower common class.
        return None
    return test


def freeze(test: NodeTest, folder: Path) -> tuple[Path, Path]:
    model = onnx.load(test.folder / "model.onnx")
    for parameter in model.graph.input[1:]:
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(test.inputs[parameter.name], parameter.name)
        )
    del model.graph.input[1:]
    model.ir_version = max(model.ir_version, 4)
    onnx.save(model, folder / "model.onnx")
    write_case(
        folder / "case",
        {value.name: test.inputs[value.name] for value in model.graph.input},
        test.expected,
    )
    return folder / "model.onnx", folder / "case"


def device_ops(steps: list[Any]) -> Iterator[str]:
    for step in steps:
        yield from step["ops"] if step["kind"] == "device" else device_ops(step["steps"])


def run(target: str, frozen: bool, test: NodeTest) -> Outcome:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model, case = (
            freeze(test, folder)
            if frozen
            else (test.folder / "model.onnx", test.folder / "test_data_set_0")
        )
        flags = ["--keep-crumbs"] if frozen else []
        bundle = folder / "test.seam"
        result = seam(
            "pack",
            model,
            "--target",
            target,
            "--samples",
            case,
            "--no-convert",
            "--json",
            "-o",
            bundle,
            *flags,
        )
        if result.returncode == 0:
            ops = set(device_ops(json.loads(result.stdout)["steps"]))
            result = seam("verify", bundle, case, "--device", "cpu", "--threads", 1)
            if result.returncode == 0:
                return Outcome(device_ops=ops)
        last_line = (result.stdout + result.stderr).strip().splitlines()[-1]
        return Outcome(failure=f"{test.folder.name} ({result.returncode}): {last_line}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", action="append")
    parser.add_argument("--only", default="*", help="a pattern for the tests' names")
    options = parser.parse_args()

    folders = sorted(TESTS.glob(options.only))
    tests = [test for folder in folders if (test := read(folder))]
    print(f"{len(folders)} tests; ONNX Runtime passes {len(tests)} with numeric tensors")
    failed = not tests
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as workers:
        for target in options.target or ["rdk-x3", "ascend-310b"]:
            untested = {
                line.split()[0] for line in seam("info", "--target", target).stdout.splitlines()
            }
            listed = len(untested)
            for frozen in (False, True):
                outcomes = list(workers.map(partial(run, target, frozen), tests))
                failures = [outcome.failure for outcome in outcomes if outcome.failure]
                reached = [outcome.device_ops for outcome in outcomes if outcome.device_ops]
                untested = untested.difference(*reached)
                form = "frozen" if frozen else "as it is"
                print(
                    f"{target}, {form}: {len(tests) - len(failures)} pass, {len(failures)} fail, "
                    f"{len(reached)} have a device step"
                )
                print(*(f"  {failure}\n" for failure in failures), sep="", end="", flush=True)
                failed |= bool(failures)
            print(
                f"{target}: of {listed} operators in its table, untested:",
                *sorted(untested) or ["none"],
            )
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
