"""Batched linear algebra on any DLPack array, without a copy. Results are arrays of the first argument's kind."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._arrays import Array
    from ._call import load_tuning
    from ._core import last_route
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

    __version__: str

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


def __getattr__(name: str) -> Any:
    """The library loads on first use. OpenMP reads its variables then, and `python -m` must let a script set them."""
    if name == "__version__":
        return importlib.import_module("._core", __name__).version()
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (importlib.import_module(f"._{part}", __name__) for part in ("products", "solvers", "call", "core"))
    found = globals()[name] = next(getattr(module, name) for module in modules if hasattr(module, name))
    return found


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
