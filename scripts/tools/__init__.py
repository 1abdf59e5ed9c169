import os

# ONNX Runtime would upload usage events. It reads this when it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
