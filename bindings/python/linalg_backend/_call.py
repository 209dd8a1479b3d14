"""Any operator as one call. The library says what shape each output takes."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

from . import _core
from ._arrays import Array, library_of

NO_TRIANGLE = (False, False, False, False)

tuning_observers: list[Callable[[], object]] = []
"""Each forgets what it has concluded from the planner's choices."""


def run(
    settings: _core.Settings,
    inputs: dict[str, Any],
    outputs: dict[str, Any],
    out: Array | None,
    info: Array | None,
    dtype: Any,
) -> None:
    """Makes the outputs, which are given as Ellipses, except `out` and `info` if they are there."""
    library = library_of(inputs["a"], "a")
    if out is None and info is None:
        return library.run(settings, inputs, outputs, dtype)
    given = {name: array for name, array in (("out", out), ("info", info)) if array is not None}
    for name, array in given.items():
        if library_of(array, name).immutable:
            raise ValueError(f"{name} is an immutable array; expected None, so that a new one is made")
    outputs.update(given)
    library.run(settings, inputs, outputs, dtype)
    for name, array in given.items():
        library_of(array, name).note_change(array)


def solver_settings(
    operator: str,
    triangle: _core.Triangle = NO_TRIANGLE,
    alpha: float = 1.0,
    beta: float = 0.0,
    rcond: float = -1.0,
) -> _core.Settings:
    return operator, alpha, beta, rcond, triangle, None, None


def load_tuning(path: str | os.PathLike[str], device: object) -> None:
    """Follows a file from `linalg tune` in every thread, also under the switches. `device` is such as "cuda:0"."""
    match = re.fullmatch(r"(cpu|cuda)(?::(\d{1,4}))?", str(device))
    if not match:
        raise ValueError(f"device is {device!r}; expected 'cpu', 'cuda' or such as 'cuda:1'")
    _core.load_tuning((match[1] == "cuda", int(match[2] or 0)), os.fsencode(path))
    for observer in tuning_observers:
        observer()
