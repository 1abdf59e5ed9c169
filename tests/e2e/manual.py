"""Follows a page of the manual in the current folder, as a reader would."""

import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tools.harness import ROOT, serve

WITH_SDK = ROOT / "scripts/with-sdk"
STANDINS = (WITH_SDK, "standin/rdk-x5", WITH_SDK, "standin/ascend-310b")
NEEDS_TOOLS = re.compile("mslite|grpcurl")


def blocks_of(page, slow=False):
    blocks = re.findall(r"^```(sh|python|console)\n(.*?)^```", page.read_text(), re.M | re.S)
    return [(kind, text) for kind, text in blocks if slow or not NEEDS_TOOLS.search(text)]


def commands_of(kind, text):
    """Each command, and the output that the page shows for it, if it does."""
    if kind == "python":
        return [(shlex.join(["python", "-c", text]), None)]
    text = text.replace("\\\n", "")
    if kind == "console":
        return [part.split("\n", 1) for part in re.split(r"^\$ ", text, flags=re.M)[1:]]
    return [(line, None) for line in text.splitlines() if not line.startswith("#")]


def is_shown(printed, shown):
    """In `shown`, three dots stand for any text. Columns may have any width."""
    printed, shown = (re.sub(" +", " ", text.strip()) for text in (printed, shown))
    return re.fullmatch(".*".join(map(re.escape, shown.split("..."))), printed, re.S) is not None


def follow(page, program, monkeypatch, sdk=(), slow=False):
    monkeypatch.setenv("PATH", f"{Path(program).parent}:{Path(sys.executable).parent}", prepend=":")
    address = ""
    with ExitStack() as stack:
        for block in blocks_of(page, slow):
            for command, shown in commands_of(*block):
                if command.startswith("seam serve "):
                    # On a free port, whatever the page says.
                    words = shlex.split(re.sub(r"--listen \S+", "", command), comments=True)[2:]
                    listen = "0.0.0.0:0" if "--listen 0.0.0.0" in command else "127.0.0.1:0"
                    daemon = stack.enter_context(
                        serve(*words, program=(*sdk, program), listen=listen)
                    )
                    address = daemon.address.replace("0.0.0.0", "127.0.0.1")
                    continue
                typed = re.sub(r"(board|127\.0\.0\.1):8001", address, command)
                around = (WITH_SDK, "real/mslite") if "mslite" in command else sdk
                run = subprocess.run([*around, "bash", "-c", typed], capture_output=True, text=True)
                status = 1 if command.endswith("# fails") else 0
                assert run.returncode == status, f"{command}\n{run.stdout}{run.stderr}"
                assert shown is None or is_shown(run.stdout, shown), f"{command}\n{run.stdout}"
