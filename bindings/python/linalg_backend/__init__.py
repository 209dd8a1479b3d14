"""Batched linear algebra on any DLPack array, without a copy. Results are arrays of the first argument's kind."""

from pathlib import Path

from ._arrays import Array
from ._core import last_route
from ._core import version as _version
from ._products import gemm, gemv, ger
from ._solvers import (
    det,
    eigenvalues,
    gelqf,
    gesvd,
    getrf,
    getri,
    getrs,
    inverse,
    potrf,
    potri,
    potrs,
    qr,
    singular_values,
    slogdet,
    solve,
    syevd,
    syrk,
    trmm,
    trsm,
)

__version__ = _version()

MXNET_PLUGIN = str(Path(__file__).resolve().with_name("liblinalg_mxnet.so"))
"""For mx.library.load."""

__all__ = [
    "MXNET_PLUGIN",
    "Array",
    "det",
    "eigenvalues",
    "gelqf",
    "gemm",
    "gemv",
    "ger",
    "gesvd",
    "getrf",
    "getri",
    "getrs",
    "inverse",
    "last_route",
    "potrf",
    "potri",
    "potrs",
    "qr",
    "singular_values",
    "slogdet",
    "solve",
    "syevd",
    "syrk",
    "trmm",
    "trsm",
]
