"""Uses an installed bnorm, after importing the modules that the arguments name, in their order."""

import importlib
import importlib.resources
import sys


def check_arrays():
    import bnorm
    import numpy as np

    files = importlib.resources.files(bnorm)
    assert all((files / name).is_file() for name in ("py.typed", "_core.pyi"))
    # So many rows that threads share them.
    y = bnorm.layer_norm(np.tile(np.float32([1, 2, 3, 4]), (100_000, 1)))
    assert (y == y[0]).all()
    try:
        bnorm.layer_norm(y, eps=-1)
    except ValueError as error:
        assert "-1" in str(error)
    else:
        raise AssertionError("a negative epsilon was accepted")
    print(" ".join(f"{value:.3f}" for value in y[0]))


def check_pytorch():
    import bnorm.torch
    import torch

    x = torch.randn(8, 16, 40, 40)
    expected = torch.nn.BatchNorm2d(16)(x)
    torch.testing.assert_close(bnorm.torch.BatchNorm2d(16)(x), expected)
    compiled = torch.compile(torch.nn.BatchNorm2d(16), backend="bnorm")
    torch.testing.assert_close(compiled(x), expected)
    bnorm.torch.enable()
    torch.testing.assert_close(torch.nn.BatchNorm2d(16)(x), expected)


for module in sys.argv[1:]:
    importlib.import_module(module)
check_arrays()
if "torch" in sys.argv:
    check_pytorch()
else:
    assert "torch" not in sys.modules
