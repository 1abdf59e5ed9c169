"""Files as ONNX Runtime's own quantiser writes them, and others that need another form."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from conftest import floats, write_model

SDK = "standin/rdk-x5"
SDKS = [SDK, *(pytest.param(f"real/rdk-{chip}", marks=pytest.mark.slow) for chip in ("x3", "x5"))]

CNN = """(float[1, 3, 16, 16] x) => (float[1, 4, 8, 8] y) {
    first = Conv<pads = [1, 1, 1, 1]>(x, wide, bias)  active = Relu(first)
    pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(active)
    second = Conv<pads = [1, 1, 1, 1]>(pooled, square)  sum = Add(second, pooled)
    y = Conv(sum, narrow) }"""
LINES = """(float[1, 8, 32] x) => (y) {
    first = Conv<kernel_shape = [3], pads = [1, 1], strides = [1]>(x, line)  active = Relu(first)
    y = ConvTranspose<kernel_shape = [3], pads = [1, 0], strides = [4]>(active, line) }"""
WEIGHTS = {
    "wide": 0.3 * floats(8, 3, 3, 3),
    "bias": floats(8),
    "square": 0.1 * floats(8, 8, 3, 3),
    "narrow": 0.3 * floats(4, 8, 1, 1),
}
PICTURES = [{"x": picture} for picture in floats(8, 1, 3, 16, 16)]


class Reader(quantization.CalibrationDataReader):
    def __init__(self):
        self.pictures = iter(PICTURES)

    def get_next(self):
        return next(self.pictures, None)


def write_quantized(path, form):
    plain = write_model(path.with_name("plain.onnx"), CNN, opset=13, **WEIGHTS)
    if form == "dynamic":
        quantization.quantize_dynamic(plain, path, weight_type=quantization.QuantType.QUInt8)
    else:
        quantization.quantize_static(
            plain,
            path,
            Reader(),
            quant_format=quantization.QuantFormat[form],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,
        )


def assert_convolutions_are_accelerated(plan):
    assert "as the converter placed" in plan["share_basis"]
    assert plan["device_share"] == 1
    assert "Conv" not in plan["vendor_cpu_ops"]
    assert [step["kind"] for step in plan["steps"]].count("device") == 1


@pytest.mark.parametrize("project", SDKS, indirect=True)
@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_a_quantized_file_is_quantized_again_by_the_target(project, form):
    write_quantized(project.model, form)
    project.record(*PICTURES)
    plan = project.pack()
    assert_convolutions_are_accelerated(plan)
    assert "The file is quantised" in plan["notes"][0]
    [difference] = plan["difference_from_file"]
    assert 0 < difference["relative_l2"] < 0.03
    project.assert_verifies()


@pytest.mark.parametrize("project", SDKS, indirect=True)
def test_a_half_float_file_is_too(project):
    halves = {name: weights.astype(np.float16) for name, weights in WEIGHTS.items()}
    write_model(project.model, CNN.replace("float[", "float16["), opset=13, **halves)
    onnx.checker.check_model(project.model, full_check=True)
    project.record(*({"x": picture["x"].astype(np.float16)} for picture in PICTURES))
    assert_convolutions_are_accelerated(project.pack())
    project.assert_verifies()


@pytest.mark.parametrize("project", SDKS, indirect=True)
def test_convolutions_along_a_line_are_on_the_accelerator(project):
    write_model(project.model, LINES, opset=11, line=0.2 * floats(8, 8, 3))
    project.record(*({"x": line} for line in floats(8, 1, 8, 32)))
    assert_convolutions_are_accelerated(project.pack())
    project.assert_verifies()
