"""Packs and serves today's exports for each target, and prints a table. See docs/models.md."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tritonclient.grpc as triton

from tools.architectures import ARCHITECTURES, INPUTS, Architecture
from tools.harness import ROOT, Reference, Tensors, seam, serve, triton_inputs
from tools.profiling import profile_work, share_in_device_steps

TARGETS = ("ascend-310b", "rdk-x5", "rdk-x3")
EXPORTERS = ROOT / ".deps/exporters"
ROWS = 2  # The larger bucket of the batch.
TOLERANCE = 2e-4  # Of an output's peak.


def export(architecture: Architecture) -> Path:
    """Keeps each export until the exporters or its recipe change."""
    recipe = (EXPORTERS / ".recipe").read_text() + repr(architecture)
    folder = ROOT / "build/exports" / hashlib.sha256(recipe.encode()).hexdigest()[:12]
    model = folder / f"{architecture.name}.onnx"
    if model.exists():
        return model
    folder.mkdir(parents=True, exist_ok=True)
    older = [str(EXPORTERS / "optimum")] if architecture.exporter == "optimum" else []
    environment = os.environ | {
        "HF_HUB_OFFLINE": "1",
        "PYTHONPATH": os.pathsep.join([*older, str(ROOT / "scripts")]),
        "YOLO_AUTOINSTALL": "false",
        "YOLO_CONFIG_DIR": str(folder),
        "YOLO_OFFLINE": "true",
    }
    command = [str(EXPORTERS / "bin/python"), "-m", "tools.exporters", str(folder), model.stem]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{architecture.name} does not export:\n{done.stderr[-2000:]}")
    return model


def size_flags(architecture: Architecture, first_input: onnx.ValueInfoProto) -> list[str]:
    """Buckets for the axes that are to vary, and one size for any other that is open."""
    inputs = INPUTS[architecture.kind]
    flags = ["--dim", f"{first_input.name}[0]=1,{ROWS}"]
    for position, size in enumerate(inputs.shape, 1):
        dim = first_input.type.tensor_type.shape.dim[position]
        axis = dim.dim_param or f"{first_input.name}[{position}]"
        if size is None:
            flags += ["--dim", f"{axis}={','.join(map(str, inputs.buckets))}"]
        elif not dim.dim_value:
            flags += ["--fix", f"{axis}={size}"]
    return flags


def make_request(architecture: Architecture, names: list[str], rows: int, length: int) -> Tensors:
    random = np.random.default_rng([rows, length])
    shape = (rows, *(size or length for size in INPUTS[architecture.kind].shape))
    if architecture.kind != "text":
        return {names[0]: random.normal(size=shape).astype(np.float32)}
    mask = np.ones(shape, np.int64)
    mask[1:, length // 2 + 1 :] = 0
    known = {
        "input_ids": random.integers(2, 100, shape),
        "attention_mask": mask,
        "position_ids": np.tile(np.arange(length), (rows, 1)),
        "token_type_ids": random.integers(0, 2, shape),
    }
    return {name: known[name] for name in names}


@dataclass
class Outcome:
    plan: dict[str, Any]
    is_right: bool
    fallbacks: int  # The requests for which some device step ran on the CPU.
    profiled_share: float

    @property
    def share(self) -> float:
        return float(self.plan.get("device_share", 0))

    @property
    def holds(self) -> bool:
        return self.share >= 0.95 and self.plan["batching"]["merges"] and not self.fallbacks

    @property
    def is_honest(self) -> bool:
        """Whether the plan's share of the device steps is within 3 points of the profile's."""
        planned = self.share + self.plan.get("vendor_cpu_share", 0)
        return "device_share" in self.plan and abs(planned - self.profiled_share) <= 0.03

    def __str__(self) -> str:
        steps = sum(step["kind"] == "device" for step in self.plan["steps"])
        words = [f"{self.share:.0%} in {steps}"]
        words += ["merged"] * self.plan["batching"]["merges"]
        words += ["padded"] * bool(self.plan["batching"]["pads"])
        words += ["**falls back**"] * bool(self.fallbacks)
        words += ["**wrong**"] * (not self.is_right)
        words += [f"**profile {self.profiled_share:.0%}**"] * (not self.is_honest)
        return ", ".join(words)


def agrees(result: Any, expected: Tensors) -> bool:
    return all(
        result.as_numpy(name).shape == want.shape
        and np.abs(result.as_numpy(name) - want).max() <= TOLERANCE * np.abs(want).max() + 1e-6
        for name, want in expected.items()
    )


def try_on_targets(architecture: Architecture) -> list[Outcome]:
    model = export(architecture)
    inputs = onnx.load(model).graph.input
    names = [value.name for value in inputs]
    lengths = INPUTS[architecture.kind].lengths
    requests = [make_request(architecture, names, rows, n) for rows in (1, ROWS) for n in lengths]
    reference = Reference(model)
    expected = [reference(request) for request in requests] * 3
    work = profile_work(model, requests[-1])
    outcomes = []
    for target in TARGETS:
        with tempfile.TemporaryDirectory() as scratch:
            bundle = Path(scratch) / "m.seam"
            flags = ["--target", target, *size_flags(architecture, inputs[0])]
            packed = seam("pack", model, *flags, "--no-convert", "--json", "-o", bundle)
            if packed.returncode != 0:
                raise RuntimeError(f"{architecture.name} for {target}: {packed.stderr}")
            with (
                serve(bundle, "--device", "cpu", "--threads", 1) as daemon,
                triton.InferenceServerClient(daemon.address) as client,
                ThreadPoolExecutor(8) as pool,
            ):
                calls = [pool.submit(client.infer, "m", triton_inputs(r)) for r in requests * 3]
                results = [call.result() for call in calls]
        plan = json.loads(packed.stdout)
        fallbacks = sum("seam_fallback_steps" in r.get_response().parameters for r in results)
        is_right = all(map(agrees, results, expected))
        outcomes.append(Outcome(plan, is_right, fallbacks, share_in_device_steps(work, plan)))
    return outcomes


def main() -> int:
    chosen = [a for a in ARCHITECTURES if any(part in a.name for part in sys.argv[1:] or [""])]
    print(f"| Architecture | Exporter | {' | '.join(f'`{target}`' for target in TARGETS)} |")
    print("|---" * (2 + len(TARGETS)) + "|")
    rows = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for architecture, outcomes in zip(chosen, pool.map(try_on_targets, chosen), strict=True):
            rows.append(outcomes)
            cells = [architecture.model, architecture.exporter, *map(str, outcomes)]
            print(f"| {' | '.join(cells)} |", flush=True)
    held = sum(outcomes[0].holds for outcomes in rows)
    print(f"\n{held} of {len(rows)} have 95% on {TARGETS[0]} at every length, merged")
    sound = all(outcome.is_right and outcome.is_honest for row in rows for outcome in row)
    return 0 if sound and held >= 0.9 * len(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
