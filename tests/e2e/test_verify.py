"""Recording references, the reports, baselines and bisection."""

import json
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from conftest import floats, write_model
from loop_model import write_loop_model
from tools.harness import HOST, ROOT, seam, serve, write_case

SDK = "standin/ascend-310b"


def verify(*arguments, run=seam):
    result = run("verify", *arguments, "--json")
    assert result.returncode in (0, 1), result.stderr
    report = json.loads(result.stdout)
    assert report["passed"] == (result.returncode == 0)
    return report


@pytest.fixture
def recorded(project):
    write_loop_model(project.model)
    (project.folder / "samples").mkdir()
    for i in range(100):
        audio = np.random.default_rng(i).normal(0, 0.5, (1 + i % 2, 4, 1, 8 + i % 9))
        np.save(project.folder / f"samples/{i}.npy", audio)
    result = seam(
        "record", project.model, "--samples", project.folder / "samples", "-o", project.cases
    )
    assert result.returncode == 0, result.stderr
    return project


@pytest.mark.parametrize("project", [SDK, "standin/rdk-x5"], indirect=True)
def test_a_hundred_clean_runs_raise_no_alarm(recorded):
    recorded.pack("--dim", "batch=2", "--dim", "time=16")
    for device in ([], ["--device", "cpu"]):
        report = verify(recorded.bundle, recorded.cases, "--in-batch", *device, run=recorded.seam)
        assert report["passed"] and len(report["cases"]) == 100
    names = [tensor["name"] for tensor in report["cases"][0]["tensors"]]
    assert names.index("start") < names.index("next@2") < names.index("trips(features)")
    assert "mixed" in [
        one["name"] for one in report["cases"][0]["hidden"] if "device" in one["step"]
    ]


def test_a_daemon_verifies_snapshots_and_against_its_cpu(recorded):
    recorded.pack("--dim", "batch=2", "--dim", "time=16")
    sample, snapshot = recorded.folder / "samples/1.npy", recorded.folder / "snapshot"
    with serve(recorded.bundle, program=recorded.program) as daemon:
        remote = ("--server", daemon.address)
        assert (
            "To expose one, pack with --cut"
            in seam("verify", "m", recorded.cases / "0", *remote).stdout
        )
        assert verify("m", sample, "--against", "cpu", *remote)["passed"]
        assert (
            "not the truth"
            in seam("record", "m", "--samples", sample, "-o", snapshot, *remote).stdout
        )
        [case] = verify("m", snapshot, *remote)["cases"]
        assert case["passed"] and "snapshot" in case["references"] and "stand-in" in case["runtime"]
        assert max(tensor["max_abs"] for tensor in case["tensors"]) == 0
        example = [
            sys.executable,
            ROOT / "examples/verify_case.py",
            daemon.address,
            "m",
            recorded.cases / "0",
        ]
        assert subprocess.run(example, cwd=ROOT).returncode == 0
    assert (
        "left alone"
        in seam("record", recorded.model, "--samples", sample, "-o", recorded.folder).stderr
    )


WIDE = np.array([2**63 - 1, -(2**63), 2**60, 5])


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (floats(3, 5000), floats(3, 5000) + floats(5000) * np.float32(1e-3)),
        (floats(0, 3), floats(0, 3)),
        (np.zeros(7, np.float32), np.zeros(7, np.float32)),
        (np.zeros(7, np.float32), floats(7)),
        (floats(7), np.zeros(7, np.float32)),
        (np.float32([np.inf, 1, np.nan, -np.inf]), np.float32([np.inf, 2, np.nan, -np.inf])),
        (np.float32([np.inf, 1]), np.float32([1, 1])),
        (WIDE, WIDE + np.array([-1, 3, 1, 0])),
        (WIDE, WIDE[::-1]),
        (np.uint64([2**64 - 1, 7]), np.uint64([2**64 - 3, 7])),
    ],
)
def test_metrics_agree_with_numpy(tmp_path, actual, expected):
    kind = {"float32": "float"}.get(actual.dtype.name, actual.dtype.name)
    model = write_model(
        tmp_path / "m.onnx",
        f"({kind}[{','.join('?' * actual.ndim)}] x) => (y) {{ y = Identity(x) }}",
    )
    write_case(tmp_path / "case", {"x": actual}, {"y": expected})
    [tensor] = verify(model, tmp_path / "case")["cases"][0]["tensors"]

    counts = {"nans": np.isnan(actual).sum(), "infinities": np.isinf(actual).sum()}
    same = ~np.isfinite(expected) & ((actual == expected) | np.isnan(actual) & np.isnan(expected))
    # Python's own numbers subtract 64-bit integers exactly.
    a, e = (np.where(same, 0, side).ravel().astype(object) for side in (actual, expected))
    error = np.abs(a - e).astype(np.float64)
    a, e = a.astype(np.float64), e.astype(np.float64)
    with np.errstate(all="ignore"):
        relative = np.linalg.norm(error) / np.linalg.norm(e) if error.any() else np.float64(0)
        cosine = a @ e / np.linalg.norm(a) / np.linalg.norm(e)
        wanted = counts | {
            "max_abs": error.max(initial=0),
            "mean_abs": error.sum() / max(error.size, 1),
            "relative_l2": relative,
            "snr_db": -20 * np.log10(relative),
            "cosine": cosine if np.isfinite(cosine) else float(not error.any()),
        }
    assert {key: float(tensor[key]) for key in wanted} == pytest.approx(wanted, rel=1e-9, abs=0)
    if error.any():
        index = np.unravel_index(error.argmax(), actual.shape)
        assert json.loads(tensor["worst"]["index"]) == list(index)


def test_class_scores_and_mistyped_names(models, tmp_path):
    x = floats(4, 10)
    write_case(tmp_path, {"x": x}, {"y": 2 * np.vstack([x[:3], -x[3:]]), "minos": -x})
    scores, mistyped = verify(models / "double.onnx", tmp_path)["cases"][0]["tensors"]
    assert scores["top1_agreement"] == 0.75
    assert "did you mean 'minus'" in mistyped["failure"]


def test_a_baseline_catches_growth_within_tolerance(models, tmp_path):
    x, baseline = floats(2, 50), tmp_path / "baseline.json"
    arguments = (models / "double.onnx", tmp_path / "cases")
    write_case(tmp_path / "cases/a", {"x": x}, {"y": 2 * x * np.float32(1.0001), "minus": -x})
    assert verify(*arguments, "--save-baseline", baseline)["passed"]
    assert verify(*arguments, "--baseline", baseline)["passed"]
    saved = json.loads(baseline.read_text())
    saved["cases"]["a"]["milliseconds"] = 1e-9
    baseline.write_text(json.dumps(saved))
    assert verify(*arguments, "--baseline", baseline)["passed"]
    assert not verify(*arguments, "--baseline", baseline, "--max-slowdown", 10)["passed"]

    write_case(tmp_path / "cases/a", {"x": x}, {"y": 2 * x * np.float32(1.0002), "minus": -x})
    assert verify(*arguments)["passed"]
    assert not verify(*arguments, "--tolerance", "y=rel:1e-4,peak:0")["passed"]
    assert (
        "has grown"
        in verify(*arguments, "--baseline", baseline)["cases"][0]["tensors"][0]["failure"]
    )
    write_case(tmp_path / "cases/a", {"x": x}, {"y": 2 * x})
    assert "did not compare" in verify(*arguments, "--baseline", baseline)["cases"][0]["failure"]
    baseline.write_text(json.dumps(saved | {"format_version": 2}))
    assert "upgrade Seam" in seam("verify", *arguments, "--baseline", baseline).stderr


def test_names_stay_text_in_every_report(tmp_path):
    name = '<script>alert("&")</script>\x1b[2J'
    model = onnx.load(write_model(tmp_path / "m.onnx", "(float[4, 8] x) => (y) { y = Neg(x) }"))
    model.graph.node[0].output[0] = model.graph.output[0].name = name
    onnx.save(model, tmp_path / "m.onnx")
    write_case(tmp_path / "<b>", {"x": floats(4, 8)}, {name: floats(4, 8)})
    files = ("--junit", tmp_path / "r.xml", "--html", tmp_path / "r.html")
    assert "\x1b" not in seam("verify", tmp_path / "m.onnx", tmp_path / "<b>", *files).stdout
    suite = ElementTree.parse(tmp_path / "r.xml").find("testsuite")
    assert (suite.get("failures"), suite.find("testcase").get("name")) == ("1", "<b>")
    assert name[:-4] in suite.find("testcase/failure").get("message")
    page = (tmp_path / "r.html").read_text()
    assert "&lt;script&gt;" in page and not re.search("<script|<b>|http", page)


def test_bisection_finds_the_layer(project, monkeypatch):
    chain = " ".join(
        f"t{i + 1} = {op}(t{i})"
        for i, op in enumerate(["Tanh", "Sin", "Sigmoid", "Erf", "Sin", "Tanh", "Neg"])
    )
    write_model(project.model, f"(float[4, 8] t0) => (t7) {{ {chain} }}")
    project.record({"t0": floats(4, 8)})
    flags = (project.model, project.cases, "--bisect", "--target", project.target)
    assert verify(*flags, run=project.seam)["passed"]
    monkeypatch.setenv("SEAM_STANDIN_FAULT", "wrong:Erf")
    shutil.rmtree(project.folder / "cache")
    assert (
        verify(*flags, run=project.seam)["failure"] == "The error starts in Erf, from 't3' to 't4'"
    )


@pytest.mark.parametrize("megabytes", [100, pytest.param(1000, marks=pytest.mark.slow)])
def test_a_large_case_needs_little_of_the_daemons_memory(tmp_path, megabytes):
    model = write_model(
        tmp_path / "m.onnx",
        """(int64 n, float[1000, 1000] x) => (y) {
        y = Loop(n, "", x) <body = b (int64 i, bool go, s) => (bool go, next) { next = Neg(s) }>
    }""",
    )
    x, trips = floats(1000, 1000), megabytes // 4
    write_case(
        tmp_path / "case",
        {"n": np.array(trips), "x": x},
        {f"next@{i}": x if i % 2 else -x for i in range(trips)},
    )
    # Files that are mapped for reading do not count against this limit. A sanitizer's shadow would.
    limit = [] if "SEAM_PRESET" in os.environ else ["prlimit", f"--data={400 << 20}"]
    with serve(model, "--threads", 1, program=(*limit, *HOST)) as daemon:
        [case] = verify("m", tmp_path / "case", "--server", daemon.address)["cases"]
    assert case["passed"] and len(case["tensors"]) == trips, case["failure"]
