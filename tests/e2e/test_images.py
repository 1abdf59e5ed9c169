"""Pictures as inputs, beside OpenCV's own preprocessing, and tails that decode the outputs."""

import struct
import subprocess
import zlib

import cv2
import numpy as np
import pytest
import tritonclient.grpc as triton
from huggingface_hub import hf_hub_download
from PIL import Image

from conftest import floats, write_model
from embed_text import embed
from send_picture import send_picture
from tails import write_tail
from tools import minilm
from tools.harness import Reference, infer, peers, seam, serve

SDK = "standin/ascend-310b"
MEAN, STD = np.float32([123.675, 116.28, 103.53]), np.float32([58.395, 57.12, 57.375])
IMAGENET = ["--mean", "123.675,116.28,103.53", "--std", "58.395,57.12,57.375"]
PHOTO = cv2.resize(np.random.default_rng(0).integers(0, 256, (9, 13, 3), np.uint8), (130, 90))


def cropped(path, shorter, side):
    rgb = cv2.imread(str(path))[:, :, ::-1]
    scale = shorter / min(rgb.shape[:2])
    rgb = cv2.resize(rgb, (round(rgb.shape[1] * scale), round(rgb.shape[0] * scale)))
    top, left = (rgb.shape[0] - side) // 2, (rgb.shape[1] - side) // 2
    return ((rgb[top : top + side, left : left + side] - MEAN) * (1 / STD)).transpose(2, 0, 1)[None]


@pytest.fixture
def seen(tmp_path):
    """Packs a model that gives its input back, and shows it pictures."""

    def pack(kind, *flags):
        model = write_model(tmp_path / "m.onnx", f"({kind} x) => (y) {{ y = Identity(x) }}")
        result = seam("pack", model, "--target", "cpu", "-o", tmp_path / "m.seam", *flags)
        return show if result.returncode == 0 else result.stderr

    def show(picture):
        result = seam("run", tmp_path / "m.seam", "-i", picture, "-o", tmp_path / "y.npy")
        return np.load(tmp_path / "y.npy") if result.returncode == 0 else result.stderr

    return pack


def test_other_formats_give_opencvs_tensor(seen, tmp_path):
    show = seen("uint8[1, 90, 130, 3]", "--image", "bgr")
    photo = Image.fromarray(PHOTO)
    photo.save(tmp_path / "plain.bmp")
    photo.convert("P").save(tmp_path / "palette.BMP")
    photo.save(tmp_path / "lossy.webp")
    photo.convert("RGBA").save(tmp_path / "alpha.webp", lossless=True)
    photo.save(tmp_path / "saved.jfif")
    for name in ["plain.bmp", "palette.BMP", "lossy.webp", "alpha.webp", "saved.jfif"]:
        np.testing.assert_array_equal(show(tmp_path / name)[0], cv2.imread(tmp_path / name), name)
        whole = (tmp_path / name).read_bytes()
        (cut := tmp_path / f"cut_{name}").write_bytes(whole[: len(whole) // 2])
        assert "not a readable" in show(cut)

    (tmp_path / "no_end.jpg").write_bytes((tmp_path / "saved.jfif").read_bytes()[:-2])
    np.testing.assert_array_equal(show(tmp_path / "no_end.jpg"), show(tmp_path / "saved.jfif"))

    # Libraries round the product with the black ink differently.
    inks = np.dstack([PHOTO, PHOTO[::-1, :, 0] // 2])
    Image.frombytes("CMYK", photo.size, inks.tobytes()).save(tmp_path / "print.jpg")
    expected = np.asarray(Image.open(tmp_path / "print.jpg").convert("RGB"))[:, :, ::-1]
    assert np.abs(show(tmp_path / "print.jpg")[0].astype(int) - expected).max() <= 1


def test_samples_may_lie_in_class_folders_beside_their_annotations(seen, tmp_path):
    seen("float[1, 3, 8, 8]", "--image", "rgb")
    samples = tmp_path / "samples"
    for name in ["cat/1.jpg", "dog/1.jpg", "dog/2.bmp", "masks/1.png"]:
        (samples / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(PHOTO).save(samples / name)
    for name in ["labels.txt", "cat/1.txt", "dog/1.xml", "dog/3.gif"]:
        (samples / name).write_text("0 0.5 0.5 0.1 0.1\n")
    counted = "Passed over 5 files"
    shown = seam("record", tmp_path / "m.seam", "--samples", samples, "-o", tmp_path / "cases")
    assert counted in shown.stdout and "(.gif: 1, .png: 1, .txt: 2, .xml: 1)" in shown.stdout
    assert sorted(case.name for case in (tmp_path / "cases").iterdir()) == [
        "cat_1",
        "dog_1",
        "dog_2",
    ]
    plan = ("plan", tmp_path / "m.onnx", "--target", "cpu", "--image", "rgb", "--samples", samples)
    assert counted in seam(*plan).stdout
    assert counted in seam("verify", tmp_path / "m.seam", samples, "--against", "cpu").stderr


def test_every_kind_of_file_gives_opencvs_tensor(seen, tmp_path):
    show = seen("float[n, 3, 32, 32]", "--image", "rgb", "--fit", "crop", "--resize", 40, *IMAGENET)
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[274] = orientation
        Image.fromarray(PHOTO).save(
            tmp_path / f"{orientation}.JPG", exif=exif, progressive=orientation == 2
        )
    cv2.imwrite(str(tmp_path / "grey.jpg"), PHOTO[:, :, 0])
    cv2.imwrite(str(tmp_path / "grey.png"), PHOTO[:, :, 0])
    cv2.imwrite(str(tmp_path / "alpha.png"), np.dstack([PHOTO, PHOTO[:, :, 0]]))
    cv2.imwrite(str(tmp_path / "deep.png"), PHOTO.astype(np.uint16) * 256 + 200)
    Image.fromarray(PHOTO).quantize(16).save(tmp_path / "palette.png")
    pictures = [path for path in tmp_path.iterdir() if path.suffix.lower() in (".jpg", ".png")]
    assert len(pictures) == 13
    for path in pictures:
        np.testing.assert_array_equal(show(path), cropped(path, 40, 32), err_msg=path.name)
    with serve(tmp_path / "m.seam") as daemon:
        np.testing.assert_array_equal(
            send_picture(daemon.address, "m", pictures[0]), cropped(pictures[0], 40, 32)
        )


def test_letterbox_layout_grey_and_nv12(seen, tmp_path):
    cv2.imwrite(str(path := tmp_path / "a.png"), PHOTO)
    boxed = cv2.copyMakeBorder(
        cv2.resize(PHOTO, (26, 18)), 4, 4, 0, 0, cv2.BORDER_CONSTANT, value=[114] * 3
    )
    np.testing.assert_array_equal(
        seen("uint8[1, 26, 26, 3]", "--image", "bgr", "--fit", "letterbox")(path)[0], boxed
    )
    small = cv2.resize(PHOTO, (8, 6))
    grey = seen("float[1, 1, h, w]", "--image", "gray", "--size", "8x6")(path)
    np.testing.assert_array_equal(grey[0, 0], cv2.cvtColor(small, cv2.COLOR_BGR2GRAY))

    planar = cv2.cvtColor(small, cv2.COLOR_BGR2YUV_I420).ravel()
    nv12 = np.concatenate([planar[:48], planar[48:].reshape(2, 12).T.ravel()]).reshape(9, 8)
    nv12.tofile(frame := tmp_path / "frame.nv12")
    show = seen("uint8[1, 9, 8]", "--image", "nv12")
    np.testing.assert_array_equal(show(path)[0], nv12)
    np.testing.assert_array_equal(show(frame)[0], nv12)
    show = seen("uint8[1, 3, 4, 3]", "--image", "rgb", "--layout", "nhwc")
    assert "FILE:WIDTHxHEIGHT" in show(frame)
    np.testing.assert_array_equal(
        show(f"{frame}:8x6")[0], cv2.resize(cv2.cvtColor(nv12, cv2.COLOR_YUV2RGB_NV12), (4, 3))
    )


def test_what_cannot_be_right_is_refused(seen, tmp_path):
    assert "normalises itself" in seen("uint8[1, 9, 8]", "--image", "nv12", "--mean", 128)
    assert "--layout" in seen("float[1, 3, 4, 3]", "--image", "rgb")
    assert "--size" in seen("float[1, 3, h, w]", "--image", "rgb")
    assert "makes [3,4,4]" in seen("float[1, 1, 4, 4]", "--image", "rgb")
    show = seen("float[1, 3, 4, 4]", "--image", "rgb")
    (tmp_path / "cut.jpg").write_bytes(cv2.imencode(".jpg", PHOTO)[1].tobytes()[:2000])
    assert "cut.jpg: it is not a readable JPEG" in show(tmp_path / "cut.jpg")
    png = cv2.imencode(".png", PHOTO)[1].tobytes()
    header = b"IHDR" + struct.pack(">II", 10**5, 10**5) + png[24:29]
    (tmp_path / "vast.png").write_bytes(
        png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    )
    assert "outside the limit of 50000000" in show(tmp_path / "vast.png")


def test_a_vendors_file_takes_pictures_and_a_yolo_tail(project):
    head = np.zeros((1, 6, 4), np.float32)
    head[0, :4] = np.float32([[10, 10, 4, 4], [10, 11, 4, 4], [30, 30, 2, 6], [50, 50, 2, 2]]).T
    head[0, 4:] = [[0.5, 0.75, 0, 0], [0, 0, 0.875, 0.125]]
    graph = "(float[1, 3, 4, 4] x) => (y) { m = ReduceMax(x) s = Squeeze(m) y = Mul(head, s) }"
    write_model(project.model, graph, head=head)
    project.pack(samples=False)
    write_tail("yolo", project.folder / "tail.onnx")
    project.model, project.bundle = project.bundle / "device_0_0.om", project.folder / "yolo.seam"
    project.pack(
        "--image", "rgb", "--std", 255, "--post", project.folder / "tail.onnx", samples=False
    )
    cv2.imwrite(str(project.folder / "white.png"), PHOTO * 0 + 255)
    with serve(project.bundle, program=project.program) as daemon:
        detections = send_picture(daemon.address, "yolo", project.folder / "white.png")
    scale = [*(np.array(PHOTO.shape[1::-1]) / 4).tolist() * 2, 1, 1]
    expected = np.array([[29, 27, 31, 33, 0.875, 1], [8, 9, 12, 13, 0.75, 0]]) * scale
    np.testing.assert_allclose(detections, expected, rtol=1e-6)


def test_a_ctc_tail_sees_each_request_alone_and_unpadded(project):
    write_model(project.model, "(float[n, t, 3] x) => (y) { y = Tanh(x) }")
    write_tail("ctc", project.folder / "tail.onnx")
    plan = project.pack(
        "--dim", "n=4", "--dim", "t=16", "--post", project.folder / "tail.onnx", samples=False
    )
    assert plan["batching"]["merges"] and plan["steps"][-1]["name"].startswith("post_")
    with (
        serve(project.bundle, program=project.program) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):
        frames = np.eye(3, dtype=np.float32)[[[1, 1, 0, 1, 2, 2]]]
        assert infer(client, "m", {"x": frames})["labels"].tolist() == [1, 1, 2]
    write_tail("pooling", project.folder / "tail.onnx")
    refusal = project.try_pack(
        "--dim", "t=16", "--post", project.folder / "tail.onnx", samples=False
    )
    assert "nothing feeds its input 'attention_mask'" in refusal.stderr


def with_torch(script, *arguments):
    subprocess.run([peers() / "bin/python", "-c", script, *arguments], check=True)


@pytest.mark.slow
def test_pooled_vectors_match_sentence_transformers(tmp_path):
    sentence = "Seam cuts a model where the converter gives up."
    with_torch(
        "import sys, numpy; from sentence_transformers import SentenceTransformer as Model;"
        "model = Model('sentence-transformers/all-MiniLM-L6-v2');"
        "numpy.save(sys.argv[2], model.encode(sys.argv[1]))",
        sentence,
        tmp_path / "expected.npy",
    )
    write_tail("pooling", tmp_path / "tail.onnx")
    seam(
        "pack",
        minilm.download(),
        "--target",
        "cpu",
        "--post",
        tmp_path / "tail.onnx",
        "-o",
        tmp_path / "m.seam",
    )
    with serve(tmp_path / "m.seam") as daemon:
        vector = embed(
            daemon.address,
            "m",
            hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"),
            sentence,
        )
    np.testing.assert_allclose(vector, np.load(tmp_path / "expected.npy"), atol=1e-5)


EXPORT_RESNET = """
import sys, torch, transformers
net = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50").eval()
open(sys.argv[2], "w").write("\\n".join(net.config.id2label[i] for i in range(1000)))
torch.onnx.export(net, torch.zeros(1, 3, 224, 224), sys.argv[1], input_names=["pixels"],
                  output_names=["logits"], dynamo=False)
"""


@pytest.mark.slow
def test_a_resnet_classifies_a_jpeg(tmp_path):
    model, labels, bundle = tmp_path / "r.onnx", tmp_path / "labels.txt", tmp_path / "r.seam"
    with_torch(EXPORT_RESNET, model, labels)
    cv2.imwrite(
        str(picture := tmp_path / "a.jpg"),
        cv2.resize(PHOTO, (500, 375)) + floats(375, 500, 3).astype(np.uint8),
    )
    seam(
        "pack",
        model,
        "--target",
        "cpu",
        "--image",
        "rgb",
        "--fit",
        "crop",
        "--resize",
        256,
        *IMAGENET,
        "-o",
        bundle,
    )
    expected = Reference(model)({"pixels": cropped(picture, 256, 224)})["logits"]
    shown = seam(
        "run", bundle, "-i", picture, "--top", 1, "--labels", labels, "-o", tmp_path / "y.npy"
    )
    assert labels.read_text().splitlines()[expected.argmax()] in shown.stdout
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), expected, atol=1e-4)
    with serve(bundle) as daemon:
        np.testing.assert_allclose(send_picture(daemon.address, "r", picture), expected, atol=1e-4)
