"""The names of the activations, and their post-ops."""

from functools import lru_cache
from numbers import Real

from bnorm import _core

Activation = str | tuple[str, float] | None

_RELU, _ELU = 0x20, 0x22
_POST_OPS = {
    "relu": (_RELU, 0.0, 0.0),
    "relu6": (0x2F, 0.0, 6.0),
    "leaky_relu": (_RELU, 0.01, 0.0),
    "elu": (_ELU, 1.0, 0.0),
    "silu": (0x2C, 1.0, 0.0),
    "gelu": (0x31, 0.0, 0.0),
    "gelu_tanh": (0x2B, 0.0, 0.0),
    "hardswish": (0x34, 1 / 6, 0.5),
    "mish": (0x33, 0.0, 0.0),
}


def name_and_alpha(activation: object) -> tuple[str, float]:
    if isinstance(activation, str):
        if activation in _POST_OPS:
            return activation, _POST_OPS[activation][1]
    elif isinstance(activation, (tuple, list)) and len(activation) == 2:
        name, alpha = activation
        if name in ("leaky_relu", "elu") and isinstance(alpha, Real):
            return name, float(alpha)
    raise ValueError(
        f"activation is {activation!r}; it must be one of {', '.join(_POST_OPS)}, "
        'or ("leaky_relu", slope) or ("elu", alpha)'
    )


def post_op(activation: object) -> _core.Activation:
    return _post_op(*name_and_alpha(activation))


@lru_cache
def _post_op(name: str, alpha: float) -> _core.Activation:
    algorithm, _, beta = _POST_OPS[name]
    return _core.Activation(algorithm, alpha, beta)
