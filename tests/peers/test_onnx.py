"""The normalization vectors that ship in the onnx package, with all of their outputs."""

from pathlib import Path

import bnorm_ctypes as bn
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"


def find_cases(pattern):
    """The expanded twins spell the same vectors in other operators."""
    return [case for case in sorted(DATA.glob(pattern)) if "expanded" not in case.name]


BATCH_CASES = find_cases("*/test_[bB]atch[nN]orm*")
LAYER_CASES = find_cases("node/test_layer_normalization*")
GROUP_CASES = find_cases("node/test_group_normalization*") + find_cases("node/test_instancenorm*")
RMS_CASES = find_cases("node/test_rms_normalization*")


def read_tensors(case, kind):
    paths = sorted((case / "test_data_set_0").glob(f"{kind}_*.pb"))
    return [numpy_helper.to_array(onnx.load_tensor(str(path))) for path in paths]


def read_node(case):
    """Returns the attributes and inputs of the case's one operator."""
    graph = onnx.load(str(case / "model.onnx")).graph
    (node,) = graph.node
    attributes = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    fed = [entry.name for entry in graph.input if entry.name not in values]
    values.update(zip(fed, read_tensors(case, "input"), strict=True))
    return attributes, [values[name].copy() for name in node.input]


def check_outputs(case, *actual):
    for ours, theirs in zip(actual, read_tensors(case, "output"), strict=True):
        np.testing.assert_allclose(ours.reshape(theirs.shape), theirs, rtol=5e-6, atol=5e-6)


def test_all_vectors_are_found():
    assert len(BATCH_CASES) >= 9
    assert sum("training_mode" in case.name for case in BATCH_CASES) >= 2
    assert len(LAYER_CASES) >= 19
    assert len(RMS_CASES) >= 19
    assert len(GROUP_CASES) >= 4


@pytest.mark.parametrize("case", BATCH_CASES, ids=lambda case: case.name)
def test_batch_normalization(case):
    attributes, (src, scale, shift, mean, variance) = read_node(case)
    epsilon = attributes.get("epsilon", 1e-5)
    if not attributes.get("training_mode"):
        check_outputs(case, bn.batch_norm(src, scale, shift, epsilon, (mean, variance))[0])
        return

    arrays = dict(src=src, dst=bn.blank(src), scale=scale, shift=shift)
    arrays.update(mean=bn.blank(mean), variance=bn.blank(mean))
    arrays.update(running_mean=mean, running_variance=variance)
    weight = np.array([1 - attributes.get("momentum", 0.9)])
    bn.normalize("batch", bn.TRAINING, bn.UPDATE_RUNNING, epsilon, batch_weight=weight, **arrays)
    check_outputs(case, arrays["dst"], mean, variance)


@pytest.mark.parametrize("case", LAYER_CASES + RMS_CASES, ids=lambda case: case.name)
def test_layer_normalization(case):
    attributes, (src, *parameters) = read_node(case)
    first_axis = attributes.get("axis", -1) % src.ndim
    rows = np.empty(src.shape[:first_axis] or 1, src.dtype)
    outputs = dict(dst=bn.blank(src), mean=bn.blank(rows), inv_std=bn.blank(rows))
    is_rms = case in RMS_CASES
    bn.normalize(
        "layer",
        bn.TRAINING,
        bn.USE_INV_STD | (bn.RMS_NORM if is_rms else 0),
        attributes.get("epsilon", 1e-5),
        axes=range(first_axis, src.ndim),
        src=src,
        **dict(zip(("scale", "shift"), parameters, strict=False)),
        **outputs,
    )
    check_outputs(case, *([outputs["dst"]] if is_rms else outputs.values()))


@pytest.mark.parametrize("case", GROUP_CASES, ids=lambda case: case.name)
def test_group_and_instance_normalization(case):
    attributes, (src, scale, shift) = read_node(case)
    groups, epsilon = attributes.get("num_groups", src.shape[1]), attributes.get("epsilon", 1e-5)
    arrays = dict(src=src, dst=bn.blank(src), scale=scale, shift=shift)
    bn.normalize("group", bn.INFERENCE, 0, epsilon, groups=groups, **arrays)
    check_outputs(case, arrays["dst"])
