"""Decoders, driven by their callers through sequences and by the loop of --generate."""

import json
import queue
import runpy
import subprocess
import sys
import wave
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException

from conftest import floats, write_model
from small_decoder import END, VOCABULARY, prompt_of, write_decoder
from tools.decoding import Decoder, export, run_with_optimum
from tools.harness import ROOT, Reference, infer, seam, serve, triton_inputs
from tools.speech import SENTENCES, speak

SDK = "standin/ascend-310b"
BUCKETS = "--dim batch_size=1,8 --dim sequence_length=4 --dim past_sequence_length=16,64".split()  # noqa: SIM905
REQUESTS = [prompt_of(length, 20 + length) for length in (1, 2, 3, 4, 5, 9, 13, 17)]
NEAR_TIE = 2e-3  # Two steps of float16 at the largest score.


@pytest.fixture
def folder(project):
    return write_decoder(project.folder / "decoder")


def pack(project, model, *flags):
    project.model = model
    plan = project.pack(*flags, samples=False)
    assert not [warning for warning in plan.get("warnings", []) if "left out" in warning]
    return plan


class CheckedClient(triton.InferenceServerClient):
    """It fails if any step falls back to the CPU."""

    def infer(self, *arguments, **options):
        result = super().infer(*arguments, **options)
        assert "seam_fallback_steps" not in result.get_response().parameters
        return result


def generate_at_once(project, decoder, requests, in_sequences):
    """Returns how many answers part from ONNX Runtime's at a near tie, and the rows of a run."""
    with serve(project.bundle, program=project.program) as daemon:

        def call(number):
            with CheckedClient(daemon.address) as client:
                if in_sequences:
                    return decoder.in_sequence(requests[number], client, "m", number + 1)
                return infer(client, "m", requests[number])["tokens"][0].tolist()

        with ThreadPoolExecutor(len(requests)) as callers:
            answers = list(callers.map(call, range(len(requests))))
        with triton.InferenceServerClient(daemon.address) as client:
            counts = client.get_inference_statistics("m").model_stats[0]
    near_ties = 0
    for request, tokens in zip(requests, answers, strict=True):
        expected, leads = decoder.with_own_cache(request)
        if tokens != expected:
            pairs = zip(tokens, expected, strict=True)
            assert leads[next(i for i, (a, b) in enumerate(pairs) if a != b)] < NEAR_TIE
            near_ties += 1
    return near_ties, counts.inference_count / counts.execution_count


@pytest.mark.parametrize("in_sequences", [True, False])
def test_eight_callers_share_runs_and_get_their_own_tokens(
    project, folder, in_sequences, monkeypatch
):
    model = [folder / "model.onnx"] if in_sequences else [folder, "--generate"]
    pack(project, *model, *BUCKETS)
    monkeypatch.setenv("SEAM_STANDIN_SLEEP", "3000")
    near_ties, rows = generate_at_once(project, Decoder(folder), REQUESTS, in_sequences)
    assert near_ties <= 1
    assert rows > 1.5


def test_without_a_sequence_the_caller_may_keep_the_cache(project, folder):
    pack(project, folder / "model.onnx", *BUCKETS)
    decoder = Decoder(folder)
    with (
        serve(project.bundle, "--device", "cpu") as daemon,
        CheckedClient(daemon.address) as client,
    ):

        def run(feed):
            answer = infer(client, "m", feed)
            for name, expected in decoder.decoder(feed).items():
                np.testing.assert_allclose(answer[name], expected, atol=1e-4, strict=True)
            return answer

        assert len(decoder.with_own_cache(prompt_of(13, 8), run)[0]) > 1


def test_a_full_sequence_says_so_but_a_loop_goes_on_on_the_cpu(project):
    folder = write_decoder(project.folder / "decoder", eos_token_id=VOCABULARY)
    decoder, request = Decoder(folder), prompt_of(3, 80)
    pack(project, folder / "model.onnx", *BUCKETS)
    with (
        serve(project.bundle, program=project.program) as daemon,
        CheckedClient(daemon.address) as client,
        pytest.raises(InferenceServerException, match="full: it has 65 positions"),
    ):
        decoder.in_sequence(request, client, "m", 1)
    pack(project, folder, "--generate", *BUCKETS)
    with (
        serve(project.bundle, program=project.program) as daemon,
        triton.InferenceServerClient(daemon.address) as client,
    ):
        result = client.infer("m", triton_inputs(request))
    assert result.as_numpy("tokens").shape == (1, 80)
    assert result.get_response().parameters["seam_fallback_steps"].int64_param > 0


def test_a_trip_allocates_nothing_and_copies_no_cache(project, monkeypatch):
    folder = write_decoder(project.folder / "decoder", eos_token_id=VOCABULARY)
    pack(project, folder, "--generate", "--dim=batch_size=1", "--dim=past_sequence_length=200")
    monkeypatch.setenv("SEAM_STANDIN_FOLDER", str(project.folder))
    with (
        serve(project.bundle, program=project.program) as daemon,
        CheckedClient(daemon.address) as client,
    ):
        counts = []
        for tokens in (10, 10, 20, 190):
            infer(client, "m", prompt_of(1, tokens))
            counts.append(np.loadtxt(project.folder / "counts"))
    _, allocations, copied = np.diff(counts, axis=0).T
    assert allocations[0] == allocations[1] == allocations[2]
    early, late = np.diff(copied) / [10, 170]
    assert early == late
    assert late < 200 * 16 * 4 / 4  # A quarter of one cache.


def test_rows_end_by_themselves_and_trips_come_as_they_end(folder, tmp_path):
    bundle, decoder = tmp_path / "m.seam", Decoder(folder)
    seam("pack", folder, "--generate", "--target", "cpu", "-o", bundle).check_returncode()
    limits = np.array([0, 3, 200])
    ids = np.repeat(prompt_of(4, 0)["input_ids"], 3, axis=0)
    whole = decoder.with_own_cache(prompt_of(4, 200))[0]
    assert whole[-1] == END and len(whole) > 3
    responses = queue.SimpleQueue()
    with serve(bundle) as daemon, triton.InferenceServerClient(daemon.address) as client:
        tokens = infer(client, "m", {"input_ids": ids, "max_new_tokens": limits})["tokens"]
        assert tokens.tolist() == [whole[:n] + [END] * len(whole[n:]) for n in limits]

        asking = {"parameters": {"seam_stream_iterations": True}}
        client.start_stream(lambda result, error: responses.put(error or result))
        client.async_stream_infer("m", triton_inputs(prompt_of(4, 200)), **asking)
        for expected in [*([token] for token in whole), whole]:
            result = responses.get(timeout=60)
            assert result.as_numpy("tokens").tolist() == [expected]
            is_final = result.get_response().parameters["triton_final_response"].bool_param
            assert is_final == (expected is whole)

        with pytest.raises(InferenceServerException, match="needs ModelStreamInfer"):
            infer(client, "m", prompt_of(4, 5), **asking)
        with pytest.raises(InferenceServerException, match="prompt_length"):
            infer(client, "m", prompt_of(0, 5))


GROWING_LOOP = """(float[n, t, 8] start, int64[n] counts) => (cache, last)
<int64[1] second = {1}, bool yes = {1}> {
    count = ReduceMax<keepdims = 0>(counts)
    first = ReduceMax<axes = [1]>(start)
    cache, last = Loop(count, yes, start, first) <body =
    b (int64 i, bool go, old, x) => (on, new, y) {
        on = Identity(go)
        keys = Transpose<perm = [0, 2, 1]>(old)
        scores = MatMul(x, keys)
        weights = Softmax<axis = -1>(scores)
        mixed = MatMul(weights, old)
        turned = MatMul(mixed, w)
        y = Tanh(turned)
        new = Concat<axis = 1>(old, y)
    }>
}"""


def test_requests_join_a_models_own_loop_between_its_iterations(project, monkeypatch):
    reference = Reference(write_model(project.model, GROWING_LOOP, w=floats(8, 8) / 3))
    pack(project, project.model, "--dim=n=1,8", "--dim=t=4,16")
    requests = [
        {"start": floats(1 + k % 2, 1 + k, 8), "counts": np.full(1 + k % 2, 3 * k)}
        for k in range(7)
    ]
    monkeypatch.setenv("SEAM_STANDIN_SLEEP", "3000")
    with (
        serve(project.bundle, program=project.program) as daemon,
        CheckedClient(daemon.address) as client,
        ThreadPoolExecutor(len(requests)) as callers,
    ):
        answers = list(callers.map(lambda request: infer(client, "m", request), requests))
        assert client.get_inference_statistics("m").model_stats[0].execution_count < 50  # Of 63.
    for request, answer in zip(requests, answers, strict=True):
        for name, expected in reference(request).items():
            np.testing.assert_allclose(answer[name], expected, atol=0.02, strict=True)


def test_a_setting_that_is_not_applied_is_named(tmp_path):
    folder = write_decoder(tmp_path / "decoder", repetition_penalty=1.2)
    plan = json.loads(seam("plan", folder, "--generate", "--target", "cpu", "--json").stdout)
    assert any("not applied: repetition_penalty" in warning for warning in plan["warnings"])
    assert "add --generate" in seam("plan", folder, "--target", "cpu").stderr


def test_a_prompt_in_pieces_gives_every_position_its_scores(project, folder):
    pack(project, folder / "model.onnx", *BUCKETS)
    ids = prompt_of(11, 0)["input_ids"]
    empty = np.zeros((1, 1, 0, 16), np.float32)
    feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "position_ids": np.arange(11)[None]}
    feed |= {"past_key_values.0.key": empty, "past_key_values.0.value": empty}
    with (
        serve(project.bundle, "--device", "cpu") as daemon,
        CheckedClient(daemon.address) as client,
    ):
        answer = infer(client, "m", {"input_ids": ids}, sequence_id=1, sequence_start=True)
    assert list(answer) == ["logits"]
    expected = Reference(folder / "model.onnx")(feed)["logits"]
    np.testing.assert_allclose(answer["logits"], expected, atol=1e-4, strict=True)


def requests_for(folder):
    config = json.loads((folder / "config.json").read_text())
    random = np.random.default_rng(0)
    for number, length in enumerate([1, 3, 5, 8, 9, 13, 20, 2]):
        ids = random.integers(3, min(config["vocab_size"], 20000), (1, length))
        request = {"input_ids": ids, "max_new_tokens": np.array([20 + number])}
        if config["model_type"] == "whisper":
            shape = (1, config["num_mel_bins"], 2 * config["max_source_positions"])
            request["input_features"] = random.standard_normal(shape, np.float32)
            request["input_ids"] = ids[:, : 1 + number % 4]
        if config["model_type"] == "t5":
            request["attention_mask"] = np.ones_like(ids)
        yield request


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "llama", "whisper", "t5"])
def test_optimums_exports_both_ways(project, name):
    folder = project.folder / name
    run_with_optimum("-m", "tools.export_decoder", name, folder)
    decoder, requests = Decoder(folder), list(requests_for(folder))
    pack(project, folder, "--generate")
    assert generate_at_once(project, decoder, requests, in_sequences=False)[0] <= 1
    buckets = BUCKETS
    if decoder.encoder:
        buckets = [flag.replace("sequence", "decoder_sequence") for flag in BUCKETS]
        buckets += ["--dim", "encoder_sequence_length=32"]
    pack(project, decoder.file, *buckets)
    assert generate_at_once(project, decoder, requests, in_sequences=True)[0] <= 1


def spoken_requests():
    spectrogram = runpy.run_path(ROOT / "examples/speech_to_text.py")["log_mel_spectrogram"]
    english = np.array([[50258, 50259, 50359, 50363]])
    for number in range(8):
        sentences = (SENTENCES * 3)[number : number + 1 + number % 2]
        features = spectrogram(speak(" ".join(sentences)))[None]
        yield {"input_features": features, "input_ids": english, "max_new_tokens": np.array([40])}


@pytest.mark.slow
@pytest.mark.parametrize("model", ["distilbert/distilgpt2", "openai/whisper-tiny"])
def test_published_decoders_both_ways(project, model):
    folder = export(model)
    decoder = Decoder(folder, threads=2)
    requests = list(spoken_requests() if decoder.encoder else requests_for(folder))
    buckets = BUCKETS
    if decoder.encoder:
        buckets = [flag.replace("sequence", "decoder_sequence") for flag in BUCKETS]
        buckets += ["--dim", "encoder_sequence_length=1500"]
    for source in ([folder, "--generate"], [decoder.file]):
        pack(project, *source, *buckets)
        in_sequences = len(source) == 1
        near_ties, _ = generate_at_once(project, decoder, requests, in_sequences)
        print(model, "in sequences" if in_sequences else "by its loop", near_ties, "near ties")
        assert near_ties <= 2
        files = [decoder.file, *([] if in_sequences else folder.glob("encoder_model.onnx"))]
        stored = [file for file in project.bundle.iterdir() if file.suffix in (".onnx", ".data")]
        assert sum(f.stat().st_size for f in stored) < 1.3 * sum(f.stat().st_size for f in files)


def run_example(script, folder, tmp_path, argument):
    bundle = tmp_path / "m.seam"
    seam("pack", folder, "--generate", "--target", "cpu", "-o", bundle).check_returncode()
    with serve(bundle) as daemon:
        command = [sys.executable, ROOT / "examples" / script, daemon.address, "m"]
        return subprocess.check_output([*command, folder / "tokenizer.json", argument], text=True)


@pytest.mark.slow
def test_the_example_from_a_prompt_to_text(tmp_path):
    folder = export("distilbert/distilgpt2")
    text = run_example("prompt_to_text.py", folder, tmp_path, "Monday, Tuesday, Wednesday,")
    assert text.startswith(" Thursday, Friday")


TRANSCRIBE = """import sys, scipy.io.wavfile, transformers
processor = transformers.AutoProcessor.from_pretrained("openai/whisper-tiny")
model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained("openai/whisper-tiny")
samples = scipy.io.wavfile.read(sys.argv[1])[1] / 32768
features = processor(samples, sampling_rate=16000, return_tensors="pt").input_features
tokens = model.generate(features, language="en", task="transcribe")
print(processor.batch_decode(tokens, skip_special_tokens=True)[0].strip())
"""


@pytest.mark.slow
def test_the_example_from_speech_to_text_hears_what_transformers_does(tmp_path):
    samples = speak("The weather is very nice today.")
    with wave.open(str(tmp_path / "speech.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    folder = export("openai/whisper-tiny")
    text = run_example("speech_to_text.py", folder, tmp_path, tmp_path / "speech.wav")
    assert len(text.split()) > 3
    assert text == run_with_optimum("-c", TRANSCRIBE, tmp_path / "speech.wav")
