"""Limits, deadlines, statistics and recovery, as a client and an operator see them."""

import queue

import numpy as np
import pytest
import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException

from conftest import MODELS, write_model
from tools.harness import infer, seam, serve, triton_inputs, wait_until, write_case

SDK = "standin/ascend-310b"
ROW = {"x": np.float32([[1, -2, 3]])}


def pack(folder, graph, *flags, post=None):
    if post:
        flags = (*flags, "--post", write_model(folder / "tail.onnx", post))
    model = write_model(folder / "m.onnx", graph)
    result = seam("pack", model, "--target", "cpu", "-o", folder / "m.seam", *flags)
    assert result.returncode == 0, result.stderr
    return folder / "m.seam"


def spin(trips):
    return {"trips": np.array(trips, np.int64), "x": np.zeros((200, 200), np.float32)}


def test_a_tail_that_reuses_a_name_is_recorded_and_verified_by_its_own_output(tmp_path):
    bundle = pack(
        tmp_path,
        "(float[n, 3] x) => (y) { y = Neg(x) }",
        post="(float[n, 3] a) => (y) { y = Relu(a) }",
    )
    write_case(tmp_path / "right", ROW, {"y": np.float32([[0, 2, 0]])})
    write_case(tmp_path / "wrong", ROW, {"y": -ROW["x"]})
    assert [seam("verify", bundle, tmp_path / case).returncode for case in ("right", "wrong")] == [
        0,
        1,
    ]
    with serve(bundle) as daemon:
        samples = ("--samples", tmp_path / "right", "-o", tmp_path / "cases")
        assert seam("record", "m", "--server", daemon.address, *samples).returncode == 0
    recorded = np.load(tmp_path / "cases/right/expected.npz")
    assert recorded["y"].tolist() == [[0, 2, 0]] and recorded["main/y"].tolist() == [[-1, 2, -3]]


def test_verify_skips_no_check_in_silence(tmp_path):
    bundle = pack(tmp_path, "(float[1, 3] x) => (y) { y = Neg(x) }")
    write_case(tmp_path / "case", ROW, {"y": -ROW["x"]})
    mistyped = seam("verify", bundle, tmp_path / "case", "--tolerance", "yy=rel:0")
    assert mistyped.returncode == 1 and "--tolerance yy" in mistyped.stdout
    assert (
        "Not checked: in a batch" in seam("verify", bundle, tmp_path / "case", "--in-batch").stdout
    )


def test_a_label_with_an_unknown_origin_is_refused(tmp_path):
    bundle = pack(tmp_path, "(float[1, 3] x) => (y) { y = Neg(x) }")
    write_case(tmp_path / "case", ROW, {"y": -ROW["x"]})
    (tmp_path / "case/reference.txtpb").write_text("format_version: 1 origin: -1")
    result = seam("verify", bundle, tmp_path / "case")
    assert result.returncode == 2 and "reference.txtpb: the origin -1" in result.stderr


def test_padding_counts_against_the_memory_limit(tmp_path):
    graph = "(float[b, n] x) => (y) <int64 first = {0}> { y = Gather<axis = 1>(x, first) }"
    bundle = pack(tmp_path, graph, "--dim", "n=300000")
    result = seam("run", bundle, "-i", "x=[[1,2,3]]", "--max-request-mb", 1)
    assert result.returncode == 2 and "--max-request-mb" in result.stderr


def test_a_long_loop_holds_up_nobody(models):
    with (
        serve(models, "--threads", 1, "--max-trips", 10**12) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):
        endless = client.async_infer("spin", triton_inputs(spin(10**12)), lambda result, error: 0)
        wait_until(lambda: "cpu" in seam("info", "spin", "--server", daemon.address).stdout)
        try:
            assert infer(client, "spin", spin(1), client_timeout=30)["y"].shape == (200, 200)
            with pytest.raises(InferenceServerException, match="the request's deadline passed"):
                infer(client, "spin", spin(10**12), timeout=50_000, client_timeout=30)
        finally:
            endless.cancel()


def test_statistics_count_requests(tmp_path):
    bundle = pack(
        tmp_path,
        "(int64[n] i) => (k) { k = Abs(i) }",
        "--dim",
        "n=2",
        post="(int64[n] k) => (y) <float[2] t = {5, 6}> { m = Neg(k) y = Gather(t, m) }",
    )
    with serve(bundle) as daemon, triton.InferenceServerClient(daemon.address) as client:
        infer(client, "m", {"i": np.zeros(6, np.int64)})
        with pytest.raises(InferenceServerException, match="post"):
            infer(client, "m", {"i": np.int64([9])})
        totals = client.get_inference_statistics("m").model_stats[0].inference_stats
        assert (totals.success.count, totals.fail.count) == (1, 1)


def test_a_model_without_state_refuses_a_sequence(client):
    with pytest.raises(InferenceServerException, match="has no state"):
        infer(client, "double", ROW, sequence_id=7, sequence_start=True)


def test_the_cpu_fallback_survives_a_new_bundle_in_the_folder(project):
    write_model(project.model, "(float[n, t] x) => (y) { y = Tanh(x) }")
    project.pack("--dim", "t=2", "--oversize", "cpu", samples=False)
    with (
        serve(project.bundle, program=project.program) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):
        write_model(project.model, "(float[n, t] x) => (y) { y = Sigmoid(x) }")
        project.pack("--dim", "t=2", samples=False)
        np.testing.assert_allclose(infer(client, "m", ROW)["y"], np.tanh(ROW["x"]), rtol=1e-5)


def test_timeouts_leave_the_daemon_in_service(project, monkeypatch):
    write_model(project.model, "(float[1, 3] x) => (y) { y = Tanh(x) }")
    project.pack(samples=False)
    monkeypatch.setenv("SEAM_STANDIN_FOLDER", str(project.folder))
    with (
        serve(project.bundle, program=project.program) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):
        for _ in range(20):
            (project.folder / "late").touch()
            with pytest.raises(InferenceServerException, match="timed out") as failure:
                infer(client, "m", ROW)
            assert client.is_server_ready() and "UNAVAILABLE" in failure.value.status()
            (project.folder / "late").unlink()
            np.testing.assert_allclose(infer(client, "m", ROW)["y"], np.tanh(ROW["x"]), atol=1e-3)


def test_stopping_waits_for_a_request_whose_stream_has_ended(tmp_path, monkeypatch):
    # With these, glibc overwrites freed memory at once, so that a use of it shows.
    monkeypatch.setenv("MALLOC_PERTURB_", "165")
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0")
    products = " ".join(f"p{i + 1} = MatMul(p{i}, p0)" for i in range(8))
    write_model(
        tmp_path / "slow.onnx",
        f"""(float[1] x, int64[2] size) => (y) {{
            p0 = Expand(x, size) {products} y = ReduceMax(p8)
        }}""",
    )
    write_model(tmp_path / "spin.onnx", MODELS["spin"])
    errors = queue.SimpleQueue()
    with (
        serve(tmp_path, "--threads", 2) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):
        client.start_stream(
            lambda result, error: errors.put(error), headers={"triton_grpc_error": "true"}
        )
        slow = {"x": np.float32([0]), "size": np.int64([2000, 2000])}
        client.async_stream_infer("spin", triton_inputs(spin(10**6)), timeout=200_000)
        client.async_stream_infer("slow", triton_inputs(slow))
        assert "deadline" in str(errors.get(timeout=60))
        client.stop_stream(cancel_requests=True)
