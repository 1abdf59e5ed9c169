"""The plan's shares and causes."""

import json

import numpy as np
import pytest
import tritonclient.grpc as triton

from conftest import floats, write_model
from tools.harness import Reference, seam, serve, triton_inputs
from tools.profiling import profile_work, share_in_device_steps

SDK = "standin/rdk-x3"

# Two convolutions of 4,096 multiply-adds each, around products of activations with 65,536.
ATTENTION = """(float[1, 8, 8, 8] x) => (y)
    <int64[3] flat = {1, 8, 64}, int64[4] square = {1, 8, 8, 8}> {
    c = Conv(x, kernel)  keys = Reshape(c, flat)  queries = Transpose<perm = [0, 2, 1]>(keys)
    scores = MatMul(queries, keys)  weights = Softmax<axis = 2>(scores)
    mixed = MatMul(weights, queries)  image = Reshape(mixed, square)  y = Conv(image, kernel) }"""

# The second product has one row for each unit of `count`.
STRETCHED = """(float[4, 8] x, int64 count) => (y)
    <int64 zero = {0}, int64 one = {1}, int64[1] last = {1}> {
    small = MatMul(x, w)  mean = ReduceMean<axes = [0]>(small)
    places = Range(zero, count, one)  real = Cast<to = 1>(places)  column = Unsqueeze(real, last)
    frames = Mul(column, mean)  large = MatMul(frames, w)  y = Tanh(large) }"""

LOOP = """(float[4, 8] x, int64 count) => (y) { first = MatMul(x, w)
    y = Loop(count, "", first) <body = b (int64 i, bool go, s) => (bool go, next) {
        next = MatMul(s, w) }> }"""


def plan_of(model, *flags):
    result = seam("plan", model, "--json", *flags)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def write_samples(folder, *counts):
    folder.mkdir()
    for count in counts:
        np.savez(folder / f"{count}.npz", x=floats(4, 8), count=np.int64(count))
    return folder


@pytest.mark.parametrize(
    "project", [SDK, pytest.param("real/rdk-x3", marks=pytest.mark.slow)], indirect=True
)
def test_the_vendors_cpu_kernels_are_not_the_accelerator(project):
    write_model(project.model, ATTENTION, opset=11, kernel=0.2 * floats(8, 8, 1, 1))
    project.record({"x": floats(1, 8, 8, 8)})
    by_table, converted = plan_of(project.model, "--target", "rdk-x3"), project.pack()
    for plan in by_table, converted:
        assert plan["device_share"] == pytest.approx(1 / 9)
        assert plan["vendor_cpu_share"] == pytest.approx(8 / 9)
        assert plan["vendor_cpu_ops"].count("MatMul") == 2
    assert "as the converter placed" in converted["share_basis"]
    assert plan_of(project.model, "--target", "rdk-x5")["device_share"] == 1


def test_an_unknown_size_gets_no_number_but_a_cause_and_a_remedy(tmp_path):
    model = write_model(tmp_path / "m.onnx", STRETCHED, w=floats(8, 8))
    plan = plan_of(model, "--target", "ascend-310b")
    assert "device_share" not in plan
    [cause] = plan["causes"]
    assert "Range 'places' gives a size that depends on the data" in cause["what"]
    assert cause["layers"] == 6
    assert "--dim 'places[0]=" in cause["remedy"]
    assert plan_of(model, "--target", "ascend-310b", "--dim", "places[0]=64")["device_share"] == 1


def test_samples_give_buckets_to_an_inner_size_and_show_what_falls_back(tmp_path):
    model = write_model(tmp_path / "m.onnx", STRETCHED, w=floats(8, 8))
    flags = ("--target", "ascend-310b", "--samples", write_samples(tmp_path / "s", 12, 20, 60, 92))
    plan = plan_of(model, *flags)
    assert (plan["device_share"], plan["samples_on_device"]) == (1, 1)
    plan = plan_of(model, *flags, "--dim", "places[0]=64")
    assert plan["device_share"] == pytest.approx(1 - (4 + 92) / (4 * 4 + 12 + 20 + 60 + 92))
    assert plan["samples_on_device"] == 0.75
    assert "fit no bucket" in plan["causes"][0]["what"]


def test_a_loop_counts_by_the_trips_that_it_really_makes(tmp_path):
    model = write_model(tmp_path / "m.onnx", LOOP, w=0.3 * floats(8, 8))
    flags = ("--target", "ascend-310b", "--cpu", "first")
    assert "device_share" not in plan_of(model, *flags)
    plan = plan_of(model, *flags, "--samples", write_samples(tmp_path / "s", 3, 5))
    assert plan["device_share"] == pytest.approx(0.8)


def test_an_operator_without_a_rule_or_a_kernel_is_called_that(tmp_path):
    graph = """(float[4, 8] x) => (y) { parts = SplitToSequence(x)
        joined = ConcatFromSequence<axis = 0>(parts)  y = MatMul(joined, w) }"""
    model = write_model(tmp_path / "m.onnx", graph, w=floats(8, 8))
    causes = plan_of(model, "--target", "ascend-310b")["causes"]
    assert "Seam has no shape rule for SplitToSequence 'parts'" in causes[0]["what"]
    write_model(model, "(float[4] x) => (y) { y = DeformableAttention(x) }")
    result = seam("plan", model, "--target", "ascend-310b")
    assert result.returncode == 2
    assert "the operator DeformableAttention is unknown to ONNX Runtime" in result.stderr
    assert "Export the model with standard operators" in result.stderr


def phonemes(length):
    ids = np.random.default_rng(length).integers(1, 130, (1, length))
    without_noise = np.array([0, 1, 0], np.float32)
    return {"input": ids, "input_lengths": np.array([length]), "scales": without_noise}


@pytest.mark.slow
@pytest.mark.parametrize("project", ["standin/ascend-310b"], indirect=True)
def test_piper_speaks_on_the_device_at_any_length(project):
    from huggingface_hub import hf_hub_download

    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    project.model.symlink_to(hf_hub_download("rhasspy/piper-voices", voice))
    project.record(*map(phonemes, (20, 45)))
    flags = ("--dim", "phonemes=32,64")
    text = project.seam("plan", project.model, "--target", project.target, *flags).stdout
    assert len(text.splitlines()) <= 24
    plan = project.pack(*flags)
    reference = Reference(project.model)
    with (
        serve(project.bundle, program=project.program) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):
        for length in (3, 7, 32, 33, 51, 64):
            request = phonemes(length)
            result = client.infer("m", triton_inputs(request))
            assert "seam_fallback_steps" not in result.get_response().parameters
            actual, expected = result.as_numpy("output"), reference(request)["output"]
            assert actual.shape == expected.shape
            # Rounding to fp16 shifts the waveform's phase. In float, `pack` has held it to 1e-3.
            assert np.linalg.norm(actual - expected) < 0.1 * np.linalg.norm(expected)
            share = share_in_device_steps(profile_work(project.model, request), plan)
            assert share >= 0.9
            assert plan["device_share"] == pytest.approx(share, abs=0.03)
