"""A real variable-length model, as it is published."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tritonclient.grpc as triton

from tools import minilm
from tools.harness import Reference, infer, seam, serve


@pytest.fixture(scope="module")
def model(minilm_file):
    return minilm_file


def check_concurrent_callers(model, *serve_arguments):
    random = np.random.default_rng(0)
    requests = [
        minilm.sentence(random, n)
        for n in [4, 128, *random.integers(4, 129, 14), *random.integers(4, 40, 48)]
    ]
    with serve(*serve_arguments) as daemon:

        def call(own):
            with triton.InferenceServerClient(daemon.address) as client:
                return [(request, infer(client, "model", request)) for request in own]

        with ThreadPoolExecutor(16) as callers:
            answers = [
                pair
                for own in callers.map(call, [requests[i::16] for i in range(16)])
                for pair in own
            ]
        with triton.InferenceServerClient(daemon.address) as client:
            counts = client.get_inference_statistics("model").model_stats[0]

    reference = Reference(model, threads=2)
    for request, answer in answers:
        expected = reference(request)["last_hidden_state"]
        np.testing.assert_allclose(
            answer["last_hidden_state"], expected, rtol=0, atol=1e-4, strict=True
        )
    assert counts.inference_count == len(requests)
    assert counts.execution_count < len(requests)


def test_sixteen_callers_get_the_answers_that_they_would_get_alone(model):
    check_concurrent_callers(model, model)


@pytest.mark.slow
def test_it_is_one_segment_for_ascend_and_stored_once(model, tmp_path):
    bundle = tmp_path / "model.seam"
    dims = ["--dim", "batch_size=1~8", "--dim", "sequence_length=16~128"]
    plan = json.loads(
        seam(
            "pack", model, "--target", "ascend-310b", *dims, "--no-convert", "--json", "-o", bundle
        ).stdout
    )
    assert [step["kind"] for step in plan["steps"]] == ["device"]
    assert plan["batching"]["merges"] and plan["batching"]["pads"] == ["sequence_length"]
    assert sum(file.stat().st_size for file in bundle.iterdir()) < 1.2 * model.stat().st_size
    check_concurrent_callers(model, bundle, "--device", "cpu")
