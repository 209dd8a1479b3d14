from typing import Any, Literal, cast

from ._arrays import Array, ArrayT, check_axes
from ._call import run

Precision = Literal["default", "strict", "tf32"]
Activation = Literal[None, "relu", "gelu", "gelu-tanh", "silu"]


def gemm(
    a: ArrayT,
    b: Array,
    c: Array | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transpose_a: bool = False,
    transpose_b: bool = False,
    bias: Array | None = None,
    activation: Activation = None,
    precision: Precision = "default",
    batch_invariant: bool = False,
    a_quantization: tuple[float | Array, int | Array] | None = None,
    b_quantization: tuple[float | Array, int | Array] | None = None,
    out_quantization: tuple[float, int] | None = None,
    dtype: Any = None,
    out: ArrayT | None = None,
    route: str | None = None,
) -> ArrayT:
    """activation(alpha * op(a) @ op(b) + bias + beta * c).

    A quantization is a scale and a zero point. `dtype` is the result's: by default c's, else int32 for
    8-bit inputs, else a's.
    """
    quantizations = a_quantization, b_quantization, out_quantization
    options = bias, transpose_a, transpose_b, batch_invariant, precision, activation, *quantizations
    beta = 0.0 if c is None else beta
    result: ArrayT = run(
        "gemm", a, b, c=c, out=out, dtype=dtype, alpha=alpha, beta=beta, route=route, gemm_options=options
    )
    return result


def gemv(a: ArrayT, x: Array, *, alpha: float = 1.0, transpose_a: bool = False) -> ArrayT:
    """alpha * op(a) @ x, where the last axis of x holds a vector."""
    check_axes(x, "x")
    product: Any = gemm(a, cast(Any, x)[..., None], alpha=alpha, transpose_a=transpose_a)
    return cast(ArrayT, product[..., 0])


def ger(x: ArrayT, y: Array, a: Array | None = None, *, alpha: float = 1.0, out: ArrayT | None = None) -> ArrayT:
    """alpha * outer(x, y) + a."""
    check_axes(x, "x")
    check_axes(y, "y")
    return cast(ArrayT, gemm(cast(Any, x)[..., None], cast(Any, y)[..., None, :], a, alpha=alpha, out=out))
