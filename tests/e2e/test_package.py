"""The packages, as a board and a converter's container get them."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from conftest import floats, write_model
from manual import follow
from tools.harness import HOST, ROOT, seam, serve

SDK = "standin/ascend-310b"
pytestmark = pytest.mark.qemu

# In namespaces of its own: has the kernel start aarch64 programs through QEMU, and enters a root.
ENTER = r"""
mount -t binfmt_misc none "$0/mnt"
printf %s ":aarch64:M::\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00:\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff:$1:F" >"$0/mnt/register"
for folder in dev proc sys; do mount --rbind /$folder "$0/$folder"; done
shift
exec /usr/sbin/chroot "$0" "$@"
"""  # noqa: E501


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([ROOT / "scripts/package", folder], check=True)
    return folder


def unpack(dist, cpu, place):
    [tarball] = dist.glob(f"seam-[0-9]*-{cpu}.tar.gz")
    with tarfile.open(tarball) as archive:
        archive.extractall(place.parent, filter="tar")
    return (place.parent / tarball.name.removesuffix(".tar.gz")).rename(place)


def make_old_board(root):
    """glibc 2.31, and a vendor's library built against it."""
    old = ROOT / ".deps/old-root"
    for folder in ("dev", "proc", "sys", "mnt", "vendor", "opt", "tmp"):
        (root / folder).mkdir(parents=True)
    glibc = shutil.ignore_patterns("security", "libz*", "libgcc*", "libselinux*", "libpcre*")
    shutil.copytree(old / "lib/aarch64-linux-gnu", root / "lib/aarch64-linux-gnu", ignore=glibc)
    headers = root.parent / "include"
    headers.mkdir()
    (headers / "onnxruntime").symlink_to(ROOT / ".deps/sysroot-aarch64/usr/include/onnxruntime")
    sources = sorted((ROOT / "tests/sdk/ascend").glob("*.cc"))
    compiler = "clang++-19 --target=aarch64-linux-gnu -std=c++20 -fuse-ld=lld -shared -fPIC"
    runtime = ROOT / ".deps/sysroot-aarch64/usr/lib/aarch64-linux-gnu/libonnxruntime.so.1"
    flags = ['-DSTANDIN_SOC="Ascend310B4"', f"-I{ROOT}", f"-I{headers}", runtime]
    flags += [f"--sysroot={old}", "-pthread"]
    subprocess.run(
        [*compiler.split(), *sources, *flags, "-o", root / "vendor/libascendcl.so"], check=True
    )


def test_the_host_verifies_a_stock_board(dist, project, monkeypatch):
    write_model(project.model, "(float[n, 4] x) => (y) { y = Tanh(x) }")
    project.record({"x": floats(3, 4)})
    project.pack("--dim", "n=1,4")
    make_old_board(root := project.folder / "root")
    assert (root / "lib/aarch64-linux-gnu/libc-2.31.so").exists()
    unpack(dist, "aarch64", root / "opt/my seam")
    shutil.copytree(project.bundle, root / "m.seam")
    host = unpack(dist, "x86_64", project.folder / "host") / "bin/seam"
    monkeypatch.setenv("QEMU_CPU", "cortex-a53")
    monkeypatch.setenv("LD_LIBRARY_PATH", "/vendor")
    board = (
        "unshare",
        "-rm",
        "sh",
        "-ec",
        ENTER,
        root,
        ROOT / ".deps/qemu/qemu-aarch64",
        "/opt/my seam/bin/seam",
    )
    with serve("/m.seam", program=board) as daemon:
        result = seam("verify", "m", project.cases, "--server", daemon.address, program=[host])
        assert result.stdout.startswith("PASSED: 1 of 1 cases of 'm' pass on ascend"), result
        assert "aarch64" in seam("info", "--server", daemon.address, program=[host]).stdout


def test_the_x86_package_needs_nothing_of_the_checkout(dist, tmp_path):
    tree = unpack(dist, "x86_64", tmp_path / "a b:c")
    hide = 'for d in build .deps/sysroot-x86_64; do mount -t tmpfs none "$0/$d"; done; exec "$@"'
    job = "import sys; from tools import demo; demo.main([sys.argv[1]])"
    command = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        hide,
        ROOT,
        sys.executable,
        "-c",
        job,
        tree / "bin/seam",
    ]
    subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT / "scripts")}, check=True
    )
    assert re.match(
        r"seam [\d.]+ \(commit \w+.*\nONNX Runtime 1",
        seam("--version", program=[tree / "bin/seam"]).stdout,
    )
    for part in [
        "seam/proto/seam.proto",
        "doc/seam/licences/libc6.txt",
        "doc/seam/licences/onnxruntime/LICENSE",
    ]:
        assert (tree / "share" / part).exists()
    complete = """source "$0/share/bash-completion/completions/seam"
        COMP_WORDS=(seam "$@"); COMP_CWORD=$#; _seam "$0/bin/seam"; echo "${COMPREPLY[@]}" """
    for words, choice in [(["ver"], "verify\n"), (["verify", "--ju"], "--junit\n")]:
        assert subprocess.check_output(["bash", "-c", complete, tree, *words], text=True) == choice


@pytest.mark.usefixtures("minilm_file")
def test_the_x86_package_runs_the_tutorial(dist, tmp_path, monkeypatch):
    program = unpack(dist, "x86_64", tmp_path / "seam") / "bin/seam"
    monkeypatch.chdir(tmp_path)
    follow(ROOT / "docs/tutorial.md", program, monkeypatch)


def test_a_converter_gets_the_users_environment(dist, project, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    write_model(project.model, "(float[4] x) => (y) { y = Tanh(x) }")
    environments = []
    for program in ([unpack(dist, "x86_64", project.folder / "tree") / "bin/seam"], HOST):
        project.program = (*project.sdk, *program)
        project.pack("--converter", f"env >{project.folder}/env; atc", samples=False)
        lines = (project.folder / "env").read_text().splitlines()
        environments.append({line for line in lines if not line.startswith(("PWD=", "_="))})
    assert environments[0] == environments[1] and not any("TELEMETRY" in line for line in lines)


def test_sizes_and_the_deb(dist):
    assert next(dist.glob("seam-[0-9]*-aarch64.tar.gz")).stat().st_size <= 35e6
    listing = subprocess.check_output(
        ["dpkg-deb", "--contents", *dist.glob("seam_*_arm64.deb")], text=True
    )
    assert (
        "./usr/bin/seam\n" in listing
        and "./usr/lib/seam/libc.so.6\n" in listing
        and "conformance" not in listing
    )


def test_deploy_installs_a_unit_that_systemd_accepts(dist, tmp_path, monkeypatch):
    """ssh and the board's administration are mocks, which act in a folder."""
    (mocks := tmp_path / "mocks").mkdir()
    scripts = dict.fromkeys(
        ["systemctl", "useradd", "usermod", "chown"], f'echo "${{0##*/}} $*" >>{tmp_path}/calls'
    )
    scripts["ssh"] = (
        'case $1 in -G) echo hostname 127.0.0.1; exit;; -t) shift;; esac; shift; exec sh -c "$*"'
    )
    scripts["sudo"] = 'exec "$@"'
    for name, text in scripts.items():
        (mocks / name).write_text(f"#!/bin/sh\n{text}\n")
        (mocks / name).chmod(0o755)
    board = tmp_path / "board"
    [package] = dist.glob("seam-[0-9]*-x86_64.tar.gz")
    settings = {
        "PATH": f"{mocks}:{os.environ['PATH']}",
        "DESTDIR": str(board),
        "SEAM_PACKAGE": str(package),
        "XDG_CONFIG_HOME": str(tmp_path),
    }
    # The mock of systemctl starts nothing, so the daemon makes its certificate beforehand.
    monkeypatch.setenv("XDG_STATE_HOME", str(board / "var/lib/seam/.local/state"))
    with serve(tmp_path, program=("env", "SEAM_TOKEN=any", *HOST), listen="0.0.0.0:0"):
        pass
    for _ in range(2):
        shown = subprocess.check_output(
            [ROOT / "scripts/deploy", "--remote", "me@board"], env=os.environ | settings, text=True
        )
    assert "systemctl restart seam" in (tmp_path / "calls").read_text()
    assert (
        'SEAM_OPTIONS="--token-file /etc/seam/token --listen 0.0.0.0:8001"'
        in (board / "etc/seam/seam.env").read_text()
    )
    checked = subprocess.run(
        ["systemd-analyze", "verify", board / "etc/systemd/system/seam.service"],
        capture_output=True,
        text=True,
    )
    assert (checked.returncode, checked.stderr) == (0, "")

    # The unit's own program finds CANN, and the printed command reaches the daemon.
    (tmp_path / "set_env.sh").write_text(
        f"export LD_LIBRARY_PATH={ROOT}/build/host/sdk/ascend-310b"
    )
    service = (
        "sh",
        "-c",
        f'shift; SEAM_CANN_ENV={tmp_path}/set_env.sh exec "$0" "$@"',
        board / "opt/seam/lib/seam/seam-service",
    )
    token = ("--token-file", board / "etc/seam/token")
    with serve(tmp_path, *token, program=service, listen="0.0.0.0:0") as daemon:
        command = shown.splitlines()[-1].replace(":8001", daemon.address.removeprefix("0.0.0.0"))
        subprocess.run(f"{board}/usr/local/bin/{command.strip()}", shell=True, check=True)
        assert b"sdk/ascend-310b" in Path(f"/proc/{daemon.process.pid}/environ").read_bytes()
