"""What `pack` makes of a converter that fails. This is the same for every vendor."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

import pytest

from conftest import floats, write_model
from project import Project, outline

SDK = "standin/ascend-310b"
TOOLS = {"ascend-310b": "atc", "rdk-x5": "hb_mapper"}
EITHER_VENDOR = pytest.mark.parametrize("project", [SDK, "standin/rdk-x5"], indirect=True)


def write_chain(project: Project, *ops: str) -> None:
    """Its nodes are named n1, n2 and so on."""
    nodes = " ".join(f"[n{i}] t{i} = {op}(t{i - 1})" for i, op in enumerate(ops, 1))
    write_model(project.model, f"(float[1, 8, 2, 2] t0) => (t{len(ops)}) {{ {nodes} }}")
    project.record({"t0": floats(1, 8, 2, 2)})


def failing_on(project: Project, runs: str, message: str) -> tuple[str, str]:
    """Flags for a converter that prints `message` and fails, on the runs that match a pattern."""
    count, script, tool = project.folder / "runs", project.folder / "tool", TOOLS[project.target]
    count.write_text("")
    script.write_text(f"""
        case $1 in --help | --version) exec {tool} "$@" ;; esac
        echo >>{count}
        case $(wc -l <{count}) in {runs}) echo '{message}'; exit 1 ;; esac
        exec {tool} "$@"
    """)
    return "--converter", f"sh {script}"


def runs_of(plan: dict[str, Any]) -> int:
    return int(re.findall(r"ran (\d+) time", plan["conversion"][-1])[0])


def moved(plan: dict[str, Any]) -> list[str]:
    return [layer["name"] for layer in plan["fallbacks"]]


@EITHER_VENDOR
@pytest.mark.parametrize(
    "message",
    [
        "E19999: Inner Error!",
        "No space left on device",
        "Failed to compile Op n2. oppath is p. The node name is n2 and the node type is Tanh",
    ],
)
def test_a_failure_that_does_not_repeat_blames_nothing(project: Project, message: str) -> None:
    write_chain(project, "Relu", "Tanh", "Relu")
    plan = project.pack(*failing_on(project, "1", message))
    assert (moved(plan), runs_of(plan)) == ([], 2)


def test_a_failure_that_ends_during_the_search_blames_nothing(project: Project) -> None:
    write_chain(project, "Relu", "Tanh", "Relu", "Tanh")
    assert moved(project.pack(*failing_on(project, "1|2", "E19999: Inner Error!"))) == []


def test_failures_that_come_and_go_are_an_error(project: Project) -> None:
    write_chain(project, "Relu", "Tanh", "Relu", "Tanh")
    result = project.try_pack(*failing_on(project, "1|2|4", "E19999: Inner Error!"))
    assert result.returncode == 2 and "E19999: Inner Error!" in result.stderr
    assert moved(project.pack()) == []


@pytest.mark.parametrize(
    ("message", "remedy"),
    [
        ("OSError: [Errno 28] No space left on device", "TMPDIR"),
        ("E10001: Value [x] for parameter [--dynamic_dims] is invalid.", "flag"),
        ("Process ForkServerPoolWorker-2:", "swap"),
    ],
)
def test_a_fault_of_the_machine_is_an_error(project: Project, message: str, remedy: str) -> None:
    write_chain(project, "Relu", "Tanh", "Relu")
    result = project.try_pack(*failing_on(project, "1|2", message))
    assert result.returncode == 2 and message in result.stderr and remedy in result.stderr
    assert moved(project.pack()) == []


def test_an_unexplained_refusal_is_not_cached(
    project: Project, monkeypatch: pytest.MonkeyPatch
) -> None:
    write_chain(project, "Relu", "Tanh", "Relu")
    monkeypatch.setenv("SEAM_STANDIN_FAULT", "silent:n3")
    assert moved(project.pack()) == ["n3"]
    monkeypatch.delenv("SEAM_STANDIN_FAULT")
    assert moved(project.pack()) == []


def test_no_cache_neither_reads_nor_writes_it(project: Project) -> None:
    write_chain(project, "Relu")
    project.pack("--no-cache")
    assert not (project.folder / "cache").exists()
    assert [runs_of(project.pack(*flags)) for flags in ([], [], ["--no-cache"])] == [1, 0, 1]


@pytest.mark.parametrize("fault", ["compile", "expanded"])
def test_a_node_that_the_log_names_costs_no_search(
    project: Project, monkeypatch: pytest.MonkeyPatch, fault: str
) -> None:
    write_chain(project, *["Relu", "Tanh"] * 8)
    monkeypatch.setenv("SEAM_STANDIN_FAULT", f"{fault}:n1")
    plan = project.pack()
    # The refusal twice, a plain convolution, and what is left of the graph.
    assert (moved(plan), runs_of(plan)) == (["n1"], 4)


def test_a_refused_type_moves_only_the_node_at_fault(
    project: Project, monkeypatch: pytest.MonkeyPatch
) -> None:
    write_chain(project, *["Relu", "Tanh"] * 3)
    monkeypatch.setenv("SEAM_STANDIN_FAULT", "typed:n3")
    assert moved(project.pack()) == ["n3"]
    assert runs_of(project.pack()) == 0


def test_an_older_converter_gets_an_older_opset(
    project: Project, monkeypatch: pytest.MonkeyPatch
) -> None:
    graph = "(float[2, 4] x) => (y) { t = Tanh(x) y = LayerNormalization(t, w) }"
    write_model(project.model, graph, w=floats(4))
    project.record({"x": floats(2, 4)})
    monkeypatch.setenv("SEAM_STANDIN_FAULT", "opset:15")
    plan = project.pack()
    assert [step["kind"] for step in plan["steps"]] == ["device"]
    assert any("opset 15" in note for note in plan["conversion"])
    project.assert_verifies()
    assert runs_of(project.pack()) == 0


@EITHER_VENDOR
def test_nothing_left_on_the_device_is_an_error(
    project: Project, monkeypatch: pytest.MonkeyPatch
) -> None:
    write_chain(project, "Tanh")
    monkeypatch.setenv("SEAM_STANDIN_FAULT", "named:Tanh")
    result = project.try_pack()
    assert result.returncode == 2 and "nothing is left" in result.stderr and "n1" in result.stderr
    assert not project.bundle.exists()
    assert outline(project.pack("--cpu", "Tanh")) == [("cpu", "Tanh")]


@pytest.mark.parametrize(
    ("fault", "line"), [("named", "E19010: No parser is registered"), ("silent", "E19999: Inner")]
)
def test_a_refusal_is_quoted_and_its_log_is_kept(
    project: Project, monkeypatch: pytest.MonkeyPatch, fault: str, line: str
) -> None:
    write_chain(project, "Relu", "Tanh")
    monkeypatch.setenv("SEAM_STANDIN_FAULT", f"{fault}:Tanh")
    for _ in range(2):
        [layer] = project.pack()["fallbacks"]
        assert line in layer["reason"] and "logs/refused_0.log" in layer["reason"]
        assert line in (project.bundle / "logs/refused_0.log").read_text()


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_pack_stops_its_tools(project: Project, stop: signal.Signals) -> None:
    """The tool has a worker that ignores the signal, and another whose parent has gone."""
    write_chain(project, "Relu")
    pids, script = project.folder / "pids", project.folder / "tool"
    pids.write_text("")
    script.write_text(f"""
        (trap '' INT TERM; exec sleep 60) & echo $! >>{pids}
        (sleep 60 & echo $! >>{pids})
        echo $$ >>{pids}
        wait
    """)
    flags = ["--target", project.target, "-o", project.bundle, "--converter", f"sh {script}"]
    with subprocess.Popen([*project.program, "pack", project.model, *flags]) as pack:
        while len(tools := [int(pid) for pid in pids.read_text().split()]) < 3:
            assert pack.poll() is None
            time.sleep(0.02)
        pack.send_signal(stop)
    survivors = [pid for pid in tools if is_running(pid)]
    for pid in survivors:
        os.kill(pid, signal.SIGKILL)
    assert (pack.returncode, survivors) == (-stop, [])
