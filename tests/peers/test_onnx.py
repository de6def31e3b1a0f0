"""The BatchNormalization vectors that ship in the onnx package."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from bnorm_ctypes import batch_norm
from onnx import helper, numpy_helper

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
CASES = sorted(DATA.glob("*/test_[bB]atch[nN]orm*"))


def read_tensors(case, kind):
    paths = sorted((case / "test_data_set_0").glob(f"{kind}_*.pb"))
    return [numpy_helper.to_array(onnx.load_tensor(str(path))) for path in paths]


def test_all_vectors_are_found():
    assert len(CASES) >= 9


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_dst(case):
    graph = onnx.load(str(case / "model.onnx")).graph
    (node,) = graph.node
    attributes = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    fed = [entry.name for entry in graph.input if entry.name not in values]
    values.update(zip(fed, read_tensors(case, "input"), strict=True))
    src, scale, shift, mean, variance = (values[name] for name in node.input)

    statistics = None if attributes.get("training_mode") else (mean, variance)
    dst, _, _ = batch_norm(src, scale, shift, attributes.get("epsilon", 1e-5), statistics)
    np.testing.assert_allclose(dst, read_tensors(case, "output")[0], rtol=5e-6, atol=5e-6)
