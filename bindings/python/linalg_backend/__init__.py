"""Batched linear algebra on any DLPack array, without a copy. Results are arrays of the first argument's kind."""

from pathlib import Path

from ._arrays import Array
from ._call import load_tuning
from ._core import last_route
from ._core import version as _version
from ._products import Packed, gemm, gemv, ger
from ._solvers import (
    det,
    eigenvalues,
    gelqf,
    geqrf,
    gesvd,
    getrf,
    getri,
    getrs,
    inverse,
    lstsq,
    orgqr,
    ormqr,
    potrf,
    potri,
    potrs,
    qr,
    qr_complete,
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
    "Packed",
    "det",
    "eigenvalues",
    "gelqf",
    "gemm",
    "gemv",
    "geqrf",
    "ger",
    "gesvd",
    "getrf",
    "getri",
    "getrs",
    "inverse",
    "last_route",
    "load_tuning",
    "lstsq",
    "orgqr",
    "ormqr",
    "potrf",
    "potri",
    "potrs",
    "qr",
    "qr_complete",
    "singular_values",
    "slogdet",
    "solve",
    "syevd",
    "syrk",
    "trmm",
    "trsm",
]
