import pytest
import torch
from bnorm import _core

pytest.register_assert_rewrite("torch_steps")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture
def executions(capfd):
    """A function that returns the lines that the library has logged since its last call."""

    def read():
        lines = [line for line in capfd.readouterr().out.splitlines() if ",exec," in line]
        assert not [line for line in lines if ",ref" in line]
        return lines

    _core.set_verbose(1)
    yield read
    _core.set_verbose(0)
