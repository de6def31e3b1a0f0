"""The keywords that fuse: activation, residual and mask."""

import contextlib
import itertools
from unittest import mock

import bnorm.torch as bt
import pytest
import torch
from bnorm.torch import _node
from torch.autograd import gradcheck, gradgradcheck
from torch.nn import functional
from torch_steps import Operators, assert_same, wave

ACTIVATIONS = {
    None: lambda y: y,
    **{name: getattr(functional, name) for name in ("relu", "relu6", "leaky_relu", "elu", "silu")},
    **{name: getattr(functional, name) for name in ("gelu", "hardswish", "mish")},
    "gelu_tanh": lambda y: functional.gelu(y, approximate="tanh"),
    ("leaky_relu", 0.25): lambda y: functional.leaky_relu(y, 0.25),
    ("elu", 0.5): lambda y: functional.elu(y, 0.5),
}
# Each takes bt or functional, then x of 3 x 4 x 4, a weight and a bias.
NORMS = {
    "batch": lambda m, x, w, b, **k: m.batch_norm(x, None, None, w, b, True, **k),
    "frozen": lambda m, x, w, b, **k: m.batch_norm(x, wave(w), wave(w) + 2, w, b, **k),
    "instance": lambda m, x, w, b, **k: m.instance_norm(x, None, None, w, b, **k),
    "group": lambda m, x, w, b, **k: m.group_norm(x, 2, w, b, **k),
    "layer": lambda m, x, w, b, **k: m.layer_norm(x, (4,), w, b, **k),
    "rms": lambda m, x, w, b, **k: m.rms_norm(x, (4,), w + b, **k),
}
MASKED = "batch", "frozen", "instance", "group"


def leaves(*extra):
    shapes = (3, 4, 4), (4,), (4,), *extra
    return [(3 * torch.randn(shape, dtype=torch.float64)).requires_grad_() for shape in shapes]


def in_formulas():
    """Within it, the functions run as PyTorch's own operators, as they do for a tracer."""
    return mock.patch.object(_node, "is_traced", lambda: True)


def with_gradients(results, inputs):
    results = results if isinstance(results, tuple) else (results,)
    return results, torch.autograd.grad(results, inputs, [wave(y) for y in results])


@pytest.mark.parametrize("activation", ACTIVATIONS, ids=str)
@pytest.mark.parametrize("kind", NORMS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.float64, 1e-10)])
def test_an_activation(kind, activation, dtype, tolerance, executions):
    inputs = [t.to(dtype) for t in leaves()]
    actual = with_gradients(NORMS[kind](bt, *inputs, activation=activation), inputs)
    assert len(executions()) == 2
    expected = with_gradients(ACTIVATIONS[activation](NORMS[kind](functional, *inputs)), inputs)
    assert_same(actual, expected, tolerance)


@pytest.mark.parametrize("activation", [None, "relu", "relu6", "silu"])
@pytest.mark.parametrize("shape", [(3, 4, 4), (4, 1)])
@pytest.mark.parametrize("kind", ["batch", "frozen", "layer", "rms"])
def test_a_residual(kind, shape, activation, executions):
    x, weight, bias, residual = inputs = leaves(shape)
    actual = NORMS[kind](bt, x, weight, bias, residual=residual, activation=activation)
    actual = with_gradients(actual, inputs)
    assert len(executions()) == 2
    activate = ACTIVATIONS[activation]
    if kind in ("batch", "frozen"):
        expected = activate(NORMS[kind](functional, x, weight, bias) + residual)
    else:
        expected = activate(NORMS[kind](functional, x + residual, weight, bias)), x + residual
    assert_same(actual, with_gradients(expected, inputs))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {"activation": "silu"}) for kind in NORMS),
        *((kind, {"residual": True}) for kind in ("batch", "layer", "rms")),
        *((kind, {"residual": True, "activation": "relu"}) for kind in ("batch", "frozen", "rms")),
        *((kind, {"mask": torch.arange(4) < 3}) for kind in MASKED),
    ],
    ids=str,
)
def test_derivatives_of_each_order_and_mode(kind, options):
    def function(x, weight, bias, residual):
        return NORMS[kind](
            bt,
            x,
            weight,
            bias,
            **options | {"residual": residual} if "residual" in options else options,
        )

    inputs = leaves((3, 4, 4))
    assert gradcheck(
        function, inputs, check_forward_ad=True, check_batched_grad=True, fast_mode=True
    )
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("is_traced", [False, True])
@pytest.mark.parametrize("lengths", [(5, 2, 7), (3, 0, 7)])
@pytest.mark.parametrize("kind", ["batch", "instance"])
def test_a_mask_is_as_if_the_padding_were_not_there(kind, lengths, is_traced, executions):
    x = torch.randn(3, 4, 7, dtype=torch.float64)
    mask = (torch.arange(7) < torch.tensor(lengths)[:, None])[:, None]
    x = x.masked_fill(~mask, torch.nan).requires_grad_()
    _, weight, bias = leaves()
    running = torch.ones(2, 4, dtype=torch.float64)
    function = bt.batch_norm if kind == "batch" else bt.instance_norm
    with in_formulas() if is_traced else torch.enable_grad():
        y = function(x, *running, weight, bias, True, 1, activation="silu", mask=mask.expand_as(x))
    actual = with_gradients(y, [x, weight, bias])
    assert len(executions()) == (0 if is_traced else 2)

    parts = [x[i, :, :length] for i, length in enumerate(lengths)]
    sets = [torch.cat(parts, 1)] if kind == "batch" else [part for part in parts if part.numel()]
    normalized = [functional.instance_norm(s[None], None, None, weight, bias)[0] for s in sets]
    rows = functional.silu(torch.cat(normalized, 1)).split(lengths, 1)
    expected = torch.stack([functional.pad(row, (0, 7 - row.shape[1])) for row in rows])
    assert_same(actual, with_gradients(expected, [x, weight, bias]))
    assert_same(running, sum(torch.stack((s.mean(1), s.var(1))) for s in sets) / len(sets))


@pytest.mark.parametrize("valid", [0, 1])
@pytest.mark.parametrize("function", [bt.batch_norm, bt.instance_norm])
def test_a_nearly_empty_mask_means_the_same_when_traced(function, valid):
    x, mask = torch.randn(2, 3, 4).double(), (torch.arange(8) < valid).view(2, 1, 4)
    results = []
    for context in (in_formulas(), torch.enable_grad()):
        running = torch.ones(2, 3).double()
        with context:
            results.append((function(x, *running, None, None, True, mask=mask), running))
    assert_same(*results)


def test_a_mask_in_group_norm(executions):
    x, weight, bias = inputs = leaves()
    actual = with_gradients(NORMS["group"](bt, *inputs, mask=torch.arange(4) < 3), inputs)
    assert len(executions()) == 2
    expected = functional.pad(NORMS["group"](functional, x[..., :3], weight, bias), (0, 1))
    assert_same(actual, with_gradients(expected, inputs))


@pytest.mark.parametrize("kind", NORMS)
def test_each_combination_of_keywords_has_one_answer(kind):
    masks = [None, torch.arange(4) < 3, torch.arange(16).view(4, 4) % 3 > 0]
    for mask, shape, activation in itertools.product(
        masks if kind in MASKED else [None],
        [None] if kind in ("instance", "group") else [None, (3, 4, 4), (4, 1)],
        [*ACTIVATIONS, ("leaky_relu", -0.5)],
    ):
        inputs = leaves(*filter(None, [shape]))
        options = {"mask": mask, "residual": shape and inputs[3], "activation": activation}
        options = {name: value for name, value in options.items() if value is not None}

        def call(inputs=inputs, options=options):
            results = NORMS[kind](bt, *inputs[:3], **options)
            return results if isinstance(results, tuple) else (results,)

        actual = with_gradients(call(), inputs)
        with in_formulas():
            assert_same(actual, with_gradients(call(), inputs), 1e-9)
        for context in (Operators, contextlib.nullcontext):
            with context():
                assert_same(with_gradients(call(), inputs), actual, 0)
                with torch.no_grad():
                    assert_same(call(), actual[0], 0)


@pytest.mark.parametrize("kind", ["batch", "instance", "group", "layer"])
@pytest.mark.parametrize("create_graph", [False, True])
def test_parameters_of_any_type(kind, create_graph):
    types = torch.float16, torch.bfloat16, torch.float32, torch.float64
    for data, parameters in itertools.product(types, types):
        inputs = [
            t.to(own) for t, own in zip(leaves(), (data, parameters, parameters), strict=True)
        ]
        y, exact = NORMS[kind](bt, *inputs), NORMS[kind](functional, *(t.double() for t in inputs))
        assert y.dtype == data
        actual, expected = (
            (z.to(data), *torch.autograd.grad(z, inputs, wave(y).to(z), create_graph=create_graph))
            for z in (y, exact)
        )
        for mine, theirs in zip(actual, expected, strict=True):
            assert_same(mine, theirs, max(torch.finfo(mine.dtype).eps, 2e-5))


def test_a_mask_may_differ_between_channels():
    x, mask = torch.randn(9, 2).double(), torch.arange(18).view(9, 2) % 3 > 0
    y = bt.batch_norm(x, None, None, training=True, mask=mask)
    for c in range(2):
        assert_same(y[mask[:, c], c], functional.layer_norm(x[mask[:, c], c], (6,)))


def test_bad_keywords_change_nothing():
    x, running = torch.randn(4, 3, 5), torch.ones(2, 3)
    for error, words, options in (
        (ValueError, "activation is 'swish'", {"activation": "swish"}),
        (TypeError, "mask has dtype torch.float32", {"mask": torch.ones(5)}),
        (ValueError, r"mask has shape \(4, 5\)", {"mask": torch.ones(4, 5, dtype=torch.bool)}),
    ):
        with pytest.raises(error, match=words):
            bt.batch_norm(x, *running, training=True, **options)
    assert running.eq(1).all()


def test_a_parameter_of_the_right_size_and_wrong_shape():
    with pytest.raises(RuntimeError, match="same shape as normalized_shape"):
        bt.layer_norm(torch.ones(2, 3), (2, 3), torch.ones(3, 2))


def test_strided_running_statistics_are_updated():
    x = torch.randn(6, 3)
    results = [torch.ones(3, 2), torch.ones(3, 2)]
    for function, running in zip((bt.batch_norm, functional.batch_norm), results, strict=True):
        function(x, running[:, 0], running[:, 1], training=True)
    torch.testing.assert_close(*results)


def test_a_mix_of_types_and_no_epsilon():
    x, weight = torch.randn(6, 3).double(), torch.randn(3)
    expected = (x - x.mean(0)) / x.std(0, correction=0) * weight
    assert_same(bt.batch_norm(x, None, None, weight, training=True, eps=0), expected)
    y = bt.batch_norm(x.float(), None, None, weight, None, True, 0, 0, residual=x)
    assert_same(y, expected + x, 1e-5)
