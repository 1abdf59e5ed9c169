"""The daemon as stock clients see it."""

import queue
import time

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException

from conftest import floats
from tools.harness import infer, seam, serve, triton_inputs


@pytest.fixture
def channel(daemon):
    with grpc.insecure_channel(daemon.address) as opened:
        yield opened


@pytest.fixture
def stub(channel):
    return service_pb2_grpc.GRPCInferenceServiceStub(channel)


def spin(trips):
    return {"trips": np.array(trips), "x": floats(200, 200)}


def test_health_and_reflection(client, channel):
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("double") and not client.is_model_ready("absent")
    answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert answer.status == health_pb2.HealthCheckResponse.SERVING
    database = ProtoReflectionDescriptorDatabase(channel)
    assert {"inference.GRPCInferenceService", "seam.v1.Seam"} <= set(database.get_services())
    assert database.FindFileContainingSymbol("seam.v1.Seam").service[0].method[0].name == "Verify"


def test_metadata_and_config(client):
    assert "statistics" in client.get_server_metadata().extensions
    metadata = client.get_model_metadata("double", "1")
    assert [(t.name, t.datatype, list(t.shape)) for t in metadata.inputs] == [
        ("x", "FP32", [-1, -1])
    ]
    config = client.get_model_config("double", as_json=True)["config"]
    assert config["max_batch_size"] == 32 and "dynamic_batching" in config
    assert config["output"][0] == {"name": "y", "data_type": "TYPE_FP32", "dims": ["-1"]}
    assert (
        client.get_model_config("echo", as_json=True)["config"]["input"][0]["data_type"]
        == "TYPE_STRING"
    )


def test_statistics_count_rows_batches_and_failures(client):
    before = client.get_inference_statistics("lookup").model_stats[0]
    infer(client, "lookup", {"ids": np.array([0, 1, 2])})
    with pytest.raises(
        InferenceServerException, match="input 'ids': element 0 is 3, outside the range -3 to 2"
    ):
        infer(client, "lookup", {"ids": np.array([3])})
    after = client.get_inference_statistics("lookup").model_stats[0]
    assert after.inference_count - before.inference_count == 3
    assert after.execution_count - before.execution_count == 1
    assert after.inference_stats.queue.count - before.inference_stats.queue.count == 1
    assert after.inference_stats.fail.count - before.inference_stats.fail.count == 1
    assert after.version == "1" and abs(after.last_inference / 1000 - time.time()) < 3600
    assert len(client.get_inference_statistics().model_stats) == 4


def test_chosen_outputs_id_and_device(client):
    x = floats(2, 3)
    wanted = [triton.InferRequestedOutput("minus")]
    result = client.infer(
        "double", triton_inputs({"x": x}), outputs=wanted, request_id="7", priority=1
    )
    response = result.get_response()
    assert (
        response.id,
        len(response.outputs),
        response.parameters["seam_device"].string_param,
    ) == ("7", 1, "cpu")
    np.testing.assert_array_equal(result.as_numpy("minus"), -x)


def test_classification(client):
    x = np.array([[1, 3, 2]], np.float32)
    result = infer(
        client, "double", {"x": x}, outputs=[triton.InferRequestedOutput("y", class_count=2)]
    )
    assert result["y"].tolist() == [[b"6.000000:1", b"4.000000:2"]]


def test_strings_raw_and_typed_contents(client, stub):
    text = np.array([b"a\0b", "你好".encode(), b""], object)
    assert (
        infer(client, "echo", {"text": text, "small": np.zeros(2, np.int8)})["same"].tolist()
        == text.tolist()
    )
    inputs = [
        {
            "name": "text",
            "datatype": "BYTES",
            "shape": [1],
            "contents": {"bytes_contents": [b"hi"]},
        },
        {"name": "small", "datatype": "INT8", "shape": [2], "contents": {"int_contents": [-3, 4]}},
    ]
    response = stub.ModelInfer(service_pb2.ModelInferRequest(model_name="echo", inputs=inputs))
    assert list(response.raw_output_contents) == [b"\2\0\0\0hi", b"\3\4"]


X = {"name": "x", "datatype": "FP32", "shape": [1, 2]}
INVALID = grpc.StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize(
    ("change", "code", "message"),
    [
        ({"model_name": "absent"}, grpc.StatusCode.NOT_FOUND, "Request for unknown model"),
        ({"model_version": "2"}, grpc.StatusCode.NOT_FOUND, "only version 1"),
        ({"model_version": "new"}, INVALID, "not a number"),
        ({"inputs": []}, INVALID, "input 'x' is missing; expected float32[batch,n]"),
        ({"inputs": [X | {"name": "z"}]}, INVALID, "unknown input 'z'; the model takes 'x'"),
        ({"inputs": [X | {"name": "z" * 100_000}]}, INVALID, "unknown input 'zzz"),
        ({"inputs": [X, X], "raw_input_contents": [bytes(8)] * 2}, INVALID, "given twice"),
        (
            {"inputs": [X | {"datatype": "INT32"}]},
            INVALID,
            "expected float32[batch,n], but got int32[1,2]",
        ),
        ({"inputs": [X | {"datatype": "FLOAT"}]}, INVALID, "'FLOAT' is not a datatype"),
        ({"inputs": [X | {"shape": [2]}]}, INVALID, "but got float32[2]"),
        ({"inputs": [X | {"shape": [-1, -2]}]}, INVALID, "negative size"),
        ({"inputs": [X | {"shape": [2**62, 4]}]}, INVALID, "too large"),
        (
            {"inputs": [X | {"datatype": "BYTES", "shape": [10**9]}]},
            INVALID,
            "takes 1000000000 strings",
        ),
        (
            {"raw_input_contents": [bytes(7)]},
            INVALID,
            "input 'x': float32[1,2] takes 8 bytes, but got 7",
        ),
        ({"raw_input_contents": [bytes(8)] * 2}, INVALID, "one entry in raw_input_contents"),
        ({"raw_input_contents": []}, INVALID, "takes 2 elements"),
        ({"inputs": [X | {"contents": {"fp32_contents": [1, 2]}}]}, INVALID, "also has raw"),
        ({"outputs": [{"name": "q"}]}, INVALID, "unknown output 'q'"),
        ({"parameters": {"triton_new": {"bool_param": True}}}, INVALID, "'triton_new'"),
        ({"parameters": {"priority": {"string_param": "high"}}}, INVALID, "'priority'"),
    ],
)
def test_a_malformed_request_is_named(stub, change, code, message):
    good = {"model_name": "double", "inputs": [X], "raw_input_contents": [bytes(8)]}
    with pytest.raises(grpc.RpcError) as caught:
        stub.ModelInfer(service_pb2.ModelInferRequest(**good | change))
    assert caught.value.code() == code
    assert message in caught.value.details()
    assert stub.ModelInfer(service_pb2.ModelInferRequest(**good)).raw_output_contents[0] == bytes(8)


def stream(client, requests, **options):
    replies = queue.SimpleQueue()
    client.start_stream(lambda result, error: replies.put(error or result), **options)
    for number, (model, inputs) in enumerate(requests):
        client.async_stream_infer(
            model, triton_inputs(inputs), request_id=str(number), enable_empty_final_response=True
        )
    client.stop_stream()
    return [replies.get() for _ in range(replies.qsize())]


def test_a_stream_answers_in_order_and_outlives_errors(client):
    quick = [("double", {"x": floats(1, n)}) for n in range(1, 400)]
    replies = stream(client, [("spin", spin(200)), ("absent", {}), *quick])
    assert "unknown model" in str(replies.pop(1))
    assert [reply.get_response().id for reply in replies] == ["0", *map(str, range(2, 401))]
    for reply, (_, inputs) in zip(replies[1:], quick, strict=True):
        np.testing.assert_array_equal(reply.as_numpy("y"), 2 * inputs["x"])
    assert replies[0].get_response().parameters["triton_final_response"].bool_param


def test_a_stream_ends_on_an_error_if_asked(stub):
    requests = [service_pb2.ModelInferRequest(model_name="absent", id="9")] * 2
    assert [reply.infer_response.id for reply in stub.ModelStreamInfer(iter(requests))] == [
        "9",
        "9",
    ]
    with pytest.raises(grpc.RpcError) as caught:
        list(stub.ModelStreamInfer(iter(requests), metadata=[("triton_grpc_error", "true")]))
    assert caught.value.code() == grpc.StatusCode.NOT_FOUND


def test_abandoned_loops_give_their_threads_back(client):
    endless = triton_inputs(spin(10**9))
    with pytest.raises(InferenceServerException, match="DEADLINE_EXCEEDED"):
        client.infer("spin", endless, timeout=20_000)
    for _ in range(2):
        with pytest.raises(InferenceServerException, match="DEADLINE_EXCEEDED"):
            client.infer("spin", endless, client_timeout=0.1)
    client.start_stream(lambda result, error: None)
    for _ in range(2):
        client.async_stream_infer("spin", endless)
    time.sleep(0.1)
    client.stop_stream(cancel_requests=True)
    assert infer(client, "spin", spin(1), client_timeout=30)["y"].shape == (200, 200)


def test_stopping_lets_a_request_finish(models):
    with serve(models) as daemon, triton.InferenceServerClient(daemon.address) as client:
        errors = queue.SimpleQueue()
        client.async_infer(
            "spin", triton_inputs(spin(2000)), lambda result, error: errors.put(error)
        )
        infer(client, "double", {"x": floats(1, 1)})
        time.sleep(0.1)
        daemon.process.terminate()
        assert errors.get() is None


def test_a_port_in_use_is_an_error(daemon, models):
    result = seam("serve", models, "--listen", daemon.address)
    assert result.returncode == 2 and "cannot listen" in result.stderr
