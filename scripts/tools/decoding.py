"""Greedy decoding of optimum's exports, for the tests and the benchmarks to compare with."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tools.harness import ROOT, Reference, Tensors, infer

EXPORTERS = ROOT / ".deps/exporters"
TASKS = {
    "distilbert/distilgpt2": "text-generation-with-past",
    "openai/whisper-tiny": "automatic-speech-recognition-with-past",
}


def run_with_optimum(*arguments: object) -> str:
    subprocess.run([ROOT / "scripts/setup", "--exporters"], check=True)
    path = f"PYTHONPATH={EXPORTERS / 'optimum'}:{ROOT / 'scripts'}"
    command = ["env", path, str(EXPORTERS / "bin/python"), *map(str, arguments)]
    return subprocess.check_output(command, text=True)


def export(model: str) -> Path:
    """The folder that optimum writes for a published model. It is kept for the next time."""
    folder = ROOT / "build/decoders" / model.split("/")[1]
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        run_with_optimum(
            "-m", "optimum.exporters.onnx", "-m", model, "--task", TASKS[model], partial
        )
        partial.rename(folder)
    return folder


class Decoder:
    """Answers the requests of a --generate bundle, one row each, by driving the decoder itself."""

    def __init__(self, folder: Path, threads: int = 1) -> None:
        self.settings = json.loads((folder / "generation_config.json").read_text())
        encoder = folder / "encoder_model.onnx"
        self.encoder = Reference(encoder, threads) if encoder.exists() else None
        self.file = folder / ("decoder_model_merged.onnx" if self.encoder else "model.onnx")
        self.decoder = Reference(self.file, threads)
        self.shapes = {input.name: input.shape for input in self.decoder.session.get_inputs()}

    def first_inputs(self, request: Tensors) -> dict[str, Any]:
        if self.encoder is None:
            return {"input_ids": request["input_ids"]}
        names = [input.name for input in self.encoder.session.get_inputs()]
        encoded = self.encoder({name: request[name] for name in names})["last_hidden_state"]
        inputs = {"input_ids": request["input_ids"], "encoder_hidden_states": encoded}
        if "input_ids" in names:
            inputs["input_ids"] = np.array([[self.settings["decoder_start_token_id"]]])
            inputs["encoder_attention_mask"] = request["attention_mask"]
        return inputs

    def choose_tokens(self, request: Tensors, step: Callable[[Tensors], Any]) -> list[int]:
        """`step` takes the inputs that are new, and gives the last position's scores."""
        ends = np.atleast_1d(self.settings["eos_token_id"])
        inputs = self.first_inputs(request)
        tokens: list[int] = []
        while len(tokens) < request["max_new_tokens"][0] and not np.isin(tokens[-1:], ends).any():
            tokens.append(int(step(inputs).argmax()))
            inputs = {"input_ids": np.array([tokens[-1:]])}
        return tokens

    def with_own_cache(
        self, request: Tensors, run: Callable[[Tensors], Tensors] | None = None
    ) -> tuple[list[int], list[float]]:
        """The tokens, and by what share of the largest score each one leads the next best."""
        feed = {
            name: np.zeros((1, shape[1], 0, shape[3]), np.float32)
            for name, shape in self.shapes.items()
            if name.startswith("past_key_values")
        }
        caches = list(feed)
        leads: list[float] = []

        def step(inputs: Tensors) -> Any:
            past = feed[caches[0]].shape[2]
            positions = past + np.arange(inputs["input_ids"].size)
            given = {
                "attention_mask": np.ones((1, positions[-1] + 1), np.int64),
                "position_ids": positions[None],
                "cache_position": positions,
                "use_cache_branch": np.array([past > 0]),
                **inputs,
            }
            feed.update({name: given[name] for name in given.keys() & self.shapes.keys()})
            outputs = (run or self.decoder)(feed)
            for name in caches:
                if past == 0 or ".encoder." not in name:
                    feed[name] = outputs[name.replace("past_key_values", "present")]
            scores = outputs["logits"][0, -1]
            second, best = np.partition(scores, -2)[-2:]
            leads.append(float((best - second) / np.abs(scores).max()))
            return scores

        return self.choose_tokens(request, step), leads

    def in_sequence(self, request: Tensors, client: Any, model: str, sequence: int) -> list[int]:
        """The tokens, from a daemon that keeps the cache."""
        has_started = False

        def step(inputs: Tensors) -> Any:
            nonlocal has_started
            outputs = infer(
                client, model, inputs, sequence_id=sequence, sequence_start=not has_started
            )
            has_started = True
            return outputs["logits"][0, -1]

        tokens = self.choose_tokens(request, step)
        infer(client, model, {}, sequence_id=sequence, sequence_end=True)
        return tokens
