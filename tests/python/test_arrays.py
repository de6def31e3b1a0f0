"""The functions on arrays, against NumPy's own arithmetic in f64."""

import copy
import mmap
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import bnorm
import ml_dtypes
import numpy as np
import pytest
import torch
from bnorm import _call

rng = np.random.default_rng(0)


def reference(x, axes, scale=1, shift=0):
    x = np.asarray(x, np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(
        x.var(axes, keepdims=True) + 1e-5
    ) * scale + shift


def close(actual, expected, tolerance=1e-5):
    np.testing.assert_allclose(
        np.asarray(actual, np.float64), expected, rtol=tolerance, atol=tolerance
    )


def random(*shape, dtype=np.float32):
    return rng.normal(3, 2, shape).astype(dtype)


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(np.float16, 2e-3), (np.float32, 1e-5), (np.float64, 1e-12)]
)
def test_forward(dtype, tolerance):
    x, scale, shift = random(4, 5, 6, dtype=dtype), random(5), random(5)
    y, mean, variance = bnorm.batch_norm(x, scale, shift, return_stats=True)
    assert y.dtype == dtype
    close(y, reference(x, (0, 2), scale[:, None], shift[:, None]), tolerance)
    close(variance, x.astype(np.float64).var((0, 2)), tolerance)
    close(bnorm.batch_norm(x, scale, shift, mean=mean, variance=variance), y, 2 * tolerance)
    close(bnorm.batch_norm(x, axis=-1), reference(x, (0, 1)), tolerance)
    close(bnorm.batch_norm(x, axis=(1, 2)), reference(x, 0), tolerance)
    close(bnorm.layer_norm(x), reference(x, 2), tolerance)
    close(
        bnorm.layer_norm(x, scale, shift, axis=1),
        reference(x, 1, scale[:, None], shift[:, None]),
        tolerance,
    )
    close(bnorm.layer_norm(x[0, 0]), reference(x[0, 0], 0), tolerance)


def test_running_statistics():
    x, mean, variance = random(8, 3), np.zeros(3, np.float32), np.ones(3, np.float32)
    bnorm.batch_norm(x, running_mean=mean, running_variance=variance, batch_weight=0.25)
    close(mean, 0.25 * x.mean(0))
    close(variance, 0.75 + 0.25 * x.var(0, ddof=1))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("forward", "backward", "options"),
    [
        (bnorm.batch_norm, bnorm.batch_norm_backward, {}),
        (bnorm.layer_norm, bnorm.layer_norm_backward, {"axis": 1}),
        (bnorm.layer_norm, bnorm.layer_norm_backward, {"axis": 1, "rms": True}),
    ],
)
def test_gradients_match_differences(forward, backward, options, order):
    inputs = [random(3, 4, 5, dtype=np.float64).copy(order), *random(2, 4, dtype=np.float64)]
    diff_dst = random(3, 4, 5, dtype=np.float64)
    _, mean, variance = forward(*inputs, return_stats=True, **options)
    gradients = backward(diff_dst, inputs[0], mean, variance, inputs[1], **options)
    for i, gradient in enumerate(gradients):
        step = 1e-6 * rng.normal(size=gradient.shape)
        above, below = (
            forward(*inputs[:i], inputs[i] + s, *inputs[i + 1 :], **options) for s in (step, -step)
        )
        close(((above - below) * diff_dst).sum() / 2e-6, (gradient * step).sum() / 1e-6, 1e-6)


def unaligned(x):
    copy = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    copy[:] = x
    return copy


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.tolist(),
        lambda x: x.astype(np.int8),
        lambda x: x > 3,
        lambda x: x[::-1, :, ::-1],
        lambda x: x.astype(">f4"),
        lambda x: x.T,
        lambda x: x[1:, ::2, 1:5],
        lambda x: x[:, :, ::4],
        lambda x: np.broadcast_to(x[:, :, :1], x.shape),
        lambda x: np.lib.stride_tricks.sliding_window_view(x[:, :, 0], 2, axis=0),
        lambda x: x.astype(ml_dtypes.bfloat16),
        unaligned,
        torch.from_numpy,
        lambda x: torch.from_numpy(x).transpose(0, 2),
    ],
)
def test_any_input_gets_the_right_answer(change):
    x = change(random(4, 5, 6))
    close(bnorm.batch_norm(x), reference(x, (0, 2)))


def test_bf16_tensors():
    x, scale = torch.randn(4, 40).bfloat16(), torch.randn(40).bfloat16()
    expected = reference(x.double().numpy(), 1, scale.double().numpy())
    close(bnorm.layer_norm(x, scale), expected)
    assert bnorm.layer_norm(x, scale, out=x) is x
    close(x.double().numpy(), expected, 1e-2)


@pytest.mark.parametrize("wrap", [np.asarray, torch.from_numpy])
def test_supported_strides_are_not_copied(wrap):
    x = random(64, 64, 256).transpose(2, 0, 1)[::2]
    out = np.empty_like(x)
    tracemalloc.start()
    bnorm.batch_norm(wrap(x), out=wrap(out))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 20
    close(out, reference(x, (0, 2)))


def test_results_keep_the_order_of_axes_and_may_be_in_place():
    x = random(2, 6, 5, 3).transpose(0, 3, 1, 2)
    expected = bnorm.batch_norm(x)
    assert expected.strides == x.strides
    assert bnorm.batch_norm(x, out=x) is x
    assert np.array_equal(x, expected)


def test_empty():
    assert bnorm.batch_norm(random(0, 3)).shape == (0, 3)
    x = random(0, 3)
    assert not bnorm.layer_norm_backward(x, x, [], []).diff_scale.any()


def read_only(x):
    x.flags.writeable = False
    return x


@pytest.mark.parametrize(
    ("error", "words", "arguments"),
    [
        (ValueError, "BNORM_ARG_SCALE .* 3 contiguous", {"scale": np.ones(4)}),
        (
            ValueError,
            "scale has shape",
            {"x": random(5, 2, 3), "axis": (1, 2), "scale": np.ones((3, 2))},
        ),
        (ValueError, "BNORM_ARG_VARIANCE is missing", {"mean": np.ones(3)}),
        (ValueError, "RUNNING_VARIANCE is missing", {"running_mean": np.ones(3)}),
        (ValueError, "epsilon is -1", {"eps": -1}),
        (ValueError, "axis is 2", {"axis": 2}),
        (TypeError, "integer", {"axis": 1.5}),
        (ValueError, "dst_desc is f32 3x2", {"out": random(3, 2)}),
        (ValueError, "out is read-only", {"out": read_only(random(2, 3))}),
        (ValueError, "out has strides", {"out": random(2, 3)[::-1]}),
        (ValueError, "byte order", {"out": random(2, 3, dtype=">f4")}),
        (TypeError, "out is a list", {"out": [[0.0] * 3] * 2}),
        (TypeError, "out has dtype int64", {"out": np.zeros((2, 3), np.int64)}),
        (TypeError, "x has dtype complex", {"x": np.ones((2, 3), complex)}),
        (TypeError, "x has dtype <U", {"x": [["a"]]}),
        (TypeError, "masked", {"x": np.ma.ones((2, 3))}),
        (TypeError, "on the CPU", {"x": torch.empty(2, 3, device="meta")}),
        (ValueError, "scalar", {"x": 1.0}),
    ],
)
def test_bad_input_gets_a_clear_error(error, words, arguments):
    with pytest.raises(error, match=words):
        bnorm.batch_norm(**{"x": random(2, 3)} | arguments)


def test_a_lazily_negated_tensor_is_refused():
    negated = torch.complex(torch.zeros(4), torch.arange(4.0)).conj().imag
    with pytest.raises(TypeError, match="x is a negated view"):
        bnorm.layer_norm(negated)


# Each makes the arguments of a call anew.
REPEATED = {
    "plain": lambda: (bnorm.layer_norm, [random(3, 8), random(8), random(8)], {}),
    "large": lambda: (bnorm.layer_norm, [random(300, 80).T], {"return_stats": True}),
    "converted": lambda: (bnorm.batch_norm, [rng.integers(9, size=(5, 3)), random(6)[::-2]], {}),
    "constants": lambda: (bnorm.layer_norm, [random(3, 2), (2.0, 3.0)], {"eps": 0.5}),
    "in place": lambda: (bnorm.layer_norm, [x := random(3, 8)], {"out": x}),
    "running": lambda: (
        bnorm.batch_norm,
        [random(5, 3)],
        {"running_mean": random(3), "running_variance": random(3)},
    ),
    "masked": lambda: (bnorm.batch_norm, [random(4, 3, 9)], {"mask": rng.integers(3, size=(4, 9))}),
    "fused": lambda: (
        bnorm.layer_norm,
        [random(3, 8)],
        {"residual": (r := random(3, 8)), "sum_out": r, "bias": random(8), "quantize": "s8"},
    ),
    "backward": lambda: (
        bnorm.layer_norm_backward,
        [random(3, 8), random(3, 8), random(3), random(3) ** 2],
        {"activation": ("elu", 0.5)},
    ),
}


@pytest.mark.parametrize("case", REPEATED)
def test_a_repeated_call_skips_the_checks_and_gives_the_same(case, monkeypatch):
    first_function, args, kwargs = REPEATED[case]()
    first = first_function(*args, **kwargs)
    kept = copy.deepcopy(first)
    function, *arguments = REPEATED[case]()
    checked_arguments = copy.deepcopy(arguments)
    with monkeypatch.context() as patched:
        patched.setattr(_call.Call, "__init__", None)
        repeated = function(*arguments[0], **arguments[1])
    # A NumPy float is never recorded.
    eps = {"eps": np.float64(kwargs.get("eps", 1e-5))}
    checked = function(*checked_arguments[0], **checked_arguments[1] | eps)
    assert type(repeated) is type(checked)
    np.testing.assert_equal((repeated, arguments, first), (checked, checked_arguments, kept))


def test_a_call_that_differs_in_any_way_is_checked_again():
    x, out = random(4, 4), random(4, 4)
    for _ in range(2):
        close(bnorm.layer_norm(x), reference(x, 1))
        close(bnorm.layer_norm(x.T), reference(x.T, 1))
        close(bnorm.layer_norm(x.view(np.int32)), reference(x.view(np.int32), 1))
        close(bnorm.layer_norm(x, axis=0), reference(x, 0))
        assert bnorm.layer_norm(x, out=out) is out
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        bnorm.layer_norm(x, out=out)


def test_more_shapes_than_the_caches_hold():
    for rows in [*range(1, 600), 1]:
        x = random(rows, 3)
        close(bnorm.layer_norm(x), reference(x, 1), 1e-4)


def test_python_runs_during_an_execution():
    """Only a thread that runs meanwhile can see the result begun but not finished."""
    x = random(2048, 2048)
    out = np.empty_like(x)
    seen = threading.Event()
    deadline = time.monotonic() + 60

    def watch():
        while not seen.is_set() and time.monotonic() < deadline:
            first, last = out[[0, -1], 0]
            if first != 99 and last == 99 and running:
                seen.set()

    running = False
    watcher = threading.Thread(target=watch)
    watcher.start()
    while watcher.is_alive():
        out[0, 0], out[-1, 0] = 99, 99
        running = True
        bnorm.layer_norm(x, out=out)
        running = False
    assert seen.is_set()


RAMP = np.array([[1, 2, 3, 4]], np.float32)


def test_an_array_that_is_read_as_a_number_is_read_again():
    for eps, last in ((1e-5, 1.3416355), (100.0, 0.1490712)):
        close(bnorm.layer_norm(RAMP, eps=np.array(eps))[0, -1], last)
    x = random(3, 3)
    for axis in (0, 1):
        close(bnorm.layer_norm(x, axis=np.array([axis])), reference(x, axis))
    for rms in (False, True):
        assert np.array_equal(bnorm.layer_norm(x, rms=np.array(rms)), bnorm.layer_norm(x, rms=rms))
    for value in (2.0, 50.0):
        both = np.array(value)
        y = bnorm.batch_norm(RAMP.T, both, eps=both)
        close(y[-1], value * 1.5 / np.sqrt(1.25 + value))


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("long_rows", [False, True])
def test_the_caches_keep_nothing_that_grows_with_a_shape(long_rows):
    def train(i):
        if long_rows:
            x = np.ones((1, 200_000 + i), np.float32)
            _, mean, variance = bnorm.layer_norm(x, return_stats=True)
            bnorm.layer_norm_backward(x, x, mean, variance)
        else:
            x = np.ones((2000 + i, 64), np.float32)
            _, mean, variance = bnorm.group_norm(x, 8, return_stats=True)
            bnorm.group_norm_backward(x, x, 8, mean, variance)

    train(200)
    before = resident_megabytes()
    for i in range(200):
        train(i)
    assert resident_megabytes() - before < 25


def test_an_output_must_be_the_callers_own_memory():
    class Copying:
        def __dlpack__(self, **options):
            return RAMP.copy().__dlpack__(**options)

        def __dlpack_device__(self):
            return RAMP.__dlpack_device__()

    close(bnorm.layer_norm(Copying()), reference(RAMP, 1))
    with pytest.raises(ValueError, match="out is exported as a copy"):
        bnorm.layer_norm(RAMP, out=Copying())
    with pytest.raises(ValueError, match="sum_out is exported as a copy"):
        bnorm.layer_norm(RAMP, residual=RAMP, sum_out=Copying())


def test_autograd_never_misses_a_write():
    leaf = torch.ones(1, 4, requires_grad=True)
    with pytest.raises(ValueError, match="out requires a gradient"):
        bnorm.layer_norm(RAMP, out=leaf)
    assert leaf.tolist() == [[1, 1, 1, 1]]
    squares = (leaf * leaf).sum()
    bnorm.layer_norm(RAMP, out=leaf.detach())
    with pytest.raises(RuntimeError, match="inplace"):
        squares.backward()
    with torch.inference_mode():
        out = torch.zeros(1, 4)
    close(bnorm.layer_norm(RAMP, out=out), reference(RAMP, 1))


@pytest.mark.parametrize(
    ("activation", "function"),
    [
        ("leaky_relu", torch.nn.functional.leaky_relu),
        ("hardswish", lambda y: y * (y / 6 + 0.5).clamp(0, 1)),
        (("elu", 0.3), lambda y: torch.nn.functional.elu(y, 0.3)),
    ],
)
def test_a_call_in_f64_has_its_constants_in_f64(activation, function):
    x, diff_y = random(3, 16, dtype=np.float64), random(3, 16, dtype=np.float64)
    y, mean, variance = bnorm.layer_norm(x, activation=activation, return_stats=True)
    diff_x = bnorm.layer_norm_backward(diff_y, x, mean, variance, activation=activation).diff_src
    leaf = torch.tensor(x, requires_grad=True)
    expected = function(torch.nn.functional.layer_norm(leaf, (16,)))
    expected.backward(torch.tensor(diff_y))
    close(y, expected.detach().numpy(), 1e-13)
    close(diff_x, leaf.grad.numpy(), 1e-13)


def test_a_type_that_numpy_lacks_is_named():
    with pytest.raises(TypeError, match=r"x is a Tensor of dtype torch\.float8_e4m3fn"):
        bnorm.layer_norm(torch.ones(2, 4).to(torch.float8_e4m3fn))


def test_statistics_in_f64_keep_their_digits_and_their_range():
    x = np.array([[1e6], [1e6 + 1]], np.float32)
    for _ in range(2):
        y = bnorm.batch_norm(x, mean=np.array([1e6 + 0.03]), variance=np.array([1e-4]), eps=0)
        close(y, [[-3], [97]])
        assert y.dtype == np.float32
    x = np.array([[1e25], [2e25]], np.float32)
    close(bnorm.batch_norm(x, mean=np.zeros(1, np.float32), variance=[1e50]), [[1], [2]])
