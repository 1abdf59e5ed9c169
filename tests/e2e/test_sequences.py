"""State that the daemon keeps between the requests of a sequence."""

import json
import queue
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException

from conftest import floats, write_model
from tools.harness import Reference, infer, seam, serve, triton_inputs, wait_until, write_case

SDK = "standin/ascend-310b"


def pack_digits(bundle, base=10):
    """The model appends a digit to the number that it keeps. An index above 9 fails."""
    model = write_model(
        bundle.with_suffix(".onnx"),
        f"""(int64[n, 1] digit, double[n, 1] old_number) => (y, new_number)
        <double[10] values = {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}}, double base = {{{base}}}> {{
            value = Gather(values, digit)
            shifted = Mul(old_number, base)
            new_number = Add(shifted, value)
            y = Identity(new_number)
        }}""",
    )
    seam("pack", model, "--target=cpu", "--state=new_*=old_*", "-o", bundle).check_returncode()
    return bundle


def append(client, sequence, digit, **flags):
    inputs = {"digit": np.array([[digit]])}
    return infer(client, "m", inputs, sequence_id=sequence, **flags)["y"].item()


@contextmanager
def serving_digits(folder, *flags):
    with (
        serve(pack_digits(folder / "m.seam"), *flags) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):
        yield client


def refused(text):
    return pytest.raises(InferenceServerException, match=text)


def test_each_sequence_has_its_own_state_from_its_start_to_its_end(tmp_path):
    with serving_digits(tmp_path) as client:
        with refused("sequence 7 of 'm' is not open"):
            append(client, 7, 1)
        assert append(client, 7, 1, sequence_start=True) == 1
        assert append(client, "7", 2, sequence_start=True) == 2
        assert append(client, 7, 3) == 13
        assert append(client, "7", 4, sequence_start=True) == 4
        assert append(client, 7, 5, sequence_end=True) == 135
        with refused("is not open"):
            append(client, 7, 6)
        assert infer(client, "m", {}, sequence_id="7", sequence_end=True) == {}
        with refused("is not open"):
            append(client, "7", 6)


def test_a_request_that_fails_changes_nothing(tmp_path):
    with serving_digits(tmp_path) as client:
        with refused("digit"):
            append(client, 1, 99, sequence_start=True)
        with refused("is not open"):
            append(client, 1, 1)
        append(client, 1, 1, sequence_start=True)
        for flags in ({}, {"sequence_start": True}, {"sequence_end": True}):
            with refused("digit"):
                append(client, 1, 99, **flags)
        assert append(client, 1, 2) == 12


def test_requests_that_are_sent_ahead_run_in_order(tmp_path):
    answers = queue.SimpleQueue()
    with serving_digits(tmp_path, "--threads", 2) as client:
        client.start_stream(lambda result, error: answers.put(error or result))
        for digit in range(1, 10):
            for sequence in range(1, 21):
                inputs = triton_inputs({"digit": np.array([[digit]])})
                client.async_stream_infer(
                    "m", inputs, sequence_id=sequence, sequence_start=digit == 1
                )
        numbers = [answers.get(timeout=60).as_numpy("y").item() for _ in range(180)]
    assert numbers[-20:] == [123456789] * 20


def test_state_can_be_given_read_and_used_without_a_sequence(tmp_path):
    whole = {"digit": np.array([[2]]), "old_number": np.array([[4.0]])}
    with serving_digits(tmp_path) as client:
        assert infer(client, "m", whole) == {"y": 42, "new_number": 42}
        assert infer(client, "m", whole, sequence_id=1, sequence_start=True) == {"y": 42}
        outputs = [triton.InferRequestedOutput("new_number")]
        answer = infer(client, "m", {"digit": whole["digit"]}, sequence_id=1, outputs=outputs)
        assert answer == {"new_number": 422}
        config = client.get_model_config("m").config
    assert [input.name for input in config.input] == ["digit"]
    assert config.sequence_batching.max_sequence_idle_microseconds == 60_000_000
    [state] = config.sequence_batching.state
    assert (state.input_name, state.output_name) == ("old_number", "new_number")


def test_sequences_are_limited_and_expire(tmp_path):
    with serving_digits(tmp_path, "--max-sequences", 1, "--sequence-timeout", 1) as client:
        append(client, 1, 1, sequence_start=True)
        with refused("limit of 1 sequences"):
            append(client, 2, 1, sequence_start=True)
        time.sleep(1.5)
        with refused("expired after 1s"):
            append(client, 1, 2)
        assert append(client, 2, 3, sequence_start=True) == 3


def test_state_counts_against_the_memory_budget(tmp_path):
    graph = "(float[1] x, float[1000000] s) => (y, t) { t = Add(s, x) y = ReduceMax(t) }"
    model, bundle = write_model(tmp_path / "m.onnx", graph), tmp_path / "m.seam"
    seam("pack", model, "--target=cpu", "--state=t=s", "-o", bundle).check_returncode()
    one = {"x": np.float32([1])}
    with (
        serve(bundle, "--max-memory-mb", 128) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):
        for sequence in range(1, 9):
            infer(client, "m", one, sequence_id=sequence, sequence_start=True)
        with refused("would pass 32 MiB"):
            infer(client, "m", one, sequence_id=9, sequence_start=True)
        assert infer(client, "m", one, sequence_id=1, sequence_end=True) == {"y": 2}
        assert infer(client, "m", one, sequence_id=9, sequence_start=True) == {"y": 1}


def test_a_sequence_keeps_its_model_across_a_push(tmp_path):
    (tmp_path / "models").mkdir()
    with (
        serve(tmp_path / "models") as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):
        for base in (10, 2):
            bundle = pack_digits(tmp_path / "m.seam", base)
            seam("push", bundle, "--server", daemon.address).check_returncode()
            append(client, base, 1, sequence_start=True)
        assert (append(client, 10, 1), append(client, 2, 1)) == (11, 3)


@pytest.mark.parametrize(
    ("state", "complaint"),
    [("y", "OUTPUT=INPUT"), ("nothing=old_number", "nothing"), ("y=digit", "digit")],
)
def test_a_state_that_cannot_be_is_refused(tmp_path, state, complaint):
    model = pack_digits(tmp_path / "m.seam").with_suffix(".onnx")
    result = seam("plan", model, "--target=cpu", "--state", state)
    assert result.returncode == 2 and complaint in result.stderr


def write_cell(path):
    """A recurrent cell whose state has its rows second, and grows far beyond its first value."""
    graph = """(float[n, 8] x, float[1, n, 8] h) => (float[n, 8] y, float[1, n, 8] next)
        <int64[1] first = {0}, float kept = {0.95}> {
        heard = MatMul(x, w)
        faded = Mul(h, kept)
        next = Add(faded, heard)
        flat = Squeeze(next, first)
        y = MatMul(flat, w)
    }"""
    return write_model(path, graph, w=floats(8, 8) / 3)


def follow(reference, chunks):
    """The answers to one stream's chunks."""
    state = np.zeros((1, 1, 8), np.float32)
    for x in chunks:
        outputs = reference({"x": x, "h": state})
        state = outputs["next"]
        yield outputs["y"]


def test_streams_share_runs_and_keep_their_own_answers(project, monkeypatch):
    reference = Reference(write_cell(project.model))
    project.pack("--state=next=h", "--dim=n=1,16", samples=False)
    streams = floats(16, 10, 1, 8)
    monkeypatch.setenv("SEAM_STANDIN_SLEEP", "5000")
    with (
        serve(project.bundle, program=project.program) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
        ThreadPoolExecutor(16) as callers,
    ):

        def send(number):
            return [
                infer(client, "m", {"x": x}, sequence_id=number + 1, sequence_start=i == 0)["y"]
                for i, x in enumerate(streams[number])
            ]

        answers = list(callers.map(send, range(16)))
        assert client.get_inference_statistics("m").model_stats[0].execution_count < 80
    expected = [list(follow(reference, chunks)) for chunks in streams]
    np.testing.assert_allclose(answers, expected, atol=0.05)


@pytest.mark.parametrize("project", ["standin/rdk-x5"], indirect=True)
def test_int8_is_calibrated_and_judged_on_state_that_was_carried(project):
    reference = Reference(write_cell(project.model))
    for number, chunks in enumerate(floats(12, 30, 1, 8) / 4 + 1):
        write_case(
            project.cases / str(number),
            {f"x@{step}": x for step, x in enumerate(chunks)},
            {f"y@{step}": y for step, y in enumerate(follow(reference, chunks))},
        )
    project.pack("--state=next=h", "--dim=n=1")
    result = project.seam("verify", project.bundle, project.cases, "--json")
    assert result.returncode == 0, result.stdout + result.stderr
    [summary] = [one for one in json.loads(result.stdout)["summaries"] if one["name"] == "y"]
    assert len(summary["relative_l2_by_step"]) == 30
    assert max(summary["relative_l2_by_step"][10:]) < 0.1


def test_a_timeout_is_answered_while_an_earlier_request_of_the_sequence_runs(tmp_path):
    graph = """(int64[1] count, float[1] old) => (y, new) {
        new = Loop(count, "", old) <body = b (int64 i, bool go, s) => (bool go, next) {
            next = Sin(s) }>
        y = Identity(new) }"""
    model, bundle = write_model(tmp_path / "m.onnx", graph), tmp_path / "m.seam"
    seam("pack", model, "--target=cpu", "--state=new=old", "-o", bundle).check_returncode()
    with (
        serve(bundle, "--max-trips", 10**15) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):
        endless = triton_inputs({"count": np.array([10**14])})
        first = client.async_infer(
            "m", endless, lambda result, error: None, sequence_id=1, sequence_start=True
        )

        def times_out():
            with refused("not open|the request's deadline") as refusal:
                client.infer("m", endless, sequence_id=1, timeout=10000, client_timeout=30)
            return "deadline" in str(refusal.value)

        wait_until(times_out)
        first.cancel()
