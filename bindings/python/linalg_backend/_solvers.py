"""A matrix that cannot be factored gives NaN. An int32 `info` with the batch's shape, if given, says why."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from ._arrays import Array, ArrayT
from ._call import NO_TRIANGLE, run, solver_settings

if TYPE_CHECKING:
    from ._core import Triangle


def _solve(
    operator: str,
    a: Array,
    *,
    made: tuple[str, ...] = ("out",),
    out: Array | None = None,
    info: Array | None = None,
    triangle: Triangle = NO_TRIANGLE,
    alpha: float = 1.0,
    beta: float = 0.0,
    rcond: float = -1.0,
    **others: Array,
) -> Any:
    """Returns the outputs that `made` names."""
    outputs: dict[str, Any] = dict.fromkeys(made, ...)
    run(solver_settings(operator, triangle, alpha, beta, rcond), {"a": a, **others}, outputs, out, info, None)
    return outputs[made[0]] if len(made) == 1 else tuple(outputs[name] for name in made)


def _cholesky(lower: bool) -> Triangle:
    return (not lower, False, False, False)


def syrk(
    a: ArrayT, *, alpha: float = 1.0, beta: float = 0.0, transpose: bool = False, out: ArrayT | None = None
) -> ArrayT:
    """alpha * op(a) @ op(a).T + beta * out."""
    if out is None and beta != 0:
        raise ValueError(f"beta is {beta}; expected 0, since there is no out")
    return cast(ArrayT, _solve("syrk", a, out=out, alpha=alpha, beta=beta, triangle=(False, False, transpose, False)))


def trmm(
    a: ArrayT,
    b: Array,
    *,
    alpha: float = 1.0,
    lower: bool = True,
    right: bool = False,
    transpose: bool = False,
    unit_diagonal: bool = False,
    out: ArrayT | None = None,
) -> ArrayT:
    """alpha * op(a) @ b, or alpha * b @ op(a), with a triangular a."""
    return cast(
        ArrayT, _solve("trmm", a, b=b, out=out, alpha=alpha, triangle=(not lower, right, transpose, unit_diagonal))
    )


def trsm(
    a: ArrayT,
    b: Array,
    *,
    alpha: float = 1.0,
    lower: bool = True,
    right: bool = False,
    transpose: bool = False,
    unit_diagonal: bool = False,
    out: ArrayT | None = None,
) -> ArrayT:
    """The x of op(a) @ x = alpha * b, or of x @ op(a) = alpha * b, with a triangular a."""
    return cast(
        ArrayT, _solve("trsm", a, b=b, out=out, alpha=alpha, triangle=(not lower, right, transpose, unit_diagonal))
    )


def potrf(a: ArrayT, *, lower: bool = True, out: ArrayT | None = None, info: Array | None = None) -> ArrayT:
    """The Cholesky factor."""
    return cast(ArrayT, _solve("potrf", a, out=out, info=info, triangle=_cholesky(lower)))


def potri(factor: ArrayT, *, lower: bool = True, out: ArrayT | None = None, info: Array | None = None) -> ArrayT:
    """The inverse of the matrix that has this Cholesky factor."""
    return cast(ArrayT, _solve("potri", factor, out=out, info=info, triangle=_cholesky(lower)))


def potrs(
    factor: ArrayT, b: Array, *, lower: bool = True, out: ArrayT | None = None, info: Array | None = None
) -> ArrayT:
    """The x of a @ x = b, from the Cholesky factor of a."""
    return cast(ArrayT, _solve("potrs", factor, b=b, out=out, info=info, triangle=_cholesky(lower)))


def getrf(a: ArrayT, *, out: ArrayT | None = None, info: Array | None = None) -> tuple[ArrayT, ArrayT]:
    """L and U in one matrix, and LAPACK's row swaps, counted from 1."""
    return cast("tuple[ArrayT, ArrayT]", _solve("getrf", a, made=("out", "pivots"), out=out, info=info))


def getri(lu: ArrayT, pivots: Array, *, out: ArrayT | None = None, info: Array | None = None) -> ArrayT:
    """The inverse, from the results of getrf."""
    return cast(ArrayT, _solve("getri", lu, out=out, pivots=pivots, info=info))


def getrs(
    lu: ArrayT,
    pivots: Array,
    b: Array,
    *,
    transpose: bool = False,
    out: ArrayT | None = None,
    info: Array | None = None,
) -> ArrayT:
    """The x of op(a) @ x = b, from the results of getrf."""
    return cast(
        ArrayT, _solve("getrs", lu, b=b, out=out, pivots=pivots, info=info, triangle=(False, False, transpose, False))
    )


def inverse(a: ArrayT, *, out: ArrayT | None = None, info: Array | None = None) -> ArrayT:
    return cast(ArrayT, _solve("inverse", a, out=out, info=info))


def solve(a: ArrayT, b: Array, *, out: ArrayT | None = None, info: Array | None = None) -> ArrayT:
    """The x of a @ x = b."""
    return cast(ArrayT, _solve("solve", a, b=b, out=out, info=info))


def det(a: ArrayT) -> ArrayT:
    return cast(ArrayT, _solve("det", a))


def slogdet(a: ArrayT) -> tuple[ArrayT, ArrayT]:
    """The determinant's sign, and the logarithm of its magnitude."""
    return cast("tuple[ArrayT, ArrayT]", _solve("slogdet", a, made=("out", "second")))


def qr(a: ArrayT, *, info: Array | None = None) -> tuple[ArrayT, ArrayT]:
    """The thin q and r of a = q @ r."""
    return cast("tuple[ArrayT, ArrayT]", _solve("qr", a, made=("out", "second"), info=info))


def qr_complete(a: ArrayT, *, info: Array | None = None) -> tuple[ArrayT, ArrayT]:
    """The square q, and the r of a's shape, of a = q @ r."""
    return cast("tuple[ArrayT, ArrayT]", _solve("qr_complete", a, made=("out", "second"), info=info))


def geqrf(a: ArrayT, *, out: ArrayT | None = None, info: Array | None = None) -> tuple[ArrayT, ArrayT]:
    """LAPACK's form of QR: r and the Householder vectors in one matrix, and tau."""
    return cast("tuple[ArrayT, ArrayT]", _solve("geqrf", a, made=("out", "values"), out=out, info=info))


def orgqr(factors: ArrayT, tau: Array, *, out: ArrayT | None = None) -> ArrayT:
    """The first columns of q, from the results of geqrf."""
    return cast(ArrayT, _solve("orgqr", factors, tau=tau, out=out))


def ormqr(
    factors: ArrayT, tau: Array, b: Array, *, right: bool = False, transpose: bool = False, out: ArrayT | None = None
) -> ArrayT:
    """op(q) @ b, or b @ op(q), with the square q of the results of geqrf."""
    return cast(ArrayT, _solve("ormqr", factors, b=b, tau=tau, out=out, triangle=(False, right, transpose, False)))


def lstsq(
    a: ArrayT, b: Array, *, rcond: float | None = None, out: ArrayT | None = None, info: Array | None = None
) -> tuple[ArrayT, ArrayT]:
    """The x of least norm among those that minimize |a @ x - b|, and the rank of a."""
    cutoff = -1.0 if rcond is None else rcond
    return cast(
        "tuple[ArrayT, ArrayT]", _solve("lstsq", a, b=b, made=("out", "rank"), out=out, info=info, rcond=cutoff)
    )


def gelqf(a: ArrayT, *, info: Array | None = None) -> tuple[ArrayT, ArrayT]:
    """The thin q and l of a = l @ q."""
    return cast("tuple[ArrayT, ArrayT]", _solve("gelqf", a, made=("out", "second"), info=info))


def syevd(a: ArrayT, *, info: Array | None = None) -> tuple[ArrayT, ArrayT]:
    """Eigenvectors, as rows, and ascending eigenvalues, from the lower triangle."""
    return cast("tuple[ArrayT, ArrayT]", _solve("syevd", a, made=("out", "values"), info=info))


def eigenvalues(a: ArrayT, *, info: Array | None = None) -> ArrayT:
    """syevd without the vectors."""
    return cast(ArrayT, _solve("syevd", a, made=("values",), info=info))


def gesvd(a: ArrayT, *, info: Array | None = None) -> tuple[ArrayT, ArrayT, ArrayT]:
    """The thin u, descending s and vt of a = u @ diag(s) @ vt."""
    return cast("tuple[ArrayT, ArrayT, ArrayT]", _solve("gesvd", a, made=("out", "values", "second"), info=info))


def singular_values(a: ArrayT, *, info: Array | None = None) -> ArrayT:
    """gesvd without the vectors."""
    return cast(ArrayT, _solve("gesvd", a, made=("values",), info=info))
