"""Each of JAX's primitives that the library can serve, in the library's terms."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.extend.core import primitives

from ._call import solver_settings
from ._products import gemm_settings

if TYPE_CHECKING:
    from ._core import Settings

# XLA fuses a smaller product, or one with a vector, with its neighbours. That gains more than a faster kernel does.
_FEWEST_MULTIPLICATIONS = 1 << 16


class DeclinedError(Exception):
    """The call stays with JAX."""


class Lowering(NamedTuple):
    call: Callable[[Settings, dict[str, Any], tuple[str, ...]], list[Any]]  # or raises DeclinedError
    on_gpu: bool
    always: bool


def _require(condition: bool) -> None:
    if not condition:
        raise DeclinedError


def _cholesky(lowering: Lowering, a: Any) -> list[Any]:
    return lowering.call(solver_settings("potrf"), {"a": a}, ("out",))


def _lu(lowering: Lowering, a: Any) -> list[Any]:
    factors, pivots = lowering.call(solver_settings("getrf"), {"a": a}, ("out", "pivots"))
    return [factors, pivots - 1, lax.linalg.lu_pivots_to_permutation(pivots - 1, a.shape[-2])]


def _triangular_solve(
    lowering: Lowering,
    a: Any,
    b: Any,
    *,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    unit_diagonal: bool,
    **_: Any,
) -> list[Any]:
    settings = solver_settings("trsm", (not lower, not left_side, transpose_a, unit_diagonal))
    return lowering.call(settings, {"a": a, "b": b}, ("out",))


def _qr(lowering: Lowering, a: Any, *, pivoting: bool, full_matrices: bool, **_: Any) -> list[Any]:
    _require(not pivoting)
    is_complete = full_matrices and a.shape[-2] > a.shape[-1]
    return lowering.call(solver_settings("qr_complete" if is_complete else "qr"), {"a": a}, ("out", "second"))


def _householder_product(lowering: Lowering, a: Any, tau: Any) -> list[Any]:
    return lowering.call(solver_settings("orgqr"), {"a": a, "tau": tau}, ("out",))


def _eigh(lowering: Lowering, a: Any, *, lower: bool, subset_by_index: Any, algorithm: Any, **_: Any) -> list[Any]:
    _require(subset_by_index is None and algorithm is None)
    rows, values = lowering.call(solver_settings("syevd"), {"a": a if lower else a.mT}, ("out", "values"))
    return [rows.mT, values]


def _svd(
    lowering: Lowering, a: Any, *, full_matrices: bool, compute_uv: bool, subset_by_index: Any, algorithm: Any = None
) -> list[Any]:
    _require(subset_by_index is None and algorithm in (None, lax.linalg.SvdAlgorithm.DEFAULT))
    _require(not (compute_uv and full_matrices) or a.shape[-2] == a.shape[-1])
    return lowering.call(solver_settings("gesvd"), {"a": a}, ("values", "out", "second") if compute_uv else ("values",))


def _as_matrices(x: Any, batch: Sequence[int], summed: Sequence[int]) -> tuple[Any, bool, list[int]]:
    """With the summed axes first or last, whichever moves no data; whether they are first; and the free sizes."""
    free = [axis for axis in range(x.ndim) if axis not in (*batch, *summed)]
    is_summed_first = bool(free and summed) and summed[0] < free[0]
    groups = (batch, summed, free) if is_summed_first else (batch, free, summed)
    shape = [math.prod(x.shape[axis] for axis in group) for group in groups]
    matrices = x.transpose([axis for group in groups for axis in group]).reshape(shape)
    return matrices, is_summed_first, [x.shape[axis] for axis in free]


def _dot_general(
    lowering: Lowering, x: Any, y: Any, *, dimension_numbers: Any, precision: Any, preferred_element_type: Any, **_: Any
) -> list[Any]:
    _require(y.dtype == x.dtype and (preferred_element_type is None or preferred_element_type == x.dtype))
    _require(
        precision is None or (isinstance(precision, tuple) and all(isinstance(p, lax.Precision) for p in precision))
    )
    (x_summed, y_summed), (x_batch, y_batch) = dimension_numbers
    a, transpose_a, rows = _as_matrices(x, x_batch, x_summed)
    b, is_upright, columns = _as_matrices(y, y_batch, y_summed)
    has_matrices = min(*a.shape[1:], *b.shape[1:]) > 1
    _require(lowering.always or (has_matrices and x.size * math.prod(columns) >= _FEWEST_MULTIPLICATIONS))
    allows_tf32 = lowering.on_gpu and lax.Precision.HIGHEST not in (precision or ())
    settings = gemm_settings(transpose_a, not is_upright, "tf32" if allows_tf32 else "default")
    (product,) = lowering.call(settings, {"a": a, "b": b}, ("out",))
    return [product.reshape([x.shape[axis] for axis in x_batch] + rows + columns)]


def _leading_signs(vectors: Any, axis: int) -> Any:
    """Of the first element of the greatest magnitude along the axis."""
    leaders = lax.argmax(abs(vectors), vectors.ndim + axis, jnp.int32)
    is_leader = lax.broadcasted_iota(jnp.int32, vectors.shape, vectors.ndim + axis) == jnp.expand_dims(leaders, axis)
    return 1 - 2 * (is_leader & (vectors < 0)).any(axis, keepdims=True).astype(vectors.dtype)


def _sign_eigenvectors(vectors: Any, values: Any) -> list[Any]:
    return [vectors * _leading_signs(vectors, -2), values]


def _sign_singular_vectors(values: Any, u: Any, vt: Any) -> list[Any]:
    """A full U or V has vectors beyond the rank, which have no partner."""
    signs, rank = _leading_signs(vt, -1), values.shape[-1]
    unpaired = [(0, 0)] * (u.ndim - 1) + [(0, u.shape[-1] - rank)]
    return [values, u * jnp.pad(signs[..., :rank, :].mT, unpaired, constant_values=1), vt * signs]


SERVED: dict[Any, Callable[..., list[Any]]] = {
    primitives.cholesky_p: _cholesky,
    primitives.lu_p: _lu,
    primitives.triangular_solve_p: _triangular_solve,
    primitives.qr_p: _qr,
    primitives.householder_product_p: _householder_product,
    primitives.eigh_p: _eigh,
    primitives.svd_p: _svd,
    primitives.dot_general_p: _dot_general,
}

# These give JAX's own vectors the library's signs, so that they do not depend on who computed them.
SIGNED: dict[Any, Callable[..., list[Any]]] = {
    primitives.eigh_p: _sign_eigenvectors,
    primitives.svd_p: _sign_singular_vectors,
}
