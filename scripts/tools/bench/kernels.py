"""The loop driver, and the conversions at a device's edge."""

import subprocess
from pathlib import Path

from tools.harness import BOARD, ROOT


def kernels_row(_folder: Path, _rounds: int) -> None:
    lines = subprocess.check_output(ROOT / "build/host/bin/kernel_bench", text=True).splitlines()
    times = {name: float(microseconds) for name, microseconds in map(str.split, lines)}
    own, peer = times["loop/seam"], times["loop/peer"]
    print(f"Loop: {own / 1000:.2f} us an iteration, {own / peer:.2f} times ONNX Runtime's own")
    for name in ("quantize", "dequantize", "pad"):
        own, peer = (times[f"{name}/{who}"] / times["memcpy"] for who in ("seam", "peer"))
        print(f"{name}: {own:.2f} times memcpy's {times['memcpy']:.0f} us; ONNX Runtime {peer:.2f}")


def neon_row(_folder: Path, _rounds: int) -> None:
    def instructions(form: str, kernel: str) -> int:
        tracing = [*BOARD[:-1], "-one-insn-per-tb", "-d", "exec,nochain", "-D", "/dev/stdout"]
        # Only the program lies this low. Tracing the loader would take minutes.
        tracing += ["-dfilter", "0..0xffffffff"]
        with subprocess.Popen(
            [*tracing, ROOT / f"build/board/bin/boundary_{form}", kernel], stdout=subprocess.PIPE
        ) as qemu:
            return int(subprocess.check_output(["wc", "-l"], stdin=qemu.stdout))

    subprocess.run(
        [ROOT / "scripts/build", "board", "boundary_neon", "boundary_scalar"],
        check=True,
        capture_output=True,
    )
    for form in ("neon", "scalar"):
        idle = instructions(form, "none")
        counts = {
            kernel: round((instructions(form, kernel) - idle) / (64 * 80 * 80), 2)
            for kernel in ("quantize", "dequantize", "pad")
        }
        print(f"Instructions an element under QEMU, {form}: {counts}")
