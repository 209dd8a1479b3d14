from typing import Any, Literal, cast, get_args

from . import _core
from ._arrays import Array, ArrayT, broadcast, library_of, shape_of

Precision = Literal["default", "strict", "tf32"]
Activation = Literal[None, "relu", "gelu", "gelu-tanh", "silu"]

# In the order of the C enumerators.
_PRECISIONS = get_args(Precision)
_ACTIVATIONS = get_args(Activation)


def _number_of(name: str, value: object, choices: tuple[object, ...]) -> int:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; expected one of {choices}")
    return choices.index(value)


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

    A quantization is a scale and a zero point. `dtype` is the result's: by default a's, or int32 for 8-bit inputs.
    """
    library = library_of(a, out)
    given = (out,)
    if out is None:
        left, right = shape_of(a, "a"), shape_of(b, "b")
        shape = (*broadcast(left[:-2], right[:-2]), left[-1 if transpose_a else -2], right[-2 if transpose_b else -1])
        if dtype is None:
            dtype = "int32" if a.dtype.itemsize == 1 else a.dtype
        out = library.empty(a, shape, dtype)
    library.call(
        _core.gemm,
        a,
        given,
        a,
        b,
        c,
        out,
        bias,
        alpha,
        0.0 if c is None else beta,
        transpose_a,
        transpose_b,
        batch_invariant,
        _number_of("precision", precision, _PRECISIONS),
        _number_of("activation", activation, _ACTIVATIONS),
        route,
        a_quantization,
        b_quantization,
        out_quantization,
    )
    return out


def gemv(a: ArrayT, x: Array, *, alpha: float = 1.0, transpose_a: bool = False) -> ArrayT:
    """alpha * op(a) @ x, where the last axis of x holds a vector."""
    shape_of(x, "x", 1)
    product: Any = gemm(a, cast(Any, x)[..., None], alpha=alpha, transpose_a=transpose_a)
    return cast(ArrayT, product[..., 0])


def ger(x: ArrayT, y: Array, a: Array | None = None, *, alpha: float = 1.0, out: ArrayT | None = None) -> ArrayT:
    """alpha * outer(x, y) + a."""
    shape_of(x, "x", 1)
    shape_of(y, "y", 1)
    return cast(ArrayT, gemm(cast(Any, x)[..., None], cast(Any, y)[..., None, :], a, alpha=alpha, out=out))
