"""Verifies one case through the Verify call. Run it in the folder that holds proto/.

python verify_case.py HOST:PORT MODEL CASE
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import grpc
import numpy as np
from tritonclient.utils import np_to_triton_dtype

sys.path.append(".")
messages, services = grpc.protos_and_services("proto/seam.proto")  # Needs grpcio-tools.
PIECE = 1 << 20


def stream(model: str, case: Path) -> Iterator[Any]:
    yield messages.VerifyRequest(model_name=model)
    for file, reference in (("inputs.npz", False), ("expected.npz", True)):
        for name, array in np.load(case / file).items():
            header = {
                "name": name,
                "datatype": np_to_triton_dtype(array.dtype),
                "shape": array.shape,
                "reference": reference,
            }
            yield messages.VerifyRequest(tensor=header)
            data = array.tobytes()
            for start in range(0, len(data), PIECE):
                yield messages.VerifyRequest(data=data[start : start + PIECE])


if __name__ == "__main__":
    server, model, case = sys.argv[1:]
    report = services.SeamStub(grpc.insecure_channel(server)).Verify(stream(model, Path(case)))
    print(report)
    sys.exit(0 if report.passed else 1)
