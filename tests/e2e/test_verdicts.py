"""Limits that come from measurement, and checks that are not skipped in silence."""

import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

from conftest import floats, write_model
from tools.harness import seam, write_case

SDK = "standin/rdk-x5"

# A detector whose scores are near 0, except where the input is bright.
DETECTOR = """(float[1, 4, 8, 8] x) => (y) { logits = Conv(x, ones, bias)  y = Sigmoid(logits) }"""
PASS_THROUGH = "(float[1, 200] x) => (y) { y = MatMul(x, identity) }"


def verify(project, cases, *flags):
    result = project.seam("verify", project.bundle, cases, "--json", *flags)
    return json.loads(result.stdout)


def without_measurements(bundle):
    lines, kept, skipping = (bundle / "manifest.txtpb").read_text().splitlines(), [], False
    for line in lines:
        skipping = skipping or line == "noise {"
        kept += [line] * (not skipping)
        skipping = skipping and line != "}"
    (bundle / "manifest.txtpb").write_text("\n".join(kept) + "\n")


def test_a_quiet_frame_passes_with_measurements_and_without(project):
    weights = {"ones": np.ones((1, 4, 1, 1), np.float32), "bias": np.float32([-9])}
    write_model(project.model, DETECTOR, opset=11, **weights)
    project.record(*({"x": size * floats(1, 4, 8, 8)} for size in (3, 2.5, 0.1, 0.2)))
    project.pack()
    report = verify(project, project.cases)
    assert report["passed"]
    assert report["limits"].startswith("measured at packing, by the converter's quantised model")
    without_measurements(project.bundle)
    report = verify(project, project.cases)
    assert report["passed"]
    assert "int8 at the range of all the cases" in report["limits"]


def test_faults_that_fixed_limits_let_through_are_caught(project, tmp_path):
    write_model(project.model, PASS_THROUGH, opset=11, identity=np.eye(200, dtype=np.float32))
    scores = floats(1, 200)
    project.record({"x": scores})
    project.pack()
    report = verify(project, project.cases)
    assert report["passed"]
    assert report["summaries"][0]["decisions"]["kind"] == "CLASSES"
    swapped, shorter = scores.copy(), scores.copy()
    swapped[0, np.argsort(scores[0])[-10]] = scores.max() + 0.3
    shorter[0, -10:] = 0
    for name, expected in {"scaled": scores / 0.9, "swapped": swapped, "short": shorter}.items():
        write_case(tmp_path / name, {"x": scores}, {"y": expected})
        assert not verify(project, tmp_path / name)["passed"], name
    assert verify(project, tmp_path / "scaled")["cases"][0]["cause"].startswith("a constant scale")
    assert "clipping" not in verify(project, tmp_path / "short")["cases"][0]["cause"]


@pytest.mark.parametrize("project", ["standin/ascend-310b"], indirect=True)
@pytest.mark.parametrize("samples", [False, True])
def test_a_lone_logit_near_zero_passes_in_fp16(project, samples):
    w, x = floats(64, 1), floats(1, 64)
    write_model(project.model, "(float[1, 64] x) => (y) { y = MatMul(x, w) }", w=w)
    project.record({"x": x - (x @ w - 1e-4) * w.T / (w.T @ w)})
    project.pack(samples=samples)
    assert verify(project, project.cases)["passed"]


def test_one_step_after_the_files_own_quantisation_is_no_fault(tmp_path):
    graph = """(float[4] x) => (y) <float step = {0.25}, uint8 zero = {0}> {
        codes = QuantizeLinear(x, step, zero)  y = DequantizeLinear(codes, step, zero) }"""
    model, x = write_model(tmp_path / "m.onnx", graph), np.float32([1, 2, 3, 4])
    for steps, status in (1, 0), (2, 1):
        write_case(tmp_path / "c", {"x": x}, {"y": x + np.float32([0, 0.25 * steps, 0, 0])})
        assert seam("verify", model, tmp_path / "c").returncode == status


@pytest.fixture
def doubled(tmp_path):
    for number in range(40):
        x = floats(1, number + 2)
        write_case(tmp_path / f"cases/{number}", {"x": x}, {"y": 2 * x, "minus": -x})
    return tmp_path / "cases"


def test_what_was_not_checked_stands_in_the_headline_and_in_junit(models, doubled, tmp_path):
    write_case(doubled / "0", {"x": floats(1, 2)}, {"y": 2 * floats(1, 2)})
    (doubled / "40").mkdir()
    np.savez(doubled / "40/input.npz", x=floats(1, 2))
    result = seam("verify", models / "double.onnx", doubled, "--junit", tmp_path / "junit.xml")
    headline = result.stdout.splitlines()[0]
    assert "output 'minus', which has no reference (1 case)" in headline
    assert "1 files of tensors that belong to no case, such as 40/input.npz" in headline
    assert len(ElementTree.parse(tmp_path / "junit.xml").findall(".//skipped")) == 2
    result = seam("verify", models / "double.onnx", doubled, "--against", "cpu")
    assert result.returncode == 1
    assert "it would be compared with itself" in result.stdout


def test_a_baselines_case_may_not_go_missing(models, doubled, tmp_path):
    baseline = tmp_path / "baseline.json"
    seam("verify", models / "double.onnx", doubled, "--save-baseline", baseline)
    shutil.rmtree(doubled / "7")
    result = seam("verify", models / "double.onnx", doubled, "--baseline", baseline)
    assert result.returncode == 1
    assert "lacks 1 of the baseline's cases, such as '7'" in result.stdout


def test_forty_failures_fit_one_screen_with_the_worst_first(models, doubled):
    for number in range(40):
        x = floats(1, 8)
        write_case(doubled / str(number), {"x": x}, {"y": 2 * x / (2 + number), "minus": -x})
    lines = seam("verify", models / "double.onnx", doubled).stdout.splitlines()
    assert len(lines) <= 24
    assert any("FAILED 40 of 40" in line for line in lines[:4])
    assert next(line for line in lines if line.startswith("Case")).startswith("Case 39:")
    assert "'y': top-1 agrees in 40 of 40 rows, and is in the top 5 in 40" in lines


@pytest.mark.parametrize("project", ["standin/ascend-310b"], indirect=True)
def test_a_fault_of_accepted_padding_is_called_that(project, tmp_path):
    graph = "(float[1, n, 8] x) => (y) { t = MatMul(x, w)  y = ReduceMean<axes = [1]>(t) }"
    write_model(project.model, graph, w=floats(8, 8))
    project.record({"x": floats(1, 5, 8)})
    project.pack("--dim", "n=16", "--pad", "n=0")
    seam("record", project.bundle, "--samples", project.cases, "-o", tmp_path / "recorded")
    [case] = verify(project, tmp_path / "recorded")["cases"]
    assert not case["passed"]
    assert "the padding that --pad allows" in case["cause"]
