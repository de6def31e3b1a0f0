"""examples/onnxruntime beside ONNX Runtime's own kernels, and on ONNX's cases."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnxruntime.transformers.optimizer import optimize_model

RANDOM = np.random.default_rng(0)


def session_of(model, on_bnorm=True):
    options = ort.SessionOptions()
    if on_bnorm:
        if any(opset.domain == "com.microsoft" for opset in model.opset_import):
            options.add_session_config_entry("bnorm.model_imports_com_microsoft", "1")
        options.register_custom_ops_library(os.environ["BNORM_ONNXRUNTIME"])
    model.ir_version = min(model.ir_version, 11)
    return ort.InferenceSession(model.SerializeToString(), options)


@pytest.fixture
def executions(capfd):
    """A function that counts the executions which the library has logged since its last call."""
    assert os.environ["BNORM_VERBOSE"] == "1"
    return lambda: capfd.readouterr().out.count(",exec,")


def random(*shape, dtype=np.float32):
    return RANDOM.normal(size=shape).astype(dtype)


def model_of(nodes, inputs, outputs, opset=23, has_shapes=True):
    def value(name, array):
        sizes = [f"{name}{i}" for i in range(array.ndim)] if has_shapes else None
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), sizes
        )

    graph = helper.make_graph(
        nodes,
        "graph",
        [value(*item) for item in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs if name],
    )
    domains = {"": opset} | {node.domain: 1 for node in nodes if node.domain}
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid(*d) for d in domains.items()]
    )


def check_beside_the_host(model, inputs, tolerance=2e-5):
    actual = session_of(model).run(None, inputs)
    for ours, theirs in zip(actual, session_of(model, False).run(None, inputs), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)


def onnx_cases():
    names = "layer_normalization", "rms_normalization", "group_normalization", "instancenorm"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    return [c for c in cases if any(n in c.name for n in names) and "expanded" not in c.name]


CASES = onnx_cases()


def test_all_cases_are_found():
    assert len(CASES) >= 42


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_onnx_case(case, executions):
    ((inputs, outputs),) = case.data_sets
    names = [value.name for value in case.model.graph.input]
    actual = session_of(case.model).run(None, dict(zip(names, inputs, strict=True)))
    assert executions() == 1
    for ours, theirs in zip(actual, outputs, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=5e-6, atol=5e-6, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("skip", [(3, 50, 256), (1, 50, 256), (50, 256)])
@pytest.mark.parametrize(
    ("operator", "names"),
    [
        ("SkipLayerNormalization", ["x", "skip", "scale", "shift", "bias"]),
        ("SkipLayerNormalization", ["x", "skip", "scale", "", "bias"]),
        ("SkipSimplifiedLayerNormalization", ["x", "skip", "scale"]),
    ],
)
def test_skip(operator, names, skip, dtype, executions):
    shapes = {"x": (3, 50, 256), "skip": skip}
    inputs = {name: random(*shapes.get(name, [256]), dtype=dtype) for name in names if name}
    outputs = ["y", "", "", "sum"]
    node = helper.make_node(operator, names, outputs, domain="com.microsoft")
    tolerance = 2e-5 if dtype == np.float32 else 1e-2
    check_beside_the_host(model_of([node], inputs, outputs), inputs, tolerance)
    assert executions() >= 1


@pytest.mark.parametrize("has_shapes", [True, False])
@pytest.mark.parametrize("outputs", [["y"], ["y", "mean"], ["y", "", "inv_std"]])
@pytest.mark.parametrize("scale", [(8,), (1,), (3, 8), (2, 1, 8), (2, 3, 8)])
def test_broadcast_scales_and_some_statistics(scale, outputs, has_shapes, executions):
    inputs = {"x": random(2, 3, 8), "scale": random(*scale), "shift": random(*scale)}
    node = helper.make_node("LayerNormalization", list(inputs), outputs)
    check_beside_the_host(model_of([node], inputs, outputs, has_shapes=has_shapes), inputs)
    assert executions() == 1


@pytest.mark.parametrize(
    ("data", "scale"),
    [(np.float64, np.float64), (np.float16, np.float16), (np.float16, np.float32)],
)
def test_other_types(data, scale, executions):
    inputs = {"x": random(4, 32, dtype=data), "scale": random(32, dtype=scale)}
    node = helper.make_node("SimplifiedLayerNormalization", list(inputs), ["y"])
    check_beside_the_host(model_of([node], inputs, ["y"]), inputs, 2e-3)
    assert executions() == 1


def test_a_sum_in_f16_keeps_its_digits_and_its_range():
    x = np.array([[[40000, 1, 2, 3], [1000, 1000.5, 1001, 1003]]], np.float16)
    inputs = {"x": x, "skip": x + np.float16([0, 0.5, 0, 0]), "scale": np.ones(4, np.float16)}
    node = helper.make_node("SkipLayerNormalization", list(inputs), ["y"], domain="com.microsoft")
    check_beside_the_host(model_of([node], inputs, ["y"]), inputs, 2e-3)


def test_bf16(executions):
    inputs = {"x": random(4, 32), "scale": random(32)}
    nodes = [
        helper.make_node("Cast", [n], [f"{n}16"], to=onnx.TensorProto.BFLOAT16) for n in inputs
    ]
    nodes.append(helper.make_node("LayerNormalization", ["x16", "scale16"], ["y16"]))
    nodes.append(helper.make_node("Cast", ["y16"], ["y"], to=onnx.TensorProto.FLOAT))
    check_beside_the_host(model_of(nodes, inputs, ["y"], opset=17), inputs, 3e-2)
    assert executions() == 1


def test_a_model_without_microsofts_domain_keeps_the_hosts_fusions(executions):
    inputs = {"x": random(2, 16, 40, 40)}
    nodes = [
        helper.make_node("Conv", ["x", "weights"], ["a"]),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("InstanceNormalization", ["b", "scale", "shift"], ["c"]),
        helper.make_node("Conv", ["c", "weights"], ["d"]),
        helper.make_node("Transpose", ["d"], ["e"], perm=[0, 1, 3, 2]),
        helper.make_node("MatMul", ["e", "d"], ["y"]),
    ]
    model = model_of(nodes, inputs, ["y"], opset=13)
    constants = {"weights": random(16, 16, 3, 3) / 12, "scale": random(16), "shift": random(16)}
    model.graph.initializer.extend(numpy_helper.from_array(a, n) for n, a in constants.items())
    check_beside_the_host(model, inputs, 1e-3)
    assert executions() >= 1


def test_bad_shapes_are_errors():
    inputs = {"x": random(4, 32), "scale": random(31)}
    session = session_of(
        model_of([helper.make_node("RMSNormalization", list(inputs), ["y"])], inputs, ["y"])
    )
    with pytest.raises(Exception, match="size 31 where the first has 32"):
        session.run(None, inputs)
    assert session.run(None, {"x": random(0, 8), "scale": random(8)})[0].shape == (0, 8)


@pytest.mark.parametrize("is_optimized", [False, True])
def test_minilm_gives_the_same_embeddings(is_optimized, executions, tmp_path):
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    if is_optimized:
        optimized = optimize_model(path, "bert", opt_level=0)
        optimized.save_model_to_file(path := str(tmp_path / "optimized.onnx"))
    model = onnx.load(path)
    ours, theirs = session_of(model), session_of(model, False)

    def check(shape):
        tokens = np.random.default_rng(shape).integers(1000, 30000, shape)
        inputs = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
        }
        np.testing.assert_allclose(ours.run(None, inputs), theirs.run(None, inputs), atol=1e-5)

    check((1, 7))
    # Either way, the host has fused one or twelve of the thirteen into operators that it keeps.
    assert executions() == (12 if is_optimized else 1)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check, [(1, 1), (4, 128), (2, 33), (1, 128)]))
