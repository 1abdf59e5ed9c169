"""Transcribes up to 30 seconds of English with a Whisper that was packed with --generate.

python speech_to_text.py HOST:PORT MODEL tokenizer.json SPEECH.wav
"""

import sys
import wave
from typing import Any

import numpy as np
import tritonclient.grpc as triton
from tokenizers import Tokenizer
from tritonclient.utils import np_to_triton_dtype

RATE = 16000
WINDOW = 400
HOP = 160
BANDS = 80
FRAMES = 3000
PROMPT = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>"


def read_samples(path: str) -> Any:
    with wave.open(path) as file:
        if (file.getnchannels(), file.getsampwidth(), file.getframerate()) != (1, 2, RATE):
            sys.exit(f"{path} must be 16-bit mono at {RATE} Hz")
        if file.getnframes() > FRAMES * HOP:
            sys.exit(f"{path} is longer than 30 seconds")
        return np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768


def mel_filters() -> Any:
    """Triangles of equal area on Slaney's scale: linear up to 1 kHz, and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, BANDS + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))
    frequencies = np.fft.rfftfreq(WINDOW, 1 / RATE)
    triangles = [np.interp(frequencies, edges[i : i + 3], [0, 1, 0]) for i in range(BANDS)]
    return np.array(triangles) * (2 / (edges[2:] - edges[:-2]))[:, None]


def log_mel_spectrogram(samples: Any) -> Any:
    padded = np.pad(np.pad(samples, (0, FRAMES * HOP - len(samples))), WINDOW // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[::HOP][:FRAMES]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])) ** 2
    levels = np.log10(np.maximum(mel_filters() @ power.T, 1e-10))
    return ((np.maximum(levels, levels.max() - 8) + 4) / 4).astype(np.float32)


def transcribe(server: str, model: str, tokenizer_file: str, speech_file: str) -> str:
    tokenizer = Tokenizer.from_file(tokenizer_file).compile()
    tensors = {
        "input_features": log_mel_spectrogram(read_samples(speech_file))[None],
        "input_ids": np.array([tokenizer.encode(PROMPT, add_special_tokens=False).ids]),
        "max_new_tokens": np.array([200]),
    }
    inputs = [
        triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(
            array
        )
        for name, array in tensors.items()
    ]
    with triton.InferenceServerClient(server) as client:
        tokens = client.infer(model, inputs).as_numpy("tokens")[0]
    return str(tokenizer.decode(tokens.tolist())).strip()


if __name__ == "__main__":
    print(transcribe(*sys.argv[1:]))
