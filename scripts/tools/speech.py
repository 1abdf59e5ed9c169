"""Synthetic speech, for the slow tests and the benchmarks."""

import io
import subprocess
import wave
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tools.harness import ROOT

SENTENCES = [
    "Yes.",
    "Open the door.",
    "The weather is fine today.",
    "She sells fresh bread at the market every morning.",
    "Please turn off the light in the kitchen before you go to bed.",
    (
        "A long time ago there was a small village on the far side of the river, "
        "and nobody lived there."
    ),
]


def speak(sentence: str) -> NDArray[np.float64]:
    """Samples at 16 kHz, between -1 and 1."""
    subprocess.run([ROOT / "scripts/setup", "--speech"], check=True)
    root = ROOT / ".deps/speech/usr"
    libraries = root / "lib/x86_64-linux-gnu"
    loader: list[Path | str] = [libraries / "ld-linux-x86-64.so.2", "--library-path"]
    program = [*loader, f"{libraries}:{libraries}/pulseaudio", root / "bin/espeak-ng"]
    spoken = subprocess.run(
        [*program, f"--path={libraries}", "-s", "150", "--stdout", sentence],
        check=True,
        capture_output=True,
    ).stdout
    with wave.open(io.BytesIO(spoken)) as file:
        rate = file.getframerate()
        samples = np.frombuffer(file.readframes(len(spoken)), np.int16)
    audio = np.interp(np.arange(0, len(samples), rate / 16000), np.arange(len(samples)), samples)
    return audio / 32768
