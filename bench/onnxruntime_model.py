"""Times examples/onnxruntime on a model, beside the host's kernels and beside no normalization."""

import argparse
import copy
import statistics
import time
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from huggingface_hub import hf_hub_download
from onnxruntime.transformers.optimizer import optimize_model


def minilm() -> onnx.ModelProto:
    """After ONNX Runtime's BERT optimizer, which makes the skip normalizations."""
    plain = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    model: onnx.ModelProto = optimize_model(plain, "bert", opt_level=0).model
    # Saving it would add this too.
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return model


def without_normalizations(model: onnx.ModelProto) -> onnx.ModelProto:
    """Its results are wrong, and its speed is the most that any kernel could give."""
    bare = copy.deepcopy(model)
    for node in bare.graph.node:
        if node.op_type in ("SkipLayerNormalization", "LayerNormalization"):
            node.CopyFrom(onnx.helper.make_node("Identity", node.input[:1], node.output[:1]))
    return bare


def without_skips(model: onnx.ModelProto) -> onnx.ModelProto:
    """The host's add and its plain normalization may be faster than its fusion of the two."""
    nodes = []
    for node in model.graph.node:
        if node.op_type != "SkipLayerNormalization":
            nodes.append(node)
            continue
        total, skip, scale, shift, *bias = node.input
        for index, term in enumerate((*bias, skip)):
            nodes.append(onnx.helper.make_node("Add", [total, term], [f"{node.name}/sum{index}"]))
            total = nodes[-1].output[0]
        nodes.append(
            onnx.helper.make_node("LayerNormalization", [total, scale, shift], node.output[:1])
        )
        nodes[-1].attribute.extend(node.attribute)
    plain = copy.deepcopy(model)
    del plain.graph.node[:]
    plain.graph.node.extend(nodes)
    return plain


def session_of(model: onnx.ModelProto, library: str | None = None) -> Any:
    options = ort.SessionOptions()
    options.log_severity_level = 3
    # The threads of one session would otherwise spin on the cores while the next one runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if library:
        options.add_session_config_entry("bnorm.model_imports_com_microsoft", "1")
        options.register_custom_ops_library(library)
    return ort.InferenceSession(
        model.SerializeToString(), options, disabled_optimizers=["SkipLayerNormFusion"]
    )


def race(sessions: list[Any], inputs: dict[str, Any], seconds: float) -> list[list[float]]:
    """The time of each session in each turn."""
    turns: list[list[float]] = []
    deadline = time.perf_counter() + seconds
    while not turns or time.perf_counter() < deadline:
        turns.append([])
        for session in sessions:
            session.run(None, inputs)
            start = time.perf_counter()
            session.run(None, inputs)
            turns[-1].append(time.perf_counter() - start)
    return turns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library")
    parser.add_argument("--seconds", type=float, default=15, help="the time for each shape")
    options = parser.parse_args()
    model = minilm()
    sessions = [
        session_of(model),
        session_of(model, options.library),
        session_of(without_skips(model)),
        session_of(without_normalizations(model)),
    ]
    print(f"ONNX Runtime {ort.__version__}, all-MiniLM-L6-v2 after the BERT optimizer")
    print("batch  tokens  its own ms     bnorm   unfused   ceiling  difference")
    for shape in ((1, 16), (1, 128), (8, 128)):
        tokens = np.random.default_rng(0).integers(1000, 30000, shape)
        inputs = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
        }
        theirs, *others = (session.run(None, inputs)[0] for session in sessions[:3])
        turns = race(sessions, inputs, options.seconds)
        usual = statistics.median(turn[0] for turn in turns)
        gains = (statistics.median(turn[0] / turn[i] for turn in turns) for i in (1, 2, 3))
        print(
            f"{shape[0]:5} {shape[1]:7} {usual * 1e3:11.2f}",
            *(f"{gain:8.3f}x" for gain in gains),
            f"{np.abs(np.stack(others) - theirs).max():11.1e}",
            flush=True,
        )


if __name__ == "__main__":
    main()
