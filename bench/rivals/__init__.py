"""Times bnorm beside oneDNN, OpenVINO, ONNX Runtime and PyTorch, on layers of real models."""

import os
import sys

# Both would report their use to their makers. OpenVINO does without a module that it cannot import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
