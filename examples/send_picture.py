"""Sends a JPEG or PNG as it is, to a model that was packed with --image.

python send_picture.py HOST:PORT MODEL PICTURE
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import tritonclient.grpc as triton


def send_picture(server: str, model: str, picture: str) -> Any:
    with triton.InferenceServerClient(server) as client:
        metadata = client.get_model_metadata(model)
        encoded = triton.InferInput(metadata.inputs[0].name, [1], "BYTES")
        encoded.set_data_from_numpy(np.array([Path(picture).read_bytes()], dtype=object))
        return client.infer(model, [encoded]).as_numpy(metadata.outputs[0].name)


if __name__ == "__main__":
    print(send_picture(*sys.argv[1:]))
