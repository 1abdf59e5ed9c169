"""Follows each page of the manual, in a folder with the files that it names."""

import os
import re
import shutil

import cv2
import numpy as np
import pytest

from conftest import MODELS, floats, write_model
from loop_model import write_loop_model
from manual import STANDINS, blocks_of, follow
from tools import flag_reference
from tools.harness import HOST, ROOT, Reference, peers, seam, write_case

PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
# These make all that they need, and must work without any vendor's software.
FOR_NEWCOMERS = [ROOT / "README.md", ROOT / "docs/tutorial.md"]
REFERENCE_PAGES = sorted(set(ROOT.glob("docs/*.md")) - set(FOR_NEWCOMERS))

BERT = """(int64[batch, seq] ids, int64[batch, seq] attention_mask) => (last_hidden_state)
<float one = {1}, float far = {-10000}, int64[1] rows = {1}> {
    h = Gather(table, ids)  keys = Transpose<perm = [0, 2, 1]>(h)  scores = MatMul(h, keys)
    kept = Cast<to = 1>(attention_mask)  hidden = Sub(one, kept)  penalty = Mul(hidden, far)
    bias = Unsqueeze(penalty, rows)  masked = Add(scores, bias)
    weights = Softmax(masked)  last_hidden_state = MatMul(weights, h)
}"""
RESNET = """(float[1, 3, 224, 224] pixels) => (logits) {
    c = Conv<strides = [16, 16]>(pixels, w)  p = GlobalAveragePool(c)  logits = Flatten(p)
}"""
# As MindSpore exports it: every size is a constant.
ENCODER = """(int32[{0}, {1}] ids) => (y)
<int64[2] flat = {{{2}, 8}}, int64[3] back = {{{0}, {1}, 8}}> {{
    h = Gather(table, ids)  rows = Reshape(h, flat)  mixed = MatMul(rows, w)
    squares = ReduceSumSquare<axes = [1]>(mixed)  norm = Sqrt(squares)
    unit = Div(mixed, norm)  y = Reshape(unit, back)
}}"""


def write_encoder(folder):
    for batch, length in [(2, 12), (3, 20), (5, 28)]:
        graph = ENCODER.format(batch, length, batch * length)
        path = folder / f"encoder_{batch}x{length}.onnx"
        write_model(path, graph, 11, table=floats(10, 8), w=floats(8, 8))
    ids = {"ids": np.arange(24, dtype=np.int32).reshape(2, 12) % 10}
    write_case(folder / "encoder_cases/0", ids, Reference(folder / "encoder_2x12.onnx")(ids))


def write_vendor_files(folder):
    model = write_model(folder / "rows.onnx", "(float[n, 4] x) => (y) { y = Tanh(x) }")
    write_case(folder / "rows", {"x": floats(4, 4)}, {})
    for target in ("rdk-x5", "ascend-310b"):
        flags = ("--dim", "n=1,4", "--samples", folder / "rows", "-o", folder / f"{target}.seam")
        seam("pack", model, "--target", target, *flags, program=(*STANDINS, *HOST))
    converted = sorted(folder.glob("*.seam/device_*_*.*"))
    for file, name in zip(converted, ["gears.om", "b1.bin", "b4.bin"], strict=True):
        file.rename(folder / name)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for name in ("samples", "photos", "models"):
        (folder / name).mkdir()
    for name in ("examples", "proto"):
        (folder / name).symlink_to(ROOT / name)
    write_loop_model(folder / "model.onnx")
    np.savez(folder / "samples/0.npz", audio=floats(1, 4, 1, 16) / 2)
    write_model(folder / "bert.onnx", BERT, table=floats(10, 8))
    write_model(folder / "resnet.onnx", RESNET, w=floats(3, 3, 1, 1))
    write_model(folder / "double.onnx", MODELS["double"])
    total = "(float[n, 1] x, float[n, 1] total) => (y, next) { next = Add(total, x) y = Abs(next) }"
    write_model(folder / "total.onnx", total)
    write_encoder(folder)
    write_vendor_files(folder)
    for name in ("cat.jpg", "photos/0.jpg"):
        cv2.imwrite(folder / name, np.full((300, 400, 3), (40, 90, 200), np.uint8))
    (folder / "labels.txt").write_text("cat\ndog\nfox\n")
    (folder / "atc.log").write_text("E19010: No parser is registered for Op [L, optype [Loop]]\n")
    return folder


@pytest.mark.usefixtures("minilm_file")
@pytest.mark.parametrize("page", FOR_NEWCOMERS, ids=lambda page: page.stem)
def test_a_newcomer_sees_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow(page, HOST[0], monkeypatch)


def test_both_readmes_have_the_same_commands_links_and_numbers():
    english, chinese = ROOT / "README.md", ROOT / "README.zh-CN.md"
    assert blocks_of(english) == blocks_of(chinese)
    for pattern in (r"\]\((?!README)([^)]*)\)", r"[0-9]+(?:\.[0-9]+)?"):
        found = [sorted(re.findall(pattern, page.read_text())) for page in (english, chinese)]
        assert found[0] == found[1]


def test_the_flag_reference_is_current():
    assert (ROOT / "docs/flags.md").read_text() == flag_reference.render(), "run scripts/flags"


@pytest.mark.parametrize(
    ("page", "slow"),
    [pytest.param(page, False, id=page.stem) for page in REFERENCE_PAGES if blocks_of(page)]
    + [
        pytest.param(page, True, id=f"{page.stem}-all", marks=pytest.mark.slow)
        for page in REFERENCE_PAGES
        if blocks_of(page, True) != blocks_of(page, False)
    ],
)
def test_the_commands_work(page, slow, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work", symlinks=True))
    monkeypatch.setenv("XDG_CACHE_HOME", str(files.parent / "docs_cache"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    if slow:
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{peers() / 'bin'}")
    follow(page, HOST[0], monkeypatch, STANDINS, slow)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
