"""A model, its cases and its bundle, under one SDK."""

import json

from tools.harness import HOST, ROOT, Reference, seam, write_case


class Project:
    def __init__(self, folder, sdk):
        self.model, self.cases, self.bundle = folder / "m.onnx", folder / "cases", folder / "m.seam"
        self.folder, self.target = folder, sdk.split("/")[1]
        self.sdk = (ROOT / "scripts/with-sdk", sdk)
        self.program = (*self.sdk, *HOST)

    def record(self, *requests):
        reference = Reference(self.model)
        for number, inputs in enumerate(requests):
            write_case(self.cases / str(number), inputs, reference(inputs))

    def seam(self, *arguments):
        return seam(*arguments, program=self.program)

    def try_pack(self, *flags, samples=True):
        flags = (*flags, "--samples", self.cases) if samples else flags
        return self.seam(
            "pack", self.model, "--target", self.target, "-o", self.bundle, "--json", *flags
        )

    def pack(self, *flags, samples=True):
        result = self.try_pack(*flags, samples=samples)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def assert_verifies(self):
        # These small models must do better than the default for int8, which has to suit deep ones.
        tighter = ["--tolerance", "*=peak:0.15"] if self.target.startswith("rdk") else []
        result = self.seam("verify", self.bundle, self.cases, "--json", *tighter)
        assert result.returncode == 0, result.stdout + result.stderr
        report = json.loads(result.stdout)
        assert report["device"] != "cpu"
        assert all(case["device_steps"] and not case["fallback_steps"] for case in report["cases"])


def outline(plan):
    return [(step["kind"], *step["ops"]) for step in plan["steps"]]
