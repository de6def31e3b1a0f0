"""How a caller names an activation."""

from numbers import Real

from bnorm._core import USUAL_ALPHAS

Activation = str | tuple[str, float] | None


def name_and_alpha(activation: object) -> tuple[str, float]:
    """The name is empty for None."""
    if activation is None:
        return "", 0.0
    if isinstance(activation, str):
        if activation in USUAL_ALPHAS:
            return activation, USUAL_ALPHAS[activation]
    elif isinstance(activation, (tuple, list)) and len(activation) == 2:
        name, alpha = activation
        if name in ("leaky_relu", "elu") and isinstance(alpha, Real):
            return name, float(alpha)
    raise ValueError(
        f"activation is {activation!r}; it must be one of {', '.join(USUAL_ALPHAS)}, "
        'or ("leaky_relu", slope) or ("elu", alpha)'
    )
