"""The daemon's one memory budget."""

import os
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
from PIL import Image
from tritonclient.utils import InferenceServerException

from conftest import floats, write_model
from tools import siege, unruly
from tools.harness import infer, seam, serve, wait_until

# A sanitizer holds on to what is freed.
MEASURABLE = os.environ.get("SEAM_PRESET") != "asan"
INFER = f"{unruly.SERVICE}/ModelInfer"


@pytest.fixture(scope="module")
def four(tmp_path_factory):
    folder = tmp_path_factory.mktemp("four")
    for name, graph in siege.MODELS.items():
        write_model(folder / f"{name}.onnx", graph)
    return folder


def megabytes(count):
    return unruly.encode_request("any", {"x": np.zeros(count << 18, np.float32)})


def status_of(address, request, **options):
    with unruly.own_channel(address) as channel:
        return channel.unary_unary(INFER).future(request, timeout=60, **options).code().name


def test_a_stream_whose_replies_are_not_read_takes_little_and_keeps_nobody_out(four):
    with serve(four) as daemon, triton.InferenceServerClient(daemon.address) as client:
        idle = daemon.memory()

        def runs():
            return client.get_inference_statistics("wide").model_stats[0].execution_count

        with unruly.unread_stream(daemon.address, unruly.encode_request("wide", {"x": floats(1)})):
            wait_until(runs)
            time.sleep(0.5)
            assert runs() <= 10
            assert infer(client, "wide", {"x": floats(1)})["y"].shape == (2 << 20,)
        assert not MEASURABLE or daemon.memory("VmHWM") - idle < 128


def test_large_messages_stay_within_the_budget_which_then_goes_back(four):
    with serve(four, "--max-memory-mb", 256) as daemon, ThreadPoolExecutor(8) as pool:
        idle = daemon.memory()
        requests = [megabytes(120), megabytes(25)] * 12
        statuses = list(pool.map(lambda request: status_of(daemon.address, request), requests))
        assert set(statuses[::2]) == {"RESOURCE_EXHAUSTED"}
        assert set(statuses[1::2]) <= {"OK", "RESOURCE_EXHAUSTED"}
        assert status_of(daemon.address, megabytes(25)) == "OK"
        if MEASURABLE:
            assert daemon.memory("VmHWM") - idle < 256 * 1.15
            wait_until(lambda: daemon.memory() - idle < 40, seconds=10)


def test_oversized_messages_cost_other_clients_nothing(four):
    with (
        serve(four, "--max-memory-mb", 1024) as daemon,
        unruly.idle_connections(daemon.address, 1, unruly.GREETING) as [bystander],
    ):
        assert status_of(daemon.address, megabytes(600)) == "RESOURCE_EXHAUSTED"
        bystander.settimeout(0.2)
        with pytest.raises(TimeoutError):  # A closed connection would end the loop.
            while bystander.recv(4096):
                pass


def test_a_caller_without_the_token_is_refused_before_its_message_is_read(four, tmp_path):
    (tmp_path / "token").write_text("0123456789")
    with serve(four, "--token-file", tmp_path / "token") as daemon:
        idle = daemon.memory()
        assert status_of(daemon.address, megabytes(200)) == "UNAUTHENTICATED"
        assert not MEASURABLE or daemon.memory("VmHWM") - idle < 20


def test_a_compressed_message_counts_at_its_real_size(four):
    with serve(four, "--max-message-mb", 8) as daemon:
        idle = daemon.memory()
        for compression in (grpc.Compression.Gzip, grpc.Compression.Deflate):
            statuses = [
                status_of(daemon.address, megabytes(size), compression=compression)
                for size in (1, 100)
            ]
            assert statuses == ["OK", "RESOURCE_EXHAUSTED"]
        assert status_of(daemon.address, zlib.compress(b"no message")) == "INVALID_ARGUMENT"
        assert not MEASURABLE or daemon.memory("VmHWM") - idle < 30


def test_runs_and_decoded_pictures_count(tmp_path):
    (store := tmp_path / "store").mkdir()
    write_model(store / "grow.onnx", "(float[1] x, int64[1] n) => (y) { y = Expand(x, n) }")
    model = write_model(tmp_path / "see.onnx", "(float[1, 3, 4, 4] x) => (y) { y = Neg(x) }")
    seam("pack", model, "--target", "cpu", "--image", "rgb", "-o", store / "see.seam")
    Image.new("RGB", (6000, 6000)).save(tmp_path / "large.png")
    picture = np.array([(tmp_path / "large.png").read_bytes()], object)
    with (
        serve(store, "--max-memory-mb", 64) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):
        for name, inputs in [
            ("grow", {"x": floats(1), "n": np.int64([20 << 20])}),
            ("see", {"x": picture}),
        ]:
            with pytest.raises(InferenceServerException, match="RESOURCE_EXHAUSTED"):
                infer(client, name, inputs)
        for _ in range(10):
            infer(client, "grow", {"x": floats(1), "n": np.int64([4 << 20])})


def test_a_model_that_cannot_fit_is_refused_with_its_need(tmp_path):
    graph = "(float[1, 2048] x) => (y) { y = MatMul(x, w) }"
    heavy = write_model(tmp_path / "heavy.onnx", graph, w=floats(2048, 2048))
    seam("pack", heavy, "--target", "cpu", "-o", tmp_path / "heavy.seam")
    broad = write_model(tmp_path / "broad.onnx", "(float[4096, 4096] x) => (y) { y = Neg(x) }")
    for model, need in [(heavy, 65), (tmp_path / "heavy.seam", 49), (broad, 129)]:
        refusal = seam("serve", model, "--max-memory-mb", 40, "--listen", "127.0.0.1:0").stderr
        assert f"needs about {need} MiB" in refusal and "--max-memory-mb" in refusal
