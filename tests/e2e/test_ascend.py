"""From ONNX through atc and the Ascend driver, on their stand-ins."""

import platform
import shutil
import subprocess

import numpy as np
import onnx
import pytest

from conftest import floats, write_model
from loop_model import write_loop_model
from project import Project, outline
from tools.harness import ROOT, Reference, infer_at_once, serve, write_case

SDK = "standin/ascend-310b"
BOTH = [SDK, "standin/ascend-910b"]
CHAIN = "(float[n, 4] x) => (y) { a = Relu(x) b = Tanh(a) c = Add(b, x) y = Relu(c) }"
# A sum of squares of about 800,000.
ENERGY = """(float[2000] x) => (y) {
    square = Mul(x, x) sum = ReduceSum(square) root = Sqrt(sum) y = Div(x, root)
}"""


def atc(project, graph, name, *flags, opset=17):
    model = write_model(project.folder / f"{name}.onnx", graph, opset)
    usual = ["--framework=5", f"--model={model}", f"--output={name}", "--soc_version=Ascend310B4"]
    command = [*project.sdk, "atc", *usual, *flags]
    return subprocess.run(command, cwd=project.folder, capture_output=True, text=True)


def command_of(project):
    return (project.bundle / "logs/device_0_0.log").read_text().splitlines()[0]


@pytest.mark.parametrize("project", BOTH, indirect=True)
def test_the_loop_model_gets_one_file_for_all_buckets(project):
    write_loop_model(project.model)
    project.record({"audio": floats(1, 4, 1, 16) / 2}, {"audio": floats(2, 4, 1, 8) / 2})
    flags = ["--dim", "batch=1,2", "--dim", "time=8,16", "--host-cpu", "aarch64"]
    project.pack(*flags, samples=False)
    project.assert_verifies()
    assert not (project.bundle / "device_0_1.om").exists()
    gears = project.target == "ascend-310b"
    assert ("dims=1,16;1,8;2,16;2,8" if gears else "1~2,4,1,1~16") in command_of(project)
    assert ("--host_env_cpu=aarch64" in command_of(project)) != gears
    assert "ran 0 times" in project.pack(*flags, samples=False)["conversion"][-1]


def test_the_chip_is_never_guessed(project):
    write_model(project.model, CHAIN)
    assert (
        "one of Ascend310B1, Ascend310B2"
        in project.try_pack("--soc", "Ascend310B", samples=False).stderr
    )
    shown = project.seam("info").stdout
    assert "--target ascend-310b --soc Ascend310B4" in shown and "--host-cpu" not in shown
    project.pack("--soc", "Ascend310B1", samples=False)
    refusal = project.seam("run", project.bundle).stderr
    assert "Ascend310B1" in refusal and "Ascend310B4" in refusal


@pytest.mark.parametrize("fault", ["named", "kernel", "silent"])
def test_a_refused_node_moves_to_the_cpu(project, monkeypatch, fault):
    write_model(project.model, CHAIN)
    project.record({"x": floats(3, 4)})
    monkeypatch.setenv("SEAM_STANDIN_FAULT", f"{fault}:Tanh")
    plan = project.pack("--dim", "n=2,4")
    assert outline(plan) == [("device", "Relu"), ("cpu", "Tanh"), ("device", "Add", "Relu")]
    project.assert_verifies()


def test_a_node_on_the_ai_cpu_is_reported(
    project: Project, monkeypatch: pytest.MonkeyPatch
) -> None:
    write_model(project.model, CHAIN)
    monkeypatch.setenv("SEAM_STANDIN_FAULT", "aicpu:Tanh")
    notes = project.pack(samples=False)["conversion"]
    assert "device_0: 3 nodes on the accelerator, 1 on the vendor's CPU kernels (Tanh)" in notes
    assert "1 on the vendor's CPU" in project.seam("info", project.bundle).stdout


@pytest.mark.parametrize("project", BOTH, indirect=True)
def test_only_a_range_needs_the_boards_processor(
    project: Project, monkeypatch: pytest.MonkeyPatch
) -> None:
    write_model(project.model, CHAIN)
    monkeypatch.setenv("SEAM_STANDIN_FAULT", "one-cpu")
    other = "aarch64" if platform.machine() == "x86_64" else "x86_64"
    result = project.try_pack("--dim", "n=1,2", "--host-cpu", other, samples=False)
    if project.target == "ascend-310b":
        assert result.returncode == 0, result.stderr
    else:
        assert "[--host_env_cpu] is invalid" in result.stderr
        assert "--host-cpu" in project.seam("info").stdout


def test_many_gears_get_a_warning(project: Project) -> None:
    write_model(project.model, CHAIN)
    assert not project.pack("--dim", "n=1,2,3,4,5,6,7,8", samples=False)["warnings"]
    [warning] = project.pack("--dim", "n=1,2,3,4,5,6,7,8,9", samples=False)["warnings"]
    assert "9 shapes" in warning


def test_compiled_kernels_are_cached(project: Project, monkeypatch: pytest.MonkeyPatch) -> None:
    write_model(project.model, CHAIN)
    project.pack("--no-cache", samples=False)
    assert "op_compiler_cache" not in command_of(project)
    project.pack(samples=False)
    assert "--op_compiler_cache_mode=enable" in command_of(project)
    assert list(project.folder.glob("cache/seam/**/kernel_cache"))
    # atc takes no such path, and then keeps its cache in a place of its own.
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.folder / "my cache"))
    project.pack(samples=False)
    assert "op_compiler_cache_dir" not in command_of(project)


def test_a_scalar_output_of_gears(project: Project) -> None:
    write_model(
        project.model, "(float[n, 4] x) => (y) { t = Tanh(x) y = ReduceMax<keepdims = 0>(t) }"
    )
    project.record({"x": floats(2, 4)}, {"x": floats(4, 4)})
    project.pack("--dim", "n=2,4")
    project.assert_verifies()


def test_a_missing_operator_package_is_an_error(project, monkeypatch):
    write_model(project.model, CHAIN)
    monkeypatch.setenv("SEAM_STANDIN_FAULT", "broken")
    assert "fails even on a plain convolution" in project.try_pack(samples=False).stderr


@pytest.mark.parametrize("project", BOTH, indirect=True)
def test_what_could_overflow_stays_in_fp32(project):
    write_model(project.model, ENERGY)
    project.record({"x": floats(2000) * 20})
    for samples in (True, False):
        project.pack(samples=samples)
        project.assert_verifies()
    project.pack("--no-fp16-guard", "--accuracy", "off")
    assert project.seam("verify", project.bundle, project.cases).returncode == 1


def test_what_is_known_to_be_small_stays_in_fp16(project):
    write_model(project.model, ENERGY)
    project.record({"x": floats(2000)})
    project.pack()
    assert "keep_dtype" not in command_of(project)
    write_model(project.model, "(float[2000] x) => (y) { s = Sigmoid(x) y = ReduceSum(s) }")
    project.pack(samples=False)
    assert "keep_dtype" not in command_of(project)


@pytest.mark.parametrize("nv12", [False, True])
def test_aipp_makes_the_input_pixels(project, nv12):
    write_model(project.model, "(float[n, 3, 2, 4] x) => (y) { y = Relu(x) }")
    config = project.folder / "aipp.cfg"
    means = " ".join(f"mean_chn_{i}: 3" for i in range(3))
    pixel_format = "YUV420SP_U8" if nv12 else "RGB888_U8"
    config.write_text(f"aipp_op {{ aipp_mode: static input_format: {pixel_format} {means} }}")
    project.pack("--aipp", config, "--dim", "n=1,4", samples=False)
    pixels = np.arange(24 if nv12 else 48, dtype=np.uint8).reshape(
        (2, 3, 4) if nv12 else (2, 2, 4, 3)
    )
    planes = pixels[:, None, :2].repeat(3, 1) if nv12 else pixels.transpose(0, 3, 1, 2)
    write_case(project.cases, {"x": pixels}, {"y": np.maximum(planes - np.float32(3), 0)})
    project.assert_verifies()


def test_a_gear_file_alone_merges_requests_of_other_lengths(project):
    graph = """(float[n, t] x, float[n, t] mask) => (each, sum) <int64[1] axis = {1}> {
        each = Mul(x, mask) sum = ReduceSum(each, axis)
    }"""
    gears = "--dynamic_dims=" + ";".join(f"{n},{t},{n},{t}" for n in (1, 4) for t in (8, 16))
    atc(project, graph, "g", "--input_shape=x:-1,-1;mask:-1,-1", "--input_format=ND", gears)
    reference = Reference(project.folder / "g.onnx")
    project.model = project.folder / "g.om"
    project.pack("--rows", 0, "--pad-axis", "t=x[1],mask[1],each[1]", samples=False)
    requests = [
        {"x": floats(1, 1 + i % 16), "mask": floats(1, 1 + i % 16) * 0 + 1} for i in range(400)
    ]
    with serve(project.bundle, program=project.program) as daemon:
        answers, batches = infer_at_once(daemon, "m", requests)
    assert batches < len(requests)
    for inputs, answer in zip(requests, answers, strict=True):
        for name, expected in reference(inputs).items():
            np.testing.assert_allclose(answer[name], expected, atol=0.01, strict=True)


def test_a_short_manifest_drives_three_files_cut_by_hand(project):
    shape = "float[b, r, c]"
    parts = {
        "before": f"({shape} input1) => (start) {{ start = Tanh(input1) }}",
        "body": f"({shape} x, {shape} input2) => (next) <float half = {{0.5}}> "
        "{ damped = Mul(x, half) next = Add(damped, input2) }",
        "after": f"({shape} last) => (output) {{ output = Relu(last) }}",
    }
    shutil.copytree(ROOT / "examples/three_files", project.bundle)
    for name, graph in parts.items():
        names = [value.name for value in onnx.parser.parse_graph(f"g {graph}").input]
        gears = ";".join(",".join([f"{b},4,{c}"] * len(names)) for b, c in [(1, 4), (3, 8)])
        shapes = ";".join(f"{input}:-1,-1,-1" for input in names)
        atc(
            project,
            graph,
            name,
            f"--input_shape={shapes}",
            "--input_format=ND",
            f"--dynamic_dims={gears}",
        )
        shutil.copy(project.folder / f"{name}.om", project.bundle)
    for rows, columns in [(1, 4), (3, 8)]:
        first, second = floats(rows, 4, columns), floats(rows, 4, columns) ** 2
        state = np.tanh(first)
        for _ in range(rows):
            state = state / 2 + second
        write_case(
            project.cases / str(rows),
            {"input1": first, "input2": second},
            {"output": np.maximum(state, 0)},
        )
    project.assert_verifies()


GEARS = ["--input_shape=x:-1,4", "--input_format=ND"]


@pytest.mark.parametrize(
    ("flags", "objection"),
    [
        (["--soc_version=Ascend910B"], "Not an exact chip"),
        (["--mode", "3"], "--flag=value"),
        (["--output=a.omx/b"], "inside the path"),
        (["--input_shape=z:1,4"], "E10016"),
        (["--input_shape=x:0,4"], "An axis is empty"),
        (["--input_shape=x:1~8,4"], "has no ranges"),
        ([*GEARS, "--dynamic_dims=1"], "E10035"),
        ([*GEARS, "--dynamic_dims=" + ";".join(map(str, range(1, 102)))], "E10036"),
        ([*GEARS, "--dynamic_dims=1;1"], "repeated"),
        ([*GEARS, "--dynamic_dims=1,2;2,2"], "one value for each"),
        ([*GEARS, "--dynamic_dims=1;2", "--dynamic_batch_size=1,2"], "exclude each other"),
        ([GEARS[0], "--dynamic_dims=1;2"], "need ND"),
        (["--input_shape=x:-1,1~4", "--dynamic_batch_size=1,2"], "exclude ranges"),
    ],
)
def test_the_stand_in_objects_to_flags(project, flags, objection):
    result = atc(project, CHAIN, "m", *flags)
    assert result.returncode == 255 and objection in result.stdout


def test_the_stand_in_objects_to_graphs(project):
    assert "ai.onnx::19::Relu" in atc(project, CHAIN, "m", opset=19).stdout
    assert "E16005" in atc(project, CHAIN, "m", opset='17, "ai.onnx.ml" : 1').stdout
    assert (
        "E19009"
        in atc(project, "(float[1] x) => (y) { [n] a = Neg(x) [n] y = Neg(a) }", "m").stdout
    )
    assert "EZ3003" in atc(project, "(float[1] x) => (y) { y = NonZero(x) }", "m").stdout
    scalar = "(float[n, 4] x, float k) => (y) { y = Mul(x, k) }"
    assert "scalar is not listed" in atc(project, scalar, "m", *GEARS, "--dynamic_dims=1;2").stdout


@pytest.mark.parametrize("project", BOTH, indirect=True)
def test_a_310b_saturates_and_a_910b_overflows(project):
    write_model(project.model, "(float[3] x) => (y) { y = Mul(x, x) }")
    project.pack("--no-fp16-guard", samples=False)
    np.save(project.folder / "x.npy", np.float32([300, np.nan, 1.0001]))
    project.seam(
        "run", project.bundle, "-i", project.folder / "x.npy", "-o", project.folder / "y.npz"
    )
    expected = [65504, 0, 1] if project.target == "ascend-310b" else [np.inf, np.nan, 1]
    np.testing.assert_array_equal(np.load(project.folder / "y.npz")["y"], expected)
