"""A matrix that cannot be factored gives NaN. An int32 `info` with the batch's shape, if given, says why."""

from enum import IntEnum, auto
from typing import Any, cast

from . import _core
from ._arrays import Array, ArrayT, broadcast, library_of, shape_of

_NO_TRIANGLE = (False, False, False, False)


class _Operator(IntEnum):
    """As linalg_operator."""

    SYRK = 1
    TRMM = auto()
    TRSM = auto()
    POTRF = auto()
    POTRI = auto()
    POTRS = auto()
    GETRF = auto()
    GETRI = auto()
    GETRS = auto()
    INVERSE = auto()
    SOLVE = auto()
    DET = auto()
    SLOGDET = auto()
    QR = auto()
    GELQF = auto()
    SYEVD = auto()
    GESVD = auto()


def _run(
    operator: _Operator,
    a: Array,
    *,
    b: Array | None = None,
    out: Array | None = None,
    second: Array | None = None,
    values: Array | None = None,
    pivots: Array | None = None,
    info: Array | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    triangle: tuple[bool, bool, bool, bool] = _NO_TRIANGLE,
) -> None:
    library_of(a, info).call(
        _core.run, a, (out, info), operator, a, b, out, second, values, pivots, info, alpha, beta, *triangle, None
    )


def _output(a: ArrayT, *shape: int, given: ArrayT | None = None, dtype: Any = None) -> ArrayT:
    """One for each matrix of `a`."""
    library = library_of(a, given)
    return cast(ArrayT, library.empty(a, (*a.shape[:-2], *shape), dtype or a.dtype)) if given is None else given


def _sizes(a: Array) -> tuple[int, int, int]:
    rows, columns = shape_of(a, "a")[-2:]
    return rows, columns, min(rows, columns)


def _square(operator: _Operator, a: ArrayT, out: ArrayT | None, **rest: Any) -> ArrayT:
    out = _output(a, *_sizes(a)[:2], given=out)
    _run(operator, a, out=out, **rest)
    return out


def _with_sides(operator: _Operator, a: ArrayT, b: Array, out: ArrayT | None, **rest: Any) -> ArrayT:
    library = library_of(a, out)
    if out is None:
        sides = shape_of(b, "b")
        out = library.empty(a, (*broadcast(shape_of(a, "a")[:-2], sides[:-2]), *sides[-2:]), a.dtype)
    _run(operator, a, b=b, out=out, **rest)
    return out


def _cholesky(lower: bool) -> tuple[bool, bool, bool, bool]:
    return (not lower, False, False, False)


def syrk(
    a: ArrayT, *, alpha: float = 1.0, beta: float = 0.0, transpose: bool = False, out: ArrayT | None = None
) -> ArrayT:
    """alpha * op(a) @ op(a).T + beta * out."""
    if out is None and beta != 0:
        raise ValueError(f"beta is {beta}; expected 0, since there is no out")
    side = _sizes(a)[transpose]
    out = _output(a, side, side, given=out)
    _run(_Operator.SYRK, a, out=out, alpha=alpha, beta=beta, triangle=(False, False, transpose, False))
    return out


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
    return _with_sides(_Operator.TRMM, a, b, out, alpha=alpha, triangle=(not lower, right, transpose, unit_diagonal))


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
    return _with_sides(_Operator.TRSM, a, b, out, alpha=alpha, triangle=(not lower, right, transpose, unit_diagonal))


def potrf(a: ArrayT, *, lower: bool = True, out: ArrayT | None = None, info: Array | None = None) -> ArrayT:
    """The Cholesky factor."""
    return _square(_Operator.POTRF, a, out, info=info, triangle=_cholesky(lower))


def potri(factor: ArrayT, *, lower: bool = True, out: ArrayT | None = None, info: Array | None = None) -> ArrayT:
    """The inverse of the matrix that has this Cholesky factor."""
    return _square(_Operator.POTRI, factor, out, info=info, triangle=_cholesky(lower))


def potrs(
    factor: ArrayT, b: Array, *, lower: bool = True, out: ArrayT | None = None, info: Array | None = None
) -> ArrayT:
    """The x of a @ x = b, from the Cholesky factor of a."""
    return _with_sides(_Operator.POTRS, factor, b, out, info=info, triangle=_cholesky(lower))


def getrf(a: ArrayT, *, out: ArrayT | None = None, info: Array | None = None) -> tuple[ArrayT, ArrayT]:
    """L and U in one matrix, and LAPACK's row swaps, counted from 1."""
    pivots = _output(a, _sizes(a)[2], dtype="int32")
    return _square(_Operator.GETRF, a, out, pivots=pivots, info=info), pivots


def getri(lu: ArrayT, pivots: Array, *, out: ArrayT | None = None, info: Array | None = None) -> ArrayT:
    """The inverse, from the results of getrf."""
    return _square(_Operator.GETRI, lu, out, pivots=pivots, info=info)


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
    return _with_sides(_Operator.GETRS, lu, b, out, pivots=pivots, info=info, triangle=(False, False, transpose, False))


def inverse(a: ArrayT, *, out: ArrayT | None = None, info: Array | None = None) -> ArrayT:
    return _square(_Operator.INVERSE, a, out, info=info)


def solve(a: ArrayT, b: Array, *, out: ArrayT | None = None, info: Array | None = None) -> ArrayT:
    """The x of a @ x = b."""
    return _with_sides(_Operator.SOLVE, a, b, out, info=info)


def det(a: ArrayT) -> ArrayT:
    result = _output(a)
    _run(_Operator.DET, a, out=result)
    return result


def slogdet(a: ArrayT) -> tuple[ArrayT, ArrayT]:
    """The determinant's sign, and the logarithm of its magnitude."""
    sign, logarithm = _output(a), _output(a)
    _run(_Operator.SLOGDET, a, out=sign, second=logarithm)
    return sign, logarithm


def qr(a: ArrayT, *, info: Array | None = None) -> tuple[ArrayT, ArrayT]:
    """The thin q and r of a = q @ r."""
    rows, columns, rank = _sizes(a)
    q, r = _output(a, rows, rank), _output(a, rank, columns)
    _run(_Operator.QR, a, out=q, second=r, info=info)
    return q, r


def gelqf(a: ArrayT, *, info: Array | None = None) -> tuple[ArrayT, ArrayT]:
    """The thin q and l of a = l @ q."""
    rows, columns, rank = _sizes(a)
    q, triangle = _output(a, rank, columns), _output(a, rows, rank)
    _run(_Operator.GELQF, a, out=q, second=triangle, info=info)
    return q, triangle


def syevd(a: ArrayT, *, info: Array | None = None) -> tuple[ArrayT, ArrayT]:
    """Eigenvectors, as rows, and ascending eigenvalues, from the lower triangle."""
    rows, columns, _ = _sizes(a)
    vectors, values = _output(a, rows, columns), _output(a, rows)
    _run(_Operator.SYEVD, a, out=vectors, values=values, info=info)
    return vectors, values


def eigenvalues(a: ArrayT, *, info: Array | None = None) -> ArrayT:
    """syevd without the vectors."""
    values = _output(a, _sizes(a)[0])
    _run(_Operator.SYEVD, a, values=values, info=info)
    return values


def gesvd(a: ArrayT, *, info: Array | None = None) -> tuple[ArrayT, ArrayT, ArrayT]:
    """The thin u, descending s and vt of a = u @ diag(s) @ vt."""
    rows, columns, rank = _sizes(a)
    u, s, vt = _output(a, rows, rank), _output(a, rank), _output(a, rank, columns)
    _run(_Operator.GESVD, a, out=u, second=vt, values=s, info=info)
    return u, s, vt


def singular_values(a: ArrayT, *, info: Array | None = None) -> ArrayT:
    """gesvd without the vectors."""
    values = _output(a, _sizes(a)[2])
    _run(_Operator.GESVD, a, values=values, info=info)
    return values
