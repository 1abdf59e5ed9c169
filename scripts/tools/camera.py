"""The daemon's rate from 720p NV12 frames, on a stand-in that takes the compiler's estimate."""

import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import grpc
from tritonclient.grpc import service_pb2

from tools.harness import HOST, serve
from tools.zoo_models import Array
from tools.zoo_recipe import to_full_range_nv12

FRAME_SIZE = 1280, 720
FRAMES_IN_FLIGHT = 8
WARM_UP_FRAMES, TIMED_FRAMES = 200, 3000


def raw_request(model: str, input_name: str, datatype: str, tensor: Array) -> Any:
    request = service_pb2.ModelInferRequest(model_name=model, raw_input_contents=[tensor.tobytes()])
    request.inputs.add(name=input_name, datatype=datatype, shape=tensor.shape)
    return request


def frame_request(model: str, input_name: str, image: Array) -> Any:
    frame = to_full_range_nv12(cv2.resize(image, FRAME_SIZE))
    request = raw_request(model, input_name, "UINT8", frame)
    request.parameters["seam_frame_format"].string_param = "nv12"
    return request


def jpeg_request(model: str, input_name: str, image: Array) -> Any:
    request = service_pb2.ModelInferRequest(model_name=model)
    tensor = request.inputs.add(name=input_name, datatype="BYTES", shape=[1])
    file = cv2.imencode(".jpg", cv2.resize(image, FRAME_SIZE))[1]
    tensor.contents.bytes_contents.append(file.tobytes())
    return request


def frames_per_second(bundle: Path, input_name: str, image: Array, microseconds: float) -> float:
    request = frame_request(bundle.stem, input_name, image).SerializeToString()
    room = threading.Semaphore(FRAMES_IN_FLIGHT)

    def requests() -> Iterator[bytes]:
        for _ in range(WARM_UP_FRAMES + TIMED_FRAMES):
            room.acquire()
            yield request

    program = ("env", f"SEAM_STANDIN_BPU_MICROSECONDS={microseconds:.0f}", *HOST)
    times = []
    with serve(bundle, program=program) as daemon, grpc.insecure_channel(daemon.address) as channel:
        stream = channel.stream_stream(
            "/inference.GRPCInferenceService/ModelStreamInfer",
            response_deserializer=service_pb2.ModelStreamInferResponse.FromString,
        )
        for response in stream(requests()):
            room.release()
            if response.error_message:
                raise RuntimeError(response.error_message)
            times.append(time.perf_counter())
    return TIMED_FRAMES / (times[-1] - times[WARM_UP_FRAMES - 1])
