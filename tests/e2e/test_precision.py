"""What `pack` widens, what it leaves to float, and what it says of the converted files."""

import numpy as np
import pytest

from conftest import floats, write_model
from project import outline

SDK = "standin/rdk-x5"
SDKS = [SDK, pytest.param("real/rdk-x5", marks=pytest.mark.slow)]

# The second layer needs small channels that lie beside one of a thousand times their size.
LOPSIDED = """(float[1, 8, 8, 8] x) => (y) {
    before = Conv(x, mix)  spread = Conv(before, stretch)  after = Conv(spread, shrink)
    active = Relu(after)  y = Conv(active, last) }"""


def write_lopsided(project, samples=24, side=8):
    scales = np.array([1000, 1, 1, 1, 1, 1, 1, 1], np.float32)
    shrink = np.diag(np.float32(scales < 2))[..., None, None]
    weights = {"stretch": np.diag(scales)[..., None, None], "shrink": shrink}
    mix = 0.4 * floats(8, 8, 1, 1)
    graph = LOPSIDED.replace("8, 8]", f"{side}, {side}]")
    write_model(project.model, graph, opset=11, mix=mix, last=mix, **weights)
    project.record(*({"x": x} for x in floats(samples, 1, 8, side, side)))


def test_pack_widens_only_the_layer_that_ruins_the_output(project):
    write_lopsided(project)
    plan = project.pack()
    assert ("after", "int16") in [(layer["name"], layer["reason"]) for layer in plan["widened"]]
    assert len(plan["widened"]) <= 2
    assert plan["precision_attempts"] == 2
    [accuracy] = plan["accuracy"]
    assert accuracy["samples"] == 6
    assert accuracy["overall_relative_l2"] < 0.1
    assert any(line.endswith("samples that were held back:") for line in plan["conversion"])
    assert project.seam("verify", project.bundle, project.cases).returncode == 0


def test_a_classifier_is_judged_on_more_decisions_than_were_held_back(project):
    write_model(project.model, "(float[1, 8] x) => (y) { y = MatMul(x, w) }", 11, w=floats(8, 20))
    project.record(*({"x": x} for x in floats(60, 1, 8)))
    plan = project.pack()
    [accuracy] = plan["accuracy"]
    assert accuracy["samples"] == 15
    assert 48 <= accuracy["decisions"]["count"] < 60
    more = accuracy["decisions"]["count"] - 15
    heading = f"held back, with the decisions on {more} that calibrated it:"
    assert any(line.endswith(heading) for line in plan["conversion"])


@pytest.mark.parametrize("project", ["standin/rdk-s100"], indirect=True)
def test_simulated_rounding_clips_at_the_percentile_that_the_tool_is_given(project):
    """One element of 65,536 lies beyond that percentile, and makes up most of the output."""
    graph = "(float[1, 1, 128, 128] x) => (y) { y = Conv(x, w) }"
    write_model(project.model, graph, 11, w=np.ones((1, 1, 1, 1), np.float32))
    images = floats(4, 1, 1, 128, 128).clip(-1, 1)
    images[0, 0, 0, 5, 5] = -1000
    project.record(*({"x": x} for x in images))
    [accuracy] = project.pack("--accuracy", "off", "--output-kind", "y=none")["accuracy"]
    lost = 999 / np.linalg.norm(images)
    assert accuracy["overall_relative_l2"] == pytest.approx(lost, rel=0.01)


def test_a_ruined_model_is_not_passed_for_being_ruined_consistently(project):
    write_lopsided(project)
    plan = project.pack("--accuracy", "off")
    assert plan["widened"] == []
    assert plan["accuracy"][0]["overall_relative_l2"] > 0.8
    assert project.seam("verify", project.bundle, project.cases).returncode == 1


def test_a_tiny_model_may_do_most_of_its_work_in_float(project):
    write_lopsided(project)
    plan = project.pack("--accuracy", "l2:0.002")
    assert plan["accuracy"][0]["overall_relative_l2"] < 0.002
    assert [layer["reason"] for layer in plan["widened"]].count("fp32") >= 2


def test_a_goal_that_cannot_be_reached_is_said_to_be_missed(project):
    write_lopsided(project, samples=4, side=160)
    plan = project.pack("--accuracy", "l2:0.0001")
    assert plan["precision_attempts"] <= 4
    assert plan["warnings"][0].startswith("The accuracy goal is missed: 'y' has")
    assert "expected off, or l2:" in project.try_pack("--accuracy", "cosine:0.9").stderr


def test_limits_allow_for_an_output_that_few_samples_make_loud(project):
    """Only the first sample has a face, as it were, and that one is not held back."""
    graph = "(float[1, 8, 16, 16] x) => (y) { a = Conv(x, w, b) y = Sigmoid(a) }"
    write_model(project.model, graph, 11, w=floats(2, 8, 1, 1), b=np.float32([-14, -14]))
    images = floats(44, 1, 8, 16, 16) / 4
    for image in [images[0], *images[24:]]:
        image[0, :, 5] *= 20
    project.record(*({"x": x} for x in images[:24]))
    project.pack("--output-kind", "y=none", "--accuracy", "off")
    peak = np.abs(images[0]).max()
    project.record(*({"x": x.clip(-peak, peak)} for x in images[24:]))
    result = project.seam("verify", project.bundle, project.cases)
    assert result.returncode == 0, result.stdout


def test_bisection_ranks_layers_where_rounding_is_the_fault(project):
    write_lopsided(project, samples=4)
    result = project.seam("verify", project.model, project.cases, "--bisect", "--target", "rdk-x5")
    assert result.returncode == 1
    assert "The error is that of quantisation, most of all in 'after'" in result.stdout


@pytest.mark.parametrize("project", ["standin/ascend-310b"], indirect=True)
def test_the_same_search_keeps_a_cancelling_sum_in_fp32(project):
    graph = """(float[4, 8] x) => (y) <float offset = {3000}> {
        small = MatMul(x, w)  high = Add(small, offset)
        low = Sub(high, offset)  y = MatMul(low, w) }"""
    write_model(project.model, graph, w=0.3 * floats(8, 8))
    project.record(*({"x": x} for x in floats(4, 4, 8)))
    plan = project.pack()
    assert [(layer["name"], layer["reason"]) for layer in plan["widened"]] == [
        ("high", "fp32"),
        ("low", "fp32"),
    ]
    assert plan["accuracy"][0]["samples"] == 4
    assert project.seam("verify", project.bundle, project.cases).returncode == 0


def test_attention_among_convolutions_is_widened_alone(project):
    graph = """(float[1, 8, 4, 4] x) => (y)
        <int64[3] flat = {1, 8, 16}, int64[4] square = {1, 8, 4, 4}> {
        front = Conv(x, mix)  keys = Reshape(front, flat)
        queries = Transpose<perm = [0, 2, 1]>(keys)
        scores = MatMul(keys, queries)  weights = Softmax<axis = 2>(scores)
        mixed = MatMul(weights, keys)  image = Reshape(mixed, square)  y = Conv(image, mix) }"""
    write_model(project.model, graph, opset=11, mix=0.1 * floats(8, 8, 1, 1))
    project.record(*({"x": x} for x in floats(8, 1, 8, 4, 4)))
    assert [layer["name"] for layer in project.pack()["widened"]] == ["mixed", "scores", "weights"]


@pytest.mark.parametrize("project", SDKS, indirect=True)
def test_a_file_holds_no_cpu_node_and_each_slice_has_its_own_range(project):
    graph = """(float[1, 16, 4, 4] state) => (boxes_and_scores)
        <int64[3] flat = {1, 8, 16}, float pixels = {300}> {
        small, large = Split<axis = 1>(state)
        of_small = Conv(small, mix)  of_large = Conv(large, faint)
        sum = Add(of_small, of_large)  rows = Reshape(sum, flat)
        boxes = Mul(rows, pixels)  scores = Sigmoid(rows)
        boxes_and_scores = Concat<axis = 1>(boxes, scores) }"""
    mix = 0.4 * floats(8, 8, 1, 1)
    write_model(project.model, graph, opset=11, mix=mix, faint=mix / 1000)
    scales = np.repeat(np.float32([1, 1000]), 8)[:, None, None]
    project.record(*({"state": scales * x} for x in floats(8, 1, 16, 4, 4)))
    plan = project.pack()
    assert outline(plan) == [
        ("cpu", "Split"),
        ("device", "Conv", "Conv", "Add"),
        ("cpu", "Reshape", "Mul", "Sigmoid", "Concat"),
    ]
    assert plan["accuracy"][0]["relative_l2"] < 0.05
    [variant] = plan["variants"]
    assert variant["vendor_cpu_ops"] == []
    assert plan["device_bytes"] == (project.bundle / variant["file"]).stat().st_size
    estimate = f"{variant['estimated_microseconds']:.0f} us by the compiler's estimate"
    assert variant["estimated_microseconds"] > 0
    assert estimate in project.seam("info", project.bundle).stdout
    project.assert_verifies()
    assert project.seam("verify", project.bundle).returncode == 0


@pytest.mark.parametrize("project", SDKS, indirect=True)
def test_a_mean_among_widened_layers_stays_on_the_device(project):
    graph = """(float[1, 8, 6, 6] x) => (y) { front = Conv(x, mix)  mean = GlobalAveragePool(front)
        gate = Sigmoid(mean)  gated = Mul(front, gate)  y = Conv(gated, mix) }"""
    write_model(project.model, graph, opset=11, mix=0.4 * floats(8, 8, 1, 1))
    project.record(*({"x": x} for x in floats(8, 1, 8, 6, 6)))
    plan = project.pack("--precision", "gated=int16")
    assert [step[0] for step in outline(plan)] == ["device"]
    assert "GlobalAveragePool" not in (project.bundle / "logs/device_0_0.log").read_text()
    project.assert_verifies()


@pytest.mark.parametrize("project", SDKS, indirect=True)
@pytest.mark.parametrize("channels", [8, 9])
def test_a_widened_depthwise_layer_with_a_stride_reads_int16(project, channels):
    # In int8, the first channel would leave the others less than one step.
    graph = f"""(float[1, {channels}, 9, 9] x) => (y) {{ spread = Conv(x, stretch)
        halved = Conv<group = {channels}, strides = [2, 2]>(spread, window)
        y = Conv(halved, rest) }}"""
    scales = np.array([200] + [1] * (channels - 1), np.float32)
    stretch = np.diag(scales)[..., None, None]
    rest = np.diag(np.float32(scales < 2))[..., None, None]
    window = 0.3 * floats(channels, 1, 3, 3)
    write_model(project.model, graph, opset=11, stretch=stretch, window=window, rest=rest)
    project.record(*({"x": x} for x in floats(8, 1, channels, 9, 9)))
    plan = project.pack(
        "--precision", "halved=int16", "--precision", "y=int16", "--accuracy", "off"
    )
    assert plan["variants"][0]["vendor_cpu_ops"] == []
    assert plan["accuracy"][0]["relative_l2"] < 0.05


@pytest.mark.parametrize("project", SDKS, indirect=True)
def test_a_classifier_exported_for_one_row_has_integer_edges(project):
    graph = """(float[1, 8, 6, 6] x) => (y) <int64[2] flat = {1, 8}> { front = Conv(x, mix)
        mean = GlobalAveragePool(front)  row = Reshape(mean, flat)  y = Gemm(row, w, b) }"""
    weights = {"mix": floats(8, 8, 1, 1), "w": floats(8, 10), "b": floats(10)}
    write_model(project.model, graph, opset=11, **weights)
    project.record(*({"x": x} for x in floats(8, 1, 8, 6, 6)))
    plan = project.pack()
    assert plan["variants"][0]["vendor_cpu_ops"] == []
    project.assert_verifies()


def test_a_table_is_stored_once_for_all_buckets(project):
    graph = "(int64[1, n] ids) => (y) { rows = Gather(table, ids)  y = MatMul(rows, w) }"
    table = floats(20000, 8)
    write_model(project.model, graph, opset=11, table=table, w=floats(8, 8))
    project.record({"ids": np.arange(16)[None]})
    project.pack("--dim", "n=4,8,16")
    size = sum(file.stat().st_size for file in project.bundle.rglob("*") if file.is_file())
    assert size < 1.2 * table.nbytes
