"""Any operator as one call. The library says what shape each output takes."""

from typing import Any

from . import _core
from ._arrays import Array, library_of

Triangle = tuple[bool, bool, bool, bool]  # upper, right, transpose, unit diagonal


def run(
    operator: str,
    a: Array,
    b: object = ...,
    *,
    c: Array | None = None,
    pivots: object = ...,
    tau: object = ...,
    made: tuple[str, ...] = ("out",),
    out: Array | None = None,
    info: Array | None = None,
    dtype: Any = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    rcond: float = -1.0,
    triangle: Triangle = (False, False, False, False),
    route: str | None = None,
    gemm_options: tuple[object, ...] | None = None,
) -> Any:
    """Returns the outputs that `made` names, of which `out` may be given. An Ellipsis is an input that is not taken."""
    library = library_of(a, out, info)
    outputs: dict[str, Any] = dict.fromkeys(made, ...)
    if out is not None:
        outputs["out"] = out
    if info is not None:
        outputs["info"] = info

    def make(shape: tuple[int, ...], is_int32: int) -> Any:
        by_default = "int32" if is_int32 else (a if c is None else c).dtype
        return library.empty(a, shape, by_default if dtype is None else dtype)

    settings = alpha, beta, rcond, triangle, route, gemm_options
    library.call(_core.run, a, (out, info), operator, a, b, c, pivots, tau, outputs, make, *settings)
    return outputs[made[0]] if len(made) == 1 else tuple(outputs[name] for name in made)
