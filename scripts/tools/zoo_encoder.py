"""Packs MiniLM for an X5, and compares it with float in the vendor's simulator."""

import json
import re
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import tritonclient.grpc as triton
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from tools import minilm
from tools.harness import Reference, Tensors, infer, seam, serve
from tools.zoo_models import cosine

SAMPLES, TESTS = 50, 30
BUCKETS = 32, 64


def english_requests() -> list[Tensors]:
    """Sentences of Python's language reference, in a fixed random order."""
    tokenizer = Tokenizer.from_file(hf_hub_download(minilm.REPOSITORY, "tokenizer.json"))
    tokenizer.padding = None
    encoder = tokenizer.compile()
    text = " ".join(" ".join(topics.values()).split())
    sentences = sorted(set(re.findall(r"[A-Z][a-z ,]{40,250}\.", text)))
    order = np.random.default_rng(0).permutation(len(sentences))
    return [minilm.request_of(np.array([encoder.encode(sentences[i]).ids])) for i in order]


def measure_encoder(folder: Path, level: str) -> str:
    source, samples, bundle = minilm.download(), folder / "samples", folder / "m.seam"
    requests = english_requests()
    samples.mkdir(parents=True, exist_ok=True)
    for number, request in enumerate(requests[:SAMPLES]):
        np.savez(samples / f"{number:02}.npz", allow_pickle=False, **request)
    flags = ["--dim", "batch_size=1", "--dim", f"sequence_length={BUCKETS[0]},{BUCKETS[1]}"]
    flags += ["--converter-option", f"optimize_level={level}", "--samples", str(samples)]
    packed = seam("pack", source, "--target", "rdk-x5", *flags, "--json", "-o", bundle)
    if packed.returncode != 0:
        raise RuntimeError(packed.stderr)
    (folder / "plan.json").write_text(packed.stdout)
    plan = json.loads(packed.stdout)

    reference, tests = Reference(source), requests[SAMPLES : SAMPLES + TESTS]
    with serve(bundle) as daemon, triton.InferenceServerClient(daemon.address) as client:
        answers = [infer(client, bundle.stem, request) for request in tests]
    cosines = [
        cosine(answer["last_hidden_state"], reference(request)["last_hidden_state"])
        for answer, request in zip(answers, tests, strict=True)
    ]
    times = " and ".join(
        f"{variant['estimated_microseconds']:,.0f}" for variant in plan["variants"]
    )
    sizes = " and ".join(
        f"{file.stat().st_size / 1e6:.0f}" for file in sorted(bundle.glob("*.bin"))
    )
    accuracy = f"{np.mean(cosines):.4f}, at least {min(cosines):.4f}"
    return f"{times} µs, in files of {sizes} MB | | {accuracy} | {plan['device_share']:.0%}"
