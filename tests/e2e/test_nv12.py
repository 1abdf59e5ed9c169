"""Pictures that the device takes as NV12, raw frames, and the vendor's own configuration."""

import json
import sys

import cv2
import numpy as np
import pytest
import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException

from conftest import floats, write_model
from tools.harness import ROOT, Reference, seam, serve, triton_inputs

sys.path.insert(0, str(ROOT / "examples"))
from tails import write_tail

SDK = "standin/rdk-x5"
REAL = [pytest.param(f"real/rdk-{chip}", marks=pytest.mark.slow) for chip in ("x3", "x5")]

CNN = """(float[1, 3, 32, 48] x) => (y) {
    first = Conv<pads = [1, 1, 1, 1]>(x, wide)  active = Relu(first)  y = Conv(active, narrow) }"""
MEAN, DEVIATION = np.array([104.5, 117, 123]), np.array([50, 60, 70])
IMAGE = ("--image", "bgr", "--mean", "104.5,117,123", "--std", "50,60,70")


def picture(seed, width=48, height=32):
    """Smooth colours, in OpenCV's order."""
    corners = np.random.default_rng(seed).integers(0, 256, (2, 3, 3), np.uint8)
    return cv2.resize(corners, (width, height))


def normalized(bgr):
    return ((bgr - MEAN) / DEVIATION).transpose(2, 0, 1)[None].astype(np.float32)


def as_nv12(bgr):
    planar = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
    chroma = planar[len(bgr) :].reshape(2, -1).T.reshape(-1, bgr.shape[1])
    return np.vstack([planar[: len(bgr)], chroma])


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.fixture
def cnn(project):
    write_model(
        project.model, CNN, opset=11, wide=0.3 * floats(8, 3, 3, 3), narrow=floats(4, 8, 1, 1)
    )
    project.cases.mkdir()
    for seed in range(12):
        cv2.imwrite(str(project.cases / f"{seed}.png"), picture(seed))
    return project


@pytest.mark.parametrize("project", [SDK, "standin/ascend-310b", *REAL], indirect=True)
def test_the_device_normalises_nv12_made_from_any_form_of_picture(cnn, tmp_path):
    assert "the device takes 'x' as NV12, and normalises it" in cnn.pack(*IMAGE)["conversion"]
    small, large = picture(3), picture(3, 192, 128)
    expected = Reference(cnn.model)({"x": normalized(small)})["y"]
    forms = [
        (normalized(small), None),
        (np.array([cv2.imencode(".png", large)[1].tobytes()], object), None),
        (large, "bgr"),
        (large[None, ..., ::-1].copy(), "rgb"),
        (as_nv12(large), "nv12"),
    ]
    for device in (), ("--device", "cpu"):
        with (
            serve(cnn.bundle, *device, program=cnn.program) as daemon,
            triton.InferenceServerClient(daemon.address) as client,
        ):
            assert list(client.get_model_metadata("m").inputs[0].shape) == [1, 3, 32, 48]
            for tensor, frames in forms:
                parameters = {"seam_frame_format": frames} if frames else None
                result = client.infer("m", triton_inputs({"x": tensor}), parameters=parameters)
                assert relative_error(result.as_numpy("y"), expected) < 0.1
            unnormalised = client.infer("m", triton_inputs({"x": 100 * normalized(small)}))
            assert unnormalised.get_response().parameters["seam_clipped_elements"].int64_param > 0
            for frames, cause in ("nv12", "an NV12 frame is"), ("yuyv", "must be nv12, rgb"):
                with pytest.raises(InferenceServerException, match=cause):
                    parameters = {"seam_frame_format": frames}
                    client.infer("m", triton_inputs({"x": small}), parameters=parameters)
    # Recording needs no device.
    assert seam("record", cnn.bundle, "--samples", cnn.cases, "-o", tmp_path / "c").returncode == 0
    result = cnn.seam("verify", cnn.bundle, tmp_path / "c", "--in-batch")
    assert result.returncode == 0, result.stdout


def test_nv12_is_left_out_on_request_and_where_colour_detail_matters(cnn):
    assert not any("NV12" in line for line in cnn.pack(*IMAGE, "--no-nv12")["conversion"])
    for file in cnn.cases.iterdir():
        cv2.imwrite(str(file), np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8))
    assert any("coarser colours" in line for line in cnn.pack(*IMAGE)["conversion"])


def test_costly_nv12_is_given_up_only_after_a_miss(cnn):
    def error_with(*flags):
        return cnn.pack(*IMAGE, "--accuracy", "off", *flags)["accuracy"][0]["overall_relative_l2"]

    def notes_for(goal):
        return "\n".join(cnn.pack(*IMAGE, "--accuracy", f"l2:{goal}")["conversion"])

    both = error_with()
    colours = np.sqrt(both**2 - error_with("--no-nv12") ** 2)
    assert colours > 0.6 * both
    assert "takes 'x' as NV12" in notes_for(1.05 * both)
    assert "and the goal was missed" in notes_for((colours + both) / 2)


def test_samples_that_are_not_normalised_are_refused(cnn, tmp_path):
    (tmp_path / "raw").mkdir()
    picture(0).transpose(2, 0, 1).astype(np.float32).tofile(tmp_path / "raw/0.bin")
    result = cnn.try_pack(*IMAGE, "--samples", tmp_path / "raw", samples=False)
    assert result.returncode == 2
    assert "but images give only -2.09 to 3.01" in result.stderr


CONFIG = """# As the model zoo writes it.
model_parameters:
  onnx_model: './m.onnx'
  march: "bayes-e"
  layer_out_dump: False
  node_info: {
    "first": {'ON': 'BPU', 'InputType': 'int16', 'OutputType': 'int16'},
  }
input_parameters:
  input_name: ""
  input_type_rt: 'nv12'
  input_type_train: 'bgr'
  input_layout_train: 'NCHW'
  input_shape: ''
  norm_type: 'data_mean_and_scale'
  mean_value: 104.5 117 123
  scale_value: 0.02 0.0166667 0.0142857
calibration_parameters:
  cal_data_dir: './calibration'
  cal_data_type: 'float32'
compiler_parameters:
  optimize_level: 'O3'
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_vendors_yaml_and_its_calibration_folder_are_read(cnn, encoding):
    config = cnn.folder / "config.yaml"
    config.write_text(CONFIG, encoding, newline="\r\n")
    (cnn.folder / "calibration").mkdir()
    for seed in range(12):
        pixels = picture(seed).transpose(2, 0, 1).astype(np.float32)
        pixels.tofile(cnn.folder / f"calibration/{seed}.bgr")
    result = cnn.seam("pack", config, "-o", cnn.bundle, "--json")
    assert result.returncode == 0, result.stderr
    plan = json.loads(result.stdout)
    assert plan["target"] == "rdk-x5"
    assert plan["warnings"] == ["These keys of config.yaml are not carried over: layer_out_dump"]
    assert [(layer["name"], layer["reason"]) for layer in plan["widened"]] == [("first", "int16")]
    assert '"O3"' in (cnn.bundle / "logs/device_0_0.log").read_text()
    cnn.seam("run", cnn.bundle, "-i", cnn.cases / "3.png", "-o", cnn.folder / "y.npy")
    expected = Reference(cnn.model)({"x": normalized(picture(3))})["y"]
    assert relative_error(np.load(cnn.folder / "y.npy"), expected) < 0.1


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("bayes-e", "bayes-z", "no chip of the march 'bayes-z'"),
        ("104.5", "many", "mean_value: 'many' is not a number"),
        ("node_info: {", "node_info: {{", "no configuration of hb_mapper"),
        ("./calibration", "./cases", "0.png"),
    ],
)
def test_a_wrong_yaml_is_refused_with_its_cause(cnn, old, new, cause):
    (cnn.folder / "config.yaml").write_text(CONFIG.replace(old, new))
    result = seam("plan", cnn.folder / "config.yaml")
    assert result.returncode == 2
    assert cause in result.stderr


def test_a_tail_gives_boxes_in_each_pictures_own_pixels(tmp_path):
    graph = """(float[n, 3, 64, 64] x) => (head) <float zero = {0}, int64[1] last = {3}> {
        mean = ReduceMean<axes = [1, 2, 3]>(x)  flat = Squeeze(mean, last)
        nothing = Mul(flat, zero)  head = Add(nothing, found) }"""
    found = np.array([[[32, 10], [32, 30], [16, 4], [8, 4], [0.9, 0.4]]], np.float32)
    model, bundle = write_model(tmp_path / "m.onnx", graph, found=found), tmp_path / "m.seam"
    write_tail("yolo", tmp_path / "tail.onnx")
    flags = ("--image", "rgb", "--fit", "letterbox", "--post", tmp_path / "tail.onnx")
    assert seam("pack", model, "--target", "cpu", *flags, "-o", bundle).returncode == 0
    wide, tall = picture(0, 256, 128), picture(0, 64, 128)
    files = np.array([cv2.imencode(".png", one)[1].tobytes() for one in (wide, tall)], object)
    with serve(bundle) as daemon, triton.InferenceServerClient(daemon.address) as client:
        assert len(client.infer("m", triton_inputs({"x": files})).as_numpy("detections")) == 4
        request = {"x": files, "min_score": np.array([0.5], np.float32)}
        result = client.infer("m", triton_inputs(request))
        as_tensor = client.infer("m", triton_inputs({"x": floats(1, 3, 64, 64)}))
    assert result.as_numpy("detection_rows").tolist() == [0, 1]
    assert result.as_numpy("detections")[:, :4].tolist() == [[96, 48, 160, 80], [16, 56, 48, 72]]
    assert as_tensor.as_numpy("detections")[0, :4].tolist() == [24, 28, 40, 36]
    cv2.imwrite(str(tmp_path / "wide.png"), wide)
    seam("run", bundle, "-i", tmp_path / "wide.png", "-o", tmp_path / "out.npz")
    assert np.load(tmp_path / "out.npz")["detections"][0, :4].tolist() == [96, 48, 160, 80]
