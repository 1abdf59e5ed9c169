"""Other people's files survive, damage is noticed, and no changed answer passes as right."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException

from conftest import MODELS, floats, write_model
from tools.harness import HOST, infer, seam, serve, triton_inputs, write_case

SDK = "standin/ascend-310b"
BY_HAND = """format_version: 2 target: "cpu"
inputs { name: "x" type: "float32" shape: ["batch", "2"] }
outputs { name: "y" type: "float32" shape: ["batch", "2"] }
axes { name: "batch" }
batching { row_axis: "batch" }
steps { cpu {
  inputs { name: "x" }
  outputs { name: "y" type: "float32" shape: ["batch", "2"] }
  onnx: "cpu_0.onnx"
} }
"""


def pack(model, bundle, *flags):
    result = seam("pack", model, "--target", "cpu", "-o", bundle, *flags)
    assert result.returncode == 0, result.stderr
    return bundle


def contents_of(folder):
    return {path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "m.onnx", MODELS["double"])


@pytest.fixture
def by_hand(tmp_path):
    (folder := tmp_path / "store/m.seam").mkdir(parents=True)
    (folder / "manifest.txtpb").write_text(BY_HAND)
    write_model(folder / "cpu_0.onnx", "(float[batch, 2] x) => (y) { y = Neg(x) }")
    (folder / ".notes").mkdir()
    (folder / ".notes/why.txt").write_text("mine")
    return folder


def test_packing_again_replaces_only_what_pack_wrote(model, by_hand):
    before = contents_of(by_hand)
    pack(model, by_hand, "--cut", "y")
    (by_hand / "later.txt").write_text("also mine")
    names = {path.name for path in pack(model, by_hand).iterdir()}
    assert before | {b"also mine"} <= contents_of(by_hand)
    assert names == {
        *("manifest.txtpb", "cpu_0.onnx", "hidden.pb"),
        *("manifest.txtpb.~1~", "cpu_0.onnx.~1~", ".notes", "later.txt"),
    }


def test_a_push_replaces_only_what_a_push_or_pack_wrote(model, by_hand, tmp_path):
    before = contents_of(by_hand)
    bundle = pack(model, tmp_path / "m.seam")
    (bundle / "pushed.txt").write_text("goes with its push")
    with serve(by_hand.parent) as daemon:
        assert "as declared, not as proven" in daemon.log.read_text()
        assert seam("push", bundle, "--server", daemon.address).returncode == 0
        (by_hand / "later.txt").write_text("also mine")
        (bundle / "pushed.txt").unlink()
        assert seam("push", bundle, "--server", daemon.address).returncode == 0
    assert before | {b"also mine"} <= contents_of(by_hand)
    assert not (by_hand / "pushed.txt").exists()


def test_recording_again_keeps_other_files(model, tmp_path):
    write_case(tmp_path / "samples/0", {"x": floats(1, 2)}, {})
    record = ("record", model, "--samples", tmp_path / "samples", "-o", tmp_path / "cases")
    seam(*record)
    mine = [tmp_path / "cases/.gitattributes", tmp_path / "cases/0/notes.txt"]
    for path in mine:
        path.write_text("mine")
    assert seam(*record).returncode == 0
    assert all(path.exists() for path in mine)


def test_what_a_killed_push_left_goes_at_the_next_start(model, tmp_path):
    (store := tmp_path / "store").mkdir()
    bundle = pack(model, tmp_path / "m.seam")
    (bundle / "ballast").write_bytes(bytes(50 << 20))
    with serve(store) as daemon:
        with subprocess.Popen([*HOST, "push", bundle, "--server", daemon.address]) as push:
            while push.poll() is None and not list(store.glob(".pushed/*")):
                pass
            daemon.process.kill()
        daemon.process.wait()
    assert list(store.glob(".pushed/*"))
    with serve(store):
        assert not list(store.glob(".pushed/*"))


@pytest.mark.parametrize("version", [1, 2])
def test_a_manifest_that_is_cut_short_at_any_field_is_refused(version, tmp_path):
    stored = Path(__file__).parent / "format_1"
    bundle = tmp_path / "m.seam"
    if version == 1:
        shutil.copytree(stored / "with_post.seam", bundle)
    else:
        pack(stored / "head.onnx", bundle, "--post", stored / "tail.onnx")
    lines = (bundle / "manifest.txtpb").read_text().splitlines(keepends=True)
    for count in (i for i, line in enumerate(lines) if line[0] not in " }"):
        (bundle / "manifest.txtpb").write_text("".join(lines[:count]))
        assert seam("run", bundle, "-i", "x=[[1,2]]").returncode == 2, count


def test_an_input_that_fp16_cannot_hold_is_refused_unless_the_bundle_allows_for_it(project):
    write_model(project.model, "(float[1, 2] x) => (y) { y = Neg(x) }")
    large = {"x": np.float32([[1e5, 1]])}
    project.pack(samples=False)
    with (
        serve(project.bundle, program=project.program) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):
        with pytest.raises(InferenceServerException, match="'x' has 1 elements beyond 65504"):
            infer(client, "m", large)
        assert infer(client, "m", {"x": np.float32([[65504, -np.inf]])})["y"][0, 0] == -65504
    project.record(large)
    project.pack()
    project.assert_verifies()


@pytest.mark.parametrize("project", ["standin/rdk-x5"], indirect=True)
def test_inputs_that_int8_clips_are_counted_in_the_response(project):
    write_model(project.model, "(float[1, 4] x) => (y) { y = Tanh(x) }")
    project.record({"x": np.float32([[-2, 0, 1, 1.5]])})
    project.pack()
    with (
        serve(project.bundle, program=project.program) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):

        def clipped(values):
            result = client.infer("m", triton_inputs({"x": np.float32([values])}))
            return result.get_response().parameters["seam_clipped_elements"].int64_param

        assert [clipped([2, -2, 0, 1]), clipped([3, -5, np.nan, 1])] == [0, 3]
    assert (
        "1 input values lay beyond" in project.seam("run", project.bundle, "-i", "x=0,0,0,9").stdout
    )


def test_the_log_tells_of_the_first_fallback(project):
    write_model(project.model, "(float[n, t] x) => (y) { y = Tanh(x) }")
    project.pack("--dim", "t=2", "--oversize", "cpu", samples=False)
    with (
        serve(project.bundle, program=project.program) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):
        for _ in range(2):
            infer(client, "m", {"x": floats(1, 3)})
        assert daemon.log.read_text().count("ran on the CPU") == 1


def test_a_bundle_whose_padding_changes_answers_records_them_unpadded(tmp_path):
    model = write_model(
        tmp_path / "m.onnx", "(float[b, n] x) => (y) { y = ReduceMean<axes = [1]>(x) }"
    )
    bundle = pack(model, tmp_path / "m.seam", "--dim", "n=4", "--pad", "n=0")
    write_case(tmp_path / "sample", {"x": floats(1, 2)}, {})
    seam("record", bundle, "--samples", tmp_path / "sample", "-o", tmp_path / "cases")
    recorded = np.load(tmp_path / "cases/sample/expected.npz")["y"]
    assert recorded == pytest.approx(floats(1, 2).mean())
    flags = ("--samples", tmp_path / "sample", "--device", "cpu")
    seam("record", bundle, *flags, "-o", tmp_path / "cases")
    assert "SNAPSHOT" in (tmp_path / "cases/sample/reference.txtpb").read_text()


def test_pack_shows_the_preprocessing_that_it_chose(tmp_path):
    model = write_model(tmp_path / "m.onnx", "(float[1, 3, 8, 6] x) => (y) { y = Neg(x) }")
    plan = ("plan", model, "--target", "cpu", "--image", "rgb")
    assert "rgb at 6x8 (stretch), with pixels left at 0 to 255" in seam(*plan).stdout
    [line] = json.loads(seam(*plan, "--mean", 127.5, "--std", 64, "--json").stdout)["inputs"]
    assert line.endswith("(pixel - 127.5) / 64")
