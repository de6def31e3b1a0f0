"""Chains as ONNX models, in ONNX Runtime and OpenVINO."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
import openvino
import torch

from rivals.cases import EPSILON, Case, Inputs, Run

THREADS = torch.get_num_threads()  # OpenMP's, which the other contenders run on.
# With a pool each, the threads of one session would spin on the cores while another runs.
onnxruntime.set_global_thread_pool_sizes(THREADS, 1)
CORE = openvino.Core()

# Exporters spell a layer in several ways, and a runtime has its best kernel for only some of them.
SPELLINGS = {
    "layer": ("standard", "microsoft"),
    "RMS": ("standard", "microsoft", "arithmetic"),
    "group": ("standard", "instances"),
    "instance": ("standard",),
    "batch": ("standard",),
}


class Builder:
    def __init__(self, case: Case, inputs: Inputs, spelling: str) -> None:
        self.case, self.inputs, self.spelling = case, inputs, spelling
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[bytes, onnx.TensorProto] = {}

    def constant(self, values: Any) -> str:
        tensor = onnx.numpy_helper.from_array(np.asarray(values))
        key = tensor.SerializeToString()
        tensor.name = f"constant{len(self.constants)}"
        return self.constants.setdefault(key, tensor).name

    def node(self, operator: str, *inputs: Any, results: int = 1, **attributes: Any) -> list[str]:
        """Inputs are names or constants."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        outputs = [f"value{len(self.nodes)}_{i}" for i in range(results)]
        self.nodes.append(onnx.helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.node(operator, *inputs, **attributes)[0]

    def normalize(self, x: str) -> str:
        op, case, scale, shift = self.op, self.case, self.inputs.scale, self.inputs.shift
        match case.kind, self.spelling:
            case "layer", _:
                return op("LayerNormalization", x, scale, shift, epsilon=EPSILON)
            case "RMS", "arithmetic":
                square = op("ReduceMean", op("Pow", x, np.float32(2)), [-1])
                root = op("Sqrt", op("Add", square, np.float32(EPSILON)))
                return op("Mul", scale, op("Mul", x, op("Div", np.float32(1), root)))
            case "RMS", _:
                return op("RMSNormalization", x, scale, epsilon=EPSILON)
            case "group", "instances":
                ones, zeros = np.ones(case.groups, "f"), np.zeros(case.groups, "f")
                x = op("Reshape", x, [0, case.groups, -1])
                x = op(
                    "Reshape",
                    op("InstanceNormalization", x, ones, zeros, epsilon=EPSILON),
                    case.shape,
                )
                return op("Add", op("Mul", x, scale[:, None, None]), shift[:, None, None])
            case "group", _:
                return op(
                    "GroupNormalization", x, scale, shift, num_groups=case.groups, epsilon=EPSILON
                )
            case "instance", _:
                return op("InstanceNormalization", x, scale, shift, epsilon=EPSILON)
        running = np.zeros_like(shift), np.ones_like(scale)  # ONNX Runtime writes to these.
        return op(
            "BatchNormalization",
            x,
            scale,
            shift,
            *running,
            results=3,
            training_mode=1,
            epsilon=EPSILON,
        )

    def link(self, x: str, residual: str) -> tuple[str, str]:
        """Returns the result, and the sum."""
        case, scale, shift = self.case, self.inputs.scale, self.inputs.shift
        if case.adds and self.spelling == "microsoft":
            operator, parameters = (
                ("SkipSimplifiedLayerNormalization", [scale])
                if case.kind == "RMS"
                else ("SkipLayerNormalization", [scale, shift])
            )
            outputs = self.node(
                operator,
                x,
                residual,
                *parameters,
                results=4 if case.keeps_sum else 1,
                domain="com.microsoft",
                epsilon=EPSILON,
            )
            if case.keeps_sum:
                self.nodes[-1].output[1:3] = "", ""
            return outputs[0], outputs[-1]
        total = self.op("Add", x, residual) if case.adds else x
        y = self.normalize(total)
        if case.activation:
            y = (
                self.op("Relu", y)
                if case.activation == "ReLU"
                else self.op("Mul", y, self.op("Sigmoid", y))
            )
        return y, total

    def model(self, links: int) -> bytes:
        x, residual = "x", "residual"
        for _ in range(links):
            x, total = self.link(x, residual)
            residual = total if self.case.keeps_sum else residual
        *inputs, output = (
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, self.case.shape)
            for name in (*feeds_of(self.case, self.inputs), x)
        )
        graph = onnx.helper.make_graph(
            self.nodes, "chain", inputs, [output], list(self.constants.values())
        )
        domains = [onnx.helper.make_opsetid("", 23), onnx.helper.make_opsetid("com.microsoft", 1)]
        model: bytes = onnx.helper.make_model(
            graph, opset_imports=domains, ir_version=11
        ).SerializeToString()
        return model


def spellings_of(case: Case) -> list[str]:
    return [name for name in SPELLINGS[case.kind] if case.adds or name != "microsoft"]


def feeds_of(case: Case, inputs: Inputs) -> dict[str, Any]:
    return {"x": inputs.x, "residual": inputs.residual} if case.adds else {"x": inputs.x}


def onnxruntime_chain(case: Case, inputs: Inputs, spelling: str, links: int) -> Run:
    options = onnxruntime.SessionOptions()
    options.use_per_session_threads = False
    options.log_severity_level = 4
    # That fusion would turn every spelling of an add into the "microsoft" one, which is slower.
    session = onnxruntime.InferenceSession(
        Builder(case, inputs, spelling).model(links),
        options,
        disabled_optimizers=["SkipLayerNormFusion"],
    )
    feeds = feeds_of(case, inputs)
    return lambda: session.run(None, feeds)[0]


def openvino_chain(case: Case, inputs: Inputs, spelling: str, links: int) -> Run:
    model = CORE.read_model(Builder(case, inputs, spelling).model(links))
    settings = {
        "INFERENCE_NUM_THREADS": THREADS,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
    }
    request = CORE.compile_model(model, "CPU", settings).create_infer_request()
    feeds = feeds_of(case, inputs)
    return lambda: request.infer(feeds, share_inputs=True, share_outputs=True)[0]
