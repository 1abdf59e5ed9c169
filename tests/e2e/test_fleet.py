"""Several daemons, other people's clients, and a long run."""

import json
import os
import queue
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
from tritonclient.grpc import service_pb2, service_pb2_grpc

from conftest import floats, keep_calling, write_model
from tools import unruly
from tools.harness import HOST, ROOT, free_port, infer, peers, seam, serve, wait_until, write_case

SDK = "standin/ascend-310b"
SOAK = int(os.environ.get("SEAM_SOAK", 6000))


def balance_three(stack, project):
    """Returns the daemons, and the balancer's address before theirs."""
    daemons = [
        stack.enter_context(serve(project.bundle, program=project.program)) for _ in range(3)
    ]
    addresses = [f"127.0.0.1:{free_port()}", *(daemon.address for daemon in daemons)]
    config = (ROOT / "examples/haproxy.cfg").read_text()
    for number, address in enumerate(addresses):
        config = config.replace(f"127.0.0.1:800{number}", address)
    (project.folder / "haproxy.cfg").write_text(config)
    balancer = stack.enter_context(
        subprocess.Popen(["haproxy", "-f", project.folder / "haproxy.cfg"])
    )
    stack.callback(balancer.kill)
    wait_until(lambda: seam("info", "--server", addresses[0]).returncode == 0)
    return daemons, addresses


def test_the_balancer_keeps_each_sequence_on_one_board(project):
    write_model(project.model, "(float[1] x, float[1] s) => (y, t) { t = Add(s, x) y = Neg(t) }")
    project.pack("--state=t=s", samples=False)
    sequences = [*range(1, 8), 300, 2**40, *(f'caller "{n}"' for n in range(3)), "a", "b"]
    with ExitStack() as stack:
        _, addresses = balance_three(stack, project)
        client, *boards = (stack.enter_context(triton.InferenceServerClient(a)) for a in addresses)
        for step in range(4):
            for sequence in sequences:
                flags = {"sequence_id": sequence, "sequence_start": step == 0}
                assert infer(client, "m", {"x": np.float32([1])}, **flags) == {"y": -step - 1}
        for board in boards:
            assert board.get_inference_statistics("m").model_stats[0].inference_count > 0


def test_three_daemons_lose_no_request_when_one_is_killed(project, monkeypatch):
    write_model(project.model, "(float[n, 1] x) => (y) { y = Neg(x) }")
    project.pack(samples=False)
    monkeypatch.setenv("SEAM_STANDIN_SLEEP", "5000 0")
    with ExitStack() as stack:
        daemons, addresses = balance_three(stack, project)
        client, victim = (
            stack.enter_context(triton.InferenceServerClient(address)) for address in addresses[:2]
        )

        with keep_calling(
            lambda: infer(client, "m", {"x": np.float32([[2]])})["y"].item(), 12
        ) as answers:
            wait_until(
                lambda: victim.get_inference_statistics("m").model_stats[0].inference_count > 50
            )
            daemons[0].process.kill()
            daemons[0].process.wait()
            # Past the point at which its health checks have failed.
            enough = len(answers) + 800
            wait_until(lambda: len(answers) > enough)
        assert set(answers) == {-2}
        assert seam("push", project.bundle, "--server", addresses[0]).returncode == 2


def test_push_and_verify_report_for_each_board(models, tmp_path):
    seam("pack", models / "double.onnx", "--target", "cpu", "-o", tmp_path / "m.seam")
    write_case(tmp_path / "case", {"x": floats(1, 2)}, {"y": 2 * floats(1, 2)})
    (tmp_path / "a").mkdir()
    with serve(tmp_path / "a") as first, serve(models / "echo.onnx") as second:
        servers = ("--server", first.address, "--server", second.address)
        pushed = seam("push", tmp_path / "m.seam", *servers)
        assert (
            pushed.returncode == 2
            and f"{first.address} serves 'm'" in pushed.stdout
            and "nowhere to put it" in pushed.stdout
        )
        report = json.loads(seam("verify", "m", tmp_path / "case", *servers, "--json").stdout)
    assert not report["passed"]
    assert [(board["server"], board["passed"]) for board in report["boards"]] == [
        (first.address, True),
        (second.address, False),
    ]


def test_the_example_in_cpp(daemon):
    client = Path(HOST[0]).with_name("example_client")
    assert subprocess.check_output([client, daemon.address, "double"], text=True) == "2\n4\n"


def analyze(daemon, flags):
    # It needs a newer glibc than Debian 12's.
    libraries = ROOT / ".deps/sysroot-x86_64/usr/lib/x86_64-linux-gnu"
    [analyzer] = (peers() / "nvidia/perf_analyzer").rglob("bin/perf_analyzer")
    command = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries, analyzer]
    flags += " -i grpc --concurrency-range 4 -p 300 -s 999"
    return subprocess.check_output([*command, "-u", daemon.address, *flags.split()], text=True)


@pytest.mark.slow
def test_stock_perf_analyzer_and_grpcurl(daemon):
    request = {
        "model_name": "lookup",
        "inputs": [
            {"name": "ids", "datatype": "INT64", "shape": [1], "contents": {"int64_contents": [1]}}
        ],
    }
    grpcurl = [peers() / "bin/grpcurl", "-plaintext", "-d", json.dumps(request), daemon.address]
    reply = json.loads(
        subprocess.check_output([*grpcurl, "inference.GRPCInferenceService/ModelInfer"])
    )
    assert reply["raw_output_contents"] == ["AADAQA=="]  # 6.0

    assert "infer/sec" in analyze(daemon, "-m double --shape x:8")


@pytest.mark.slow
def test_perf_analyzer_drives_sequences(tmp_path):
    graph = "(float[n, 2] x, float[n, 2] s) => (y, t) { t = Add(s, x) y = Neg(t) }"
    model, bundle = write_model(tmp_path / "m.onnx", graph), tmp_path / "m.seam"
    seam("pack", model, "--target=cpu", "--state=t=s", "-o", bundle).check_returncode()
    with serve(bundle) as daemon:
        assert "seq/sec" in analyze(daemon, "-m m --sequence-length 5")


def soak_request(number):
    """Every element says which request it is. One in 50 is malformed."""
    shape = (1 + number % 3, 1 + number % 8)
    data = np.full(shape, number % 2000, np.float32).tobytes()
    request = service_pb2.ModelInferRequest(model_name="m", id=str(number))
    request.inputs.add(name="x", datatype="FP32", shape=shape)
    request.raw_input_contents.append(data[1:] if number % 50 == 7 else data)
    return request, np.full(shape, -(number % 2000), np.float32)


def test_a_soak_answers_everything_once_and_leaks_nothing(project, monkeypatch):
    """SEAM_SOAK=200000 is the long form."""
    write_model(project.model, "(float[n, t] x) => (y) { a = Neg(x) b = Abs(a) y = Neg(b) }")
    project.pack("--dim", "n=2,8", "--dim", "t=4,8", "--cpu", "Abs", samples=False)
    monkeypatch.setenv("SEAM_STANDIN_FAIL_EVERY", "101")
    monkeypatch.setenv("SEAM_STANDIN_FOLDER", str(project.folder))
    outcomes, finished, marks = Counter(), queue.SimpleQueue(), []

    def collect():
        number, expected, call = finished.get()
        outcomes[code := "CANCELLED" if call.cancelled() else call.code().name] += 1
        allowed = {"INVALID_ARGUMENT"} if number % 50 == 7 else {"OK", "INTERNAL"}
        assert code in allowed or (code == "CANCELLED" and number % 31 == 0)
        if code == "OK":
            assert call.result().id == str(number)
            np.testing.assert_array_equal(
                np.frombuffer(call.result().raw_output_contents[0], np.float32), expected.ravel()
            )

    def misbehave():
        """More connections than the limit, an unread stream, a stalled call and a huge message."""
        address, small = daemon.address, soak_request(0)[0].SerializeToString()
        huge = unruly.encode_request("m", {"x": np.zeros((1, 1 << 20), np.float32)})
        with (
            unruly.unread_stream(address, small, 100),
            unruly.open_stream(address, "/seam.v1.Seam/Verify", []) as stalled,
            unruly.repeated_calls(address, huge, callers=1),
            unruly.idle_connections(address, 40),
        ):
            wait_until(stalled.done)

    limits = ("--max-memory-mb", 256, "--max-message-mb", 1, "--max-connections", 20)
    with (
        serve(project.bundle, *limits, "--stall-timeout", 1, program=project.program) as daemon,
        grpc.insecure_channel(daemon.address) as channel,
        ThreadPoolExecutor(1) as nuisance,
    ):
        stub, reloads = service_pb2_grpc.GRPCInferenceServiceStub(channel), []
        for number in range(SOAK):
            request, expected = soak_request(number)
            call = stub.ModelInfer.future(request)
            call.add_done_callback(lambda call, n=number, e=expected: finished.put((n, e, call)))
            if number % 31 == 0:
                call.cancel()
            if number % 1000 == 100:
                reloads.append(
                    stub.RepositoryModelLoad.future(
                        service_pb2.RepositoryModelLoadRequest(model_name="m")
                    )
                )
            if number >= 32:
                collect()
            if number % (SOAK // 2) == 200:
                misbehaving = nuisance.submit(misbehave)
            if number in (SOAK // 2 - 1, SOAK - 1):
                misbehaving.result()
                time.sleep(0.3)  # For the daemon to see that those connections have ended.
                marks.append(
                    (daemon.memory(), len(list(Path(f"/proc/{daemon.process.pid}/fd").iterdir())))
                )
        for _ in range(32):
            collect()
        assert any(reload.code().name == "OK" for reload in reloads)

    handles = list(map(int, (project.folder / "handles").read_text().split()))
    halves = np.median(handles[: len(handles) // 2]), np.median(handles[len(handles) // 2 :])
    print(dict(outcomes), "memory and descriptors", marks, "handles", halves)
    assert (
        outcomes.total() == SOAK
        and outcomes["OK"] > 0.9 * SOAK
        and outcomes["CANCELLED"]
        and outcomes["INTERNAL"]
    )
    assert marks[1][1] <= marks[0][1] + 2 and halves[1] <= halves[0]
    # A sanitizer holds on to what is freed, and finds leaks itself.
    assert "SEAM_PRESET" in os.environ or marks[1][0] <= marks[0][0] + 8
