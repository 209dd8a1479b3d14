from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, cast

from ._arrays import Array, ArrayT, check_axes, library_of
from ._call import NO_TRIANGLE, run

if TYPE_CHECKING:
    from ._core import Settings

Precision = Literal["default", "strict", "tf32"]
Activation = Literal[None, "relu", "gelu", "gelu-tanh", "silu"]


class Packed:
    """A copy of op(b) in the form that the device reads fastest. gemm takes it in place of b."""

    def __init__(self, b: Array, *, transpose: bool = False) -> None:
        self._handle = library_of(b, "b").pack(b, transpose)


def _take_arrays(quantization: Any, name: str, inputs: dict[str, Any]) -> tuple[Any, ...]:
    """Moves a scale or a zero point that is an array to the inputs, and leaves 0 in its place."""
    if not isinstance(quantization, tuple | list) or len(quantization) != 2:
        raise TypeError(f"{name} is {quantization!r}; expected a scale and a zero point")
    arrays = {f"{name}[{i}]": x for i, x in enumerate(quantization) if hasattr(x, "__dlpack__")}
    inputs.update(arrays)
    return tuple(0 if f"{name}[{i}]" in arrays else x for i, x in enumerate(quantization))


def gemm_settings(transpose_a: bool, transpose_b: bool, precision: Precision) -> Settings:
    """Of a plain product."""
    options = transpose_a, transpose_b, False, precision, None, None, None, None
    return "gemm", 1.0, 0.0, -1.0, NO_TRIANGLE, None, options


def gemm(
    a: ArrayT,
    b: Array | Packed,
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
    inputs: dict[str, Any] = {"a": a, "b": b._handle if isinstance(b, Packed) else b}
    if c is not None:
        inputs["c"] = c
    if bias is not None:
        inputs["bias"] = bias
    numbers = (
        None if a_quantization is None else _take_arrays(a_quantization, "a_quantization", inputs),
        None if b_quantization is None else _take_arrays(b_quantization, "b_quantization", inputs),
        out_quantization,
    )
    options = (transpose_a, transpose_b, batch_invariant, precision, activation, *numbers)
    outputs: dict[str, Any] = {"out": ...}
    run(
        ("gemm", alpha, 0.0 if c is None else beta, -1.0, NO_TRIANGLE, route, options),
        inputs,
        outputs,
        out,
        None,
        dtype,
    )
    result: ArrayT = outputs["out"]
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
