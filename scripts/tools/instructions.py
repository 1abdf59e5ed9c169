"""Counts the instructions that the board's daemon spends on one request, under QEMU."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import grpc

from tools.harness import ROOT, serve

WARM_UP_REQUESTS, COUNTED_REQUESTS = 4, 10


def instructions_per_request(checkout: Path, bundle: Path, request: Any) -> float:
    """With the checkout's board build. The stand-in repeats an answer, which costs nothing."""
    for script, *arguments in (
        ["setup", "--counting-qemu"],
        ["build", "host", "instruction_counter"],
        ["build", "board", "seam", "standins"],
    ):
        subprocess.run([ROOT / "scripts" / script, *arguments], check=True, stdout=sys.stderr)
    [plugin] = (ROOT / "build/host").rglob("libinstruction_counter.so")
    with tempfile.NamedTemporaryFile() as counter:
        counter.truncate(8)
        program = [
            *("env", f"SEAM_INSTRUCTION_COUNT={counter.name}", "SEAM_STANDIN_BPU_MICROSECONDS=1"),
            str(ROOT / ".deps/counting-qemu/bin/qemu-execve-aarch64"),
            *("-cpu", "cortex-a53", "-plugin", str(plugin)),
            *("-E", f"LD_LIBRARY_PATH={ROOT}/build/board/sdk/rdk-x5"),
            str(checkout / "build/board/bin/seam"),
        ]
        with (
            serve(bundle, program=program) as daemon,
            grpc.insecure_channel(daemon.address) as line,
        ):
            infer = line.unary_unary("/inference.GRPCInferenceService/ModelInfer")

            def count_after(requests: int) -> int:
                for _ in range(requests):
                    infer(request.SerializeToString())
                return int.from_bytes(Path(counter.name).read_bytes(), sys.byteorder)

            before = count_after(WARM_UP_REQUESTS)
            return (count_after(COUNTED_REQUESTS) - before) / COUNTED_REQUESTS
