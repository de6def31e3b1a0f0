"""The names of the activations, and their post-ops."""

from numbers import Real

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


def post_op(activation: object) -> tuple[int, float, float] | None:
    match activation:
        case None:
            return None
        case str() if activation in _POST_OPS:
            return _POST_OPS[activation]
        case (("leaky_relu" | "elu") as name, Real() as alpha):
            return _POST_OPS[name][0], float(alpha), 0.0
    raise ValueError(
        f"activation is {activation!r}; it must be one of {', '.join(_POST_OPS)}, "
        'or ("leaky_relu", slope) or ("elu", alpha)'
    )
