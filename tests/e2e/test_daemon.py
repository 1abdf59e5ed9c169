"""Who may call a daemon, changing its models, its limits, and what it tells its operators."""

import hashlib
import json
import re
import shutil
import socket
import subprocess
import threading
import urllib.error
import urllib.request
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
from google.protobuf import descriptor_pool, message_factory
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from tritonclient.utils import InferenceServerException

from conftest import floats, keep_calling, write_model
from tools.harness import HOST, ROOT, infer, seam, serve, triton_inputs, wait_until

SDK = "standin/ascend-310b"
ONE = {"x": np.float32([[1]])}


def scaler(folder, factor):
    """A bundle 'm' that multiplies."""
    graph = f"(float[n, 1] x) => (y) <float k = {{{factor}}}> {{ y = Mul(x, k) }}"
    bundle = folder / f"times{factor}/m.seam"
    seam("pack", write_model(folder / "m.onnx", graph), "--target", "cpu", "-o", bundle)
    return bundle


@pytest.fixture
def store(tmp_path):
    (tmp_path / "store").mkdir()
    return tmp_path / "store"


@contextmanager
def connected(*arguments, **options):
    with (
        serve(*arguments, **options) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):
        yield daemon, client


def test_another_address_needs_a_decision(models):
    refusal = seam("serve", models, "--listen", "0.0.0.0:0")
    assert (
        refusal.returncode == 2
        and "--token-file" in refusal.stderr
        and "--allow-anonymous" in refusal.stderr
    )
    assert "--token-file" in seam("serve", models, "--metrics", "0.0.0.0:0").stderr


def test_a_token_guards_all_but_health(models, store, tmp_path, monkeypatch):
    secret, token = "s3cr3t-0123456789", tmp_path / "token"
    token.write_bytes(f"\ufeff{secret}\r\n".encode())
    flags = ("--token-file", token, "--verbose", "--metrics", "127.0.0.1:0")
    with connected(store, models, *flags) as (daemon, client):
        for call in [
            client.get_server_metadata,
            client.get_model_repository_index,
            client.get_inference_statistics,
            lambda: client.get_model_metadata("double"),
            lambda: client.get_model_config("double"),
            lambda: client.load_model("double"),
            lambda: client.unload_model("double"),
            lambda: infer(client, "double", ONE, headers={"authorization": "Bearer wrong"}),
        ]:
            with pytest.raises(InferenceServerException, match="UNAUTHENTICATED"):
                call()
        channel = grpc.insecure_channel(daemon.address)
        for method in [
            "inference.GRPCInferenceService/ModelStreamInfer",
            "seam.v1.Seam/Verify",
            "seam.v1.Seam/Push",
        ]:
            assert (
                channel.stream_stream(f"/{method}")(iter([])).code()
                == grpc.StatusCode.UNAUTHENTICATED
            )
        assert infer(client, "double", ONE, headers={"authorization": f"Bearer {secret}"})["y"] == 2
        assert "wants its token" in seam("info", "--server", daemon.address).stderr
        assert (
            seam(
                "push", scaler(tmp_path, 2), "--server", daemon.address, "--token-file", token
            ).returncode
            == 0
        )
        monkeypatch.setenv("SEAM_TOKEN", secret)
        assert seam("run", "m", "-i", "x=[[1]]", "--server", daemon.address).returncode == 0
        with pytest.raises(urllib.error.HTTPError, match="401"):
            metrics_of(daemon)
        assert metrics_of(
            daemon, {"Authorization": "Basic " + b64encode(f"any:{secret}".encode()).decode()}
        )
        assert secret not in daemon.log.read_text()


def test_anonymous_callers_change_nothing(models, store, tmp_path):
    with connected(store, models, "--allow-anonymous") as (daemon, client):
        assert infer(client, "double", ONE)["y"] == 2
        assert (
            "only for one with a token"
            in seam("push", scaler(tmp_path, 2), "--server", daemon.address).stderr
        )
        with pytest.raises(InferenceServerException, match="PERMISSION_DENIED"):
            client.unload_model("double")


def test_tls_and_a_unix_socket(models, tmp_path):
    def identity(name):
        files = (tmp_path / f"{name}.pem", tmp_path / f"{name}.key")
        request = "openssl req -x509 -newkey rsa:2048 -nodes -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(
            [*request.split(), "-subj", f"/CN={name}", "-out", files[0], "-keyout", files[1]],
            check=True,
        )
        return ("--tls-cert", files[0], "--tls-key", files[1])

    board, friend, stranger = map(identity, ["board", "friend", "stranger"])
    with serve(models, *board, "--tls-ca", friend[1]) as daemon:
        remote = ("info", "--server", daemon.address)
        trusting = (*remote, "--tls-ca", board[1])
        assert [
            seam(*flags).returncode
            for flags in [(*trusting, *friend), (*trusting, *stranger), trusting, remote]
        ] == [0, 2, 2, 2]
    (tmp_path / "token").write_text("0123456789")
    with serve(models, *board, "--token-file", tmp_path / "token") as daemon:
        trusting = ("info", "--server", daemon.address, "--tls-ca", board[1])
        assert [
            seam(*trusting, *flags).returncode
            for flags in [("--token-file", tmp_path / "token"), ()]
        ] == [0, 2]
    with serve(models, listen=f"unix:{tmp_path}/socket") as daemon:
        assert seam("info", "--server", daemon.address).returncode == 0


def test_one_bad_model_does_not_stop_the_others(models, store):
    shutil.copy(models / "double.onnx", store)
    (store / "bad.onnx").write_bytes(b"junk")
    with connected(store) as (_, client):
        bad, good = client.get_model_repository_index().models
        assert (bad.state, good.state) == ("UNAVAILABLE", "READY") and "not an ONNX" in bad.reason
        client.unload_model("double")
        assert not client.is_server_ready() and not client.is_model_ready("double")
        shutil.copy(models / "double.onnx", store / "bad.onnx")
        client.load_model("bad")
        assert infer(client, "bad", ONE)["y"] == 2
        with pytest.raises(InferenceServerException, match="hold no model"):
            client.load_model(f"../{models.name}/double")


def test_replacing_a_model_drops_no_request(store, tmp_path):
    bundles = [scaler(tmp_path, 2), scaler(tmp_path, 3)]
    with connected(store) as (daemon, client):
        push = lambda bundle: seam("push", bundle, "--server", daemon.address)  # noqa: E731
        assert push(bundles[0]).returncode == 0
        with keep_calling(lambda: infer(client, "m", ONE)["y"].item()) as answers:
            for bundle in bundles * 3:
                assert push(bundle).returncode == 0
            (bundles[0] / "cpu_0.onnx").write_bytes(b"junk")
            assert "checksum" in push(bundles[0]).stderr
        assert set(answers) == {2, 3} and infer(client, "m", ONE)["y"] == 3
        wait_until(lambda: len(list((store / ".pushed").iterdir())) == 1)
    with connected(store) as (_, client):
        assert infer(client, "m", ONE)["y"] == 3


def pusher(daemon):
    channel = grpc.insecure_channel(daemon.address)
    pool = descriptor_pool.DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
    message = message_factory.GetMessageClass(pool.FindMessageTypeByName("seam.v1.PushRequest"))
    return message, channel.stream_unary("/seam.v1.Seam/Push", message.SerializeToString)


def test_a_push_is_checked_and_stays_in_the_folder(store, tmp_path):
    with serve(store) as daemon:
        message, push = pusher(daemon)
        good = {"name": "a", "sha256": hashlib.sha256(b"a").hexdigest()}
        for name, count, file, cause in [
            ("../m", 1, good, "a model's name"),
            ("m", 1, good | {"name": "../../a"}, "stay inside"),
            ("m", 1, good | {"name": str(tmp_path / "a")}, "stay inside"),
            ("m", 1, good | {"sha256": "0"}, "checksum"),
            ("m", 2, good, "before its last file"),
        ]:
            with pytest.raises(grpc.RpcError, match=cause):
                push(iter([message(model_name=name, file_count=count, file=file, data=b"a")]))
        wait_until(lambda: [path.name for path in tmp_path.rglob("*")] == ["store", ".pushed"])


def test_a_kill_during_a_push_leaves_a_whole_bundle(store, tmp_path):
    bundles = [scaler(tmp_path, 2), scaler(tmp_path, 3)]
    shutil.copytree(bundles[0], store / "m.seam")
    # Once it has begun, once the manifest is there, and once the link is about to turn.
    for pattern in [".pushed/*", ".pushed/*/manifest.txtpb", ".seam-*"]:
        with connected(store) as (daemon, client):
            assert infer(client, "m", ONE)["y"] in (2, 3)
            before = set(store.glob(pattern))
            with subprocess.Popen([*HOST, "push", bundles[1], "--server", daemon.address]) as push:
                while push.poll() is None and set(store.glob(pattern)) <= before:
                    pass
                daemon.process.kill()
                daemon.process.wait()
    with connected(store) as (_, client):
        assert infer(client, "m", ONE)["y"] in (2, 3)


def test_a_full_disk_fails_the_push_and_loses_nothing(store, tmp_path):
    small, large = scaler(tmp_path, 2), scaler(tmp_path, 3)
    (large / "ballast").write_bytes(bytes(2 << 20))
    on_a_small_disk = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs -o size=1m none "$0" && exec "$@"',
        store,
    ]
    with connected(store, program=(*on_a_small_disk, *HOST)) as (daemon, client):
        assert seam("push", small, "--server", daemon.address).returncode == 0
        assert "No space left" in seam("push", large, "--server", daemon.address).stderr
        client.load_model("m")
        assert infer(client, "m", ONE)["y"] == 2


def test_a_model_must_suit_the_chip_and_run_once(project, store, monkeypatch):
    write_model(project.model, "(float[n, 1] x) => (y) { y = Tanh(x) }")
    project.pack("--dim", "n=1,2,4", samples=False)
    on_a_card = (ROOT / "scripts/with-sdk", "standin/ascend-910b", *HOST)
    assert (
        "packed for ascend-310b, but this device is ascend-910b"
        in seam("serve", project.bundle, program=on_a_card).stderr
    )
    monkeypatch.setenv("SEAM_STANDIN_FAIL_EVERY", "3")
    assert "fails its first run n=4" in project.seam("serve", project.bundle).stderr


def test_limits_refuse_and_the_daemon_goes_on(models, store):
    write_model(
        store / "greedy.onnx", "(int64[1] n) => (y) { all = ConstantOfShape(n) y = ReduceSum(all) }"
    )
    flags = ["--max-request-mb", 8, "--max-trips", 50, "--max-message-mb", 1, "--max-streams", 1]
    with connected(store, models, *flags) as (daemon, client):
        for model, inputs, cause in [
            ("greedy", {"n": np.array([10**12])}, "--max-request-mb"),
            ("greedy", {"n": np.array([3 << 20])}, "--max-request-mb"),
            ("spin", {"trips": np.array(51), "x": floats(200, 200)}, "limit of 50 iterations"),
            ("double", {"x": floats(1, 300_000)}, "--max-message-mb"),
        ]:
            with pytest.raises(InferenceServerException, match=f"RESOURCE_EXHAUSTED.*{cause}"):
                infer(client, model, inputs)
        assert infer(client, "greedy", {"n": np.array([1 << 20])})["y"] == 0
        answered = threading.Event()
        client.start_stream(lambda result, error: answered.set())
        client.async_stream_infer("double", triton_inputs(ONE))
        answered.wait()
        second = grpc.insecure_channel(daemon.address).stream_stream(
            "/inference.GRPCInferenceService/ModelStreamInfer"
        )(iter([]))
        assert "limit of 1 streams" in second.details()


def metrics_of(daemon, headers=None):
    port = re.search(r"metrics on port (\d+)", daemon.log.read_text())[1]
    request = urllib.request.Request(f"http://127.0.0.1:{port}/metrics", headers=headers or {})
    lines = (
        urllib.request.build_opener(urllib.request.ProxyHandler({}))
        .open(request)
        .read()
        .decode()
        .splitlines()
    )
    return {
        name: float(value)
        for name, value in (line.rsplit(" ", 1) for line in lines if line[0] != "#")
    }


def test_metrics_logs_and_bench(project):
    write_model(project.model, "(float[n, t] x) => (y) { y = ReduceMean<axes = [1]>(x) }")
    project.pack("--dim", "n=4", "--dim", "t=2", "--oversize", "cpu", samples=False)
    flags = ("--metrics", "127.0.0.1:0", "--log-json", "--verbose")
    with connected(project.bundle, *flags, program=project.program) as (daemon, client):
        infer(client, "m", {"x": floats(1, 2)}, request_id='first"\n{}')
        infer(client, "m", {"x": floats(1, 3)})
        metrics = metrics_of(daemon)
        lines = [json.loads(line) for line in daemon.log.read_text().splitlines()]
        bench = json.loads(
            seam("bench", "m", "--server", daemon.address, "--seconds", 0.1, "--json").stdout
        )
    assert "request first\"\\n{} to 'm': OK" in [line["message"] for line in lines]
    assert metrics['seam_requests_total{model="m",outcome="ok"}'] == 2
    assert metrics['seam_cpu_fallback_requests_total{model="m"}'] == 1
    assert metrics['seam_padding_volume_total{model="m"}'] == (4 - 1) * (2 + 3)
    assert metrics['seam_device_busy_seconds_total{model="m",device="ascend"}'] > 0
    assert (
        metrics['seam_batch_rows_bucket{model="m",le="1"}'] == 2
        and metrics["seam_resident_bytes"] > 0
    )
    assert bench["profile"]["rows"] == bench["answered"] == bench["profile"]["steps"][0]["calls"]
    shown = project.seam(
        "bench", project.bundle, "--seconds", 0.1, "--trace", project.folder / "t.json"
    )
    assert "75.0% of them padding" in shown.stdout
    events = json.loads((project.folder / "t.json").read_text())["traceEvents"]
    assert {event["name"] for event in events} == {"request", "device_0"}


def test_a_hung_device_stops_the_watchdog_but_not_health(project, monkeypatch):
    write_model(project.model, "(float[n, 1] x) => (y) { y = Tanh(x) }")
    project.pack(samples=False)
    systemd = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    systemd.bind(str(project.folder / "notify"))
    monkeypatch.setenv("NOTIFY_SOCKET", str(project.folder / "notify"))
    monkeypatch.setenv("SEAM_STANDIN_FOLDER", str(project.folder))
    with (
        connected(project.bundle, "--device-timeout", 0.01, program=project.program) as (
            daemon,
            client,
        ),
        ThreadPoolExecutor() as pool,
    ):
        assert [systemd.recv(64), systemd.recv(64)] == [b"READY=1", b"WATCHDOG=1"]
        (project.folder / "hang").touch()
        stuck = pool.submit(infer, client, "m", ONE)
        health = health_pb2_grpc.HealthStub(grpc.insecure_channel(daemon.address))
        wait_until(
            lambda: (
                health.Check(health_pb2.HealthCheckRequest()).status
                == health_pb2.HealthCheckResponse.NOT_SERVING
            )
        )
        assert client.is_server_live() and not client.is_model_ready("m")
        with pytest.raises(InferenceServerException, match="stopped answering"):
            infer(client, "m", ONE)
        systemd.settimeout(1.2)
        with pytest.raises(TimeoutError):
            for _ in range(20):
                systemd.recv(64)
        (project.folder / "hang").unlink()
        assert stuck.result()["y"] == pytest.approx(np.tanh(1), abs=1e-3)


def test_sigterm_lets_requests_finish(models):
    slow = {"trips": np.array(2000), "x": floats(200, 200) / 20}
    with (
        connected(models, "--threads", 1, "--metrics", "127.0.0.1:0") as (daemon, client),
        ThreadPoolExecutor() as pool,
    ):
        answer = pool.submit(infer, client, "spin", slow)
        wait_until(lambda: any(name.startswith("seam_step") for name in metrics_of(daemon)))
        daemon.process.terminate()
        assert answer.result()["y"].shape == (200, 200) and daemon.process.wait() == 0
