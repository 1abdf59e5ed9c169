"""Models that leak padding, at any length on a stand-in device and on the real converter."""

import json
import subprocess

import numpy as np
import pytest
import tritonclient.grpc as triton

from conftest import floats, write_model
from tools.harness import Reference, infer, infer_at_once, peers, serve, triton_inputs
from tools.speech import SENTENCES, speak

SDK = "standin/ascend-310b"

# Padded convolutions, a squeeze-and-excitation block and attention without a mask.
RECOGNISER = """(float[batch, 2, 4, width] x) => (float[batch, ?, 8] y)
    <int64[3] columns = {0, 8, -1}> {
    first = Conv<pads = [1, 1, 1, 1], strides = [1, 2]>(x, kernel)
    active = Relu(first)
    mean = GlobalAveragePool(active)
    gate = Sigmoid(mean)
    excited = Mul(active, gate)
    second = Conv<pads = [1, 1, 1, 1]>(excited, kernel)
    pooled = MaxPool<kernel_shape = [1, 3], pads = [0, 1, 0, 1]>(second)
    keys = Reshape(pooled, columns)
    tokens = Transpose<perm = [0, 2, 1]>(keys)
    scores = MatMul(tokens, keys)
    weights = Softmax(scores)
    y = MatMul(weights, tokens)
}"""


def fallbacks(client, inputs):
    response = client.infer("m", triton_inputs(inputs)).get_response()
    return "seam_fallback_steps" in response.parameters


@pytest.mark.parametrize(
    ("project", "tolerance"),
    [
        ("standin/ascend-310b", 0.01),
        ("standin/ascend-910b", 0.01),
        ("standin/rdk-x5", 0.15),
        pytest.param("real/rdk-x5", 0.15, marks=pytest.mark.slow),
    ],
    indirect=["project"],
)
def test_every_width_runs_on_the_device(project, tolerance):
    write_model(project.model, RECOGNISER, kernel=0.2 * floats(2, 2, 3, 3))
    # The requests are held back from the calibration, which has a sample of every other width.
    widths = (3, 5, 9, 15, 16, 17, 22, 31)
    project.record(*({"x": floats(1, 2, 4, n)} for n in range(1, 33) if n not in widths))
    plan = project.pack("--dim", "batch=2", "--dim", "width=16,32")
    assert [step["kind"] for step in plan["steps"]] == ["device"]
    assert plan["batching"]["pads"] == ["width"]
    assert not plan["warnings"]

    requests = [{"x": floats(1, 2, 4, width)} for width in widths]
    with serve(project.bundle, program=project.program) as daemon:
        answers, _ = infer_at_once(daemon, "m", requests)
        with triton.InferenceServerClient(daemon.address) as client:
            assert not any(fallbacks(client, request) for request in requests)
    expected = [Reference(project.model)(request)["y"] for request in requests]
    peak = max(np.abs(one).max() for one in expected)
    for answer, wanted in zip(answers, expected, strict=True):
        np.testing.assert_allclose(answer["y"], wanted, rtol=0, atol=tolerance * peak, strict=True)


@pytest.mark.parametrize(
    "project",
    ["standin/rdk-x5", pytest.param("real/rdk-x5", marks=pytest.mark.slow)],
    indirect=True,
)
def test_in_int8_an_answer_does_not_depend_on_its_neighbours(project):
    write_model(
        project.model,
        """(float[batch, seq, 4] x) => (float[batch, 1, 4] y) <int64[1] along = {1}> {
            projected = MatMul(x, weights)
            active = Relu(projected)
            y = ReduceSum(active, along)
        }""",
        weights=floats(4, 4),
    )
    requests = [{"x": floats(1, length, 4)} for length in (2, 3, 4, 40, 60, 64)]
    project.record(*requests)
    project.pack("--dim", "batch=1,4", "--dim", "seq=4,64")
    with serve(project.bundle, program=project.program) as daemon:
        with triton.InferenceServerClient(daemon.address) as client:
            alone = [infer(client, "m", request) for request in requests]
        mixed, batches = infer_at_once(daemon, "m", requests * 20)
    assert batches < len(requests) * 21
    for answer, wanted in zip(mixed, alone * 20, strict=True):
        np.testing.assert_array_equal(answer["y"], wanted["y"])


def test_a_value_that_flattens_padded_axes_is_verified(project):
    write_model(
        project.model,
        """(float[n, 2, h, w] x) => (y) <int64[3] flat = {0, 2, -1}> {
            active = Tanh(x)  cells = Reshape(active, flat)  y = Neg(cells)
        }""",
    )
    project.record({"x": floats(1, 2, 3, 5)}, {"x": floats(1, 2, 7, 2)})
    project.pack("--dim", "n=1", "--dim", "h=8", "--dim", "w=8", "--cut", "cells")
    project.assert_verifies()


EXPORT_WAV2VEC2 = """
import json, sys, torch, transformers
name = "facebook/wav2vec2-base-960h"
model = transformers.Wav2Vec2ForCTC.from_pretrained(name).eval()
torch.onnx.export(
    model, (torch.zeros(1, 16000),), sys.argv[1], dynamo=False, opset_version=17,
    input_names=["input_values"], output_names=["logits"],
    dynamic_axes={"input_values": {0: "batch", 1: "samples"}, "logits": {0: "batch", 1: "frames"}})
print(json.dumps(transformers.Wav2Vec2CTCTokenizer.from_pretrained(name).get_vocab()))
"""


def normalized_speech(sentence):
    audio = speak(sentence)
    return {"input_values": ((audio - audio.mean()) / audio.std()).astype(np.float32)[None]}


@pytest.mark.slow
def test_wav2vec2_transcribes_speech_of_any_length_as_onnx_runtime_does(project):
    exported = subprocess.run(
        [peers() / "bin/python", "-c", EXPORT_WAV2VEC2, project.model],
        check=True,
        stdout=subprocess.PIPE,
    )
    letters = {index: letter for letter, index in json.loads(exported.stdout).items()}

    def transcript(outputs):
        best = outputs["logits"][0].argmax(-1)
        kept = best[(best != 0) & (np.diff(best, prepend=-1) != 0)]
        return "".join(letters[index] for index in kept).replace("|", " ").strip()

    plan = project.pack("--dim", "samples=32000,64000,112000", samples=False)
    assert [step["kind"] for step in plan["steps"]] == ["device"]
    requests = [normalized_speech(sentence) for sentence in SENTENCES]
    reference = Reference(project.model, threads=2)
    expected = [transcript(reference(request)) for request in requests]
    assert sum(len(text.split()) for text in expected) > 30
    with (
        serve(project.bundle, "--device-timeout", 300, program=project.program) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):
        results = [client.infer("m", triton_inputs(request)) for request in requests]
    assert not any("seam_fallback_steps" in one.get_response().parameters for one in results)
    assert [transcript({"logits": one.as_numpy("logits")}) for one in results] == expected
