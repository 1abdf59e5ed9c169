"""One suite on every driver."""

import subprocess

import pytest

from tools.harness import BOARD, HOST, ROOT

STANDINS = ["rdk-x3", "rdk-x5", "rdk-s100", "ascend-310b", "ascend-910b"]
REAL = [
    pytest.param(f"real/{name}", marks=pytest.mark.slow) for name in ("rdk-x3", "rdk-x5", "mslite")
]


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    return tmp_path_factory.mktemp("bundles")


def conform(program, sdk, bundles):
    flags = ["--target", sdk.split("/")[-1], "--bundles", bundles / sdk]
    command = [*program[:-1], f"{program[-1]}-conformance", *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and "SKIPPED" not in result.stdout, result.stdout + result.stderr


@pytest.mark.parametrize("sdk", ["cpu", *(f"standin/{name}" for name in STANDINS), *REAL])
def test_on_the_host(sdk, bundles):
    conform(HOST if sdk == "cpu" else (ROOT / "scripts/with-sdk", sdk, *HOST), sdk, bundles)


@pytest.mark.qemu
@pytest.mark.parametrize("target", STANDINS)
def test_on_a_cortex_a53(target, bundles):
    sdk = f"standin/{target}"
    conform((ROOT / "scripts/with-sdk", sdk, *HOST), sdk, bundles)
    libraries = f"LD_LIBRARY_PATH={ROOT}/build/board/sdk/{target}"
    conform((BOARD[0], "-E", libraries, *BOARD[1:]), sdk, bundles)
