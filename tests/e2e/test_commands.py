"""The command line, on files as NumPy and ONNX write them."""

import json
import shlex
import xml.etree.ElementTree

import numpy as np
import onnx
import pytest

from conftest import floats, write_model
from tools import demo
from tools.harness import BOARD, Reference, seam, write_case


@pytest.fixture(params=["local", "remote"])
def double(request, models, daemon):
    return (
        [models / "double.onnx"]
        if request.param == "local"
        else ["double", "--server", daemon.address]
    )


def test_the_demo():
    demo.main()


@pytest.mark.qemu
def test_the_demo_on_a_cortex_a53():
    demo.main(BOARD)


def test_run_reads_and_writes_numpy_files(double, tmp_path):
    x = floats(2, 3)
    np.savez_compressed(tmp_path / "in put.npz", x=np.asfortranarray(x.astype(">f4")))
    np.save(tmp_path / "输入.npy", x)
    onnx.save_tensor(onnx.numpy_helper.from_array(x), tmp_path / "x.pb")
    for source in [tmp_path / "in put.npz", tmp_path / "输入.npy", f"x={tmp_path}/x.pb"]:
        result = seam("run", "-i", source, *double, "-o", tmp_path / "out.npz")
        assert result.stdout.startswith("Ran on cpu"), result.stderr
        np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["y"], 2 * x)


def test_run_reads_unicode_strings(models, tmp_path):
    np.savez(tmp_path / "in.npz", text=np.array(["é", "你好"]), small=np.zeros(2, np.int8))
    assert '"é" "你好"' in seam("run", models / "echo.onnx", "-i", tmp_path / "in.npz").stdout


def test_verify_passes_then_names_an_altered_tensor(double, tmp_path):
    x = floats(600, 1000)  # More than one chunk.
    for name in ["2", "10"]:
        write_case(tmp_path / name, {"x": x}, {"y": 2 * x, "minus": -x})
    assert seam("verify", *double, tmp_path).returncode == 0

    altered = -x
    altered[599, 7] += 0.01
    write_case(tmp_path / "10", {"x": x}, {"y": 2 * x, "minus": altered})
    result = seam("verify", *double, tmp_path, "--json")
    report = json.loads(result.stdout)
    assert result.returncode == 1 and not report["passed"]
    assert [(case["name"], case["first_failure"]) for case in report["cases"]] == [
        ("2", ""),
        ("10", "minus"),
    ]
    assert (
        "'minus': 1 of 600000 elements are wrong; [599,7]"
        in seam("verify", *double, tmp_path).stdout
    )


def test_nothing_is_left_in_the_users_home(models, tmp_path, monkeypatch):
    """ONNX Runtime's telemetry would store an identifier there before it uploads anything."""
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert seam("info", models / "double.onnx").returncode == 0
    assert list(tmp_path.iterdir()) == []


def test_info(double, daemon):
    assert "float32[batch,n]" in seam("info", *double).stdout
    assert "ONNX Runtime" in seam("info").stdout
    assert len(json.loads(seam("info", "--server", daemon.address, "--json").stdout)["models"]) == 4


def test_errors_name_their_cause_and_exit_with_2(models, daemon, tmp_path):
    model = models / "double.onnx"
    (tmp_path / "cut.onnx").write_bytes(model.read_bytes()[:40])
    (tmp_path / "cut.npz").write_bytes(b"PK\3\4")
    np.savez(tmp_path / "pickle.npz", x=np.array([{}]))
    sequence = write_model(
        tmp_path / "s.onnx", "(seq(float[2]) items) => (int64 n) { n = SequenceLength(items) }"
    )
    seam(
        "pack",
        model,
        "--target",
        "rdk-x5",
        "--dim",
        "n=4",
        "--no-convert",
        "-o",
        tmp_path / "x5.seam",
    )
    for arguments, message in [
        (["run", tmp_path / "absent.onnx"], "absent.onnx: No such file"),
        (["run", tmp_path / "cut.onnx"], "cut.onnx is not an ONNX model"),
        (["run", model, "-i", tmp_path / "cut.npz"], "cut.npz"),
        (["run", model, "-i", tmp_path / "pickle.npz"], "array 'x': it holds pickled"),
        (["run", model, "-i", "z=a.npy"], "unknown input 'z'"),
        (["run", tmp_path / "x5.seam"], "--device cpu"),
        (["run", model, "--device", "ascend"], "seam pack --target"),
        (["run", "absent", "--server", daemon.address], "unknown model"),
        (["serve", sequence], "sequences: 'items'"),
        (["verify", model, models], "holds no case"),
        (["plan", model, "--target", "rdk-x4"], "choose from cpu"),
        (["pack", model, "--target", "cpu", "-o", models], "is not a bundle"),
        (["pack", model, "-o", "unwritten.seam"], "--target is required"),
    ]:
        result = seam(*arguments)
        assert (result.returncode, result.stdout) == (2, ""), arguments
        assert message in result.stderr


def test_pack_suggests_a_command_that_works(tmp_path):
    model = write_model(tmp_path / "my model.onnx", "(float[?, ?] x) => (y) { y = Relu(x) }")
    refusal = seam("pack", model, "--target", "rdk-x3", "--no-convert", "-o", tmp_path / "m.seam")
    assert refusal.returncode == 2
    assert seam(*shlex.split(refusal.stderr.splitlines()[-1]), program=()).returncode == 0


def test_pack_takes_buckets_from_samples(models, tmp_path):
    for n in [3, 9]:
        np.save(tmp_path / f"{n}.npy", floats(2, n))
    bundle = tmp_path / "m.seam"
    seam(
        "pack",
        models / "double.onnx",
        "--target",
        "ascend-910b",
        "--samples",
        tmp_path,
        "--no-convert",
        "-o",
        bundle,
    )
    assert "batch: buckets 2\n  n: buckets 3, 9" in seam("info", bundle).stdout


def test_external_weights_load_and_their_absence_is_named(tmp_path):
    model = onnx.load(
        write_model(tmp_path / "m.onnx", "(float[1, 64] x) => (y) { y = MatMul(x, w) }")
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(64, 64), "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights.bin")
    inputs = {"x": floats(1, 64)}
    write_case(tmp_path / "case", inputs, Reference(tmp_path / "m.onnx")(inputs))
    assert seam("verify", tmp_path / "m.onnx", tmp_path / "case").returncode == 0
    (tmp_path / "weights.bin").unlink()
    assert "weights.bin" in seam("verify", tmp_path / "m.onnx", tmp_path / "case").stderr


def test_the_drawing_keeps_names_as_text(tmp_path):
    name = '"] <b>&amp; \\N'
    model = onnx.load(write_model(tmp_path / "m.onnx", "(float[4] x) => (y) { y = Relu(x) }"))
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    onnx.save(model, tmp_path / "m.onnx")
    assert (
        seam(
            "plan", tmp_path / "m.onnx", "--target", "rdk-x5", "--svg", tmp_path / "p.svg"
        ).returncode
        == 0
    )
    assert name in xml.etree.ElementTree.parse(tmp_path / "p.svg").getroot().itertext()


def test_types_that_only_the_runtime_knows_may_lie_inside_a_step(tmp_path):
    graph = """(float[2] x) => (float[2] y) { small = Cast<to = 17>(x)  same = Identity(small)
        y = Cast<to = 1>(same) }"""
    model = write_model(tmp_path / "m.onnx", graph, opset=19)
    result = seam("run", model, "-i", "x=[1.1,2]", "-o", tmp_path / "y.npy")
    assert result.returncode == 0, result.stderr
    assert np.load(tmp_path / "y.npy").tolist() == [1.125, 2]


def test_no_flag_is_ignored(models, tmp_path):
    write_case(tmp_path / "samples/0", {"trips": np.array(2), "x": floats(200, 200)}, {})
    record = ["record", models / "spin.onnx", "--samples", tmp_path / "samples"]
    assert "limit of 1 " in seam(*record, "-o", tmp_path / "cases", "--max-trips=1").stderr
    assert "excludes" in seam("run", "spin", "--server=unix:none", "--max-trips=1").stderr
    verify = ["verify", models / "spin.onnx", tmp_path / "samples"]
    assert "requires --bisect" in seam(*verify, "--cut=product").stderr
