"""From ONNX through the converter and the Horizon driver, on stand-ins and the vendor's tools."""

import hashlib
import json
import re
import subprocess

import numpy as np
import pytest

from conftest import floats, write_model
from loop_model import write_loop_model
from project import outline
from tools.harness import BOARD, ROOT, Reference, infer_at_once, serve

CHAIN = "(float[1, 4, 4, 4] x) => (y) { a = Relu(x) b = Tanh(a) c = Add(b, x) y = Relu(c) }"
REAL = [pytest.param(f"real/rdk-x{n}", marks=pytest.mark.slow) for n in (3, 5)]


SDK = "standin/rdk-x5"


@pytest.fixture
def chain(project):
    write_model(project.model, CHAIN)
    project.record({"x": floats(1, 4, 4, 4)})
    return project


@pytest.mark.parametrize("project", ["standin/rdk-x3", "standin/rdk-s100", *REAL], indirect=True)
def test_the_loop_model_converts_once_and_verifies(project):
    write_loop_model(project.model)
    project.record({"audio": floats(1, 4, 1, 16) / 2}, {"audio": floats(2, 4, 1, 9) / 2})
    flags = ["--dim", "batch=2", "--dim", "time=16"]
    notes = project.pack(*flags)["conversion"]
    assert "input 'audio' runs from -" in notes[0]
    source = (
        "simulated rounding" if project.target == "rdk-s100" else "the converter's quantised model"
    )
    assert any(note.startswith(f"accuracy by {source}") for note in notes)
    assert "at worst cosine" in notes[-2]
    project.assert_verifies()
    assert "ran 0 times" in project.pack(*flags)["conversion"][-1]
    assert "nodes accelerated" in project.seam("info", project.bundle).stdout
    assert "BPU" in next(project.bundle.glob("logs/device_*_0.log")).read_text()
    if project.target != "rdk-s100":
        stored = project.seam("verify", project.bundle)
        assert stored.returncode == 0 and "golden outputs" in stored.stdout, stored.stdout


def test_a_vendors_banner_stays_out_of_the_json(chain):
    chain.pack()
    result = chain.seam("verify", chain.bundle, chain.cases, "--json")
    assert json.loads(result.stdout)["passed"]
    assert "[HBRT]" in result.stderr


@pytest.mark.parametrize(
    ("project", "march"),
    [
        ("standin/rdk-s100", "nash-e"),
        ("standin/rdk-s100p", "nash-m"),
        ("standin/rdk-s600", "nash-p"),
    ],
    indirect=["project"],
)
def test_hb_compile_gives_its_versions_and_its_placement(chain, march):
    notes = "\n".join(chain.pack("--precision", "b=fp32")["conversion"])
    assert re.search(f"hb_compile 0.0.*hbdk 0.0.*hmct 0.0.* for {march} ran", notes)
    assert "3 nodes on the accelerator, 1 on the vendor's CPU" in notes
    assert re.search(r"its worst output has cosine (0\.999\d|1\.0000) when quantised", notes)
    assert f"--target {chain.target}\n" in chain.seam("info").stdout
    chain.assert_verifies()


@pytest.mark.parametrize("project", ["standin/rdk-s100"], indirect=True)
def test_attention_computes_in_int16_on_nash(project):
    graph = """(float[1, 6, 8] x) => (y) {
        k = Transpose<perm = [0, 2, 1]>(x)  s = MatMul(x, k)  p = Softmax(s)  y = MatMul(p, x)
    }"""
    write_model(project.model, graph)
    project.record({"x": floats(1, 6, 8)})
    project.pack()
    result = project.seam("verify", project.bundle, project.cases, "--tolerance", "*=l2:0.001")
    assert result.returncode == 0, result.stdout


def converted_input_shape(project):
    [file] = project.bundle.glob("*.bin")
    [model] = json.loads(project.seam("info", file, "--json").stdout)["models"]
    return [int(size) for size in model["manifest"]["inputs"][0]["shape"]]


@pytest.mark.parametrize("project", [SDK, REAL[1]], indirect=True)
def test_an_input_keeps_its_rank_where_a_reshape_prevents_stacking(project):
    graph = """(float[1, 3, 4, 4] x) => (y) <int64[2] flat = {2, 40}> {
        c = Conv(x, w)  y = Reshape(c, flat)
    }"""
    write_model(project.model, graph, w=floats(5, 3, 1, 1))
    project.record({"x": floats(1, 3, 4, 4)}, {"x": -floats(1, 3, 4, 4)})
    project.pack()
    assert converted_input_shape(project) == [1, 3, 4, 4]
    project.assert_verifies()


@pytest.mark.parametrize("project", [SDK, REAL[1]], indirect=True)
def test_rows_that_mix_are_not_calibrated_in_stacks(project):
    graph = """(float[1, 3, 4, 4] x) => (y) {
        c = Conv(x, w)  mean = ReduceMean<axes = [0]>(c)  y = Conv(mean, v)
    }"""
    write_model(project.model, graph, w=floats(5, 3, 1, 1), v=floats(2, 5, 1, 1))
    # Stacked, these would cancel each other, and leave no range to calibrate on.
    project.record({"x": floats(1, 3, 4, 4)}, {"x": -floats(1, 3, 4, 4)})
    project.pack()
    project.assert_verifies()


@pytest.mark.parametrize("project", [SDK, REAL[1]], indirect=True)
def test_an_x5_computes_any_hard_sigmoid_on_its_bpu(project):
    graph = "(float[1, 8, 4, 4] x) => (y) { c = Conv(x, w) y = HardSigmoid<alpha = 0.4>(c) }"
    write_model(project.model, graph, w=floats(8, 8, 1, 1) / 3)
    project.record({"x": floats(1, 8, 4, 4)})
    assert outline(project.pack()) == [("device", "Conv", "Mul", "Add", "Clip")]
    project.assert_verifies()


def test_each_bucket_is_a_model_of_another_name(project):
    write_model(project.model, "(float[n, 3] x) => (y) { y = Tanh(x) }")
    project.record({"x": floats(2, 3)})
    project.pack("--dim", "n=1,2")
    logs = [log.read_text() for log in project.bundle.glob("logs/device_*.log")]
    configs = [json.JSONDecoder().raw_decode(log)[0]["model_parameters"] for log in logs]
    assert len({config["output_model_file_prefix"] for config in configs}) == 2


def test_a_failure_in_int8_says_whether_the_device_is_at_fault(chain):
    def verify(*flags):
        return chain.seam("verify", chain.bundle, chain.cases, *flags).stdout

    chain.pack()
    assert "golden outputs" not in verify()
    strict = ("--tolerance", "*=l2:1e-6")
    assert "gives the bundle's golden outputs" in verify(*strict)

    # Another model's converted file stands for a device that computes something else.
    compiled = chain.bundle.rename(chain.folder / "compiled.seam")
    write_model(chain.model, CHAIN.replace("Tanh", "Sigmoid"))
    chain.pack()
    [right], [wrong] = (bundle.glob("*.bin") for bundle in (compiled, chain.bundle))
    digests = [hashlib.sha256(file.read_bytes()).hexdigest() for file in (right, wrong)]
    manifest = compiled / "manifest.txtpb"
    manifest.write_text(manifest.read_text().replace(*digests))
    wrong.replace(right)
    chain.bundle = compiled
    assert "fails the bundle's golden outputs too" in verify(*strict)


@pytest.mark.qemu
def test_a_converted_bundle_runs_on_a_cortex_a53(chain):
    chain.pack()
    chain.program = (BOARD[0], "-E", f"LD_LIBRARY_PATH={ROOT}/build/board/sdk/rdk-x5", *BOARD[1:])
    chain.assert_verifies()


@pytest.mark.parametrize("fault", ["named", "kernel", "silent"])
def test_a_refused_node_moves_to_the_cpu(chain, monkeypatch, fault):
    monkeypatch.setenv("SEAM_STANDIN_FAULT", f"{fault}:Tanh")
    plan = chain.pack()
    assert outline(plan) == [("device", "Relu"), ("cpu", "Tanh"), ("device", "Add", "Relu")]
    assert [layer["name"] for layer in plan["fallbacks"]] == ["b"]
    chain.assert_verifies()


def test_a_broken_or_missing_converter_is_an_error(chain, monkeypatch):
    assert "no-such-tool" in chain.try_pack("--converter", "no-such-tool").stderr
    monkeypatch.setenv("SEAM_STANDIN_FAULT", "broken")
    result = chain.try_pack()
    assert result.returncode == 2 and "can not find hbdk library" in result.stderr
    assert not chain.bundle.exists()


def test_converting_needs_samples(chain):
    assert (
        "needs --samples"
        in chain.seam("pack", chain.model, "--target", "rdk-x5", "-o", chain.bundle).stderr
    )


def test_settings_reach_the_converter_and_the_cache_key(chain):
    chain.pack()
    flags = [
        "--precision",
        "b=fp32",
        "--precision",
        "c=int16",
        "--converter-option",
        'optimization=a"\nb: c',
    ]
    assert "ran 1 time;" in chain.pack(*flags, "--converter", "env hb_mapper")["conversion"][-1]
    config, _ = json.JSONDecoder().raw_decode((chain.bundle / "logs/device_0_0.log").read_text())
    assert config["calibration_parameters"]["optimization"] == 'a"\nb: c'
    assert config["calibration_parameters"]["run_on_cpu"] == "b"
    assert config["model_parameters"]["node_info"]["c"]["InputType"] == "int16"
    assert "no device step has such a node" in chain.try_pack("--precision", "q=fp32").stderr


def test_a_branch_that_no_sample_reaches_stays_on_the_cpu(project):
    write_model(
        project.model,
        """(float[8] x, bool c) => (y) {
        y = If(c) <then_branch = t () => (p) { p = Tanh(x) },
                   else_branch = e () => (q) { q = Exp(x) }>
    }""",
    )
    project.record({"x": floats(8), "c": np.array(True)})
    [layer] = project.pack()["fallbacks"]
    assert layer["op"] == "Exp" and "no sample reaches it" in layer["reason"]


def test_every_row_of_a_sample_calibrates_the_smallest_bucket(project):
    write_model(project.model, "(float[n, 3] x) => (y) { y = Add(x, x) }")
    project.record({"x": np.float32([[1, 1, 1], [2, -20, 9]])})
    project.pack("--dim", "n=1")
    project.assert_verifies()


def test_a_converted_file_is_served_bare_or_wrapped(project, tmp_path):
    write_model(project.model, "(float[4, 3] x) => (y) { y = Tanh(x) }")
    project.record({"x": floats(4, 3)})
    project.pack()
    file = project.bundle / "device_0_0.bin"
    np.save(tmp_path / "x.npy", floats(2, 3))
    assert "expected float32[4,3]" in project.seam("run", file, "-i", tmp_path / "x.npy").stderr
    project.seam("pack", file, "--target", "rdk-x5", "--rows", 0, "-o", tmp_path / "w.seam")
    assert "declared, not proven" in project.seam("info", tmp_path / "w.seam").stdout
    project.seam("run", tmp_path / "w.seam", "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npz")
    np.testing.assert_allclose(
        np.load(tmp_path / "y.npz")["seam_output_0"], np.tanh(floats(2, 3)), atol=0.02
    )


@pytest.mark.parametrize("project", REAL[:1], indirect=True)
def test_an_x3_does_not_permute_a_cube_before_a_matmul(project):
    write_model(project.model, "(float[1, 8, 8, 8] x) => (y) { y = MatMul(x, w) }", w=floats(8, 8))
    project.record({"x": floats(1, 8, 8, 8)})
    assert outline(project.pack()) == [("device", "MatMul")]
    project.assert_verifies()


@pytest.mark.parametrize("project", REAL[:1], indirect=True)
def test_an_x3_does_not_scramble_a_reshape_beside_a_matmul(project):
    graph = """(float[1, 8, 6, 10] x) => (y, z)
        <int64[2] flat = {48, 10}, int64[4] image = {1, 8, 6, 10}> {
        a = Conv(x, w)  b = Conv(x, v)
        t = Transpose<perm = [0, 1, 3, 2]>(b)  product = MatMul(a, t)  y = Conv(product, w)
        rows = Reshape(b, flat)  shares = Softmax(rows)  c = Reshape(shares, image)  z = Conv(c, w)
    }"""
    write_model(project.model, graph, w=floats(8, 8, 1, 1), v=floats(8, 8, 1, 1)[::-1] / 4)
    project.record({"x": floats(1, 8, 6, 10)})
    assert any("another order" in layer["reason"] for layer in project.pack()["fallbacks"])
    project.assert_verifies()


@pytest.mark.parametrize("project", REAL[:1], indirect=True)
def test_an_x3_does_not_clip_what_a_large_pool_averages(project):
    graph = """(float[1, 8, 57, 80] x) => (a, y) {
        a = Conv(x, w)
        mean = GlobalAveragePool(a)
        y = Conv(mean, w)
    }"""
    write_model(project.model, graph, w=floats(8, 8, 1, 1))
    project.record({"x": floats(1, 8, 57, 80) + np.float32(0.1)})
    assert ("cpu", "GlobalAveragePool") in outline(project.pack())
    project.assert_verifies()


@pytest.mark.parametrize("project", ["standin/rdk-x3", *REAL], indirect=True)
def test_a_wrong_entry_in_the_table_is_learnt_from_the_converter(project):
    write_model(
        project.model, "(float[1, 8, 4, 4] x) => (y) { a = Tanh(x) b = Shrink(a) y = Tanh(b) }"
    )
    project.record({"x": floats(1, 8, 4, 4) * 3})
    assert (
        "Shrink"
        in project.seam(
            "plan", project.model, "--target", project.target, "--try", "Shrink", "--json"
        ).stdout.split('"cpu"')[0]
    )
    plan = project.pack("--try", "Shrink")
    assert outline(plan) == [("device", "Tanh"), ("cpu", "Shrink"), ("device", "Tanh")]
    assert "ran 0 times" in project.pack("--try", "Shrink")["conversion"][-1]


@pytest.mark.parametrize("project", REAL, indirect=True)
def test_a_batch_of_four_from_the_vendors_own_flow_merges_requests(project, tmp_path):
    graph = "(float[4, 8, 6, 6] x) => (float[4, 8, 6, 6] y) { y = Conv(x, w) }"
    write_model(project.model, graph, 11, w=floats(8, 8, 1, 1))
    (tmp_path / "cal").mkdir()
    floats(4, 8, 6, 6).tofile(tmp_path / "cal/0.raw")
    (tmp_path / "m.yaml").write_text(f"""
model_parameters:
  onnx_model: m.onnx
  march: {"bernoulli2" if project.target == "rdk-x3" else "bayes-e"}
  working_dir: out
  output_model_file_prefix: m
input_parameters:
  input_type_train: featuremap
  input_type_rt: featuremap
  input_layout_train: NCHW
  input_layout_rt: NCHW
calibration_parameters: {{cal_data_dir: cal, cal_data_type: float32, calibration_type: max}}
compiler_parameters: {{optimize_level: O0}}
""")
    mapper = ["hb_mapper", "makertbin", "--config", "m.yaml", "--model-type", "onnx"]
    subprocess.run([*project.sdk, *mapper], cwd=tmp_path, check=True)
    project.seam(
        "pack",
        tmp_path / "out/m.bin",
        "--target",
        project.target,
        "--rows",
        0,
        "-o",
        project.bundle,
    )
    rows = floats(4, 8, 6, 6)
    expected = Reference(project.model)({"x": rows})["y"]
    with serve(project.bundle, program=project.program) as daemon:
        answers, batches = infer_at_once(daemon, "m", [{"x": rows[i % 4][None]} for i in range(16)])
    assert batches < 16
    for i, answer in enumerate(answers):
        np.testing.assert_allclose(
            answer["y"][0], expected[i % 4], atol=0.05 * np.abs(expected).max()
        )


@pytest.mark.parametrize("project", REAL[1:], indirect=True)
def test_an_x5_gets_no_pool_among_int16_nodes(project):
    graph = (
        "(float[1, 8, 8, 8] x) => (y) { a = Conv(x, w) m = GlobalAveragePool(a) y = Conv(m, w) }"
    )
    write_model(project.model, graph, w=floats(8, 8, 1, 1))
    project.record({"x": floats(1, 8, 8, 8)})
    plan = project.pack("--converter-option", "optimization=set_all_nodes_int16")
    assert ("cpu", "GlobalAveragePool") in outline(plan)
    project.assert_verifies()
