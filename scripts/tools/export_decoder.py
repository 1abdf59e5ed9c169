"""Exports a small decoder with random weights and a cache, as optimum does by default.

It runs in .deps/exporters: python -m tools.export_decoder NAME FOLDER
"""

import sys
from typing import Any

import torch
import transformers
from optimum.exporters.onnx import onnx_export_from_model

COMMON = {"vocab_size": 96, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
DECODERS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "gpt2": ("CausalLM", "text-generation", {"n_embd": 32, "n_head": 2, "n_layer": 2}),
    "llama": (
        "CausalLM",
        "text-generation",
        {
            "hidden_size": 32,
            "intermediate_size": 64,
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "num_hidden_layers": 2,
        },
    ),
    "t5": (
        "Seq2SeqLM",
        "text2text-generation",
        {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_heads": 2, "num_layers": 2},
    ),
    "whisper": (
        "SpeechSeq2Seq",
        "automatic-speech-recognition",
        {"d_model": 48, "encoder_layers": 1, "decoder_layers": 2, "max_source_positions": 30},
    ),
}


def main(name: str, folder: str) -> None:
    head, task, sizes = DECODERS[name]
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(name, decoder_start_token_id=1, **COMMON, **sizes)
    model = getattr(transformers, f"AutoModelFor{head}").from_config(config).eval()
    onnx_export_from_model(
        model, folder, task=f"{task}-with-past", do_validation=False, nb_max_frames=60
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
