"""Commands at the shell."""

import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np

from tools.bench.measure import medians, seconds_of, write_model, write_samples
from tools.harness import ON_X5, ROOT, seam, serve, write_case


def verify_row(folder: Path, rounds: int) -> None:
    model = write_model(folder / "m.onnx", "(float[?, ?, ?] x) => (y) { y = Identity(x) }")
    x = np.random.default_rng(0).standard_normal((1, 100, 10**6), np.float32)
    write_case(folder / "case", {"x": x}, {"y": x * np.float32(1.00001)})

    def with_numpy() -> object:
        actual = np.load(folder / "case/inputs.npz")["x"].astype(np.float64)
        expected = np.load(folder / "case/expected.npz")["y"].astype(np.float64)
        error, size = np.abs(actual - expected), np.abs(expected)
        a, e = actual.ravel(), expected.ravel()
        channels = np.einsum("ncx,ncx->c", error, error) / np.einsum("ncx,ncx->c", size, size)
        outside = np.count_nonzero(error > 1e-3 * size + 1e-5 * size.max())
        counts = outside, np.count_nonzero(np.isnan(a)), np.count_nonzero(np.isinf(a))
        return (
            error.argmax(),
            error.mean(),
            np.linalg.norm(error),
            a @ e,
            a @ a,
            e @ e,
            channels,
            counts,
        )

    def with_seam() -> None:
        seam("verify", model, folder / "case").check_returncode()

    times = medians(
        rounds, {"seam": partial(seconds_of, with_seam), "numpy": partial(seconds_of, with_numpy)}
    )
    print(f"Verify: {times['seam']:.2f} s, {times['numpy'] / times['seam']:.1f} times NumPy")


def start_row(folder: Path, rounds: int) -> None:
    model = write_model(folder / "m.onnx", "(float[16] x) => (y) { y = Relu(x) }")
    subprocess.run(
        ["cmake", "--install", ROOT / "build/host", "--prefix", folder],
        check=True,
        capture_output=True,
    )
    runs = []
    for _ in range(rounds):
        start = time.perf_counter()
        with serve(model, program=[str(folder / "bin/seam")]) as daemon:
            runs.append((1e3 * (time.perf_counter() - start), daemon.memory()))
    print("Start: ready in {:.0f} ms, and {:.0f} MiB resident".format(*np.median(runs, 0)))


def repack_row(folder: Path, _rounds: int) -> None:
    """A wrapper times the real hb_mapper, and the vendor's Python."""
    model = write_model(
        folder / "m.onnx",
        """(float[1, 16, 64, width] x) => (y) { a = Conv(x, w) b = Relu(a) c = Sin(b) d = Conv(c, w)
        y = Relu(d) }""",
        w=np.random.default_rng(0).normal(0, 0.1, (16, 16, 3, 3)).astype(np.float32),
    )
    random = np.random.default_rng(0)
    inputs = [{"x": random.standard_normal((1, 16, 64, 32), np.float32)} for _ in range(20)]
    log = folder / "conversions"
    flags = ["--target=rdk-x5", "--samples", write_samples(folder, inputs), "--jobs=1", "--cpu=Sin"]
    timer = folder / "timed"
    timer.write_text(f'TIMEFORMAT=%R; {{ time "$@" 2>&3; }} 3>&2 2>>{log}')
    timed = f"bash {timer} {ROOT}/.deps/horizon/bin"
    flags += [f"--converter={timed}/hb_mapper", f"--converter-python={timed}/python"]
    flags += ["-o", folder / "m.seam"]
    program = ("env", f"XDG_CACHE_HOME={folder}", *ON_X5)

    def pack(*changes: str) -> str:
        log.write_text("")
        whole = seconds_of(
            lambda: seam("pack", model, *flags, *changes, program=program).check_returncode()
        )
        calls = [float(line) for line in log.read_text().split()]
        return f"{len(calls)} calls, {whole:.1f} s, {whole - sum(calls):.2f} s of it outside them"

    print("Pack, two buckets:", pack("--dim=width=32,48"))
    print("With one bucket changed:", pack("--dim=width=32,64"))
