"""One caller, through each way that a request comes in."""

import queue
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tritonclient.grpc as triton

from tools import minilm
from tools.bench.measure import CORES, calls_per_second, medians, rate, write_model, write_samples
from tools.decoding import run_with_optimum
from tools.harness import ROOT, TEST_TOOLS, Reference, infer, seam, serve, triton_inputs
from tools.triton_peer import serve_on_triton

EXPORT_RESNET = """import sys, timm, torch
model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
inputs = (torch.zeros(1, 3, 224, 224),)
torch.onnx.export(model, inputs, sys.argv[1], input_names=["x"], external_data=False)
"""


def alone_row(folder: Path, rounds: int) -> None:
    resnet = ROOT / "build/zoo/resnet18.onnx"
    if not resnet.exists():
        resnet.parent.mkdir(exist_ok=True)
        run_with_optimum("-c", EXPORT_RESNET, resnet)
    random = np.random.default_rng(0)
    for name, model, inputs in [
        ("MiniLM", minilm.download(), minilm.sentence(random, 128)),
        ("ResNet18", resnet, {"x": random.standard_normal((1, 3, 224, 224), np.float32)}),
    ]:
        flags = ("--samples", write_samples(folder / name, [inputs]), "--seconds", 1)
        with serve(model) as daemon:
            rates = medians(
                rounds,
                {
                    "peer": partial(calls_per_second, partial(Reference(model, CORES), inputs)),
                    "daemon": partial(rate, daemon.address, model.stem, *flags),
                    "in-process": partial(rate, "", str(model), *flags),
                },
            )
        shares = ", ".join(f"{who} {rates[who] / rates['peer']:.2f}" for who in list(rates)[1:])
        print(f"{name} alone, beside ONNX Runtime's {rates['peer']:.0f}/s on all cores: {shares}")


def relu_row(folder: Path, rounds: int) -> None:
    model = write_model(folder / "m.onnx", "(float[16] x) => (float[16] y) { y = Relu(x) }")
    with (
        serve(model) as daemon,
        serve_on_triton(model, 1) as triton,
        subprocess.Popen(
            ROOT / "build/host/bin/echo_server", stdout=subprocess.PIPE, text=True
        ) as echo,
    ):
        try:
            assert echo.stdout
            servers = {
                "seam": daemon.address,
                "triton": triton,
                "echo": echo.stdout.readline().strip(),
            }
            rates = medians(
                rounds,
                {name: partial(rate, at, "m", "--seconds", 1) for name, at in servers.items()},
            )
        finally:
            echo.kill()
    print(
        f"Relu: {rates['seam']:.0f}/s, {rates['seam'] / rates['triton']:.2f} times Triton,", end=" "
    )
    print(f"{rates['echo'] / rates['seam']:.2f} times the echo's {1e6 / rates['echo']:.0f} us")


def tensor_row(folder: Path, rounds: int) -> None:
    for rows in (1, 10):
        sizes = f"float[{rows}, 3, 640, 640]"
        model = write_model(folder / "m.onnx", f"({sizes} x) => ({sizes} y) {{ y = Relu(x) }}")
        inputs = {"x": np.ones((rows, 3, 640, 640), np.float32)}
        with serve(model) as daemon, serve_on_triton(model, 1) as peer, ExitStack() as clients:
            contenders = {}
            for name, address in {"seam": daemon.address, "triton": peer}.items():
                client = clients.enter_context(triton.InferenceServerClient(address))
                call = partial(client.infer, "m", triton_inputs(inputs))
                np.testing.assert_array_equal(call().as_numpy("y"), inputs["x"])
                contenders[f"Python {name}"] = partial(calls_per_second, call)
                contenders[f"C++ {name}"] = partial(rate, address, "m", "--seconds", 1)
            rates = medians(rounds, contenders)
        for language in ("C++", "Python"):
            own, other = rates[f"{language} seam"], rates[f"{language} triton"]
            size = inputs["x"].nbytes / 1e6
            print(f"{size:.1f} MB from {language}: {own:.0f}/s, {own / other:.2f} times Triton")


def picture_row(folder: Path, rounds: int) -> None:
    random = np.random.default_rng(0)
    coarse = cv2.resize(random.integers(0, 256, (54, 96, 3), np.uint8), (1920, 1080))
    frame = cv2.add(coarse, random.integers(0, 12, coarse.shape, np.uint8))
    jpeg = cv2.imencode(".jpg", frame)[1]
    nv12 = random.integers(0, 256, (1620, 1920), np.uint8)

    def with_opencv(bgr: Any) -> Any:
        return cv2.dnn.blobFromImage(bgr, 1 / 255, (640, 640), swapRB=True)

    # The model that is timed answers with one row of pixels.
    for name, node in {"whole": "Identity(x)", "m": "Gather<axis = 2>(x, zero)"}.items():
        graph = f"(float[1, 3, 640, 640] x) => (y) <int64 zero = {{0}}> {{ y = {node} }}"
        flags = ("--target=cpu", "--image=rgb", "--std=255", "-o", folder / f"{name}.seam")
        seam("pack", write_model(folder / "source.model", graph), *flags).check_returncode()
    with serve(folder) as daemon, triton.InferenceServerClient(daemon.address) as client:
        encoded = {"x": np.array([jpeg.tobytes()], object)}
        expected = with_opencv(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
        levels = 255 * np.abs(infer(client, "whole", encoded)["y"] - expected).max()
        call = partial(client.infer, "m")
        as_nv12 = {"seam_frame_format": "nv12"}
        calls: dict[str, Callable[[], object]] = {
            "JPEG seam": partial(call, triton_inputs(encoded)),
            "JPEG peer": lambda: with_opencv(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)),
            "NV12 seam": partial(call, triton_inputs({"x": nv12[None]}), parameters=as_nv12),
            "NV12 peer": lambda: with_opencv(cv2.cvtColor(nv12, cv2.COLOR_YUV2BGR_NV12)),
        }
        rates = medians(rounds, {who: partial(calls_per_second, c) for who, c in calls.items()})
    for kind in ("JPEG", "NV12"):
        own, peer = rates[f"{kind} seam"], rates[f"{kind} peer"]
        print(f"1080p {kind}: {own:.0f}/s with gRPC, {own / peer:.2f} times OpenCV in-process")
    print(f"The JPEG's pixels differ from OpenCV's by {levels:.2f} of a level at most")


def doors_row(folder: Path, rounds: int) -> None:
    """Python's client, and a model that does next to nothing."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=seam -addext subjectAltName=IP:127.0.0.1"
    command = [
        str(TEST_TOOLS / "openssl"),
        *request.split(),
        "-keyout",
        str(key),
        "-out",
        str(certificate),
    ]
    subprocess.run(command, check=True, capture_output=True)
    graph = "(float[n] x, float[1] s) => (y, t) { y = Relu(x) t = Neg(s) }"
    model, bundle = write_model(folder / "m.onnx", graph), folder / "m.seam"
    seam("pack", model, "--target=cpu", "--state=t=s", "-o", bundle).check_returncode()
    answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
    with ExitStack() as stack:

        def connect(*flags: object, listen: str = "127.0.0.1:0", **options: Any) -> Any:
            daemon = stack.enter_context(serve(bundle, *flags, listen=listen))
            return stack.enter_context(triton.InferenceServerClient(daemon.address, **options))

        plain = connect()
        local = connect(listen=f"unix:{folder}/socket")
        secure = connect(
            "--tls-cert", certificate, "--tls-key", key, ssl=True, root_certificates=certificate
        )
        plain.start_stream(lambda result, error: answers.put(error or result))

        def on_stream(inputs: list[Any]) -> None:
            plain.async_stream_infer("m", inputs)
            answers.get().get_response()

        for size in (16, 2**18):
            inputs = triton_inputs({"x": np.ones(size, np.float32), "s": np.ones(1, np.float32)})
            plain.infer("m", inputs, sequence_id=1, sequence_start=True)
            calls = {
                "unary": partial(plain.infer, "m", inputs),
                "stream": partial(on_stream, inputs),
                "Unix socket": partial(local.infer, "m", inputs),
                "TLS": partial(secure.infer, "m", inputs),
                "sequence": partial(plain.infer, "m", inputs[:1], sequence_id=1),
            }
            timed = {door: partial(calls_per_second, call, 0.3) for door, call in calls.items()}
            times = [f"{door} {1e6 / r:.0f} us" for door, r in medians(rounds, timed).items()]
            print(f"{4 * size} bytes each way:", ", ".join(times))
